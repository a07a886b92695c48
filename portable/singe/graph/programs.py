"""Running a graph one op at a time, which any backend can do."""

from ..core.dispatch import allocate, apply
from ..core.mutation import overwrite
from ..core.tensor import Tensor, wrap
from .ir import BLANK, alike

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.dispatch import Tensors
    from ..core.storage import Storage
    from .ir import Graph, Node


class Places:
    """Where the graph's buffers are, during one run."""

    def __init__(self, held: "dict[Storage, Storage]") -> None:
        self.places = {buffer: (storage, 0) for buffer, storage in held.items()}

    def bind(self, values: "Sequence[Tensor]", tensors: "Sequence[Tensor]") -> None:
        for value, x in zip(values, tensors):
            self.places[value.storage] = x.storage, x.offset - value.offset

    def find(self, values: "Sequence[Tensor]") -> "Tensors":
        found = []
        for x in values:
            place = self.places.get(x.storage)
            found.append(wrap(place[0], x.layout, x.offset + place[1]) if place else x)
        return tuple(found)

    def run(self, node: "Node") -> None:
        inputs = self.find(node.inputs)
        if node.writes:
            overwrite(node.op, inputs, node.attrs, self.find(node.outputs))
        else:
            self.bind(node.outputs, results_of(node, inputs))


def results_of(node: "Node", inputs: "Tensors") -> "Tensors":
    """New tensors with the layouts of the node's outputs, which need not be those that its op would choose."""
    op, wanted = node.op, [x.layout for x in node.outputs]
    if op is BLANK:
        return (allocate(wanted[0]),)
    if op.elementwise and len(wanted) == 1:
        natural = op.infer(tuple([x.layout for x in inputs]), *node.attrs)
        if isinstance(natural, tuple) or not alike(natural, wanted[0]):
            targets = (allocate(wanted[0]),)
            overwrite(op, inputs, node.attrs, targets)
            return targets
    results: "Any" = apply(op, inputs, node.attrs)
    pairs = zip((results,) if isinstance(results, Tensor) else results, wanted)
    return tuple([x if alike(x.layout, layout) else allocate(layout).copy_(x) for x, layout in pairs])


class Program:
    """A graph, ready to run. A backend may offer a subclass that is quicker."""

    # If there is one output: a function from the inputs to it that does less than `run`, or answers None to decline.
    shortcut: "Callable[[Sequence[Tensor]], Tensor | None] | None" = None

    def __init__(self, graph: "Graph") -> None:
        self.graph = graph

    def run(self, inputs: "Sequence[Tensor]") -> "Sequence[Tensor]":
        """The outputs, in memory of their own. Writes to the inputs and to held memory are counted."""
        return interpret(self.graph, inputs)


def interpret(graph: "Graph", inputs: "Sequence[Tensor]") -> "Tensors":
    last_use = {x.storage: node for node in graph.nodes for x in node.inputs + node.outputs}
    for x in graph.outputs:
        last_use.pop(x.storage, None)
    places = Places(graph.held)
    places.bind(graph.inputs, inputs)
    for node in graph.nodes:
        places.run(node)
        for x in node.inputs + node.outputs:
            if last_use.get(x.storage) is node:
                places.places.pop(x.storage, None)
    return tuple([wrap(x.storage, x.layout, x.offset) for x in places.find(graph.outputs)])
