"""Compiled programs against eager ones: random programs, and every case of the conformance suite."""

import copy
import warnings
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import singe as sg
from singe.graph import CaptureError
from singe.nn import functional as F
from singe.testing import check_backend, samples
from tests.conftest import configured
from tests.oracles import LAYOUTS, array, normal, tensor

pytestmark = pytest.mark.usefixtures("backend")


def reshaped(x, y, n):
    return x.reshape(-1) if n % 3 == 0 else x.reshape(x.shape[::-1]) if n % 3 == 1 else x[None]


def sliced(x, y, n):
    cut = [slice(1, None), slice(None, None, -1), slice(None, None, 2), slice(None, -1), 0][n % 5]
    return x[(slice(None),) * (n % x.ndim) + (cut,)]


def assigned(x, y, n):
    sliced(x, y, n)[...] = y if n % 2 else y.sum()
    return x


# Each takes two earlier values and a number. One that raises eagerly, as for shapes that do not fit, is left out.
STEPS = {
    "add": lambda x, y, n: x + y,
    "multiply": lambda x, y, n: x * y,
    "scale": lambda x, y, n: x * (n % 3) - 1,
    "tanh": lambda x, y, n: x.tanh(),
    "relu": lambda x, y, n: x.relu(),
    "maximum": lambda x, y, n: sg.maximum(x, y),
    "round trip": lambda x, y, n: x.double().float(),
    "clone": lambda x, y, n: x.clone(),
    "contiguous": lambda x, y, n: x.contiguous(),
    "zeros": lambda x, y, n: sg.zeros(x.shape),
    "transpose": lambda x, y, n: x.transpose(0, n % x.ndim),
    "reshape": reshaped,
    "slice": sliced,
    "broadcast": lambda x, y, n: x[..., :1].expand(x.shape) if n % 2 else x.expand((2, *x.shape)),
    "sum": lambda x, y, n: x.sum(n % x.ndim, keepdims=n > 4),
    "matmul": lambda x, y, n: x @ (y.mT if n % 2 else y),
    "linear": lambda x, y, n: F.linear(x, y, y[:, 0] if n % 2 else None),
    "softmax": lambda x, y, n: x.softmax(n % x.ndim),
    "concat": lambda x, y, n: sg.concat([x, y], n % x.ndim),
    "gather": lambda x, y, n: x[sg.asarray([0, -1, 0])],
    "total": lambda x, y, n: x.mean() if n % 2 else x.sum(),
    "where": lambda x, y, n: sg.where(sg.arange(x.shape[n % x.ndim]) % 2 == 0, x, y),
    "integers": lambda x, y, n: x + (sg.arange(x.size).reshape(x.shape).astype(sg.int8) * 3 // 2).float() / 64,
    "norm": lambda x, y, n: x * ((x * x).mean(n % x.ndim, keepdims=True) + 0.1).rsqrt(),
    "convolve": lambda x, y, n: F.conv1d(x, y[..., None], padding=n % 2),
    "add_": lambda x, y, n: x.add_(y),
    "mul_": lambda x, y, n: x.mul_(0.5),
    "copy_": lambda x, y, n: x.copy_(y),
    "assign": assigned,
    "scatter": lambda x, y, n: x.index_add_(0, sg.asarray([0]), y[:1]),
}
RECENT = st.integers(0, 5)
PROGRAMS = st.lists(
    st.tuples(st.sampled_from(sorted(STEPS)), RECENT, RECENT, st.integers(0, 9)), min_size=6, max_size=24
)


def run(program, values, results):
    values = list(values)
    for name, first, second, n in program:
        values.append(STEPS[name](values[-1 - first % len(values)], values[-1 - second % len(values)], n))
    return [values[-1 - position % len(values)] for position in results]


def valid(program, make):
    kept = []
    for step in program:
        try:
            if run([*kept, step], make(0), [0])[0].size < 2000:
                kept.append(step)
        except (ValueError, IndexError, ZeroDivisionError):
            pass
    return kept


@settings(max_examples=3 * settings().max_examples)
@given(
    PROGRAMS,
    st.lists(RECENT, min_size=1, max_size=3),
    st.lists(st.sampled_from(LAYOUTS), min_size=4, max_size=4),
    st.booleans(),
)
def test_random_programs_agree_with_eager(program, results, layouts, dynamic):
    def make(seed):
        """Two tensors that the function closes over, and two arguments."""
        shapes = [(4, 4), (4,), (2, 4, 4), (4, 4)]
        return [tensor(normal(*shape, seed=seed + i), layouts[i]) for i, shape in enumerate(shapes)]

    program, eager_state, state = valid(program, make), make(0)[:2], make(0)[:2]
    fast = sg.compile(lambda a, b: run(program, [*state, a, b], results), dynamic=dynamic)
    for seed in (0, 7):
        eager_arguments, arguments = make(seed)[2:], make(seed)[2:]
        expected = run(program, eager_state + eager_arguments, results) + eager_arguments + eager_state
        for x, y in zip(fast(*arguments) + arguments + state, expected, strict=True):
            scale = np.abs(array(y)).max(initial=1)
            np.testing.assert_allclose(array(x), array(y), rtol=0, atol=1e-4 * scale, strict=True)
    assert fast.captures == 1


def compiled(sample, dynamic):
    """The sample, with a function that is compiled natively, or else runs on the reference as it is."""

    def function(*inputs):
        if not sg.features().native:
            return sample.function(*inputs)
        try:
            with warnings.catch_warnings(action="ignore"):
                return sg.compile(sample.function, dynamic=dynamic)(*inputs)
        except CaptureError:
            assert sample.case.name in NEED_VALUES
            return sample.function(*inputs)

    twin = copy.copy(sample)
    twin.function = function
    return twin


NEED_VALUES = {"mask", "nonzero", "ctc_loss"}  # for a result's shape, or to check their inputs


@pytest.mark.parametrize(
    ("dynamic", "count"),
    [(True, 1), pytest.param(False, 2, marks=pytest.mark.slow), pytest.param(True, 2, marks=pytest.mark.slow)],
)
def test_every_op_compiles(backend, dynamic, count):
    if backend == "portable":
        pytest.skip("the reference is the oracle")
    chosen = samples(per_case=count, seed=dynamic)
    check_backend(samples=[compiled(sample, dynamic) for sample in chosen], settings=[{"native": True}])


def test_a_scatter_in_place_does_not_copy_its_target():
    from singe_native.replay.tape import Tape

    with configured(native=True), mock.patch.object(Tape, "note", autospec=True, side_effect=Tape.note) as note:
        cache = sg.zeros(5, 4)
        sg.compile(lambda places, x: cache.index_copy_(0, places, x).shape)(sg.asarray([3]), sg.ones(1, 4))
    assert note.call_count == 1
    assert cache.sum(1).tolist() == [0, 0, 0, 4, 0]
