"""A recurrent layer's whole loop over time, as one kernel, and the way back as another."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe.core.dispatch import Call
from singe.core.layout import Layout
from singe.nn.functional.recurrences import GATES

from . import tuning
from ._kernels import lib
from .gemm import even_piece, pieces, plan_packing, tile_shape
from .rewrites import copying, row_major
from .steps import Step, Target
from .weights import kept

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan


def rewrite(target: Target, call: Call) -> Plan | None:
    def wanted(x: Layout) -> Layout | None:
        return None if x.ndim == 3 and x.strides[-1] == 1 else row_major(x)

    return copying(call, wanted if call.op.name == "recurrence" else row_major)


def _fields(call: Call, outputs: Layout) -> dict[str, Any]:
    """What an `sg_recurrence` holds in either direction."""
    (cell, reverse), (steps, batch, size) = call.attrs, outputs.shape
    kind = getattr(lib, f"SG_{cell.upper()}_CELL")
    return {"steps": steps, "batch": batch, "size": size, "cell": kind, "gates": GATES[cell], "reverse": reverse}


def _backward(target: Target, call: Call, address: Any) -> Kernel:
    cell, g = call.attrs[0], call.inputs[0]
    _, batch, size = g.shape
    work = g.size * GATES[cell] * (size // tuning.MULTIPLY_ADDS_PER_WORK + 2 * tuning.VECTOR_FUNCTION_WORK)
    row_block = min(tuning.LEAST_BLOCK_ROWS, pieces(batch, target.threads_for(work)))
    run = target.step(address, "sg_recurrence", work, row_block=row_block, **_fields(call, g)).kernel(11)
    hidden = int(cell == "gru")
    return lambda x, grads: run(x[:5] + x[-2:], (grads[0], grads[hidden], grads[hidden + 1], grads[-1]))


def kernel(target: Target, call: Call) -> Kernel | None:
    cell, inputs, (steps, batch, size) = call.attrs[0], call.inputs[0], call.outputs[0].shape
    address = target.find(inputs.dtype, call.op.name)
    if address is None or not inputs.size:
        return None
    if call.op.name == "recurrence_backward":
        return _backward(target, call, address)
    gates, (tile_rows, panel, _) = GATES[cell], tile_shape(target, inputs.dtype)
    work = (batch + 3) * gates * size * size // tuning.MULTIPLY_ADDS_PER_WORK
    # Threads take panels before they take rows, so that each keeps its own weights in its own cache.
    threads, panels = target.threads_for(work), pieces(size, panel)
    row_block = even_piece(batch, min(tuning.LEAST_BLOCK_ROWS, pieces(batch, pieces(threads, panels))), tile_rows)
    fields = _fields(call, call.outputs[0])
    fields.update(input_step=inputs.strides[0], input_row=inputs.strides[1])
    fields.update(row_block=row_block, panels_per_task=pieces(panels, threads))
    # Threads meet after each step, so one step's work decides how many help. Ctrl-C waits for all the steps.
    run = Step(address, "sg_recurrence", fields, threads, work * steps).kernel(7)
    pack = plan_packing(target, inputs.dtype, gates, size, size)
    packed = kept(
        lambda x: pack(x.reshape(gates, size, size).mT.contiguous()), repr(("gates", target.isa, gates, size))
    )
    return lambda x, outputs: run((x[0], packed(x[1]), x[2], x[3], x[-1]), (outputs[0], outputs[-1]))
