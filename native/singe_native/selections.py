"""Gather and scatter."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe.core.compat import product
from singe.core.dispatch import Call
from singe.core.dtypes import BOOL, float64
from singe.core.strides import coalesce, stretched
from singe.ops.gathering import Selection

from .steps import BadIndex, Target, bits_like, find, nest

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Tensors
    from singe.core.strides import Shape

_ON_BOOLEANS = {"add": "maximum", "multiply": "minimum"}


def rewrite(target: Target, call: Call) -> None:
    return None


def _first_bad_index(selection: Selection, indices: Tensors) -> IndexError:
    for which, (index, extent) in enumerate(zip(indices, selection.extents)):
        bad = index[(index >= extent) | (index < (-extent if selection.wraps else 0))]
        if bad.size:
            return selection.out_of_range(which, int(bad[0]))
    return IndexError(f"{selection.name}: the indices changed while they were in use")


def _plan(target: Target, address: Any, selection: Selection, partner: Shape, words: int) -> Kernel:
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
    selection = Selection(result, call.inputs[2:], pattern)
    if address is None or 0 in selection.shape:
        return None
    run = _plan(target, address, selection, stretched(values.shape, values.strides, len(selection.shape)), words)

    def scatter(inputs: Tensors, outputs: Tensors) -> None:
        if outputs[0] is not inputs[0]:
            outputs[0].copy_(inputs[0])
        run((outputs[0], inputs[1]), inputs[2:])

    return scatter
