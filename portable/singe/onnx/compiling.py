"""When a part of a graph is compiled, and for which shapes."""

from ..core.cache import remember
from ..core.compat import MICROPYTHON, load
from ..core.interception import current
from ..core.tensor import Tensor
from .host import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Interpret = Callable[[Sequence[Any], Sequence[Host]], Any]

_MOST_CAPTURES = 7  # one fewer than would make `compile` itself give up for a while
_LONGEST_SEQUENCE = 64  # a loop that appends to one would describe all of it again in each turn


class Compiling:
    """The first shapes that a part meets are captured as they are, and all others as dynamic.

    Some parts need a capture for most new shapes or steering values, as when Python loops over a size. After a few,
    further ones are interpreted. Either way a call goes as it went the first time, and so rounds as it did then.
    """

    def __init__(self, interpret: "Interpret", weights: "tuple[Tensor, ...]") -> None:
        self.interpret, self.weights = interpret, weights
        self.compiled: "dict[Any, bool]" = {}
        self.first: "dict[str, Any]" = {}  # set once, by whichever thread comes first
        self.functions: "dict[bool, Any]" = {}

    def __call__(self, inputs: "list[Any]", steering: "list[Host]") -> "Any":
        outer = current()
        if outer is not None and not outer.has_values:  # a capture, of which these ops simply become part
            return self.interpret(inputs, steering)
        if any(type(each) is list and len(each) > _LONGEST_SEQUENCE for each in inputs):
            return self.interpret(inputs, steering)
        values = tuple([(tuple(each.values), each.shape, each.dtype) for each in steering])
        shapes = tuple(map(_shapes, inputs))
        if (values, shapes) not in self.compiled and not self._admit((values, shapes)):
            return self.interpret(inputs, steering)
        dynamic = shapes != self.first.setdefault("shapes", shapes)
        if dynamic not in self.functions:
            self.functions.setdefault(dynamic, _compiled(self.interpret, self.weights, bool(values), dynamic))
        return self.functions[dynamic](values, *inputs) if values else self.functions[dynamic](*inputs)

    def _admit(self, key: "Any") -> bool:
        captures = sum([function.captures for function in list(self.functions.values())])
        return not MICROPYTHON and captures < _MOST_CAPTURES and remember(self.compiled, key, True)


def _shapes(value: "Any") -> "Any":
    return value.layout.shape if isinstance(value, Tensor) else tuple(map(_shapes, value or ()))


def _compiled(interpret: "Interpret", weights: "tuple[Tensor, ...]", steered: bool, dynamic: bool) -> "Any":
    def onnx_model(*inputs: "Any") -> "Any":
        _ = weights  # `compile` watches the tensors in a closure
        return interpret(inputs[1:], [Host(*each) for each in inputs[0]]) if steered else interpret(inputs, ())

    options = load("graph.compiling").Options(dynamic, None, False, False, False)
    options.hurried, options.varies = not dynamic, dynamic
    return load("graph.function").Compiled(onnx_model, options)
