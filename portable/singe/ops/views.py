"""Views: the same storage under another layout. They cost the same at any size."""

from ..core.arguments import axes_of, axis_of, integer, integers, shape_of, spread, tensor_of
from ..core.compat import load
from ..core.dispatch import View, apply
from ..core.dtypes import real_of
from ..core.layout import layout_of
from ..core.rules import partials
from ..core.storage import interceptors
from ..core.strides import broadcast, broadcasts_to, stretched, without
from ..core.tensor import Tensor, view_of
from .reshaping import RESHAPE, recalled, scatter_back, sliced_along
from .reshaping import bitcast as bitcast
from .reshaping import expand_dims as expand_dims
from .reshaping import flatten as flatten
from .reshaping import matrices_of as matrices_of
from .reshaping import matrix_transpose as matrix_transpose
from .reshaping import moveaxis as moveaxis
from .reshaping import narrow as narrow
from .reshaping import permute_dims as permute_dims
from .reshaping import reshape as reshape
from .reshaping import sliced as sliced
from .reshaping import swapaxes as swapaxes
from .reshaping import unfold as unfold

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ..core.arguments import Ints
    from ..core.dispatch import Layouts
    from ..core.strides import Shape
    from .reshaping import Viewed


def _infer_broadcast(layouts: "Layouts", shape: "Shape") -> "Viewed":
    (x,) = layouts
    if not broadcasts_to(x.shape, shape):
        raise ValueError(f"broadcast_to: cannot broadcast shape {x.shape} to {shape}")
    return x.restrided(shape, stretched(x.shape, x.strides, len(shape))), 0


def _infer_diagonal(layouts: "Layouts", offset: int) -> "Viewed":
    (x,) = layouts
    row, column = max(-offset, 0), max(offset, 0)
    count = max(0, min(x.shape[-2] - row, x.shape[-1] - column))
    layout = x.restrided(x.shape[:-2] + (count,), x.strides[:-2] + (x.strides[-2] + x.strides[-1],))
    return layout, (row * x.strides[-2] + column * x.strides[-1]) * x.dtype.itemsize if layout.size else 0


def _infer_part(layouts: "Layouts", part: int) -> "Viewed":
    (x,) = layouts
    dtype = real_of(x.dtype)
    return layout_of(x.shape, tuple([2 * stride for stride in x.strides]), dtype, x.device), part * dtype.itemsize


BROADCAST = View("broadcast_to", _infer_broadcast, gradient=partials(("", lambda g: g)))
DIAGONAL = View("diagonal", _infer_diagonal, gradient=partials(("call", scatter_back)))
PART = View("complex_part", _infer_part)


def squeeze(x: Tensor, axis: "Ints | None" = None) -> Tensor:
    """Remove the given axes, which must have size 1, or else all that have."""
    return recalled(_squeeze, x, axis)


def _squeeze(x: Tensor, axis: "Ints | None") -> Tensor:
    axes = [each for each in axes_of("squeeze", x, axis) if axis is not None or x.shape[each] == 1]
    for each in axes:
        if x.shape[each] != 1:
            raise ValueError(f"squeeze: axis {each} of shape {x.shape} does not have size 1")
    return apply(RESHAPE, (x,), (without(x.shape, axes),))


def permute_method(x: Tensor, *axes: "Any", axis: "Ints" = ()) -> Tensor:
    """`permute_dims`, with the axes as a tuple, spelled out, or by keyword."""
    return permute_dims(x, spread(axes) if axes else axis)


def broadcast_to(x: Tensor, shape: "Ints") -> Tensor:
    """`x` repeated to fill `shape`, as a view that cannot be written to."""
    return apply(BROADCAST, (x,), (shape_of("broadcast_to", shape),))


def expand_method(x: Tensor, *shape: "Any") -> Tensor:
    """`broadcast_to`, where -1 keeps an axis as it is."""
    return recalled(_expand, x, *shape)


def _expand(x: Tensor, *shape: "Any") -> Tensor:
    sizes = integers("expand", "a size", spread(shape))
    own = (-1,) * (len(sizes) - x.ndim) + x.shape
    return broadcast_to(x, [kept if size == -1 else size for size, kept in zip(sizes, own)])


