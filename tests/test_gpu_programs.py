"""Whole programs that are written for the CPU, and give the same on a GPU with no change but `to(device)`."""

import copy
import pickle

import numpy as np
import pytest

import singe as sg
from singe import linalg, nn, optim
from singe.nn import functional as F

from .gpus import gpu  # noqa: F401 (a fixture)

pytest.importorskip("singe_native")
pytestmark = pytest.mark.slow
# ruff: noqa: F811


def agree(gpu, program):
    """The program takes a device, and gives a list of tensors."""
    results = []
    for device in (gpu, "cpu"):
        sg.manual_seed(0)
        results.append(program(device))
    for actual, expected in zip(*results, strict=True):
        assert (actual.device, actual.dtype) == (gpu, expected.dtype)
        np.testing.assert_allclose(actual.detach().numpy(), expected.detach().numpy(), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.LSTM(4, 5, 2, dropout=0.2), (3, 2, 4)),
        (lambda: nn.BatchNorm2d(3, momentum=None), (2, 3, 4, 4)),
        (lambda: nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(2, 3), nn.LayerNorm(3)), (0, 1, 3, 3)),
    ],
    ids=["recurrent", "batch norm", "empty batch"],
)
def test_layers_and_their_copies(gpu, make, shape):
    def program(device):
        layer, x = pickle.loads(pickle.dumps(copy.deepcopy(make().to(device)))), sg.randn(*shape).to(device)
        y = layer(x)
        y = y[0] if isinstance(y, tuple) else y
        (y * y).sum().backward()
        return [y, *layer.buffers(), *[each.grad for each in layer.parameters()]]

    agree(gpu, program)


def test_compiled_training_with_a_schedule_and_checkpoints(gpu, tmp_path):
    def program(device):
        model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 3)).to(device)
        optimizer = optim.SGD(model.parameters(), 0.1, momentum=0.9)
        schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, 5)
        run = {"model": model, "optimizer": optimizer, "scheduler": schedule}

        def step(x, labels):
            optimizer.zero_grad()
            F.cross_entropy(model(x), labels).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()

        fast = sg.compile(step, dynamic=0)
        for rows in (4, 5, 4, 5):
            fast(sg.randn(rows, 4).to(device), sg.randint(0, 3, (rows,)).to(device))
            schedule.step()
            optim.save_checkpoint(tmp_path / "run.safetensors", **run)
            optim.load_checkpoint(tmp_path / "run.safetensors", **run)
        return [*model.state_dict().values()]

    agree(gpu, program)


def test_indexing_and_writing_to_views(gpu):
    def program(device):
        x, codes = sg.randn(4, 6).to(device), sg.arange(11, dtype=sg.int8).to(device)
        x[1:] += x[:-1]
        x.T[::2].mul_(2)
        x.diagonal().fill_(3)
        x[x < -1] = 0
        x[[0, 1], [2, 3]] += 1
        x[2] = np.ones(6, np.float32)
        codes[1::3] = 7
        codes[3:5] += codes[2:4]
        picked = [x[np.array([1, 0]), 1:], x[x > 0], x[sg.asarray([1])], x[[]], x[1, 1][None]]
        return [x, codes, *picked, *x.nonzero(), *sg.unique_all(codes)]

    agree(gpu, program)


def test_linear_algebra(gpu):
    def program(device):
        x = sg.randn(3, 4).to(device)
        square = x @ x.T + sg.eye(3).to(device)
        return [linalg.solve(square, x), linalg.cholesky(square), linalg.svdvals(x)]

    agree(gpu, program)
