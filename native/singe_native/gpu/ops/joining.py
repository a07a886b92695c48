"""Concatenation: a copy of each piece."""

from __future__ import annotations

from typing import TYPE_CHECKING

from singe.core.tensor import wrap

from . import maps

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel, Tensors

    from .target import Target


def kernel(target: Target, call: Call) -> Kernel:
    (out,), (axis,) = call.outputs, call.attrs
    slots = {x: out.restrided(x.shape, out.strides) for x in call.inputs if x.size}
    launches = {x: maps.copy(target, x, slot) for x, slot in slots.items()}
    copies, shift = [], 0
    for place, x in enumerate(call.inputs):
        if x.size:
            copies.append((launches[x], place, slots[x], shift))
        shift += x.shape[axis] * out.strides[axis] * out.dtype.itemsize

    def run(inputs: Tensors, outputs: Tensors) -> None:
        (whole,) = outputs
        for copy, place, slot, shift in copies:
            copy((inputs[place], wrap(whole.storage, slot, whole.offset + shift)))

    return run
