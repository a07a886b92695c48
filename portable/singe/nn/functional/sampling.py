"""Reading images at real coordinates, which have gradients too."""

from ...core.arguments import check_kind, one_of, shape_of, tensor_of
from ...core.compat import product
from ...core.dispatch import Op, apply, apply_all
from ...core.dtypes import FLOAT, int64, promote, widened
from ...core.rules import joint
from ...core.strides import dense_strides
from ...ops.assembly import concat, stack
from ...ops.creation import arange, ones, zeros
from ...ops.elementwise import abs, clip, floor, isnan, round, where
from ...ops.fusable import formula, with_slopes
from ...ops.gathering import take_along_axis
from ...ops.scattering import scatter_add
from ...ops.statistics import wide
from .activations import HARDTANH
from .bands import cubic
from .windows import along, channels_last

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ...core.dispatch import Layouts, Tensors
    from ...core.layout import Layout
    from ...core.strides import Shape
    from ...core.tensor import Tensor

    # As (N, neighbours, P): where each neighbour of a point lies, which is negative outside the image, and its weight.
    Taps = tuple[Tensor, Tensor]

_MANY_CHANNELS = 8  # from here on a result has its channels last, since whole pixels are then quicker to blend
_FAR = 2.0**62  # stands in for an infinite coordinate, whose fraction would be NaN


def _phase(coordinates: "Tensor", edge: float, length: int) -> "Tensor":
    """How far into an image and its mirror image, which repeat both ways from `edge`."""
    return abs(coordinates - edge) % (2 * length)


def _reflected(coordinates: "Tensor", edge: float, length: int) -> "Tensor":
    phase = _phase(coordinates, edge, length)
    return where(phase < length, phase, 2 * length - phase) + edge


_REFLECTED = with_slopes(
    "grid_reflected",
    _reflected,
    lambda g, at, edge, length: where((_phase(at, edge, length) < length) == (at > edge), g, -g),
)
_OR_OUTSIDE = formula("grid_or_outside", lambda at, extent: where((at >= 0) & (at < extent), at, -1))
# The weight of the nearest pixel, which gives the grid a gradient of zero, rather than none.
_WHOLE = with_slopes("grid_whole_weight", lambda at: at * 0 + 1, lambda g, at: g * 0)


def _confined(coordinates: "Tensor", extent: int, padding_mode: str, corners: bool) -> "Tensor":
    """Where in the image the padding at these coordinates takes its values from."""
    if padding_mode == "zeros":
        return coordinates
    if padding_mode == "reflection" and extent > 1:
        coordinates = apply(_REFLECTED, (coordinates,), (0.0, extent - 1) if corners else (-0.5, extent))
    return apply(HARDTANH, (coordinates,), (0, extent - 1))  # unlike `clip`, it has no slope on the bounds


def _indices(positions: "Tensor", extent: int) -> "Tensor":
    return clip(apply(_OR_OUTSIDE, (positions,), (extent,)).astype(int64), None, extent - 1)


def _taps(coordinates: "Tensor", extent: int, mode: str, padding_mode: str, corners: bool) -> "Taps":
    """From coordinates (N, 1, P) along one axis, their neighbours."""
    coordinates = clip(coordinates, -_FAR, _FAR)
    if mode != "bicubic":
        coordinates = _confined(coordinates, extent, padding_mode, corners)
    if mode == "nearest":
        return _indices(round(coordinates.detach()), extent), apply(_WHOLE, (coordinates,))
    below = floor(coordinates.detach())
    fraction = coordinates - below
    if mode == "bilinear":
        return _indices(concat([below, below + 1], 1), extent), concat([1 - fraction, fraction], 1)
    shifts = arange(-1, 3, dtype=below.dtype, device=below.device).unsqueeze(1)
    weights = apply(_CUBIC, (concat([fraction + 1, fraction, 1 - fraction, 2 - fraction], 1),))
    return _indices(_confined(below + shifts, extent, padding_mode, corners), extent), weights


def _joined(axes: "Sequence[Taps]", extents: "Shape") -> "Taps":
    """Every choice of a neighbour on each axis, as positions among the flattened pixels."""
    places = [where(i < 0, -product(extents), i * stride) for (i, _), stride in zip(axes, dense_strides(extents))]
    indices, weights = places[0], axes[0][1]
    for more, (_, factors) in zip(places[1:], axes[1:]):
        indices = (indices.unsqueeze(2) + more.unsqueeze(1)).flatten(1, 2)
        weights = (weights.unsqueeze(2) * factors.unsqueeze(1)).flatten(1, 2)
    return indices, weights


