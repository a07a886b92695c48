"""The factors of a product: stacks of matrices that are read in place, decoded, or gathered from an image.

A *factor* is a tuple of a reader and its views. The reader indexes a matrix by `i` and `j`, of which `j` is the one
that is quicker to step along. If it is `deep`, `j` is the axis that the product sums over, and otherwise `i` is.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from singe import kernel as k
from singe.core.dtypes import int32, widened
from singe.core.layout import Layout

from .groups import Axes, extents, place, read, run_width, view
from .sliding import Sliding
from .views import place_of

Factor = tuple[Any, ...]


@dataclass(frozen=True)
class Reader:
    """Of elements as they are stored."""

    deep: bool
    width: int  # of the runs along j
    decodes: ClassVar[bool] = False
    has_gaps: ClassVar[bool] = False  # where there are zeros

    @k.plain
    def extents(self, views: Any) -> tuple[Any, ...]:
        """Of the stack, and of `i` and `j`."""
        return extents(views[0])

    @k.plain
    def locate(self, views: Any, indices: Any) -> tuple[Any, Any]:
        """Whether an element of the matrix is stored, and where in the first view's array."""
        return True, place(views[0], indices)

    @k.plain
    def read(self, views: Any, indices: Any, width: int) -> Any:
        return views[0][0].load(self.locate(views, indices)[1], width)


@dataclass(frozen=True)
class Codes(Reader):
    """Of bytes, less the zero points that a second view may have."""

    decodes = True

    @k.plain
    def read(self, views: Any, indices: Any, width: int) -> Any:
        codes = k.cast(read(views[0], indices, width), int32)
        return codes - k.cast(read(views[1], indices, width), int32) if views[1:] else codes


@dataclass(frozen=True)
class Packed(Reader):
    """Of a quantized weight. The views are its bytes, its scales and any zero points, and a run lies in one group."""

    bits: int
    group: int
    depth: int
    decodes = True

    @k.plain
    def extents(self, views: Any) -> tuple[Any, ...]:
        return (*extents(views[0])[:2], self.depth)

    @k.plain
    def read(self, views: Any, indices: Any, width: int) -> Any:
        (batch, i, j), bits, per_byte = indices, self.bits, 8 // self.bits
        held = k.cast(read(views[0], (batch, i, j // per_byte), k.ceil_div(width, per_byte)), int32)
        scale, *zero = [read(table, (batch, i, place_of(j, (0, self.group))[0]), 1)[0] for table in views[1:]]
        first = j % per_byte if width < per_byte else 0
        tops = [held[at // per_byte] << 32 - bits - (first + at % per_byte) * bits for at in range(width)]
        codes = k.Vector(tops) >> 32 - bits
        return k.cast((codes & (1 << bits) - 1) - zero[0] if zero else codes, widened(views[1][0].dtype)) * scale


@dataclass(frozen=True)
class Rotations(Reader):
    """Of complex numbers, each as the real 2 by 2 matrix that multiplies by it. The view's last group is the parts."""

    decodes = True

    @k.plain
    def extents(self, views: Any) -> tuple[Any, ...]:
        count, depth, columns, _ = extents(views[0])
        return count, 2 * depth, 2 * columns

    @k.plain
    def read(self, views: Any, indices: Any, width: int) -> Any:
        batch, i, j = indices
        part = read(views[0], (batch, i // 2, j // 2, (i ^ j) & 1), 1)
        return k.where(i & ~j & 1, -part, part)


@dataclass(frozen=True)
class Patches(Reader):
    """Of an image's windows: `i` is the pixel, and `j` the tap and then the channel.

    The arrays are the image as (group, sample, *spatial, channel), and one that only has the shape of the pixels.
    If `backward`, the image is a convolution's result, and the pixels are those of its input.
    """

    sliding: Sliding
    channels: int
    backward: bool
    has_gaps = True

    @k.plain
    def extents(self, views: Any) -> tuple[Any, ...]:
        return views[0][0].shape[0], views[1][0].size, math.prod(self.sliding.kernel) * self.channels

    @k.plain
    def pixel(self, views: Any, i: Any) -> tuple[Any, ...]:
        return place_of(i, views[1][0].shape)

    @k.plain
    def locate(self, views: Any, indices: Any) -> tuple[Any, Any]:
        """A fourth index is what `pixel` gave for `i`."""
        (group, i, j, *known), image = indices, views[0][0]
        sample, *pixel = known[0] if known else self.pixel(views, i)
        *tap, channel = place_of(j, (*self.sliding.kernel, self.channels))
        inside, source = (self.sliding.window if self.backward else self.sliding.source)(pixel, tap, image.shape[2:-1])
        return inside, (group, sample, *source, channel)


def strided(x: Layout, batch: Axes, lines: Axes, depth: Axes, *zero_points: Any, kind: type[Reader] = Reader) -> Factor:
    """`lines` are the rows of a left factor, or the columns of a right one. Zero points come in the same four parts."""
    (across, _), (along, _) = view(x, lines), view(x, depth)
    deep = across.size == 1 or (along.size > 1 and abs(along.strides[-1]) <= abs(across.strides[-1]))
    views = [
        view(own, stack, *(matrix if deep else matrix[::-1]))
        for own, stack, *matrix in [(x, batch, lines, depth), *zero_points]
    ]
    return kind(deep, run_width(*[own for own, _ in views], most=8)), *views


def is_stored(factor: Factor, indices: Any) -> Any:
    reader, *views = factor
    _, count, length = reader.extents(views)
    return (
        (indices[1] < count) & (indices[2] < length) & (reader.locate(views, indices)[0] if reader.has_gaps else True)
    )


def element(factor: Factor, batch: Any, line: Any, step: Any) -> Any:
    """One that lies in the matrix."""
    reader, *views = factor
    indices = (batch, line, step) if reader.deep else (batch, step, line)
    if reader.has_gaps:
        return reader.read(views, indices, 1)[0] if reader.locate(views, indices)[0] else 0
    return reader.read(views, indices, 1)[0]


@k.plain
def sizes_of(factor: Factor) -> tuple[Any, ...]:
    """Of the stack, the lines and the depth."""
    count, i, j = factor[0].extents(factor[1:])
    return (count, i, j) if factor[0].deep else (count, j, i)
