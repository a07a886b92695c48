"""Softmax and its gradient along an inner axis, and Euclidean norms along any."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe.core.compat import product
from singe.core.dispatch import Call, apply
from singe.core.dtypes import FLOAT
from singe.ops.assembly import concat
from singe.ops.reduction import reduced_axes

from .rewrites import copying, row_major
from .steps import Target
from .tuning import LEAST_COLUMNS, NORM_BLOCK, SHARED_NORM_BYTES, SHORT_NORM, VECTOR_FUNCTION_WORK

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan
    from singe.core.tensor import Tensor


def _lines(call: Call) -> dict[str, Any] | None:
    """The input as an `sg_lines`, if the op's axes are neighbours and there is one column or plenty."""
    x = call.inputs[0]
    if not x.size or not x.ndim or x.dtype.kind != FLOAT:
        return None
    axes = (call.attrs[0] % x.ndim,) if "softmax" in call.op.name else reduced_axes(call)
    if not axes or max(axes) - min(axes) >= len(axes):
        return None
    outer, width = product(x.shape[: min(axes)]), product(x.shape[max(axes) + 1 :])
    return None if 1 < width < LEAST_COLUMNS else {"outer": outer, "length": x.size // (outer * width), "width": width}


def _norm_of_blocks(call: Call, x: Tensor) -> Tensor:
    """One long line, cut up so that threads can share it."""
    line, cut = x.reshape(-1), x.size // NORM_BLOCK * NORM_BLOCK
    blocks = [each for each in (line[:cut].reshape(-1, NORM_BLOCK), line[None, cut:]) if each.size]
    norms = concat([apply(call.op, (each,), ((1,), False)) for each in blocks])
    return apply(call.op, (norms,), ((0,), False)).reshape(call.outputs[0].shape)


def rewrite(target: Target, call: Call) -> Plan | None:
    if not _lines(call):
        return None
    if call.op.name == "euclidean_norm" and call.outputs[0].size == 1 and call.inputs[0].nbytes >= SHARED_NORM_BYTES:
        return lambda inputs: _norm_of_blocks(call, inputs[0])
    return copying(call, row_major)


def kernel(target: Target, call: Call) -> Kernel | None:
    x, lines = call.inputs[0], _lines(call)
    if lines is None:
        return None
    is_short = "softmax" not in call.op.name and lines["width"] == 1 and lines["length"] <= SHORT_NORM
    address = target.find(x.dtype, call.op.name + ("_of_short_rows" if is_short else "_of_columns"))
    work = x.size * (VECTOR_FUNCTION_WORK if "softmax" in call.op.name else 1)
    return target.step(address, "sg_lines", work, **lines).kernel(len(call.inputs) + 1) if address else None
