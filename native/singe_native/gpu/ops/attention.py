"""Plans attention and its gradient in tiles that fit the device's shared memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from singe.core.dispatch import allocate
from singe.core.dtypes import int32, widened
from singe.kernel import ceil_div

from .. import tuning
from . import attending, long_attending
from .attending import Plan
from .factors import Factor, Reader
from .groups import View, axes_of, extents, launch, power_of_two, run_width, view
from .long_attending import StripPlan
from .schedules import has_tensor_cores, processors
from .tiles import tile_bytes

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel, Tensors
    from singe.core.layout import Layout

    from ..runtime import Launch
    from .target import Target


def _matrices(x: Layout, shape: Sequence[int]) -> View:
    *batch, lines, length = axes_of(x, shape)
    return view(x, batch, [lines], [length])


def _factor(x: View) -> Factor:
    return Reader(True, run_width(x[0])), x


def _plan(target: Target, call: Call, kept: View, passing: View, heads: Sequence[int], outs: Sequence[View]) -> Any:
    """The plan and its count of blocks, or None if no tiles fit."""
    (count, lines, _), others, dtype = extents(kept), extents(passing)[1], call.inputs[0].dtype
    dtype, machine = dtype if has_tensor_cores(target, dtype) else widened(dtype), target.machine
    size, wide, sides = dtype.itemsize, widened(dtype).itemsize, 1 + call.op.name.endswith("backward")
    widths = max(16, power_of_two(heads[0])), max(16, power_of_two(heads[1]))
    fitting = []
    for own, step, threads in tuning.ATTENTION_TILINGS:
        step = min(step, max(16, power_of_two(others)))
        threads = min(threads, own * step // 4)
        shared = sum(tile_bytes(step, head, size) for head in widths) + tile_bytes(own, max(widths), wide)
        shared += sum(tile_bytes(own, head, size) for head in widths[:sides])
        shared += sides * (tile_bytes(own, step, wide) + tile_bytes(own, step, size) * (size < wide))
        shared += 4 * wide * threads * (threads // own > machine.subgroup_size)
        is_light = sides * own * max(widths) * wide <= threads * tuning.ATTENTION_THREAD_BYTES
        room = min(machine.max_shared_bytes, tuning.ATTENTION_SHARED_BYTES)
        if shared <= room and threads <= machine.max_block and is_light and (own, step, threads) not in fitting:
            fitting.append((own, step, threads))
    if not fitting:
        return None
    # Large tiles come first, but only if they fill the device, and their lines fill them.
    fitting.sort(key=lambda t: t[0] > 16 and (count * ceil_div(lines, t[0]) < processors(target) or t[0] >= 2 * lines))
    own, step, threads = target.choose("attention", fitting, rounds=True)
    width = min([run_width(x, most=4) for x, _ in outs], default=1)
    return Plan(threads, own, step, widths, width, dtype, *call.attrs[:3]), count * ceil_div(lines, own)


def _in_strips(target: Target, call: Call, kept: View, passing: View, general: Any) -> Any:
    """For enough lines of half floats, a plan in place of the general one."""
    (count, lines, _), plan, is_backward = extents(kept), general[0], call.op.name.endswith("backward")
    if plan.dtype.itemsize > 2 or max(plan.heads) > tuning.STRIP_HEAD or extents(passing)[1] < tuning.STRIP_LINES:
        return general
    for own, step, threads, least in tuning.STRIP_TILINGS[is_backward]:
        blocks = count * ceil_div(lines, own)
        fits = sum(plan.heads) * (own + step) * plan.dtype.itemsize <= target.machine.max_shared_bytes
        if fits and own < 2 * lines and blocks >= least * processors(target):
            return StripPlan(threads, own, step, plan.heads, min(plan.width, 2), plan.dtype, *call.attrs[:3]), blocks
    return general


def _forward(target: Target, quick: Any, general: Any, factors: Sequence[Factor], masks: Any, out: View) -> Kernel:
    plan, count = quick[0], extents(out)[0]
    if quick is general:
        start = launch(target, attending.attended, general[1], plan, *factors, masks, (), 0, out)
        return lambda inputs, outputs: start(inputs + outputs)
    doubts = [out[0].result((count, quick[1] // count), int32)] if masks or plan.causal else []
    start = launch(target, long_attending.attended, quick[1], plan, *factors, masks, (out, *doubts))
    if not doubts:
        return lambda inputs, outputs: start(inputs + outputs)
    mend = launch(target, attending.attended, general[1], general[0], *factors, masks, doubts, plan.kept, out)

    def run(inputs: Tensors, outputs: Tensors) -> None:
        flags = (allocate(doubts[0]),)
        start(inputs + outputs + flags)
        mend(inputs + flags + outputs)

    return run


def kernel(target: Target, call: Call) -> Kernel | None:
    is_backward = call.op.name == "attention_backward"
    batch, given = call.outputs[0].shape[:-2], call.inputs[is_backward:]
    has_room = len(call.inputs + call.outputs) <= target.runtime.limits.buffers
    if not (has_room and all(x.size for x in call.inputs)) or (is_backward and call.attrs[3]):
        return None
    q, keys, v = [_matrices(x, batch + x.shape[-2:]) for x in given[:3]]
    outs = [_matrices(x, x.shape) for x in call.outputs]
    masks = [_matrices(x, (*batch, given[0].shape[-2], given[1].shape[-2])) for x in given[3:]]
    heads = given[1].shape[-1], given[2].shape[-1]
    general = _plan(target, call, q, keys, heads, outs)
    if general is None:
        return None
    forward = _in_strips(target, call, q, keys, general)
    if not is_backward:
        return _forward(target, forward, general, [*map(_factor, (q, keys, v))], masks, outs[0])

    reverse, g = _plan(target, call, keys, q, heads, outs), call.inputs[0]
    if reverse is None:
        return None
    asking, answering = (_factor(q), _factor(_matrices(g, g.shape))), (_factor(keys), _factor(v))
    room = g.result((math.prod(batch), g.shape[-2], 4), widened(g.dtype))

    def step(plan: Any, kept: Any, passing: Any, known: Any, results: Any) -> Launch:
        module = long_attending if isinstance(plan[0], StripPlan) else attending
        return launch(target, module.attended_backward, plan[1], plan[0], kept, passing, masks, known, results)

    measure = step(forward, asking, answering, (), (room,))
    to_queries = step(forward, asking, answering, (room,), outs[:1])
    to_keys = step(_in_strips(target, call, keys, q, reverse), answering, asking, (room,), outs[1:])

    def run(inputs: Tensors, outputs: Tensors) -> None:
        (g, q, keys, v, *masks), moments = inputs, allocate(room)
        measure((q, g, keys, v, *masks, moments))
        to_queries((q, g, keys, v, *masks, moments, outputs[0]))
        to_keys((keys, v, q, g, *masks, moments, *outputs[1:]))

    return run
