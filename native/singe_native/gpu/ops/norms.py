"""Layer norm, which is RMS norm of rows that are first `centered`, and their gradients."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dispatch import allocate
from singe.core.dtypes import widened

from ..tuning import DIRECT_PART, MOST_PARTS
from .groups import View, axes_of, extents, folded, kernel_of, launch, read, view, write
from .rows import Teams, launch_on_rows, lines_of, row_of
from .views import place_of

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel, Tensors

    from ..runtime import Launch
    from .target import Target

_LANES = 32  # of a block that sums columns: as many neighbouring ones


def _mean(row: Any) -> Any:
    """Of the first view. Measuring from an element makes it exact for a constant row, whose error would be blown up."""
    origin = read(row.views[0], (row.index, 0), 1)[0]
    return origin + row.mean(lambda x, *_: x - origin)


def _standardized(row: Any, centered: bool, eps: float) -> Any:
    """With its first view scaled to a mean square of 1. The mean and the factor come too."""
    mean = _mean(row) if centered else 0.0
    deviations = row.mapped(lambda x, *rest: (x - mean, *rest))
    scale = k.rsqrt(deviations.mean(lambda x, *_: x * x) + eps)
    return deviations.mapped(lambda x, *rest: (x * scale, *rest)), mean, scale


@kernel_of
def norm(plan: Any, x: View, affine: Any, eps: k.Const, out: k.Output) -> None:
    row = _standardized(row_of(plan, x), len(affine) > 1, eps)[0]
    row.write(out, lambda _, unit, weight, *bias: folded("add", (unit * weight, *bias)), *affine)


@kernel_of
def norm_backward(plan: Any, x: View, g: View, weight: View, centered: bool, eps: k.Const, outs: k.Output) -> None:
    """Writes the gradient of x, and each row's mean and factor."""
    weighted = row_of(plan, x, g, weight).mapped(lambda x, g, weight: (x, g * weight))
    row, mean, scale = _standardized(weighted, centered, eps)
    level = row.mean(lambda _, g: g) if centered else 0.0
    tilt = row.mean(lambda unit, g: g * unit)
    row.write(outs[0], lambda _, unit, g: (g - level - unit * tilt) * scale)
    if row.leads:
        outs[1][row.index, 0] = k.vector(mean, scale)


@kernel_of
def column_sums(plan: Any, terms: Any, moments: Any, outs: k.Output) -> None:
    """Each row of a result sums a part of the rows: of the terms, or with moments, of g times the unit x, and g."""
    (rows, columns), parts, height = extents(terms[0]), extents(outs[0])[0], plan.threads // _LANES
    part, strip = place_of(k.block_id(), (parts, k.ceil_div(columns, _LANES)))
    level, lane = k.thread_id() // _LANES, k.thread_id() % _LANES
    column, dtype = strip * _LANES + lane, widened(outs[0][0].dtype)
    totals = k.vector(*[k.cast(0, dtype)] * len(outs))
    for row in range(part * height + level, rows, parts * height):
        values = [read(x, (row, min(column, columns - 1)), 1)[0] for x in terms]
        if moments:
            (x, g), (mean, scale) = values, moments[0].load((row, 0), 2)
            totals += k.vector(*(g * ((x - mean) * scale), g)[: len(outs)])
        else:
            totals += k.vector(*values)
    sums = k.shared((height, _LANES, len(outs)), dtype)
    sums[level, lane, 0] = totals
    k.barrier()
    if (level == 0) & (column < columns):
        for other in range(1, height):
            totals += sums.load((other, lane, 0), len(outs))
        for out, total in zip(outs, totals):
            write(out, (part, column), [total])


def kernel(target: Target, call: Call) -> Kernel | None:
    shape, (normalized, eps) = call.outputs[0].shape, call.attrs
    axes = range(len(shape) - len(normalized), len(shape))
    views = [lines_of(x, shape, axes) for x in (*call.inputs, call.outputs[0])]
    if call.op.name.endswith("backward"):
        return _backward(target, call, views)
    start = launch_on_rows(target, norm, views, 1, views[0], views[1:-1], eps, views[-1])
    return start and (lambda inputs, outputs: start(inputs + outputs))


def _backward(target: Target, call: Call, views: list[View]) -> Kernel | None:
    (g, x, weight, out), grads = views, [view(each, [], axes_of(each)) for each in call.outputs[1:]]
    (rows, columns), wide = extents(x), widened(x[0].dtype)
    moments = x[0].result((rows, 2), wide)
    arguments = x, g, weight, len(grads) > 1, call.attrs[1], (out, moments)
    start = launch_on_rows(target, norm_backward, [x, g, weight, out], 2, *arguments)
    if start is None:
        return None
    plan, strips = Teams(target.machine.block, 1, 1, 0), k.ceil_div(columns, _LANES)
    parts = max(1, min(target.threads // (strips * plan.threads), rows // (2 * DIRECT_PART), MOST_PARTS))
    room = x[0].result((parts, columns), wide)
    partial = [lines_of(room, room.shape, [1])] * len(grads)

    def summing(count: int, *arguments: Any) -> Launch:
        return launch(target, column_sums, count * strips, plan, *arguments)

    first = summing(parts, (x, g), (moments,), partial if parts > 1 else grads)
    second = summing(1, partial, (), grads) if parts > 1 else None

    def run(inputs: Tensors, outputs: Tensors) -> None:
        (g, x, weight), kept = inputs, allocate(moments)
        sums = [allocate(room) for _ in grads] if second else outputs[1:]
        start((x, g, weight, outputs[0], kept))
        first((x, g, kept, *sums))
        if second:
            second((*sums, *outputs[1:]))

    return run
