"""Gradients of the first and second order, seeded training, and the shared workout."""

import singe as sg

from ..workout import workout


def gradients(xp, grad):
    x = xp.sin(xp.arange(6, dtype=xp.float64)).reshape(2, 3).requires_grad_()
    y = (xp.tanh(x @ x.T).softmax(-1) * x[:, 1:]).sum() + xp.linalg.det(x[:, :2])
    (first,) = grad(y, [x], create_graph=True)
    (first * first).sum().backward()
    return first.flatten().tolist() + x.grad.flatten().tolist()


def seeded_losses():
    """Learns a parabola from random weights, batches and dropout masks."""
    sg.manual_seed(7)
    nn = sg.nn
    model = nn.Sequential(nn.Linear(1, 12), nn.Tanh(), nn.Dropout(0.05), nn.Linear(12, 1))
    optimizer = sg.optim.Adam(model.parameters(), lr=0.1)
    losses = []
    for _ in range(40):
        x = sg.rand((16, 1)) * 4 - 2
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), x * x)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main(native):
    sg.configure(native=native)
    yield gradients(sg, sg.autograd.gradients)
    yield workout(sg, sg.autograd.checkpoint)
    yield seeded_losses()
