"""Tensors as kernels of networks see them: a few groups of axes, each with one index, and read in runs.

A *view* is a pair of an array, or its layout while planning, and the number of axes in each group.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dtypes import HALVES, DType, widened
from singe.core.layout import Layout
from singe.core.strides import coalesce, stretched
from singe.kernel.values import compute, context

from .views import place_of

if TYPE_CHECKING:
    from singe.core.tensor import Tensor

    from ..runtime import Launch
    from .target import Target

Axes = Sequence[tuple[int, int]]  # extents and strides, from the outermost
View = tuple[Any, tuple[int, ...]]

RUN_BYTES = 16  # the most that one instruction loads


def axes_of(x: Layout, shape: Sequence[int] | None = None) -> list[tuple[int, int]]:
    """Those of `x`, or of `x` broadcast to a shape."""
    shape = x.shape if shape is None else shape
    return list(zip(shape, stretched(x.shape, x.strides, len(shape))))


def view(x: Layout, *groups: Axes) -> View:
    merged = [coalesce([extent for extent, _ in axes], [[stride for _, stride in axes]]) for axes in groups]
    shape, strides = sum((own for own, _ in merged), ()), sum((own for _, (own,) in merged), ())
    return x.restrided(shape, strides), tuple(len(own) for own, _ in merged)


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def run_width(*layouts: Layout, most: int = RUN_BYTES) -> int:
    """The longest aligned runs that the last axis divides into. The first layout must have them without gaps."""
    if layouts[0].strides[-1] != 1:
        return 1
    sizes = [x.shape[-1] for x in layouts]
    sizes += [s for x in layouts if x.strides[-1] == 1 for n, s in zip(x.shape[:-1], x.strides) if n > 1]
    return math.gcd(most, RUN_BYTES // layouts[0].dtype.itemsize, *sizes)


def kernel_of(function: Callable[..., None]) -> k.Kernel:
    """For `launch`. Its block is the `threads` of its parameter `plan`."""
    options = k.Options(grid=1, block=lambda plan: plan.threads, checked=False, aligned=True, overlaps=True)
    return k.Kernel(function, options)


@cache
def _wary(kernel: k.Kernel) -> k.Kernel:
    return kernel.using(aligned=False)


def launch(target: Target, kernel: k.Kernel, blocks: int, *arguments: Any) -> Launch:
    """Layouts tell that runs are aligned only if each tensor's first element is. Otherwise a slower form takes over."""

    def prepared(form: k.Kernel) -> Launch:
        return target.launcher.prepare(form.plan(target.machine, *arguments)._replace(blocks=blocks))

    quick, wary = prepared(kernel), cache(partial(prepared, _wary(kernel)))
    if target.machine.name == "wgsl":  # which has no wide loads
        return quick
    return lambda tensors: (quick if are_aligned(tensors) else wary())(tensors)


def are_aligned(tensors: Sequence[Tensor]) -> bool:
    return not any([x.offset % RUN_BYTES for x in tensors])  # noqa: C419 (a list is quicker)


def _groups(x: View) -> list[tuple[Any, ...]]:
    array, ranks = x
    return [array.shape[sum(ranks[:at]) :][:rank] for at, rank in enumerate(ranks)]


@k.plain
def extents(x: View) -> tuple[Any, ...]:
    return tuple(map(math.prod, _groups(x)))


@k.plain
def place(x: View, indices: Sequence[Any]) -> tuple[Any, ...]:
    """From an index for each group to one for each axis."""
    return sum(map(place_of, indices, _groups(x)), ())


@k.plain
def read(x: View, indices: Sequence[Any], width: int) -> Any:
    return x[0].load(place(x, indices), width)


@k.plain
def write(x: View, indices: Sequence[Any], values: Sequence[Any]) -> None:
    x[0].store(place(x, indices), [k.cast(value, widened(x[0].dtype)) for value in values])


@k.plain
def sideways(x: View) -> View:
    """With its first axis once more as the last, so that runs lie along that. Index the new group with 0."""
    array, ranks = x
    return replace(array, shape=(*array.shape, array.shape[0]), strides=(*array.strides, array.strides[0])), (*ranks, 1)


@k.plain
def folded(op: str, values: Sequence[Any]) -> Any:
    return reduce(partial(compute, op), values)


@k.plain
def exp(x: Any, dtype: DType) -> Any:
    """For results of that dtype. Half floats can do with the hardware's own, which has some twenty bits."""
    if isinstance(x, k.Vector):
        return k.Vector(exp(each, dtype) for each in x)
    return context().compute("rough_exp", [x], x.dtype) if dtype in HALVES else k.exp(x)


def across(op: str, value: Any, team: int) -> Any:
    """Combines a number over each `team` neighbouring threads, a power of two. In a loop, a barrier must follow."""
    lanes = min(team, k.subgroup_size())
    for bit in k.unroll(lanes.bit_length() - 1):
        value = folded(op, (value, k.subgroup_shuffle(value, k.lane_id() ^ 1 << bit)))
    if team > lanes:
        parts, count = k.shared(k.block_size() // lanes, value.dtype), team // lanes
        if k.lane_id() == 0:
            parts[k.subgroup_id()] = value
        k.barrier()
        first = k.thread_id() // team * count
        value = parts[first]
        for other in range(1, count):
            value = folded(op, (value, parts[first + other]))
    return value
