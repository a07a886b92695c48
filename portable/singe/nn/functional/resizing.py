"""Resizing images, one axis at a time: each new element is a weighted sum of a few old ones, its taps.

Taps depend on sizes alone. They are worked out on the CPU in float64, as tensors of shape (taps, new size).
"""

import math

from ...core.arguments import check_kind, one_of, real_number, tensor_of
from ...core.dtypes import FLOAT, REAL, float32, float64, int64, integer_range, widest_float
from ...ops.creation import arange
from ...ops.elementwise import abs, clip, floor, round, sin, where
from ...ops.gathering import take
from ...ops.statistics import wide
from .pooling import adaptive_means
from .windows import along, per_axis

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ...core.arguments import Ints
    from ...core.dtypes import DType
    from ...core.strides import Shape
    from ...core.tensor import Tensor

    Filter = tuple[Callable[[Tensor], Tensor], int]  # a tap's weight by its distance, and the distance where it ends

_NEAREST = ("nearest", "nearest-exact")
_RANKS = {"linear": 1, "bilinear": 2, "trilinear": 3, "bicubic": 2, "lanczos": 2}
_MODES = _NEAREST + ("linear", "bilinear", "trilinear", "bicubic", "lanczos", "area")
_EXACT_IN_FLOAT32 = 2**22  # up to here, float32 holds the centre of every element


def cubic(distance: "Tensor", a: float = -0.75) -> "Tensor":
    """Keys's cubic convolution kernel, for distances from 0 to 2."""
    d = distance
    return where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))


def _lanczos(distance: "Tensor") -> "Tensor":
    angle = distance * math.pi
    return where(distance == 0, 1, 3 * sin(angle) * sin(angle / 3) / (angle * angle))


def _filter(mode: str, antialias: bool) -> "Filter":
    if mode == "bicubic":  # PyTorch follows Pillow when it antialiases, and OpenCV otherwise
        return (lambda distance: cubic(distance, -0.5)) if antialias else cubic, 2
    return (_lanczos, 3) if mode == "lanczos" else (lambda distance: 1 - distance, 1)


def _weighted(x: "Tensor", axis: int, positions: "Tensor", weights: "Tensor", used: "Tensor | None" = None) -> "Tensor":
    """Positions past an edge take the edge. Taps not `used` are left out, as a zero weight would spread infinities."""
    trailing = x.ndim - axis
    taps = take(x, clip(positions, 0, x.shape[axis] - 1).astype(int64, device=x.device), axis)
    if used is not None:
        taps = where(along(used.to_device(x.device), trailing), taps, 0)
    return (taps * along(weights.astype(x.dtype).to_device(x.device), trailing)).sum(axis)


def _interpolated(x: "Tensor", axis: int, size: int, step: float, chosen: "Filter", corners: bool) -> "Tensor":
    """The filter keeps its width, and the image goes on past its edges as it ends."""
    weigh, reach = chosen
    counted = arange(size, dtype=widest_float)
    centres = counted * step if corners else (counted + 0.5) * step - 0.5
    positions = floor(centres) + arange(1 - reach, 1 + reach).unsqueeze(1)
    return _weighted(x, axis, positions, weigh(abs(positions - centres)))


def _filtered(x: "Tensor", axis: int, size: int, step: float, chosen: "Filter", stretch: float) -> "Tensor":
    """As in Pillow, the filter is stretched, cut off at the image's edges, and scaled so that its weights sum to 1."""
    weigh, reach = chosen
    centres = (arange(size, dtype=widest_float) + 0.5) * step
    count = min(math.ceil(2 * reach * stretch), x.shape[axis])
    positions = clip(floor(centres - reach * stretch + 0.5), 0) + arange(count).unsqueeze(1)
    distances = abs(positions + 0.5 - centres) / stretch
    used = (distances < reach) & (positions < x.shape[axis])
    weights = where(used, weigh(distances), 0)
    total = weights.sum(0)
    return _weighted(x, axis, positions, weights / where(total == 0, 1, total), used)


def _nearest(x: "Tensor", axis: int, size: int, step: float, shift: float) -> "Tensor":
    """Where a new element falls on the border between two old ones, rounding decides. It is made to match PyTorch's."""
    extent = x.shape[axis]
    exact = max(size, extent) <= _EXACT_IN_FLOAT32
    sources = (arange(size, dtype=float32 if exact and x.dtype is not float64 else widest_float) + shift) * step
    indices = (sources.astype(float32) if exact else sources).astype(int64)
    return take(x, clip(indices, None, extent - 1).to_device(x.device), axis)


