"""The backward pass: an iterative walk that frees each node's saved tensors as it leaves it."""

from ..core.arguments import tensor_of
from ..core.host import new_lock
from ..core.tensor import Tensor
from ..ops.creation import ones_like, zeros, zeros_like
from ..ops.maps import constant
from .graph import FROZEN, Patch
from .switch import recording
from .tape import attach, edge_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ..core.layout import Layout
    from .graph import Edge, Node

    Seed = tuple[Edge, Tensor]
    Arrival = tuple[Node, int, Tensor]  # the whole gradient of one result of a node

_accumulating = new_lock()  # threads may share leaves


def _fitted(g: Tensor, layout: "Layout") -> Tensor:
    """A rule's answer, summed over the axes along which the input was broadcast and cast to its dtype."""
    shape, given = layout.shape, g.layout.shape
    if given != shape:
        extra = len(given) - len(shape)
        g = g.sum(tuple([axis for axis, extent in enumerate(given) if axis < extra or extent != shape[axis - extra]]))
        if g.layout.shape != shape:
            g = g.reshape(shape)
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
            for edge in node.edges:
                if edge and edge.node not in seen:
                    stack.append((edge.node, False))
    return order


def _leading_to(order: "list[Node]", goals: "set[Node]") -> "set[Node]":
    """The nodes whose inputs depend on a goal."""
    found: "set[Node]" = set()
    for node in order:
        if any(edge and (edge.node in goals or edge.node in found) for edge in node.edges):
            found.add(node)
    return found


def _walk(seeds: "Sequence[Seed]", goals: "set[Node] | None", retain: bool, record: bool) -> "list[Arrival]":
    """The gradients that reach the goals, or without goals those that users keep."""
    order = in_order([edge.node for edge, _ in seeds])
    useful = None if goals is None else _leading_to(order, goals)
    pending: "dict[Node, dict[int, Tensor]]" = {}
    private: "set[tuple[Node, int]]" = set()  # the totals that nothing else refers to
    arrivals: "list[Arrival]" = []
    taken = {id(seed.storage) for _, seed in seeds}

    def send(edge: "Edge", g: "Tensor | Patch") -> None:
        node, index = edge.node, edge.index
        layout, totals = node.results[index], pending.setdefault(node, {})
        if not isinstance(g, Patch):
            if g.layout is not layout:
                g = _fitted(g, layout)
            totals[index] = totals[index] + g if index in totals else g
            return
        if index not in totals:
            totals[index] = zeros(layout.shape, dtype=layout.dtype, device=layout.device)
        elif (node, index) not in private:
            totals[index] = totals[index].clone()
        private.add((node, index))
        g.add_to(totals[index])

    for edge, seed in seeds:
        send(edge, seed)
    while order:
        node = order.pop()
        totals = pending.pop(node, None)
        if totals is None:
            continue
        if node.kept is not None if goals is None else node in goals:
            for index in totals:
                if goals or (index in (node.kept or ()) if node.edges else node.name != FROZEN):
                    arrivals.append((node, index, _owned(totals[index], node.results[index], taken)))
        if node.backward and (useful is None or node in useful):
            saved = node.recall(attach if record else None)
            grads = node.backward(totals[0] if len(node.results) == 1 else _all_results(node, totals), saved)
            if saved and not retain:
                node.saved = None
            for source, g in zip(node.edges, grads):
                if source and g is not None:
                    send(source, g)
            del saved, grads
    return arrivals


def _all_results(node: "Node", totals: "dict[int, Tensor]") -> "tuple[Tensor | None, ...]":
    """A gradient for each result: zeros for one that was not used, and None for one that is not a float."""
    for index, layout in enumerate(node.results):
        if index not in totals and layout.dtype.is_floating_point:
            totals[index] = zeros((), dtype=layout.dtype, device=layout.device).expand(layout.shape)
    return tuple([totals.get(index) for index in range(len(node.results))])


