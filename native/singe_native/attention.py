"""Attention and its gradient."""

from __future__ import annotations

from typing import TYPE_CHECKING

from singe.core.compat import product
from singe.core.dispatch import Call
from singe.core.layout import Layout
from singe.core.strides import stretched

from . import tuning
from .rewrites import copying
from .steps import Target, nest

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors


def _with_dense_rows(x: Layout) -> Layout | None:
    return x.result() if x.ndim and x.shape[-1] > 1 and x.strides[-1] != 1 and x.size else None


def rewrite(target: Target, call: Call) -> Plan | None:
    return copying(call, _with_dense_rows)


def kernel(target: Target, call: Call) -> Kernel | None:
    backward = call.op.name == "attention_backward"
    scale, causal, softcap = call.attrs[:3]
    if (backward and (softcap or call.attrs[3])) or not all(x.size for x in call.inputs):
        return None

    def arranged(inputs: Tensors) -> Tensors:
        """What the kernel reads. Without a mask, the queries stand in its place."""
        given = inputs[backward:]
        return (given + given[:1])[:4] + inputs[:backward]

    arrays: tuple[Layout, ...] = arranged(call.inputs) + call.outputs  # type: ignore[arg-type, assignment]
    k, result = arrays[1], arrays[4]
    heads, (queries, value_depth), (keys, depth) = result.shape[:-2], result.shape[-2:], k.shape[-2:]
    strides = [stretched(x.shape, x.strides, result.ndim) for x in arrays]
    work = product(heads) * (queries + 8) * keys * ((depth + value_depth) // tuning.MULTIPLY_ADDS_PER_WORK + 4)
    run = target.step(
        target.find(k.dtype, call.op.name),
        "sg_attention",
        work,
        heads=nest(heads, [each[:-2] for each in strides]),
        queries=queries,
        keys=keys,
        depth=depth,
        value_depth=value_depth,
        row_strides=[each[-2] for each in strides],
        mask_column=strides[3][-1],
        scale=scale,
        softcap=softcap,
        has_mask=len(call.inputs) > 3 + backward,
        causal=causal,
    ).kernel(len(arrays))
    return lambda inputs, outputs: run(arranged(inputs), outputs)
