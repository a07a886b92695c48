"""Ops that write to existing tensors, as if all of their inputs were read first."""

from .compat import thread_id
from .dispatch import Call, apply, casts, check_devices, do_nothing, layouts_of, planned, ruling_mode, unsupported
from .storage import interceptors
from .tensor import plain, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .dispatch import Attrs, Kernel, Layouts, Op, Plan, Tensors
    from .layout import Layout
    from .tensor import Tensor


def write(target: "Tensor", op: "Op", inputs: "Tensors", attrs: "Attrs" = ()) -> None:
    """Run a map or a scatter with `target` as its result."""
    planned(_plan_last_as_target, op, layouts_of(op, inputs + (target,)), attrs)(inputs, (target,))


def _plan_last_as_target(op: "Op", layouts: "Layouts", attrs: "Attrs") -> "Kernel":
    return plan_write(layouts[-1], op, layouts[:-1], attrs)


def update(op: "Op", inputs: "Tensors", attrs: "Attrs" = ()) -> None:
    """Run an elementwise composite whose tuple of results replaces its first inputs. Autograd does not see it."""
    planned(_plan_update, op, tuple([x.layout for x in inputs]), attrs)(inputs)


def _plan_update(op: "Op", layouts: "Layouts", attrs: "Attrs") -> "Plan":
    if ruling_mode(layouts):
        return lambda inputs: update(op, tuple(map(plain, inputs)), attrs)
    check_devices(op, layouts)
    results = op.infer(layouts, *attrs)
    call = Call(op, layouts, attrs, layouts[: len(results)])
    for result, target in zip(results, layouts):
        check_write(op, result, target)
    count, run = len(results), _writer(call)
    return lambda inputs: run(inputs, inputs[:count])


def overwrite(op: "Op", inputs: "Tensors", attrs: "Attrs", targets: "Tensors") -> None:
    """Run a call that is known to be valid, on tensors without a mode, with `targets` as its results."""
    planned(plan_overwrite, op, tuple([x.layout for x in inputs + targets]), (attrs, len(inputs)))(inputs, targets)


def plan_overwrite(op: "Op", layouts: "Layouts", attrs: "Attrs") -> "Kernel":
    return _writer(Call(op, layouts[: attrs[1]], attrs[0], layouts[attrs[1] :]))


def check_write(op: "Op", result: "Layout", target: "Layout") -> None:
    if result.shape != target.shape:
        raise ValueError(f"{op.name}: a result of shape {result.shape} cannot be written to shape {target.shape}")
    if result.dtype.level > target.dtype.level:
        raise TypeError(f"{op.name}: a {result.dtype} result cannot be written to a tensor of {target.dtype}")
    if target.overlaps:
        raise ValueError(f"{op.name}: cannot write to a view whose elements share memory, such as a broadcast")


def plan_write(target: "Layout", op: "Op", layouts: "Layouts", attrs: "Attrs") -> "Kernel":
    mode = ruling_mode((target,) + layouts)
    if mode:
        return mode.plan_write(target, op, layouts, attrs)
    check_devices(op, (target,) + layouts)
    cast = casts(op, layouts)
    if cast:
        return lambda inputs, outputs: write(outputs[0], op, cast(inputs), attrs)

    result = op.infer(layouts, *attrs)
    check_write(op, result, target)
    if result.dtype is not target.dtype or (op.decompose and not op.elementwise):
        return _through_copies(lambda inputs: apply(op, inputs, attrs))
    return _writer(Call(op, layouts, attrs, (target,)))


def _writer(call: Call) -> "Kernel":
    interceptor = interceptors.get(thread_id())
    return interceptor.kernel(call) if interceptor else write_on_backend(call)


def write_on_backend(call: Call) -> "Kernel":
    target, decompose = call.outputs[0], call.op.decompose
    kernel = target.device.backend().kernel(call) if any(x.size for x in call.outputs) else do_nothing
    if kernel:
        return _guarded(call, kernel)
    if decompose is None:
        raise unsupported(call)
    return _through_copies(lambda inputs: decompose(inputs, *call.attrs))


def _through_copies(compute: "Plan") -> "Kernel":
    def kernel(inputs: "Tensors", outputs: "Tensors") -> None:
        results = compute(inputs)
        for out, values in zip(outputs, results if isinstance(results, tuple) else (results,)):
            out.copy_(values)

    return kernel


def check_writable(op: "Op", target: "Tensor") -> None:
    if not target.storage.writable:
        raise ValueError(f"{op.name}: cannot write to a tensor over a read-only buffer")


def _guarded(call: Call, kernel: "Kernel") -> "Kernel":
    """Keeps a kernel from read-only memory and from overwriting what it has yet to read, and counts its writes."""
    # The first inputs of a scatter or of a user's kernel are its targets. A map reads each element as it writes it.
    op, in_step = call.op, call.op.elementwise
    own = 0 if in_step else len(call.outputs)

    def guarded(inputs: "Tensors", outputs: "Tensors") -> None:
        for out in outputs:
            storage = out.storage
            if not storage.writable:
                check_writable(op, out)
            shared = storage.shared
            for x in inputs[own:]:
                if shared or (x.storage is storage and not (in_step and x is out)):
                    inputs = inputs[:own] + tuple([_apart(x, out, in_step) for x in inputs[own:]])
                    break
        try:
            kernel(inputs, outputs)
            for out in outputs:
                out.storage.count_write()
        except BaseException:  # it may have written all the same, and Ctrl-C can also land in the counting
            for out in outputs:
                out.storage.count_write()
            raise

    return guarded


def _apart(x: "Tensor", out: "Tensor", in_step: bool) -> "Tensor":
    """`x`, or a snapshot with its layout if writing to `out` might change it before it is read."""
    layout, other = x.layout, out.layout
    if x.storage is not out.storage:
        # Two storages can be windows on the same foreign memory.
        clash = x.storage.shared and out.storage.shared
    elif (
        in_step
        and x.offset == out.offset
        and (layout.shape, layout.strides, layout.dtype) == (other.shape, other.strides, other.dtype)
    ):
        clash = False
    else:
        clash = x.offset + layout.low < out.offset + other.high and out.offset + other.low < x.offset + layout.high
    if not clash or not layout.size:
        return x
    span = layout.restrided(((layout.high - layout.low) // layout.dtype.itemsize,), (1,))
    return wrap(wrap(x.storage, span, x.offset + layout.low).clone().storage, layout, -layout.low)
