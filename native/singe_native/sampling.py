"""Reading images between their pixels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe.core.compat import product
from singe.core.dispatch import Call, allocate, apply
from singe.core.layout import Layout

from ._kernels import lib
from .rewrites import channels_last, copying, row_major
from .steps import Target

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan

_MAX_IMAGE_SIZE = 2**31  # kernels hold offsets in lanes as wide as their elements,
_MAX_EXTENT = 2**22  # and round coordinates in float32
_NEIGHBOURS = {"nearest": 1, "bilinear": 2, "bicubic": 4}
_POINT_WORK = 16


def _address(target: Target, call: Call) -> Any:
    x = call.inputs[call.op.name.endswith("backward")]
    if call.op.name.startswith("blend"):
        return target.find(x.dtype, call.op.name) if all(each.size for each in call.inputs) else None
    fits = x.ndim == 4 and product(x.shape[1:]) < _MAX_IMAGE_SIZE and max(x.shape[1:]) < _MAX_EXTENT
    usable = fits and all(each.size and each.dtype is x.dtype for each in call.inputs)
    return target.find(x.dtype, call.op.name) if usable else None


def _by_pixel(call: Call) -> bool:
    return not call.outputs[0].contiguous


def _copy_of_image(call: Call) -> Layout | None:
    """Planes may have their channels first or last. Pixels need them last."""
    x = call.inputs[0]
    return channels_last(x) if _by_pixel(call) else channels_last(x) and row_major(x)


def rewrite(target: Target, call: Call) -> Plan | None:
    if _address(target, call) is None:
        return None
    if call.op.name != "grid_sample":
        return copying(call, row_major)
    if image := _copy_of_image(call):
        return lambda inputs: apply(call.op, (allocate(image).copy_(inputs[0]), inputs[1]), call.attrs)
    if not call.inputs[1].contiguous:
        return lambda inputs: apply(call.op, (inputs[0], inputs[1].contiguous()), call.attrs)
    return None


def _grid_sample(target: Target, call: Call, address: Any) -> Kernel:
    (x, grid), (mode, padding, corners) = call.inputs, call.attrs
    return target.step(
        address,
        "sg_grid",
        grid.size // 2 * _NEIGHBOURS[mode] ** 2 * max(x.shape[1], _POINT_WORK),
        **dict(zip(("images", "channels", "height", "width"), x.shape)),
        points=product(grid.shape[1:3]),
        strides=[stride * (extent > 1) for extent, stride in zip(x.shape, x.strides)],
        neighbours=_NEIGHBOURS[mode],
        padding=getattr(lib, "SG_" + padding.upper()),
        corners=corners,
        channels_last=_by_pixel(call),
    ).kernel(3)


def kernel(target: Target, call: Call) -> Kernel | None:
    address = _address(target, call)
    if address is None:
        return None
    if call.op.name == "grid_sample":
        return _grid_sample(target, call, address)
    x, _, scales = call.inputs[-3:]
    blends = call.op.name.startswith("blend")
    ctype, spatial, reads = ("sg_blend", ["pixels"], 1) if blends else ("sg_bilinear", ["height", "width"], 4)
    sizes = dict(zip(("images", *spatial, "channels", "taps", "points"), x.shape + scales.shape[1:]))
    work = reads * scales.size * max(x.shape[-1], _POINT_WORK)
    return target.step(address, ctype, work, **sizes).kernel(len(call.inputs + call.outputs))
