"""Views, and tensors put together from others."""

import mmap
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import singe as sg

from .oracles import check, pairs, shapes, tensor

pytestmark = pytest.mark.usefixtures("backend")

VIEWS = {
    "reshape": lambda x: x.reshape(2, -1),
    "transpose": lambda x: x.T,
    "flip": lambda x: x.flip(),
    "slice": lambda x: x[1::2, None, ::-1],
    "squeeze": lambda x: x[:1].squeeze(0).unsqueeze(1),
    "broadcast": lambda x: x.expand(3, -1, -1),
    "unfold": lambda x: x.unfold(0, 3, 2),
    "diagonal": lambda x: x.diagonal(),
    "split": lambda x: x.chunk(2)[1],
}


def same(actual, wanted):
    check(actual, wanted, rtol=0)


@given(pairs(), st.data())
def test_relabelling(pair, data):
    x, a = pair
    order = data.draw(st.permutations(range(a.ndim)))
    axes = data.draw(hnp.valid_tuple_axes(a.ndim))
    shape = tuple(a.shape[axis] for axis in order)
    same(sg.permute_dims(x, order), a.transpose(order))
    same(sg.reshape(x, shape), a.reshape(shape))
    same(sg.flatten(x), a.flatten())
    same(sg.flip(x, axes), np.flip(a, axes))
    same(sg.moveaxis(x, axes, order[: len(axes)]), np.moveaxis(a, axes, order[: len(axes)]))
    same(sg.expand_dims(x, (0, -1)), np.expand_dims(a, (0, -1)))
    same(sg.squeeze(x), a.squeeze())
    same(sg.broadcast_to(x, (2, *a.shape)), np.broadcast_to(a, (2, *a.shape)))
    same(sg.real(x), a.real)
    same(sg.imag(x), a.imag)


@given(pairs(shape=shapes(min_dims=1)), st.data())
def test_cutting_and_joining_along_an_axis(pair, data):
    x, a = pair
    axis = data.draw(st.integers(-a.ndim, a.ndim - 1))
    cut, step = data.draw(st.integers(0, a.shape[axis])), data.draw(st.integers(1, 3))
    pieces = sg.split(x, [cut, a.shape[axis] - cut], axis)
    wanted = np.split(a, [cut], axis)
    for actual, piece in zip([*pieces, *sg.unstack(x, axis)], [*wanted, *np.unstack(a, axis=axis)], strict=True):
        same(actual, piece)
    same(sg.concat(pieces[::-1], axis), np.concat(wanted[::-1], axis))
    same(sg.concat(pieces, None), np.concat(wanted, None))
    same(sg.stack([x, x.flip()], axis), np.stack([a, np.flip(a)], axis))
    windows = np.lib.stride_tricks.sliding_window_view(a, cut, axis)
    same(sg.unfold(x, axis, cut, step), windows[(slice(None),) * (axis % a.ndim) + (slice(None, None, step),)])


@given(pairs(shape=shapes(min_dims=1, max_dims=3)), st.data())
def test_rolling_and_repeating(pair, data):
    x, a = pair
    axis, shift = data.draw(st.integers(-a.ndim, a.ndim - 1)), data.draw(st.integers(-9, 9))
    counts = data.draw(hnp.arrays("int32", a.shape[axis], elements=st.integers(0, 3)))
    repetitions = data.draw(shapes(max_side=2))
    same(sg.roll(x, shift), np.roll(a, shift))
    same(sg.roll(x, (shift, 1), (axis, 0)), np.roll(a, (shift, 1), (axis, 0)))
    assert sg.roll(x, shift * a.shape[axis], axis).is_contiguous()
    same(sg.tile(x, repetitions), np.tile(a, repetitions))
    same(sg.repeat(x, shift % 3), np.repeat(a, shift % 3))
    same(sg.repeat(x, tensor(counts), axis), np.repeat(a, counts, axis))


