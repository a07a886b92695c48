"""When a part of a graph is compiled, and for which shapes."""

from ..core.cache import remember
from ..core.tensor import Tensor
from .host import Host
from .operators import sg

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Interpret = Callable[[Sequence[Any], Sequence[Host]], Any]


class Compiling:
    """A part is interpreted the first time that it meets some steering values, and compiled from the second on.

    So the first answer does not wait for the compiler, and nothing is compiled for values that never come again, as
    when they follow a loop's counter. The first shapes get a program of their own, and all others share one.
    """

    def __init__(self, interpret: "Interpret", weights: "tuple[Tensor, ...]") -> None:
        self.interpret, self.weights = interpret, weights
        self.met: "dict[Any, Any]" = {}  # for each key, the shapes that it first came with
        self.functions: "dict[bool, Callable[..., Any]]" = {}

    def __call__(self, inputs: "list[Any]", steering: "list[Host]") -> "Any":
        key = tuple([(tuple(each.values), each.shape, each.dtype) for each in steering])
        shapes = [x.layout.shape if isinstance(x, Tensor) else x and len(x) for x in inputs]
        if key not in self.met:
            remember(self.met, key, shapes)
            return self.interpret(inputs, steering)
        dynamic = shapes != self.met[key]
        if dynamic not in self.functions:
            self.functions[dynamic] = sg.compile(_function(self.interpret, self.weights, bool(key)), dynamic=dynamic)
        return self.functions[dynamic](key, *inputs) if key else self.functions[dynamic](*inputs)


def _function(interpret: "Interpret", weights: "tuple[Tensor, ...]", steered: bool) -> "Callable[..., Any]":
    def onnx_model(*inputs: "Any") -> "Any":
        _ = weights  # `compile` watches the tensors in a closure
        return interpret(inputs[1:], [Host(*each) for each in inputs[0]]) if steered else interpret(inputs, ())

    return onnx_model
