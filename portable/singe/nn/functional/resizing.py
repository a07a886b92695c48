"""Resizing images."""

import math

from ...core.arguments import check_kind, one_of, real_number, tensor_of
from ...core.dtypes import FLOAT, REAL, float64, integer_range, widest_float
from ...ops.elementwise import clip, round, where
from ...ops.statistics import wide
from .bands import filtering, interpolating, nearest, resampled
from .pooling import adaptive_means
from .windows import per_axis

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ...core.arguments import Ints
    from ...core.dtypes import DType
    from ...core.strides import Shape
    from ...core.tensor import Tensor
    from .bands import Resizing

_NEAREST = ("nearest", "nearest-exact")
_RANKS = {"linear": 1, "bilinear": 2, "trilinear": 3, "bicubic": 2, "lanczos": 2}
_MODES = _NEAREST + ("linear", "bilinear", "trilinear", "bicubic", "lanczos", "area")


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

    resizings: "list[Resizing | None]" = []
    for extent, count, step in zip(x.shape[2:], sizes, steps):
        if align_corners:
            step = (extent - 1) / (count - 1) if count > 1 else 0.0
        if count == extent and (step == 1 or mode not in _NEAREST + ("bicubic",) or antialias):
            resizings.append(None)
        elif mode in _NEAREST:
            resizings.append((nearest, extent, count, step, 0.0 if mode == "nearest" else 0.5, x.dtype is float64))
        elif antialias or mode == "lanczos":
            resizings.append((filtering, extent, count, step, mode, bool(antialias)))
        else:
            resizings.append((interpolating, extent, count, step, mode, bool(align_corners)))
    y = resampled(x, resizings)
    return y if mode in _NEAREST else _narrowed(y, input.dtype)
