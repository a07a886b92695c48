"""Convolution with fewer multiplications: for 3x3 filters, 2.25 times fewer at 4 points and 4 times fewer at 6."""

from __future__ import annotations

import math
from functools import cache

from singe.core.layout import Layout
from singe.core.tensor import Tensor
from singe.ops.creation import asarray

from . import tuning
from ._kernels import ffi
from .gemm import Multiply, even_piece, pieces, plan_packing, tile_shape
from .steps import Target
from .weights import kept
from .windows import Filters, Windows, on_planes, plane_fields


def _tiles(x: Layout, windows: Windows, points: int) -> int:
    return x.shape[0] * math.prod(pieces(count, points + 1 - windows.taps[0]) for count in windows.counts)


def choose_points(target: Target, x: Layout, windows: Windows, filters: Filters, direct_speed: int = 1) -> int:
    """The number along each axis with the least estimated time, or 0 for the direct method. It goes by shapes alone."""
    taps, depth, channels = windows.taps[0], x.shape[1], filters.channels
    square = (*windows.taps, *windows.stride, *windows.dilation, filters.groups) == (taps, taps, 1, 1, 1, 1, 1)
    if not square or not target.find(x.dtype, "winograd") or min(depth, channels) < tuning.WINOGRAD_LEAST_CHANNELS:
        return 0

    def cost(points: int) -> float:
        """In multiply-adds. Larger tiles mean more weights to read, and more to move through the transforms."""
        rows = _tiles(x, windows, points or taps)
        products = max(rows, tuning.WEIGHT_READ_COST) * depth * channels
        if not points:
            return taps**2 * products / direct_speed
        return points**2 * (products + rows * (depth + channels) * tuning.WINOGRAD_TRANSFORM_COST)

    candidates = sorted([0, *[points for points in (4, 6) if 1 < taps < points]], key=cost)
    return int(target.choose("winograd points", candidates, rounds=True)) if candidates[1:] else 0


@cache
def _filter_transform(finite: tuple[float, ...], taps: int) -> Tensor:
    """From a filter's taps to its values at each pair of points, divided by the points' Lagrange weights."""
    weights = [math.prod(point - other for other in finite if other != point) for point in finite]
    line = [[point**power / weight for power in range(taps)] for point, weight in zip(finite, weights)]
    line.append([0.0] * (taps - 1) + [1.0])
    return asarray([[a * b for a in down for b in across] for down in line for across in line])


def _tasks(target: Target, x: Layout, points: int, tiles: int, channels: int, threads: int) -> list[int]:
    """The tiles and the panels of a task. Sharing out tiles repeats the reading of the filters, and sharing out
    panels repeats the transform of the input."""
    tile_rows, panel, _ = tile_shape(target, x.dtype)
    panels, depth, point_bytes = pieces(channels, panel), x.shape[1], points**2 * x.dtype.itemsize
    most = tuning.WINOGRAD_STREAMED_TILES
    if point_bytes * depth * channels <= tuning.WINOGRAD_CACHED_FILTER_BYTES:
        most = max(1, tuning.WINOGRAD_BYTES // (point_bytes * (depth + channels) * tile_rows)) * tile_rows

    def cut(most: int) -> tuple[int, int]:
        blocks = pieces(tiles, most)
        groups = min(panels, pieces(threads, blocks))
        blocks = max(blocks, min(pieces(threads, groups), pieces(tiles, tile_rows)))
        if groups == 1 and blocks > threads:
            blocks = pieces(blocks, threads) * threads
        return pieces(tiles, blocks), even_piece(panels, pieces(panels, groups))

    candidates = dict.fromkeys(cut(each) for each in (most, 2 * most, pieces(most, 2)))
    return list(target.choose("winograd task", [list(each) for each in candidates]))


def plan_winograd(target: Target, x: Layout, points: int, windows: Windows, filters: Filters) -> Multiply:
    """The plan may raise NotFinite."""
    channels, _, finish, arrange, identity = filters
    taps, depth, tiles = windows.taps[0], x.shape[1], _tiles(x, windows, points)
    near, far = ffi.cast("double *", target.find(x.dtype, "winograd_points"))[0:2]
    transform = _filter_transform((0, 1, -1) if points == 4 else (0, near, -near, far, -far), taps)
    pack = plan_packing(target, x.dtype, points**2, depth, channels)

    def at_points(weight: Tensor) -> Tensor:
        return pack(transform.to_device(weight.device) @ arrange(weight).reshape(taps**2, -1))

    work = points**2 * (tiles + 8) * (depth + 8) * channels // tuning.MULTIPLY_ADDS_PER_WORK
    tiles_per_task, panels_per_task = _tasks(target, x, points, tiles, channels, target.threads_for(work))
    step = target.step(
        target.find(x.dtype, "winograd"),
        "sg_winograd",
        work,
        points=points,
        size=points + 1 - taps,
        tiles_per_task=tiles_per_task,
        panels_per_task=panels_per_task,
        **plane_fields(x, windows, filters),
    )
    return on_planes(step, x, finish, kept(at_points, repr(("winograd", target.isa, points, identity))))
