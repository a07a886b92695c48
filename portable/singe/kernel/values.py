"""Run-time numbers and their typing rules, which translation and the interpreter share.

Both run a kernel's expressions on these objects. They differ only in the `Context` that does the work: one notes
instructions, and the other computes. Python's own numbers are compile-time values, and count for their kind alone.
"""

from __future__ import annotations

import math
import numbers
import operator
import threading
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any

from ..core.backend import CPU
from ..core.dispatch import OPS
from ..core.dtypes import (
    BOOL,
    COMPLEX,
    HALVES,
    INTEGER,
    DType,
    bool_,
    float32,
    float64,
    int64,
    integer_range,
    promote,
    widened,
)
from ..core.elements import elements
from ..core.layout import dense
from ..ops import elementwise  # noqa: F401 (its ops give the types)
from ..ops.maps import fitted
from ..reference.scalars import conversion, scalar_op

_active = threading.local()


class Context:
    """One thread of a launch. What a `Number` or an `Array` holds is the context's own business."""

    index: DType
    real: DType  # of a Python float that meets no other
    block_shape: tuple[int, ...]
    grid_shape: tuple[Any, ...]
    subgroup_size: int
    checked: bool

    constant: Callable[[Any, DType], Number]
    known: Callable[[Number], Any]  # the Python number
    compute: Callable[[str, Sequence[Number], DType], Number]
    allocate: Callable[[str, DType, int], Any]
    load: Callable[[Any, int], list[Number]]  # an `Element`, and how many from there on
    store: Callable[[Any, Sequence[Number]], None]
    atomic: Callable[[str, Any, Sequence[Number]], Number]
    barrier: Callable[[], None]
    fail: Callable[[Exception], None]
    special: Callable[[str, Sequence[Any]], Any]  # a `with` block around the plain form

    @contextmanager
    def active(self) -> Iterator[None]:
        outer, _active.context = getattr(_active, "context", None), self
        try:
            yield
        finally:
            _active.context = outer


def context() -> Context:
    current: Context | None = getattr(_active, "context", None)
    if current is None:
        raise RuntimeError("the names of singe.kernel work only inside a kernel")
    return current


OPERATORS: set[str] = set()  # the ops that Python's operators stand for


def _operator(name: str, reflected: bool = False) -> Any:
    OPERATORS.add(name)
    return (lambda a, b: compute(name, b, a)) if reflected else (lambda *operands: compute(name, *operands))


def _operators(name: str) -> tuple[Any, Any]:
    return _operator(name), _operator(name, reflected=True)


