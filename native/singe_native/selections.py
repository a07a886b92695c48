"""Gather and scatter."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe.core.compat import product
from singe.core.dispatch import Call, apply
from singe.core.dtypes import BOOL, HALVES, float32, float64, real_of
from singe.core.strides import coalesce, stretched
from singe.ops.gathering import Selection

from .steps import BadIndex, Target, bits_like, find, nest

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors
    from singe.core.strides import Shape

_ON_BOOLEANS = {"add": "maximum", "multiply": "minimum"}


def rewrite(target: Target, call: Call) -> Plan | None:
    dtype = call.inputs[0].dtype
    if call.op.family == "gather" or call.attrs[1] == "set" or dtype not in HALVES:
        return None
    return lambda inputs: apply(call.op, (inputs[0].astype(float32), *inputs[1:]), call.attrs).astype(dtype)


def _first_bad_index(selection: Selection, indices: Tensors) -> IndexError:
    for which, (index, extent) in enumerate(zip(indices, selection.extents)):
        bad = index[(index >= extent) | (index < (-extent if selection.wraps else 0))]
        if bad.size:
            return selection.out_of_range(which, int(bad[0]))
    return IndexError(f"{selection.name}: the indices changed while they were in use")


def _plan(
    target: Target, address: Any, selection: Selection, partner: Shape, words: int, slab: int = 1, **options: bool
) -> Kernel:
    """A function of (the array, its partner) and the indices. An element is `words` of the kernel's own."""
    moved = [[stride * words for stride in strides] + [1] for strides in (selection.strides, partner)]
    shape, strides = coalesce((*selection.shape, words), moved + [[*each, 0] for each in selection.index_strides])
    indices = [
        {"extent": extent, "stride": stride * words, "step": each[-1]}
        for extent, stride, each in zip(selection.extents, selection.steps, strides[2:])
    ]
    run = target.step(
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
        slab=slab * words,
        **options,
    ).kernel(2 + len(indices))

    def checked(arrays: Tensors, index_tensors: Tensors) -> None:
        try:
            run(arrays, index_tensors)
        except BadIndex:
            raise _first_bad_index(selection, index_tensors) from None

    return checked


def kernel(target: Target, call: Call) -> Kernel | None:
    (result,), dtype = call.outputs, call.inputs[0].dtype
    words = -(-dtype.itemsize // 8)
    mover = bits_like(float64 if words > 1 else dtype)
    if call.op.family == "gather":
        selection = Selection(call.inputs[0], call.inputs[1:], call.attrs[0])
        gather = _plan(target, find(target.isa, mover, "gather"), selection, result.strides, words)
        return lambda inputs, outputs: gather(inputs[:1] + outputs, inputs[1:])

    values, (pattern, combine) = call.inputs[1], call.attrs
    name = f"scatter_{_ON_BOOLEANS.get(combine, combine) if dtype.kind == BOOL else combine}"
    address = find(target.isa, mover, name) if combine == "set" else target.find(dtype, name)
    if dtype.is_complex and combine == "add":
        address, words = target.find(real_of(dtype), name), 2
    selection = Selection(result, call.inputs[2:], pattern)
    if address is None or 0 in selection.shape:
        return None
    # Leading axes that run along the array's own lead to different places, so threads can share them out.
    rank, apart = len(selection.shape), 0
    while apart < rank and (selection.strides[apart] or selection.shape[apart] == 1):
        apart += 1
    strides, slab = stretched(values.shape, values.strides, rank), product(selection.shape[apart:])
    in_place, into_copy = [
        _plan(target, address, selection, strides, words, slab, checks_first=first) for first in (True, False)
    ]

    def scatter(inputs: Tensors, outputs: Tensors) -> None:
        if outputs[0] is inputs[0]:
            return in_place(inputs[:2], inputs[2:])
        return into_copy((outputs[0].copy_(inputs[0]), inputs[1]), inputs[2:])

    return scatter
