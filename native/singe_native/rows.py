"""Softmax and layer norm with their gradients, and RMS norm, along dense rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from singe.core.compat import product
from singe.core.dispatch import Call

from . import columns
from .rewrites import copying, row_major
from .steps import Target
from .tuning import VECTOR_FUNCTION_WORK

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan


def _row_length(call: Call) -> int:
    """Or 0 if the op runs along another axis."""
    x = call.inputs[0]
    if not x.size:
        return 0
    if call.op.name.startswith(("layer_norm", "rms_norm")):
        return product(call.attrs[0])
    axis: int = call.attrs[0] % x.ndim
    return x.shape[axis] if product(x.shape[axis + 1 :]) == 1 else 0


def rewrite(target: Target, call: Call) -> Plan | None:
    return copying(call, row_major) if _row_length(call) else columns.rewrite(target, call)


def kernel(target: Target, call: Call) -> Kernel | None:
    x, length = call.inputs[0], _row_length(call)
    if not length:
        return columns.kernel(target, call)
    address = target.find(x.dtype, call.op.name)
    if address is None or any(each.dtype is not x.dtype for each in call.inputs):
        return None
    return target.step(
        address,
        "sg_rows",
        x.size * VECTOR_FUNCTION_WORK,
        rows=x.size // length,
        length=length,
        epsilon=call.attrs[1] if call.attrs[1:] else 0,
    ).kernel(len(call.inputs + call.outputs))
