"""Fourier transforms through cuFFT, where it is installed. Elsewhere they decompose into products."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from singe import kernel as k
from singe.core.dispatch import allocate, apply
from singe.core.dtypes import complex_of, float64, real_of, uint8
from singe.core.layout import Layout, dense, layout_of
from singe.core.strides import picked
from singe.fft.lines import fitted_for

from ..tuning import FFT_CALLS
from ..vendors import ffi
from .groups import View, are_aligned, axes_of, extents, kernel_of, launch, read, view, write
from .libraries import Library, address, library
from .views import place_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from singe.core.dispatch import Call, Kernel, Plan, Tensors
    from singe.core.tensor import Tensor

    from ..runtime import Launch
    from .target import Target

_FUNCTIONS = {
    "Create": "int *",
    "Destroy": "int",
    "SetAutoAllocation": "int, int",
    "SetStream": "int, size_t",
    "SetWorkArea": "int, size_t",
    "MakePlanMany64": f"int, int, long long *, {'long long *, long long, long long, ' * 2} int, long long, size_t *",
    "XtExec": "int, size_t, size_t, int",
}
_KINDS = {"fft": (0x29, 0x69), "rfft": (0x2A, 0x6A), "irfft": (0x2C, 0x6C)}  # in single precision, and in double
_MOST_AXES = 3


class Transform(NamedTuple):
    name: str  # "fft", "rfft" or "irfft"
    axes: tuple[int, ...]  # of which the last is the one that a real transform halves
    lengths: tuple[int, ...]
    inverse: bool
    divisor: float


def _transform_of(call: Call) -> Transform:
    steps = call.attrs[0] if call.op.name == "fftn" else [(call.op.name, call.attrs)]
    names, attrs = zip(*sorted(steps, key=lambda step: (step[0] != "fft", step[1][0])))
    axes, lengths, inverses, divisors = zip(*attrs)
    return Transform(names[-1], axes, lengths, inverses[0], math.prod(divisors))


@dataclass(frozen=True)
class Adjustment:
    threads: int
    parts: tuple[int, int]  # of a number that is read, and of one that is written
    divisor: float
    conjugates: bool
    real_ends: int  # half a real signal's spectrum begins with a Hermitian slice, and may also end with one


@kernel_of
def adjusted(plan: Any, x: View, out: k.Output) -> None:
    """A copy between views whose last group is the parts. With real ends, there are more groups: see `_adjusting`."""
    shape = extents(out)[:-1]
    if k.position() < math.prod(shape):
        indices = place_of(k.position(), shape)
        real, imag = _number(plan, x, indices, out[0].dtype)
        # Of an end only the Hermitian part counts. cuFFT takes it that there is no other.
        if plan.real_ends and (indices[-2] == 0 or (plan.real_ends == 2 and indices[-2] == shape[-2] - 1)):
            mirrored = [k.where(at == 0, 0, extent - at) for at, extent in zip(indices[1:-2], shape[1:-2])]
            other = _number(plan, x, (indices[0], *mirrored, *indices[-2:]), out[0].dtype)
            real = real / 2 + other[0] / 2 if mirrored else real
            imag = imag / 2 - other[1] / 2 if mirrored else k.cast(0, imag.dtype)
        write(out, (*indices, 0), (k.vector(real, -imag if plan.conjugates else imag) / plan.divisor)[: plan.parts[1]])


@k.plain
def _number(plan: Adjustment, x: View, indices: Any, dtype: Any) -> tuple[Any, ...]:
    return tuple([k.cast(part, dtype) for part in (*read(x, (*indices, 0), plan.parts[0]), 0)[:2]])


def _adjusting(target: Target, x: Layout, out: Layout, groups: Sequence[Sequence[int]], *changes: Any) -> Launch:
    """For real ends, the groups of axes are the outer ones, each transformed one alone, and the inner ones."""
    views, parts = [], (1 + x.dtype.is_complex, 1 + out.dtype.is_complex)
    for each, count in zip((x, out), parts):
        axes = [(extent, count * stride) for extent, stride in axes_of(each)]
        reals = layout_of((), (), real_of(each.dtype), each.device)
        views.append(view(reals, *[[axes[at] for at in group] for group in groups], [(count, 1)]))
    plan = Adjustment(target.machine.block, parts, *changes)
    return launch(target, adjusted, k.ceil_div(out.size, plan.threads), plan, *views)


def _executing(target: Target, fft: Library, how: Transform, step: int, source: Layout, result: Layout) -> Launch:
    """Between dense layouts, in which `step` signals alternate. Unless it is 1, each outer place takes a call."""
    signals, needed = source.size // math.prod(picked(source.shape, how.axes)), ffi.new("size_t *")
    plan, batch = fft.make("Create", kind="int"), signals if step == 1 else step
    sides = [([*picked(x.shape, how.axes)], step, x.size // signals if step == 1 else 1) for x in (source, result)]
    shifts = [[first * x.nbytes // signals for x in (source, result)] for first in range(0, signals, batch)]
    direction = 1 if how.name == "irfft" or (how.inverse and how.name == "fft") else -1

    def execute(tensors: Sequence[Tensor]) -> None:
        x, out, workspace = map(address, tensors)
        fft.call("SetWorkArea", plan, workspace)
        for before, after in shifts:
            fft.call("XtExec", plan, x + before, out + after, direction)

    fft.destroy_with(execute, "Destroy", plan)
    fft.call("SetAutoAllocation", plan, 0)
    kind = _KINDS[how.name][real_of(result.dtype) is float64]
    fft.call("MakePlanMany64", plan, len(how.axes), list(how.lengths), *sides[0], *sides[1], kind, batch, needed)
    fft.call("SetStream", plan, fft.stream)
    start, room = target.launcher.foreign(execute), source.result((max(needed[0], 1),), uint8)
    return lambda tensors: start((*tensors, allocate(room)))


def _library_for(target: Target, call: Call, how: Transform) -> Library | None:
    suits = call.inputs[0].size and min(how.lengths) > 1 and real_of(call.outputs[0].dtype).itemsize >= 4
    return library(target.runtime, "cufft", _FUNCTIONS) if suits and len(how.axes) <= _MOST_AXES else None


def rewrite(target: Target, call: Call) -> Plan | None:
    """One plan cannot cut or pad between its axes, so that is all done first."""
    how = _transform_of(call)
    wanted = (*how.lengths[:-1], how.lengths[-1] // 2 + 1) if how.name == "irfft" else how.lengths
    if picked(call.inputs[0].shape, how.axes) == wanted or not _library_for(target, call, how):
        return None

    def plan(inputs: Tensors) -> Tensor:
        (x,) = inputs
        for name, (axis, length, *_) in call.attrs[0]:
            x = fitted_for(x, name, axis, length)
        return apply(call.op, (x,), call.attrs)

    return plan


def kernel(target: Target, call: Call) -> Kernel | None:
    (x,), (out,), how = call.inputs, call.outputs, _transform_of(call)
    (name, axes, lengths, inverse, divisor), fft = how, _library_for(target, call, how)
    if fft is None:
        return None
    before, after = range(axes[0]), range(axes[-1] + 1, x.ndim)
    outer, step = [math.prod(picked(x.shape, each)) for each in (before, after)]
    # The axes must be neighbours, and lines of real numbers must begin where complex ones could.
    in_place = axes == tuple(range(axes[0], axes[-1] + 1))
    in_place &= step == 1 or outer == 1 or (outer <= FFT_CALLS and name == "fft")
    others = (before, after) if in_place else ([other for other in range(x.ndim) if other not in axes], [])
    order = [*others[0], *axes, *others[1]]
    source = dense(x.shape, real_of(out.dtype) if name == "rfft" else complex_of(out.dtype), x.device, order)
    result = dense(out.shape, out.dtype, x.device, order)
    transform = _executing(target, fft, how, step if in_place else 1, source, result)

    # The transform to real numbers destroys its input, so that is always a copy.
    is_ready = name != "irfft" and x.dtype is source.dtype and axes_of(x) == axes_of(source)
    groups = [others[0], *[[axis] for axis in axes], others[1]] if name == "irfft" else [order]
    changes = (divisor, not inverse, 2 - lengths[-1] % 2) if name == "irfft" else (1.0, False, 0)
    prepare = cache(lambda: _adjusting(target, x, source, groups, *changes))
    changes_after = (1.0 if name == "irfft" else divisor, name == "rfft" and inverse, 0)
    needs_finish = changes_after != (1.0, False, 0)
    finish = _adjusting(target, result, out, [range(x.ndim)], *changes_after) if needs_finish else None

    def run(inputs: Tensors, outputs: Tensors) -> None:
        (given,), made = inputs, outputs[0] if in_place and are_aligned(outputs) else allocate(result)
        if not (is_ready and are_aligned(inputs)):
            given = allocate(source)
            prepare()((*inputs, given))
        transform((given, made))
        if finish:
            finish((made, *outputs))
        elif made is not outputs[0]:
            outputs[0].copy_(made)

    return run
