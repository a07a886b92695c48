"""Recording. A tensor that requires gradients has the `TRACKED` mode, and ops on it are planned here."""

from ..core.cache import remember
from ..core.compat import load, thread_id
from ..core.dispatch import Call, Mode, View, apply, casts, plan_call
from ..core.dtypes import INEXACT
from ..core.layout import Layout
from ..core.mutation import plan_write
from ..core.tensor import Tensor, wrap
from .graph import Edge, Node, Patch
from .keeper import keepers, notify
from .switch import no_grad, paused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dispatch import Attrs, Kernel, Layouts, Op, Plan, Tensors
    from ..core.rules import Backward


class _Tracked(Mode):
    priority = 10

    def plan(self, op: "Op", inputs: "Layouts", attrs: "Attrs") -> "Plan":
        bare = tuple([untracked(layout) for layout in inputs])
        compute = plan_call(op, bare, attrs)
        recorded = _plan_recorded(op, inputs, bare, attrs, compute)

        def plan(tensors: "Tensors") -> "Any":
            return compute(tensors) if thread_id() in paused else recorded(tensors)

        def view_plan(tensors: "Tensors") -> "Any":
            if thread_id() not in paused:
                return recorded(tensors)
            view, node = compute((detached(tensors[0]),)), tensors[0].context.node
            if (node.edges or node.name == UNFOLLOWED) and view.dtype.kind & INEXACT:
                view.base = None
                attach(view, Edge(Node(UNFOLLOWED, None, (), (view.layout,))))
            return view

        return view_plan if isinstance(op, View) else plan

    def plan_write(self, target: Layout, op: "Op", inputs: "Layouts", attrs: "Attrs") -> "Kernel":
        store = plan_write(untracked(target), op, tuple([untracked(layout) for layout in inputs]), attrs)

        def kernel(tensors: "Tensors", outputs: "Tensors") -> None:
            if thread_id() in paused:
                store(tensors, outputs)
            elif not target.dtype.kind & INEXACT:
                with no_grad():
                    store(tensors, outputs)
            else:
                load("autograd.writes").record_write(outputs[0], op, tensors, attrs)

        return kernel

    def plain(self, x: Tensor) -> Tensor:
        return detached(x)

    def describe(self, x: Tensor) -> str:
        return "requires_grad=True"


TRACKED = _Tracked()

# Names the node of a view taken under `no_grad` of a tensor with a history. A write through it would falsify
# that history, so it stays tracked, as in PyTorch, for the write to be refused. Its gradient goes nowhere.
UNFOLLOWED = "view under no_grad"


_untracked: "dict[Layout, Layout]" = {}


def untracked(layout: Layout) -> Layout:
    if layout.mode is not TRACKED:
        return layout
    return _untracked.get(layout) or remember(_untracked, layout, layout.in_mode(None))


def detached(x: Tensor) -> Tensor:
    """An alias of `x` with no history, and no tie to its base."""
    alias = wrap(x.storage, untracked(x.layout), x.offset)
    if alias.layout.mode:
        alias.context = x.context
    return alias


def attach(x: Tensor, edge: Edge) -> Tensor:
    """Give `x` a history."""
    x.layout = x.layout.in_mode(TRACKED)
    x.context = edge
    return x


def edge_of(x: Tensor) -> "Edge | None":
    """The history of `x`, brought up to date if it is a view of something that has since been written to."""
    if x.base is not None and is_stale(x):
        load("autograd.writes").refresh(x)
    return x.context if x.layout.mode is TRACKED else None


def is_stale(view: Tensor) -> bool:
    base = view.base
    if (
        base is None
        or base.layout.mode is not TRACKED
        or not base.context.node.edges
        or base.storage is not view.storage
    ):
        return False
    return view.context.origin is not base.context if view.layout.mode is TRACKED else view.dtype is base.dtype


def _undifferentiable(reason: str) -> "Backward":
    def backward(grad: "Any", saved: "Any") -> "Any":
        raise NotImplementedError(f"backward: {reason}; detach its inputs to leave it out")

    return backward


def _patching(op: "Op", attrs: "Attrs", rule: "Backward") -> "Backward":
    """Keeps backward through `for row in x` linear. A gradient with a history cannot be summed in place."""

    def backward(grad: "Any", saved: "Any") -> "Any":
        return (Patch(op, attrs, grad),) if thread_id() in paused else rule(grad, saved)

    return backward


def _plan_recorded(op: "Op", inputs: "Layouts", bare: "Layouts", attrs: "Attrs", compute: "Plan") -> "Plan":
    cast = casts(op, inputs)
    if cast:
        return lambda tensors: apply(op, cast(tensors), attrs)
    inferred = op.infer(bare, *attrs)
    is_view = isinstance(op, View)
    results: "Layouts" = inferred[:1] if is_view else (inferred,) if isinstance(inferred, Layout) else inferred
    flowing = [index for index, layout in enumerate(results) if layout.dtype.kind & INEXACT]
    needed = tuple([layout.mode is TRACKED for layout in inputs])
    decompose = op.decompose
    if not flowing:
        return lambda tensors: compute(tuple(map(detached, tensors)))
    if op.gradient is None and decompose:
        return lambda tensors: decompose(tensors, *attrs)

    saves: "list[int]" = []
    if any(layout.dtype.is_complex for layout in inputs + results):
        backward = _undifferentiable(f"{op.name} has no gradient for complex numbers")
    elif op.gradient is None:
        backward = _undifferentiable(f"{op.name} has no gradient")
    else:
        saves, backward = op.gradient(Call(op, bare, attrs, results), needed)
        if is_view and 0 < results[0].size < bare[0].size and not (results[0].overlaps or bare[0].overlaps):
            backward = _patching(op, attrs, backward)
    tracked = [layout.in_mode(TRACKED) for layout in results]
    no_edges: "list[Edge | None]" = [None] * len(inputs)
    sources = [(position, layout) for position, layout in enumerate(bare) if needed[position]]

    def recorded(tensors: "Tensors") -> "Any":
        edges, operands = list(no_edges), list(tensors)
        for position, layout in sources:
            x = tensors[position]
            edges[position] = x.context if x.base is None else edge_of(x)
            operands[position] = wrap(x.storage, layout, x.offset)
        aliases = tuple(operands)
        result = compute(aliases)
        if keepers:
            notify(op.name, aliases)
        outputs = (result,) if isinstance(result, Tensor) else result
        node = Node(op.name, backward, edges, results)
        for position in saves:
            node.save(position, (aliases + outputs)[position])
        for index in flowing:
            out = outputs[index]
            out.layout = tracked[index] if out.layout is results[index] else out.layout.in_mode(TRACKED)
            out.context = Edge(node, index)
        if is_view:
            base = tensors[0] if tensors[0].base is None else tensors[0].base
            result.base = base
            result.context.origin = base.context if base.layout.mode is TRACKED else None
        return result

    return recorded