def _seed(name: str, y: Tensor, g: "Tensor | None") -> "Seed":
    edge = edge_of(tensor_of(name, y))
    if edge is None:
        raise RuntimeError(f"{name}: the tensor does not depend on any that requires gradients")
    if g is None and y.layout.size != 1:
        raise RuntimeError(f"{name}: a result of shape {y.shape} needs a gradient of that shape to start from")
    if g is not None and tensor_of(name, g).shape != y.shape:
        raise ValueError(f"{name}: a gradient of shape {g.shape} does not match a result of shape {y.shape}")
    if g is None:
        g = ones_like(y) if y.layout.shape else constant(name, 1.0, y.layout.dtype, y.layout.device)
    return edge, g


def _owned(total: Tensor, like: "Layout", taken: "set[int]") -> Tensor:
    """Users change gradients in place, also through `view(-1)`.

    So each is contiguous if its tensor is, and shares its memory with nothing else. `taken` has storages' ids.
    """
    layout = total.layout
    if not layout.contiguous and (like.contiguous or layout.strides != like.strides or layout.overlaps):
        total = total.contiguous()
    elif id(total.storage) in taken or not total.storage.writable:
        total = total.clone()
    taken.add(id(total.storage))
    return total


def backward(y: Tensor, g: "Tensor | None", retain_graph: "bool | None", create_graph: bool) -> None:
    seeds, retain = [_seed("backward", y, g)], create_graph if retain_graph is None else retain_graph
    with recording(create_graph):
        arrivals = _walk(seeds, None, retain, create_graph)
        with _accumulating:  # only now, so that a walk that fails changes no `grad`
            for node, index, total in arrivals:
                assert node.kept is not None
                earlier = node.kept.get(index)
                if earlier is not None:
                    total = earlier + total if create_graph else earlier.add_(total)
                node.kept[index] = total


def gradients_at(
    leaves: "Sequence[Node]", ys: "Sequence[Tensor]", gs: "Sequence[Tensor]", create_graph: bool
) -> "list[Tensor | None]":
    """The gradients that reach leaves whose tensors are not at hand."""
    seeds = [_seed("backward", y, g) for y, g in zip(ys, gs)]
    found = {node: total for node, _, total in _walk(seeds, set(leaves), create_graph, create_graph)}
    return [found.get(node) for node in leaves]


def gradients(
    outputs: "Tensor | Sequence[Tensor]",
    inputs: "Tensor | Sequence[Tensor]",
    grad_outputs: "Tensor | Sequence[Tensor | None] | None" = None,
    retain_graph: "bool | None" = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: "bool | None" = None,
) -> "tuple[Any, ...]":
    """The gradients of `outputs` with respect to `inputs`, leaving every `grad` as it is.

    An input that the outputs do not depend on gets zeros, or None with `allow_unused`. With `create_graph`, the
    gradients can themselves be differentiated. `only_inputs` is ignored, as it is in PyTorch.
    """
    ys = [outputs] if isinstance(outputs, Tensor) else list(outputs)
    xs = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    gs = [grad_outputs] * len(ys) if grad_outputs is None or isinstance(grad_outputs, Tensor) else list(grad_outputs)
    if len(gs) != len(ys):
        raise ValueError(f"gradients: {len(gs)} gradients were given for {len(ys)} outputs")
    edges = [_seed("gradients", x, x)[0] for x in xs]
    seeds = [_seed("gradients", y, g) for y, g in zip(ys, gs)]
    retain = create_graph if retain_graph is None else retain_graph
    with recording(create_graph):
        arrivals = _walk(seeds, {edge.node for edge in edges}, retain, create_graph)
    found = {(node, index): total for node, index, total in arrivals}
    keys = [(edge.node, edge.index) for edge in edges]
    return tuple([found[key] if key in found else None if allow_unused else zeros_like(x) for key, x in zip(keys, xs)])
