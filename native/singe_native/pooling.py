"""Max and sum pooling, and their gradients."""

from __future__ import annotations

import math
from functools import reduce
from typing import TYPE_CHECKING

from singe.core.compat import product
from singe.core.dispatch import Call, apply
from singe.core.dtypes import FLOAT
from singe.ops.elementwise import maximum
from singe.ops.fusable import adjustment
from singe.ops.padding import pad

from .rewrites import channels_last, copying, private
from .steps import Target
from .tuning import LONG_ROW, SHORT_POOL_TAPS, THIN_POOL_CHANNELS, THIN_POOL_TAPS

if TYPE_CHECKING:
    from singe.core.dispatch import Attrs, Kernel, Plan, Tensors
    from singe.core.tensor import Tensor

_GREATEST = private(adjustment("greatest", lambda *taps: reduce(maximum, taps)))


def _along_signal(call: Call) -> Plan:
    """The maxima of long channels, as one map over a view for each tap."""
    (taps,), (stride,), (sides,), (dilation,) = call.attrs
    span = (call.outputs[0].shape[2] - 1) * stride + 1

    def plan(inputs: Tensors) -> Tensor:
        x = pad(inputs[0], [(0, 0), (0, 0), sides], "constant", -math.inf) if any(sides) else inputs[0]
        return apply(_GREATEST, tuple([x.narrow(2, tap * dilation, span)[..., ::stride] for tap in range(taps)]))

    return plan


def _runs_along_signal(call: Call) -> bool:
    """Whether channels are too few to fill a vector, or taps too few to pay for moving the channels last."""
    x, ((taps,), _, (sides,), _) = call.inputs[0], call.attrs
    if x.dtype.kind != FLOAT or x.shape[2] < LONG_ROW or taps < 2:
        return False
    if x.shape[1] <= THIN_POOL_CHANNELS:
        return bool(taps <= THIN_POOL_TAPS)
    return taps <= SHORT_POOL_TAPS and x.strides[2] == 1 and not any(sides)


def rewrite(target: Target, call: Call) -> Plan | None:
    if call.op.name == "max_pool" and call.inputs[0].ndim == 3 and _runs_along_signal(call):
        return _along_signal(call)
    return copying(call, channels_last)


def _windows(call: Call) -> Attrs:
    """The kernel, stride, padding and dilation. Adaptive bins have a kernel of size 0."""
    rank = len(call.attrs[0])
    return call.attrs[:4] if call.attrs[1:] else ((0,) * rank, (1,) * rank, ((0, 0),) * rank, (1,) * rank)


def kernel(target: Target, call: Call) -> Kernel | None:
    first, (result,), (taps, stride, padding, dilation) = call.inputs[0], call.outputs, _windows(call)
    backward = call.op.name.endswith("backward")
    image, pooled = (result, first) if backward else (first, result)
    address, missing = target.find(first.dtype, call.op.name), 3 - len(taps)
    if address is None or missing < 0 or not first.size or (result.dtype is not first.dtype and image.size >= 2**31):
        return None
    if max(*taps, *stride, *dilation) >= 2**31:  # so that C can multiply any two
        return None
    per_axis = {
        "input": image.shape[2:],
        "output": pooled.shape[2:],
        "kernel": taps,
        "stride": stride,
        "dilation": dilation,
    }
    run = target.step(
        address,
        "sg_pool",
        pooled.size * product(taps) or image.size,
        images=image.shape[0],
        channels=image.shape[1],
        padding=[0] * missing + [before for before, _ in padding],
        **{name: [1] * missing + list(values) for name, values in per_axis.items()},
    ).kernel(2 + backward)
    return (lambda inputs, outputs: run((inputs[0], inputs[-1]), outputs)) if backward else run
