"""Reading and writing elements: NumPy's indexing, PyTorch's scatters, and writes that overlap their source."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import singe as sg

from .oracles import DTYPES, LAYOUTS, array, check, normal, pairs, shapes, tensor

pytestmark = pytest.mark.usefixtures("backend")

ROWS, COLUMNS, MASK = np.array([[1], [-2]]), np.array([0, 2, -1]), np.array([True, False, True])
KEYS = [
    ROWS,
    (ROWS, COLUMNS),
    (slice(None), ROWS, COLUMNS),
    (ROWS, slice(None, None, -1), COLUMNS),
    (1, slice(None), COLUMNS),
    (slice(1), 0, COLUMNS),
    (ROWS, None, COLUMNS),
    (ROWS, ..., COLUMNS, 0),
    (..., COLUMNS.astype("int8"), None),
    (slice(None), MASK),
    (ROWS, MASK),
    (1, ..., normal(4, 5) > 0),
    normal(3, 3, 4, 5) > 0,
    np.zeros(3, bool),
    (np.array(1), slice(None), np.array(2, "uint64")),
    [2, 0],
    [],
    True,
    (False, 1),
    (slice(None), [True, False, False]),
]


def ours(key):
    if isinstance(key, tuple):
        return tuple(map(ours, key))
    return tensor(key) if isinstance(key, np.ndarray) else key


def read_and_write(a, key, layout):
    x, a = tensor(a, layout), a.copy()
    check(x[ours(key)], a[key], rtol=0)
    counted = np.arange(np.size(a[key])).reshape(np.shape(a[key])).astype(a.dtype)
    for value in (1, counted):
        x[ours(key)] = ours(value)
        a[key] = value
        check(x, a, rtol=0)


@given(pairs(), st.sampled_from(LAYOUTS), st.data())
def test_basic_keys(pair, layout, data):
    x, a = pair
    key = data.draw(hnp.basic_indices(a.shape, allow_newaxis=True))
    check(x[key], a[key], rtol=0)
    read_and_write(a, key, layout)


@given(pairs(shape=shapes(min_dims=1, min_side=1)), st.sampled_from(LAYOUTS), st.data())
def test_tensors_among_slices(pair, layout, data):
    x, a = pair
    arrays = data.draw(hnp.integer_array_indices(a.shape, result_shape=shapes(max_dims=2, max_side=3)))
    terms = [
        st.just(index) | st.slices(size) | st.integers(-size, size - 1)
        for index, size in zip(arrays, a.shape, strict=True)
    ]
    key = data.draw(st.tuples(*terms))
    check(x[ours(key)], a[key], rtol=0)
    read_and_write(a, key, layout)


@pytest.mark.parametrize("key", KEYS)
def test_advanced_keys(key):
    for layout in ("dense", "transposed", "flipped"):
        read_and_write(normal(3, 3, 4, 5), key, layout)


@given(pairs(shape=shapes(min_dims=1, min_side=1)), st.data())
def test_taking(pair, data):
    x, a = pair
    axis = data.draw(st.integers(-a.ndim, a.ndim - 1))
    index, picks = data.draw(pairs("int32", a.shape, st.integers(-a.shape[axis], a.shape[axis] - 1)))
    check(sg.take_along_axis(x, index, axis), np.take_along_axis(a, picks, axis), rtol=0)
    check(sg.take(x, index), np.take(a, picks), rtol=0)
    check(sg.index_select(x, axis, index.reshape(-1)[:4]), np.take(a, picks.reshape(-1)[:4], axis), rtol=0)
    check(sg.masked_select(x, index > 0), a[picks > 0], rtol=0)


@given(pairs(["int32", "float64"], shapes(min_dims=1, max_dims=3, min_side=1), st.integers(-3, 3)), st.data())
def test_scatters_by_element(pair, data):
    x, a = pair
    axis = data.draw(st.integers(0, a.ndim - 1))
    shape = tuple(data.draw(st.integers(1, 5 if each == axis else size)) for each, size in enumerate(a.shape))
    index, places = data.draw(pairs("int64", shape, st.integers(0, a.shape[axis] - 1)))
    src, values = data.draw(pairs(a.dtype.name, tuple(size + 1 for size in shape), st.integers(-3, 3)))
    t, theirs = torch.tensor(a), (axis, torch.tensor(places), torch.tensor(values))
    check(sg.gather(x, axis, index), t.gather(*theirs[:2]))
    check(sg.scatter(x, axis, index, 7), t.scatter(*theirs[:2], 7))
    for name in ("scatter", "scatter_add", "scatter_", "scatter_add_"):
        check(getattr(x.clone(), name)(axis, index, src), getattr(t.clone(), name)(*theirs))
    for reduce in ("sum", "prod", "mean", "amax", "amin"):
        for own in (False, True):
            wanted = t.scatter_reduce(*theirs, reduce, include_self=own)
            check(sg.scatter_reduce(x, axis, index, src, reduce, include_self=own), wanted)


@pytest.mark.filterwarnings("ignore:index_reduce")
@pytest.mark.parametrize("axis", [0, -1])
def test_scatters_by_slice(axis):
    t, index, source = torch.tensor(normal(3, 3)), torch.tensor([2, 0, 2]), torch.tensor(normal(3, 3, seed=1))
    x, arguments = tensor(t, "transposed"), (axis, tensor(index), tensor(source, "flipped"))
    for name in ("index_copy", "index_add", "index_copy_", "index_add_"):
        check(getattr(x.clone(), name)(*arguments), getattr(t.clone(), name)(axis, index, source), atol=1e-6)
    check(sg.index_add(x, *arguments, alpha=-2), t.index_add(axis, index, source, alpha=-2), atol=1e-6)
    check(sg.index_fill(x, *arguments[:2], 4), t.index_fill(axis, index, 4))
    wanted = t.index_reduce(axis, index, source, "mean", include_self=False)
    check(sg.index_reduce(x, *arguments, "mean", include_self=False), wanted)
    check(sg.masked_scatter(x, x[0] > x[1], arguments[2]), t.masked_scatter(t[0] > t[1], source))


@given(pairs(["int16", "float32"], shapes(min_dims=1, min_side=1), st.integers(-2, 2)), st.data())
def test_whole_coordinates(pair, data):
    x, a = pair
    depth = data.draw(st.integers(1, a.ndim))
    key = data.draw(hnp.integer_array_indices(a.shape[:depth], result_shape=shapes(max_dims=2, max_side=3)))
    indices = tensor(np.stack(key, -1))
    check(sg.gather_nd(x, indices), a[key])
    values = np.asarray(a[key] + 1)
    for reduce in ("add", "multiply", "maximum", "minimum"):
        wanted = a.copy()
        getattr(np, reduce).at(wanted, key, values)
        check(sg.scatter_nd(x, indices, tensor(values), reduce), wanted)


@pytest.mark.parametrize("dtype", [sg.int32, sg.float16, sg.bfloat16, sg.float32, sg.complex64])
def test_repeated_places_all_count(dtype):
    zeros, index, values = sg.zeros(3, dtype=dtype), sg.asarray([1, 1, 1, 0]), sg.asarray([1, 2, 3, 4], dtype=dtype)
    assert sg.scatter_add(zeros, 0, index, values).tolist() == [4, 6, 0]
    many = sg.tile(index, 4096)
    assert zeros.scatter_add_(0, many, sg.tile(values, 4096)).tolist() == [4 * 4096, 6 * 4096, 0]


def test_a_bad_index_writes_nothing():
    x = sg.zeros(3)
    with pytest.raises(IndexError, match="index 3 is out of range for axis 0 of size 3"):
        x[sg.asarray([0, 1, 3])] = 1
    assert x.tolist() == [0, 0, 0]


@pytest.mark.parametrize("side", [2, 70])
@pytest.mark.parametrize(
    ("target", "source"),
    [
        (lambda a: a, lambda a: a.T),
        (lambda a: a[1:], lambda a: a[:-1]),
        (lambda a: a[:, :-1], lambda a: a[:, 1:]),
        (lambda a: a, lambda a: a[::-1, ::-1]),
        (lambda a: a, lambda a: a[0]),
        (lambda a: a.T, lambda a: a[0, 1, ...]),
    ],
)
def test_overlapping_writes_read_their_source_first(target, source, side):
    a = np.arange(side * side).reshape(side, side)
    x = tensor(a)
    for write in (lambda to, values: to.__iadd__(values), lambda to, values: to.__setitem__(..., values)):
        write(target(x), source(x))
        write(target(a), source(a).copy())
        check(x, a)


def test_a_scatter_may_read_what_it_writes():
    x = sg.asarray([2, 0, 1])
    x[x] = x.flip()
    assert x.tolist() == [0, 2, 1]
    square = sg.asarray([[1, 2], [5, 9]])
    square += square.T
    assert square.tolist() == [[2, 7], [7, 18]]


@pytest.mark.parametrize("overlapping", [lambda x: x.expand(2, 3), lambda x: x.unfold(0, 2, 1)])
@pytest.mark.parametrize("write", [lambda x: x.add_(1), lambda x: x.clamp_(5), lambda x: x.__setitem__([0], 1)])
def test_a_view_that_overlaps_itself_is_not_written(overlapping, write):
    x = sg.zeros(3)
    with pytest.raises(ValueError, match="share memory"):
        write(overlapping(x))
    assert x.tolist() == [0, 0, 0]


def test_a_refused_assignment_is_named():
    with pytest.raises(ValueError, match=r"^assignment: cannot write to a view whose elements share"):
        sg.broadcast_to(sg.zeros(3), (2, 3))[:] = 1
    with pytest.raises(ValueError, match=r"^assignment: cannot broadcast shape \(2,\) to \(3,\)"):
        sg.zeros((2, 3))[0] = sg.ones(2)
    with pytest.raises(TypeError, match=r"^assignment: casting complex64"):
        sg.zeros(3)[:] = sg.ones(3, dtype=sg.complex64)


@pytest.mark.parametrize("rest", [(), (slice(1, None, 2),), (None, ..., -1), (slice(0, 0),)])
def test_one_key_after_each_leading_position(rest):
    a = normal(3, 4, 5)
    x = tensor(a, "flipped")
    for key in [(i, *rest) for i in range(-3, 3)] + [(i, j, *rest) for i in range(3) for j in (-4, 0, 3)]:
        check(x[key], a[key], rtol=0)
    for key in [(3, *rest), (-4, *rest), (0, 4, *rest), (0, 0, 0, 0, *rest)]:
        with pytest.raises(IndexError):
            x[key]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("number", [True, 0, 7, -0.0, 2.75])
def test_a_number_is_assigned_to_one_element(dtype, number):
    a = np.ones((2, 3), dtype)
    x = tensor(a)
    x[1, -2] = a[1, -2] = number
    assert array(x).tobytes() == a.tobytes()


def test_a_number_that_does_not_fit_one_element():
    x, y = sg.ones(2, dtype=sg.int8), sg.ones(2)
    for number, error in [(128, OverflowError), (float("nan"), ValueError), (1j, TypeError)]:
        with pytest.raises(error):
            x[0] = number
    y[0] = -1e300
    assert x.tolist() == [1, 1] and y.tolist() == [-np.inf, 1]
    with pytest.raises(ValueError, match="read-only"):
        sg.frombuffer(bytes(8))[0] = 1.0


def test_autograd_sees_one_element_assigned():
    x, saved, total = sg.ones(3).requires_grad_(), sg.ones(3), sg.zeros(3)
    y, early = (x * saved).sum(), total[1:]
    saved[0] = 2.0
    with pytest.raises(RuntimeError, match="multiply"):
        y.backward()
    total += x
    early[0] = 5.0
    total.sum().backward()
    assert x.grad.tolist() == [1, 0, 1]


def test_iteration_follows_a_tensor_that_changes_meanwhile():
    x = sg.arange(6.0).reshape(3, 2).flip(0).detach()
    rows = iter(x)
    first = next(rows)
    x.data = (x * 10).flip(0).contiguous().flip(0)
    second = next(rows)
    x.requires_grad_()
    assert [first.tolist(), second.tolist()] == [[4, 5], [20, 30]] and next(rows).requires_grad
    assert [row.tolist() for row in sg.arange(2).expand(3, 2)] == [[0, 1]] * 3
