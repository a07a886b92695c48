"""From a model's messages to a graph: functions are inlined, stored tensors are set apart, and each value gets a name
that no other has in any scope."""

from ..formats.decoding import Malformed, brief
from .host import read
from .operators import OPSETS, find
from .tensors import is_readable, read_sparse, read_tensor
from .types import DTYPES, NARROW, Port, type_name
from .wire import floats, integers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ..core.tensor import Tensor
    from .sources import Source
    from .wire import Message

MAX_NODES = 1_000_000  # with every function inlined
MAX_NESTING = 32  # of functions and subgraphs within each other

_ATTRIBUTE_FIELDS = {1: "float", 2: "int", 3: "string", 4: "tensor", 5: "graph", 6: "floats", 7: "ints", 8: "strings"}
_ATTRIBUTE_FIELDS[11] = "sparse"
# In older opsets these mean something else, though their attributes need not show it.
_CHANGED_BY_7 = (
    "BatchNormalization",
    "Concat",
    "Dropout",
    "GlobalLpPool",
    "LpPool",
    "PRelu",
    "Selu",
    "Tile",
    "Upsample",
)
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")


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


def _domain(message: "Message") -> str:
    domain: str = message.get("domain", "")
    return "" if domain == "ai.onnx" else domain


def opsets_of(message: "Message") -> "dict[str, int]":
    return {_domain(each): each.get("version", 0) for each in message.get("opsets", ())}


def _key(message: "Message", name: str) -> "tuple[str, str, str]":
    return _domain(message), message.get(name, ""), message.get("overload", "")


class _Scope:
    """The names that a graph or a function's body can see, and the attributes that the function was called with."""

    def __init__(self, outer: "_Scope | None", opsets: "dict[str, int]", attrs: "dict[str, Any]", depth: int) -> None:
        if depth > MAX_NESTING:
            raise Malformed(f"functions and subgraphs are nested more than {MAX_NESTING} deep")
        self.outer, self.opsets, self.attrs, self.depth = outer, opsets, attrs, depth
        self.names = {"": ""}

    def find(self, name: str) -> str:
        if name in self.names:
            return self.names[name]
        if self.outer is None:
            raise Malformed(f"the value {brief(name)} is used, but nothing computes it")
        return self.outer.find(name)


