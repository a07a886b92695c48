"""Convolution, and the gradient of its weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

from singe.core.dispatch import Call, allocate
from singe.core.dtypes import DType
from singe.ops.maps import following

from . import tuning, winograd
from .correlation import patches, plan_correlation, plan_direct, plan_padding
from .finishes import BIASED, UNFINISHED, Finish
from .gemm import Axes, Multiply, Product, plan_channelwise, plan_product
from .rewrites import channels_last, copying, dense_vector
from .rounding import paired, paired_layout, pairs_terms, rounded
from .steps import Target
from .transposed import plan_transposed
from .windows import Filters, Windows

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors


def _sliding(call: Call, finish: Finish) -> tuple[Windows, Filters]:
    (x, weight), (result,), (stride, padding, dilation, groups) = call.inputs[:2], call.outputs, call.attrs
    windows = Windows(result.shape[2:], weight.shape[2:], stride, [before for before, _ in padding], dilation)
    grouped, order = (groups, weight.shape[0] // groups, *weight.shape[1:]), (0, *range(3, x.ndim + 1), 2, 1)
    identity = ("conv", weight.shape, weight.strides, groups)
    return windows, Filters(result.shape[1], groups, finish, lambda w: w.reshape(grouped).permute(order), identity)


def _forward(target: Target, call: Call) -> Kernel:
    correlate = plan_correlation(target, call.inputs[0], *_sliding(call, BIASED if call.inputs[2:] else UNFINISHED))
    return lambda inputs, outputs: correlate(inputs[0], inputs[1], inputs[-1:], outputs[0])


def plan_finished(target: Target, call: Call, finish: Finish, rounding: DType | None) -> Multiply:
    x, (windows, filters) = call.inputs[0], _sliding(call, finish)
    if not rounding:
        return plan_correlation(target, x, windows, filters)
    arrange, identity = filters.arrange, filters.identity
    pairs = pairs_terms(target, x.dtype, rounding, x.shape[1] // filters.groups)
    if pairs and not winograd.choose_points(target, x, windows, filters, direct_speed=2):
        filters = filters._replace(arrange=lambda w: paired(arrange(w), x.ndim - 1), identity=(identity, "paired"))
        narrow = plan_direct(target, paired_layout(x, 1), windows, filters, narrow=True)
        return lambda x, weight, others, out: narrow(paired(x, 1), weight, others, out)
    filters = filters._replace(arrange=lambda w: arrange(rounded(w, rounding)), identity=(identity, rounding))
    correlate = plan_correlation(target, following((x,), x.shape, x.dtype), windows, filters)
    return lambda x, weight, others, out: correlate(rounded(x, rounding), weight, others, out)


def _backward_weight(target: Target, call: Call) -> Kernel:
    """The transposed patches times the gradient. The images are summed in a few sets, which gives the threads work."""
    (g, x), (result,), (stride, padding, dilation, groups, taps) = call.inputs, call.outputs, call.attrs
    windows = Windows(g.shape[2:], taps, stride, [before for before, _ in padding], dilation)
    image, pad = plan_padding(target, x, windows)
    places, elements = patches(image, windows, groups)
    most = tuning.MAX_DEPTH_SPLITS if result.size <= tuning.SPLIT_DEPTH_UP_TO else 1
    sets = max(count for count in range(1, most + 1) if x.shape[0] % count == 0)
    places = places._replace(shape=(x.shape[0] // sets, *places.shape[1:]))
    channels, columns = g.shape[1], g.shape[1] // groups
    steps = [(places.shape[0] * image.strides[0],), (places.size * channels,), (0,), (result.size,)]
    if x.shape[1] == groups == channels > 1:
        p = Product(x.dtype, Axes((sets,), steps), elements, places, channels, channels, 1, channels)
        multiply, sums = plan_channelwise(target, p), result.result((sets, 1, *elements.shape, channels))
    else:
        by_group = zip(steps, (x.shape[1] // groups, columns, 0, elements.size * columns))
        batch = Axes((sets, groups), [(*each, step) for each, step in by_group])
        p = Product(x.dtype, batch, elements, places, columns, channels, 1, columns)
        multiply, sums = plan_product(target, p), result.result((sets, groups, *elements.shape, columns))
    grouped, order = (-1, p.columns, *result.shape[1:]), (0, x.ndim, x.ndim - 1, *range(1, x.ndim - 1))
    dense_g = channels_last(g)

    def run(inputs: Tensors, outputs: Tensors) -> None:
        parts, g = allocate(sums), allocate(dense_g).copy_(inputs[0]) if dense_g else inputs[0]
        multiply(pad(inputs[1]), g, (g,), parts)
        outputs[0].reshape(grouped).copy_((parts.sum(0) if sets > 1 else parts[0]).permute(order))

    return run


def rewrite(target: Target, call: Call) -> Plan | None:
    return copying(call, dense_vector)


def kernel(target: Target, call: Call) -> Kernel | None:
    if not target.find(call.outputs[0].dtype, "product") or not all(x.size for x in call.inputs):
        return None
    planners = {"conv": _forward, "conv_backward_input": plan_transposed, "conv_backward_weight": _backward_weight}
    return planners[call.op.name](target, call)
