"""Ops, and the one path from an op to a kernel.

An op is planned once for each combination of attributes and input layouts. Planning does all the
checking, promotion and shape arithmetic and asks the backend for a kernel; a repeat call finds the plan
with one dict look-up and only allocates and runs.
"""

from .cache import remember
from .compat import thread_id
from .layout import Layout
from .storage import changes, interceptors
from .tensor import Tensor, view_of, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from .dtypes import DType
    from .rules import Gradient

    Tensors = tuple[Tensor, ...]
    Layouts = tuple[Layout, ...]
    Attrs = tuple[Any, ...]
    Plan = Callable[[Tensors], Any]  # inputs -> a tensor, or a tuple of them
    Kernel = Callable[[Tensors, Tensors], None]  # (inputs, outputs)

OPS: "dict[str, Op]" = {}  # every op of the families loaded so far

_new = object.__new__
_plans: "dict[tuple[Any, ...], Any]" = {}
_shown: "Any" = _plans  # the table in which `apply` looks first: one that finds nothing while any thread intercepts
_watcher: "Callable[[Tensors], bool] | None" = None


class Op:
    """A named operation on tensors (its inputs) and hashable constants (its attributes).

    `infer(layouts, *attrs)` checks a call and returns the layout of its result, or a tuple of them.
    `promote(dtypes)` gives the dtypes that the inputs are first cast to.
    A primitive names the `family` of kernels that every backend has for it. A composite has
    `decompose(inputs, *attrs)` instead, which defines it through other ops and must return new tensors.
    `gradient` comes from `rules.partials` or `rules.joint`. A composite without one is differentiated
    through its decomposition. An `elementwise` composite is made of maps alone, so a backend may fuse them.

    Attributes are part of a plan's key, where `1`, `1.0` and `True` are equal. So each attribute has one
    type, which the op's public function ensures, and numbers that vary freely are inputs instead.
    """

    def __init__(
        self,
        name: str,
        infer: "Callable[..., Any]",
        *,
        family: "str | None" = None,
        promote: "Callable[[Sequence[DType]], Sequence[DType]] | None" = None,
        decompose: "Callable[..., Any] | None" = None,
        gradient: "Gradient | None" = None,
        elementwise: bool = False,
    ) -> None:
        self.name = name
        self.infer: "Callable[..., Any]" = infer
        self.family = family
        self.promote = promote
        self.decompose = decompose
        self.gradient = gradient
        self.elementwise = elementwise or family == "map"
        OPS[name] = self

    def __repr__(self) -> str:
        return f"<op {self.name}>"


class View(Op):
    """An op that only relabels storage: `infer` returns a layout and a shift of the offset, in bytes."""


class Call:
    """One op on particular layouts, as a backend is asked to plan it."""

    def __init__(self, op: Op, inputs: "Layouts", attrs: "Attrs", outputs: "Layouts") -> None:
        self.op = op
        self.inputs = inputs
        self.attrs = attrs
        self.outputs = outputs


class Mode:
    """Takes over the planning of every op on tensors whose layout carries it.

    This is how a feature steps between ops and kernels at no cost to the tensors that do not use it.
    When inputs disagree, the mode of highest `priority` plans. What a mode knows about one tensor, it
    keeps in that tensor's `context`.
    """

    priority = 0

    def plan(self, op: Op, inputs: "Layouts", attrs: "Attrs") -> "Plan":
        raise NotImplementedError

    def plan_write(self, target: Layout, op: Op, inputs: "Layouts", attrs: "Attrs") -> "Kernel":
        raise NotImplementedError

    def plain(self, x: Tensor) -> Tensor:
        """The values of `x`, as a tensor outside this mode."""
        raise NotImplementedError

    def describe(self, x: Tensor) -> str:
        """What `repr` says about a tensor in this mode."""
        raise NotImplementedError


def apply(op: Op, inputs: "Tensors", attrs: "Attrs" = ()) -> Tensor:
    """Run an op, and return its result."""
    try:
        if len(inputs) == 2:
            key: "tuple[Any, ...]" = (op, attrs, inputs[0].layout, inputs[1].layout)
        elif len(inputs) == 1:
            key = (op, attrs, inputs[0].layout)
        elif len(inputs) == 3:
            key = (op, attrs, inputs[0].layout, inputs[1].layout, inputs[2].layout)
        else:
            key = (op, attrs) + tuple([x.layout for x in inputs])
        plan = _shown[key]
    except (AttributeError, KeyError):
        plan = None
    if plan is None:
        layouts = layouts_of(op, inputs)
        plan = _found((op, attrs) + layouts, _plan_watched, op, layouts, attrs)
    return plan(inputs)  # type: ignore[no-any-return]


# For ops with several results.
apply_all: "Callable[[Op, Tensors, Attrs], Tensors]" = apply  # type: ignore[assignment]


def planned(make: "Callable[[Op, Layouts, Attrs], Any]", op: Op, layouts: "Layouts", attrs: "Attrs") -> "Any":
    """A plan of any other kind, from the same cache."""
    key = (make, op, attrs, layouts)
    return _shown.get(key) or _found(key, make, op, layouts, attrs)


def _found(key: "Any", make: "Callable[..., Any]", op: Op, layouts: "Layouts", attrs: "Attrs") -> "Any":
    interceptor = interceptors.get(thread_id())
    plans = interceptor.plans if interceptor else _plans  # if the features change meanwhile, this table is dropped
    if plans is None:
        return make(op, layouts, attrs)
    return plans.get(key) or remember(plans, key, make(op, layouts, attrs))


