"""Graphs.

A graph's values are ordinary tensors. Those over a `Buffer` have no data yet, and all others are constants. So a
view is no node, just another layout over the same buffer, and a chain of views costs nothing.
"""

from ..core.dispatch import OPS, Op
from ..core.storage import Derived, Storage
from ..core.strides import coalesce, memory_order, picked, stretched
from ..core.tensor import wrap
from .symbols import settled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    from ..core.dispatch import Attrs, Tensors
    from ..core.layout import Layout
    from ..core.tensor import Tensor


class Buffer(Storage):
    """Memory that exists only while the graph runs."""

    def __init__(self, nbytes: int) -> None:
        self.nbytes = nbytes

    def forms(self) -> Derived:
        return Derived(0)


# Makes a buffer for later nodes to fill. It never reaches a backend, so it is left out of the table of ops.
BLANK = Op("blank", lambda layouts, layout: layout)
del OPS[BLANK.name]


def fresh(layout: "Layout") -> "Tensor":
    return wrap(Buffer(layout.nbytes), layout)


def is_constant(x: "Tensor") -> bool:
    return not isinstance(x.storage, Buffer)


class Node:
    """A call. Each output is the whole of a new buffer, unless the node `writes` to views of old ones."""

    __slots__ = ("attrs", "inputs", "op", "outputs", "writes")

    def __init__(self, op: Op, inputs: "Tensors", attrs: "Attrs", outputs: "Tensors", writes: bool = False) -> None:
        self.op = op
        self.inputs = inputs
        self.attrs = attrs
        self.outputs = outputs
        self.writes = writes

    @property
    def operands(self) -> "Tensors":
        """The values that must exist before the node runs."""
        return self.inputs + self.outputs if self.writes else self.inputs


class Graph:
    """Nodes in the order in which they run. Printing it lists them.

    The `inputs` are given on each call. `held` has the buffers that stand for lasting memory that is not constant,
    such as the parameters of a training step.
    """

    numbers = 0  # the last so many inputs are Python numbers, each given as a `constant`

    is_generic = False  # whether sizes may be symbolic

    def __init__(
        self, inputs: "list[Tensor]", nodes: "list[Node]", outputs: "list[Tensor]", held: "dict[Storage, Storage]"
    ) -> None:
        self.inputs = inputs
        self.outputs = outputs
        self.held = held
        self.external = {x.storage for x in inputs} | set(held)
        self.nodes = needed_for(nodes, self.external | {x.storage for x in outputs})
        self.kept: "list[Any]" = []  # whatever else must live as long as the graph

    def __repr__(self) -> str:
        return _Listing(self).text()


def needed_for(nodes: "Sequence[Node]", buffers: "Iterable[Storage]") -> "list[Node]":
    """The nodes on which the last contents of the buffers depend."""
    live, kept = set(buffers), []
    for node in reversed(nodes):
        if any(x.storage in live for x in node.outputs):
            kept.append(node)
            live.update([x.storage for x in node.operands])
    return kept[::-1]


def alike(a: "Layout", b: "Layout") -> bool:
    """Whether two layouts put the same elements in the same places."""
    if a is b or a.dtype is not b.dtype or a.ndim != b.ndim:
        return a is b
    first, second = a.shape + steps(a, a.ndim), b.shape + steps(b, b.ndim)
    # A size that varies equals a fixed one only by chance. Asking would add a guard, and so a graph for that size.
    return [type(settled(n)) for n in first] == [type(settled(n)) for n in second] and first == second


def steps(layout: "Layout", rank: int) -> "tuple[int, ...]":
    return stretched(layout.shape, layout.strides, rank)


def same(a: "Tensor", b: "Tensor") -> bool:
    return a.storage is b.storage and a.offset == b.offset and alike(a.layout, b.layout)