def _read(pixels: "Tensor", index: "Tensor") -> "Tensor":
    return where(index < 0, 0, take_along_axis(pixels, clip(index, 0), 1))


def _blend(inputs: "Tensors") -> "Tensor":
    pixels, indices, weights = inputs
    total: "Any" = None
    for index, weight in zip(indices.unsqueeze(3).unbind(1), weights.unsqueeze(3).unbind(1)):
        term = _read(pixels, index) * weight
        total = term if total is None else total + term
    return total  # type: ignore[no-any-return]


def _blend_backward(inputs: "Tensors") -> "Tensors":
    g, pixels, indices, weights = inputs
    to_pixels, pulls = zeros(pixels.shape, dtype=g.dtype, device=g.device), []
    for index, weight in zip(indices.unsqueeze(3).unbind(1), weights.unsqueeze(3).unbind(1)):
        to_pixels = scatter_add(to_pixels, 1, clip(index, 0).expand(g.shape), where(index < 0, 0, g * weight))
        pulls.append((g * _read(pixels, index)).sum(2))
    return to_pixels, stack(pulls, 1)


def _blend_gradient(g: "Tensor", inputs: "Tensors") -> "Any":
    to_pixels, to_weights = apply_all(BLEND_BACKWARD, (g,) + inputs, ())
    return to_pixels, None, to_weights


_CUBIC = with_slopes(
    "cubic", cubic, lambda g, d: g * where(d <= 1, (3.75 * d - 4.5) * d, -0.75 * ((3 * d - 10) * d + 8))
)
# From the result's gradient and the inputs, to the gradients of the pixels and the weights.
BLEND_BACKWARD = Op(
    "blend_backward", lambda layouts: (layouts[1].result(), layouts[3].result()), decompose=_blend_backward
)
# Pixels (N, pixels, C), summed by the indices and weights (N, T, P) to give (N, P, C). A negative index reads zeros.
BLEND = Op(
    "blend",
    lambda layouts: layouts[0].result((layouts[0].shape[0], layouts[2].shape[2], layouts[0].shape[2])),
    decompose=_blend,
    gradient=joint("x0:", _blend_gradient),
)


def _sample(
    x: "Tensor",
    coordinates: "Sequence[Tensor]",
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    corners: bool = False,
) -> "Tensor":
    """An image's values at P points, as (N, C, P). For each spatial axis, coordinates come as (N, 1, P) in pixels."""
    axes = [_taps(each, extent, mode, padding_mode, corners) for each, extent in zip(coordinates, x.shape[2:])]
    return apply(BLEND, (x.flatten(2).mT,) + _joined(axes, x.shape[2:])).mT


def _infer_bilinear(layouts: "Layouts") -> "Layout":
    x, _, scales = layouts
    return x.result((x.shape[0], scales.shape[2], scales.shape[1], x.shape[3]))


def _bilinear(inputs: "Tensors") -> "Tensor":
    x, points, scales = inputs
    values = _sample(x.permute(0, 3, 1, 2), [each.flatten(1).unsqueeze(1) for each in points.unbind(2)])
    return (values.unflatten(2, scales.shape[1:]) * scales.unsqueeze(1)).permute(0, 3, 2, 1)


def _bilinear_backward(inputs: "Tensors") -> "Tensors":
    g, x, points, scales = inputs
    rows, columns = [
        _taps(each.flatten(1).unsqueeze(1), extent, "bilinear", "zeros", False)
        for each, extent in zip(points.unbind(2), x.shape[1:3])
    ]
    indices, weights = _joined([rows, columns], x.shape[1:3])
    operands = g.swapaxes(1, 2).flatten(1, 2), x.flatten(1, 2), indices, weights * scales.flatten(1).unsqueeze(1)
    to_pixels, pulls = apply_all(BLEND_BACKWARD, operands, ())
    down = ((pulls[:, 2:] - pulls[:, :2]) * columns[1]).sum(1)
    right = ((pulls[:, 1::2] - pulls[:, ::2]) * rows[1]).sum(1)
    to_points = stack([each.reshape(scales.shape) * scales for each in (down, right)], 2)
    return to_pixels.reshape(x.shape), to_points, (pulls * weights).sum(1).reshape(scales.shape)


