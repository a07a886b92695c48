"""Bringing a call's inputs into the forms that a kernel takes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from singe.core.dispatch import OPS, Call, Op, allocate, apply
from singe.core.dtypes import DType, float32
from singe.core.layout import Layout, dense
from singe.core.tensor import Tensor
from singe.ops.maps import following

if TYPE_CHECKING:
    from singe.core.dispatch import Plan, Tensors


def row_major(x: Layout) -> Layout | None:
    return None if x.contiguous else x.result()


def dense_vector(x: Layout) -> Layout | None:
    """For a bias."""
    return row_major(x) if x.ndim == 1 else None


def channels_last(x: Layout) -> Layout | None:
    wanted = dense(x.shape, x.dtype, x.device, (0, *range(2, x.ndim), 1))
    same = all(extent == 1 or have == want for extent, have, want in zip(x.shape, x.strides, wanted.strides))
    return None if same or not x.size else wanted


def copying(call: Call, wanted: Callable[[Layout], Layout | None]) -> Plan | None:
    """A plan that first copies each input to the layout that `wanted` gives for it, if it gives any."""
    layouts = [wanted(x) for x in call.inputs]
    if not any(layouts):
        return None
    return lambda inputs: apply(
        call.op, tuple([allocate(layout).copy_(x) if layout else x for x, layout in zip(inputs, layouts)]), call.attrs
    )


def in_float32(call: Call) -> Plan:
    """For half floats, where a kernel takes none."""

    def plan(inputs: Tensors) -> Any:
        results: Any = apply(call.op, tuple([x.astype(float32, copy=False) for x in inputs]), call.attrs)
        if isinstance(results, Tensor):
            return results.astype(call.outputs[0].dtype, copy=False)
        return tuple([x.astype(layout.dtype, copy=False) for x, layout in zip(results, call.outputs)])

    return plan


def private(op: Op) -> Op:
    """An op that only the plugin's own rewrites use. The table is for those that every backend meets."""
    del OPS[op.name]
    return op


def private_map(name: str, dtype: DType, decompose: Callable[..., Tensor]) -> Op:
    """A formula to be run in one pass, whose result is shaped like its first input."""
    return private(
        Op(name, lambda xs, *attrs: following(xs, xs[0].shape, dtype), decompose=decompose, elementwise=True)
    )
