"""One run of the passes serves many sizes, and gives what a run for each size would."""

import numpy as np
import pytest

import singe as sg
from singe import nn, optim
from singe.graph import generic, replay
from singe.nn import functional as F
from tests.oracles import array, check, normal, tensor

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture
def optimized(monkeypatch):
    """The graphs that the passes have been run on."""
    graphs, passes = [], generic.optimized
    for module in generic, replay:
        monkeypatch.setattr(module, "optimized", lambda graph, *more: graphs.append(graph) or passes(graph, *more))
    return graphs


class Block(nn.Module):
    """Everything is spelled out, and the positions and masks follow from the length."""

    def __init__(self):
        super().__init__()
        self.q, self.k, self.v = [nn.Linear(8, 8) for _ in range(3)]
        self.positions, self.hidden = tensor(normal(12, 8)), sg.zeros(12, 12)

    def forward(self, x):
        batch, length, _ = x.shape
        x = x + self.positions[:length].tanh()
        q, k, v = [layer(x).reshape(batch, length, 2, 4).transpose(1, 2) for layer in (self.q, self.k, self.v)]
        mixed = F.softmax(q @ k.mT / 2 + self.hidden[:length, :length], -1) @ v
        y = x + mixed.transpose(1, 2).reshape(x.shape)
        y = y - y.mean(-1, keepdims=True)
        return y / ((y * y).mean(-1, keepdims=True) + 1e-5).sqrt() * self.positions[0] + self.positions[1]


def listing(graph):
    return [(node.op.name, [x.shape for x in node.inputs]) for node in graph.nodes]


def test_further_sizes_are_not_optimized_again(optimized):
    block = Block()
    fast, sizes = sg.compile(block, dynamic=(0, 1)), [(2, 5), (3, 7), (2, 9), (4, 6), (5, 11)]
    inputs = [tensor(normal(*size, 8)) for size in sizes]
    with sg.no_grad():
        results = [array(fast(x)) for x in inputs]
        assert (fast.captures, len(optimized)) == (1, 2)
        for x, result in zip(inputs, results, strict=True):
            alone = sg.compile(block)
            assert listing(fast.graph(x)) == listing(alone.graph(x))
            np.testing.assert_array_equal(result, array(alone(x)))
            check(result, array(block(x)), atol=1e-5)


def test_sizes_that_a_pass_tells_apart_get_graphs_of_their_own():
    def mean_if_four(x):
        return x.sum(1) / 4

    fast = sg.compile(mean_if_four, dynamic=1)
    for length in 3, 4, 5, 6, 4:
        x = normal(2, length)
        check(fast(tensor(x)), x.sum(1) / 4)
        assert (listing(fast.graph(tensor(x)))[0][0] == "mean") == (length == 4)


def test_a_changed_weight_reaches_new_sizes():
    block = Block()
    fast = sg.compile(block, dynamic=1)
    with sg.no_grad():
        for length in range(2, 11):
            x = tensor(normal(2, length, 8))
            check(fast(x), array(block(x)), atol=1e-5)
            if length % 3 == 1:
                block.k.weight.mul_(-2)


def test_a_training_step_takes_any_batch(optimized):
    def trained(wrap):
        sg.manual_seed(0)
        model = nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 2))
        optimizer = optim.SGD(model.parameters(), lr=0.1)

        @wrap
        def step(x):
            optimizer.zero_grad()
            model(x).square().sum().backward()
            optimizer.step()

        for batch in 3, 3, 5, 7, 9, 11, 13:
            step(tensor(normal(batch, 4)) / 4)
        return array(model[0].weight)

    check(trained(sg.compile(dynamic=0)), trained(lambda step: step), atol=1e-5)
    assert any(graph.is_generic for graph in optimized)