# From the result's gradient and the inputs, to their gradients.
SAMPLE_BILINEAR_BACKWARD = Op(
    "sample_bilinear_backward",
    lambda layouts: tuple([layout.result() for layout in layouts[1:]]),
    decompose=_bilinear_backward,
)
# Images (N, H, W, C) with zeros all round them, read at the rows and columns (N, T, 2, P), and multiplied by
# (N, T, P), to give (N, P, T, C). The inputs are all float32 or all float64.
SAMPLE_BILINEAR = Op(
    "sample_bilinear",
    _infer_bilinear,
    decompose=_bilinear,
    gradient=joint("x0:", lambda g, inputs: apply_all(SAMPLE_BILINEAR_BACKWARD, (g,) + inputs, ())),
)
# From a grid's coordinate to one in pixels. Attributes: half of the distance from -1 to 1, and where -1 lies.
_IN_PIXELS = with_slopes(
    "grid_in_pixels",
    lambda unit, half, edge: (where(isnan(unit), -1, unit) + 1) * half + edge,
    lambda g, unit, half, edge: where(isnan(unit), 0, g * half),
)


def _sample_plane(x: "Tensor", coordinates: "Sequence[Tensor]", padding_mode: str, corners: bool) -> "Tensor":
    """`_sample`, for the bilinear mode and two axes."""
    if padding_mode != "zeros":
        coordinates = [
            _confined(clip(each, -_FAR, _FAR), extent, padding_mode, corners)
            for each, extent in zip(coordinates, x.shape[2:])
        ]
    scales = ones(coordinates[0].shape, dtype=x.dtype, device=x.device)
    return apply(SAMPLE_BILINEAR, (x.permute(0, 2, 3, 1), concat(coordinates, 1).unsqueeze(1), scales)).squeeze(2).mT


def _infer_grid_sample(layouts: "Layouts", *attrs: "Any") -> "Layout":
    name, (x, grid) = "grid_sample", layouts
    for each in layouts:
        check_kind(name, each.dtype, FLOAT)
    if x.ndim not in (4, 5) or 0 in x.shape[2:]:
        raise ValueError(f"{name}: expected four or five axes and no empty spatial one, but the shape is {x.shape}")
    if grid.ndim != x.ndim or grid.shape[0] != x.shape[0] or grid.shape[-1] != x.ndim - 2:
        raise ValueError(f"{name}: a grid of shape {grid.shape} does not fit an input of shape {x.shape}")
    shape, dtype = x.shape[:2] + grid.shape[1:-1], promote(x.dtype, grid.dtype)
    return channels_last(x, shape, dtype) if x.shape[1] >= _MANY_CHANNELS else x.result(shape, dtype)


def _grid_sample(inputs: "Tensors", mode: str, padding_mode: str, corners: bool) -> "Tensor":
    x, grid = inputs
    dtype, rank = promote(x.dtype, grid.dtype), x.ndim - 2
    points = grid.astype(widened(dtype), copy=False).reshape(grid.shape[0], 1, product(grid.shape[1:-1]), rank)
    coordinates = [
        apply(_IN_PIXELS, (unit,), ((extent - 1) / 2, 0.0) if corners else (extent / 2, -0.5))
        for unit, extent in zip(reversed(points.unbind(-1)), x.shape[2:])
    ]
    x = x.astype(points.dtype, copy=False)
    if rank == 2 and mode == "bilinear":
        y = _sample_plane(x, coordinates, padding_mode, corners)
    else:
        y = _sample(x, coordinates, mode, padding_mode, corners)
    return y.reshape(x.shape[:2] + grid.shape[1:-1]).astype(dtype, copy=False)


# Attributes: the mode, the padding mode, and whether the corners are aligned.
GRID_SAMPLE = Op("grid_sample", _infer_grid_sample, decompose=_grid_sample)


def grid_sample(
    input: "Tensor",
    grid: "Tensor",
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: "bool | None" = None,
) -> "Tensor":
    """Read (N, C, *spatial) at the points of `grid`, whose last axis holds x, y and perhaps z, each from -1 to 1."""
    one_of("grid_sample", "mode", mode, ("bilinear", "nearest", "bicubic"))
    one_of("grid_sample", "padding_mode", padding_mode, ("zeros", "border", "reflection"))
    return apply(GRID_SAMPLE, (input, grid), (mode, padding_mode, bool(align_corners)))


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
