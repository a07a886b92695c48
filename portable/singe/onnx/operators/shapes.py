"""Operators that move elements without looking at them."""

from ...core.arguments import axis_in
from ...core.compat import product
from ...core.strides import broadcast
from ...ops.reshaping import sliced
from ..host import Host
from . import chosen, one, operator, operators, several, sg, sizes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ...core.strides import Shape
    from ...core.tensor import Tensor
    from . import Ints, Value

operators(
    {
        "Concat": lambda *parts, axis: sg.concat(parts, axis) if parts[1:] else parts[0],
        "Transpose": lambda x, *, perm=None: x.permute(tuple(perm or reversed(range(x.ndim)))),
    }
)
operators(
    {
        "Expand": lambda x, shape: x.expand(broadcast("Expand", x.shape, tuple(sizes(shape)))),
        "Tile": lambda x, repeats: sg.tile(x, tuple(sizes(repeats))),
        "Trilu": lambda x, k=None, *, upper=1: (sg.triu if upper else sg.tril)(x, one(k or 0)),
    },
    steered=(1,),
)


operators({"Size": lambda x: Host([x.size], ())}, measures=True)


@operator("Shape", measures=True)
def shape_of(x: "Tensor", *, start: int = 0, end: "int | None" = None) -> Host:
    shape = x.shape[start:end]
    return Host(shape, (len(shape),))


@operator("Reshape", steered=(1,))
def reshape(x: "Tensor", shape: "Any", *, allowzero: int = 0) -> "Value":
    shape = sizes(shape)
    return x.reshape(tuple(shape if allowzero else [x.shape[i] if n == 0 else n for i, n in enumerate(shape)]))


@operator("Flatten")
def flatten(x: "Tensor", *, axis: int = 1) -> "Value":
    if not -x.ndim <= axis <= x.ndim:
        raise IndexError(f"axis {axis} is out of range for shape {x.shape}")
    return x.reshape((product(x.shape[:axis]), product(x.shape[axis:])))


@operator("Squeeze", steered=(1,))
def squeeze(x: "Tensor", axes: "Any" = None) -> "Value":
    axes = [axis_in("Squeeze", axis, x.ndim) for axis in several(axes) or ()]
    if any(x.shape[axis] != 1 for axis in axes):
        raise ValueError(f"axes {axes} of shape {x.shape} do not all have size 1")
    return x.reshape(tuple([n for axis, n in enumerate(x.shape) if (axis not in axes if axes else n != 1)]))


@operator("Unsqueeze", steered=(1,))
def unsqueeze(x: "Tensor", axes: "Any") -> "Value":
    shape, axes = list(x.shape), sizes(axes)
    for axis in sorted([axis_in("Unsqueeze", axis, len(shape) + len(axes)) for axis in axes]):
        shape.insert(axis, 1)
    return x.reshape(tuple(shape))


