"""How kernels see tensors: through few axes, and with the parts of a complex number along one more."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dtypes import real_of, widened
from singe.core.layout import Layout, layout_of
from singe.core.strides import coalesce, picked

from ...compiler.dialect import unsigned

if TYPE_CHECKING:
    from singe.core.strides import Shape


def view(x: Layout, shape: Shape, strides: Shape, raw: bool = False) -> Layout:
    """Another view of the elements. A `raw` one is of their bits, for a kernel that only moves them."""
    if x.dtype.is_complex:
        shape, strides = (*shape, 2), (*[2 * stride for stride in strides], 1)
    return layout_of(shape, strides, unsigned(real_of(x.dtype)) if raw else real_of(x.dtype), x.device)


def nested(shape: Shape, strides: Sequence[Shape], axes: Sequence[int]) -> tuple[Shape, list[Shape]]:
    """The fewest loops, at least one, over these axes of several arrays."""
    return coalesce(picked(shape, axes), [picked(each, axes) for each in strides])


@k.plain
def place_of(position: Any, shape: Sequence[Any]) -> tuple[Any, ...]:
    """`unravel`, by the cheaper division that has no signs to mind."""
    index = k.index_dtype()
    extents = [k.cast(extent, unsigned(index)) for extent in shape]
    return tuple([k.cast(each, index) for each in k.unravel(k.cast(position, unsigned(index)), extents)])


@k.plain
def read(x: Any, place: tuple[Any, ...]) -> tuple[Any, ...]:
    """The one or two parts of an element."""
    return tuple(x.load((*place, 0), 2)) if x.ndim > len(place) else (x[place],)


@k.plain
def write(out: Any, place: tuple[Any, ...], parts: Sequence[Any]) -> None:
    out.store((*place, 0) if out.ndim > len(place) else place, [k.cast(part, widened(out.dtype)) for part in parts])
