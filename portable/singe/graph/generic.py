"""Optimizing once for many sizes.

The passes run on symbolic sizes, as the captured function did, and whatever they ask about one becomes a guard. Any
other sizes that give the same answers need only be put into the optimized graph, which is far the smaller.
"""

from ..core.interception import Interceptor, intercepted
from ..core.tensor import wrap
from . import recognizing, simplifying
from .ir import Graph, Node, is_constant
from .passes import optimized
from .rewriting import rewrite
from .symbols import Algebra, Symbolic, is_symbolic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.storage import Storage
    from ..core.tensor import Tensor
    from .compiling import Options

    # From the numbers among a call's arguments, which may be symbolic, to the captured graph.
    Captured = Callable[[list[Any]], Graph | None]

_MOST_GENERICS = 4  # after which sizes evidently matter to the passes, and each is optimized for itself


class _Generic:
    def __init__(self, graph: Graph, algebra: Algebra) -> None:
        self.graph, self.solve = graph, algebra.solver(range(len(algebra.values)), algebra.guards)
        values = graph.inputs + graph.outputs + [x for node in graph.nodes for x in node.inputs + node.outputs]
        self.varying_layouts = {x.layout for x in values if is_symbolic(x)}
        self.varying_nodes = {node for node in graph.nodes if is_symbolic(node.attrs)}
        self.foldable: "set[str]" = set()  # the ops of nodes that follow from constants and sizes alone
        known: "set[Storage]" = set()
        for node in graph.nodes:
            if all(is_constant(x) or x.storage in known for x in node.inputs):
                self.foldable.add(node.op.name)
                known.update([x.storage for x in node.outputs])

    def graph_for(self, sizes: "list[Any]") -> "Graph | None":
        numbers = self.solve(sizes)
        if numbers is None:
            return None

        def definite(value: "Any") -> "Any":
            if type(value) is tuple:
                return tuple(map(definite, value))
            return numbers[value.index] if type(value) is Symbolic else value

        def tensors(values: "Sequence[Tensor]") -> "list[Tensor]":
            return [
                wrap(x.storage, layouts[x.layout], definite(x.offset)) if x.layout in layouts else x for x in values
            ]

        layouts = {old: old.restrided(definite(old.shape), definite(old.strides)) for old in self.varying_layouts}
        generic, nodes = self.graph, []
        for node in generic.nodes:
            attrs = definite(node.attrs) if node in self.varying_nodes else node.attrs
            nodes.append(Node(node.op, tuple(tensors(node.inputs)), attrs, tuple(tensors(node.outputs)), node.writes))
        graph = Graph(tensors(generic.inputs), nodes, tensors(generic.outputs), generic.held)
        graph.kept.append(generic)
        rewrite(graph, [(" ".join(self.foldable), simplifying.fold)], recognizing.UNMASKING)
        return graph


class Generics:
    """A capture's generic graphs. They have weights folded into them, and so last while those keep their `versions`."""

    def __init__(self, sizes: "list[int]", options: "Options") -> None:
        """`sizes` are the places among the numbers of those on which shapes depend."""
        self.sizes, self.options = sizes, options
        self.versions: "Any" = None
        self.known: "list[_Generic | None]" = []

    def graph_for(self, captured: "Captured", numbers: "list[Any]", versions: "Any") -> "Graph | None":
        """None for the first sizes, which may well be the only ones."""
        if versions != self.versions or not self.sizes:
            self.versions, self.known = versions, []
            if not (self.sizes and self.options.varies):
                return None
        sizes = [numbers[position] for position in self.sizes]
        for generic in self.known:
            graph = generic.graph_for(sizes) if generic else None
            if graph:
                return graph
        if len(self.known) >= _MOST_GENERICS:
            return None
        self.known.append(generic := self._optimized(captured, numbers))
        return generic.graph_for(sizes) if generic else None

    def _optimized(self, captured: "Captured", numbers: "list[Any]") -> "_Generic | None":
        algebra = Algebra()
        symbols = [algebra.symbol(n) if position in self.sizes else n for position, n in enumerate(numbers)]
        with intercepted(Interceptor()):  # under which making a layout fixes no symbol
            graph = captured(symbols)
            if graph:
                graph.is_generic = True
                optimized(graph, self.options.precision)
        algebra.is_open = False
        return _Generic(graph, algebra) if graph else None
