"""matmul and linear."""

from __future__ import annotations

from typing import TYPE_CHECKING

from singe.core.compat import product
from singe.core.dispatch import Call, Op, allocate, apply
from singe.core.dtypes import BOOL, HALVES, INTEGER, DType, float32, float64, int32, int64, widened
from singe.core.layout import Layout
from singe.core.strides import coalesce, stretched
from singe.nn.functional.dense import LINEAR
from singe.ops.creation import zeros
from singe.ops.maps import following
from singe.ops.products import MATMUL

from ._kernels import lib
from .finishes import BIASED, UNFINISHED, Finish
from .gemm import Axes, Multiply, Product, plan_product, tile_shape
from .narrow import as_words, word_of
from .rewrites import copying, dense_vector, private, row_major
from .rounding import paired, paired_layout, pairs_terms, rounded
from .steps import Target
from .tuning import LONG_DOT, MANY_ROWS

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors
    from singe.core.tensor import Tensor


# matmul and linear on operands from `as_words`.
_NARROW_MATMUL = private(Op("narrow_matmul", MATMUL.infer, family="matmul"))
_NARROW_LINEAR = private(Op("narrow_linear", LINEAR.infer, family="matmul"))


def _narrow_product(inputs: Tensors) -> Tensor:
    return apply(_NARROW_MATMUL, (as_words(inputs[0]), as_words(inputs[1].mT).mT))


def _narrow_linear(inputs: Tensors) -> Tensor:
    x, weight = as_words(inputs[0]), as_words(inputs[1])
    return apply(_NARROW_LINEAR, (x, weight, *[bias.astype(x.dtype) for bias in inputs[2:]]))


def _skinny(target: Target, a: Layout, b: Layout, c: Layout) -> Kernel | None:
    """For a few long dot products, or many rows of a few terms."""
    shape, (strides,) = coalesce(a.shape[:-1], [a.strides[:-1]])
    if c.dtype not in (float32, float64) or shape[1:] or product(b.shape[:-2]) > 1 or a.strides[-1] != 1:
        return None
    rows, (depth, columns), (b_row, b_column) = shape[0], b.shape[-2:], b.strides[-2:]
    if depth >= LONG_DOT and c.size <= lib.SG_FEW_DOTS and b_row == 1:
        name = "long_dots"
    elif depth <= lib.SG_THIN_DEPTH and rows >= MANY_ROWS and columns <= tile_shape(target, c.dtype)[2]:
        name = "thin_product"
    else:
        return None
    fields = {"rows": rows, "depth": depth, "columns": columns, "a_row": strides[0], "b_row": b_row}
    return target.step(target.find(c.dtype, name), "sg_skinny", c.size * depth, b_column=b_column, **fields).kernel(3)


def rewrite(target: Target, call: Call) -> Plan | None:
    a, (result,) = call.inputs[0], call.outputs
    if a.size and word_of(target, a.dtype):  # a byte's sign does not matter to a result that wraps around
        narrow = _narrow_linear if call.op is LINEAR else _narrow_product
        return lambda inputs: narrow(inputs).astype(a.dtype)
    if call.op is not MATMUL:
        return copying(call, dense_vector)
    if not a.shape[-1]:
        return lambda inputs: zeros(result.shape, dtype=result.dtype)
    if result.size == 1 and a.shape[-1] >= LONG_DOT and a.dtype in (float32, float64):
        return copying(call, row_major)
    wide = int64 if a.dtype.itemsize == 8 or (a.dtype.kind == BOOL and a.shape[-1] >= 2**32) else int32
    if a.dtype.kind & (BOOL | INTEGER) and a.dtype is not wide:  # wrapping around commutes with the product
        return lambda inputs: apply(call.op, tuple([x.astype(wide) for x in inputs])).astype(a.dtype)
    return None


