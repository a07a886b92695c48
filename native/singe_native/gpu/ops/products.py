"""Matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dtypes import real_of, widened
from singe.core.layout import layout_of
from singe.core.strides import stretched

from .target import only

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel

    from .target import Target


@k.define(checked=False, threads=lambda out: out.size // out.shape[-1])
def _product(a: Any, b: Any, pairs: bool, out: k.Output) -> None:
    *batch, row, column = k.unravel(k.position(), out.shape[:-1])
    real = imag = k.cast(0, widened(out.dtype))
    for step in range(a.shape[-2]):
        x, y = a[(*batch, row, step)], b[(*batch, step, column)]
        real += x[0] * y[0] - x[1] * y[1] if pairs else x[0] * y[0]
        imag += x[0] * y[1] + x[1] * y[0] if pairs else imag
    out[(*batch, row, column, 0)] = real
    if pairs:
        out[(*batch, row, column, 1)] = imag


def kernel(target: Target, call: Call) -> Kernel:
    out = call.outputs[0]
    parts, views = 1 + out.dtype.is_complex, []
    for x in call.inputs + call.outputs:
        strides = [parts * stride for stride in stretched(x.shape, x.strides, out.ndim)]
        dtype = real_of(x.dtype) if parts > 1 else x.dtype
        views.append(layout_of((*out.shape[:-2], *x.shape[-2:], parts), (*strides, 1), dtype, x.device))
    return only(target.launch(_product, views[0], views[1], parts > 1, views[2]))
