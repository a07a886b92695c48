"""Nodes and graphs, in which each value has a name that no other has in any scope."""

from ..formats.decoding import Malformed, brief

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .types import Port


class Node:
    """A call of an operator. An input or output that is left out has the name ""."""

    def __init__(
        self, kind: str, inputs: "list[str]", outputs: "list[str]", attrs: "dict[str, Any]", opset: int, name: str
    ) -> None:
        self.kind, self.inputs, self.outputs = kind, inputs, outputs
        self.attrs, self.opset, self.name = attrs, opset, name
        self.graphs = {key: value for key, value in attrs.items() if isinstance(value, Graph)}
        self.uses = [name for name in inputs if name] + [name for each in self.graphs.values() for name in each.free]


class Graph:
    """Nodes in an order in which they can run, with a port for each output.

    `free` names what they use of outer graphs and of the constants.
    """

    def __init__(
        self, inputs: "list[str]", nodes: "list[Node]", outputs: "list[str]", ports: "Sequence[Port]" = ()
    ) -> None:
        self.inputs, self.outputs, self.ports = inputs, outputs, ports
        self.nodes: "list[Node]" = []
        needed = set(outputs)
        for node in reversed(_ordered(nodes)):
            if any(name in needed for name in node.outputs if name):
                self.nodes.append(node)
                needed.update(node.uses)
        self.nodes.reverse()
        self.free: "list[str]" = sorted(needed - set(inputs) - {name for node in self.nodes for name in node.outputs})


def _ordered(nodes: "list[Node]") -> "list[Node]":
    """The standard asks for this order, but ONNX Runtime does not, and so some tools ignore it."""
    pending = {name for node in nodes for name in node.outputs if name}
    waiting: "dict[str, list[Node]]" = {}
    unmet: "dict[int, int]" = {}
    ordered = []
    for node in nodes:
        missing = pending.intersection(node.uses)
        unmet[id(node)] = len(missing)
        for name in missing:
            waiting.setdefault(name, []).append(node)
        ready = [] if missing else [node]
        while ready:
            ordered.append(ready.pop())
            for name in ordered[-1].outputs:
                pending.discard(name)
                for user in waiting.pop(name, ()):
                    unmet[id(user)] -= 1
                    if not unmet[id(user)]:
                        ready.append(user)
    if waiting:
        raise Malformed(f"the graph has a cycle, on which {brief(min(waiting))} depends")
    return ordered
