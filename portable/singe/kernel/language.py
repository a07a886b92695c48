"""The functions that kernels call. Axis 0 of a block or a grid is the one along which neighbours lie."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from types import FunctionType
from typing import Any, TypeVar

from ..core.compat import ROOT
from ..core.dispatch import OPS
from ..core.dtypes import BOOL, FLOAT, HALVES, INTEGER, DType, bool_, float32, inexact_of, int32
from ..core.strides import dense_strides
from ..ops import elementwise
from .arrays import Array, unravel
from .values import OPERATORS, Number, Vector, cast, check_dtype, common_dtype, compute, context, dtype_of, each_of

Function = TypeVar("Function", bound=Callable[..., Any])


def plain(function: Function) -> Function:
    """Marks a helper that Python itself runs when the kernel is compiled.

    It may use all of Python, and may compute with run-time numbers, but cannot branch on them.
    """
    function.is_plain = True  # type: ignore[attr-defined]
    return function


def _scalar_op(name: str, count: int) -> Callable[..., Any]:
    def function(*operands: Any) -> Any:
        if len(operands) != count:
            raise TypeError(f"{name} takes {count} arguments, not {len(operands)}")
        return compute(name, *operands)

    function.__name__, function.__doc__ = name, f"`singe.{name}` of numbers or vectors."
    return function


# Every primitive map of real numbers that is not spelled as an operator, with its number of operands.
ARITIES = {
    name: function.__code__.co_argcount - len(function.__defaults__ or ())
    for name, function in vars(elementwise).items()
    if name in OPS and OPS[name].family == "map" and name not in (*OPERATORS, "conj", "make_complex")
} | {"abs": 1, "pow": 2}
SCALAR_OPS = {name: _scalar_op(name, count) for name, count in ARITIES.items()}


def normal_cdf(x: Any) -> Any:
    """(1 + erf(x / sqrt(2))) / 2, to within a rounding of 1. It can be quicker than that formula."""
    if isinstance(x, Vector):
        return Vector(map(normal_cdf, x))
    dtype = inexact_of(dtype_of(x))
    return context().compute("normal_cdf", [cast(x, dtype)], dtype)


def clip(x: Any, low: Any = None, high: Any = None) -> Any:
    """`singe.clip` of numbers or vectors."""
    x = x if low is None else compute("maximum", x, low)
    return x if high is None else compute("minimum", x, high)


def bitcast(value: Any, dtype: DType) -> Any:
    """The same bits as another dtype of the same size."""
    if isinstance(value, Vector):
        return Vector(bitcast(each, dtype) for each in value)
    check_dtype(dtype)
    source = dtype_of(value)
    if source.itemsize != dtype.itemsize or dtype in HALVES or BOOL in (source.kind, dtype.kind):
        raise TypeError(f"bitcast: cannot view a {source} as {dtype}")
    return value if source is dtype else context().compute("bitcast", [cast(value, source)], dtype)


def vector(*values: Any) -> Vector:
    """A short vector of these numbers, in their common dtype."""
    return Vector(cast(value, common_dtype(values)) for value in values)


def ceil_div(total: Any, size: Any) -> Any:
    """How many pieces of `size` cover `total`. It also works outside kernels."""
    return (total + (size - 1)) // size


def unroll(items: int | Iterable[Any]) -> tuple[Any, ...]:
    """For a loop that is written out once for each item, or for each number below a count."""
    return tuple(range(items) if isinstance(items, (int, Number)) else items)


def index_dtype() -> DType:
    """The dtype of sizes and positions: int32, or int64 in a launch that needs it."""
    return context().index


def _axis(axis: int) -> int:
    if type(axis) is not int or not 0 <= axis < 3:
        raise ValueError(f"an axis of a block or a grid is 0, 1 or 2, not {axis}")
    return axis


def _along(name: str, shape: tuple[Any, ...], axis: int | None) -> Any:
    number = context().compute(name, [], context().index)
    if axis is None:
        return number
    return unravel(number, shape[::-1])[-1 - axis] if _axis(axis) < len(shape) else cast(0, context().index)


def _extent(shape: tuple[Any, ...], axis: int | None) -> Any:
    return math.prod(shape) if axis is None else (*shape, 1, 1)[_axis(axis)]


def thread_id(axis: int | None = None) -> Any:
    """This thread's place in its block: along an axis, or among all."""
    return _along("thread", context().block_shape, axis)


def block_id(axis: int | None = None) -> Any:
    """This block's place in the grid: along an axis, or among all."""
    return _along("block", context().grid_shape, axis)


def block_size(axis: int | None = None) -> Any:
    """The threads in a block. It is a compile-time number."""
    return _extent(context().block_shape, axis)


