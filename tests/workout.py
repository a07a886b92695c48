"""A program for singe or PyTorch that imports nothing, so that its text also runs where little else does."""


def workout(xp, checkpoint):
    """Trains a small network, and returns the numbers seen on the way."""
    nn, F = xp.nn, xp.nn.functional

    def wave(*shape):
        zeros = xp.zeros(shape)
        return xp.sin(xp.arange(zeros.numel()).float().reshape(shape) * 1.7 + len(shape))

    class Cube(xp.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x * x

        @staticmethod
        def backward(ctx, g):
            return g * 3 * ctx.saved_tensors[0] ** 2

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.features = nn.Sequential(nn.Conv2d(1, 2, 3, padding=1), nn.GELU(), nn.MaxPool2d(2))
            self.norm = nn.LayerNorm(4)
            self.head = nn.Linear(8, 3)

        def forward(self, x):
            x = checkpoint(self.features, x, use_reentrant=False).reshape(2, 2, 4)
            x = self.norm(F.scaled_dot_product_attention(x, x, x) + Cube.apply(x))
            x = x * 1
            x[:, 0] += x[:, 1]
            return self.head(x.flatten(1))

    model = Net()
    model.load_state_dict({key: wave(*x.shape) * 0.5 for key, x in model.state_dict().items()})
    optimizer = xp.optim.Adam(model.parameters(), lr=0.02)
    seen = []
    for _ in range(4):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(wave(2, 1, 4, 4)), xp.asarray([2, 0]))
        loss.backward()
        optimizer.step()
        seen.append(loss.item())
    with xp.no_grad():
        return seen + model(wave(2, 1, 4, 4)).softmax(-1).flatten().tolist()
