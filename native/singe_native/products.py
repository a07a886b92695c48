"""matmul and linear."""

from __future__ import annotations

from typing import TYPE_CHECKING

from singe.core.dispatch import Call, apply
from singe.core.dtypes import BOOL, INTEGER, int32, int64
from singe.core.strides import stretched
from singe.ops.creation import zeros
from singe.ops.elementwise import make_complex

from .gemm import Axes, Product, plan_product
from .rewrites import copying, dense_vector
from .steps import Target

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors
    from singe.core.tensor import Tensor


def _complex_product(inputs: Tensors) -> Tensor:
    (a, b), (c, d) = [(x.real, x.imag) for x in inputs]
    return make_complex(a @ c - b @ d, a @ d + b @ c)


def rewrite(target: Target, call: Call) -> Plan | None:
    a, (result,) = call.inputs[0], call.outputs
    if call.op.name == "linear":
        return copying(call, dense_vector)
    if not a.shape[-1]:
        return lambda inputs: zeros(result.shape, dtype=result.dtype)
    if a.dtype.is_complex:
        return _complex_product
    wide = int64 if a.dtype.itemsize == 8 or (a.dtype.kind == BOOL and a.shape[-1] >= 2**32) else int32
    if a.dtype.kind & (BOOL | INTEGER) and a.dtype is not wide:  # wrapping around commutes with the product
        return lambda inputs: apply(call.op, tuple([x.astype(wide) for x in inputs])).astype(a.dtype)
    return None


def kernel(target: Target, call: Call) -> Kernel | None:
    a, b, (c,) = call.inputs[0], call.inputs[1], call.outputs
    depth, columns = a.shape[-1], c.shape[-1]
    if not depth or not target.find(c.dtype, "product"):
        return None
    b_row, b_column = b.strides[::-1] if call.op.name == "linear" else b.strides[-2:]
    terms = Axes((depth,), [a.strides[-1:]])
    a_strides = stretched(a.shape, a.strides, c.ndim)
    b_strides = stretched(b.shape, b.strides, c.ndim)[:-2] if b.ndim > 2 else (0,) * max(c.ndim - 2, 0)

    # The batch axes over which `b` stays the same are more rows of one product.
    split = len(b_strides)
    while split and not b_strides[split - 1]:
        split -= 1
    batch = Axes(c.shape[:split], [a_strides[:split], b_strides[:split], (0,) * split, c.strides[:split]])
    rows = Axes(c.shape[split:-1], [a_strides[split:-1]])

    if columns == 1 and call.op.name == "matmul" and split >= c.ndim - 2 and rows.size > 1:
        # A matrix times a vector is quicker transposed, when the vector lanes run along the matrix.
        batch.strides = [batch.strides[1], batch.strides[0], *batch.strides[2:]]
        swapped = Product(
            c.dtype, batch, Axes((), [()]), Axes((depth,), [(b_row,)]), rows.size, a.strides[-1], a_strides[-2], 0
        )
        transposed = plan_product(target, swapped)
        return lambda inputs, outputs: transposed(inputs[1], inputs[0], inputs[0], outputs[0])

    multiply = plan_product(
        target, Product(c.dtype, batch, rows, terms, columns, b_row, b_column, columns, len(call.inputs) > 2)
    )
    return lambda inputs, outputs: multiply(inputs[0], inputs[1], inputs[-1], outputs[0])
