"""Attention on many half floats, as in `attending`, but with scores that never leave the registers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from singe import kernel as k
from singe.core.dtypes import float32

from . import strips
from .attending import Plan, corner, inverse, keep_moments, masked, measured, moments_of, raised, slopes_of, write_row
from .factors import Factor, sizes_of
from .groups import folded, kernel_of
from .tiles import stage, transposed


@dataclass(frozen=True)
class StripPlan(Plan):
    @property
    def team(self) -> int:
        return strips.TEAM

    @k.plain
    def columns(self, count: int) -> Any:
        return k.Vector(map(strips.column, range(count // strips.TEAM)))


def _product(plan: Plan, own: Any, others: Any) -> Any:
    result = strips.zeros(plan.kept, plan.passing)
    strips.add_product(result, own, transposed(others))
    return result


def _scores(plan: Plan, products: Any, masks: Any, batch: Any, corners: Any, lengths: Any, order: int = 1) -> Any:
    """What `masked` gives, for each of the thread's rows. In most tiles nothing is hidden."""
    (top, first), rows = corners, k.unroll(products.height)
    is_plain = (top + plan.kept <= lengths[0]) & (first + plan.passing <= lengths[1])
    if plan.causal:
        is_plain &= first + plan.passing <= top + 1 if order > 0 else top + plan.kept <= first + 1
    if not (masks or plan.softcap) and is_plain:
        each = [(products.get(own) * plan.scale, k.vector(*[False] * len(products.get(own))), 1.0) for own in rows]
    else:
        places = [(top + products.row(own), first + plan.columns(plan.passing))[::order] for own in rows]
        each = [masked(plan, products.get(own), masks, batch, places[own], lengths[::order]) for own in rows]
    return each


@kernel_of
def attended(plan: Any, q: Factor, keys: Factor, v: Factor, masks: Any, outs: k.Output) -> None:
    """A hidden value that is not finite would show. So a second output marks the blocks with any such result."""
    (batch, top), counts = corner(plan, q, plan.causal), (sizes_of(q)[1], sizes_of(v)[1])
    queries, result = plan.tile(plan.kept, plan.heads[0]), strips.zeros(plan.kept, plan.heads[1])
    key_tile, value_tile = [plan.tile(plan.passing, head) for head in plan.heads]
    stage(queries, q, batch, top, 0)
    stage(key_tile, keys, batch, 0, 0)

    states = [(k.cast(-math.inf, float32), k.cast(0, float32))] * result.height
    end = min(counts[1], top + plan.kept) if plan.causal else counts[1]
    for first in range(0, end, plan.passing):
        k.wait_copies()
        stage(value_tile, v, batch, first, 0)
        weights = _product(plan, queries, key_tile)
        scored = _scores(plan, weights, masks, batch, (top, first), counts)
        steps = [raised(plan, peak, scores) for (peak, _), (scores, _, _) in zip(states, scored)]
        for own, (_, powers, fading) in enumerate(steps):
            weights.put(own, powers)
            result.put(own, result.get(own) * fading)
        states = [
            (peak, total * fading + folded("add", powers)) for (_, total), (peak, powers, fading) in zip(states, steps)
        ]
        k.wait_copies()
        if first + plan.passing < end:
            stage(key_tile, keys, batch, first + plan.passing, 0)
        strips.add_product(result, weights, value_tile)

    check = k.cast(0, float32)
    for own, (_, total) in enumerate(states):
        write_row(
            plan,
            outs[0],
            batch,
            top + result.row(own),
            result.get(own) * inverse(plan, total),
            (counts[0], sizes_of(v)[2]),
        )
        check += folded("add", result.get(own))
    for flags in outs[1:]:
        is_doubtful = k.block_max(int(not k.isfinite(check)))
        if k.thread_id() == 0:
            flags[batch, top // plan.kept] = is_doubtful


@kernel_of
def attended_backward(plan: Any, kept: Any, passing: Any, masks: Any, known: Any, outs: k.Output) -> None:
    by_key, lengths = len(outs) == 2, [sizes_of(x[0])[1] for x in (kept, passing)]
    batch, top = corner(plan, kept[0], plan.causal and not by_key)
    own, others = [[plan.tile(lines, head) for head in plan.heads] for lines in (plan.kept, plan.passing)]
    grads = [strips.zeros(plan.kept, head) for head in plan.heads[: len(outs) * len(known)]]
    for tile, factor in zip(own, kept):
        stage(tile, factor, batch, top, 0)

    shape = strips.zeros(plan.kept, 8)
    lines = [top + shape.row(at) for at in k.unroll(shape.height)]
    states = [(k.cast(-math.inf, float32), k.cast(0, float32), k.cast(0, float32))] * len(lines)
    end = min(lengths[1], top + plan.kept) if plan.causal and not by_key else lengths[1]
    for first in range(top if plan.causal and by_key else 0, end, plan.passing):
        k.barrier()
        for tile, factor in zip(others, passing):
            stage(tile, factor, batch, first, 0)
        k.wait_copies()
        products, slopes = [_product(plan, a, b) for a, b in zip(own, others)]
        scored = _scores(plan, products, masks, batch, (top, first), lengths, -1 if by_key else 1)
        if known:
            for at, line in enumerate(lines):
                moments = moments_of(known[0], batch, first + plan.columns(plan.passing) if by_key else line)
                for target, values in zip((slopes, products), slopes_of(plan, scored[at], slopes.get(at), moments)):
                    target.put(at, values)
            for sums, a, b in zip(grads, (slopes, products), others):
                strips.add_product(sums, a, b)
        else:
            states = [measured(plan, state, scored[at], slopes.get(at)) for at, state in enumerate(states)]

    k.wait_copies()
    for at, line in enumerate(lines):
        for sums, out, factor, scale in zip(grads, outs, kept, (plan.scale, 1.0)):
            write_row(plan, out, batch, line, sums.get(at) * scale, sizes_of(factor)[1:])
        if not known:
            keep_moments(plan, outs[0], batch, line, states[at])
