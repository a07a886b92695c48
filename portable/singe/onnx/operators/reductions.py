"""Reductions, scans and softmax."""

import math

from ...core.arguments import axes_in, axis_in
from ...core.compat import product
from ...core.dtypes import BOOL, INTEGER, integer_range
from . import F, like, one, operator, operators, several, sg, wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...core.tensor import Tensor
    from . import Value


def _reduction(fold: "Callable[..., Tensor]") -> "Callable[..., Tensor]":
    def run(x: "Tensor", axes: "Any" = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> "Tensor":
        axes = axes_in("reduce", several(axes) or (() if noop_with_empty_axes else None), x.ndim)
        return like(fold(x, axes, bool(keepdims)), x)

    return run


def _extreme(name: str, side: int) -> "Callable[..., Tensor]":
    def fold(x: "Tensor", axes: "Any", keep: bool) -> "Value":
        if all(x.shape[axis] != 0 for axis in axes):
            return getattr(x, name)(axes, keep)
        kind = x.dtype.kind
        ends = (False, True) if kind == BOOL else integer_range(x.dtype) if kind & INTEGER else (-math.inf, math.inf)
        return sg.full_like(x.sum(axes, keep), ends[side], dtype=x.dtype)

    return fold


def _real(x: "Tensor") -> "Tensor":
    return x.astype(sg.float64) if x.dtype.kind & INTEGER else wide(x)


_FOLDS: "dict[str, Callable[..., Any]]" = {
    "ReduceL1": lambda x, *how: sg.abs(x).sum(*how),
    "ReduceL2": lambda x, *how: sg.sqrt(sg.square(_real(x)).sum(*how)),
    "ReduceLogSum": lambda x, *how: sg.log(_real(x).sum(*how)),
    "ReduceLogSumExp": lambda x, *how: sg.logsumexp(_real(x), *how),
    "ReduceMax": _extreme("max", 0),
    "ReduceMean": lambda x, *how: (_real(x) if x.dtype.kind & INTEGER else x).mean(*how),
    "ReduceMin": _extreme("min", 1),
    "ReduceProd": lambda x, *how: x.prod(*how),
    "ReduceSum": lambda x, *how: x.sum(*how),
    "ReduceSumSquare": lambda x, *how: sg.square(wide(x)).sum(*how),
}
operators({name: _reduction(fold) for name, fold in _FOLDS.items()}, steered=(1,))


def _position(name: str) -> "Callable[..., Tensor]":
    def run(x: "Tensor", *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> "Value":
        found = getattr(x.flip(axis) if select_last_index else x, name)(axis, bool(keepdims))
        return x.shape[axis] - 1 - found if select_last_index else found

    return run


def _scan(name: str) -> "Callable[..., Tensor]":
    def run(x: "Tensor", axis: "Any", *, exclusive: int = 0, reverse: int = 0) -> "Value":
        axis = one(axis)
        y = getattr(sg, name)(x.flip(axis) if reverse else x, axis, dtype=x.dtype, include_initial=bool(exclusive))
        y = y.narrow(axis, 0, x.shape[axis]) if exclusive else y
        return y.flip(axis) if reverse else y

    return run


def across(function: "Callable[..., Tensor]", x: "Tensor", axis: "int | None", opset: int) -> "Tensor":
    """Before opset 13, Softmax and its kin work across all the axes from `axis` on, as if they were one."""
    axis = axis_in("Softmax", (-1 if opset >= 13 else 1) if axis is None else axis, x.ndim)
    if opset >= 13 or axis == x.ndim - 1:
        return function(x, axis)
    return function(x.reshape(x.shape[:axis] + (product(x.shape[axis:]),)), axis).reshape(x.shape)


def log_softmax(x: "Tensor", axis: int) -> "Value":
    """The standard wants a logarithm near 0 to keep its relative accuracy, so it is found again from the others."""
    y = F.log_softmax(wide(x), axis)
    dominant = y > -0.5
    others = sg.where(dominant, 0, sg.exp(y)).sum(axis, True)
    return like(sg.where(dominant, sg.log1p(-sg.clip(others, None, 0.5)), y), x)


operators({"ArgMax": _position("argmax"), "ArgMin": _position("argmin")})
operators({"CumSum": _scan("cumulative_sum"), "CumProd": _scan("cumulative_prod")}, steered=(1,))
operators(
    {
        "Softmax": lambda x, *, axis=None, opset: across(F.softmax, x, axis, opset),
        "LogSoftmax": lambda x, *, axis=None, opset: across(log_softmax, x, axis, opset),
    },
    wants="opset",
)


@operator("LogCumSumExp")
def log_cumulative_sum_exp(x: "Tensor", *, axis: int = 0) -> "Value":
    """By doubling, since no one shift keeps every prefix from underflow."""
    y, extent, reach = wide(x), x.shape[axis], 1
    while reach < extent:
        later = sg.logaddexp(y.narrow(axis, 0, extent - reach), y.narrow(axis, reach, extent - reach))
        y, reach = sg.concat([y.narrow(axis, 0, reach), later], axis), 2 * reach
    return like(y, x)