def broadcast_shapes(*shapes: "Ints") -> "Shape":
    """The shape that all the given ones broadcast to."""
    return broadcast("broadcast_shapes", *[shape_of("broadcast_shapes", shape) for shape in shapes])


def broadcast_arrays(*arrays: Tensor) -> "tuple[Tensor, ...]":
    """The tensors, broadcast to one shape."""
    shape = broadcast("broadcast_arrays", *[tensor_of("broadcast_arrays", x).shape for x in arrays])
    return tuple([broadcast_to(x, shape) for x in arrays])


def flip(x: Tensor, axis: "Ints | None" = None) -> Tensor:
    """Reverse the given axes, or all of them."""
    axes = axes_of("flip", x, axis)
    return sliced(x, tuple([(n - 1, n, -1) if each in axes else (0, n, 1) for each, n in enumerate(x.shape)]))


def flip_method(x: Tensor, *axes: "Any", axis: "Ints | None" = None) -> Tensor:
    """`flip`, with the axes as a tuple, spelled out, or by keyword."""
    return flip(x, spread(axes) if axes else axis)


def split(x: Tensor, sizes: "int | Sequence[int]", axis: int = 0) -> "tuple[Tensor, ...]":
    """Consecutive pieces along an axis: of the sizes listed, or of one size, with the last perhaps shorter."""
    axis = axis_of("split", x, axis)
    extent = x.shape[axis]
    counts = shape_of("split", sizes)
    if not isinstance(sizes, (list, tuple)) and counts[0]:
        counts = _evenly(extent, counts[0])
    if sum(counts) != extent:
        raise ValueError(f"split: sizes {sizes} do not add up to {extent}")
    return _pieces(x, counts, axis)


def _evenly(extent: int, size: int) -> "Shape":
    return tuple([min(size, extent - first) for first in range(0, extent, size)]) if extent else (0,)


def _pieces(x: Tensor, counts: "Shape", axis: int) -> "tuple[Tensor, ...]":
    layout, first, pieces = x.layout, 0, []
    is_plain, shift = layout.size and not layout.mode and not interceptors, layout.strides[axis] * layout.dtype.itemsize
    for count in counts:
        if is_plain and count and count == layout.shape[axis]:  # laid out as the piece before
            pieces.append(view_of(x, layout, first * shift))
        else:
            pieces.append(narrow(x, axis, first, count))
            layout = pieces[-1].layout
        first += count
    return tuple(pieces)


def chunk(x: Tensor, chunks: int, axis: int = 0) -> "tuple[Tensor, ...]":
    """At most `chunks` pieces of equal size, except for the last."""
    chunks = integer("chunk", "chunks", chunks)
    if chunks < 1:
        raise ValueError(f"chunk: chunks must be positive, not {chunks}")
    axis = axis_of("chunk", x, axis)
    extent = x.layout.shape[axis]
    return _pieces(x, _evenly(extent, -(-extent // chunks)), axis)


def unstack(x: Tensor, axis: int = 0) -> "tuple[Tensor, ...]":
    """The slices along an axis, each without that axis."""
    axis = axis_of("unstack", x, axis)
    if x.layout.mode or not x.size:
        return tuple([sliced_along(x, axis, position) for position in range(x.shape[axis])])
    return tuple(iter(moveaxis(x, axis, 0) if axis else x))


def diagonal(x: Tensor, *, offset: int = 0) -> Tensor:
    """A diagonal of each matrix: the main one, or the one `offset` places above it."""
    return apply(DIAGONAL, (matrices_of("diagonal", x),), (integer("diagonal", "offset", offset),))


def real(x: Tensor) -> Tensor:
    """The real parts."""
    return apply(PART, (x,), (0,)) if tensor_of("real", x).dtype.is_complex else x


def imag(x: Tensor) -> Tensor:
    """The imaginary parts."""
    if tensor_of("imag", x).dtype.is_complex:
        return apply(PART, (x,), (1,))
    return load("ops.creation").zeros_like(x)  # type: ignore[no-any-return]
