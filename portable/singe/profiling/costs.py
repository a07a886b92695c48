"""The arithmetic and the memory traffic that a call asks for, whatever method its kernel uses."""

from ..core.compat import product
from ..core.dispatch import Call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..core.dispatch import Layouts
    from ..core.layout import Layout


def _product(call: Call) -> int:
    return 2 * call.outputs[0].size * call.inputs[0].shape[-1]


def _convolution(image: "Layout", weight: "Layout") -> int:
    """Each element of `image` meets one whole filter."""
    return 2 * image.size * product(weight.shape[1:])


def _attention(result: "Layout", operands: "Layouts", with_keys: int, with_values: int) -> int:
    """That many products as deep as a key, and as a value, for every pair of a query and a key."""
    keys, values = operands[1].shape, operands[2].shape
    return 2 * product(result.shape[:-1]) * keys[-2] * (with_keys * keys[-1] + with_values * values[-1])


def _finished(call: Call) -> int:
    op, attrs, count, (steps, _) = call.attrs[:4]
    return flops(Call(op, call.inputs[:count], attrs, call.outputs)) + len(steps) * call.outputs[0].size


# By op, or else by family. A multiply-add counts as two.
_FLOPS: "dict[str | None, Callable[[Call], int]]" = {
    "matmul": _product,
    "linear": _product,
    "quantized_linear": _product,
    "integer_matmul": _product,
    "conv": lambda call: _convolution(call.outputs[0], call.inputs[1]),
    "conv_backward_input": lambda call: _convolution(call.inputs[0], call.inputs[1]),
    "conv_backward_weight": lambda call: _convolution(call.inputs[0], call.outputs[0]),
    "attention": lambda call: _attention(call.outputs[0], call.inputs, 1, 1),
    "attention_backward": lambda call: _attention(call.inputs[0], call.inputs[1:], 3, 2),
    "fused": lambda call: len(call.attrs[0][0]) * call.outputs[0].size,
    "finished": _finished,
    "cast": lambda call: 0,
    "map": lambda call: call.outputs[0].size,
    "reduce": lambda call: call.inputs[0].size,
    "scan": lambda call: call.inputs[0].size,
}


def flops(call: Call) -> int:
    """Zero where there is no agreed count."""
    count = _FLOPS.get(call.op.name) or _FLOPS.get("map" if call.op.elementwise else call.op.family)
    return count(call) if count else 0


def traffic(call: Call) -> int:
    """The bytes of the inputs and the outputs, each element once."""
    sizes = [min(x.nbytes, x.high - x.low) for x in call.inputs + call.outputs]
    if call.op.family == "gather":  # which reads only what it picks
        sizes[0] = min(sizes[0], sizes[-1])
    return sum(sizes)