def kernel(target: Target, call: Call) -> Kernel | None:
    a, b, (c,) = call.inputs[0], call.inputs[1], call.outputs
    if not a.shape[-1] or not target.find(widened(c.dtype), "product"):
        return None
    if call.op is MATMUL and (skinny := _skinny(target, a, b, c)):
        return skinny
    finish = BIASED if call.inputs[2:] else UNFINISHED
    if c.dtype not in HALVES:
        multiply = _plan(target, describe(call.op, a, b, c, finish), call.op is MATMUL)
        return lambda inputs, outputs: multiply(inputs[0], inputs[1], inputs[-1:], outputs[0])

    # Widening the right operand as part of packing it lets a weight be widened once.
    a, b, c = [following((x,), x.shape, float32) for x in (a, b, c)]
    identity = (call.inputs[1].dtype, b.shape, call.inputs[1].strides)
    multiply = plan_product(target, describe(call.op, a, b, c, finish), lambda x: x.astype(float32), identity)

    def in_float32(inputs: Tensors, outputs: Tensors) -> None:
        left, sums = inputs[0].astype(float32), allocate(c)
        multiply(left, inputs[1], (inputs[2].astype(float32) if inputs[2:] else left,), sums)
        outputs[0].copy_(sums)

    return in_float32


def plan_finished(target: Target, call: Call, finish: Finish, rounding: DType | None) -> Multiply | None:
    op, (a, b), (c,) = call.op, call.inputs[:2], call.outputs
    if op is MATMUL and c.shape[-1] == 1:  # which is quicker transposed
        return None
    if not rounding:
        return plan_product(target, describe(op, a, b, c, finish))
    identity = (rounding, b.shape, b.strides)
    if not pairs_terms(target, c.dtype, rounding, a.shape[-1]):
        a, b = [following((x,), x.shape, x.dtype) for x in (a, b)]
        multiply = plan_product(target, describe(op, a, b, c, finish), lambda x: rounded(x, rounding), identity)
        return lambda a, b, others, c: multiply(rounded(a, rounding), b, others, c)
    axis = b.ndim - (1 if op is LINEAR else 2)
    p = describe(op, paired_layout(a, a.ndim - 1), paired_layout(b, axis), c, finish)
    multiply = plan_product(target, p._replace(narrow=True), lambda x: paired(x, axis), (identity, axis))
    return lambda a, b, others, c: multiply(paired(a, a.ndim - 1), b, others, c)


def describe(op: Op, a: Layout, b: Layout, c: Layout, finish: Finish) -> Product:
    depth, columns = a.shape[-1], c.shape[-1]
    b_row, b_column = b.strides[::-1] if op in (LINEAR, _NARROW_LINEAR) else b.strides[-2:]
    a_strides = stretched(a.shape, a.strides, c.ndim)
    b_strides = stretched(b.shape, b.strides, c.ndim)[:-2] if b.ndim > 2 else (0,) * max(c.ndim - 2, 0)

    # The batch axes over which `b` stays the same are more rows of one product.
    split = len(b_strides)
    while split and not b_strides[split - 1]:
        split -= 1
    batch = Axes(c.shape[:split], [a_strides[:split], b_strides[:split], (0,) * split, c.strides[:split]])
    rows = Axes(c.shape[split:-1], [a_strides[split:-1]])
    terms, narrow = Axes((depth,), [a.strides[-1:]]), op in (_NARROW_MATMUL, _NARROW_LINEAR)
    return Product(c.dtype, batch, rows, terms, columns, b_row, b_column, columns, finish, narrow)


def _plan(target: Target, p: Product, may_transpose: bool) -> Multiply:
    """A matrix times a vector is quicker transposed, when the vector lanes run along the matrix."""
    shape, (strides,) = coalesce(p.rows.shape, p.rows.strides)
    if not may_transpose or p.columns > 1 or len(shape) > 1 or shape[0] == 1:
        return plan_product(target, p)
    batch = Axes(p.batch.shape, [p.batch.strides[1], p.batch.strides[0], *p.batch.strides[2:]])
    vector = Axes((), [()]), Axes(p.terms.shape, [(p.b_row,)])
    transposed = plan_product(target, Product(p.dtype, batch, *vector, shape[0], p.terms.strides[0][0], strides[0], 0))
    return lambda a, b, others, c: transposed(b, a, others, c)