def grid_size(axis: int | None = None) -> Any:
    """The blocks in the grid."""
    return _extent(context().grid_shape, axis)


def position(axis: int = 0) -> Any:
    """This thread's place in the whole launch."""
    return block_id(axis) * block_size(axis) + thread_id(axis)


def subgroup_size() -> int:
    """How many neighbouring threads run in step. It is a compile-time number, and differs between targets."""
    return context().subgroup_size


def subgroup_id() -> Any:
    """This thread's subgroup within the block."""
    return thread_id() // subgroup_size()


def lane_id() -> Any:
    """This thread's place in its subgroup."""
    return thread_id() % subgroup_size()


def _in_subgroup(name: str, value: Any, *lane: Any) -> Any:
    if isinstance(value, Vector):
        return each_of(lambda *each: _in_subgroup(name, *each), (value, *lane))
    if block_size() % subgroup_size():
        raise ValueError(f"{name}: a block of {block_size()} threads is not whole subgroups of {subgroup_size()}")
    dtype = dtype_of(value)
    wide = dtype if dtype.itemsize >= 4 else int32
    result = context().compute(name, [cast(value, wide), *lane], wide)
    return result if name == "subgroup_sum" else cast(result, dtype)


def subgroup_sum(value: Any) -> Any:
    """The sum over the subgroup. Narrow integers and bools are summed as int32."""
    return _in_subgroup("subgroup_sum", value)


def subgroup_max(value: Any) -> Any:
    """The greatest in the subgroup, or NaN if any is. Of bools, whether any holds."""
    return _in_subgroup("subgroup_max", value)


def subgroup_min(value: Any) -> Any:
    """The least in the subgroup, or NaN if any is. Of bools, whether all hold."""
    return _in_subgroup("subgroup_min", value)


def subgroup_shuffle(value: Any, lane: Any) -> Any:
    """The value that another lane has. Lanes count modulo the subgroup's size."""
    return _in_subgroup("subgroup_shuffle", value, cast(lane, int32) % subgroup_size())


def barrier() -> None:
    """Wait for the whole block, and see what it has written."""
    context().barrier()


def fail(error: Exception) -> None:
    """Make the launch raise `error`. Unlike after `raise`, the thread may go on, so barriers may follow."""
    if not isinstance(error, Exception):
        raise TypeError(f"fail: expected an exception, not {error!r}")
    context().fail(error)


def _allocate(space: str, shape: Any, dtype: DType) -> Array:
    check_dtype(dtype)
    shape = tuple(map(operator.index, shape if isinstance(shape, tuple) else (shape,)))
    if min(shape, default=1) < 1:
        raise ValueError(f"{space}: extents must be positive, not {shape}")
    memory = context().allocate(space, dtype, math.prod(shape))
    return Array(f"a {space} array", memory, dtype, shape, dense_strides(shape), contiguous=True, writable=True)


def shared(shape: Any, dtype: DType = float32) -> Array:
    """An array for the whole block, with any contents."""
    return _allocate("shared", shape, dtype)


def local(shape: Any, dtype: DType = float32) -> Array:
    """An array for this thread alone, with any contents."""
    return _allocate("local", shape, dtype)


def _atomic(name: str, op: str, kinds: int, doc: str) -> Callable[..., Any]:
    def function(array: Array, index: Any, *values: Any) -> Any:
        if not isinstance(array, Array) or len(values) != 1 + (op == "compare_exchange"):
            raise TypeError(f"{name} takes an array, an index and {'two values' if 'compare' in op else 'a value'}")
        if not array.dtype.kind & kinds or array.dtype.itemsize < 4:
            raise TypeError(f"{name}: there is no such atomic operation on {array.dtype}")
        return context().atomic(op, array.at(index), array.accepted(values))

    function.__name__, function.__doc__ = name, f"{doc}, in one indivisible step. Returns the old value."
    return function


atomic_add = _atomic("atomic_add", "add", INTEGER | FLOAT, "array[index] += value")
atomic_max = _atomic("atomic_max", "maximum", INTEGER | FLOAT, "Raise array[index] to value")
atomic_min = _atomic("atomic_min", "minimum", INTEGER | FLOAT, "Lower array[index] to value")
atomic_and = _atomic("atomic_and", "bitwise_and", INTEGER, "array[index] &= value")
atomic_or = _atomic("atomic_or", "bitwise_or", INTEGER, "array[index] |= value")
atomic_xor = _atomic("atomic_xor", "bitwise_xor", INTEGER, "array[index] ^= value")
atomic_exchange = _atomic("atomic_exchange", "exchange", INTEGER | FLOAT, "array[index] = value")
atomic_compare_exchange = _atomic(
    "atomic_compare_exchange", "compare_exchange", INTEGER, "Store the second value if array[index] equals the first"
)


