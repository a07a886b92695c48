"""Softmax, its logarithm and cross-entropy, with their gradients."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dispatch import allocate
from singe.core.dtypes import int64, widened

from .groups import View, across, axes_of, exp, extents, folded, kernel_of, launch, read, view, write
from .rows import Teams, launch_on_rows, lines_of, row_of

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel, Tensors
    from singe.core.layout import Layout

    from .target import Target


def _taken_in(peak: Any, total: Any, seated: Any, dtype: Any) -> Any:
    """The greatest element so far, and the sum of the powers beside it."""
    runs = [k.where(seat.counts, run, -math.inf) for seat, (run,) in seated]
    higher = folded("maximum", [peak] + [folded("maximum", run) for run in runs])
    level = k.where(higher == -math.inf, 0, higher)
    sums = [folded("add", exp(run - level, dtype)) for run in runs]
    return higher, folded("add", sums) + total * exp(peak - level, dtype)


def _shifted(plan: Teams, x: View) -> Any:
    """The row less its greatest; that; and the sum of the powers. A row that is not held is read once for both."""
    row, dtype = row_of(plan, x), x[0].dtype
    if not plan.batch:
        peak = row.reduced("maximum", lambda x: x)
        shifted = row.mapped(lambda x: (x - peak,))
        return shifted, peak, shifted.reduced("add", lambda x: exp(x, dtype))
    own, total = _taken_in(k.cast(-math.inf, widened(dtype)), k.cast(0, widened(dtype)), row.held, dtype)
    for turn in range(row.turns):
        own, total = _taken_in(own, total, row.taken(turn), dtype)
    peak = row.across("maximum", own)
    return row.mapped(lambda x: (x - peak,)), peak, row.across("add", total * k.exp(own - peak))


def _powers(plan: Teams, x: View) -> Any:
    """A row, and the factor that makes it the softmax."""
    row, _, total = _shifted(plan, x)
    return row.mapped(lambda run: (exp(run, x[0].dtype),)), 1 / total


@kernel_of
def softmax(plan: Any, x: View, out: k.Output) -> None:
    row, scale = _powers(plan, x)
    row.write(out, lambda _, x: x * scale)


@kernel_of
def log_softmax(plan: Any, x: View, out: k.Output) -> None:
    row, _, total = _shifted(plan, x)
    level = k.log(total)
    row.write(out, lambda _, x: x - level)


@kernel_of
def softmax_backward(plan: Any, g: View, y: View, out: k.Output) -> None:
    row = row_of(plan, g, y)
    level = row.reduced("add", lambda g, y: g * y)
    row.write(out, lambda _, g, y: y * (g - level))


@kernel_of
def log_softmax_backward(plan: Any, g: View, y: View, out: k.Output) -> None:
    row = row_of(plan, g)
    total = row.reduced("add", lambda g: g)
    row.write(out, lambda _, g, y: g - k.exp(y) * total, y)


@kernel_of
def cross_entropy(plan: Any, x: View, labels: View, ignored: k.Const, out: k.Output) -> None:
    row, peak, total = _shifted(plan, x)
    level, label = k.log(total), read(labels, (row.index,), 1)[0]
    is_class = (label >= 0) & (label < row.length)
    if (label != ignored) & ~is_class:
        k.fail(IndexError("cross_entropy: a label is out of range for the classes"))
    score = read(x, (row.index, label if is_class else 0), 1)[0] - peak
    if row.leads:
        write(out, (row.index,), [level - score if label != ignored else 0])


@kernel_of
def cross_entropy_backward(plan: Any, g: View, x: View, labels: View, ignored: k.Const, out: k.Output) -> None:
    row, scale = _powers(plan, x)
    label, slope = read(labels, (row.index,), 1)[0], read(g, (row.index,), 1)[0]

    def gradient(first: Any, powers: Any) -> Any:
        is_label = first + k.vector(*k.unroll(len(powers))) == label
        return k.where(label != ignored, (powers * scale - is_label) * slope, 0)

    row.write(out, gradient)


@kernel_of
def shared_out(plan: Any, terms: View, labels: View, ignored: k.Const, divides: bool, out: k.Output) -> None:
    """One block sums the terms, and may divide that by how many labels count."""
    total, count = k.cast(0, widened(out[0].dtype)), k.cast(0, k.index_dtype())
    for at in range(k.thread_id(), extents(terms)[0], plan.size):
        total += read(terms, (at,), 1)[0]
    total = across("add", total, plan.size)
    if divides:
        for at in range(k.thread_id(), extents(labels)[0], plan.size):
            count += read(labels, (at,), 1)[0] != k.cast(ignored, int64)
        total /= across("add", count, plan.size)
    if k.thread_id() == 0:
        write(out, (0,), [total])


_ALONG_AXIS = {each.name: each for each in (softmax, log_softmax, softmax_backward, log_softmax_backward)}


def kernel(target: Target, call: Call) -> Kernel | None:
    if call.op.name not in _ALONG_AXIS:
        return _loss(target, call) if call.op.name == "cross_entropy" else _loss_backward(target, call)
    shape = call.outputs[0].shape
    if not shape:
        return None
    views = [lines_of(x, shape, [call.attrs[0] % len(shape)]) for x in call.inputs + call.outputs]
    start = launch_on_rows(target, _ALONG_AXIS[call.op.name], views, 1 + (call.op.name == "softmax_backward"), *views)
    return start and (lambda inputs, outputs: start(inputs + outputs))


def _flat(x: Layout, shape: tuple[int, ...] | None = None) -> View:
    return view(x, axes_of(x, shape))


def _sharing(target: Target, terms: Layout, labels: Layout, attrs: Any, out: Layout) -> Any:
    size = 1 << target.machine.max_block.bit_length() - 1
    arguments = _flat(terms), _flat(labels), attrs[0], attrs[1] == "mean", _flat(out)
    return launch(target, shared_out, 1, Teams(size, size, 1, 0), *arguments)


def _loss(target: Target, call: Call) -> Kernel | None:
    (x, labels), (ignored, reduction), (out,) = call.inputs, call.attrs, call.outputs
    each, logits = out if reduction == "none" else x.result(labels.shape, widened(x.dtype)), lines_of(x, x.shape, [1])
    start = launch_on_rows(target, cross_entropy, [logits], 1, logits, _flat(labels), ignored, _flat(each))
    if start is None or reduction == "none":
        return start and (lambda inputs, outputs: start(inputs + outputs))
    reduce = _sharing(target, each, labels, call.attrs, out)

    def run(inputs: Tensors, outputs: Tensors) -> None:
        losses = allocate(each)
        start((*inputs, losses))
        reduce((losses, inputs[1], *outputs))

    return run


def _loss_backward(target: Target, call: Call) -> Kernel | None:
    (g, x, labels), (ignored, reduction) = call.inputs, call.attrs
    share = g.result(dtype=widened(g.dtype)) if reduction == "mean" else g
    logits, out = [lines_of(each, x.shape, [1]) for each in (x, *call.outputs)]
    arguments = _flat(share, labels.shape), logits, _flat(labels), ignored, out
    start = launch_on_rows(target, cross_entropy_backward, [logits, out], 1, *arguments)
    if start is None or reduction != "mean":
        return start and (lambda inputs, outputs: start(inputs + outputs))
    divide = _sharing(target, g, labels, call.attrs, share)

    def run(inputs: Tensors, outputs: Tensors) -> None:
        slope = allocate(share)
        divide((inputs[0], inputs[2], slope))
        start((slope, *inputs[1:], *outputs))

    return run
