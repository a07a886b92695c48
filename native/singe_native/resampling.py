"""Resizing by banded matrices."""

from __future__ import annotations

from typing import TYPE_CHECKING

from singe.core.compat import product
from singe.core.dispatch import Call, apply
from singe.core.dtypes import DType, int32, int64
from singe.core.layout import Layout
from singe.core.tables import kept_tables
from singe.nn.functional.bands import RESAMPLE, band_of, resampled_layout

from .rewrites import copying
from .steps import Target

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors
    from singe.nn.functional.bands import Resizing

_LANE_LIMIT = 2**31  # kernels hold positions in lanes as wide as their elements


def _tables(resizing: Resizing, adjoint: bool, dtype: DType) -> Tensors:
    def band() -> Tensors:
        (first, count, weights), lane = band_of(resizing, adjoint), int32 if dtype.itemsize == 4 else int64
        return first.astype(lane), count.astype(lane), weights.astype(dtype).contiguous()

    return kept_tables((band_of, resizing, adjoint, dtype), band)


def _changed_axes(call: Call) -> list[int]:
    return [axis for axis, resizing in enumerate(call.attrs[0], 2) if resizing]


def _dense(x: Layout) -> Layout | None:
    wanted = resampled_layout(x, x.shape)
    return None if all(n == 1 or a == b for n, a, b in zip(x.shape, x.strides, wanted.strides)) else wanted


def _axis_by_axis(call: Call) -> Plan:
    """The axis that shrinks most goes first."""
    resizings, adjoint = call.attrs
    axis = min(_changed_axes(call), key=lambda axis: call.outputs[0].shape[axis] / call.inputs[0].shape[axis]) - 2
    alone = tuple([each if index == axis else None for index, each in enumerate(resizings)])
    others = tuple([None if index == axis else each for index, each in enumerate(resizings)])
    return lambda inputs: apply(RESAMPLE, (apply(RESAMPLE, inputs, (alone, adjoint)),), (others, adjoint))


def rewrite(target: Target, call: Call) -> Plan | None:
    if target.find(call.outputs[0].dtype, call.op.name) is None:
        return None
    axes, (x,), (y,) = _changed_axes(call), call.inputs, call.outputs
    # The kernel blends rows before columns, which must not make more work than there is in x and the result.
    swells = axes[1:] and x.size * y.shape[axes[0]] // x.shape[axes[0]] > 2 * max(x.size, y.size)
    return _axis_by_axis(call) if swells or axes[-1] - axes[0] > 1 else copying(call, _dense)


def kernel(target: Target, call: Call) -> Kernel | None:
    (x,), (y,), (resizings, adjoint), axes = call.inputs, call.outputs, call.attrs, _changed_axes(call)
    address = target.find(x.dtype, "resample")
    if address is None or max(x.shape + y.shape) >= _LANE_LIMIT:
        return None
    inner = y.strides[axes[-1]]
    chosen = [resizings[axis - 2] for axis in axes]
    bands = [
        {"extent": x.shape[axis], "size": y.shape[axis], "taps": len(_tables(resizing, adjoint, x.dtype)[2])}
        for axis, resizing in zip(axes, chosen)
    ]
    work, unchanged = max(x.size, y.size) * 2 * len(axes), {"extent": 1, "size": 1, "taps": 0}
    outer = y.size // (inner * product([band["size"] for band in bands]))
    rows, columns = bands if bands[1:] else (bands[0], unchanged) if inner > 1 else (unchanged, bands[0])
    run = target.step(address, "sg_resample", work, outer=outer, inner=inner, rows=rows, columns=columns).kernel(8)
    first, last, dtype = chosen[0], chosen[-1], x.dtype
    return lambda inputs, outputs: run(inputs + _tables(first, adjoint, dtype) + _tables(last, adjoint, dtype), outputs)
