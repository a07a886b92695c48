"""Plans for ops of one or two inputs, whose cost on small tensors is nearly all Python's: each is a single function."""

from __future__ import annotations

from typing import TYPE_CHECKING

from singe.core.dispatch import Call
from singe.core.tensor import Tensor

from ._kernels import ffi, lib
from .memory import NativeStorage, allocator, pin, small_array

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors


def small_plan(call: Call, kernel: Kernel) -> Plan | None:
    """Serves a kernel that is just a step on the call's own operands."""
    step, layout, unary = getattr(kernel, "step", None), call.outputs[0], len(call.inputs) == 1
    if step is None or len(call.inputs) not in (1, 2) or call.outputs[1:]:
        return None
    address, new, blank, allocate = step.address, ffi.new, object.__new__, allocator(layout.nbytes)
    array = small_array(layout.nbytes)
    run = lib.sg_run2 if unary else lib.sg_run3

    def plan(inputs: Tensors) -> Tensor:
        out = blank(Tensor)
        if array is None:
            out.storage = storage = allocate()
            pointer = storage.pointer
        else:
            out.storage = storage = NativeStorage()
            storage.pointer = pointer = new(array)
        out.layout = layout
        out.offset = 0
        out.base = None
        if unary:
            (a,) = inputs
            status = run(address, a.storage.pointer or pin(a), a.offset, pointer, 0)
        else:
            a, b = inputs
            status = run(
                address, a.storage.pointer or pin(a), a.offset, b.storage.pointer or pin(b), b.offset, pointer, 0
            )
        if status:  # the kernel runs it again, and says what went wrong
            kernel(inputs, (out,))
        return out

    return plan
