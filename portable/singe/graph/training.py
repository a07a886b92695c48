"""Rules for the patterns that backward passes leave: gradients of pools, and of tensors that were cut into parts."""

from ..core.arguments import axes_in
from ..core.dispatch import OPS, apply
from ..core.strides import coalesce, memory_order, picked
from ..ops.casting import CAST
from .ir import BLANK, Node, is_constant, same, through

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.storage import Storage
    from ..core.tensor import Tensor
    from .ir import Graph
    from .rewriting import Rewriter, Rules


def _is_unpooled(x: "Tensor", source: "Node | None") -> bool:
    return bool(source and source.op.name == "max_pool_backward" and same(x, source.outputs[0]))


def _gate_before_unpooling(graph: "Rewriter", node: Node) -> "Tensor | None":
    """Only the maxima get a gradient, so ReLU need look at no others."""
    (y, spread), source = node.inputs, graph.sole_source(node.inputs[1])
    if node.writes or source is None or not _is_unpooled(spread, source) or not same(y, source.inputs[1]):
        return None
    gated = apply(node.op, (apply(OPS["max_pool"], (y,), source.attrs), source.inputs[0]), node.attrs)
    return apply(source.op, (gated, y), source.attrs)


def _sum_before_unpooling(graph: "Rewriter", node: Node) -> "Tensor | None":
    """Unpooling only moves a gradient within its plane, unless a window holds nothing but padding."""
    (spread,), axes, source = node.inputs, node.attrs[0], graph.source(node.inputs[0])
    if source is None or not _is_unpooled(spread, source) or not spread.size:
        return None
    kernel, _, padding, dilation = source.attrs
    if any(max(sides) >= (taps if gap == 1 else 1) for sides, taps, gap in zip(padding, kernel, dilation)):
        return None
    if not set(axes_in("sum", axes, spread.ndim)) >= set(range(2, spread.ndim)):
        return None
    return apply(node.op, source.inputs[:1], node.attrs)


def _as_columns(part: "Tensor", size: int) -> "tuple[int, int, int] | None":
    """If `part` is some whole columns of a buffer seen as a matrix: the first, their count, and the matrix's width."""
    order = memory_order(part.layout.strides)
    shape, (strides,) = coalesce(picked(part.shape, order), [picked(part.layout.strides, order)])
    count = shape[-1] if strides[-1] == 1 and part.size else 1
    rows = part.size // count
    if not part.size or len(shape) > 1 + (count > 1) or (rows > 1 and rows * strides[0] != size):
        return None
    return part.offset // part.dtype.itemsize, count, size // rows


def _tiling_adds(whole: "Tensor", users: "list[Node]") -> "list[Node]":
    """The first few users, if between them they add something to each element exactly once."""
    spans, covered = [], 0
    for node in users:
        place = node.outputs[0]
        if node.op.name != "add" or place.storage is not whole.storage or place.dtype is not whole.dtype:
            return []
        span = _as_columns(place, whole.size)
        if span is None or not same(node.inputs[0], place) or node.inputs[1].storage is whole.storage:
            return []
        spans.append(span)
        covered += place.size
        if covered >= whole.size:
            break
    end = 0
    for first, count, width in sorted(spans):
        if first != end or width != spans[0][2]:
            return []
        end += count
    return users[: len(spans)] if covered == whole.size else []


def _rearranged(whole: "Tensor", places: "list[Tensor]", copy: Node) -> "list[Tensor] | None":
    """Where the places end up, if the node only copies the whole buffer into another order."""
    if copy.op is not CAST or copy.writes:
        return None
    (x,), (out,) = copy.inputs, copy.outputs
    is_whole = x.size == whole.size and not x.offset and not x.layout.overlaps and x.shape == out.shape
    if not is_whole or not x.dtype is out.dtype is whole.dtype:
        return None
    moved = [view for view in [through(place, x, out) for place in places] if view is not None]
    return moved if len(moved) == len(places) else None


def assemble_parts(graph: "Graph") -> None:
    """The gradient of a split is zeros to which each part is added. Here the parts are just put in their places.

    This changes several nodes that lie apart, which a rule cannot.
    """
    users: "dict[Storage, list[Node]]" = {x.storage: [] for node in graph.nodes if node.writes for x in node.outputs}
    for node in graph.nodes:
        for storage in {x.storage for x in node.operands if x.storage in users}:
            users[storage].append(node)
    escaping, dropped = {x.storage for x in graph.outputs}, set()
    for fill in graph.nodes:
        whole = fill.outputs[0]
        if fill.op is not CAST or fill.writes or whole.storage not in users:
            continue
        (zero,), adds = fill.inputs, _tiling_adds(whole, users[whole.storage])
        if not adds or not is_constant(zero) or zero.shape or zero.dtype is not whole.dtype:
            continue
        places, readers = [add.outputs[0] for add in adds], users[whole.storage][len(adds) :]
        moved = _rearranged(whole, places, readers[0]) if len(readers) == 1 and whole.storage not in escaping else None
        if moved:
            places, whole = moved, readers[0].outputs[0]
            dropped.add(readers[0])
        fill.op, fill.inputs, fill.attrs, fill.outputs = BLANK, (), (whole.layout,), (whole,)
        for add, place in zip(adds, places):
            # The zero is still added, since it changes -0.
            add.inputs, add.outputs = (zero, add.inputs[1].expand(place.shape)), (place,)
    graph.nodes = [node for node in graph.nodes if node not in dropped]


RULES: "Rules" = [("relu_backward", _gate_before_unpooling), ("sum", _sum_before_unpooling)]
