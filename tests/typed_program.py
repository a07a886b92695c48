"""A user's program, for `mypy --strict`. Each ignored line is a mistake that the checker must find."""

from typing import assert_type

import singe as sg
from singe import nn, optim
from singe.nn import functional as F


class Classifier(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten())
        self.head = sg.nn.Linear(64, classes)

    def forward(self, images: sg.Tensor) -> sg.Tensor:
        return self.head(F.relu(self.features(images)))


model = Classifier(10).to("cpu")
optimizer = optim.AdamW(model.parameters(), lr=1e-3)
schedule = optim.lr_scheduler.StepLR(optimizer, step_size=10)


@sg.compile
def step(images: sg.Tensor, labels: sg.Tensor) -> sg.Tensor:
    optimizer.zero_grad()
    loss = F.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    return loss


def accuracy(images: sg.Tensor, labels: sg.Tensor) -> float:
    with sg.no_grad():
        scores: sg.Tensor = sg.compile(model.eval(), dynamic=0)(images)
    return float((scores.argmax(dim=1) == labels).float().mean())


def main() -> None:
    step(sg.randn(8, 1, 8, 8), sg.randint(0, 10, (8,)))
    sg.save(model.state_dict(), "model.safetensors")
    model.load_state_dict(sg.load("model.safetensors"))

    x = sg.asarray([[4.0, 1.0], [1.0, 3.0]], dtype=sg.float64)
    assert_type(sg.linalg.solve(x, x.sum(0)), sg.Tensor)
    assert_type(sg.cat([x, 2 * x.T @ x], dim=1).mean(dim=0, keepdim=True), sg.Tensor)
    assert_type(sg.where(x > 1, sg.exp(x), 0.0)[0, ::-1], sg.Tensor)
    assert_type(model(x), sg.Tensor)
    assert_type(x.topk(1).indices, sg.Tensor)
    assert_type(F.conv2d(x[None, None], x[None, None], stride=2), sg.Tensor)
    assert_type(sg.fft.rfft(x).shape[0], int)
    assert_type(sg.onnx.load("model.onnx"), sg.onnx.Model)

    sg.zeroes(3)  # type: ignore[attr-defined]
    nn.Linear("wide", 3)  # type: ignore[arg-type]
    nn.MaxPool2d(size=2)  # type: ignore[call-arg]
    x.sum(axes=0)  # type: ignore[call-arg]
    sg.linalg.solve(x)  # type: ignore[call-arg]
