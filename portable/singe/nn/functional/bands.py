"""Resizing as a banded matrix along each axis: each new element is a weighted sum of consecutive old ones, its taps.

Bands depend on sizes alone. They are worked out on the CPU, and filters in the widest float.
"""

import math

from ...core.dispatch import Op, apply
from ...core.dtypes import float32, int64, widest_float
from ...core.rules import partials
from ...ops.creation import arange, ones, zeros
from ...ops.elementwise import abs, clip, floor, sin, where
from ...ops.gathering import take
from ...ops.scattering import scatter_add
from ...ops.searching import searchsorted
from ...ops.statistics import wide
from .windows import along, channels_last

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...core.dispatch import Layouts, Tensors
    from ...core.dtypes import DType
    from ...core.layout import Layout
    from ...core.strides import Shape
    from ...core.tensor import Tensor

    # One of the functions below that make bands, the old size, the new size, and the function's other arguments.
    Resizing = tuple[Any, ...]
    # Each new element's first tap and its number of taps, and the weights as (most taps, new size). Neither the first
    # tap nor the last ever moves back from one element to the next.
    Band = tuple[Tensor, Tensor, Tensor]

_EXACT_IN_FLOAT32 = 2**22  # up to here, float32 holds the centre of every element


def cubic(distance: "Tensor", a: float = -0.75) -> "Tensor":
    """Keys's cubic convolution kernel, for distances from 0 to 2."""
    d = distance
    return where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))


def _lanczos(distance: "Tensor") -> "Tensor":
    angle = distance * math.pi
    return where(distance == 0, 1, 3 * sin(angle) * sin(angle / 3) / (angle * angle))


def _filter(mode: str, antialias: bool) -> "tuple[Callable[[Tensor], Tensor], int]":
    """A tap's weight by its distance, and the distance where that ends."""
    if mode == "bicubic":  # PyTorch follows Pillow when it antialiases, and OpenCV otherwise
        return (lambda distance: cubic(distance, -0.5)) if antialias else cubic, 2
    return (_lanczos, 3) if mode == "lanczos" else (lambda distance: 1 - distance, 1)


def _taps(count: "Tensor") -> "Tensor":
    """A column that numbers the taps of the element with the most."""
    return arange(max(1, int(count.max().item()))).unsqueeze(1)


def interpolating(extent: int, size: int, step: float, mode: str, corners: bool) -> "Band":
    """The filter keeps its width, and the image goes on past its edges as it ends."""
    weigh, reach = _filter(mode, False)
    counted = arange(size, dtype=widest_float)
    centres = counted * step if corners else (counted + 0.5) * step - 0.5
    positions = floor(centres) + arange(1 - reach, 1 + reach).unsqueeze(1)
    sources = clip(positions, 0, extent - 1).astype(int64)
    weights = scatter_add(
        zeros(sources.shape, dtype=widest_float), 0, sources - sources[0], weigh(abs(positions - centres))
    )
    return sources[0], sources[-1] - sources[0] + 1, weights


def filtering(extent: int, size: int, step: float, mode: str, antialias: bool) -> "Band":
    """As in Pillow, the filter is stretched, cut off at the image's edges, and scaled so that its weights sum to 1."""
    weigh, reach = _filter(mode, antialias)
    stretch = max(step, 1.0) if antialias else 1.0
    centres = (arange(size, dtype=widest_float) + 0.5) * step
    first = clip(floor(centres - reach * stretch + 0.5), 0, extent - 1).astype(int64)
    count = clip(-floor(0.5 - centres - reach * stretch), None, extent).astype(int64) - first
    taps = _taps(count)
    weights = where(taps < count, weigh(abs((first + taps).astype(widest_float) + 0.5 - centres) / stretch), 0)
    total = weights.sum(0)
    return first, count, weights / where(total == 0, 1, total)


def nearest(extent: int, size: int, step: float, shift: float, double: bool) -> "Band":
    """Where a new element falls on the border between two old ones, rounding decides. It is made to match PyTorch's."""
    exact = max(size, extent) <= _EXACT_IN_FLOAT32
    sources = (arange(size, dtype=float32 if exact and not double else widest_float) + shift) * step
    first = clip((sources.astype(float32) if exact else sources).astype(int64), None, extent - 1)
    return first, ones(size, dtype=int64), ones((1, size), dtype=widest_float)


def averaging(extent: int, size: int, dtype: "DType") -> "Band":
    """Nearly equal bins, which share an element where their border runs through it."""
    edges = arange(size) * extent
    first = edges // size
    count = (edges + (extent - 1)) // size + 1 - first
    return first, count, (_taps(count) < count) / count.astype(dtype)


def band_of(resizing: "Resizing", adjoint: bool) -> "Band":
    """The band of a resizing, or that of its transpose."""
    first, count, weights = resizing[0](*resizing[1:])
    if not adjoint:
        return first, count, weights
    old, size = arange(resizing[1]), resizing[2]
    first_user = searchsorted(first + count, old, side="right")
    users = clip(searchsorted(first, old, side="right") - first_user, 0)
    first_user = clip(first_user, None, size - 1)
    new = clip(first_user + _taps(users), None, size - 1)
    return first_user, users, take(weights.flatten(), clip(old - take(first, new), 0, len(weights) - 1) * size + new)


def _resized(x: "Tensor", axis: int, resizing: "Resizing", adjoint: bool) -> "Tensor":
    first, count, weights = band_of(resizing, adjoint)
    if resizing[0] is nearest and not adjoint:
        return take(x, first.to_device(x.device), axis)
    trailing, taps = x.ndim - axis, arange(len(weights)).unsqueeze(1)
    values = take(wide(x), clip(first + taps, None, x.shape[axis] - 1).to_device(x.device), axis)
    terms = values * along(weights.astype(values.dtype).to_device(x.device), trailing)
    # Spare taps are left out, as a weight of zero would spread infinities.
    return where(along((taps < count).to_device(x.device), trailing), terms, 0).sum(axis)


def resampled_layout(x: "Layout", shape: "Shape") -> "Layout":
    """Channels come last in the result if they do in `x`."""
    return channels_last(x, shape) if x.strides[1] == 1 and not x.contiguous else x.result(shape)


def _infer_resample(layouts: "Layouts", resizings: "tuple[Resizing | None, ...]", adjoint: bool) -> "Layout":
    (x,) = layouts
    sizes = [each[1 if adjoint else 2] if each else extent for each, extent in zip(resizings, x.shape[2:])]
    return resampled_layout(x, x.shape[:2] + tuple(sizes))


def _resample(inputs: "Tensors", resizings: "tuple[Resizing | None, ...]", adjoint: bool) -> "Tensor":
    # Shrinking first keeps each intermediate image no larger than the input or the result.
    x, shape = inputs[0], _infer_resample((inputs[0].layout,), resizings, adjoint).shape
    for axis in sorted(range(2, x.ndim), key=lambda axis: shape[axis] / inputs[0].shape[axis]):
        resizing = resizings[axis - 2]
        x = _resized(x, axis, resizing, adjoint) if resizing else x
    return x.astype(inputs[0].dtype, copy=False)


# Attributes: a resizing or None for each spatial axis, and whether to apply their transposes.
RESAMPLE: Op = Op(
    "resample",
    _infer_resample,
    decompose=_resample,
    gradient=partials(("call", lambda g, call: apply(RESAMPLE, (g,), (call.attrs[0], not call.attrs[1])))),
)


def resampled(x: "Tensor", resizings: "list[Resizing | None]") -> "Tensor":
    return apply(RESAMPLE, (x,), (tuple(resizings), False)) if any(resizings) else x.clone()
