"""Recurrent layers, and the cells that take one step of them."""

from ..core.arguments import one_of
from ..ops.assembly import concat, stack
from ..ops.creation import zeros
from . import init
from .checks import check_shape, count, probability, rank_in
from .functional.recurrences import CELLS, GATES, pieces, recur
from .module import Module
from .parameter import new_parameter
from .wrapper import F

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dispatch import Tensors
    from ..core.strides import Shape
    from ..core.tensor import Tensor


class _Recurrence(Module):
    """What cells and layers share. A state is a tuple of (batch, features) tensors, the output first."""

    _cell: str
    _state_names: "tuple[str, ...]" = ("a hidden state",)

    def __init__(self, input_size: int, hidden_size: int, bias: bool, proj_size: int = 0) -> None:
        super().__init__()
        self.input_size = count(self, "input_size", input_size)
        self.hidden_size = count(self, "hidden_size", hidden_size)
        self.bias, self.proj_size = bias, proj_size

    def _add_weights(self, suffix: str, inputs: int, device: "Any", dtype: "Any") -> None:
        rows = GATES[self._cell] * self.hidden_size
        for name, shape, present in (
            ("weight_ih", (rows, inputs), True),
            ("weight_hh", (rows, self.proj_size or self.hidden_size), True),
            ("bias_ih", (rows,), self.bias),
            ("bias_hh", (rows,), self.bias),
            ("weight_hr", (self.proj_size, self.hidden_size), self.proj_size),
        ):
            self.register_parameter(name + suffix, new_parameter(self, shape, device, dtype) if present else None)

    def reset_parameters(self) -> None:
        for x in self.parameters(recurse=False):
            init.uniform_(x, -(self.hidden_size**-0.5), self.hidden_size**-0.5)

    def _first_state(self, hx: "Any", outer: "Shape", input: "Tensor") -> "Tensors":
        """The caller's state, checked, or zeros."""
        names = self._state_names
        shapes = [outer + (self.proj_size or self.hidden_size,), outer + (self.hidden_size,)][: len(names)]
        if hx is None:
            return tuple([zeros(shape, dtype=input.dtype, device=input.device) for shape in shapes])
        if len(names) > 1 and not (isinstance(hx, (tuple, list)) and len(hx) == len(names)):
            raise TypeError(f"{type(self).__name__}: the state must be a pair (h, c), not {type(hx).__name__}")
        state = tuple(hx) if len(names) > 1 else (hx,)
        for name, x, shape in zip(names, state, shapes):
            check_shape(self, name, x, shape)
        return state


class _Cell(_Recurrence):
    _shown = "input_size hidden_size bias"
    weight_ih: "Tensor"
    weight_hh: "Tensor"
    bias_ih: "Tensor | None"
    bias_hh: "Tensor | None"

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: "Any" = None, dtype: "Any" = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self._add_weights("", input_size, device, dtype)
        self.reset_parameters()

    def forward(self, input: "Tensor", hx: "Any" = None) -> "Any":
        batched = rank_in(self, input, (1, 2)) == 2
        check_shape(self, "an input", input, input.shape[:-1] + (self.input_size,))
        state = self._first_state(hx, input.shape[:-1], input)
        if not batched:
            input, state = input.unsqueeze(0), tuple([x.unsqueeze(0) for x in state])
        from_input = F.linear(input, self.weight_ih, self.bias_ih)
        state = CELLS[self._cell](from_input, F.linear(state[0], self.weight_hh, self.bias_hh), state)
        return _public(state if batched else tuple([x.squeeze(0) for x in state]))


