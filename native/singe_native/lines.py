"""Reductions, scans and sorts: kernels that take lines lying side by side."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from singe.core.compat import product
from singe.core.dispatch import Call, Op, apply
from singe.core.dtypes import (
    BOOL,
    FLOAT,
    HALVES,
    UNSIGNED,
    complex128,
    float32,
    int32,
    int64,
    integer_range,
    real_of,
    uint32,
)
from singe.core.layout import Layout
from singe.core.strides import coalesce, memory_order, picked, without
from singe.core.tensor import Tensor, wrap
from singe.ops.creation import arange, full
from singe.ops.elementwise import isnan, make_complex, where
from singe.ops.reduction import infer_reduction, reduce, reduced_axes
from singe.ops.sorting import ARGSORT, SORT
from singe.ops.views import bitcast

from .rewrites import copying, in_float32, private, private_map, row_major
from .steps import Target
from .tuning import (
    COUNTED_ORDER_FROM,
    FEW_FACTORS,
    KEYED_SORT_FROM,
    LONG_LINE,
    LONG_ROW,
    NARROW_LINES,
    SCAN_WORK,
    SORT_WORK,
)

if TYPE_CHECKING:
    from singe.core.dispatch import Attrs, Kernel, Plan, Tensors
    from singe.core.strides import Shape

_NAMES = {"sort": "sorted_values", "least_values": "sorted_values", "argsort": "sorted_positions"}
_ON_BOOLEANS = {
    "reduce_sum": "reduce_any",
    "reduce_prod": "reduce_all",
    "cumulative_sum": "cumulative_max",
    "cumulative_prod": "cumulative_min",
}
_WIDENING = {
    name: private(Op(name + "_of_halves", infer_reduction(name, FLOAT, dtype=float32), family="reduce"))
    for name in ("sum", "max", "min")
}
_WORK = {"reduce": 1, "scan": SCAN_WORK}


def _run(x: Layout, axes: Shape) -> tuple[int, int] | None:
    """The length and the stride of some axes, if they step through memory as one."""
    shape, (strides,) = coalesce(picked(x.shape, axes), [picked(x.strides, axes)])
    return (shape[0], strides[0]) if len(shape) == 1 else None


def lines_of(call: Call) -> dict[str, Any] | None:
    """The input as an `sg_lines`, whose result is then row-major; or None if its strides do not allow that."""
    x = call.inputs[0]
    if call.op.family != "scan" and call.op.name not in _NAMES:
        reduced = reduced_axes(call)
        axes = picked(reduced, memory_order(picked(x.strides, reduced)))
        kept = without(range(x.ndim), axes)
        splits = range(len(kept) + 1)
    else:
        axes, kept = call.attrs[:1], without(range(x.ndim), call.attrs[:1])
        splits = range(axes[0], axes[0] + 1)
    for split in splits:
        outer, along, across = _run(x, kept[:split]), _run(x, axes), _run(x, kept[split:])
        if outer and along and across and across[1] == 1:
            if across[0] == 1 < outer[0] and 0 < abs(outer[1]) < abs(along[1]):
                return None  # neighbouring lines share cache lines, so a copy is quicker than walking each
            return dict(zip(("outer", "outer_stride", "length", "stride", "width"), outer + along + across))
    return None


def rewrite(target: Target, call: Call) -> Plan | None:
    (x,), (result,), op = call.inputs, call.outputs, call.op
    if x.dtype in HALVES:
        return None if op in _WIDENING.values() else _of_halves(call)
    if not x.size:
        return lambda inputs: full(result.shape, op.name == "prod", dtype=result.dtype, device=x.device)
    if x.dtype.is_complex:
        return lambda inputs: _of_complexes(call, inputs[0])
    keyed_up_to = {2: COUNTED_ORDER_FROM, 4: 2**32}.get(x.dtype.itemsize, 0)
    if op.name == "argsort" and KEYED_SORT_FROM < call.attrs[2] <= x.shape[call.attrs[0]] < keyed_up_to:
        return lambda inputs: _positions_by_keys(inputs[0], *call.attrs)
    if op.name == "sort" and x.dtype.itemsize < 4 and x.shape[call.attrs[0]] < 256**x.dtype.itemsize:
        return lambda inputs: apply(op, (inputs[0].astype(int32),), call.attrs).astype(x.dtype)
    if op.name == "sort" and x.dtype.itemsize >= 4 and x.dtype.kind == UNSIGNED:
        return lambda inputs: _sorted_as_signed(inputs[0], call.attrs)
    lines = lines_of(call)
    if lines and op.name in ("argmax", "argmin") and 1 < lines["width"] < NARROW_LINES and lines["length"] >= LONG_LINE:
        (axis,) = reduced_axes(call)
        return lambda inputs: reduce(op, inputs[0].movedim(axis, -1).contiguous(), -1, False).reshape(result.shape)
    if lines:
        return None
    return (op.family == "reduce" and _in_stages(call)) or copying(call, row_major)


def _of_halves(call: Call) -> Plan:
    """A reduction of long dense lines widens its half floats a block at a time, with no copy of them all."""
    lines = lines_of(call) if call.op.name in _WIDENING and call.inputs[0].size else None
    if not lines or lines["width"] != 1 or lines["stride"] != 1 or lines["length"] < LONG_ROW:
        return in_float32(call)
    return lambda inputs: apply(_WIDENING[call.op.name], inputs, call.attrs).astype(call.outputs[0].dtype)


def _of_complexes(call: Call, x: Tensor) -> Tensor:
    """Sums go part by part. Long products go in double precision, so that partial ones seldom overflow."""
    op, (result,) = call.op, call.outputs
    if op.name == "sum" and x.layout.contiguous and x.shape[-1:] >= (LONG_LINE,):
        pairs = wrap(x.storage, x.layout.result((*x.shape, 2), real_of(x.dtype)), x.offset)
        sums = reduce(op, pairs, reduced_axes(call), False)
        return wrap(sums.storage, result, sums.offset)
    if op.name.endswith("sum"):
        return make_complex(*[apply(op, (part.contiguous(),), call.attrs) for part in (x.real, x.imag)])
    axes = reduced_axes(call) if op.name == "prod" else ()
    if len(axes) == 1 and 1 < x.shape[axes[0]] <= FEW_FACTORS:
        return functools.reduce(Tensor.mul, x.unbind(axes[0])).reshape(result.shape)
    wide = x.astype(complex128)
    if op.name == "prod":
        return _product_by_halves(wide, reduced_axes(call)).reshape(result.shape).astype(x.dtype)
    _products_by_doubling(wide.swapaxes(call.attrs[0], 0))
    return wide.astype(x.dtype)


def _product_by_halves(x: Tensor, axes: Shape) -> Tensor:
    """Overwrites `x`."""
    x = x.permute(axes + without(range(x.ndim), axes)).reshape(product(picked(x.shape, axes)), -1)
    while len(x) > 1:
        kept = -(-len(x) // 2)
        x[: len(x) - kept].mul_(x[kept:])
        x = x[:kept]
    return x


def _products_by_doubling(x: Tensor) -> Tensor:
    """A running product down the first axis, in place: first of the pairs, and then of those between them."""
    if len(x) > 1:
        odd, even = x[1::2], x[2::2]
        _products_by_doubling(odd.mul_(x[:-1:2]))
        even.mul_(odd[: len(even)])
    return x


def _sorted_as_signed(x: Tensor, attrs: Attrs) -> Tensor:
    """Only signed integers have a vector sort. Flipping the highest bit keeps the order."""
    signed = int32 if x.dtype is uint32 else int64
    sign = integer_range(signed)[0]
    return bitcast(apply(SORT, (bitcast(x, signed) ^ sign,), attrs) ^ sign, x.dtype)


def _sort_keys(inputs: Tensors, descending: bool) -> Tensor:
    x, positions = inputs
    if x.dtype.kind == FLOAT:
        bits = bitcast(x + 0, int32)  # adding makes both zeros alike
        x = where(isnan(x), 2**31 - 1, bits ^ (bits >> 31 & 2**31 - 1))
    key = x.astype(int64) - (2**31 if x.dtype is uint32 else 0)
    return (~key if descending else key) << 32 | positions


# An int64 that orders as the element does, and then as its position does.
_SORT_KEYS = private_map("sort_keys", int64, _sort_keys)
# The first of each line's int64 values in ascending order, with the attributes of `argsort`.
_LEAST_VALUES = private(Op("least_values", ARGSORT.infer, family="sort"))


def _positions_by_keys(x: Tensor, axis: int, descending: bool, count: int) -> Tensor:
    """Keys that are all different make the vector network, which sorts values alone, into a stable argsort."""
    positions = arange(x.shape[axis], dtype=uint32).reshape((-1,) + (1,) * (x.ndim - 1 - axis))
    keys = apply(_SORT_KEYS, (x, positions), (descending,))
    least = apply(_LEAST_VALUES, (keys,), (axis, False, count))
    least &= 2**32 - 1
    return least


def _in_stages(call: Call) -> Plan | None:
    """Reduce in memory order, and one run of axes at a time, so that no copy of the input is needed."""
    (x,), (result,), op = call.inputs, call.outputs, call.op
    axes = reduced_axes(call)
    order = memory_order(x.strides)
    long = [axis for axis in order if x.shape[axis] > 1]
    if long != sorted(long):
        attrs = (tuple([order.index(axis) for axis in axes]), True)
        back = tuple([order.index(axis) for axis in range(x.ndim)])
        return lambda inputs: apply(op, (inputs[0].permute(order),), attrs).permute(back).reshape(result.shape)
    axes = tuple([axis for axis in axes if x.shape[axis] > 1])
    for split in range(1, len(axes)):
        if _run(x, axes[split:]) and not _run(x, axes[split - 1 :]):
            first = (axes[split:], True)
            return lambda inputs: apply(op, (apply(op, inputs, first),), call.attrs)
    return None


def kernel(target: Target, call: Call) -> Kernel | None:
    x, op = call.inputs[0], call.op
    name = "reduce_" + op.name if op.family == "reduce" else _NAMES.get(op.name, op.name)
    widens = name.endswith("_of_halves")
    name, dtype = name.removesuffix("_of_halves"), float32 if widens else x.dtype
    address = target.find(dtype, _ON_BOOLEANS.get(name, name) if x.dtype.kind == BOOL else name)
    fields = lines_of(call)
    if address is None or fields is None:
        return None
    if widens:
        fields["widen"] = target.find(float32, f"from_{x.dtype}")
    if op.name in _NAMES:
        fields.update(descending=call.attrs[1], count=call.outputs[0].shape[call.attrs[0]])
    work = product(x.shape) * _WORK.get(op.family or "", SORT_WORK)
    return target.step(address, "sg_lines", work, **fields).kernel(2)
