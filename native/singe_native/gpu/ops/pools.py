"""Pools and their gradients. A thread has a run of channels of one pixel of what it writes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dispatch import allocate
from singe.core.dtypes import FLOAT, int32, integer_range, widened
from singe.core.layout import Layout, dense
from singe.core.strides import picked

from ..tuning import POOLED_TAPS
from .groups import kernel_of, launch, run_width
from .sliding import Sliding
from .views import place_of

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel, Tensors

    from ..runtime import Launch
    from .target import Target


@dataclass(frozen=True)
class Plan:
    threads: int
    width: int
    sliding: Sliding


@k.plain
def _own(plan: Plan, out: Any) -> tuple[Any, ...]:
    """Whether this thread has any work, and its sample, pixel and first channel. The channels are the last axis."""
    shape = (*out.shape[:-1], out.shape[-1] // plan.width)
    sample, *pixel, run = place_of(k.position(), shape)
    return k.position() < math.prod(shape), sample, pixel, run * plan.width


@k.plain
def _flat_place(pixel: Any, image: Any) -> Any:
    return sum(at * math.prod(image.shape[2 + axis : -1]) for axis, at in enumerate(pixel))


@kernel_of
def pooled(plan: Any, x: Any, name: str, out: k.Output) -> None:
    works, sample, window, channel = _own(plan, out)
    if works:
        least = -math.inf if x.dtype.kind == FLOAT else _least(x.dtype)
        best = k.vector(*[k.cast(0 if name == "sum_pool" else least, widened(x.dtype))] * plan.width)
        nowhere = math.prod(x.shape[1:-1])
        places = k.vector(*[nowhere] * plan.width)
        for tap in range(math.prod(plan.sliding.kernel)):
            inside, pixel = plan.sliding.source(window, place_of(tap, plan.sliding.kernel), x.shape[1:-1])
            if inside:
                values = x.load((sample, *pixel, channel), plan.width)
                wins = (places == nowhere) | (values > best) | (k.isnan(values) & ~k.isnan(best))
                places = k.where(wins, _flat_place(pixel, x), places)
                best = best + values if name == "sum_pool" else k.maximum(best, values)
        out[(sample, *window, channel)] = places if name == "max_pool_indices" else best


@k.plain
def _least(dtype: Any) -> int:
    return integer_range(dtype)[0]


@kernel_of
def spread(plan: Any, g: Any, places: Any, out: k.Output) -> None:
    """Sums the gradients of the windows that hold a pixel, or with `places`, that have their maximum there."""
    works, sample, pixel, channel = _own(plan, out)
    if works:
        total = k.vector(*[k.cast(0, widened(g.dtype))] * plan.width)
        for tap in range(math.prod(plan.sliding.kernel)):
            exists, window = plan.sliding.window(pixel, place_of(tap, plan.sliding.kernel), g.shape[1:-1])
            if exists:
                values, *winners = [x.load((sample, *window, channel), plan.width) for x in (g, *places)]
                total += k.where(winners[0] == _flat_place(pixel, out), values, 0) if winners else values
        out[(sample, *pixel, channel)] = total


def _order(x: Layout) -> tuple[int, ...]:
    return (0, *range(2, x.ndim), 1)


def _launch(target: Target, call: Call, function: k.Kernel, x: Layout, option: Any, out: Layout) -> Launch:
    def turned(image: Layout) -> Layout:
        return image.restrided(picked(image.shape, _order(image)), picked(image.strides, _order(image)))

    x, out, option = turned(x), turned(out), option if type(option) is str else [*map(turned, option)]
    plan = Plan(target.machine.block, run_width(x, out, most=4), Sliding(*call.attrs[:4]))
    return launch(target, function, k.ceil_div(out.size // plan.width, plan.threads), plan, x, option, out)


def kernel(target: Target, call: Call) -> Kernel | None:
    name, x, (out,) = call.op.name, call.inputs[0], call.outputs
    if x.dtype.is_complex or math.prod(call.attrs[0]) > POOLED_TAPS:
        return None
    if name != "max_pool_backward":
        function, option = (spread, ()) if name == "sum_pool_backward" else (pooled, name)
        start = _launch(target, call, function, x, option, out)
        return lambda inputs, outputs: start(inputs + outputs)
    if out.size >= 2**31:
        return None
    room = dense(x.shape, int32, x.device, _order(x))
    find = _launch(target, call, pooled, call.inputs[1], "max_pool_indices", room)
    gather = _launch(target, call, spread, x, [room], out)

    def run(inputs: Tensors, outputs: Tensors) -> None:
        places = allocate(room)
        find((inputs[1], places))
        gather((inputs[0], places, *outputs))

    return run
