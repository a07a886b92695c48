"""Padding of dense rows. The decomposition, which copies each border apart, suits other layouts and wide borders."""

from __future__ import annotations

from typing import TYPE_CHECKING

from singe.core.dispatch import Call

from . import tuning
from ._kernels import lib
from .steps import Target, bits_like, find

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel

_MODES = {
    "constant": lib.SG_CONSTANT,
    "edge": lib.SG_EDGE,
    "replicate": lib.SG_EDGE,
    "wrap": lib.SG_WRAP,
    "circular": lib.SG_WRAP,
    "reflect": lib.SG_REFLECT,
    "symmetric": lib.SG_SYMMETRIC,
}


def kernel(target: Target, call: Call) -> Kernel | None:
    x, (result,), (widths, *mode) = call.inputs[0], call.outputs, call.attrs
    address = find(target.isa, bits_like(x.dtype), "borders")
    if address is None or not x.size or x.strides[-1:] != (1,):
        return None
    shortest, longest = tuning.PADDED_ROW
    suits = shortest <= x.shape[-1] <= longest and sum(widths[-1]) <= tuning.WIDEST_BORDERS
    if not suits and result.size > tuning.WORK_PER_TASK:
        return None
    axes = [
        {"extent": extent, "stride": stride, "before": before, "padded": padded}
        for extent, stride, (before, _), padded in zip(x.shape, x.strides, widths, result.shape)
    ]
    fields = {"rank": x.ndim, "rows": result.size // result.shape[-1], "mode": _MODES[mode[0] if mode else "constant"]}
    return target.step(address, "sg_borders", result.size, axes=axes, **fields).kernel(len(call.inputs) + 1)