class _Arithmetic:
    __slots__ = ()
    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__ = _operators("floor_divide")
    __mod__, __rmod__ = _operators("remainder")
    __pow__, __rpow__ = _operators("pow")
    __and__, __rand__ = _operators("bitwise_and")
    __or__, __ror__ = _operators("bitwise_or")
    __xor__, __rxor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__ = _operators("bitwise_right_shift")
    __lt__, __gt__ = _operator("less"), _operator("greater")
    __le__, __ge__ = _operator("less_equal"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __neg__, __abs__, __invert__ = _operator("negative"), _operator("abs"), _operator("bitwise_invert")

    def __pos__(self) -> Any:
        return self


class Number(_Arithmetic):
    """A number that is known only when the kernel runs."""

    __slots__ = ("dtype", "held")

    def __init__(self, held: Any, dtype: DType) -> None:
        self.held = held
        self.dtype = dtype

    def __bool__(self) -> bool:
        return bool(context().known(self))

    def __index__(self) -> int:
        return operator.index(context().known(self))

    def __float__(self) -> float:
        return float(context().known(self))

    def __format__(self, form: str) -> str:
        return format(context().known(self), form)

    def __repr__(self) -> str:
        return str(self.held)


class Undecided(Number):
    """A variable that began as a Python number, while the types in its loop are being worked out."""


class Vector(_Arithmetic, tuple):  # type: ignore[type-arg]
    """A few numbers. Operators and functions apply to each."""

    def __bool__(self) -> bool:
        raise TypeError("a vector is neither true nor false; use any or all")


def is_scalar(value: Any) -> bool:
    return isinstance(value, (Number, bool, int, float))


def _python_number(value: Any) -> Any:
    """NumPy's scalars count as Python's."""
    if is_scalar(value):
        return value
    if not isinstance(value, numbers.Real):
        raise TypeError(f"expected a number, not {getattr(value, 'description', type(value).__name__)}")
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def dtype_of(value: Any) -> DType:
    """The dtype that a number has on its own."""
    if isinstance(value, Number):
        return value.dtype
    value = _python_number(value)
    if isinstance(value, float):
        return context().real
    return bool_ if isinstance(value, bool) else context().index if -(2**31) <= value < 2**31 else int64


def real_beside(operands: Sequence[Any]) -> DType:
    """The dtype of Python's floats in a launch on these tensors."""
    return float64 if any(x.dtype is float64 for x in operands) else float32


def is_typed(value: Any) -> bool:
    return type(value) is Number


def common_dtype(values: Sequence[Any]) -> DType:
    typed: list[DType] = [value.dtype for value in values if is_typed(value)]
    level = max([dtype.level for dtype in typed], default=-1)
    return reduce(promote, [*typed, *[dtype for dtype in map(dtype_of, values) if dtype.level > level]])


@cache
def _signature(name: str, dtype: DType, count: int) -> tuple[DType, DType]:
    """The dtypes of an op's operands and of its result, by the rules for tensors."""
    op = OPS[name]
    assert op.promote
    wanted = op.promote([dtype] * count)
    return wanted[-1], op.infer(tuple(dense((), each, CPU) for each in wanted)).dtype


def each_of(function: Callable[..., Any], operands: Sequence[Any]) -> Vector:
    widths = {len(operand) for operand in operands if isinstance(operand, Vector)}
    if len(widths) > 1:
        raise ValueError(f"cannot combine vectors of {' and '.join(map(str, sorted(widths)))} numbers")
    return Vector(function(*[x[i] if isinstance(x, Vector) else x for x in operands]) for i in range(widths.pop()))


def compute(name: str, *operands: Any) -> Any:
    """One of the scalar ops, with singe's promotion."""
    if any(isinstance(operand, Vector) for operand in operands):
        return each_of(lambda *each: compute(name, *each), operands)
    chosen, rest = ([cast(operands[0], bool_)], operands[1:]) if name == "where" else ([], operands)
    dtype, result = _signature(name, common_dtype(rest), len(operands))
    answer = context().compute(name, chosen + [cast(operand, dtype) for operand in rest], result)
    undecided = result is not bool_ and Undecided in map(type, rest) and not any(map(is_typed, rest))
    return Undecided(answer.held, result) if undecided else answer


def cast(value: Any, dtype: DType) -> Any:
    """`value` in another dtype, as `astype` gives it. A half float is rounded, and then held as a float32."""
    if isinstance(value, Vector):
        return Vector(cast(each, dtype) for each in value)
    check_dtype(dtype)
    source = dtype_of(value)
    if not isinstance(value, Number):
        return context().constant(rounded(fitted("cast", _python_number(value), dtype), dtype), widened(dtype))
    if dtype in HALVES:
        return context().compute("to_" + dtype.name, [cast(value, float32)], float32)
    return Number(value.held, dtype) if source is dtype else context().compute("cast", [value], dtype)


def check_dtype(dtype: DType) -> None:
    if not isinstance(dtype, DType):
        raise TypeError(f"expected a dtype, not {dtype!r}")
    if dtype.kind == COMPLEX:
        raise TypeError(f"kernels have no {dtype}; pass the real and imag views of a complex tensor")


def rounded(value: Any, dtype: DType) -> Any:
    """A Python number of the dtype's kind, as the dtype holds it."""
    if dtype.kind == BOOL:
        return bool(value)
    if dtype.kind & INTEGER:
        low, high = integer_range(dtype)
        return ((value - low) & (high - low)) + low
    if dtype in HALVES:
        return _reinterpreted(value, dtype, dtype)
    return array(dtype.code, [value])[0]


def _reinterpreted(value: Any, source: DType, target: DType) -> Any:
    buffer = bytearray(source.itemsize)
    elements(buffer, source).write(0, 1, [value])
    return elements(buffer, target).read(0, 1)[0]


def evaluate(name: str, values: Sequence[Any], source: DType, result: DType) -> Any:
    """An op on Python numbers of the dtype `source`, as the reference backend computes it."""
    if name == "bitcast":
        return _reinterpreted(values[0], source, result)
    if name == "normal_cdf":
        return rounded(math.erfc(-values[0] * math.sqrt(0.5)) / 2, result)
    if name.startswith("to_"):
        return rounded(values[0], HALVES[name == "to_bfloat16"])
    function = conversion(source, result) if name == "cast" else scalar_op(name, source)[1]
    return rounded(function(*values) if function else values[0], result)
