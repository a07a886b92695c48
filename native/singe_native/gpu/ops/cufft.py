"""Fourier transforms through cuFFT, where it is installed. Elsewhere they decompose into products."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dispatch import allocate
from singe.core.dtypes import complex_of, float64, real_of, uint8
from singe.core.layout import Layout, dense, layout_of

from ...tuning import FFT_CALLS
from ..vendors import ffi
from .groups import View, are_aligned, axes_of, extents, kernel_of, launch, read, view, write
from .libraries import Library, address, library
from .views import place_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from singe.core.dispatch import Call, Kernel, Tensors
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


@dataclass(frozen=True)
class Adjustment:
    threads: int
    parts: tuple[int, int]  # of a number that is read, and of one that is written
    divisor: float
    conjugates: bool
    real_ends: int  # half a real signal's spectrum begins with a real number, and may also end with one


@kernel_of
def adjusted(plan: Any, x: View, out: k.Output) -> None:
    """A copy between views by outer axes, line, inner axes and part."""
    outer, length, inner, _ = extents(out)
    if k.position() < outer * length * inner:
        indices = (*place_of(k.position(), (outer, length, inner)), 0)
        real, imag = [k.cast(part, out[0].dtype) for part in (*read(x, indices, plan.parts[0]), 0)[:2]]
        if plan.real_ends and (indices[1] == 0 or (plan.real_ends == 2 and indices[1] == length - 1)):
            imag = k.cast(0, out[0].dtype)
        write(out, indices, (k.vector(real, -imag if plan.conjugates else imag) / plan.divisor)[: plan.parts[1]])


def _adjusting(target: Target, x: Layout, out: Layout, axis: int, *changes: Any) -> Launch:
    views, parts = [], (1 + x.dtype.is_complex, 1 + out.dtype.is_complex)
    for each, count in zip((x, out), parts):
        axes = [(extent, count * stride) for extent, stride in axes_of(each)]
        reals = layout_of((), (), real_of(each.dtype), each.device)
        views.append(view(reals, axes[:axis], [axes[axis]], axes[axis + 1 :], [(count, 1)]))
    plan = Adjustment(target.machine.block, parts, *changes)
    return launch(target, adjusted, k.ceil_div(out.size, plan.threads), plan, *views)


def _transform(target: Target, fft: Library, call: Call, source: Layout, result: Layout) -> Launch:
    """Between dense layouts. Unless the lines are the innermost axis, it takes a call for each of the outer places."""
    axis, length, inverse, _ = call.attrs
    step = source.strides[axis] if source.shape[axis] > 1 else result.strides[axis]
    lines, plan, needed = source.size // source.shape[axis], fft.make("Create", kind="int"), ffi.new("size_t *")
    batch, shape = lines if step == 1 else step, ffi.new("long long *", length)
    sides = [(ffi.new("long long *", x.shape[axis]), step, x.shape[axis] if step == 1 else 1) for x in (source, result)]
    shifts = [[first * x.nbytes // lines for x in (source, result)] for first in range(0, lines, batch)]

    direction = 1 if call.op.name == "irfft" or (inverse and call.op.name == "fft") else -1

    def execute(tensors: Sequence[Tensor]) -> None:
        x, out, workspace = map(address, tensors)
        fft.call("SetWorkArea", plan, workspace)
        for before, after in shifts:
            fft.call("XtExec", plan, x + before, out + after, direction)

    fft.destroy_with(execute, "Destroy", plan)
    fft.call("SetAutoAllocation", plan, 0)
    kind = _KINDS[call.op.name][real_of(result.dtype) is float64]
    fft.call("MakePlanMany64", plan, 1, shape, *sides[0], *sides[1], kind, batch, needed)
    fft.call("SetStream", plan, fft.stream)
    start, room = target.launcher.foreign(execute), source.result((max(needed[0], 1),), uint8)
    return lambda tensors: start((*tensors, allocate(room)))


def kernel(target: Target, call: Call) -> Kernel | None:
    (x,), (out,), (axis, length, inverse, divisor), name = call.inputs, call.outputs, call.attrs, call.op.name
    fft = library(target.runtime, "cufft", _FUNCTIONS)
    if fft is None or length < 2 or not x.size or real_of(out.dtype).itemsize < 4:
        return None
    # Lines of real numbers must begin where complex ones could.
    outer = math.prod(x.shape[:axis])
    in_place = out.strides[axis] == 1 or outer == 1 or (outer <= FFT_CALLS and name == "fft")
    order = None if in_place else [*[other for other in range(x.ndim) if other != axis], axis]
    source = dense(x.shape, real_of(out.dtype) if name == "rfft" else complex_of(out.dtype), x.device, order)
    result = dense(out.shape, out.dtype, x.device, order)
    transform = _transform(target, fft, call, source, result)

    # The transform to real numbers destroys its input, so that is always a copy.
    is_ready = name != "irfft" and x.dtype is source.dtype and axes_of(x) == axes_of(source)
    changes = (divisor, not inverse, 2 - length % 2) if name == "irfft" else (1.0, False, 0)
    before = cache(lambda: _adjusting(target, x, source, axis, *changes))
    changes_after = (1.0 if name == "irfft" else divisor, name == "rfft" and inverse, 0)
    is_done = in_place and changes_after == (1.0, False, 0)
    after = None if is_done else _adjusting(target, result, out, axis, *changes_after)

    def run(inputs: Tensors, outputs: Tensors) -> None:
        (given,), made = inputs, outputs[0] if in_place and are_aligned(outputs) else allocate(result)
        if not (is_ready and are_aligned(inputs)):
            given = allocate(source)
            before()((*inputs, given))
        transform((given, made))
        if after:
            after((made, *outputs))
        elif made is not outputs[0]:
            outputs[0].copy_(made)

    return run
