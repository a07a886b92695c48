"""Finding the integer products that quantizers spell out as several nodes."""

from ..core.dtypes import float32
from .graph import Graph, Node
from .operators import MICROSOFT
from .operators.quantized import is_wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .plan import Constants

_PRODUCT = MICROSOFT + "MatMulIntegerToFloat"  # a, b, their scales, their zero points, and a bias


def with_integer_products(graph: Graph, constants: "Constants") -> "list[Node]":
    """The graph's nodes with each pattern replaced at its last node. Those that nothing needs any more are dropped."""
    matcher = _Matcher(graph, constants)
    nodes = [new for node in graph.nodes for new in matcher.rewritten(node)]
    return Graph(graph.inputs, nodes, graph.outputs).nodes


class _Matcher:
    def __init__(self, graph: Graph, constants: "Constants") -> None:
        self.constants, self.is_zero, self.frozen = constants.tensors, constants.is_zero, constants.frozen
        self.makers: "dict[str, Node]" = {}
        self.users: "dict[str, int]" = {}
        for name in graph.outputs + [name for node in graph.nodes for name in node.uses]:
            self.users[name] = self.users.get(name, 0) + 1
        self.names = set(list(self.users) + graph.inputs + [name for node in graph.nodes for name in node.outputs])
        self.rules = {"Mul": self.scaled, "Add": self.biased, "MatMul": self.decoded, "Gemm": self.decoded}
        self.rules.update({"Conv": self.convolved, "Gather": self.looked_up})
        self.rules.update({"ConvInteger": self.centred, "QLinearConv": self.centred})

    def rewritten(self, node: Node) -> "list[Node]":
        rule = self.rules.get(node.kind)
        nodes: "list[Node]" = (rule and len(node.inputs) > 1 and len(node.outputs) == 1 and rule(node)) or [node]
        for each in nodes:
            self.makers.update({name: each for name in each.outputs if name})
        return nodes

    def made_by(self, name: str, kind: str, shared: bool = False) -> "Any":
        """The node of this kind that computes `name`, which unless `shared` nothing else may use."""
        node = self.makers.get(name)
        return node if node and node.kind == kind and node.inputs and (shared or self.users.get(name) == 1) else None

    def is_scalar(self, name: str) -> bool:
        if name in self.constants:
            return self.constants[name].size == 1 and self.constants[name].ndim < 2
        maker = self.made_by(name, "DynamicQuantizeLinear", True)
        return maker is not None and name in maker.outputs[1:]

    def is_row(self, name: str, weight: str) -> bool:
        """Whether `name` is a constant with one number for each column of a constant matrix."""
        known = name in self.constants and weight in self.constants and self.constants[weight].ndim == 2
        return known and self.constants[name].shape == self.constants[weight].shape[1:]

    def unless_zero(self, name: str) -> str:
        return "" if self.is_zero(name) else name

    def scaled(self, node: Node) -> "Any":
        """MatMulInteger, Cast, and Mul by the product of two scales."""
        for sums, factor in (node.inputs[:2], node.inputs[1::-1]):
            cast, scales = self.made_by(sums, "Cast"), self.made_by(factor, "Mul", True)
            product = cast and cast.attrs.get("to") == 1 and self.made_by(cast.inputs[0], "MatMulInteger")
            if not (product and scales and len(scales.inputs) == 2):
                continue
            for first, second in (scales.inputs, scales.inputs[1::-1]):
                a, b, a_zero, b_zero = (product.inputs + ["", ""])[:4]
                if self.is_scalar(first) and (self.is_scalar(second) or self.is_row(second, b)):
                    return [_like(node, _PRODUCT, [a, b, first, second, a_zero, self.unless_zero(b_zero), ""])]
        return None

    def biased(self, node: Node) -> "Any":
        for y, bias in (node.inputs[:2], node.inputs[1::-1]):
            product = self.made_by(y, _PRODUCT)
            if product and not any(product.inputs[6:]) and self.is_row(bias, product.inputs[1]):
                return [_like(node, _PRODUCT, (product.inputs + ["", ""])[:6] + [bias])]
        return None

    def factors(self, node: Node, axis: int) -> "list[str] | None":
        """The codes, scales and zero points of two inputs that DequantizeLinear makes of bytes, if they suit.

        The first has one scale. The second is a constant, and may have one for each position along `axis`.
        """
        left, right = [self.made_by(name, "DequantizeLinear", True) for name in node.inputs[:2]]
        if not (left and right) or any(each.attrs.get("output_dtype") for each in (left, right)):
            return None
        (a, a_scale, a_zero), (b, b_scale, b_zero) = [(each.inputs + ["", ""])[:3] for each in (left, right)]
        if not all(name in self.constants and self.constants[name].dtype.itemsize == 1 for name in (a_zero, b)):
            return None
        shape = self.constants[b].shape
        by_position = b_scale in self.constants and self.constants[b_scale].shape == shape[axis : axis + 1]
        by_position = by_position and right.attrs.get("axis", 1) in (axis, axis - len(shape))
        suits = self.is_scalar(a_scale) and (by_position or self.is_scalar(b_scale))
        return [a, b, a_scale, b_scale, a_zero, b_zero] if suits else None

    def convolved(self, node: Node) -> "Any":
        """What follows the sums is elementwise, and so joins the activation and the next QuantizeLinear in one pass."""
        found, bias = self.factors(node, 0), "".join(node.inputs[2:3])
        if not found:
            return None
        a, b, a_scale, b_scale, a_zero, b_zero = found
        shape, scales = self.constants[b].shape, self.constants.get(b_scale)
        if not is_wide(shape, node.attrs) or scales is None or scales.dtype is not float32:
            return None
        self.frozen.update((a_scale, b_scale))
        sums, scale, scaled, shift = [self.beside(node, role) for role in ("sums", "scale", "scaled", "shift")]
        nodes = [
            _like(node, "ConvInteger", [a, b, a_zero, self.unless_zero(b_zero)], sums, node.attrs),
            _like(node, "Mul", [a_scale, b_scale], scale),
            _like(node, "DequantizeLinear", [sums, scale], scaled if bias else ""),
        ]
        if bias:
            nodes.append(_like(node, "Unsqueeze", [bias], shift, {"axes": list(range(1, len(shape) - 1))}))
            nodes.append(_like(node, "Add", [scaled, shift]))
        return nodes

    def decoded(self, node: Node) -> "Any":
        """The product of two DequantizeLinear."""
        attrs, bias = node.attrs, "".join(node.inputs[2:3])
        if attrs.get("transA") or attrs.get("alpha", 1) != 1 or attrs.get("beta", 1) != 1:
            return None
        columns = 0 if attrs.get("transB") else 1
        found = self.factors(node, columns)
        if not found or self.constants[found[1]].ndim != 2:
            return None
        nodes, inputs, b = [], found[:5] + [self.unless_zero(found[5])], found[1]
        if not columns:
            inputs[1] = self.beside(node, "weight")
            nodes.append(_like(node, "Transpose", [b], inputs[1]))
        sums = bias and self.beside(node, "sums")
        nodes.append(_like(node, _PRODUCT, inputs, sums))
        return nodes + ([_like(node, "Add", [sums, bias])] if bias else [])

    def centred(self, node: Node) -> "Any":
        """Filters whose zero point is zero need no sums of the input."""
        inputs, position = list(node.inputs), 3 if node.kind == "ConvInteger" else 5
        inputs[position : position + 1] = [self.unless_zero(name) for name in inputs[position : position + 1]]
        return [_like(node, node.kind, inputs, "", node.attrs)]

    def looked_up(self, node: Node) -> "Any":
        """Rows of a table with one scale are decoded after they are picked."""
        table = self.made_by(node.inputs[0], "DequantizeLinear", True)
        if not (table and len(table.inputs) > 1 and self.is_scalar(table.inputs[1])):
            return None
        codes = self.beside(node, "codes")
        picking = Node("Gather", [table.inputs[0], node.inputs[1]], [codes], node.attrs, node.opset, node.name)
        return [
            picking,
            Node(table.kind, [codes] + table.inputs[1:], node.outputs, table.attrs, table.opset, table.name),
        ]

    def beside(self, node: Node, role: str) -> str:
        """A name for a new value."""
        name = f"{node.outputs[0]}/{role}"
        while name in self.names or name in self.constants:
            name += "#"
        self.names.add(name)
        return name


def _like(node: Node, kind: str, inputs: "list[str]", output: str = "", attrs: "Any" = None) -> Node:
    return Node(kind, inputs, [output] if output else node.outputs, attrs or {}, node.opset, node.name)