class Importer:
    """Reads a model's main `graph`, and takes stock of it on the way."""

    def __init__(self, source: "Source", model: "Message") -> None:
        self.source = source
        self.functions = {_key(each, "name"): each for each in model.get("functions", ())}
        self.constants: "dict[str, Tensor]" = {}
        self.initializers: "list[str]" = []  # the constants that are not Constant nodes
        self.operators: "dict[str, int]" = {}
        self.unsupported: "set[str]" = set()
        self._narrow: "dict[str, int]" = {}  # the types of the constants that were widened to bytes
        self._taken = {""}
        self._sizes: "dict[tuple[str, str, str], int]" = {}
        self._room = MAX_NODES
        self._check_room(self._size(model["graph"], 0))
        self.graph = self._graph(model["graph"], _Scope(None, opsets_of(model), {}, 0))

    def _size(self, body: "Message", depth: int) -> int:
        """How many nodes inlining will make, which can be exponential in the size of the file."""
        _Scope(None, {}, {}, depth)
        size = 0
        for node in body.get("nodes", ()) if self.functions else ():
            key = _key(node, "operator")
            if key in self.functions and key not in self._sizes:
                self._sizes[key] = self._size(self.functions[key], depth + 1)
            graphs = [each["graph"] for each in node.get("attributes", ()) if "graph" in each]
            size += 1 + self._sizes.get(key, 0) + sum([self._size(graph, depth + 1) for graph in graphs])
        return size

    def _check_room(self, count: int) -> None:
        if count > self._room:
            raise Malformed(f"with its functions inlined, it has more than {MAX_NODES} nodes")

    def _define(self, scope: _Scope, name: str) -> str:
        if name:
            if name in scope.names:
                raise Malformed(f"the value {brief(name)} is defined twice")
            unique = name
            while unique in self._taken:
                unique += f"#{len(self._taken)}"
            self._taken.add(unique)
            scope.names[name] = unique
        return scope.names[name]

    def _graph(self, graph: "Message", scope: _Scope) -> Graph:
        stored = [(each, each) for each in graph.get("initializers", ())]
        for message, values in stored + [(each, each.get("values", {})) for each in graph.get("sparse", ())]:
            name = self._define(scope, values.get("name", ""))
            if self._store(name, message):
                self.initializers.append(name)
        declared = [each.get("name", "") for each in graph.get("inputs", ())]
        inputs = [self._define(scope, name) for name in declared if name not in scope.names]
        nodes = self._nodes(graph, scope)
        outputs = [scope.find(each.get("name", "")) for each in graph.get("outputs", ())]
        if "" in outputs:
            raise Malformed("an output of the graph has no name")
        return Graph(inputs, nodes, outputs, [Port(each) for each in graph.get("outputs", ())])

    def _store(self, name: str, message: "Message") -> bool:
        x = self._tensor(message)
        if x is not None:
            self.constants[name] = x
            if message.get("type") in NARROW:
                self._narrow[name] = message["type"]
        return x is not None

    def _tensor(self, message: "Message") -> "Tensor | None":
        code = message.get("values", message).get("type", 0)
        if is_readable(code):
            return (read_sparse if "values" in message else read_tensor)(self.source, message)
        self.unsupported.add(f"type tensor({type_name(code)})")
        return None

    def _nodes(self, body: "Message", scope: _Scope) -> "list[Node]":
        messages = body.get("nodes", ())
        self._check_room(len(messages))
        self._room -= len(messages)
        results = [[self._define(scope, name) for name in each.get("outputs", ())] for each in messages]
        nodes = []
        for message, outputs in zip(messages, results):
            inputs = [scope.find(name) for name in message.get("inputs", ())]
            attributes = {}
            for each in message.get("attributes", ()):
                bound = scope.attrs.get(each["reference"]) if each.get("reference") else (each, scope)
                if bound:
                    attributes[each.get("name", "")] = bound
            key = _key(message, "operator")
            if key in self.functions:
                nodes += self._inlined(self.functions[key], inputs, outputs, attributes, scope)
                continue
            domain, kind = key[0], key[0] + "." + key[1] if key[0] else key[1]
            if not domain and domain not in scope.opsets:
                raise Malformed(f"truncated, or malformed: it uses {brief(kind)} but names no opset for it")
            self.operators[kind] = self.operators.get(kind, 0) + 1
            stored = attributes.get("value") or attributes.get("sparse_value")
            if kind == "Constant" and stored and outputs:
                self._store(outputs[0], stored[0].get("tensor") or stored[0].get("sparse", {}))
                continue
            attrs = {name: self._attribute(each, owner, scope.depth) for name, (each, owner) in attributes.items()}
            node = Node(kind, inputs, outputs, attrs, scope.opsets.get(domain, 1), message.get("name", ""))
            if self._runs(node, domain) and kind == "Constant" and outputs:
                self.constants[outputs[0]] = find(kind).run(**attrs)
            else:
                nodes.append(node)
        return nodes

    def _inlined(
        self, function: "Message", inputs: "list[str]", outputs: "list[str]", attrs: "dict[str, Any]", caller: _Scope
    ) -> "list[Node]":
        scope = _Scope(None, dict(caller.opsets), {}, caller.depth + 1)
        scope.opsets.update(opsets_of(function))
        scope.attrs.update({each.get("name"): (each, scope) for each in function.get("defaults", ())})
        scope.attrs.update(attrs)
        formal = function.get("inputs", ())
        scope.names.update(zip(formal, inputs + [""] * len(formal)))
        nodes = self._nodes(function, scope)
        for inner, outer in zip(function.get("outputs", ()), outputs):
            nodes.append(Node("Identity", [scope.find(inner)], [outer], {}, 1, ""))
        return nodes

    def _attribute(self, message: "Message", scope: _Scope, depth: int) -> "Any":
        present: "Sequence[str]" = [field for field in _ATTRIBUTE_FIELDS.values() if field in message]
        field, data = present[0] if present else _ATTRIBUTE_FIELDS.get(message.get("type", 0)), self.source.data
        if field == "int":
            return message.get(field, 0)
        if field == "float":
            return (floats(data, [message.get(field, (0, 0))]) or [0.0])[0]
        if field in ("ints", "floats"):
            return (integers if field == "ints" else floats)(data, message.get(field, ()))
        if field in ("string", "strings"):
            spans = message.get(field, ()) if field == "strings" else [message.get(field, (0, 0))]
            texts = ["".join(map(chr, data[start:end])) for start, end in spans]  # operators know only ASCII words
            return texts if field == "strings" else texts[0]
        if field == "graph":
            return self._graph(message.get(field, {}), _Scope(scope, scope.opsets, scope.attrs, depth + 1))
        x = self._tensor(message.get(field, {})) if field else None
        return None if x is None else read(x)

    def _runs(self, node: Node, domain: str) -> bool:
        """Whether the node is supported. If not, the reason is noted."""
        operator, attrs = find(node.kind), node.attrs
        if operator is None:
            self.unsupported.add(node.kind)
            return False
        faults = [f"{node.kind} with {fault}" for fault in operator.faults(node.inputs, attrs)]
        quantizes = node.kind.split(".")[-1] == "QuantizeLinear"
        if not domain and node.opset > OPSETS[1]:
            faults.append(f"opset {node.opset}")
        if node.opset < OPSETS[0] and node.kind in _CHANGED_BY_7:
            faults.append(f"{node.kind} of opset {node.opset}")
        if node.kind.endswith("GatherBlockQuantized") and node.inputs:
            attrs["narrow"] = self._narrow.get(node.inputs[0], 0)
        if quantizes and node.inputs[2:] and node.inputs[2] in self._narrow:
            attrs["output_dtype"] = self._narrow[node.inputs[2]]
        for name in _TYPE_ATTRIBUTES:
            code = attrs.get(name, 0)
            known = type(code) is int and (code in DTYPES or (code in NARROW and quantizes))
            if code and not known:
                faults.append(f"{node.kind} to {type_name(code)}")
        self.unsupported.update(faults)
        return not faults
