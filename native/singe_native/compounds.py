"""Small formulas that would otherwise take several passes. What does not suit their kernels is decomposed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe.core.compat import product
from singe.core.dispatch import Call
from singe.core.dtypes import FLOAT, INTEGER
from singe.core.strides import coalesce, memory_order, picked, stretched, without

from . import tuning
from .lines import lines_of
from .steps import Step, Target, nest

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel


def _cross(target: Target, call: Call) -> Step | None:
    (result,), layouts = call.outputs, call.inputs + call.outputs
    address, axes = target.find(result.dtype, "cross"), [(call.attrs[0] % x.ndim,) for x in layouts]
    shape = without(result.shape, axes[-1])
    others = [stretched(without(x.shape, a), without(x.strides, a), len(shape)) for x, a in zip(layouts, axes)]
    order = memory_order(others[-1])
    shape, strides = coalesce(picked(shape, order), [picked(each, order) for each in others])
    fields = {
        "lines": nest(shape[:-1], [each[:-1] for each in strides]),
        "length": shape[-1],
        "steps": [each[-1] for each in strides],
        "components": [x.strides[axis] for x, (axis,) in zip(layouts, axes)],
    }
    return target.step(address, "sg_cross", 2 * result.size, **fields) if address else None


def _mean(target: Target, call: Call) -> Step | None:
    x, lines = call.inputs[0], lines_of(call)
    address = target.find(x.dtype, "reduce_mean")
    return target.step(address, "sg_lines", x.size, **lines) if address and lines else None


def _dense_lines(call: Call) -> dict[str, Any] | None:
    lines = lines_of(call)
    return lines if lines and lines["width"] == lines["stride"] == 1 else None


def _long_sum(target: Target, call: Call) -> Step | None:
    x, lines = call.inputs[0], _dense_lines(call)
    address = target.find(x.dtype, "reduce_long_sum")
    return target.step(address, "sg_lines", x.size, **lines) if address and lines else None


def _variance(target: Target, call: Call) -> Step | None:
    x, lines = call.inputs[0], _dense_lines(call)
    address = target.find(x.dtype, "variance")
    if not (address and lines and x.contiguous) or lines["length"] > tuning.LONGEST_VARIANCE_ROW:
        return None
    freedom = max(lines["length"] - call.attrs[2], 0)
    return target.step(address, "sg_variance", 2 * x.size, rows=lines["outer"], length=lines["length"], freedom=freedom)


def _progression(target: Target, call: Call) -> Step | None:
    (result,), intervals = call.outputs, call.attrs[2]
    address = target.find(result.dtype, "progression")
    if not address or not result.dtype.kind & (FLOAT if call.inputs[0].dtype.kind == FLOAT else INTEGER):
        return None
    turn = intervals // 2 + 1 if call.inputs[2:] else result.size
    fields = {"count": result.size, "turn": turn, "intervals": intervals, "inputs": len(call.inputs)}
    return target.step(address, "sg_progression", result.size, **fields)


def _last_met(target: Target, call: Call) -> Step | None:
    (x, running), (axis,) = call.inputs, call.attrs
    address, length = target.find(x.dtype, "last_met"), x.shape[axis]
    if not (address and x.contiguous and running.contiguous) or product(x.shape[axis:]) != length:
        return None
    return target.step(address, "sg_lines", tuning.SCAN_WORK * x.size, outer=x.size // length, length=length)


_STEPS = {
    "cross": _cross,
    "last_met": _last_met,
    "long_sum": _long_sum,
    "mean": _mean,
    "progression": _progression,
    "variance": _variance,
}


def kernel(target: Target, call: Call) -> Kernel | None:
    step = _STEPS[call.op.name](target, call) if call.inputs[0].size else None
    return step.kernel(len(call.inputs + call.outputs)) if step else None
