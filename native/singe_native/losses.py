"""Cross-entropy and its gradient, for a matrix of logits, and the recursion of the CTC loss."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe.core.dispatch import Call
from singe.core.dtypes import int64, integer_range

from ._kernels import lib
from .rewrites import copying, row_major
from .steps import BadIndex, Target
from .tuning import VECTOR_FUNCTION_WORK

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors


def _address(target: Target, call: Call) -> Any:
    if call.op.name == "ctc_arrivals":
        return target.find(call.outputs[0].dtype, call.op.name)
    x, (low, high) = call.inputs[-2], integer_range(int64)
    fits = x.ndim == 2 and x.size and call.inputs[0].dtype is x.dtype and low <= call.attrs[0] <= high
    is_worth_it = x.contiguous or call.op.name != "nll_loss"  # which reads too little to repay a copy
    return target.find(x.dtype, call.op.name) if fits and is_worth_it else None


def rewrite(target: Target, call: Call) -> Plan | None:
    return None if _address(target, call) is None else copying(call, row_major)


def kernel(target: Target, call: Call) -> Kernel | None:
    address = _address(target, call)
    if address is None:
        return None
    if call.op.name == "ctc_arrivals":
        sizes = dict(zip(("frames", "samples", "states"), call.inputs[0].shape))
        return target.step(address, "sg_alignments", 4 * call.outputs[0].size * VECTOR_FUNCTION_WORK, **sizes).kernel(4)
    x, (ignored, reduction), are_logs = call.inputs[-2], call.attrs, call.op.name == "nll_loss"
    run = target.step(
        address,
        "sg_labels",
        (x.shape[0] if are_logs else x.size) * VECTOR_FUNCTION_WORK,
        rows=x.shape[0],
        classes=x.shape[1],
        ignored=ignored,
        are_logs=are_logs,
        reduction={"none": lib.SG_EACH_LOSS, "sum": lib.SG_SUM_OF_LOSSES, "mean": lib.SG_MEAN_LOSS}[reduction],
    ).kernel(len(call.inputs) + 1)
    decompose: Any = call.op.decompose

    def checked(inputs: Tensors, outputs: Tensors) -> None:
        try:
            return run(inputs, outputs)
        except BadIndex:
            pass
        outputs[0].copy_(decompose(inputs, *call.attrs))  # which says what label is out of range

    return checked
