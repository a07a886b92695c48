"""The scalar ops of kernels, against NumPy."""

import itertools

import numpy as np
import pytest
import scipy.special

import singe as sg
from singe import kernel as k

from .kernel_targets import BINARY_NAMES, UNARY_NAMES
from .kernel_targets import target as target

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ANY_NUMBER = {
    "add": (lambda a, b: a + b, np.add),
    "subtract": (lambda a, b: a - b, np.subtract),
    "multiply": (lambda a, b: a * b, np.multiply),
    "negative": (lambda a, b: -a, lambda a, b: -a),
    "abs": (lambda a, b: abs(a), lambda a, b: abs(a)),
    "remainder": (lambda a, b: a % b, np.remainder),
    "fmod": (k.fmod, np.fmod),
    "maximum": (k.maximum, np.maximum),
    "minimum": (min, np.minimum),
    "less": (lambda a, b: a < b, np.less),
    "not equal": (lambda a, b: a != b, np.not_equal),
    "sign": (lambda a, b: k.sign(a), lambda a, b: np.sign(a)),
    "relu": (lambda a, b: k.relu(a), lambda a, b: np.maximum(a, 0)),
}
INTEGER = {
    **ANY_NUMBER,
    "floor_divide": (lambda a, b: a // b, np.floor_divide),
    "by 4": (lambda a, b: a // 4 + a % 8, lambda a, b: a // 4 + a % 8),
    "by 7": (lambda a, b: a // 7 + a % 7, lambda a, b: a // 7 + a % 7),
    "cube": (lambda a, b: a**3, lambda a, b: a**3),
    "bits": (lambda a, b: (a & b) ^ (~a | 5), lambda a, b: (a & b) ^ (~a | 5)),
    "left": (lambda a, b: a << b, np.left_shift),
    "right": (lambda a, b: a >> b, np.right_shift),
}
FLOAT = {
    **ANY_NUMBER,
    "divide": (lambda a, b: a / b, np.divide),
    "floor_divide": (lambda a, b: a // b, lambda a, b: np.where(np.isfinite(a + b), a // b, a / b)),
    **{name: (getattr(k, name), getattr(np, name)) for name in BINARY_NAMES},
}
UNARY = {
    "erf": scipy.special.erf,
    "erfc": scipy.special.erfc,
    "sigmoid": scipy.special.expit,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "relu": lambda x: np.maximum(x, 0),
}


@sg.kernel(threads=lambda a: a.size, result=lambda a, functions: (len(functions), a.size))
def table(a, b, functions, out: k.Output):
    for row, function in enumerate(functions):
        x, y = a[k.position()], b[k.position()]
        out[row, k.position()] = function(x, y)


def pairs_of(values, dtype):
    return np.array(list(itertools.product(values, values)), dtype).T.copy()


def floats(target):
    special = [] if target.name == "wgpu" else [np.inf, -np.inf, np.nan, 0.0, -0.0]  # WGSL promises nothing of these
    return [-7.25, -0.5, 0.75, 2.5, 3.0, *special]


@pytest.mark.parametrize(
    "dtype",
    ["int8", "int32", "uint64", *[pytest.param(x, marks=pytest.mark.slow) for x in ("uint16", "uint32", "int64")]],
)
def test_integers_wrap_floor_and_never_trap(target, dtype):
    limits = np.iinfo(dtype)
    a, b = pairs_of([limits.min, limits.max, 0, 1, 3, limits.bits, *([-1, -7] if limits.min else [])], dtype)
    found = target.run(table, a, b, tuple(ours for ours, _ in INTEGER.values()))
    for row, (name, (_, theirs)) in zip(found, INTEGER.items()):
        np.testing.assert_array_equal(row, theirs(a, b), name)


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.slow)])
def test_floats_follow_the_standard(target, dtype):
    tolerance = 8 * np.finfo(dtype).eps if target.device == "cpu" else 1e-4
    a, b = pairs_of(floats(target), dtype)
    found = target.run(table, a, b, tuple(ours for ours, _ in FLOAT.values()))
    for row, (name, (_, theirs)) in zip(found, FLOAT.items()):
        np.testing.assert_allclose(row, theirs(a, b), rtol=tolerance, err_msg=name)

    @sg.kernel(threads=lambda x: x.size, result=lambda x, names: (len(names), x.size))
    def unary(x, names, out: k.Output):
        for row, name in enumerate(names):
            out[row, k.position()] = getattr(k, name)(x[k.position()])

    names, x = UNARY_NAMES, np.array(floats(target), dtype)
    for row, name in zip(target.run(unary, x, names), names):
        np.testing.assert_allclose(row, (UNARY.get(name) or getattr(np, name))(x), rtol=tolerance, err_msg=name)


@sg.kernel(threads=lambda functions: 1, result=lambda functions: len(functions))
def in_one_thread(a, b, functions, out: k.Output):
    for row, function in enumerate(functions):
        out[row] = function(a[0], b[0])


def test_numbers_that_all_threads_share_follow_the_same_rules(target):
    functions = tuple(ours for ours, _ in INTEGER.values())
    for a, b in pairs_of([-(2**31), -1, 0, 33], "int32").T[:, :, None]:
        expected = [theirs(a, b)[0] for _, theirs in INTEGER.values()]
        np.testing.assert_array_equal(target.run(in_one_thread, a, b, functions), expected)
