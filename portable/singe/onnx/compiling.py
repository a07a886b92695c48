"""When a part of a graph is compiled, and for which shapes."""

from ..core.cache import remember
from ..core.interception import current
from ..core.tensor import Tensor
from .host import Host
from .operators import sg

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Interpret = Callable[[Sequence[Any], Sequence[Host]], Any]


class Compiling:
    """A part is interpreted the first time that it meets some shapes and steering values, and compiled the second.

    So the first answer does not wait for the compiler, and nothing is compiled for a call that never comes again, as
    with a growing cache or a loop's counter. The first shapes to recur are captured as they are, all others as dynamic.
    """

    def __init__(self, interpret: "Interpret", weights: "tuple[Tensor, ...]") -> None:
        self.interpret, self.weights = interpret, weights
        self.met: "dict[Any, bool]" = {}
        self.static_shapes: "Any" = None
        self.functions: "dict[bool, Callable[..., Any]]" = {}

    def __call__(self, inputs: "list[Any]", steering: "list[Host]") -> "Any":
        outer = current()
        if outer is not None and not outer.has_values:  # a capture, of which these ops simply become part
            return self.interpret(inputs, steering)
        values = tuple([(tuple(each.values), each.shape, each.dtype) for each in steering])
        shapes = tuple(map(_shapes, inputs))
        if (values, shapes) not in self.met:
            remember(self.met, (values, shapes), True)
            return self.interpret(inputs, steering)
        if not self.functions:
            self.static_shapes = shapes
        dynamic = shapes != self.static_shapes
        if dynamic not in self.functions:
            self.functions[dynamic] = sg.compile(_function(self.interpret, self.weights, bool(values)), dynamic=dynamic)
        return self.functions[dynamic](values, *inputs) if values else self.functions[dynamic](*inputs)


def _shapes(value: "Any") -> "Any":
    return value.layout.shape if isinstance(value, Tensor) else tuple(map(_shapes, value or ()))


def _function(interpret: "Interpret", weights: "tuple[Tensor, ...]", steered: bool) -> "Callable[..., Any]":
    def onnx_model(*inputs: "Any") -> "Any":
        _ = weights  # `compile` watches the tensors in a closure
        return interpret(inputs[1:], [Host(*each) for each in inputs[0]]) if steered else interpret(inputs, ())

    return onnx_model
