"""Python's operators on tensors: plain, reflected and in place."""

from ..core.dispatch import OPS, apply
from ..core.dtypes import DEFAULTS
from ..core.mutation import check_write, write
from ..core.tensor import Tensor
from . import elementwise
from .maps import beside, operand_of, pair

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Operator = Callable[[Tensor, Any], Tensor]

_DECLINED: "Any" = NotImplemented


def _plain(name: str) -> "Operator":
    op = OPS[name]

    def operator(x: Tensor, other: "Any") -> Tensor:
        if isinstance(other, Tensor):
            return apply(op, (x, other))
        if type(other) in DEFAULTS:
            return apply(op, (x, beside(op, other, x)))
        other = operand_of(other)
        return _DECLINED if other is None else operator(x, other)

    return operator


def _operators(name: str) -> "tuple[Operator, Operator, Operator]":
    op = OPS[name]

    def reflected(x: Tensor, other: "Any") -> Tensor:
        other = operand_of(other)
        return _DECLINED if other is None else apply(op, pair(op, other, x))

    def in_place(x: Tensor, other: "Any") -> Tensor:
        write(x, op, (x, other) if isinstance(other, Tensor) else pair(op, x, other))
        return x

    return _plain(name), reflected, in_place


def _comparing(compare: "Callable[[Any, Any], Tensor]") -> "Operator":
    def operator(x: Tensor, other: "Any") -> Tensor:
        other = operand_of(other)
        return _DECLINED if other is None else compare(x, other)

    return operator


eq, ne = _comparing(elementwise.equal), _comparing(elementwise.not_equal)
lt, le = _comparing(elementwise.less), _comparing(elementwise.less_equal)
gt, ge = _comparing(elementwise.greater), _comparing(elementwise.greater_equal)
add, radd, iadd = _operators("add")
sub, rsub, isub = _operators("subtract")
mul, rmul, imul = _operators("multiply")
truediv, rtruediv, itruediv = _operators("divide")
floordiv, rfloordiv, ifloordiv = _operators("floor_divide")
mod, rmod, imod = _operators("remainder")
power, rpower, ipower = _operators("pow")
and_, rand, iand = _operators("bitwise_and")
or_, ror, ior = _operators("bitwise_or")
xor, rxor, ixor = _operators("bitwise_xor")
lshift, rlshift, ilshift = _operators("bitwise_left_shift")
rshift, rrshift, irshift = _operators("bitwise_right_shift")


def matmul(x: Tensor, other: "Any") -> Tensor:
    other = operand_of(other)
    return x.matmul(other) if isinstance(other, Tensor) else _DECLINED


def rmatmul(x: Tensor, other: "Any") -> Tensor:
    other = operand_of(other)
    return other.matmul(x) if isinstance(other, Tensor) else _DECLINED


def imatmul(x: Tensor, other: "Any") -> Tensor:
    product = x @ other
    check_write(OPS["matmul"], product.layout, x.layout)
    return x.copy_(product)
