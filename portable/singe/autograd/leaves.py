"""The tensor's own autograd methods."""

from ..core.arguments import tensor_of
from ..core.compat import load, thread_id
from ..core.storage import changes, interceptors
from .graph import FROZEN, LEAF, Edge, leaf
from .tape import TRACKED, attach, detached, edge_of, untracked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.tensor import Tensor


def requires_grad(x: "Tensor") -> bool:
    return edge_of(x) is not None


def is_leaf(x: "Tensor") -> bool:
    edge = edge_of(x)
    return edge is None or not edge.node.edges


def requires_grad_(x: "Tensor", requires_grad: bool = True) -> "Tensor":
    """Start or stop recording the ops on this tensor, and return it."""
    changes[0] += 1
    if not requires_grad:
        if not is_leaf(x):
            raise RuntimeError("requires_grad_: only a leaf can stop requiring gradients; use detach")
        if x.layout.mode is TRACKED:
            node = x.context.node
            x.layout, node.name, node.kept = untracked(x.layout), FROZEN, node.kept or {}
    elif edge_of(x) is None:
        _differentiable("requires_grad_", x)
        x.base = None  # its history starts here, whatever it is a view of
        edge = _frozen_edge(x) or leaf(x)
        edge.node.name = LEAF
        attach(x, edge)
    return x


def _differentiable(name: str, x: "Tensor") -> "Tensor":
    if x.layout.mode or not x.dtype.is_floating_point:
        kind = x.layout.mode.describe(x) if x.layout.mode else x.dtype
        raise TypeError(f"{name}: only plain real floating-point tensors have gradients, not {kind}")
    return x


def _frozen_edge(x: "Tensor") -> "Edge | None":
    """What a leaf that no longer requires gradients has left in its context."""
    edge = getattr(x, "context", None)
    return edge if isinstance(edge, Edge) else None


def detach(x: "Tensor") -> "Tensor":
    """The same memory, with no history."""
    return detached(x)


def backward(
    x: "Tensor", gradient: "Tensor | None" = None, retain_graph: "bool | None" = None, create_graph: bool = False
) -> None:
    """Add the gradient of this tensor to the `grad` of every leaf that it depends on."""
    note_gradients()
    load("autograd.walk").backward(x, gradient, retain_graph, create_graph)


def retain_grad(x: "Tensor") -> None:
    """Have `backward` fill in the `grad` of a tensor that is not a leaf."""
    edge = edge_of(x)
    if edge is None:
        raise RuntimeError("retain_grad: the tensor does not require gradients")
    edge.node.kept = edge.node.kept or {}
    edge.node.kept.setdefault(edge.index, None)


def note_gradients() -> None:
    if thread_id() in interceptors:
        interceptors[thread_id()].note_gradients()


def get_grad(x: "Tensor") -> "Tensor | None":
    if interceptors:
        note_gradients()
    edge = x.context if x.layout.mode is TRACKED else _frozen_edge(x)
    return edge.node.kept.get(edge.index) if edge and edge.node.kept else None


def set_grad(x: "Tensor", grad: "Tensor | None") -> None:
    if grad is None:
        if get_grad(x) is not None:
            x.context.node.kept[x.context.index] = None
        return
    if interceptors:
        note_gradients()
    given, layout = tensor_of("grad", grad).layout, x.layout
    if given.shape != layout.shape or given.dtype is not layout.dtype:
        raise ValueError(f"grad: expected {x.dtype} of shape {x.shape}, not {grad.dtype} of shape {grad.shape}")
    edge = edge_of(x) or _frozen_edge(x)
    if edge is None:
        edge = x.context = leaf(_differentiable("grad", x), FROZEN)
    kept = edge.node.kept = edge.node.kept or {}
    kept[edge.index] = grad


def stand_for(x: "Tensor", data: "Tensor") -> None:
    """Make `x` an alias of `data`, with no history."""
    data = detached(data)
    changes[0] += 1
    x.storage, x.layout, x.offset, x.base = data.storage, data.layout, data.offset, None
    x.context = data.context if data.layout.mode else None


def set_data(x: "Tensor", data: "Tensor") -> None:
    """Have a leaf stand for other memory from now on. Optimizers and modules that hold it follow."""
    data, old = detached(tensor_of("data", data)), x.layout
    if data.storage is x.storage and data.offset == x.offset and data.layout is untracked(old):
        return  # as after `x.data -= y`
    if not is_leaf(x):
        raise RuntimeError("data: only a leaf can be given other memory; use detach")
    history, grad = edge_of(x), get_grad(x)
    trainable = data.layout.mode is None and data.dtype.is_floating_point
    if history and not trainable:
        raise TypeError(f"data: a tensor that requires gradients cannot hold {data.dtype} data")
    stand_for(x, data)
    if history and (data.shape, data.dtype, data.device) == (old.shape, old.dtype, old.device):
        attach(x, history)
        return
    requires_grad_(x, history is not None)
    if trainable and grad is not None and grad.shape == data.shape:
        set_grad(x, detached(grad).to(data))
