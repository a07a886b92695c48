"""Every op that is a product: matmul, linear, convolution and their quantized forms, alone or with an epilogue."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from singe.core.dispatch import Call
from singe.core.dtypes import float32, real_of
from singe.core.layout import Layout, layout_of
from singe.kernel.formulas import flattened
from singe.ops.fused import FUSED, UNCHANGED

from ..tuning import TUNED_SCHEDULES
from . import convolution, cublas, matrices
from .contractions import Finish
from .factors import Rotations, strided
from .groups import View, view
from .schedules import Product, scheduled, schedules

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel

    from .target import Target

_FORMS = {
    "matmul": matrices.matmul,
    "linear": matrices.linear,
    "quantized_linear": matrices.quantized_linear,
    "integer_matmul": matrices.integer_matmul,
    "conv": convolution.forward,
    "conv_backward_input": convolution.backward_input,
    "conv_backward_weight": convolution.backward_weight,
}


def kernel(target: Target, call: Call) -> Kernel | None:
    is_finished, (out,) = call.op.name == "finished", call.outputs
    op, attrs, count, epilogue, rounding = (
        call.attrs if is_finished else (call.op, call.attrs, len(call.inputs), UNCHANGED, None)
    )
    others, formula = call.inputs[count:], None
    if op.name not in _FORMS or (out.dtype.is_complex and call.op.name != "matmul"):
        return None
    if (rounding and out.dtype is not float32) or len(call.inputs) + 2 > target.runtime.limits.buffers:
        return None
    if epilogue[0]:
        formula = flattened(FUSED, (epilogue,), tuple(x.dtype for x in (out, *others)))
        if formula is None:
            return None
    form = _FORMS[op.name](Call(op, call.inputs[:count], attrs, call.outputs), rounding)
    if form is None:
        return None
    extras = tuple(map(form.arranged, (*form.extras, *others)))
    finish = Finish(len(form.extras) > 1, len(form.extras) % 2 == 1, formula)
    product = Product(form.a, form.b, extras, form.arranged(out), finish, form.dtype)

    real = _in_real_numbers(product) if out.dtype.is_complex else product
    candidates = cublas.joined(target, product, schedules(target, real)[:TUNED_SCHEDULES])
    own = next(each for each in candidates if each[0] != "cublas")
    choice = target.choose("product", candidates, rounds=True)
    if choice[0] == "cublas":
        start = cublas.scheduled(target, product, choice, lambda: scheduled(target, real, own))
    else:
        start = scheduled(target, real, choice)
    operands = form.operands
    return lambda inputs, outputs: start((*operands(inputs), *inputs[count:], outputs[0]))


def _in_real_numbers(product: Product) -> Product:
    """The parts of the left factor lie along the depth, and those of the result along the columns."""

    def parted(x: View, swap: bool) -> tuple[Layout, Any, Any, Any]:
        layout, (stack, first, _) = x
        axes = [(extent, 2 * stride) for extent, stride in zip(layout.shape, layout.strides)]
        matrix = axes[stack : stack + first], axes[stack + first :]
        return layout_of((), (), real_of(layout.dtype), layout.device), axes[:stack], matrix[swap], matrix[not swap]

    parts = [(2, 1)]
    x, stack, rows, depth = parted(product.a[1], not product.a[0].deep)
    a = strided(x, stack, rows, depth + parts)
    b = Rotations(False, 1), view(*parted(product.b[1], product.b[0].deep), parts)
    x, stack, rows, columns = parted(product.out, False)
    return replace(product, a=a, b=b, out=view(x, stack, rows, columns + parts), dtype=x.dtype)
