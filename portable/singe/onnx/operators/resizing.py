"""Resizing, and sampling at coordinates."""

import math

from ...core.arguments import axis_in
from ...core.compat import load
from ...core.dtypes import INTEGER, integer_range, widest_float
from ...ops.creation import widest_on
from . import F, along, chosen, like, operator, operators, sg, wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...core.tensor import Tensor
    from . import Ints, Value

# Where the new element `i` lies among the `n` old ones, given the new size `m`, the scale and the region of interest.
_SOURCES: "dict[str, Any]" = {
    "half_pixel": lambda i, n, m, scale, roi: (i + 0.5) / scale - 0.5,
    "half_pixel_symmetric": lambda i, n, m, scale, roi: (i + 0.5) / scale - 0.5 + (n - m / scale) / 2,
    "pytorch_half_pixel": lambda i, n, m, scale, roi: (i + 0.5) / scale - 0.5 if m > 1 else i,
    "align_corners": lambda i, n, m, scale, roi: i * (n - 1) / max(m - 1, 1),
    "asymmetric": lambda i, n, m, scale, roi: i / scale,
    "tf_half_pixel_for_nn": lambda i, n, m, scale, roi: (i + 0.5) / scale,
    "tf_crop_and_resize": lambda i, n, m, scale, roi: (
        roi[0] * (n - 1) + i * (roi[1] - roi[0]) * (n - 1) / (m - 1) if m > 1 else i + (roi[0] + roi[1]) * (n - 1) / 2
    ),
}
_ROUNDINGS: "dict[str, Any]" = {
    "round_prefer_floor": lambda at: sg.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: sg.floor(at + 0.5),
    "floor": lambda at: sg.floor(at),
    "ceil": lambda at: sg.ceil(at),
}


def _sizes_and_scales(extents: "list[int]", scales: "Any", sizes: "Any", policy: str) -> "tuple[Any, Any]":
    if len(sizes or scales or ()) != len(extents) or min(sizes or scales) < 0:
        raise ValueError(f"cannot resize {extents} with the scales {scales} or to the sizes {sizes}")
    if not sizes:  # a float32 scale such as 0.7 falls just short, and float32 arithmetic makes up for it
        return [n if scale == 1 else int(n * scale * (1 + 2**-24)) for n, scale in zip(extents, scales)], scales
    scales = [1 if m == n else m / n for n, m in zip(extents, sizes)]
    pick = chosen("keep_aspect_ratio_policy", policy, {"stretch": None, "not_larger": min, "not_smaller": max})
    return (
        (sizes, scales)
        if pick is None
        else ([int(n * pick(scales) + 0.5) for n in extents], [pick(scales)] * len(sizes))
    )


def _interpolated(x: "Tensor", changes: "dict[int, Any]", mode: str, source: str, rounding: str) -> "Value":
    """The result of `interpolate`, which backends fuse, if it means the same. Otherwise None."""
    if min(changes) < 2 or any(abs(x.shape[axis] * scale - m) > 1e-9 for axis, (m, scale, _) in changes.items()):
        return None
    size = [changes[axis][0] if axis in changes else x.shape[axis] for axis in range(2, x.ndim)]
    if mode == "nearest":
        return F.interpolate(x, size) if (source, rounding) == ("asymmetric", "floor") else None
    name = {"linear3": "linear", "linear4": "bilinear", "linear5": "trilinear", "cubic4": "bicubic"}.get(
        f"{mode}{x.ndim}"
    )
    centred = source == "half_pixel" or (source == "pytorch_half_pixel" and min(size) > 1)
    if name and x.dtype.is_floating_point and (centred or source == "align_corners"):
        return F.interpolate(x, size, mode=name, align_corners=not centred)
    return None


