"""The cells of recurrent layers, and the loop that takes one through a sequence.

A state is a tuple of (batch, features) tensors, the output first. A cell gives the next one, from the projections of
the input and of the last output.
"""

from ...core.dispatch import Op, apply
from ...core.dtypes import widened
from ...core.tensor import Tensor
from ...ops.assembly import concat
from ...ops.creation import zeros
from ...ops.elementwise import relu, sigmoid, tanh
from ...ops.views import split
from .dense import LINEAR, linear

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...core.dispatch import Layouts, Tensors


def pieces(x: Tensor, count: int, axis: int) -> "Tensors":
    """Unlike `chunk`, this gives `count` pieces of an empty batch too."""
    return split(x, [x.shape[axis] // count] * count, axis)


def _lstm(from_input: Tensor, from_hidden: Tensor, state: "Tensors") -> "Tensors":
    admit, keep, candidate, emit = pieces(from_input + from_hidden, 4, 1)
    cell = sigmoid(keep) * state[1] + sigmoid(admit) * tanh(candidate)
    return sigmoid(emit) * tanh(cell), cell


def _gru(from_input: Tensor, from_hidden: Tensor, state: "Tensors") -> "Tensors":
    x, h = pieces(from_input, 3, 1), pieces(from_hidden, 3, 1)
    reset, keep = sigmoid(x[0] + h[0]), sigmoid(x[1] + h[1])
    candidate = tanh(x[2] + reset * h[2])
    return (candidate + keep * (state[0] - candidate),)


CELLS: "dict[str, Callable[[Tensor, Tensor, Tensors], Tensors]]" = {
    "tanh": lambda from_input, from_hidden, state: (tanh(from_input + from_hidden),),
    "relu": lambda from_input, from_hidden, state: (relu(from_input + from_hidden),),
    "gru": _gru,
    "lstm": _lstm,
}
GATES = {"tanh": 1, "relu": 1, "gru": 3, "lstm": 4}


def _unrolled(inputs: "Tensors", cell: str, reverse: bool, projection: "Tensor | None" = None) -> "Any":
    dtype = inputs[0].dtype
    inputs = tuple([x.astype(widened(dtype), copy=False) for x in inputs])
    (projected, weight, bias), state, outputs = inputs[:3], inputs[3:], []
    steps = pieces(projected.flatten(0, 1), projected.shape[0], 0)
    for from_input in reversed(steps) if reverse else steps:
        state = CELLS[cell](from_input, linear(state[0], weight, bias), state)
        if projection is not None:
            state = (linear(state[0], projection),) + state[1:]
        outputs.append(state[0])
    joined = concat(outputs[::-1] if reverse else outputs).reshape(projected.shape[:2] + state[0].shape[1:])
    results = tuple([x.astype(dtype, copy=False) for x in (joined,) + state[1:]])
    return results if results[1:] else results[0]


def _infer(layouts: "Layouts", cell: str, reverse: bool) -> "Any":
    (steps, batch, _), size, shapes = layouts[0].shape, layouts[1].shape[-1], [x.shape for x in layouts]
    width = GATES[cell] * size
    wanted = [(steps, batch, width), (width, size), (width,)] + [(batch, size)] * (1 + (cell == "lstm"))
    if shapes != wanted:
        raise ValueError(f"{cell}: the projected inputs, weight, bias and state must be {wanted}, not {shapes}")
    outputs = layouts[0].result((steps, batch, size))
    return (outputs, layouts[4].result()) if layouts[4:] else outputs


# Inputs: the projected inputs, time first, the recurrent weight and its bias, and the first state.
# Results: the output at each step, and the rest of the last state.
RECURRENCE = Op("recurrence", _infer, promote=LINEAR.promote, decompose=_unrolled)


def recur(
    cell: str,
    projected: Tensor,
    weight: Tensor,
    bias: "Tensor | None",
    state: "Tensors",
    reverse: bool,
    projection: "Tensor | None" = None,
) -> "tuple[Tensor, Tensors]":
    """The outputs of one or more steps, and the last state."""
    bias = zeros(weight.shape[:1], dtype=weight.dtype, device=weight.device) if bias is None else bias
    inputs, attrs = (projected, weight, bias) + tuple(state), (cell, reverse)
    results: "Any" = (
        apply(RECURRENCE, inputs, attrs) if projection is None else _unrolled(inputs, cell, reverse, projection)
    )
    results = (results,) if isinstance(results, Tensor) else results
    return results[0], (results[0][0 if reverse else -1],) + results[1:]
