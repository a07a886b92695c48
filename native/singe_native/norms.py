"""Batch norm, group norm and their gradients, on images whose channels come first or last."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe.core.compat import product
from singe.core.dispatch import Call
from singe.core.layout import Layout

from .rewrites import channels_last, copying, row_major
from .steps import Target

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan

_KERNELS = {
    "batch_norm_training": "batch_norm",
    "batch_norm_backward": "norm_backward",
    "group_norm_backward": "norm_backward",
}
_WORK = 3  # for each element


def _image(call: Call) -> Layout:
    """The layout that the images of a call must all have."""
    return call.inputs[0] if call.op.name == "channel_moments" else call.outputs[0]


def _address(target: Target, call: Call) -> Any:
    x = _image(call)
    is_flat = x.size == product(x.shape[:2]) and "group" in call.op.name  # which is quicker decomposed
    if is_flat or not x.size or any(each.dtype is not x.dtype for each in call.inputs):
        return None
    return None if row_major(x) and channels_last(x) else target.find(x.dtype, _KERNELS.get(call.op.name, call.op.name))


def rewrite(target: Target, call: Call) -> Plan | None:
    if _address(target, call) is None:
        return None
    arranged = row_major if channels_last(_image(call)) else channels_last
    return copying(call, lambda x: arranged(x) if x.ndim > 1 else row_major(x))


def kernel(target: Target, call: Call) -> Kernel | None:
    address, x = _address(target, call), _image(call)
    if address is None:
        return None
    groups, last = call.attrs[0] if call.attrs[1:] else 0, not channels_last(x)
    images = 1 if last and not groups else x.shape[0]  # across a batch, channels-last images are one long one
    return target.step(
        address,
        "sg_channels",
        x.size * _WORK,
        images=images,
        channels=x.shape[1],
        length=x.size // (images * x.shape[1]),
        groups=groups,
        channels_last=last and x.shape[1] > 1,
        epsilon=call.attrs[-1] if call.attrs else 0,
    ).kernel(len(call.inputs + call.outputs))
