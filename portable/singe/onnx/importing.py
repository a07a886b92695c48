"""From a model's messages to a graph: functions are inlined, stored tensors are set apart, and values are renamed."""

from ..core.tensor import Tensor
from ..formats.decoding import Malformed, brief
from .functions import Functions, check_depth, key_of, opsets_of
from .graph import Graph, Node
from .host import SMALL, read
from .operators import OPSETS, find
from .tensors import is_readable, read_sparse, read_tensor
from .types import DTYPES, NARROW, Port, type_name
from .wire import contents, floats, integers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .sources import Source
    from .wire import Message

    Attributes = dict[str, tuple[Message, "_Scope"]]  # each with the scope whose names a graph in it can see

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
_GRAPH_ATTRIBUTES = ("body", "else_branch", "then_branch")


class _Scope:
    """The names that a graph or a function's body can see, and the attributes that the function was called with."""

    def __init__(
        self, outer: "_Scope | None", opsets: "dict[str, int]", attrs: "Attributes | None", depth: int
    ) -> None:
        check_depth(depth)
        self.outer, self.opsets, self.attrs, self.depth = outer, opsets, attrs, depth
        self.names = {"": ""}

    def find(self, name: str) -> str:
        if name in self.names:
            return self.names[name]
        if self.outer is None:
            raise Malformed(f"the value {brief(name)} is used, but nothing computes it")
        return self.outer.find(name)

    def bound(self, messages: "Sequence[Message]") -> "Attributes":
        """A node's attributes by name. One that refers to an attribute which the function lacks is left out."""
        found: "dict[str, Any]" = {}
        for each in messages:
            name, reference = each.get("name", ""), each.get("reference")
            if name in found:
                raise Malformed(f"the attribute {brief(name)} is given twice")
            if reference and self.attrs is None:
                raise Malformed(f"the attribute {brief(name)} is a reference, but not in the body of a function")
            found[name] = (self.attrs or {}).get(reference) if reference else (each, self)
        return {name: each for name, each in found.items() if each}


