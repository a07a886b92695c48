"""In-place writes under recording.

A write gives a new history to the tensor at the base of its target: the old one, with the target's elements
replaced. Other views of that base take theirs from it when they are next used.
"""

from ..core.compat import load, thread_id
from ..core.dispatch import allocate, apply, watch_inputs
from ..core.dtypes import int64
from ..core.layout import dense, layout_of
from ..core.mutation import check_write
from ..core.tensor import wrap
from .graph import Edge, Node
from .switch import paused
from .tape import TRACKED, UNFOLLOWED, attach, detached, edge_of, is_stale, untracked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dispatch import Attrs, Op, Tensors
    from ..core.tensor import Tensor


class _Window:
    """Where a view lies in its base, as positions in the flattened base."""

    def __init__(self, view: "Tensor", base: "Tensor") -> None:
        self.view, self.base = untracked(view.layout), untracked(base.layout)
        self.shift = (view.offset - base.offset) // base.dtype.itemsize

    def positions(self) -> "Tensor":
        """Number the base's elements in an array with its strides, and look at that through the view's."""
        base, view = self.base, self.view
        scale = int64.itemsize
        span = allocate(dense(((base.high - base.low) // base.dtype.itemsize,), int64, base.device))
        start = -base.low // base.dtype.itemsize
        numbers = load("ops.creation").iota(base.size, base.device).reshape(base.shape)
        wrap(span.storage, layout_of(base.shape, base.strides, int64, base.device), start * scale).copy_(numbers)
        return wrap(span.storage, layout_of(view.shape, view.strides, int64, base.device), (start + self.shift) * scale)

    def split(self, g: "Tensor", saved: "Any") -> "Tensors":
        """The gradient of the overwritten base, as those of the old base and of the new values."""
        positions, rest = self.positions(), g.reshape(-1).clone()
        inside = g.reshape(-1)[positions]
        rest[positions] = 0
        return rest.reshape(g.shape), inside

    def spread(self, g: "Tensor", saved: "Any") -> "Tensors":
        """The gradient of the view, as that of its base."""
        gathering = load("ops.gathering")
        zeros = load("ops.creation").zeros(self.base.size, dtype=g.dtype, device=g.device)
        pattern = gathering.block_pattern("backward", 1, 0, g.ndim)
        return (gathering.scatter_at(zeros, g, (self.positions(),), pattern, "add").reshape(self.base.shape),)


def refresh(view: "Tensor") -> None:
    base = view.base
    assert base is not None
    node = Node("view", _Window(view, base).spread, (base.context,), (untracked(view.layout),))
    attach(view, Edge(node, 0, base.context))


def _refresh_untracked(inputs: "Tensors") -> bool:
    """A view taken before its base had a history has no mode to bring it here, so every op looks for one."""
    found = False
    for x in inputs:
        if x.base is not None and x.layout.mode is None and is_stale(x) and thread_id() not in paused:
            refresh(x)
            found = True
    return found


def record_write(target: "Tensor", op: "Op", inputs: "Tensors", attrs: "Attrs") -> None:
    base = target if target.base is None else target.base
    for x in (target, base):
        if x.layout.mode is TRACKED and x.context.node.name == UNFOLLOWED:
            raise RuntimeError(f"{op.name}: autograd cannot follow a write through a view that was taken under no_grad")
        if x.layout.mode is TRACKED and not x.context.node.edges:
            raise RuntimeError(
                f"{op.name}: cannot write in place to a leaf that requires gradients, or to a view of one, "
                "except under no_grad"
            )
    if target.dtype is not base.dtype or base.layout.overlaps or target.storage is not base.storage:
        raise RuntimeError(f"{op.name}: autograd cannot follow a write through this view; write to a clone")
    # The op may save its inputs, so it must not see the memory that is about to change.
    values = apply(op, tuple([x.clone() if x.storage is target.storage else x for x in inputs]), attrs)
    check_write(op, values.layout, target.layout)
    values = values.astype(target.dtype, copy=False)
    detached(target).copy_(detached(values))

    if base.layout.mode is not TRACKED and (base.size > 1 or target is not base):
        watch_inputs(_refresh_untracked)
    results = (untracked(base.layout),)
    if target is base:
        attach(base, Edge(Node(op.name, lambda g, saved: (g,), (edge_of(values),), results)))
    else:
        attach(base, Edge(Node(op.name, _Window(target, base).split, (edge_of(base), edge_of(values)), results)))
        refresh(target)
