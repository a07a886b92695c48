"""Arithmetic on shapes and strides. Strides count elements, and may be negative or zero."""

from .compat import stable_order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    Shape = tuple[int, ...]


def dense_strides(shape: "Sequence[int]", order: "Sequence[int] | None" = None) -> "Shape":
    """Strides without gaps: row-major, or with the axes nested as in `order`, outermost first."""
    strides = [0] * len(shape)
    step = 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = step
        step *= shape[axis] or 1
    return tuple(strides)


def memory_order(strides: "Sequence[int]") -> "list[int]":
    """The axes from the outermost in memory to the innermost."""
    return stable_order([-abs(stride) for stride in strides])


def broadcast(name: str, *shapes: "Shape") -> "Shape":
    """The shape that all of `shapes` stretch to."""
    result = [1] * max([len(shape) for shape in shapes], default=0)
    for shape in shapes:
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = extent
            elif extent not in (1, result[axis]):
                listed = " and ".join([str(shape) for shape in shapes])
                raise ValueError(f"{name}: cannot broadcast {listed}: sizes {result[axis]} and {extent} differ")
    return tuple(result)


def broadcasts_to(shape: "Shape", target: "Shape") -> bool:
    extra = len(target) - len(shape)
    return extra >= 0 and all(extent in (1, target[extra + axis]) for axis, extent in enumerate(shape))


def stretched(shape: "Sequence[int]", strides: "Sequence[int]", rank: int) -> "Shape":
    """The strides that read an array as if it were broadcast to a shape of the given rank."""
    own = [0 if extent == 1 else stride for extent, stride in zip(shape, strides)]
    return tuple([0] * (rank - len(shape)) + own)


def without(values: "Sequence[int]", axes: "Sequence[int]") -> "Shape":
    return tuple([value for axis, value in enumerate(values) if axis not in axes])


def picked(values: "Sequence[int]", axes: "Sequence[int]") -> "Shape":
    return tuple([values[axis] for axis in axes])


def replaced(values: "Shape", axis: int, value: int) -> "Shape":
    return values[:axis] + (value,) + values[axis + 1 :]


def coalesce(shape: "Sequence[int]", strides: "Sequence[Sequence[int]]") -> "tuple[Shape, list[Shape]]":
    """The fewest nested loops, at least one, that visit several arrays in the same order as `shape`."""
    extents: "list[int]" = []
    merged: "list[list[int]]" = [[] for _ in strides]
    for axis, extent in enumerate(shape):
        if extent == 1:
            continue
        if extents and all(new[-1] == old[axis] * extent for new, old in zip(merged, strides)):
            extent *= extents.pop()
            for new in merged:
                new.pop()
        extents.append(extent)
        for new, old in zip(merged, strides):
            new.append(old[axis])
    return tuple(extents) or (1,), [tuple(new) or (1,) for new in merged]


def reshaped(shape: "Shape", strides: "Shape", new_shape: "Shape") -> "Shape | None":
    """The strides that show the same elements in `new_shape`, or None if that takes a copy."""
    if 0 in shape:
        return dense_strides(new_shape)
    extents, (steps,) = coalesce(shape, [strides])
    run = len(extents) - 1
    left, step = extents[run], steps[run]
    result = [0] * len(new_shape)
    for axis in reversed(range(len(new_shape))):
        if left == 1 and run > 0:
            run -= 1
            left, step = extents[run], steps[run]
        if left % new_shape[axis]:
            return None
        result[axis] = step
        left //= new_shape[axis]
        step *= new_shape[axis]
    return tuple(result)


def positions(shape: "Sequence[int]", strides: "Sequence[int]", start: int) -> "Iterator[int]":
    """Where each element lies, in row-major order."""
    if not shape:
        yield start
        return
    extent, stride = shape[-1], strides[-1]
    for first in positions(shape[:-1], strides[:-1], start):
        if stride:
            yield from range(first, first + extent * stride, stride)
        else:
            for _ in range(extent):
                yield first