@pytest.mark.parametrize("mode", ["constant", "edge", "wrap", "reflect", "symmetric"])
@given(pair=pairs(shape=shapes(min_dims=1, max_dims=3, min_side=1, max_side=3)), data=st.data())
def test_pad(mode, pair, data):
    x, a = pair
    both = st.tuples(st.integers(0, 5), st.integers(0, 5))
    widths = data.draw(st.integers(0, 2) | both | st.tuples(*[both] * a.ndim))
    options = {"constant_values": 1} if mode == "constant" else {}
    same(sg.pad(x, widths, mode, **options), np.pad(a, widths, mode, **options))


@given(pairs(shape=shapes(min_dims=2)), st.integers(-6, 6))
def test_triangles_and_diagonals(pair, k):
    x, a = pair
    same(sg.tril(x, k=k), np.tril(a, k))
    same(sg.triu(x, k=k), np.triu(a, k))
    same(sg.diagonal(x, offset=k), np.diagonal(a, k, -2, -1))
    same(sg.diag(x.reshape(-1)[:3], k), np.diag(a.reshape(-1)[:3], k))


def test_a_triangle_of_a_slice():
    assert sg.triu(sg.arange(8).reshape(4, 2)[:2]).tolist() == [[0, 1], [0, 3]]


@pytest.mark.parametrize("name", VIEWS)
def test_views_see_writes_and_allocate_nothing_at_any_size(name):
    x = sg.zeros(2048, 2048, dtype=sg.uint8)
    VIEWS[name](x)
    tracemalloc.start()
    view = VIEWS[name](x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert view.storage is x.storage and peak < 10_000
    small = sg.zeros(4, 4)
    view = VIEWS[name](small)
    small += 1
    assert view.min().item() == 1


@pytest.mark.parametrize(
    "copying",
    [
        lambda x: sg.tile(x, 1),
        lambda x: sg.repeat(x, 1),
        lambda x: sg.roll(x, 0),
        lambda x: sg.pad(x, 0),
        lambda x: sg.pad(x, 0, "edge"),
        lambda x: sg.concat([x]),
        lambda x: sg.meshgrid(x)[0],
        lambda x: sg.diff(x, n=0),
        lambda x: sg.reshape(x, -1, copy=True),
        lambda x: sg.clip(x),
        lambda x: +x,
    ],
)
def test_copies_are_copies_even_with_nothing_to_do(copying):
    x = sg.ones(3)
    assert copying(x).zero_().tolist() == [0, 0, 0]
    assert x.tolist() == [1, 1, 1]


@pytest.mark.slow
def test_more_than_two_billion_elements():
    size = 2**31 + 10
    memory = mmap.mmap(-1, size)  # only the pages that are touched exist
    memory[size - 3] = 7
    x = sg.frombuffer(memory, dtype=sg.uint8)
    assert x[size - 3].item() == x.flip()[2].item() == x.reshape(2, -1)[1, -3].item() == 7
    assert x[sg.asarray([size - 3, 0])].tolist() == [7, 0]
    x[sg.asarray([2**31])] = 5
    x[-1:] += 1
    assert (memory[2**31], x[2**31 - 5 :].sum().item(), x[:: 2**30].tolist()) == (5, 13, [0, 0, 5])


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (lambda x, n: x.narrow(2, n, 2), lambda x: x[:, :, 1:3]),
        (sg.flatten, lambda x: x.reshape(2, 4)),
        (sg.expand_dims, lambda x: x[:, None]),
        (sg.squeeze, lambda x: x[:, 0]),
        (lambda x, n: x.movedim(n, 0), lambda x: x.swapaxes(0, 1)),
    ],
)
def test_a_view_that_was_met_before_follows_its_new_tensor(view, expected):
    values = np.arange(24.0).reshape(2, 3, 4)
    for row in range(3):
        x = tensor(values)[:, row : row + 1]
        check(view(x, 1), expected(values[:, row : row + 1]))
    assert view(x.detach().requires_grad_(), 1).requires_grad
    for equal_to_one in (True, 1.0):
        with pytest.raises(TypeError, match="must be an integer"):
            view(x, equal_to_one)


def test_rows_follow_a_tensor_that_comes_to_require_gradients():
    x = sg.ones(3, 2)
    rows = iter(x)
    next(rows)
    x.requires_grad_()
    next(rows).sum().backward()
    assert x.grad.tolist() == [[0, 0], [1, 1], [0, 0]]
