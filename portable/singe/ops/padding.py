"""Borders around a tensor."""

from ..core.arguments import one_of, shape_of, tensor_of
from ..core.dispatch import Op, allocate, apply
from ..core.rules import partials
from .creation import iota
from .elementwise import clip, fill_value, minimum
from .gathering import take
from .views import narrow, sliced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.arguments import Ints
    from ..core.dispatch import Layouts, Tensors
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
    padded = x
    for axis, (before, after) in enumerate(widths):
        extent = x.shape[axis]
        if before or after:
            if not extent:
                raise ValueError(f"pad: mode {mode!r} cannot extend axis {axis} of shape {x.shape}, which is empty")
            padded = take(padded, _SOURCES[mode](iota(before + extent + after, x.device) - before, extent), axis)
    return x.clone() if padded is x else padded
