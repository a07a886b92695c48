"""The rules for backward passes fire where they should, and the gradients stay PyTorch's."""

import numpy as np
import pytest
import torch

import singe as sg
from singe.nn import functional as F
from tests.oracles import array, check, normal, tensor

pytestmark = pytest.mark.usefixtures("backend")


def gradient_nodes(function, *arrays):
    """The nodes that compute the gradients of `function(functional, *arrays)`, once those have been checked."""
    theirs = [torch.tensor(each, requires_grad=True) for each in arrays]
    loss = function(torch.nn.functional, *theirs)
    expected = torch.autograd.grad(loss, theirs)
    ours = list(map(tensor, arrays))

    @sg.compile
    def step(*inputs):
        leaves = [x.detach().requires_grad_() for x in inputs]
        function(F, *leaves).backward()
        return [x.grad for x in leaves]

    for _ in range(2):
        for actual, wanted in zip(step(*ours), expected):
            check(actual, wanted.numpy(), rtol=0, atol=2e-5 * float(wanted.abs().max()))
    return step.graph(*ours).nodes


def named(nodes, name):
    return [node for node in nodes if node.op.name == name]


@pytest.mark.parametrize("pool", [(2,), (3, 2, 1), (2, 1), (3, 3, 0, 1, True)])
def test_relu_and_the_bias_take_their_gradients_before_unpooling(pool):
    def loss(f, x, weight, bias):
        return f.max_pool2d(f.conv2d(x, weight, bias, padding=1).relu(), *pool).sin().sum()

    nodes = gradient_nodes(loss, normal(2, 3, 8, 8), normal(4, 3, 3, 3, seed=1), normal(4, seed=2) - 4)
    (unpooling,), (_,) = named(nodes, "max_pool_backward"), named(nodes, "max_pool")
    readers = [node.op.name for node in nodes if any(x.storage is unpooling.outputs[0].storage for x in node.inputs)]
    assert sorted(readers) == ["conv_backward_input", "conv_backward_weight"]


@pytest.mark.parametrize("shape", [(6, 1), (1, 1, 6, 6), (2, 1, 1, 1), ()])
def test_only_sums_of_whole_planes_come_before_unpooling(shape):
    gradient_nodes(lambda f, x, b: f.max_pool2d(x + b, 2).sin().sum(), normal(2, 3, 6, 6), normal(*shape, seed=1))


def test_a_window_of_padding_gives_the_bias_nothing():
    x, bias = tensor(normal(1, 2, 2)), sg.zeros(2, 1).requires_grad_()

    def step(x):
        bias.grad = None
        F.max_pool1d(x + bias, 2, 1, 1, 3).backward(sg.ones(1, 2, 1))
        return bias.grad

    assert sg.compile(step)(x).tolist() == [[0], [0]]


def test_a_relu_that_is_used_twice_keeps_its_whole_gradient():
    def loss(f, x):
        y = x.relu()
        return f.max_pool2d(y, 2).sin().sum() + y.cos().sum()

    gradient_nodes(loss, normal(2, 3, 6, 6))


def mixed(parts):
    return sum((part * (index + 1)).sin().sum() for index, part in enumerate(parts))


CUTS = {
    "first axis": lambda x: x.split([1, 3], 0),
    "middle axis": lambda x: x.chunk(3, 1),
    "last axis": lambda x: x.split([2, 1, 2], 2),
    "unbound": lambda x: x.unbind(2),
    "heads": lambda x: x.reshape(4, 2, 3, 5).transpose(1, 2).chunk(3, 1),
}


@pytest.mark.parametrize("cut", CUTS)
def test_the_parts_of_a_split_go_straight_to_their_places(cut):
    nodes = gradient_nodes(lambda f, x, w: mixed(CUTS[cut](x @ w)), normal(4, 6, 3), normal(3, 5, seed=1))
    (blank,) = named(nodes, "blank")
    whole = blank.outputs[0].storage
    assert not any(x.storage is whole for node in nodes if node.writes for x in node.inputs)
    assert not any(node.inputs[0].storage is whole for node in named(nodes, "cast"))


@pytest.mark.parametrize(
    "cut",
    [
        lambda x: (x[:, :2], x[:, 3:]),
        lambda x: (x[:, :4], x[:, 2:4]),
        lambda x: (x[:2], x[:, 3:]),
        lambda x: (x[:, ::2], x[:, :3]),
        lambda x: (x[:, ::2], x[:, 1::2]),
        lambda x: (x[:, :3], x[:, 3:], x[:, 1:5]),
        lambda x: (x[:, :3], x, x[:, 3:]),
    ],
)
def test_parts_may_overlap_or_leave_gaps(cut):
    gradient_nodes(lambda f, x: mixed(cut(x * 2)), normal(4, 6))


@pytest.mark.parametrize("filler", [0.0, 2.0])
@pytest.mark.parametrize("peeks", [False, True])
def test_a_buffer_filled_by_hand_holds_what_it_would_eagerly(filler, peeks):
    def f(x):
        total = sg.full((2, 6), filler)
        total[:, :3].add_(x)
        seen = total.sum() if peeks else x
        total[:, 3:].add_(x[0])
        return 1 / total.T.contiguous(), seen + 1

    x = tensor(np.float32([[-0.0, 1, 2], [3, 4, 5]]))
    for actual, expected in zip(sg.compile(f)(x), f(x)):
        check(actual, array(expected))