class Importer:
    """Reads a model's main `graph`, and takes stock of it on the way.

    What is read from a message is kept in it, as "value", to serve every call of the function that holds it.
    """

    def __init__(self, source: "Source", model: "Message") -> None:
        self.source, self.functions = source, Functions(model).by_key
        self.constants: "dict[str, Tensor]" = {}
        self.initializers: "list[str]" = []  # the constants that are not Constant nodes
        self.operators: "dict[str, int]" = {}
        self.unsupported: "set[str]" = set()
        self._narrow: "dict[str, int]" = {}  # the types of the constants that were widened to bytes
        self._small: "dict[Any, Message]" = {}
        self._taken = {""}
        self.graph = self._graph(model["graph"], _Scope(None, opsets_of(model), None, 0))

    def _define(self, scope: _Scope, name: str) -> str:
        if name:
            if name in scope.names:
                raise Malformed(f"the value {brief(name)} is defined twice")
            unique = name[:200] + "#" + str(len(self._taken)) if name in self._taken else name
            while unique in self._taken:
                unique += "#"
            self._taken.add(unique)
            scope.names[name] = unique
        return scope.names[name]

    def _graph(self, graph: "Message", scope: _Scope) -> Graph:
        for message in graph.get("initializers", []) + graph.get("sparse", []):
            name = self._define(scope, _name(message.get("values", message), "an initializer"))
            if self._store(name, message):
                self.initializers.append(name)
        declared = [_name(each, "an input") for each in graph.get("inputs", ())]
        inputs = [self._define(scope, name) for name in [name for name in declared if name not in scope.names]]
        nodes = self._nodes(graph, scope)
        outputs = [scope.find(_name(each, "an output")) for each in graph.get("outputs", ())]
        if "" in outputs:
            raise Malformed("an output of a subgraph is an input that its function was not given")
        return Graph(inputs, nodes, outputs, [Port(each) for each in graph.get("outputs", ())])

    def _store(self, name: str, message: "Message") -> bool:
        x, code = self._tensor(message), message.get("values", message).get("type")
        if x is not None:
            self.constants[name] = x
            if code in NARROW:
                self._narrow[name] = code
        return x is not None

    def _tensor(self, message: "Message") -> "Tensor | None":
        code = message.get("values", message).get("type", 0)
        if not is_readable(code):
            self.unsupported.add(f"type tensor({type_name(code)})")
        elif "value" not in message:
            message["value"] = (read_sparse if "values" in message else read_tensor)(self.source, message)
        return message.get("value")

    def _nodes(self, body: "Message", scope: _Scope) -> "list[Node]":
        messages = body.get("nodes", ())
        results = [[self._define(scope, name) for name in each.get("outputs", ())] for each in messages]
        nodes = []
        for message, outputs in zip(messages, results):
            inputs = [scope.find(name) for name in message.get("inputs", ())]
            attributes = scope.bound(message["attributes"]) if "attributes" in message else {}
            key = key_of(message, "operator")
            if key in self.functions:
                nodes += self._inlined(self.functions[key], inputs, outputs, attributes, scope)
                continue
            domain, kind = key[0], key[0] + "." + key[1] if key[0] else key[1]
            if not domain and domain not in scope.opsets:
                raise Malformed(f"truncated, or malformed: it uses {brief(kind)} but names no opset for it")
            self.operators[kind] = self.operators.get(kind, 0) + 1
            if kind == "Constant":
                self._constant(outputs, [each for each, _ in attributes.values()])
                continue
            attrs = {name: self._attribute(each, owner, scope.depth) for name, (each, owner) in attributes.items()}
            nodes.append(Node(kind, inputs, outputs, attrs, scope.opsets.get(domain, 1), message.get("name", "")))
            self._note_faults(nodes[-1], domain)
        return nodes

    def _constant(self, outputs: "list[str]", attributes: "list[Message]") -> None:
        if len(attributes) != 1 or len(outputs) != 1 or not outputs[0]:
            raise Malformed(f"the Constant node for {brief(outputs)} must have one attribute and one output")
        message, field = attributes[0], _field_of(attributes[0])
        if field in ("tensor", "sparse"):
            self._store(outputs[0], self._first_like(message.get(field, {})))
        elif field in ("int", "ints", "float", "floats"):
            if "constant" not in message:
                message["constant"] = find("Constant").run(**{"value_" + field: self._plain(message, field)})
            self.constants[outputs[0]] = message["constant"]
        else:
            self.unsupported.add(f"Constant of {field or 'an unknown type'}")

    def _first_like(self, tensor: "Message") -> "Message":
        """Exporters repeat small constants. As one tensor they are read once, and what follows from them is shared."""
        start, end = tensor.get("raw", (0, 0))
        if not 0 < end - start <= SMALL or "location" in tensor:
            return tensor
        key = [bytes(contents(self.source.data, tensor.get(field))) for field in ("raw", "shape")]
        return self._small.setdefault((tensor.get("type"), key[0], key[1]), tensor)

    def _inlined(
        self, function: "Message", inputs: "list[str]", outputs: "list[str]", attrs: "Attributes", caller: _Scope
    ) -> "list[Node]":
        formal, results = function.get("inputs", ()), function.get("outputs", ())
        if any(inputs[len(formal) :] + outputs[len(results) :]):
            raise Malformed(f"a call of {brief(function.get('name'))} has more inputs or outputs than that function")
        scope = _Scope(None, opsets_of(function), None, caller.depth + 1)
        if "" in caller.opsets:  # some writers leave it out of a function
            scope.opsets.setdefault("", caller.opsets[""])
        scope.attrs = _Scope(scope, scope.opsets, None, scope.depth).bound(function.get("defaults", ()))
        scope.attrs.update(attrs)
        for name, given in zip(formal, inputs + [""] * len(formal)):
            if name in scope.names:
                raise Malformed(f"the inputs of {brief(function.get('name'))} need a name each")
            scope.names[name] = given
        nodes = self._nodes(function, scope)
        for inner, outer in zip(results, outputs):
            nodes.append(Node("Identity", [scope.find(inner)], [outer], {}, 1, ""))
        return nodes

    def _attribute(self, message: "Message", scope: _Scope, depth: int) -> "Any":
        if "value" not in message:
            field = _field_of(message)
            if field == "graph":
                return self._graph(message.get(field, {}), _Scope(scope, scope.opsets, scope.attrs, depth + 1))
            message["value"] = field and self._plain(message, field)
        return message["value"]

    def _plain(self, message: "Message", field: str) -> "Any":
        data, value = self.source.data, message.get(field)
        if field in ("tensor", "sparse"):
            x = self._tensor(value or {})
            return read(x) if x is not None and x.size <= SMALL else x
        if field in ("string", "strings"):
            spans = value or () if field == "strings" else [value]
            texts = ["".join(map(chr, contents(data, span))) for span in spans]  # operators know only ASCII words
            return texts if field == "strings" else texts[0]
        if field in ("float", "floats"):
            numbers = floats(contents(data, value))
            return numbers if field == "floats" else numbers[0] if numbers else 0.0
        return list(integers(contents(data, value))) if field == "ints" else value or 0

    def _note_faults(self, node: Node, domain: str) -> None:
        operator, attrs = find(node.kind), node.attrs
        if operator is None:
            self.unsupported.add(node.kind)
            return
        faults = [f"{node.kind} with {fault}" for fault in operator.faults(node.inputs, attrs)]
        faults += [f"{node.kind} with a graph as {name}" for name in node.graphs if name not in _GRAPH_ATTRIBUTES]
        if any(isinstance(value, Tensor) for value in attrs.values()):
            raise Malformed(f"an attribute of {brief(node.kind)} has more than {SMALL} elements")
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


def _name(message: "Message", what: str) -> str:
    name: str = message.get("name", "")
    if not name:
        raise Malformed(f"{what} of the graph has no name")
    return name


def _field_of(attribute: "Message") -> "str | None":
    """Where its value is. The first models declared no type, and writers may leave out a value that is zero."""
    present = [field for field in _ATTRIBUTE_FIELDS.values() if field in attribute]
    field = present[0] if present and not attribute.get("type") else _ATTRIBUTE_FIELDS.get(attribute.get("type", 0))
    if present not in ([], [field]):
        raise Malformed(f"the attribute {brief(attribute.get('name', ''))} has a value that is not of its type")
    return field
