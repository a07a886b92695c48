"""Borders around a tensor."""

from ..core.arguments import one_of, shape_of, tensor_of
from ..core.backend import CPU
from ..core.dispatch import Op, allocate, apply
from ..core.rules import partials
from .creation import iota
from .elementwise import clip, fill_value, minimum
from .gathering import take
from .reshaping import sliced_along
from .views import narrow, sliced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.arguments import Ints
    from ..core.dispatch import Call, Layouts, Tensors
    from ..core.dtypes import Scalar
    from ..core.layout import Layout
    from ..core.strides import Shape
    from ..core.tensor import Tensor

    Widths = tuple[Shape, ...]  # (before, after) for each axis


def _infer_pad(layouts: "Layouts", widths: "Widths") -> "Layout":
    return layouts[0].result(tuple([extent + sum(pair) for extent, pair in zip(layouts[0].shape, widths)]))


def _interior(padded: "Tensor", widths: "Widths") -> "Tensor":
    return sliced(padded, tuple([(pair[0], extent - sum(pair), 1) for extent, pair in zip(padded.shape, widths)]))


def _pad(inputs: "Tensors", widths: "Widths") -> "Tensor":
    x, value = inputs
    rest = whole = allocate(_infer_pad((x.layout,), widths))
    for axis, (before, after) in enumerate(widths):
        for first, count in ((0, before), (before + x.shape[axis], after)):
            if count:
                narrow(rest, axis, first, count).copy_(value)
        rest = narrow(rest, axis, before, x.shape[axis])
    rest.copy_(x)
    return whole


# Inputs: the tensor, and the border's value in the same dtype.
PAD = Op("pad", _infer_pad, decompose=_pad, gradient=partials(("call", lambda g, call: _interior(g, call.attrs[0]))))


def _mirrored(positions: "Tensor", period: int, turn: int) -> "Tensor":
    phase = positions % max(period, 1)
    return minimum(phase, turn - phase)


# For positions on and around an axis of `n` elements, where their values come from.
_SOURCES: "dict[str, Callable[[Tensor, int], Tensor]]" = {
    "edge": lambda positions, n: clip(positions, 0, n - 1),
    "wrap": lambda positions, n: positions % n,
    "reflect": lambda positions, n: _mirrored(positions, 2 * n - 2, 2 * n - 2),
    "symmetric": lambda positions, n: _mirrored(positions, 2 * n, 2 * n - 1),
}
_SOURCES["replicate"], _SOURCES["circular"] = _SOURCES["edge"], _SOURCES["wrap"]
_MODES = ["constant"] + sorted(_SOURCES)


def _borders(padded: "Tensor", axis: int, pair: "Shape", mode: str) -> "tuple[Tensor, list[tuple[Tensor, Any]]]":
    """The middle of an axis; and each border, which is shorter than that, with the cut of the middle that it shows."""
    before, after = pair
    extent, skipped = padded.shape[axis] - before - after, int(mode == "reflect")
    if mode in ("edge", "replicate"):
        cuts = (0, 1, 1), (extent - 1, 1, 1)
    elif mode in ("wrap", "circular"):
        cuts = (extent - before, before, 1), (0, after, 1)
    else:
        cuts = (before - 1 + skipped, before, -1), (extent - 1 - skipped, after, -1)
    middle = narrow(padded, axis, before, extent)
    places = zip((0, before + extent), pair, cuts)
    return middle, [(narrow(padded, axis, first, n), cut) for first, n, cut in places if n]


def _extend(inputs: "Tensors", widths: "Widths", mode: str) -> "Tensor":
    (x,), last = inputs, len(widths) - 1
    padded = allocate(_infer_pad((x.layout,), widths))
    _interior(padded, widths).copy_(x)
    for axis in reversed(range(x.ndim)):
        part = _interior(padded, widths[:axis] + ((0, 0),) * (x.ndim - axis))  # the earlier axes have no borders yet
        middle, borders = _borders(part, axis, widths[axis], mode)
        for border, cut in borders:  # given a view of `padded`, a write would first copy all that it spans
            border.copy_(sliced_along(x, axis, cut) if axis == last else sliced_along(middle, axis, cut).clone())
    return padded


def _folded(g: "Tensor", call: "Call") -> "Tensor":
    (widths, mode), total = call.attrs, g.clone()
    for axis, pair in enumerate(widths):
        total, borders = _borders(total, axis, pair, mode)
        for border, cut in borders:
            source = sliced_along(total, axis, cut)
            source.add_(border.clone() if border.shape == source.shape else border.sum(axis, keepdims=True))
    return total


# Padding in any mode but "constant", with borders that are shorter than their axes.
EXTEND = Op(
    "extend",
    lambda layouts, widths, mode: _infer_pad(layouts, widths),
    decompose=_extend,
    gradient=partials(("call", _folded)),
)


def _widths(given: "Any", rank: int) -> "Widths":
    given = given.tolist() if hasattr(given, "tolist") else given
    nested = isinstance(given, (list, tuple)) and all(isinstance(pair, (list, tuple)) for pair in given)
    pairs = [shape_of("pad", pair) for pair in (given if nested else [given])]
    if len(pairs) not in (1, rank) or any(len(pair) not in (1, 2) for pair in pairs):
        raise ValueError(f"pad: widths {given} are not one (before, after) pair, or one for each of {rank} axes")
    return tuple([(pair[0], pair[-1]) for pair in (pairs * rank)[:rank]])


def pad(
    x: "Tensor", pad_width: "Ints | Sequence[Ints]", mode: str = "constant", constant_values: "Scalar" = 0
) -> "Tensor":
    """`x` with a border, as in NumPy. The width is one number, one (before, after) pair, or a pair for each axis.

    The modes are "constant", "edge" (or "replicate"), "wrap" (or "circular"), "reflect" and "symmetric".
    """
    widths = _widths(pad_width, tensor_of("pad", x).ndim)
    if one_of("pad", "mode", mode, _MODES) == "constant":
        value = fill_value("pad", constant_values, x)
        if value.ndim or value.requires_grad:
            raise ValueError(f"pad: constant_values must be one constant number, not {constant_values!r}")
        return apply(PAD, (x, value), (widths,))
    for axis, pair in enumerate(widths):
        if any(pair) and not x.shape[axis]:
            raise ValueError(f"pad: mode {mode!r} cannot extend axis {axis} of shape {x.shape}, which is empty")
    if x.device is CPU and x.ndim and all(max(pair) < extent for pair, extent in zip(widths, x.shape)):
        return apply(EXTEND, (x,), (widths, mode))
    padded = x
    for axis, (before, after) in enumerate(widths):
        if before or after:
            positions = iota(before + x.shape[axis] + after, x.device) - before
            padded = take(padded, _SOURCES[mode](positions, x.shape[axis]), axis)
    return x.clone() if padded is x else padded