class _Layers(_Recurrence):
    _shown = "input_size hidden_size num_layers bias batch_first dropout bidirectional"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: "Any" = None,
        dtype: "Any" = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, count(self, "proj_size", proj_size, 0))
        if proj_size and (proj_size >= hidden_size or not isinstance(self, LSTM)):
            raise ValueError(f"{type(self).__name__}: proj_size {proj_size} needs an LSTM of a larger hidden_size")
        self.num_layers = count(self, "num_layers", num_layers)
        self.dropout = probability(self, "dropout", dropout)
        self.batch_first, self.bidirectional = batch_first, bidirectional
        self._directions = ("", "_reverse") if bidirectional else ("",)
        for layer in range(num_layers):
            inputs = len(self._directions) * (proj_size or hidden_size) if layer else input_size
            for direction in self._directions:
                self._add_weights(f"_l{layer}{direction}", inputs, device, dtype)
        self.reset_parameters()

    def flatten_parameters(self) -> None:
        """Nothing to do: code written for cuDNN calls this."""

    def _run(self, suffix: str, x: "Tensor", state: "Tensors", reverse: bool) -> "tuple[Tensor, Tensors]":
        weight, bias, projection = [getattr(self, name + suffix) for name in ("weight_hh", "bias_hh", "weight_hr")]
        projected = F.linear(x, getattr(self, "weight_ih" + suffix), getattr(self, "bias_ih" + suffix))
        return recur(self._cell, projected, weight, bias, state, reverse, projection)

    def forward(self, input: "Tensor", hx: "Any" = None) -> "tuple[Tensor, Any]":
        """The last layer's output at every step, and every layer's last state."""
        batched = rank_in(self, input, (2, 3)) == 3
        check_shape(self, "an input", input, input.shape[:-1] + (self.input_size,))
        sequence = input.swapaxes(0, 1) if batched and self.batch_first else input
        steps, batch = sequence.shape[0], sequence.shape[1:-1]
        if not steps:
            raise ValueError(f"{type(self).__name__}: an input of shape {input.shape} has no steps")
        runs = self.num_layers * len(self._directions)
        starts = [pieces(x.flatten(0, -2), runs, 0) for x in self._first_state(hx, (runs,) + batch, input)]

        rows = sequence if batched else sequence.unsqueeze(1)
        ends: "list[Tensors]" = []
        for layer in range(self.num_layers):
            if layer and self.training and self.dropout:
                rows = F.dropout(rows, self.dropout)
            outputs = []
            for direction in self._directions:
                start = tuple([parts[len(ends)] for parts in starts])
                output, end = self._run(f"_l{layer}{direction}", rows, start, bool(direction))
                ends.append(end)
                outputs.append(output)
            rows = concat(outputs, 2) if self.bidirectional else outputs[0]

        output = rows if batched else rows.squeeze(1)
        last = tuple([(stack if batched else concat)(parts) for parts in zip(*ends)])
        return output.swapaxes(0, 1) if batched and self.batch_first else output, _public(last)


def _public(state: "Tensors") -> "Any":
    return state if len(state) > 1 else state[0]


_NONLINEARITY: "Any" = property(lambda self: self.nonlinearity)
_LSTM_STATE = ("a hidden state", "a cell state")


class RNN(_Layers):
    """Layers of Elman recurrence. The arguments after `nonlinearity` are those of `GRU`."""

    _cell = _NONLINEARITY
    _shown = _Layers._shown + " nonlinearity"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: "Any",
        **kwargs: "Any",
    ) -> None:
        self.nonlinearity = one_of("RNN", "nonlinearity", nonlinearity, ("tanh", "relu"))
        super().__init__(input_size, hidden_size, num_layers, *args, **kwargs)


class LSTM(_Layers):
    """Layers of long short-term memory. The state is a pair (h, c)."""

    _cell, _state_names = "lstm", _LSTM_STATE
    _shown = _Layers._shown + " proj_size"


class GRU(_Layers):
    """Layers of gated recurrent units."""

    _cell = "gru"


class RNNCell(_Cell):
    """One step of `RNN`."""

    _cell = _NONLINEARITY
    _shown = _Cell._shown + " nonlinearity"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: "Any" = None,
        dtype: "Any" = None,
    ) -> None:
        self.nonlinearity = one_of("RNNCell", "nonlinearity", nonlinearity, ("tanh", "relu"))
        super().__init__(input_size, hidden_size, bias, device, dtype)


class LSTMCell(_Cell):
    """One step of `LSTM`."""

    _cell, _state_names = "lstm", _LSTM_STATE


class GRUCell(_Cell):
    """One step of `GRU`."""

    _cell = "gru"