def copy_async(target: Array, target_index: Any, source: Array, source_index: Any, width: int = 1) -> None:
    """Begin to copy `width` elements of a tensor to shared memory. They are there after `wait_copies`."""
    with context().special("copy_async", ()):
        target.store(target_index, source.load(source_index, width))


def wait_copies() -> None:
    """A barrier that also waits for the block's asynchronous copies."""
    with context().special("wait_copies", ()):
        barrier()


@dataclass(eq=False)
class Range:
    """The numbers of a loop that stays a loop."""

    start: Any
    stop: Any
    step: Any

    def __iter__(self) -> Any:
        return iter(range(self.start, self.stop, self.step))

    def __reversed__(self) -> Range:
        way = 1 if self.step > 0 else -1
        count = ceil_div((self.stop - self.start) * way, self.step * way)
        return Range(self.start + (count - 1) * self.step, self.start - way, -self.step)

    @staticmethod
    def typed(bounds: Any) -> Range:
        values = (bounds.start, bounds.stop, bounds.step)
        dtype = common_dtype((*values, cast(0, context().index)))
        if not dtype.kind & INTEGER:
            raise TypeError(f"range takes integers, not a {dtype}")
        if type(bounds.step) is int and bounds.step == 0:
            raise ValueError("the step of a range must not be zero")
        return Range(*[cast(value, dtype) for value in values])


def _range(first: Any, stop: Any = None, step: Any = 1) -> Range:
    return Range(0, first, step) if stop is None else Range(first, stop, step)


def _fold(name: str, start: tuple[Any, ...] = ()) -> Callable[..., Any]:
    return lambda *values: reduce(lambda a, b: compute(name, a, b), values if values[1:] else (*start, *values[0]))


def _truths(name: str, start: bool) -> Callable[..., Any]:
    return lambda values: _fold(name, (start,))([cast(value, bool_) for value in values])


def _length(value: Any) -> Any:
    return value.shape[0] if isinstance(value, Array) else len(value)


_ON_RUN_TIME_VALUES: dict[Any, Callable[..., Any]] = {
    **{getattr(math, name): function for name, function in SCALAR_OPS.items() if hasattr(math, name)},
    math.log: lambda x, base=None: compute("log", x) if base is None else compute("log", x) / compute("log", base),
    math.fabs: SCALAR_OPS["abs"],
    math.floor: lambda x: cast(compute("floor", x), context().index),
    math.ceil: lambda x: cast(compute("ceil", x), context().index),
    math.trunc: lambda x: cast(x, context().index),
    builtins.round: lambda x: cast(compute("round", x), context().index),
    range: _range,
    len: _length,
    min: _fold("minimum"),
    max: _fold("maximum"),
    any: _truths("bitwise_or", False),
    all: _truths("bitwise_and", True),
    divmod: lambda a, b: (a // b, a % b),
    bool: lambda x: cast(x, bool_),
    int: lambda x: x if x.dtype.kind & INTEGER else cast(x, context().index),
    float: lambda x: x if x.dtype.kind == FLOAT else cast(x, context().real),
}


def is_run_time(value: Any) -> bool:
    return any(map(is_run_time, value)) if isinstance(value, (tuple, list)) else isinstance(value, (Number, Array))


def _is_singes_own(function: Any) -> bool:
    """Whether it is from another part of singe, as `finfo` and `exp` are."""
    module = function.__globals__.get("__name__", "") if isinstance(function, FunctionType) else ""
    return module.startswith(ROOT + ".") and not module.startswith(ROOT + ".kernel")


def _refuse(name: str, *arguments: Any, **keywords: Any) -> None:
    raise TypeError(f"{name} works on whole tensors; on run-time values, call the functions of singe.kernel")


def adapted(function: Any) -> Any:
    """What a call of `function` means in a kernel: Python's built-ins also take run-time values, and dtypes cast."""
    if isinstance(function, DType):
        return plain(lambda value: cast(value, function))
    replacement = _ON_RUN_TIME_VALUES.get(function) if isinstance(function, (type, type(len))) else None
    if _is_singes_own(function):
        replacement = partial(_refuse, function.__name__)
    if replacement is None:
        return function

    def either(*arguments: Any, **keywords: Any) -> Any:
        arguments = tuple(tuple(each) if hasattr(each, "__next__") else each for each in arguments)
        return (replacement if is_run_time(arguments) else function)(*arguments, **keywords)

    return plain(either)


def is_plain(function: Any) -> bool:
    """Whether a function is called as it is, rather than being taken as kernel code."""
    module = getattr(function, "__module__", None)
    own = module in (__name__, Array.__module__, Number.__module__)
    return own or not hasattr(function, "__code__") or hasattr(function, "is_plain")