def show_plans(substitute: "Any" = None) -> None:
    global _shown
    _shown = _plans if substitute is None else substitute


def forget_plans() -> None:
    """Called when the features in force change, since plans depend on them."""
    global _plans, _shown
    dropped, _plans = _plans, {}
    if _shown is dropped:
        _shown = _plans
    changes[0] += 1
    for interceptor in list(interceptors.values()):
        interceptor.forget_plans()


def watch_inputs(watcher: "Callable[[Tensors], bool]") -> None:
    """From now on, show `watcher` the inputs of every op. It says whether it changed their layouts."""
    global _watcher
    if _watcher is not watcher:
        _watcher = watcher
        forget_plans()


def _plan_watched(op: Op, layouts: "Layouts", attrs: "Attrs") -> "Plan":
    plan, watcher = plan_call(op, layouts, attrs), _watcher
    if watcher is None:
        return plan
    return lambda inputs: apply(op, inputs, attrs) if watcher(inputs) else plan(inputs)


def layouts_of(op: Op, inputs: "Tensors") -> "Layouts":
    layouts = []
    for x in inputs:
        if not isinstance(x, Tensor):
            raise TypeError(f"{op.name}: expected a tensor, not {type(x).__name__}")
        layouts.append(x.layout)
    return tuple([x.layout for x in inputs] if _watcher and _watcher(inputs) else layouts)


def ruling_mode(layouts: "Layouts") -> "Mode | None":
    modes = [layout.mode for layout in layouts if layout.mode]
    return max(modes, key=lambda mode: mode.priority) if modes else None


def check_devices(op: Op, layouts: "Layouts") -> None:
    for layout in layouts:
        if layout.device is not layouts[0].device:
            raise ValueError(f"{op.name}: tensors are on different devices, {layouts[0].device} and {layout.device}")


def casts(op: Op, layouts: "Layouts") -> "Callable[[Tensors], Tensors] | None":
    """A function that promotes the inputs, unless they have the right dtypes already."""
    given = [layout.dtype for layout in layouts]
    wanted = list(op.promote(given)) if op.promote else given
    if wanted == given:
        return None
    return lambda inputs: tuple([x.astype(dtype, copy=False) for x, dtype in zip(inputs, wanted)])


def plan_call(op: Op, layouts: "Layouts", attrs: "Attrs") -> "Plan":
    mode = ruling_mode(layouts)
    if mode:
        return mode.plan(op, layouts, attrs)
    if isinstance(op, View):
        return plan_view(op, layouts, attrs)
    check_devices(op, layouts)
    cast = casts(op, layouts)
    if cast:
        return lambda inputs: apply(op, cast(inputs), attrs)

    results = op.infer(layouts, *attrs)
    call = Call(op, layouts, attrs, (results,) if isinstance(results, Layout) else results)
    interceptor = interceptors.get(thread_id())
    return interceptor.plan(call) if interceptor else plan_on_backend(call)


def plan_on_backend(call: Call) -> "Plan":
    op, attrs = call.op, call.attrs
    if not any(output.size for output in call.outputs):
        return _allocating(call, do_nothing)
    backend = call.outputs[0].device.backend()
    rewrite = backend.rewrite(call)
    if rewrite:
        return _conforming(call, rewrite)
    kernel = backend.kernel(call)
    if kernel:
        return backend.shortcut(call, kernel) or _allocating(call, kernel)
    decompose = op.decompose
    if decompose is None:
        raise unsupported(call)
    return _conforming(call, lambda inputs: decompose(inputs, *attrs))


def plan_view(op: Op, layouts: "Layouts", attrs: "Attrs") -> "Plan":
    layout, shift = op.infer(layouts, *attrs)
    return lambda inputs: view_of(inputs[0], layout, shift)


def do_nothing(inputs: "Tensors", outputs: "Tensors") -> None:
    pass


def unsupported(call: Call) -> NotImplementedError:
    output = call.outputs[0]
    return NotImplementedError(f"{call.op.name}: device {output.device} has no kernel for {output.dtype}")


def _allocating(call: Call, kernel: "Kernel") -> "Plan":
    layouts = call.outputs
    allocators = [layout.device.backend().allocator(layout.nbytes) for layout in layouts]
    layout, allocate = layouts[0], allocators[0]

    def one_result(inputs: "Tensors") -> Tensor:
        out = _new(Tensor)  # `wrap`, inlined: a call would be a tenth of a small op's cost
        out.storage = allocate()
        out.layout = layout
        out.offset = 0
        out.base = None
        kernel(inputs, (out,))
        return out

    def several_results(inputs: "Tensors") -> "Tensors":
        outputs = tuple([wrap(allocate(), layout) for allocate, layout in zip(allocators, layouts)])
        kernel(inputs, outputs)
        return outputs

    return one_result if len(layouts) == 1 else several_results


def _conforming(call: Call, compute: "Plan") -> "Plan":
    """Hold results made by other ops to the inferred layouts, which are then the same on every backend."""
    if len(call.outputs) == 1:
        return lambda inputs: _conform(compute(inputs), call.outputs[0])
    return lambda inputs: tuple(map(_conform, compute(inputs), call.outputs))


def _conform(x: Tensor, layout: Layout) -> Tensor:
    if x.layout is layout and x.base is None:
        return x
    if x.layout.contiguous and layout.contiguous and x.shape == layout.shape and x.dtype is layout.dtype:
        return wrap(x.storage, layout, x.offset)
    return allocate(layout).copy_(x)


def allocate(layout: Layout) -> Tensor:
    """A tensor with a dense layout and any contents."""
    return wrap(layout.device.backend().allocator(layout.nbytes)(), layout)
