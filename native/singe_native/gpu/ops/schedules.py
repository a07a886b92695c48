"""Which kernel runs a product, and in what pieces.

A *schedule* is a kind, the count of parts that the depth is split into, and then the kind's own numbers.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from singe.core.dispatch import allocate
from singe.core.dtypes import HALVES, DType, int32, widened
from singe.kernel import ceil_div

from .. import tuning
from . import contractions
from .contractions import Finish, Plan
from .factors import Factor, sizes_of
from .groups import View, axes_of, extents, launch, power_of_two, run_width, view
from .tiles import Registers, TensorCores, tile_bytes

if TYPE_CHECKING:
    from singe.core.tensor import Tensor

    from ..runtime import Launch
    from .target import Target

Schedule = tuple[Any, ...]


@dataclass(frozen=True)
class Product:
    """It is launched on a tensor for each of its views, in this order."""

    a: Factor
    b: Factor
    extras: tuple[View, ...]
    out: View
    finish: Finish
    dtype: DType  # of the factors, once they are decoded

    @property
    def sizes(self) -> tuple[int, ...]:
        """Of the stack, the rows, the columns and the depth."""
        return (*extents(self.out), sizes_of(self.a)[2])

    @property
    def sums(self) -> DType:
        wide = widened(self.dtype)
        return wide if wide.itemsize >= 4 else int32

    @property
    def width(self) -> int:
        return run_width(*[x for x, _ in (self.out, *self.extras)], most=4)


def processors(target: Target) -> int:
    return max(1, target.threads // tuning.PROCESSOR_THREADS)


def has_tensor_cores(target: Target, dtype: DType) -> bool:
    runtime: Any = target.runtime
    return dtype in HALVES and runtime.name == "cuda" and runtime.capability >= runtime.vendor.dialect.TILES_FROM


def schedules(target: Target, product: Product) -> list[Schedule]:
    """Those that suit it, from the likeliest to be quickest."""
    count, rows, columns, depth = product.sizes
    readers = product.a[0], product.b[0]
    threads = count * rows * columns
    direct = ("direct", _parts(target.threads // max(threads, 1), depth // tuning.DIRECT_PART))
    dots = []
    if all(reader.deep and not reader.has_gaps for reader in readers) and depth >= tuning.DOTTED_DEPTH:
        dots = list(_dotted(target, product))
    if readers[0].has_gaps and columns == 1 and depth <= tuning.DEPTHWISE_TAPS and _channel_width(product) > 1:
        return [("depthwise", 1), direct]
    if not threads or min(rows, columns) == 1 or rows * columns < tuning.TILED_RESULTS or depth < 2:
        return [*dots, direct]
    tiles = [schedule for _, schedule in sorted(_tiled(target, product), key=lambda pair: pair[0])]
    few = tuning.DOTTED_ROWS[threads * depth > tuning.SMALL_PRODUCT]
    return [*dots, *tiles, direct] if min(rows, columns) <= few else [*tiles, *dots, direct]


def _channel_width(product: Product) -> int:
    """Of the runs along the stack."""
    layouts = [x for x, _ in (product.a[1], product.b[1], product.out, *product.extras)]
    turned = [x.restrided((*x.shape[1:], x.shape[0]), (*x.strides[1:], x.strides[0])) for x in layouts]
    return run_width(*turned, most=8)


def _parts(wanted: int, most: int) -> int:
    """Splitting takes another launch, which only several parts repay."""
    parts = min(wanted, most, tuning.MOST_PARTS)
    return parts if parts >= tuning.LEAST_PARTS else 1


def _dotted(target: Target, product: Product) -> Iterator[Schedule]:
    count, rows, columns, depth = product.sizes
    runs, grain = depth // _read_width(product), max(32, target.machine.subgroup_size)
    is_tiny = rows * columns <= tuning.FEW_RESULTS and depth <= tuning.SHALLOW_DEPTH
    for most in tuning.DOTTED_SHAPES[:: -1 if is_tiny else 1]:
        down, across = [min(power_of_two(size), limit) for size, limit in zip((rows, columns), most)]
        blocks = max(1, count * ceil_div(rows, down) * ceil_div(columns, across))
        room = target.machine.max_shared_bytes // (down * across * product.sums.itemsize) * target.machine.subgroup_size
        threads = min(runs, target.threads // (2 * blocks), tuning.DOTTED_THREADS, target.machine.max_block, room // 2)
        threads = ceil_div(max(threads, down * across), grain) * grain
        yield "dotted", _parts(4 * processors(target) // blocks, runs // (8 * threads)), down, across, threads


def _read_width(product: Product) -> int:
    a, b = product.a[0], product.b[0]
    whole = [reader.width * views[0][0].dtype.itemsize >= 16 for reader, *views in (product.a, product.b)]
    wider = max(a.width, b.width)  # is fine for a factor whose runs are already the longest that can be loaded
    fits = all(reader.width == wider or full for reader, full in zip((a, b), whole))
    return int(wider if fits else min(a.width, b.width))


def _tiled(target: Target, product: Product) -> Iterator[tuple[float, Schedule]]:
    """Each with an estimate of its cycles."""
    count, rows, columns, depth = product.sizes
    machine, cores, size = target.machine, has_tensor_cores(target, product.dtype), product.sums.itemsize
    for speed, alone, (down, across, step, *rest) in tuning.CORE_TILINGS if cores else tuning.TILINGS:
        engine = _engine(product, (down, across), rest)
        staged = [(lines, step) if deep else (step, lines) for lines, deep in zip((down, across), engine.deep)]
        shared = sum(2 * tile_bytes(*shape, engine.dtype.itemsize) for shape in staged)
        results = engine.slices * tile_bytes(down, across, size)
        shared, taken = shared + results, max(shared, results) if cores else shared + results
        too_many_sums = size > 4 and not cores and math.prod(rest[:2]) > 32
        if shared > machine.max_shared_bytes or engine.threads > machine.max_block or too_many_sums:
            continue
        blocks, steps = count * ceil_div(rows, down) * ceil_div(columns, across), ceil_div(depth, step)
        resident = max(1, min(machine.max_shared_bytes // taken, tuning.RESIDENT_THREADS // engine.threads))
        for parts in sorted({1, max(1, min(processors(target) * resident // blocks, steps // 2, tuning.MOST_PARTS))}):
            each, rounds = ceil_div(blocks * parts, processors(target)), ceil_div(steps, parts)
            busy = each * down * across * (rounds * step / speed + engine.slices * tuning.RESULT_CYCLES)
            waiting = ceil_div(each, resident) * (rounds + 1) * alone
            meeting = tuning.LAUNCH_CYCLES + parts * (tuning.PART_CYCLES + count * rows * columns * tuning.SUM_CYCLES)
            cycles = (busy**4 + waiting**4) ** 0.25 + meeting * (parts > 1)
            yield cycles, ("tiled", parts, down, across, step, *rest)


def _engine(product: Product, shape: tuple[int, int], numbers: Sequence[int]) -> Registers | TensorCores:
    deep = product.a[0].deep, product.b[0].deep
    if len(numbers) == 1:
        return TensorCores(shape, deep, product.dtype, numbers[0])
    return Registers(shape, deep, product.sums, (numbers[0], numbers[1]), numbers[2])


def scheduled(target: Target, product: Product, schedule: Schedule) -> Launch:
    kind, parts, *numbers = schedule
    if parts == 1:
        return _launch(target, product, kind, numbers, False)
    count, rows, columns, _ = product.sizes
    room = product.out[0].result((parts * count, rows, columns), product.sums)
    partial = view(room, *[[axis] for axis in axes_of(room)])
    start = _launch(target, replace(product, extras=(), out=partial, finish=Finish()), kind, numbers, True)
    finish, factors = finisher(target, product, partial), len(product.a + product.b) - 2

    def run(tensors: Sequence[Tensor]) -> None:
        sums = allocate(room)
        start((*tensors[:factors], sums))
        finish((sums, *tensors[factors:]))

    return run


def finisher(target: Target, product: Product, partial: View) -> Launch:
    """Takes the partial sums, the extras and the result."""
    plan = Plan(target.machine.block, product.sums, product.finish, width=product.width)
    blocks = ceil_div(product.out[0].size // plan.width, plan.threads)
    return launch(target, contractions.summed, blocks, partial, product.extras, plan, product.out)


def _launch(target: Target, product: Product, kind: str, numbers: Sequence[int], split: bool) -> Launch:
    count, rows, columns, _ = product.sizes
    plan = Plan(target.machine.block, product.sums, product.finish, split)
    if kind == "direct":
        plan = replace(plan, stack_first=count > 1 and any(x[0].has_gaps for x in (product.a, product.b)))
        blocks = ceil_div(count * rows * columns, plan.threads)
    elif kind == "depthwise":
        width = _channel_width(product)
        each = min(max(count * rows // (width * target.threads), 1), tuning.DEPTHWISE_ROWS[product.dtype in HALVES])
        plan = replace(plan, width=width, shape=(each,))
        blocks = ceil_div(count // width * ceil_div(rows, each), plan.threads)
    else:
        down, across, third, *rest = numbers
        blocks = count * ceil_div(rows, down) * ceil_div(columns, across)
        if kind == "dotted":
            plan = replace(plan, threads=third, shape=(down, across), width=_read_width(product))
        else:
            engine = _engine(product, (down, across), rest)
            plan = replace(
                plan, threads=engine.threads, shape=(down, across, third), width=product.width, engine=engine
            )
    kernel = getattr(contractions, kind)
    return launch(target, kernel, blocks, product.a, product.b, product.extras, plan, product.out)
