"""Concatenation of pieces that are dense from the joined axis on."""

from __future__ import annotations

from itertools import accumulate
from typing import TYPE_CHECKING

from singe.core.compat import product
from singe.core.dispatch import Call
from singe.core.dtypes import float32
from singe.core.layout import Layout
from singe.core.strides import coalesce

from ._kernels import lib
from .steps import Target
from .tuning import JOINED_RUN_BYTES, JOINED_RUNS_PER_COPY

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors


def rewrite(target: Target, call: Call) -> Plan | None:
    return None


def _row_stride(x: Layout, axis: int) -> int | None:
    """In bytes, if `x` is a matrix whose dense rows begin at this axis."""
    if not x.size:
        return 0
    if not x.restrided(x.shape[axis:], x.strides[axis:]).contiguous:
        return None
    strides = coalesce(x.shape[:axis], [x.strides[:axis]])[1][0]
    return None if strides[1:] else sum(strides) * x.dtype.itemsize


def kernel(target: Target, call: Call) -> Kernel | None:
    (result,), (axis,), address = call.outputs, call.attrs, target.find(float32, "concatenate")
    rows, strides = product(result.shape[:axis]), [_row_stride(x, axis) for x in call.inputs]
    starts = [0, *accumulate(x.nbytes // rows for x in call.inputs)]
    if (
        address is None
        or None in strides
        or (rows > JOINED_RUNS_PER_COPY and starts[-1] < JOINED_RUN_BYTES * len(strides))
    ):
        return None

    most, runs = lib.SG_MAX_OPERANDS - 1, []
    for first in range(0, len(strides), most):
        some, edges = slice(first, first + most), starts[first : first + most + 1]
        fields = {"rows": rows, "row_bytes": starts[-1], "starts": edges, "strides": strides[some]}
        step = target.step(address, "sg_join", rows * (edges[-1] - edges[0]) // 4, count=len(edges) - 1, **fields)
        runs.append((some, step.kernel(len(edges))))

    def join(inputs: Tensors, outputs: Tensors) -> None:
        for some, run in runs:
            run(inputs[some], outputs)

    return join if runs[1:] else runs[0][1]