def _sizes_and_steps(
    extents: "Shape", size: "Ints | None", scale_factor: "Any", recompute: "bool | None"
) -> "tuple[Shape, list[float]]":
    """The new sizes, and how far apart the new elements lie, measured in old ones."""
    rank = len(extents)
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate: give exactly one of size and scale_factor")
    if size is not None:
        if recompute:
            raise ValueError("interpolate: recompute_scale_factor needs a scale_factor, not a size")
        sizes = per_axis("interpolate", "size", size, rank)
        return sizes, [extent / count for extent, count in zip(extents, sizes)]
    given = scale_factor if isinstance(scale_factor, (list, tuple)) else [scale_factor] * rank
    factors = [real_number("interpolate", "scale_factor", factor) for factor in given]
    if len(factors) != rank or not all(1 <= extent * factor < math.inf for extent, factor in zip(extents, factors)):
        raise ValueError(f"interpolate: cannot scale the spatial size {extents} by {scale_factor}")
    sizes = tuple([int(extent * factor) for extent, factor in zip(extents, factors)])
    return _sizes_and_steps(extents, sizes, None, None) if recompute else (sizes, [1 / factor for factor in factors])


def _check(shape: "Shape", mode: str, align_corners: "bool | None", antialias: bool) -> None:
    one_of("interpolate", "mode", mode, _MODES)
    if len(shape) < 3 or 0 in shape[2:]:
        raise ValueError(f"interpolate: expected a shape (N, C, *spatial) with no empty spatial axis, not {shape}")
    if mode not in _RANKS:
        if align_corners is not None or antialias:
            raise ValueError(f"interpolate: mode {mode!r} takes neither align_corners nor antialias")
    elif len(shape) != _RANKS[mode] + 2:
        raise ValueError(f"interpolate: mode {mode!r} needs {_RANKS[mode] + 2} axes, but the shape is {shape}")
    elif mode == "lanczos" and align_corners:
        raise ValueError("interpolate: mode 'lanczos' does not take align_corners=True")


def _narrowed(y: "Tensor", dtype: "DType") -> "Tensor":
    """Integers are rounded and saturate, since filters overshoot."""
    if dtype.kind != FLOAT:
        low, high = integer_range(dtype)
        return where(y >= float(high), high, clip(round(y), float(low)).astype(dtype))
    return y.astype(dtype, copy=False)


def interpolate(
    input: "Tensor",
    size: "Ints | None" = None,
    scale_factor: "float | Sequence[float] | None" = None,
    mode: str = "nearest",
    align_corners: "bool | None" = None,
    recompute_scale_factor: "bool | None" = None,
    antialias: bool = False,
) -> "Tensor":
    """Resize the spatial axes of (N, C, *spatial), to `size` or by `scale_factor`."""
    _check(tensor_of("interpolate", input).shape, mode, align_corners, antialias)
    sizes, steps = _sizes_and_steps(input.shape[2:], size, scale_factor, recompute_scale_factor)
    x = input
    if mode not in _NEAREST:
        check_kind("interpolate", x.dtype, REAL)
        x = wide(x) if x.dtype.kind == FLOAT or x.dtype.itemsize < 4 else x.astype(widest_float)
    if mode == "area":
        return _narrowed(adaptive_means(x, sizes), input.dtype)

    # Shrinking first keeps each intermediate image no larger than the input or the result.
    for step, axis in sorted(zip(steps, range(2, x.ndim)), reverse=True):
        extent, count = x.shape[axis], sizes[axis - 2]
        if align_corners:
            step = (extent - 1) / (count - 1) if count > 1 else 0.0
        if count == extent and (step == 1 or mode not in _NEAREST + ("bicubic",) or antialias):
            continue
        if mode in _NEAREST:
            x = _nearest(x, axis, count, step, 0.0 if mode == "nearest" else 0.5)
        elif antialias or mode == "lanczos":
            x = _filtered(x, axis, count, step, _filter(mode, antialias), max(step, 1.0) if antialias else 1.0)
        else:
            x = _interpolated(x, axis, count, step, _filter(mode, antialias), bool(align_corners))
    if x is input:
        return x.clone()
    return x if mode in _NEAREST else _narrowed(x, input.dtype)
