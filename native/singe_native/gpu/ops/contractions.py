"""The kernels of products. Each takes two factors, the views that its finish reads, and a view to write.

If a plan is `split`, the result has a stack of partial sums for each part of the depth, which `summed` then finishes.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from singe import kernel as k
from singe.core.dtypes import DType, widened
from singe.kernel.formulas import Flat, evaluate

from .factors import Factor, element, sizes_of
from .groups import View, extents, folded, kernel_of, read, sideways, write
from .tiles import Registers, TensorCores, overlay, pixels_of, stage, tiles_of
from .views import place_of


@dataclass(frozen=True)
class Finish:
    """What becomes of a sum: it is multiplied by two scales, a bias is added, and it goes through a formula."""

    scaled: bool = False
    biased: bool = False
    formula: Flat | None = None

    @k.plain
    def operands(self, extras: Any, indices: Any, width: int) -> list[Any]:
        return [read(x, indices, width) for x in extras]

    @k.plain
    def store(self, out: View, indices: Any, sums: Any, operands: Any) -> None:
        dtype, results = out[0].dtype, []
        for value, *others in zip(sums, *operands):
            if self.scaled:
                value = k.cast(value, widened(dtype)) * (others.pop(0) * others.pop(0))
            if self.biased:
                value += others.pop(0)
            results.append(evaluate(self.formula, [k.cast(value, dtype), *others])[0] if self.formula else value)
        write(out, indices, results)


@dataclass(frozen=True)
class Plan:
    threads: int
    dtype: DType  # of the sums
    finish: Finish
    split: bool = False
    width: int = 1  # of the runs that are written, or for `dotted`, read
    shape: tuple[int, ...] = ()  # of a block's rows, columns and depth
    engine: Registers | TensorCores | None = None
    stack_first: bool = False  # neighbouring results are from neighbouring matrices


@k.plain
def _part(a: Factor, plan: Plan, out: View, stack: Any, step: int) -> tuple[Any, ...]:
    """For a matrix of the result: that of the factors, and where its share of the depth begins and ends."""
    count, _, depth = sizes_of(a)
    if not plan.split:
        return stack, 0, depth
    part, batch = place_of(stack, (0, count))
    span = k.ceil_div(k.ceil_div(depth, step), extents(out)[0] // count) * step
    return batch, part * span, k.minimum((part + 1) * span, depth)


@k.plain
def _corner(plan: Plan, out: View) -> tuple[Any, ...]:
    """The first element of this block's tile of the result."""
    count, *sizes = extents(out)
    stack, down, across = place_of(k.block_id(), (count, *map(k.ceil_div, sizes, plan.shape)))
    return stack, down * plan.shape[0], across * plan.shape[1]


@kernel_of
def direct(a: Factor, b: Factor, extras: Any, plan: Any, out: k.Output) -> None:
    """A thread for each result."""
    count, rows, columns = extents(out)
    if k.position() < count * rows * columns:
        if plan.stack_first:
            row, stack, column = place_of(k.position(), (rows, count, columns))
        else:
            stack, row, column = place_of(k.position(), (count, rows, columns))
        batch, begin, end = _part(a, plan, out, stack, 1)
        total = k.cast(0, plan.dtype)
        for step in range(begin, end):
            total += k.cast(element(a, batch, row, step), plan.dtype) * element(b, batch, column, step)
        indices = (stack, row, column)
        plan.finish.store(out, indices, (total,), plan.finish.operands(extras, indices, 1))


