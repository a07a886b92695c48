"""Recurrent layers: one loop over time, and a cell for each kind."""

from ...nn.functional.recurrences import recur
from . import F, chosen, find, like, operator, sg, wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...core.tensor import Tensor
    from . import Maybe, Value

    State = list[Tensor]

# The activations that take an alpha, or an alpha and a beta. The others are the operators of the same name.
_PARAMETERS = {"Affine": 2, "Elu": 1, "HardSigmoid": 2, "LeakyRelu": 1, "ScaledTanh": 2, "ThresholdedRelu": 1}
_PARAMETERS.update(dict.fromkeys(("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"), 0))
_NAMES = {name.lower(): name for name in _PARAMETERS}
_FORMULAS = {
    "Affine": lambda x, alpha=1.0, beta=0.0: x * alpha + beta,
    "ScaledTanh": lambda x, alpha=1.0, beta=1.0: sg.tanh(x * beta) * alpha,
}
# The cells that `nn` has too, by their activations: its name, and where each of its gates is among ONNX's.
_USUAL = {
    "tanh": ("tanh", [0]),
    "relu": ("relu", [0]),
    "sigmoid tanh": ("gru", [1, 0, 2]),
    "sigmoid tanh tanh": ("lstm", [0, 2, 3, 1]),
}
KEYWORDS = "activation_alpha activation_beta activations clip direction hidden_size layout"


def _activations(names: "list[str]", attrs: "dict[str, Any]") -> "list[Any]":
    unused = [("alpha", list(attrs.get("activation_alpha", ()))), ("beta", list(attrs.get("activation_beta", ())))]

    def bound(name: str) -> "Callable[[Tensor], Any]":
        options = {key: values.pop(0) for key, values in unused[: _PARAMETERS[name]] if values}
        function: "Any" = _FORMULAS.get(name) or find(name).run
        return lambda x: function(x, **options)

    return [bound(chosen("an activation", name.lower(), _NAMES)) for name in names]


def _clipped(x: "Tensor", attrs: "dict[str, Any]") -> "Value":
    return sg.clip(x, -attrs["clip"], attrs["clip"]) if "clip" in attrs else x


def _reordered(x: "Maybe", order: "list[int]") -> "Value":
    gates = None if x is None else sg.chunk(x, len(order))
    return gates and sg.concat([gates[place] for place in order])


def _run(
    cell: "Callable[..., State]",
    defaults: "list[str]",
    inputs: "Any",
    starts: "list[Maybe]",
    attrs: "dict[str, Any]",
    is_usual: bool,
) -> "Value":
    """`cell(gates from the input, state, recurrent weight, its bias, activations, direction)` gives the next state."""
    given, weights, recurrent, biases, lengths = inputs
    batch_first, size, count = attrs.get("layout"), recurrent.shape[2], len(defaults)
    x = wide(given.swapaxes(0, 1) if batch_first else given)
    ways = chosen(
        "direction", attrs.get("direction", "forward"), {"forward": [0], "reverse": [1], "bidirectional": [0, 1]}
    )
    names = attrs.get("activations") or defaults * len(ways)
    functions = _activations(names, attrs)
    is_usual = is_usual and lengths is None and "clip" not in attrs and x.size > 0 and size > 0
    zeros = sg.zeros((x.shape[1], size), dtype=x.dtype, device=x.device)
    lines, finals = [], []
    for way, backwards in enumerate(ways):
        state = [zeros if each is None else wide(each[:, way] if batch_first else each[way]) for each in starts]
        bias, own_bias = (None, None) if biases is None else sg.chunk(wide(biases[way]), 2)
        usual = is_usual and _USUAL.get(" ".join(names[way * count :][:count]).lower())
        if usual:
            w, b, r, own = [_reordered(each, usual[1]) for each in (weights[way], bias, recurrent[way], own_bias)]
            line, last = recur(usual[0], F.linear(x, w, b), wide(r), own, tuple(state), bool(backwards))
            lines.append(line)
            finals.append(list(last))
            continue
        gates, weight, hidden = F.linear(x, weights[way], bias).unbind(0), wide(recurrent[way]), [zeros] * len(x)
        for t in reversed(range(len(x))) if backwards else range(len(x)):
            new = cell(gates[t], state, weight, own_bias, functions[way * count :][:count], way)
            live = None if lengths is None else (lengths > t).unsqueeze(1)
            state = new if live is None else [sg.where(live, now, old) for now, old in zip(new, state)]
            hidden[t] = new[0] if live is None else sg.where(live, new[0], 0)
        lines.append(sg.stack(hidden) if hidden else zeros.unsqueeze(0)[:0])
        finals.append(state)
    y = sg.stack(lines, 2).swapaxes(1, 2)  # laid out for the transpose and reshape that nearly always follow
    results = [sg.moveaxis(y, 2, 0) if batch_first else y] + [
        sg.stack(each, 1 if batch_first else 0) for each in zip(*finals)
    ]
    return tuple([like(each, given) for each in results])


