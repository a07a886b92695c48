"""The kernels of attention. A block keeps a tile of queries, or of keys, while tiles of the other pass by.

The scores go through shared memory, where a team of threads has each row of them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

from singe import kernel as k
from singe.core.dtypes import HALVES, DType, widened

from .factors import Factor, sizes_of
from .groups import across, exp, folded, kernel_of, power_of_two, read, write
from .tiles import STEP, Registers, TensorCores, stage, tiles_of
from .views import place_of


@dataclass(frozen=True)
class Plan:
    threads: int
    kept: int  # lines of the block's own tile
    passing: int  # and of each of the others
    heads: tuple[int, int]  # the widths of the keys' and the values' tiles
    width: int  # of the runs that are written
    dtype: DType  # of the tiles
    scale: float
    causal: bool
    softcap: float

    @property
    def team(self) -> int:
        return self.threads // self.kept

    @k.plain
    def engine(self, columns: int, deep: bool) -> Registers | TensorCores:
        """For a product with a row for each kept line."""
        shape, each = (self.kept, columns), self.kept * columns // self.threads
        if self.dtype in HALVES:
            return TensorCores(shape, (True, deep), self.dtype, self.threads)
        down = power_of_two(math.isqrt(each // 2))
        return Registers(shape, (True, deep), self.dtype, (down, each // down), 1)

    @k.plain
    def tile(self, lines: int, length: int) -> Any:
        return tiles_of(1, (lines, length), self.dtype)[0]

    @k.plain
    def results(self, columns: int) -> Any:
        return tiles_of(1, (self.kept, columns), widened(self.dtype))

    @k.plain
    def runs(self, columns: int) -> tuple[int, list[Any]]:
        """The width of this thread's runs of a row, and where each begins."""
        width = min(STEP, columns // self.team)
        return width, [first + k.thread_id() % self.team * width for first in range(0, columns, self.team * width)]

    @k.plain
    def share(self, results: Any) -> Any:
        """This thread's elements of its team's row."""
        width, firsts = self.runs(results.shape[2])
        return k.Vector(x for first in firsts for x in results.load((0, k.thread_id() // self.team, first), width))

    @k.plain
    def columns(self, count: int) -> Any:
        width, firsts = self.runs(count)
        return k.Vector(first + step for first in firsts for step in range(width))

    @k.plain
    def put(self, tile: Any, values: Any) -> None:
        width, firsts = self.runs(tile.shape[1])
        for at, first in enumerate(firsts):
            tile.store((k.thread_id() // self.team, first), values[at * width :][:width])


def _multiply(plan: Plan, results: Any, a: Any, b: Any, deep: bool) -> None:
    engine = plan.engine(results.shape[2], deep)
    sums = engine.zeros()
    engine.add_product(sums, a, b)
    engine.store(results, sums)


@k.plain
def masked(plan: Plan, products: Any, masks: Any, batch: Any, places: Any, counts: Any) -> tuple[Any, ...]:
    """With minus infinity where they are hidden; which those are; and the slope of the soft cap."""
    (queries, keys), scores, slope = places, products * plan.scale, 1.0
    hidden = (queries >= counts[0]) | (keys >= counts[1]) | (keys > queries if plan.causal else False)
    if plan.softcap:
        squashed = k.tanh(scores / plan.softcap)
        scores, slope = squashed * plan.softcap, 1 - squashed * squashed
    for mask in masks:
        sides = [k.minimum(side, count - 1) for side, count in zip(places, counts)]
        pairs = zip(*[side if isinstance(side, k.Vector) else [side] * len(scores) for side in sides])
        bias = k.Vector(read(mask, (batch, *each), 1)[0] for each in pairs)
        scores, hidden = scores + bias, hidden | (bias == -math.inf)
    return k.where(hidden, -math.inf, scores), hidden, slope


def raised(plan: Plan, peak: Any, scores: Any) -> Any:
    """The row's greatest score so far, the powers of these beside it, and the factor for earlier ones."""
    higher = max(peak, across("maximum", folded("maximum", scores), plan.team))
    level = k.where(higher == -math.inf, 0, higher)
    return higher, exp(scores - level, plan.dtype), exp(peak - level, plan.dtype)


def inverse(plan: Plan, total: Any) -> Any:
    """Of the team's sum. A query that sees nothing gets zeros."""
    total = across("add", total, plan.team)
    return 1 / k.where(total == 0, 1, total)


@k.plain
def corner(plan: Plan, kept: Factor, last_first: bool) -> tuple[Any, Any]:
    """Under a causal mask the last queries have most to do, so they begin first."""
    count, lines, _ = sizes_of(kept)
    tile, batch = place_of(k.block_id(), (0, count))
    return batch, (k.ceil_div(lines, plan.kept) - 1 - tile if last_first else tile) * plan.kept


def write_row(plan: Plan, out: Any, batch: Any, line: Any, values: Any, counts: Any) -> None:
    columns, width = plan.columns(len(values) * plan.team), min(plan.width, len(values))
    for at in k.unroll(range(0, len(values), width)):
        if (line < counts[0]) & (columns[at] < counts[1]):
            write(out, (batch, line, columns[at]), values[at : at + width])


def _mend(plan: Plan, mixed: Any, weights: Any, values: Any) -> None:
    """A weight of zero does not hide a value that is not finite. Sums again, without those of minus zero."""
    row, (width, firsts) = k.thread_id() // plan.team, plan.runs(mixed.shape[2])
    for at in range(len(firsts) * width):
        column, total = firsts[0] + at // width * width * plan.team + at % width, k.cast(0, mixed.dtype)
        key = k.cast(0, k.index_dtype())
        while key < plan.passing:
            weight = weights[row, key]
            total += k.where(k.signbit(weight) & (weight == 0), 0, weight * values[key, column])
            key += 1
        mixed[0, row, column] = total


@kernel_of
def attended(
    plan: Any, q: Factor, keys: Factor, v: Factor, masks: Any, doubts: Any, span: k.Const, out: k.Output
) -> None:
    """With `doubts`, it only redoes each `span` of queries that is marked there."""
    (batch, top), counts, wide = corner(plan, q, plan.causal), (sizes_of(q)[1], sizes_of(v)[1]), widened(plan.dtype)
    if doubts and not doubts[0][batch, top // span]:
        return
    queries = plan.tile(plan.kept, plan.heads[0])
    key_tile, value_tile = [plan.tile(plan.passing, head) for head in plan.heads]
    products, mixed = plan.results(plan.passing), plan.results(plan.heads[1])
    weights = products[0] if plan.dtype is wide else plan.tile(plan.kept, plan.passing)
    stage(queries, q, batch, top, 0)
    stage(key_tile, keys, batch, 0, 0)

    peak, total = k.cast(-math.inf, wide), k.cast(0, wide)
    result = k.vector(*[total] * (plan.heads[1] // plan.team))
    query, end = top + k.thread_id() // plan.team, min(counts[1], top + plan.kept) if plan.causal else counts[1]
    for first in range(0, end, plan.passing):
        k.wait_copies()
        stage(value_tile, v, batch, first, 0)
        _multiply(plan, products, queries, key_tile, True)
        places = first + plan.columns(plan.passing)
        scores, hidden, _ = masked(plan, plan.share(products), masks, batch, (query, places), counts)
        peak, powers, fading = raised(plan, peak, scores)
        total = total * fading + folded("add", powers)
        plan.put(weights, k.where(hidden, -0.0, powers))
        k.wait_copies()
        if first + plan.passing < end:
            stage(key_tile, keys, batch, first + plan.passing, 0)
        _multiply(plan, mixed, weights, value_tile, False)
        if (masks or plan.causal) and not k.isfinite(folded("add", plan.share(mixed))):
            _mend(plan, mixed, weights, value_tile)
        result = result * fading + plan.share(mixed)
    write_row(plan, out, batch, query, result * inverse(plan, total), (counts[0], sizes_of(v)[2]))


@kernel_of
def attended_backward(plan: Any, kept: Any, passing: Any, masks: Any, known: Any, outs: k.Output) -> None:
    """`kept` and `passing` are the queries with the result's gradient, and the keys with the values, either way round.

    It runs three times. With nothing `known` it finds each query's peak, the inverse of its sum, and the mean gradient
    of its weights. With those it finds the queries' gradient, and then the two of the keys and the values.
    """
    by_key, wide = len(outs) == 2, widened(plan.dtype)
    (batch, top), lengths = (
        corner(plan, kept[0], plan.causal and not by_key),
        [sizes_of(x[0])[1] for x in (kept, passing)],
    )
    own, others = [[plan.tile(lines, head) for head in plan.heads] for lines in (plan.kept, plan.passing)]
    products, slopes = plan.results(plan.passing), plan.results(plan.passing)
    factors = [x[0] if plan.dtype is wide else plan.tile(plan.kept, plan.passing) for x in (slopes, products)]
    engines = [plan.engine(head, False) for head in plan.heads[: len(outs) * len(known)]]
    grads = [engine.zeros() for engine in engines]
    for tile, factor in zip(own, kept):
        stage(tile, factor, batch, top, 0)

    line, state = top + k.thread_id() // plan.team, (k.cast(-math.inf, wide), k.cast(0, wide), k.cast(0, wide))
    begin = top if plan.causal and by_key else 0
    end = min(lengths[1], top + plan.kept) if plan.causal and not by_key else lengths[1]
    for first in range(begin, end, plan.passing):
        k.barrier()
        for tile, factor in zip(others, passing):
            stage(tile, factor, batch, first, 0)
        k.wait_copies()
        for results, a, b in zip((products, slopes), own, others):
            _multiply(plan, results, a, b, True)
        places, order = (line, first + plan.columns(plan.passing)), -1 if by_key else 1
        scored = masked(plan, plan.share(products), masks, batch, places[::order], lengths[::order])
        if known:
            moments = moments_of(known[0], batch, places[by_key])
            for tile, values in zip(factors[: len(outs)], slopes_of(plan, scored, plan.share(slopes), moments)):
                plan.put(tile, values)
            k.barrier()
            for engine, sums, a, b in zip(engines, grads, factors, others):
                engine.add_product(sums, a, b)
        else:
            state = measured(plan, state, scored, plan.share(slopes))

    k.wait_copies()
    if known:
        room = plan.results(max(plan.heads))
        for engine, sums, out, factor, scale in zip(engines, grads, outs, kept, (plan.scale, 1.0)):
            k.barrier()
            part = _narrowed(room, engine.shape[1])
            engine.store(part, sums)
            write_row(plan, out, batch, line, plan.share(part) * scale, sizes_of(factor)[1:])
    else:
        keep_moments(plan, outs[0], batch, line, state)


def measured(plan: Plan, state: Any, scored: Any, slopes: Any) -> Any:
    """A query's peak, its sum of powers and that of their products with the slopes, after some more keys."""
    (peak, total, mean), (scores, hidden, _) = state, scored
    peak, powers, fading = raised(plan, peak, scores)
    weighted = folded("add", powers * k.where(hidden, 0, slopes))
    return peak, total * fading + folded("add", powers), mean * fading + weighted


def keep_moments(plan: Plan, moments: Any, batch: Any, line: Any, state: Any) -> None:
    peak, share, weighted = state[0], inverse(plan, state[1]), across("add", state[2], plan.team)
    if (k.thread_id() % plan.team == 0) & (line < moments.shape[1]):
        moments[batch, line, 0] = k.vector(k.where(peak == -math.inf, 0, peak), share, weighted * share, 0)


def slopes_of(plan: Plan, scored: Any, slopes: Any, moments: Any) -> Any:
    """From the gradient of the weights to that of the scores, and the weights."""
    (scores, hidden, cap), (level, share, average) = scored, moments
    weights = exp(scores - level, plan.dtype) * share
    return k.where(hidden, 0, weights * (slopes - average) * cap), weights


@k.plain
def _narrowed(results: Any, columns: int) -> Any:
    return replace(results, shape=(*results.shape[:2], columns))


@k.plain
def moments_of(moments: Any, batch: Any, queries: Any) -> Any:
    queries = k.minimum(queries, moments.shape[1] - 1)
    if isinstance(queries, k.Vector):
        return [*map(k.Vector, zip(*[moments_of(moments, batch, query) for query in queries]))]
    return moments.load((batch, queries, 0), 4)[:3]
