"""A product and the elementwise ops that follow it, as one kernel."""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING

from singe.core.dispatch import Call, apply
from singe.core.dtypes import float32, float64

from . import products
from .finishes import plan_finish
from .rewrites import dense_vector
from .steps import Target

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan


def rewrite(target: Target, call: Call) -> Plan | None:
    if call.attrs[2] == 3 and dense_vector(call.inputs[2]):
        return lambda inputs: apply(call.op, (*inputs[:2], inputs[2].contiguous(), *inputs[3:]), call.attrs)
    return None


def kernel(target: Target, call: Call) -> Kernel | None:
    (op, attrs, count, epilogue, rounding, *couples), (result,) = call.attrs, call.outputs
    if op.name in ("integer_matmul", "quantized_linear") and not rounding:
        from . import quantized_products  # which most programs never need

        return quantized_products.plan_finished(target, Call(op, call.inputs, attrs, call.outputs), count, epilogue)
    factors, dtypes = call.inputs[:count], (float32,) if rounding else (float32, float64)
    if op.name not in ("matmul", "linear", "conv") or result.dtype not in dtypes:
        return None
    if not all(x.size and x.dtype is result.dtype for x in factors):
        return None
    planner, axis = products.plan_finished, result.ndim - 1
    if op.name == "conv":
        from . import convolution

        planner, axis = convolution.plan_finished, 1
    planned = plan_finish(target, epilogue, result, axis, count > 2, call.inputs[count:])
    if planned is None:
        return None
    finish, others = planned
    if couples:
        target = copy(target)
        target.couples = True
    multiply = planner(target, Call(op, factors, attrs, call.outputs), finish, rounding)
    return multiply and (lambda inputs, outputs: multiply(inputs[0], inputs[1], others(inputs), outputs[0]))