@operator("RNN", keywords=KEYWORDS)
def elman(
    x: "Tensor", w: "Tensor", r: "Tensor", b: "Maybe" = None, lengths: "Maybe" = None, h: "Maybe" = None, **attrs: "Any"
) -> "Value":
    def cell(gates: "Tensor", state: "State", weight: "Tensor", bias: "Maybe", functions: "Any", way: int) -> "State":
        return [functions[0](_clipped(gates + F.linear(state[0], weight, bias), attrs))]

    return _run(cell, ["Tanh"], (x, w, r, b, lengths), [h], attrs, True)


@operator("GRU", keywords=KEYWORDS + " linear_before_reset")
def gru(
    x: "Tensor", w: "Tensor", r: "Tensor", b: "Maybe" = None, lengths: "Maybe" = None, h: "Maybe" = None, **attrs: "Any"
) -> "Value":
    cut, late_reset = 2 * r.shape[2], attrs.get("linear_before_reset")

    def cell(gates: "Tensor", state: "State", weight: "Tensor", bias: "Maybe", functions: "Any", way: int) -> "State":
        first, last = (None, None) if bias is None else (bias[:cut], bias[cut:])
        own = F.linear(state[0], weight, bias) if late_reset else F.linear(state[0], weight[:cut], first)
        keep, reset = sg.chunk(functions[0](_clipped(gates[:, :cut] + own[:, :cut], attrs)), 2, 1)
        recalled = reset * own[:, cut:] if late_reset else F.linear(reset * state[0], weight[cut:], last)
        return [(1 - keep) * functions[1](_clipped(gates[:, cut:] + recalled, attrs)) + keep * state[0]]

    return _run(cell, ["Sigmoid", "Tanh"], (x, w, r, b, lengths), [h], attrs, bool(late_reset))


@operator("LSTM", keywords=KEYWORDS + " input_forget")
def lstm(
    x: "Tensor",
    w: "Tensor",
    r: "Tensor",
    b: "Maybe" = None,
    lengths: "Maybe" = None,
    h: "Maybe" = None,
    c: "Maybe" = None,
    peepholes: "Maybe" = None,
    **attrs: "Any",
) -> "Value":
    def cell(gates: "Tensor", state: "State", weight: "Tensor", bias: "Maybe", functions: "Any", way: int) -> "State":
        parts = sg.chunk(gates + F.linear(state[0], weight, bias), 4, 1)  # input, output, forget, candidate

        def gate(which: int, memory: "Tensor") -> "Value":
            z = parts[which] if peepholes is None else parts[which] + sg.chunk(peepholes[way], 3)[which] * memory
            return functions[0](_clipped(z, attrs))

        admit = gate(0, state[1])
        keep = 1 - admit if attrs.get("input_forget") else gate(2, state[1])
        memory = keep * state[1] + admit * functions[1](_clipped(parts[3], attrs))
        return [gate(1, memory) * functions[2](memory), memory]

    is_usual = peepholes is None and not attrs.get("input_forget")
    return _run(cell, ["Sigmoid", "Tanh", "Tanh"], (x, w, r, b, lengths), [h, c], attrs, is_usual)
