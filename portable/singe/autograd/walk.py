"""The backward pass: an iterative walk that frees each node's saved tensors as it leaves it."""

from ..core.arguments import tensor_of
from ..core.tensor import Tensor
from ..ops.creation import ones_like, zeros, zeros_like
from .graph import Patch
from .switch import recording
from .tape import attach, edge_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ..core.layout import Layout
    from .graph import Edge, Node

    Receiver = Callable[[Node, int, Tensor], None]


def _fitted(g: Tensor, layout: "Layout") -> Tensor:
    """A rule's answer, summed over the axes along which the input was broadcast and cast to its dtype."""
    shape = layout.shape
    if g.layout.shape != shape:
        extra = g.ndim - len(shape)
        axes = [axis for axis, extent in enumerate(g.shape) if axis < extra or extent != shape[axis - extra]]
        g = g.sum(tuple(axes)).reshape(shape)
    return g if g.layout.dtype is layout.dtype else g.astype(layout.dtype)


def in_order(roots: "Sequence[Node]") -> "list[Node]":
    """The nodes that the roots depend on, each after all of its inputs."""
    order: "list[Node]" = []
    seen: "set[Node]" = set()
    stack = [(root, False) for root in roots]
    while stack:
        node, finished = stack.pop()
        if finished:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend([(edge.node, False) for edge in node.edges if edge and edge.node not in seen])
    return order


def _leading_to(order: "list[Node]", goals: "set[Node]") -> "set[Node]":
    """The nodes whose inputs depend on a goal."""
    found: "set[Node]" = set()
    for node in order:
        if any(edge and (edge.node in goals or edge.node in found) for edge in node.edges):
            found.add(node)
    return found


def _walk(
    seeds: "Sequence[tuple[Edge, Tensor]]", goals: "set[Node] | None", receive: "Receiver", retain: bool, record: bool
) -> None:
    order = in_order([edge.node for edge, _ in seeds])
    useful = None if goals is None else _leading_to(order, goals)
    pending: "dict[Node, dict[int, Tensor]]" = {}
    private: "set[tuple[Node, int]]" = set()  # the totals that nothing else refers to

    def send(edge: "Edge", g: "Tensor | Patch") -> None:
        node, index = edge.node, edge.index
        layout, totals = node.results[index], pending.setdefault(node, {})
        if not isinstance(g, Patch):
            g = _fitted(g, layout)
            totals[index] = totals[index] + g if index in totals else g
            return
        if index not in totals:
            totals[index] = zeros(layout.shape, dtype=layout.dtype, device=layout.device)
        elif (node, index) not in private:
            totals[index] = totals[index].clone()
        private.add((node, index))
        g.add_to(totals[index])

    with recording(record):
        for edge, seed in seeds:
            send(edge, seed)
        while order:
            node = order.pop()
            totals = pending.pop(node, None)
            if totals is None:
                continue
            if node.kept is not None if goals is None else node in goals:
                for index in totals:
                    receive(node, index, totals[index])
            if node.backward and (useful is None or node in useful):
                saved = node.recall(attach if record else None)
                grads = node.backward(totals[0] if len(node.results) == 1 else _all_results(node, totals), saved)
                if not retain:
                    node.release()
                for source, g in zip(node.edges, grads):
                    if source and g is not None:
                        send(source, g)
                del saved, grads


def _all_results(node: "Node", totals: "dict[int, Tensor]") -> "tuple[Tensor | None, ...]":
    """A gradient for each result: zeros for one that was not used, and None for one that is not a float."""
    for index, layout in enumerate(node.results):
        if index not in totals and layout.dtype.is_floating_point:
            totals[index] = zeros((), dtype=layout.dtype, device=layout.device).expand(layout.shape)
    return tuple([totals.get(index) for index in range(len(node.results))])


def _seed(name: str, y: Tensor, g: "Tensor | None") -> "tuple[Edge, Tensor]":
    edge = edge_of(tensor_of(name, y))
    if edge is None:
        raise RuntimeError(f"{name}: the tensor does not depend on any that requires gradients")
    if g is None and y.size != 1:
        raise RuntimeError(f"{name}: a result of shape {y.shape} needs a gradient of that shape to start from")
    if g is not None and tensor_of(name, g).shape != y.shape:
        raise ValueError(f"{name}: a gradient of shape {g.shape} does not match a result of shape {y.shape}")
    return edge, ones_like(y) if g is None else g


def _owned(total: Tensor, taken: "set[int]") -> Tensor:
    """Users change gradients in place, so each must share its memory with nothing else. `taken` has storages' ids."""
    layout = total.layout
    whole = not layout.overlaps and layout.high - layout.low == layout.nbytes
    if not whole or id(total.storage) in taken or not total.storage.writable:
        total = total.clone()
    taken.add(id(total.storage))
    return total


def backward(y: Tensor, g: "Tensor | None", retain_graph: "bool | None", create_graph: bool) -> None:
    arrivals: "list[tuple[dict[int, Tensor | None], int, Tensor]]" = []
    taken = set() if g is None else {id(g.storage)}

    def receive(node: "Node", index: int, total: Tensor) -> None:
        kept = node.kept
        if kept is None or (node.edges and index not in kept):
            return
        arrivals.append((kept, index, _owned(total, taken)))

    _walk(
        [_seed("backward", y, g)], None, receive, create_graph if retain_graph is None else retain_graph, create_graph
    )
    with recording(create_graph):  # only now, so that a walk that fails changes no `grad`
        for kept, index, total in arrivals:
            earlier = kept.get(index)
            kept[index] = total if earlier is None else earlier + total if create_graph else earlier.add_(total)


def gradients(
    outputs: "Tensor | Sequence[Tensor]",
    inputs: "Tensor | Sequence[Tensor]",
    grad_outputs: "Tensor | Sequence[Tensor | None] | None" = None,
    retain_graph: "bool | None" = None,
    create_graph: bool = False,
) -> "tuple[Tensor, ...]":
    """The gradients of `outputs` with respect to `inputs`, leaving every `grad` as it is.

    An input that the outputs do not depend on gets zeros. With `create_graph`, the gradients can themselves
    be differentiated.
    """
    ys = [outputs] if isinstance(outputs, Tensor) else list(outputs)
    xs = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    gs = [grad_outputs] * len(ys) if grad_outputs is None or isinstance(grad_outputs, Tensor) else list(grad_outputs)
    if len(gs) != len(ys):
        raise ValueError(f"gradients: {len(gs)} gradients were given for {len(ys)} outputs")
    edges = [_seed("gradients", x, x)[0] for x in xs]
    found: "dict[tuple[Node, int], Tensor]" = {}
    taken = {id(g.storage) for g in gs if isinstance(g, Tensor)}

    def receive(node: "Node", index: int, total: Tensor) -> None:
        found[node, index] = _owned(total, taken)

    seeds = [_seed("gradients", y, g) for y, g in zip(ys, gs)]
    _walk(
        seeds,
        {edge.node for edge in edges},
        receive,
        create_graph if retain_graph is None else retain_graph,
        create_graph,
    )
    keys = [(edge.node, edge.index) for edge in edges]
    return tuple([found[key] if key in found else zeros_like(x) for key, x in zip(keys, xs)])
