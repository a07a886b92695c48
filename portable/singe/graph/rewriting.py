"""The engine that every pass runs on.

It visits the nodes in order and offers each to the rules for its op. A rule says, in ordinary tensor code, what the
node's results equal. The ops that it calls become nodes in the old one's place, and are visited in their turn.
"""

from ..core.interception import Interceptor, intercepted
from ..core.tensor import Tensor, wrap
from ..ops.casting import CAST
from .ir import Node, alike, fresh, same, through

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.dispatch import Call, Op, Plan, Tensors
    from ..core.storage import Storage
    from .ir import Graph

    # Answers the results, or the nodes that are to take this one's place, or None to leave it.
    Rule = Callable[["Rewriter", Node], "Tensor | Tensors | list[Node] | None"]
    Rules = Sequence[tuple[str, Rule]]  # each for some ops' names, or for "elementwise" ones, or "*" for all


def rewrite(graph: "Graph", *tables: "Rules") -> None:
    """One sweep with all the rules, unless no node is offered to those of the first table."""
    names = {name for names, _ in tables[0] for name in names.split()}
    if any(not names.isdisjoint(_names_of(node.op)) for node in graph.nodes):
        Rewriter(graph, [rule for table in tables for rule in table]).run()


def _names_of(op: "Op") -> "tuple[str, ...]":
    return (op.name, "*", "elementwise") if op.elementwise else (op.name, "*")


