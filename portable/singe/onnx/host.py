"""Shape arithmetic, in Python numbers. It leaves no trace in a compiled program, and needs no tensor's data.

While a program with dynamic axes is captured, a size only acts like an int. So integers are never converted here.
"""

import math

from ..core.arguments import axes_in, axis_in
from ..core.compat import load, operator, product
from ..core.dtypes import BOOL, FLOAT, bool_, float32, int64, integer_range
from ..core.elements import elements
from ..core.strides import broadcast, dense_strides, stretched
from ..ops.values import host_values
from .operators import sizes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.backend import Device
    from ..core.dtypes import DType
    from ..core.strides import Shape
    from ..core.tensor import Tensor

MAX_ELEMENTS = 1 << 20
SMALL = 64  # elements; a larger constant may steer, but takes no part in shape arithmetic


class Host:
    """A small array, with enough of a tensor's methods that the operators which only move elements serve both."""

    def __init__(self, values: "Sequence[Any]", shape: "Sequence[int]", dtype: "DType" = int64) -> None:
        self.values, self.shape, self.dtype = values, tuple(shape), dtype
        self.ndim, self.size = len(shape), len(values)

    def tolist(self) -> "Any":
        """A number, or a flat list: nothing is steered by more."""
        return list(self.values) if self.shape else self.values[0]

    def tensor(self, device: "Device") -> "Tensor":
        x: "Tensor" = load("onnx.operators.creation").of_numbers(self.values, self.dtype, device)
        return x.reshape(self.shape)

    def reshape(self, shape: "Sequence[int]") -> "Host":
        known = product([n for n in shape if n != -1])
        shape = [self.size // (known or 1) if n == -1 else n for n in shape]
        if product(shape) != self.size or any(n < 0 for n in shape):
            raise ValueError(f"cannot reshape {self.shape} to {tuple(shape)}")
        return Host(self.values, shape, self.dtype)

    def permute(self, order: "Sequence[int]") -> "Host":
        places = self.places()
        return self.picked([places[axis] for axis in order])

    def expand(self, shape: "Shape") -> "Host":
        if shape == self.shape:
            return self
        strides = stretched(self.shape, dense_strides(self.shape), len(shape))
        return self.picked([[i * stride for i in range(_bounded(n))] for n, stride in zip(shape, strides)])

    def astype(self, dtype: "DType", copy: bool = False) -> "Host":
        return self if dtype is self.dtype else _fitted(self.values, self.shape, dtype)

    def places(self) -> "list[list[int]]":
        """For each axis, how far into `values` each of its positions leads."""
        return [[i * stride for i in range(n)] for n, stride in zip(self.shape, dense_strides(self.shape))]

    def picked(self, places: "list[list[int]]") -> "Host":
        shape, positions = [len(offsets) for offsets in places], [0]
        _bounded(product([n or 1 for n in shape]))
        for offsets in places:
            positions = [position + offset for position in positions for offset in offsets]
        return Host([self.values[position] for position in positions], shape, self.dtype)


def read(x: "Tensor") -> Host:
    _bounded(product([n or 1 for n in x.shape]))  # a sparse or an empty tensor can declare any size
    return Host(host_values(x), x.shape, x.dtype)


def _bounded(count: int) -> int:
    if not 0 <= count <= MAX_ELEMENTS:
        raise ValueError(f"shape arithmetic takes from 0 to {MAX_ELEMENTS} numbers at a time, not {count}")
    return count


def _fitted(values: "Sequence[Any]", shape: "Sequence[int]", dtype: "DType") -> Host:
    """Numbers rounded or wrapped as a tensor would."""
    if dtype.kind == BOOL:
        return Host([bool(value) for value in values], shape, dtype)
    if dtype.kind == FLOAT:
        cells = elements(bytearray(len(values) * dtype.itemsize), dtype)
        cells.write(0, 1, [float(value) for value in values])
        return Host(cells.read(0, len(values)), shape, dtype)
    low, high = integer_range(dtype)
    whole = [(int(n) if math.isfinite(n) else 0) if isinstance(n, (float, bool)) else n for n in values]
    return Host([(n - low) % (high - low + 1) + low if type(n) is int else n for n in whole], shape, dtype)


def _mapped(function: "Callable[..., Any]", dtype: "DType | None" = None) -> "Callable[..., Host]":
    def run(*inputs: Host) -> Host:
        shape = broadcast("shape arithmetic", *[x.shape for x in inputs])
        values = [function(*each) for each in zip(*[x.expand(shape).values for x in inputs])]
        return _fitted(values, shape, dtype or inputs[-1].dtype)

    return run


def _divide(a: "Any", b: "Any") -> "Any":
    if isinstance(a, float):
        return a / b if b else a * math.copysign(math.inf, b)
    return 0 if b == 0 else a // b if (a < 0) == (b < 0) else -(-a // b)


def _remainder(a: "Any", b: "Any", fmod: int) -> "Any":
    if b == 0:
        return math.nan if isinstance(a, float) else 0
    return (a % abs(b) if a >= 0 else -(-a % abs(b))) if fmod else a % b


def _rounding(function: "Callable[[float], int]") -> "Callable[..., Host]":
    return _mapped(lambda x: function(x) if math.isfinite(x) else x)


def _gather(x: Host, indices: Host, axis: int = 0) -> Host:
    axis, places = axis_in("Gather", axis, x.ndim), x.places()
    for index in indices.values:
        if not -x.shape[axis] <= index < x.shape[axis]:
            raise IndexError(f"index {index} is out of range for axis {axis} of size {x.shape[axis]}")
    places[axis] = [places[axis][index] for index in indices.values]
    return Host(x.picked(places).values, x.shape[:axis] + indices.shape + x.shape[axis + 1 :], x.dtype)


def _slice(x: Host, *bounds: "Any", **attrs: "Any") -> Host:
    places = x.places()
    for axis, (first, count, step) in enumerate(load("onnx.operators.shapes").cuts(x.shape, *bounds, **attrs)):
        places[axis] = [places[axis][first + i * step] for i in range(count)]
    return x.picked(places)


def _concat(*parts: Host, axis: int) -> Host:
    shape = parts[0].shape
    axis = axis_in("Concat", axis, len(shape))
    if len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}) > 1:
        raise ValueError(f"cannot join shapes {[x.shape for x in parts]} along axis {axis}")
    _bounded(sum([x.size for x in parts]))
    rows = product(shape[:axis])
    lines = [(x.values, x.size // rows) for x in parts if x.size]
    values = [n for row in range(rows) for each, length in lines for n in each[row * length : (row + 1) * length]]
    return Host(values, shape[:axis] + (sum([x.shape[axis] for x in parts]),) + shape[axis + 1 :], parts[0].dtype)


def _split(x: Host, *split: "Any", axis: int = 0, **attrs: "Any") -> "tuple[Host, ...]":
    parts, first, places = [], 0, x.places()
    line = places[axis]
    for size in load("onnx.operators.shapes").split_sizes(x.shape[axis], *split, **attrs):
        places[axis] = line[first : first + size]
        parts.append(x.picked(places))
        first += size
    return tuple(parts)


def _reduction(fold: "Callable[[Any], Any]") -> "Callable[..., Host]":
    def run(x: Host, axes: "Any" = None, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Host:
        axes = axes_in("reduce", axes or (() if noop_with_empty_axes else None), x.ndim)
        kept = [axis for axis in range(x.ndim) if axis not in axes]
        values, length = x.permute(kept + list(axes)).values, product([x.shape[axis] for axis in axes])
        shape = [1 if axis in axes else n for axis, n in enumerate(x.shape) if keepdims or axis in kept]
        return _fitted([fold(values[i * length : (i + 1) * length]) for i in range(product(shape))], shape, x.dtype)

    return run


def _wrapping_product(values: "Sequence[Any]") -> "Any":
    result = 1
    for n in values:
        result = result * n % 2**64 if type(result) is type(n) is int else result * n
    return result


def _constant_of_shape(shape: "list[int]", value: "Host | None" = None, device: "Any" = None) -> Host:
    return (value or Host([0.0], (), float32)).reshape(()).expand(tuple(sizes(shape)))


def _range(start: Host, limit: "Any", delta: "Any", **attrs: "Any") -> Host:
    first, count, step = load("onnx.operators.creation").progression(start.values[0], limit, delta)
    return _fitted([first + i * step for i in range(_bounded(count))], (count,), start.dtype)


# The operators that can run here. With None, their function for tensors serves.
OPERATORS: "dict[str, Callable[..., Any] | None]" = {
    "Abs": _mapped(abs),
    "Add": _mapped(operator("add")),
    "And": _mapped(operator("and_")),
    "Ceil": _rounding(math.ceil),
    "Concat": _concat,
    "ConstantOfShape": _constant_of_shape,
    "Div": _mapped(_divide),
    "Equal": _mapped(operator("eq"), bool_),
    "Floor": _rounding(math.floor),
    "Gather": _gather,
    "Greater": _mapped(lambda a, b: a > b, bool_),
    "GreaterOrEqual": _mapped(lambda a, b: a >= b, bool_),
    "Less": _mapped(operator("lt"), bool_),
    "LessOrEqual": _mapped(operator("le"), bool_),
    "Max": _mapped(lambda *values: max(values)),
    "Min": _mapped(lambda *values: min(values)),
    "Mod": lambda a, b, fmod=0: _mapped(lambda a, b: _remainder(a, b, fmod))(a, b),
    "Mul": _mapped(operator("mul")),
    "Neg": _mapped(operator("neg")),
    "Not": _mapped(lambda x: not x),
    "Or": _mapped(operator("or_")),
    "Range": _range,
    "ReduceProd": _reduction(_wrapping_product),
    "ReduceSum": _reduction(sum),
    "Slice": _slice,
    "Split": _split,
    "Sqrt": _mapped(lambda x: math.sqrt(x) if x >= 0 else math.nan),
    "Sub": _mapped(operator("sub")),
    "Where": _mapped(lambda condition, a, b: a if condition else b),
}
OPERATORS.update(dict.fromkeys(("Cast", "CastLike", "Identity", "Reshape", "Squeeze", "Unsqueeze")))
OPERATORS.update(dict.fromkeys(("Expand", "Flatten", "Transpose")))

# These may make something large, such as a mask, and so run here only when their result steers an operator.
GROWING = ("ConstantOfShape", "Expand", "Range")