def _filtered(x: "Tensor", axis: int, at: "Tensor", cubic: "float | None", stretch: float, inside_only: int) -> "Value":
    """The weighted sums of the elements around each of the coordinates `at`."""
    width, last = 1 if cubic is None else 2, x.shape[axis] - 1
    reach = math.ceil(width * stretch)
    taps = sg.floor(at) + sg.arange(1 - reach, 1 + reach, device=x.device).unsqueeze(1)
    distances = sg.abs(taps - at) / stretch
    weights = 1 - distances if cubic is None else load("nn.functional.bands").cubic(distances, cubic)
    used = (distances < width) & (taps >= 0) & (taps <= last) if inside_only else distances < width
    weights = sg.where(used, weights, 0)
    weights = like(weights / weights.sum(0), x).reshape(weights.shape + (1,) * (x.ndim - 1 - axis))
    values = sg.take(x, sg.clip(taps, 0, last).astype(sg.int64), axis)
    return sg.where(weights == 0, 0, values * weights).sum(axis)


@operator("Resize", steered=(1, 2, 3), wants="opset")
def resize(
    x: "Tensor",
    roi: "Any" = None,
    scales: "Any" = None,
    sizes: "Ints" = None,
    *,
    antialias: int = 0,
    axes: "Ints" = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
    opset: int,
) -> "Value":
    source, rounding = coordinate_transformation_mode, nearest_mode
    if opset < 11:
        roi, scales, source, rounding = None, roi, "asymmetric", "floor"
    cubic = chosen("mode", mode, {"nearest": None, "linear": None, "bilinear": None, "cubic": cubic_coeff_a})
    locate, crops = chosen("coordinate_transformation_mode", source, _SOURCES), source == "tf_crop_and_resize"
    axes = [axis_in("Resize", axis, x.ndim) for axis in axes or range(x.ndim)]
    sizes, scales = _sizes_and_scales([x.shape[axis] for axis in axes], scales, sizes, keep_aspect_ratio_policy)
    regions = zip(roi, roi[len(axes) :]) if crops and roi else [(0.0, 1.0)] * len(axes)
    changes = {axis: each for axis, each in zip(axes, zip(sizes, scales, regions)) if each[1:] != (1, (0, 1))}
    if not changes:
        return x
    plain = not (antialias or exclude_outside) and cubic in (None, -0.75) and (opset > 10 or min(scales) >= 1)
    y = _interpolated(x, changes, mode, source, rounding) if plain else None
    if y is not None:
        return y

    exact = widest_float if x.dtype.itemsize >= 4 else widest_on(x.device)  # a device that lacks it must refuse
    y = x if mode == "nearest" else x.astype(exact) if x.dtype.kind & INTEGER else wide(x)
    outside = None
    for axis in sorted(changes, key=lambda axis: changes[axis][1]):
        extent, (size, scale, region) = x.shape[axis], changes[axis]
        at = locate(sg.arange(size, dtype=widest_on(x.device), device=x.device), extent, size, scale, region)
        if mode == "nearest":
            nearest = chosen("nearest_mode", "ceil" if opset < 11 and scale < 1 else rounding, _ROUNDINGS)
            y = sg.take(y, sg.clip(nearest(at.float()), 0, extent - 1).astype(sg.int64), axis)
        else:
            y = _filtered(y, axis, at, cubic, max(1 / scale, 1) if antialias else 1, exclude_outside)
        if crops:
            beyond = along((at < 0) | (at.float() > extent - 1), axis, x.ndim)
            outside = beyond if outside is None else outside | beyond
    y = y if outside is None else sg.where(outside, extrapolation_value, y)
    if x.dtype.kind & INTEGER and mode != "nearest":
        y = sg.clip(sg.round(y), *integer_range(x.dtype))
    return like(y, x)


operators(
    {
        "Upsample": lambda x, scales, *, mode="nearest": resize(x, scales, mode=mode, opset=10),
        "AffineGrid": lambda theta, size, *, align_corners=0: F.affine_grid(theta, size, bool(align_corners)),
    },
    steered=(1,),
)


@operator("GridSample")
def grid_sample(
    x: "Tensor", grid: "Tensor", *, mode: str = "linear", padding_mode: str = "zeros", align_corners: int = 0
) -> "Value":
    mode = {"linear": "bilinear", "cubic": "bicubic"}.get(mode, mode)
    values = x if x.dtype.is_floating_point else like(x, grid)
    return like(F.grid_sample(values, like(grid, values), mode, padding_mode, bool(align_corners)), x)
