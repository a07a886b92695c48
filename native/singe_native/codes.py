"""Finding scales for floats, and turning them into packed codes and back."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from singe.core.dispatch import Call
from singe.core.dtypes import bfloat16, float16, float32
from singe.quantization.groups import CALIBRATE, DECODE, no_code

from . import tuning
from .rewrites import copying, row_major
from .steps import NotFinite, Target

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors

# The least magnitudes that round to infinity.
_OVERFLOW = {float16: 2.0**16 - 2.0**4, bfloat16: 2.0**128 - 2.0**119}


def rewrite(target: Target, call: Call) -> Plan | None:
    return copying(call, row_major)


def kernel(target: Target, call: Call) -> Kernel | None:
    values = (call.outputs if call.op is DECODE else call.inputs)[0]
    scales = call.outputs[0] if call.op is CALIBRATE else call.inputs[1]
    if values.dtype is not float32 or not values.size:
        return None
    bits, dtype, finite = call.attrs if call.op.name == "encode" else (call.attrs[0], float32, False)
    run = target.step(
        target.find(float32, call.op.name),
        "sg_codes",
        values.size,
        count=values.size,
        group_size=values.size // scales.size,
        per_task=tuning.WORK_PER_TASK,
        bits=bits,
        has_zero_points=not call.attrs[1] if call.op is CALIBRATE else len(call.inputs) > 2,
        finite=finite,
        overflow=_OVERFLOW.get(dtype, math.inf),
    ).kernel(len(call.inputs + call.outputs))

    def refusing(inputs: Tensors, outputs: Tensors) -> None:
        try:
            run(inputs, outputs)
        except NotFinite:
            raise no_code() from None

    return refusing if finite else run