def through(view: "Tensor", whole: "Tensor", other: "Tensor") -> "Tensor | None":
    """`view` shows some elements of `whole`, a dense buffer. This shows the same ones of `other`, if strides can.

    `other` broadcasts to the shape of `whole`, and the result to that of `view`.
    """
    seen, dense, layout = view.layout, whole.layout, other.layout
    if seen.dtype is not dense.dtype or not seen.size:
        return None
    if not layout.shape or (view.offset == whole.offset and alike(seen, dense)):
        return other
    order = memory_order(dense.strides)
    extents, (units, moves) = coalesce(
        picked(dense.shape, order), [picked(dense.strides, order), picked(steps(layout, dense.ndim), order)]
    )
    first = (view.offset - whole.offset) // dense.dtype.itemsize
    starts = [first // unit % extent for unit, extent in zip(units, extents)]
    lowest, highest, shape, strides = list(starts), list(starts), [], []
    for extent, stride in zip(seen.shape, steps(seen, seen.ndim)):
        axis = next((axis for axis, unit in enumerate(units) if unit <= abs(stride)), -1)
        count, rest = divmod(stride, units[axis])
        (highest if count > 0 else lowest)[axis] += count * (extent - 1)
        if rest or lowest[axis] < 0 or highest[axis] >= extents[axis]:
            return None
        strides.append(count * moves[axis])
        shape.append(extent if strides[-1] or layout.shape == dense.shape else 1)
    shift = sum([start * move for start, move in zip(starts, moves)]) * layout.dtype.itemsize
    return wrap(other.storage, layout.restrided(tuple(shape), tuple(strides)), other.offset + shift)


class _Listing:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.names: "dict[Storage, str]" = {}
        self.wholes: "dict[Storage, Layout]" = {}
        self.counts: "dict[str, int]" = {}

    def name(self, x: "Tensor", prefix: str) -> str:
        if x.storage not in self.names:
            self.counts[prefix] = self.counts.get(prefix, -1) + 1
            self.names[x.storage] = f"{prefix}{self.counts[prefix]}"
        return self.names[x.storage]

    def define(self, x: "Tensor", prefix: str) -> str:
        self.wholes[x.storage] = x.layout
        return f"{self.name(x, prefix)}: {x.dtype}{self.arrangement(x)}"

    def arrangement(self, x: "Tensor") -> str:
        strides = "" if x.layout.contiguous else f" by {list(x.layout.strides)}"
        return f"{list(x.shape)}{strides}" + (f" from {x.offset // x.dtype.itemsize}" if x.offset else "")

    def use(self, x: "Tensor") -> str:
        if is_constant(x) and not x.shape:
            return f"{x.item():g}" if x.dtype.is_floating_point else str(x.item())
        name = self.name(x, "const" if is_constant(x) else "state")
        return name if self.wholes.get(x.storage) is x.layout and not x.offset else name + self.arrangement(x)

    def text(self) -> str:
        lines = ["graph(" + ", ".join([self.define(x, "in") for x in self.graph.inputs]) + ")"]
        for node in self.graph.nodes:
            operands = ", ".join([self.use(x) for x in node.inputs])
            results = ", ".join([self.use(x) if node.writes else self.define(x, "v") for x in node.outputs])
            lines.append(f"  {results} {'<-' if node.writes else '='} {_call(node.op, node.attrs, operands)}")
        return "\n".join(lines + ["  return " + ", ".join([self.use(x) for x in self.graph.outputs])])


def _call(op: Op, attrs: "Attrs", operands: str) -> str:
    if op is BLANK:
        return "blank()"
    if op.name == "fused":
        return "{" + " ".join([step[0].name for step in attrs[0][0]]) + "}(" + operands + ")"
    if op.name == "finished":
        rounding = f" in {attrs[4]}" if attrs[4] else ""
        return " + ".join([_call(attrs[0], attrs[1], operands) + rounding] + [step[0].name for step in attrs[3][0]])
    return f"{op.name}({', '.join(([operands] if operands else []) + [str(each) for each in attrs])})"
