"""The recorded graph. Nodes point only towards their inputs, so a graph is freed with its last result."""

from ..core.compat import thread_id
from ..core.tensor import view_of, wrap
from .keeper import guard, keepers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.dispatch import Attrs, Layouts, Op
    from ..core.rules import Backward
    from ..core.tensor import Tensor
    from .keeper import Kept


# The names of a leaf's node. It outlasts freezing, so that the leaf keeps its gradient and its place in graphs.
LEAF, FROZEN = "leaf", "frozen leaf"


class Edge:
    """Where a tensor came from: one result of a node. It is the `context` of a tensor that requires gradients."""

    __slots__ = ("index", "node", "origin")

    def __init__(self, node: "Node", index: int = 0, origin: "Edge | None" = None) -> None:
        self.node = node
        self.index = index
        self.origin = origin  # for a view, the edge that its base had when the view was taken


class Node:
    """One recorded call.

    `edges` has an edge for each input that requires a gradient, and None for the others. `saved` holds the
    tensors that `backward` needs. `kept` has the gradients that users asked for, by result.
    """

    __slots__ = ("backward", "edges", "kept", "name", "results", "saved")

    def __init__(
        self, name: str, backward: "Backward | None", edges: "Sequence[Edge | None]", results: "Layouts"
    ) -> None:
        self.name = name
        self.backward = backward
        self.edges = edges
        self.results = results
        self.saved: "list[tuple[int, Kept | Callable[[], Kept]]] | None" = []
        self.kept: "dict[int, Tensor | None] | None" = None

    def save(self, position: int, x: "Tensor") -> None:
        """Keep an untracked tensor, known by its position among the inputs and then the results, or else negative."""
        assert self.saved is not None
        shared = x.storage.shared  # then its version says nothing
        alias = x.clone() if shared else wrap(x.storage, x.layout, x.offset)
        if alias.layout.mode and not shared:
            alias.context = x.context
        keeper = keepers.get(thread_id()) if keepers else None
        self.saved.append((position, keeper.keep(alias) if keeper and not shared else guard(alias)))

    def recall(self, attach: "Callable[[Tensor, Edge], Any] | None") -> "dict[int, Tensor]":
        """The saved tensors. With `attach` they get their history back, for a derivative of higher order."""
        if self.saved is None:
            raise RuntimeError(
                f"backward: the tensors that {self.name} saved were freed by an earlier backward; "
                "pass retain_graph=True to that one"
            )
        tensors = {}
        for position, held in self.saved:
            x, version, witness = held if isinstance(held, tuple) else held()
            if witness:
                x = wrap(witness[0], x.layout, x.offset)
            elif x.storage.version != version:
                raise RuntimeError(
                    f"backward: a tensor of shape {x.shape} that {self.name} saved has since been changed in place"
                )
            if attach and position >= 0:
                count = len(self.edges)
                edge = self.edges[position] if position < count else Edge(self, position - count)
                if edge and x.dtype.is_floating_point:
                    x = attach(wrap(x.storage, x.layout, x.offset), edge)
            tensors[position] = x
        return tensors


class Patch:
    """A gradient that is zero outside one view. Adding it up takes time in the view's size, not the whole's."""

    def __init__(self, view: "Op", attrs: "Attrs", values: "Tensor") -> None:
        self.view, self.attrs, self.values = view, attrs, values

    def add_to(self, total: "Tensor") -> None:
        view_of(total, *self.view.infer((total.layout,), *self.attrs)).add_(self.values)


def leaf(x: "Tensor", name: str = LEAF) -> Edge:
    """The start of a history: a node with no inputs, which keeps its gradient."""
    node = Node(name, None, (), (x.layout,))
    node.kept = {}
    return Edge(node)
