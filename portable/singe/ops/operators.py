"""Python's operators on tensors: plain, reflected and in place. Each is made when a tensor first asks for it."""

from ..core.compat import load, named
from ..core.dispatch import OPS, apply
from ..core.dtypes import DEFAULTS
from ..core.mutation import check_write, write
from ..core.tensor import Tensor
from .maps import beside, operand_of, pair

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.dispatch import Op

    Operator = Callable[[Tensor, Any], Tensor]

_DECLINED: "Any" = NotImplemented


_ARITHMETIC = {"add": "add", "sub": "subtract", "mul": "multiply"}
_OTHERS = {
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "power": "pow",
    "and_": "bitwise_and",
    "or_": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}
_COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}


def _plain(op: "Op") -> "Operator":
    def operator(x: Tensor, other: "Any") -> Tensor:
        if isinstance(other, Tensor):
            return apply(op, (x, other))
        if other.__class__ in DEFAULTS:
            return apply(op, (x, beside(op, other, x)))  # type: ignore[arg-type]
        other = operand_of(other, x.layout.device)
        return _DECLINED if other is None else operator(x, other)

    return operator


def _reflected(op: "Op") -> "Operator":
    def operator(x: Tensor, other: "Any") -> Tensor:
        other = operand_of(other, x.layout.device)
        return _DECLINED if other is None else apply(op, pair(op, other, x))

    return operator


def _in_place(op: "Op") -> "Operator":
    def operator(x: Tensor, other: "Any") -> Tensor:
        if not isinstance(other, Tensor):
            other = beside(op, other, x) if type(other) in DEFAULTS else pair(op, x, other)[1]
        write(x, op, (x, other))
        return x

    return named(operator, op.name + "_", f"`{op.name}`, in place.")


def _comparing(name: str) -> "Operator":
    compare: "Operator" = getattr(load("ops.elementwise"), name)
    op = OPS[name]

    def operator(x: Tensor, other: "Any") -> Tensor:
        if isinstance(other, Tensor) and other.layout.dtype is x.layout.dtype:
            return apply(op, (x, other))
        other = operand_of(other, x.layout.device)
        return _DECLINED if other is None else compare(x, other)

    return named(operator, name, f"`{name}`, element by element.")


def __getattr__(name: str) -> "Operator":
    """The operator named in a table above, or its reflected or in-place form, as in `radd` and `iand`."""
    if name in _COMPARISONS:
        return _comparing(_COMPARISONS[name])
    for family, table in (("ops.arithmetic", _ARITHMETIC), ("ops.elementwise", _OTHERS)):
        for plain, op in table.items():
            make = {plain: _plain, "r" + plain.rstrip("_"): _reflected, "i" + plain.rstrip("_"): _in_place}.get(name)
            if make:
                load(family)
                return make(OPS[op])
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def matmul(x: Tensor, other: "Any") -> Tensor:
    if not isinstance(other, Tensor):
        other = operand_of(other, x.layout.device)
    return x.matmul(other) if isinstance(other, Tensor) else _DECLINED


def rmatmul(x: Tensor, other: "Any") -> Tensor:
    other = operand_of(other, x.layout.device)
    return other.matmul(x) if isinstance(other, Tensor) else _DECLINED


def imatmul(x: Tensor, other: "Any") -> Tensor:
    product = x @ other
    check_write(OPS["matmul"], product.layout, x.layout)
    return x.copy_(product)
