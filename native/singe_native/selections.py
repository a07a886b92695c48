"""Gather, scatter, selection by a mask, and binary search."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe.core.compat import product
from singe.core.dispatch import Call, apply
from singe.core.dtypes import BOOL, FLOAT, HALVES, DType, float32, float64, promote, real_of, widened
from singe.core.strides import coalesce, stretched
from singe.ops.gathering import Selection

from .maps import plan_copy
from .rewrites import copying, row_major
from .steps import BadIndex, Step, Target, bits_like, find, nest
from .tuning import SEARCH_WORK

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors
    from singe.core.strides import Shape

_ON_BOOLEANS = {"add": "maximum", "multiply": "minimum"}


def _for_search(call: Call) -> Plan | None:
    """Dense inputs of one dtype. A line that is far longer than the values are many is not worth converting."""
    line, values = call.inputs
    common = promote(line.dtype, values.dtype)
    dtype = widened(common)
    is_inexact = dtype.kind == FLOAT and FLOAT not in (line.dtype.kind, values.dtype.kind)  # uint64 and a signed one
    is_ready = line.dtype is dtype and line.contiguous
    if is_inexact or not (is_ready or line.size <= SEARCH_WORK * line.shape[-1].bit_length() * values.size):
        return None
    if line.dtype is dtype and values.dtype is dtype:
        return copying(call, row_major)
    return lambda inputs: apply(
        call.op, tuple([x.astype(common, copy=False).astype(dtype, copy=False) for x in inputs]), call.attrs
    )


def rewrite(target: Target, call: Call) -> Plan | None:
    if call.op.name == "searchsorted":
        return _for_search(call)
    dtype = call.inputs[0].dtype
    if call.op.family != "scatter" or call.attrs[1] == "set" or dtype not in HALVES:
        return None
    return lambda inputs: apply(call.op, (inputs[0].astype(float32), *inputs[1:]), call.attrs).astype(dtype)


def _first_bad_index(selection: Selection, indices: Tensors) -> IndexError:
    for which, (index, extent) in enumerate(zip(indices, selection.extents)):
        bad = index[(index >= extent) | (index < (-extent if selection.wraps else 0))]
        if bad.size:
            return selection.out_of_range(which, int(bad[0]))
    return IndexError(f"{selection.name}: the indices changed while they were in use")


def _step(
    target: Target, address: Any, selection: Selection, partner: Shape, words: int, visited: int, **options: int
) -> Step:
    """An element is `words` of the kernel's own, of which it visits the first `visited`."""
    moved = [[stride * words for stride in strides] + [1] for strides in (selection.strides, partner)]
    shape, strides = coalesce((*selection.shape, visited), moved + [[*each, 0] for each in selection.index_strides])
    indices = [
        {"extent": extent, "stride": stride * words, "step": each[-1]}
        for extent, stride, each in zip(selection.extents, selection.steps, strides[2:])
    ]
    return target.step(
        address,
        "sg_selection",
        product(shape) * (8 if any(index["step"] for index in indices) else 1),
        runs=nest(shape[:-1], [each[:-1] for each in strides]),
        length=shape[-1],
        array_step=strides[0][-1],
        partner_step=strides[1][-1],
        index_count=len(indices),
        wraps=selection.wraps,
        indices=indices,
        **options,
    )


def _copy(inputs: Tensors, outputs: Tensors) -> None:
    outputs[0].copy_(inputs[0])


def _compress(target: Target, call: Call) -> Kernel | None:
    x, mask, (result,) = call.inputs[0], call.inputs[-1], call.outputs
    address = find(target.isa, bits_like(result.dtype), call.op.name)
    fields = {"length": x.size, "step": x.strides[0], "count": result.size}
    return Step(address, "sg_compress", fields, 1).kernel(len(call.inputs) + 1) if address and mask.contiguous else None


def _search(target: Target, call: Call) -> Kernel | None:
    (line, values), address = call.inputs, target.find(call.inputs[0].dtype, "searchsorted")
    if address is None or line.dtype is not values.dtype or not (line.contiguous and values.contiguous):
        return None
    lines, length = product(line.shape[:-1]), line.shape[-1]
    fields = {"lines": lines, "length": length, "values": values.size // lines, "right": call.attrs[0] == "right"}
    return target.step(address, "sg_search", values.size * length.bit_length() * SEARCH_WORK, **fields).kernel(3)


def _as_bits(target: Target, dtype: DType, name: str) -> tuple[Any, int]:
    """A kernel that moves elements of this dtype, and how many of its own make one."""
    words = -(-dtype.itemsize // 8)
    return find(target.isa, bits_like(float64 if words > 1 else dtype), name), words


def _gather(target: Target, call: Call) -> Kernel | None:
    (result,), selection = call.outputs, Selection(call.inputs[0], call.inputs[1:], call.attrs[0])
    address, words = _as_bits(target, result.dtype, "gather_elements")
    if address is None:
        return None
    step = _step(target, address, selection, result.strides, words, words, slab=1)
    run = step.kernel(len(call.inputs) + 1)

    def gather(inputs: Tensors, outputs: Tensors) -> None:
        try:
            run(inputs, outputs)
        except BadIndex:
            raise _first_bad_index(selection, inputs[1:]) from None

    gather.step = step  # type: ignore[attr-defined]
    return gather


def _scatter(target: Target, call: Call) -> Kernel | None:
    (result,), values, (pattern, combine), dtype = call.outputs, call.inputs[1], call.attrs, call.outputs[0].dtype
    name = f"scatter_{_ON_BOOLEANS.get(combine, combine) if dtype.kind == BOOL else combine}"
    address, words = _as_bits(target, dtype, name) if combine == "set" else (target.find(dtype, name), 1)
    visited = words
    if dtype.is_complex and combine != "set":
        words, visited = 2, 2 if combine == "add" else 1
        address = target.find(real_of(dtype), name if combine == "add" else "scatter_complex_multiply")
    selection = Selection(result, call.inputs[2:], pattern)
    if address is None or 0 in selection.shape:
        return None
    # Leading axes that run along the array's own lead to different places, so threads can share them out.
    rank, apart = len(selection.shape), 0
    while apart < rank and (selection.strides[apart] or selection.shape[apart] == 1):
        apart += 1
    strides, slab = stretched(values.shape, values.strides, rank), product(selection.shape[apart:])
    steps = [
        _step(target, address, selection, strides, words, visited, slab=slab * visited, checks_first=first)
        for first in (True, False)
    ]
    in_place, into_copy = [step.kernel(len(call.inputs) + 1) for step in steps]
    copy = plan_copy(target, call.inputs[0], result) if dtype.itemsize <= 8 else _copy

    def scatter(inputs: Tensors, outputs: Tensors) -> None:
        run = in_place
        if outputs[0].storage is not inputs[0].storage:
            run = into_copy
            copy(inputs[:1], outputs)
        try:
            run(outputs + inputs[1:], outputs)  # it reads the array too
        except BadIndex:
            raise _first_bad_index(selection, inputs[2:]) from None

    return scatter


_KERNELS = {
    "compress": _compress,
    "true_positions": _compress,
    "searchsorted": _search,
    "gather": _gather,
    "scatter": _scatter,
}


def kernel(target: Target, call: Call) -> Kernel | None:
    return _KERNELS[call.op.family or call.op.name](target, call)