def cuts(shape: "Shape", starts: "Any", ends: "Any", axes: "Any" = None, steps: "Any" = None) -> "list[Any]":
    """A Slice as (first, count, step) for each axis."""
    starts, ends = several(starts), several(ends)
    axes, steps = several(axes) or range(len(starts)), several(steps) or [1] * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps) or 0 in steps:
        raise ValueError(f"cannot slice axes {list(axes)} from {starts} to {ends} in steps of {steps}")
    found = [(0, extent, 1) for extent in shape]
    for axis, start, end, step in zip(axes, starts, ends, steps):
        extent, back = shape[axis_in("Slice", axis, len(shape))], int(step < 0)
        start = min(max(start + extent if start < 0 else start, 0), extent - back)
        end = min(max(end + extent if end < 0 else end, -back), extent - back)
        count = max(end - start if step == 1 else -((start - end) // step), 0)
        found[axis] = (start, count, 1) if step == 1 else (max(start, 0), count, step if count > 1 else 1)
    return found


@operator("Slice", steered=(1, 2, 3, 4))
def slice_of(x: "Tensor", starts: "Any", ends: "Any", axes: "Any" = None, steps: "Any" = None) -> "Value":
    return sliced(x, tuple(cuts(x.shape, starts, ends, axes, steps)))


def split_sizes(extent: int, split: "Ints" = None, num_outputs: int = 0, outputs: int = 0) -> "Sequence[int]":
    if num_outputs not in (0, outputs):
        raise ValueError(f"num_outputs is {num_outputs}, but the node has {outputs}")
    if not split:
        size = -(-extent // outputs)
        return [max(min(size, extent - i * size), 0) for i in range(outputs)]
    if sum(split) != extent or min(split) < 0:
        raise ValueError(f"cannot split {extent} elements into {split}")
    return split


@operator("Split", steered=(1,), wants="outputs")
def split_up(x: "Tensor", split: "Ints" = None, *, axis: int = 0, num_outputs: int = 0, outputs: int) -> "Value":
    return tuple(sg.split(x, split_sizes(x.shape[axis], split, num_outputs, outputs), axis))


def bordered(x: "Tensor", widths: "Sequence[tuple[int, int]]", mode: str = "constant", value: "Any" = 0) -> "Value":
    """`pad`, where a negative width crops."""
    kept, borders = [], []
    for extent, (before, after) in zip(x.shape, widths):
        count = extent + min(before, 0) + min(after, 0)
        if extent + before + after < 0:
            raise ValueError(f"cannot crop shape {x.shape} by {widths}")
        kept.append((max(-before, 0), count, 1) if count > 0 else (0, 0, 1))
        borders.append((max(before, 0), max(after, 0)) if count > 0 else (extent + before + after, 0))
    x = sliced(x, tuple(kept))
    return sg.pad(x, borders, mode, value) if any(before or after for before, after in borders) else x


@operator("Pad", steered=(1, 3), literal=(2,), frozen=(2,))
def pad(x: "Tensor", pads: "list[int]", value: "Any" = None, axes: "Ints" = None, *, mode: str = "constant") -> "Value":
    widths, axes = [(0, 0)] * x.ndim, axes or range(x.ndim)
    if len(pads) != 2 * len(axes):
        raise ValueError(f"{len(axes)} axes need {2 * len(axes)} pads, not {pads}")
    for axis, before, after in zip(axes, pads, pads[len(axes) :]):
        widths[axis] = (before, after)
    if isinstance(value, sg.Tensor):
        value = value.reshape(()) if value.size else None
    return bordered(x, widths, mode, 0 if value is None else value)


@operator("CenterCropPad", steered=(1,))
def center_crop_pad(x: "Tensor", shape: "list[int]", *, axes: "Ints" = None) -> "Value":
    widths = [(0, 0)] * x.ndim
    for axis, size in zip(axes or range(x.ndim), shape):
        more = size - x.shape[axis]
        before = more // 2 if more > 0 else -(-more // 2)
        widths[axis] = (before, more - before)
    return bordered(x, widths)


@operator("DepthToSpace")
def depth_to_space(x: "Tensor", *, blocksize: int, mode: str = "DCR") -> "Value":
    (n, c, h, w), b = x.shape, blocksize
    d = c // (b * b)
    depth, order = chosen("mode", mode, {"DCR": ((b, b, d), (3, 4, 1, 5, 2)), "CRD": ((d, b, b), (1, 4, 2, 5, 3))})
    return x.reshape((n,) + depth + (h, w)).permute((0,) + order).reshape(n, d, h * b, w * b)


@operator("SpaceToDepth")
def space_to_depth(x: "Tensor", *, blocksize: int, mode: str = "DCR") -> "Value":
    (n, c, h, w), b = x.shape, blocksize
    order = chosen("mode", mode, {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)})
    return x.reshape(n, c, h // b, b, w // b, b).permute(order).reshape(n, c * b * b, h // b, w // b)
