"""Convolutions whose groups are narrower than a vector, in the common sizes of filter."""

from __future__ import annotations

import math
from collections.abc import Callable

from singe.core.layout import Layout
from singe.core.tensor import Tensor

from . import tuning
from .gemm import Multiply, pieces, tile_shape
from .steps import Target
from .weights import kept
from .windows import Filters, Windows, on_planes, plane_fields


def filters_by_tap(filters: Filters) -> Callable[[Tensor], Tensor]:
    """The weights as an array of (tap..., input channel within its group, output channel)."""

    def arrange(weight: Tensor) -> Tensor:
        by_group = filters.arrange(weight)
        return by_group.permute((*range(1, by_group.ndim - 1), 0, by_group.ndim - 1)).contiguous().clone()

    return kept(arrange, repr(("by tap", filters.identity)))


def plan_depthwise(target: Target, x: Layout, windows: Windows, filters: Filters) -> Multiply | None:
    """The plan may raise NotFinite."""
    members, lanes = x.shape[1] // filters.groups, tile_shape(target, x.dtype)[2]
    if filters.groups == 1 or filters.channels != x.shape[1] or members == lanes or lanes % members:
        return None
    (taps_down, taps_across), (stride_down, stride_across) = (1, *windows.taps)[-2:], (1, *windows.stride)[-2:]
    kernel = target.find(x.dtype, f"{'grouped' if members > 1 else 'depthwise'}_{taps_across}_by_{stride_across}")
    if not kernel or x.ndim > 4 or max(windows.dilation) > 1:
        return None
    line_work = windows.counts[-1] * filters.channels * (taps_down * taps_across * members // 4 + 1)
    step = target.step(
        kernel,
        "sg_depthwise",
        x.shape[0] * math.prod(windows.counts[:-1]) * line_work,
        taps_down=taps_down,
        stride_down=stride_down,
        members=members,
        lines_per_task=pieces(tuning.WORK_PER_TASK, line_work),
        **plane_fields(x, windows, filters),
    )
    return on_planes(step, x, filters.finish, filters_by_tap(filters))
