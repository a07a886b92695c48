"""The cells of recurrent layers, and the loop that takes one through a sequence.

A state is a tuple of (batch, features) tensors, the output first. A cell gives the next one, from the projections of
the input and of the last output.
"""

from ...core.dispatch import Op, apply, apply_all
from ...core.dtypes import widened
from ...core.rules import joint
from ...core.tensor import Tensor
from ...ops.assembly import concat, stack
from ...ops.creation import zeros, zeros_like
from ...ops.elementwise import relu, sigmoid, tanh, where
from ...ops.statistics import wide
from ...ops.views import split
from .dense import LINEAR, linear

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...core.dispatch import Call, Layouts, Tensors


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


def _lstm_backward(from_input: Tensor, from_hidden: Tensor, state: "Tensors", g: "Tensors") -> "Tensors":
    sums = pieces(from_input + from_hidden, 4, 1)
    admit, keep, candidate, emit = sigmoid(sums[0]), sigmoid(sums[1]), tanh(sums[2]), sigmoid(sums[3])
    shown = tanh(keep * state[1] + admit * candidate)
    pull = g[1] + g[0] * emit * (1 - shown * shown)
    to_gates = [pull * candidate * admit * (1 - admit), pull * state[1] * keep * (1 - keep)]
    to_sums = concat(to_gates + [pull * admit * (1 - candidate * candidate), g[0] * shown * emit * (1 - emit)], 1)
    return to_sums, to_sums, pull * keep


def _gru_backward(from_input: Tensor, from_hidden: Tensor, state: "Tensors", g: "Tensors") -> "Tensors":
    x, h = pieces(from_input, 3, 1), pieces(from_hidden, 3, 1)
    reset, keep = sigmoid(x[0] + h[0]), sigmoid(x[1] + h[1])
    candidate = tanh(x[2] + reset * h[2])
    pull = g[0] * (1 - keep) * (1 - candidate * candidate)
    to_gates = [pull * h[2] * reset * (1 - reset), g[0] * (state[0] - candidate) * keep * (1 - keep)]
    return concat(to_gates + [pull], 1), concat(to_gates + [pull * reset], 1), g[0] * keep


# From a cell's arguments and its result's gradient, to the gradients of the two projections, and then of any part of
# the state that the cell reads itself.
_CELLS_BACKWARD: "dict[str, Callable[[Tensor, Tensor, Tensors, Tensors], Tensors]]" = {
    "tanh": lambda from_input, from_hidden, state, g: (g[0] * (1 - tanh(from_input + from_hidden).square()),) * 2,
    "relu": lambda from_input, from_hidden, state, g: (where(from_input + from_hidden <= 0, 0, g[0]),) * 2,
    "gru": _gru_backward,
    "lstm": _lstm_backward,
}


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


def _unwound(inputs: "Tensors", cell: str, reverse: bool) -> "Tensors":
    g, from_inputs, from_hidden, earlier = [list(inputs[i].unbind(0))[:: -1 if reverse else 1] for i in (0, 1, 2, 4)]
    arguments, memory = [], inputs[5:6]
    for from_input, recalled, output in zip(from_inputs, from_hidden, earlier):
        arguments.append((from_input, recalled, (output,) + memory))
        memory = memory and _lstm(*arguments[-1])[1:]
    to_output, to_memory, to_projections = zeros_like(g[0]), inputs[6:], []
    for step in range(len(g) - 1, -1, -1):
        grads = _CELLS_BACKWARD[cell](*(arguments[step] + ((g[step] + to_output,) + to_memory,)))
        to_output = grads[1] @ inputs[3] + grads[2] if cell == "gru" else grads[1] @ inputs[3]
        to_memory = to_memory and grads[2:]
        to_projections.append(grads[: 1 + (cell == "gru")])
    joined = [stack(parts if reverse else list(parts)[::-1]) for parts in zip(*to_projections)]
    return tuple(joined) + (to_output,) + to_memory


def _infer_backward(layouts: "Layouts", cell: str, reverse: bool) -> "Layouts":
    state = layouts[0].result(layouts[0].shape[1:])
    return (layouts[1].result(),) * (1 + (cell == "gru")) + (state,) * (1 + (cell == "lstm"))


def _gradient(g: "Any", inputs: "Tensors", outputs: Tensor, call: "Call", needed: "tuple[bool, ...]") -> "Any":
    """All the steps share one product for their projections, and one for the weight's gradient."""
    (projected, weight, bias, first), memory = map(wide, inputs[:4]), tuple(map(wide, inputs[4:]))
    g, (cell, reverse) = tuple(map(wide, g if memory else (g,))), call.attrs
    earlier = concat([wide(outputs[1:]), first[None]] if reverse else [first[None], wide(outputs[:-1])])
    operands = (g[0], projected, linear(earlier, weight, bias), weight, earlier) + memory + g[1:]
    grads, hidden = apply_all(RECURRENCE_BACKWARD, operands, call.attrs), int(cell == "gru")
    rows = grads[hidden].flatten(0, 1)
    to_weight, to_bias = rows.mT @ earlier.flatten(0, 1) if needed[1] else None, rows.sum(0) if needed[2] else None
    return [
        x if x is None else x.astype(outputs.dtype, copy=False)
        for x in (grads[0], to_weight, to_bias) + grads[hidden + 1 :]
    ]


# Inputs: the projected inputs, time first, the recurrent weight and its bias, and the first state.
# Results: the output at each step, and the rest of the last state.
RECURRENCE = Op(
    "recurrence", _infer, promote=LINEAR.promote, decompose=_unrolled, gradient=joint("x0: y0 call needed", _gradient)
)
# Inputs: the outputs' gradient, the two projections, the weight, the output before each step, and for an LSTM its first
# memory and its last one's gradient. Results: the gradients of the projections, which only a GRU has two of, and of
# the first state.
RECURRENCE_BACKWARD = Op("recurrence_backward", _infer_backward, decompose=_unwound)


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
    outputs = results[0].clone() if results[0].requires_grad else results[0]  # the caller may write to them
    return outputs, (outputs[0 if reverse else -1],) + results[1:]