class Rewriter(Interceptor):
    def __init__(self, graph: "Graph", rules: "Rules") -> None:
        super().__init__()
        self.plans = None if graph.is_generic else {}  # a plan's key would hash a symbol, and so fix it
        self.graph, self.rules = graph, [(set(names.split()), rule) for names, rule in rules]
        self.readers: "dict[Storage, dict[Node, set[int]]]" = {}  # each with its places among their operands
        self.mutated = {x.storage for node in graph.nodes if node.writes for x in node.outputs}
        self.escaping = {x.storage for x in graph.outputs}
        self.known: "dict[Any, Node]" = {}  # for rules to remember nodes by
        self._producers: "dict[Storage, Node]" = {}
        self._visited: "dict[Node, int]" = {}  # in order, each with its time
        self._written: "dict[Storage, int]" = {}  # when, most recently
        self._clock = 0
        self._emitted: "list[Node]" = []
        self._waiting = graph.nodes[::-1]
        self._rules_for: "dict[Any, list[Rule]]" = {}
        for node in graph.nodes:
            self._link(node)

    def run(self) -> None:
        with intercepted(self):
            while self._waiting:
                self._node = node = self._waiting.pop()
                if self._is_dead(node):
                    self._unlink(node)
                elif not self._rewrite(node):
                    self._keep(node)
        self.graph.nodes = list(self._visited)
        self.forget_plans()  # they refer back to this, and so would keep the graph until the next collection

    # What rules may ask

    def source(self, x: Tensor) -> "Node | None":
        """The node that made the buffer of `x`, if running it again now would give the same."""
        node = self._producers.get(x.storage)
        if node is None or node not in self._visited:
            return None
        time = self._visited[node]
        changed = self._written and any(self._written.get(each.storage, 0) > time for each in node.inputs + (x,))
        return None if changed else node

    def sole_source(self, x: Tensor) -> "Node | None":
        """Likewise, if `x` is its one result, and nothing else wants that."""
        node = self.source(x)
        return (
            node if node and not node.outputs[1:] and self.is_private(x) and len(self.readers[x.storage]) == 1 else None
        )

    def is_private(self, x: Tensor) -> bool:
        """Whether nobody could tell the buffer of `x` from another with the same values."""
        return x.storage not in self.mutated and x.storage not in self.escaping

    def time(self, node: Node) -> int:
        return self._visited[node]

    def is_waiting(self, node: Node) -> bool:
        return node is not self._node and node not in self._visited and not self._is_dead(node)

    def can_replace(self, old: Tensor, new: Tensor) -> bool:
        return self._redirections(old, new) is not None

    def replace(self, old: Tensor, new: Tensor) -> bool:
        """Have the readers of a whole buffer read `new` instead, if they all can."""
        redirections = self._redirections(old, new)
        for reader, place, view in redirections or ():
            reader.inputs = reader.inputs[:place] + (view,) + reader.inputs[place + 1 :]
            self.readers.setdefault(view.storage, {}).setdefault(reader, set()).add(place)
        if redirections is not None:
            self.readers.pop(old.storage, None)
        return redirections is not None

    def plan(self, call: "Call") -> "Plan":
        def emit(inputs: "Tensors") -> "Any":
            outputs = tuple(map(fresh, call.outputs))
            self._emitted.append(Node(call.op, inputs, call.attrs, outputs))
            return outputs if outputs[1:] else outputs[0]

        return emit

    # Bookkeeping

    def _rewrite(self, node: Node) -> bool:
        op = node.op
        if op not in self._rules_for:
            self._rules_for[op] = [rule for names, rule in self.rules if not names.isdisjoint(_names_of(op))]
        for rule in self._rules_for[op]:
            self._emitted = emitted = []
            answer = rule(self, node)
            if answer is None:
                continue
            if isinstance(answer, list):
                emitted += answer
            else:
                for old, new in zip(node.outputs, (answer,) if isinstance(answer, Tensor) else answer):
                    if not self.replace(old, new):
                        self._deliver(old, new, emitted)
            for each in emitted:
                self._link(each)
                if each.writes:
                    self.mutated.update([x.storage for x in each.outputs])
            self._waiting += emitted[::-1]
            self._unlink(node)
            return True
        return False

    def _deliver(self, old: Tensor, new: Tensor, emitted: "list[Node]") -> None:
        last = emitted[-1] if emitted else None
        if last and len(last.outputs) == 1 and same(last.outputs[0], new) and alike(new.layout, old.layout):
            last.outputs = (old,)
        else:
            emitted.append(Node(CAST, (new,), (old.dtype, old.shape), (old,)))

    def _redirections(self, old: Tensor, new: Tensor) -> "list[tuple[Node, int, Tensor]] | None":
        if not self.is_private(old) or new.storage in self.mutated:
            return None
        is_alike, found = alike(old.layout, new.layout), []
        for reader, places in self.readers.get(old.storage, {}).items():
            for place in places:
                x = reader.inputs[place]
                view = wrap(new.storage, x.layout, x.offset + new.offset) if is_alike else view_through(x, old, new)
                if view is None:
                    return None
                found.append((reader, place, view))
        return found

    def _keep(self, node: Node) -> None:
        self._clock += 1
        self._visited[node] = self._clock
        for x in node.outputs:
            if node.writes:
                self._written[x.storage] = self._clock
            else:
                self._producers[x.storage] = node

    def _link(self, node: Node) -> None:
        for place, x in enumerate(node.operands):
            self.readers.setdefault(x.storage, {}).setdefault(node, set()).add(place)

    def _is_dead(self, node: Node) -> bool:
        return not node.writes and not any(
            self.readers.get(x.storage) or x.storage in self.escaping for x in node.outputs
        )

    def _unlink(self, node: Node) -> None:
        """Forget a node, and then any that only it needed."""
        dying = [node]
        while dying:
            node = dying.pop()
            self._visited.pop(node, None)
            for storage in {x.storage for x in node.operands}:
                readers = self.readers.get(storage, {})
                readers.pop(node, None)
                producer = self._producers.get(storage)
                if not readers and producer in self._visited and self._is_dead(producer):
                    dying.append(producer)


def view_through(view: Tensor, whole: Tensor, other: Tensor) -> "Tensor | None":
    """`through`, with exactly the shape of `view`."""
    found = through(view, whole, other)
    return found if found is None or found.shape == view.shape else found.expand(view.shape)
