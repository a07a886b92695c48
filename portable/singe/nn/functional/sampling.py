"""Reading images at real coordinates, which have gradients too."""

from ...core.arguments import check_kind, one_of, shape_of, tensor_of
from ...core.compat import product
from ...core.dtypes import FLOAT, int64, promote, widened
from ...core.strides import dense_strides
from ...ops.creation import arange
from ...ops.elementwise import abs, clip, floor, isnan, round, where
from ...ops.gathering import take_along_axis
from ...ops.statistics import wide
from .resizing import cubic
from .windows import along

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ...core.tensor import Tensor

    # For each point: where one of its neighbours lies, that neighbour's weight, and whether it is inside the image.
    Tap = tuple[Tensor, Tensor, Tensor]

_FAR = 2.0**62  # stands in for an infinite coordinate, whose fraction would be NaN


def _confined(coordinates: "Tensor", extent: int, padding_mode: str, corners: bool) -> "Tensor":
    """Where in the image the padding at these coordinates takes its values from."""
    if padding_mode == "zeros":
        return coordinates
    if padding_mode == "reflection" and extent > 1:
        edge, length = (0.0, extent - 1) if corners else (-0.5, extent)
        folded = abs(coordinates - edge) % (2 * length)
        coordinates = where(folded < length, folded, 2 * length - folded) + edge
    return where(coordinates <= 0, 0, where(coordinates >= extent - 1, extent - 1, coordinates))


def _taps(coordinates: "Tensor", extent: int, mode: str, padding_mode: str, corners: bool) -> "list[Tap]":
    """The neighbours along one axis."""
    coordinates = clip(coordinates, -_FAR, _FAR)
    if mode != "bicubic":
        coordinates = _confined(coordinates, extent, padding_mode, corners)
    below = floor(coordinates.detach())
    fraction = coordinates - below
    if mode == "nearest":
        neighbours = [(round(coordinates.detach()), fraction * 0 + 1)]  # a gradient of zero, rather than none
    elif mode == "bilinear":
        neighbours = [(below, 1 - fraction), (below + 1, fraction)]
    else:
        distances = (fraction + 1, fraction, 1 - fraction, 2 - fraction)
        neighbours = [
            (_confined(below + shift, extent, padding_mode, corners), cubic(distance))
            for shift, distance in enumerate(distances, -1)
        ]
    taps = []
    for position, weight in neighbours:
        inside = (position >= 0) & (position < extent)
        taps.append((clip(where(inside, position, 0).astype(int64), None, extent - 1), weight, inside))
    return taps


def sample(
    x: "Tensor",
    coordinates: "Sequence[Tensor]",
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    corners: bool = False,
) -> "Tensor":
    """An image's values at P points, as (N, C, P). For each spatial axis, coordinates come as (N, 1, P) in pixels."""
    taps: "list[Any]" = []
    for axis_coordinates, extent, stride in zip(coordinates, x.shape[2:], dense_strides(x.shape[2:])):
        own = [(i * stride, w, inside) for i, w, inside in _taps(axis_coordinates, extent, mode, padding_mode, corners)]
        taps = [(a[0] + b[0], a[1] * b[1], a[2] & b[2]) for a in taps for b in own] or own
    pixels = x.flatten(2)
    total: "Any" = None
    for index, weight, inside in taps:
        term = where(inside, take_along_axis(pixels, index), 0) * weight
        total = term if total is None else total + term
    return total  # type: ignore[no-any-return]


def grid_sample(
    input: "Tensor",
    grid: "Tensor",
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: "bool | None" = None,
) -> "Tensor":
    """Read (N, C, *spatial) at the points of `grid`, whose last axis holds x, y and perhaps z, each from -1 to 1."""
    name = "grid_sample"
    one_of(name, "mode", mode, ("bilinear", "nearest", "bicubic"))
    one_of(name, "padding_mode", padding_mode, ("zeros", "border", "reflection"))
    for x in (input, grid):
        check_kind(name, tensor_of(name, x).dtype, FLOAT)
    rank = input.ndim - 2
    if rank not in (2, 3) or 0 in input.shape[2:]:
        raise ValueError(f"{name}: expected four or five axes and no empty spatial one, but the shape is {input.shape}")
    if grid.ndim != input.ndim or grid.shape[0] != input.shape[0] or grid.shape[-1] != rank:
        raise ValueError(f"{name}: a grid of shape {grid.shape} does not fit an input of shape {input.shape}")

    dtype = promote(input.dtype, grid.dtype)
    points = grid.astype(widened(dtype), copy=False).reshape(grid.shape[0], 1, product(grid.shape[1:-1]), rank)
    coordinates = [
        (unit + 1) * ((extent - 1) / 2) if align_corners else (unit + 1) * (extent / 2) - 0.5
        for unit, extent in zip(where(isnan(points), -1, points).flip(-1).unbind(-1), input.shape[2:])
    ]
    y = sample(wide(input), coordinates, mode, padding_mode, bool(align_corners))
    return y.reshape(input.shape[:2] + grid.shape[1:-1]).astype(dtype, copy=False)


def affine_grid(theta: "Tensor", size: "Sequence[int]", align_corners: "bool | None" = None) -> "Tensor":
    """The grid on which `grid_sample` applies affine maps, (N, 2, 3) or (N, 3, 4), to give an image of shape `size`."""
    check_kind("affine_grid", tensor_of("affine_grid", theta).dtype, FLOAT)
    shape = shape_of("affine_grid", size)
    rank = len(shape) - 2
    if rank not in (2, 3) or 0 in shape[2:] or theta.shape != (shape[0], rank, rank + 1):
        raise ValueError(f"affine_grid: maps of shape {theta.shape} cannot give an image of shape {shape}")
    columns = wide(theta).reshape(shape[:1] + (1,) * rank + theta.shape[1:]).unbind(-1)
    grid = columns[rank]
    for axis, extent in enumerate(shape[2:]):
        offsets = arange(1 - extent, extent, 2, dtype=grid.dtype, device=grid.device)
        units = offsets / (max(extent - 1, 1) if align_corners else extent)
        grid = grid + along(units, rank - axis + 1) * columns[rank - 1 - axis]
    return grid.astype(theta.dtype, copy=False)
