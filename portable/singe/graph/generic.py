"""Optimizing once for many sizes.

The passes run on symbolic sizes, as the captured function did, and whatever they ask about one becomes a guard. Any
other sizes that give the same answers need only be put into the optimized graph, which is far the smaller.
"""

from ..core.interception import Interceptor, intercepted
from . import recognizing, simplifying
from .ir import is_constant
from .passes import optimized
from .recorder import specialized
from .rewriting import rewrite
from .symbols import Algebra

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .ir import Graph

    # From the numbers among a call's arguments, which may be symbolic, to the captured graph.
    Captured = Callable[[list[Any]], Graph | None]

_MOST_GENERICS = 4  # after which sizes evidently matter to the passes, and each is optimized for itself


class _Generic:
    def __init__(self, captured: "Captured", numbers: "list[Any]", sizes: "list[int]", precision: "str | None") -> None:
        algebra = Algebra()
        symbols = [algebra.symbol(n) if position in sizes else n for position, n in enumerate(numbers)]
        with intercepted(Interceptor()):  # under which making a layout fixes no symbol
            self.graph = captured(symbols)
            if self.graph:
                self.graph.is_generic = True
                optimized(self.graph, precision)
        algebra.is_open = False
        self.sizes, self.solve = sizes, algebra.solver(range(len(algebra.values)), algebra.guards)

    def graph_for(self, numbers: "list[Any]") -> "Graph | None":
        values = self.solve([numbers[position] for position in self.sizes])
        if values is None or self.graph is None:
            return None
        graph = specialized(self.graph, lambda number: values[number.index])
        if any(all(map(is_constant, node.inputs)) for node in graph.nodes):
            rewrite(graph, simplifying.FOLDING, recognizing.UNMASKING)
        return graph


class Generics:
    """A capture's generic graphs. They have weights folded into them, and so last while those keep their `versions`."""

    def __init__(self, sizes: "list[int]", precision: "str | None") -> None:
        """`sizes` are the places among the numbers of those on which shapes depend."""
        self.sizes, self.precision = sizes, precision
        self.versions: "Any" = None
        self.known: "list[_Generic]" = []

    def graph_for(self, captured: "Captured", numbers: "list[Any]", versions: "Any") -> "Graph | None":
        """None for the first sizes, which may well be the only ones."""
        if versions != self.versions or not self.sizes:
            self.versions, self.known = versions, []
            return None
        for generic in self.known:
            graph = generic.graph_for(numbers)
            if graph:
                return graph
        if len(self.known) >= _MOST_GENERICS:
            return None
        self.known.append(_Generic(captured, numbers, self.sizes, self.precision))
        return self.known[-1].graph_for(numbers)