@kernel_of
def depthwise(a: Factor, b: Factor, extras: Any, plan: Any, out: k.Output) -> None:
    """For an image's windows by one column each. A thread has a few rows, and a run of the stack: the channels."""
    (count, rows, _), (patches, *views), width, (each,) = extents(out), a, plan.width, plan.shape
    if k.position() < k.ceil_div(rows, each) * (count // width):
        share, run = place_of(k.position(), (0, count // width))
        stack, own = run * width, [share * each + step for step in k.unroll(each)]
        totals = [k.vector(*[k.cast(0, plan.dtype)] * width)] * each
        for tap in k.unroll(sizes_of(a)[2]):
            weights = read(sideways(b[1]), (stack, 0, tap, 0) if b[0].deep else (stack, tap, 0, 0), width)
            pixels = [_pixel(patches, views, (stack, min(row, rows - 1), tap), plan) for row in own]
            totals = [total + pixel * weights for total, pixel in zip(totals, pixels)]
        for row, total in zip(own, totals):
            if row < rows:
                indices, others = (stack, row, 0, 0), [sideways(x) for x in extras]
                plan.finish.store(sideways(out), indices, total, plan.finish.operands(others, indices, width))


@k.plain
def _pixel(patches: Any, views: Any, indices: Any, plan: Plan) -> Any:
    """A load that needs no branch can be on its way together with the others."""
    inside, place = patches.locate(views, indices)
    run = sideways(views[0])[0].load((place[0], *[k.where(inside, at, 0) for at in place[1:]], 0), plan.width)
    return k.where(inside, k.cast(run, plan.dtype), 0)


@k.plain
def _dots(totals: Any, factors: Any, batch: Any, lines: Any, first: Any, plan: Plan) -> tuple[Any, ...]:
    left, right = [
        [k.cast(reader.read(views, (batch, line, first), plan.width), plan.dtype) for line in own]
        for (reader, *views), own in zip(factors, lines)
    ]
    return tuple(folded("add", (total, *terms)) for total, terms in zip(totals, [x * y for x in left for y in right]))


@k.plain
def _dealt(totals: Any) -> tuple[Any, Any]:
    """Sums each over the subgroup. Lanes swap halves, so each is left with a few, and the place of its first."""
    first, bit = 0, k.subgroup_size() // 2
    while bit:
        half, other, is_upper = len(totals) // 2, k.lane_id() ^ bit, k.lane_id() & bit != 0
        if half:
            totals = [
                k.where(is_upper, high, low) + k.subgroup_shuffle(k.where(is_upper, low, high), other)
                for low, high in zip(totals, totals[half:])
            ]
            first += k.where(is_upper, half, 0)
        else:
            totals = [totals[0] + k.subgroup_shuffle(totals[0], other)]
        bit //= 2
    return totals, first


@kernel_of
def dotted(a: Factor, b: Factor, extras: Any, plan: Any, out: k.Output) -> None:
    """A block for a few dot products, with its threads along the depth. They read deep factors straight from memory."""
    (stack, top, left), (_, rows, columns), (down, across) = _corner(plan, out), extents(out), plan.shape
    step, count, mine = plan.threads * plan.width, down * across, k.thread_id()
    batch, begin, end = _part(a, plan, out, stack, step)
    lines = [[min(top + at, rows - 1) for at in range(down)], [min(left + at, columns - 1) for at in range(across)]]
    row, column = top + mine // across, left + mine % across
    operands = plan.finish.operands(extras, (stack, min(row, rows - 1), min(column, columns - 1)), 1)

    totals = tuple([k.cast(0, plan.dtype)] * count)
    for start in range(begin + mine * plan.width, end, step):
        totals = _dots(totals, (a, b), batch, lines, start, plan)
    parts = k.shared((plan.threads // k.subgroup_size(), count), plan.dtype)
    kept, first = _dealt(totals)
    for at, value in enumerate(kept):
        parts[k.subgroup_id(), first + at] = value
    k.barrier()
    if (mine < count) & (row < rows) & (column < columns):
        total = parts[0, mine]
        for other in range(1, parts.shape[0]):
            total += parts[other, mine]
        plan.finish.store(out, (stack, row, column), (total,), operands)


@kernel_of
def tiled(a: Factor, b: Factor, extras: Any, plan: Any, out: k.Output) -> None:
    """A block for each tile of the result. It multiplies one pair of tiles while the next is on its way."""
    (stack, top, left), (_, rows, columns), (down, across, step) = _corner(plan, out), extents(out), plan.shape
    engine, width = plan.engine, plan.width
    batch, begin, end = _part(a, plan, out, stack, step)
    lefts, rights = [
        tiles_of(2, (lines, step) if deep else (step, lines), engine.dtype)
        for lines, deep in zip(plan.shape, engine.deep)
    ]
    sums, turn, pixels = engine.zeros(), k.cast(0, k.index_dtype()), pixels_of(lefts[0], a, top)
    for first in range(begin - step, end, step):
        following = first + step
        if following < end:
            for tiles, factor, line, known in ((lefts, a, top, pixels), (rights, b, left, ())):
                corner = (line, following) if factor[0].deep else (following, line)
                stage(tiles[1 - turn], factor, batch, *corner, known)
        if first >= begin:
            engine.add_product(sums, lefts[turn], rights[turn])
        k.wait_copies()
        turn = 1 - turn

    # Through shared memory, the slices meet, the writes become whole runs, and the finish is compiled only once.
    results = tiles_of(engine.slices, (down, across), plan.dtype)
    overlay(results, lefts, rights)
    engine.store(results, sums)
    for at in range(k.thread_id() * width, down * across, plan.threads * width):
        i, j = at // across, at % across
        indices = (stack, top + i, left + j)
        if (top + i < rows) & (left + j < columns):
            operands = plan.finish.operands(extras, indices, width)
            totals = folded("add", [results.load((own, i, j), width) for own in range(engine.slices)])
            plan.finish.store(out, indices, totals, operands)


@kernel_of
def summed(partial: View, extras: Any, plan: Any, out: k.Output) -> None:
    count, rows, columns = extents(out)
    if k.position() < count * rows * (columns // plan.width):
        stack, row, run = place_of(k.position(), (count, rows, columns // plan.width))
        indices = (stack, row, run * plan.width)
        operands, totals = plan.finish.operands(extras, indices, plan.width), read(partial, indices, plan.width)
        for part in range(1, extents(partial)[0] // count):
            totals += read(partial, (part * count + stack, *indices[1:]), plan.width)
        plan.finish.store(out, indices, totals, operands)
