"""Fourier transforms, as sweeps of a kernel that transforms one line in each lane of a vector.

Many short lines take one sweep. A long or lonely line is folded into a matrix and takes two, down its columns
and along its rows. A length with a large prime factor becomes a convolution: in the same kernel if the lines are
many, and otherwise in the decomposition.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import isqrt
from typing import TYPE_CHECKING, Any, NamedTuple

from singe.core.backend import CPU
from singe.core.compat import product
from singe.core.dispatch import Call, allocate
from singe.core.dtypes import real_of
from singe.core.layout import Layout
from singe.core.strides import coalesce
from singe.core.tensor import Tensor
from singe.fft.planes import chirps, roots, table
from singe.ops.assembly import concat, stack
from singe.ops.creation import iota, zeros

from ._kernels import ffi, lib
from .steps import Target, nest
from .tuning import FFT_LONGEST_SWEEP, FFT_SHORTEST_FOLD, WORK_PER_TASK

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Tensors

    Sweep = Callable[[Tensors, Tensors], None]  # (source planes, target planes)

_RADICES = (8, 4, 2, *range(3, 128, 2))


class _Plane(NamedTuple):
    """The real or imaginary parts of some lines, in real elements."""

    shift: int
    step: int
    batch: tuple[int, ...]


def _planes(x: Layout, axis: int) -> list[_Plane]:
    """Two of a complex tensor, or one of a real one."""
    parts = 2 if x.dtype.is_complex else 1
    strides = [parts * stride for stride in x.strides]
    step = strides.pop(axis)
    return [_Plane(part, step, tuple(strides)) for part in range(parts)]


def _even_and_odd(x: Layout, axis: int) -> list[_Plane]:
    ((_, step, batch),) = _planes(x, axis)
    return [_Plane(shift, 2 * step, batch) for shift in (0, step)]


def _radices(length: int) -> list[int]:
    """Their product falls short if the length has a large prime factor."""
    found = []
    for radix in _RADICES:
        while not length % radix:
            found.append(radix)
            length //= radix
    return found[::-1]


def _circle(order: int) -> Tensors:
    return (stack(roots(iota(order, CPU), order), -1).flatten(),)


def _padded(length: int) -> int:
    """The length itself if the radices make it up, and otherwise one that holds its convolution."""
    if not length or product(_radices(length)) == length:
        return length
    return min(odd << (-(-(2 * length - 1) // odd) - 1).bit_length() for odd in (1, 3, 5))


def _circle_and_chirps(length: int, padded: int) -> Tensors:
    planes = chirps(length, padded)
    pairs = planes[:2], planes[2:], roots(iota(length // 2 + 1, CPU), 2 * length)
    return (concat((*_circle(padded), *[stack(pair, -1).flatten() for pair in pairs])),)


def _twists(powers: Tensor, lines: int, lanes: int, order: int) -> Tensor:
    """What `twist_at` reads."""
    within = roots(powers[:, None] * iota(lanes, CPU), order)
    between = roots(iota(-(-lines // lanes), CPU)[:, None] * lanes * powers, order)
    return concat((stack(within, 1).flatten(), stack(between, -1).flatten()))


def _circle_and_twists(length: int, lines: int, lanes: int) -> Tensors:
    return (concat((*_circle(length), _twists(iota(length, CPU), lines, lanes, length * lines))),)


def _untangling_twists(length: int, lanes: int) -> Tensors:
    return (_twists(iota(1, CPU) + 1, length // 2 + 1, lanes, 2 * length),)


class _Sweeps:
    """Plans transforms of `length` complex points, for each index of `batch`."""

    def __init__(self, target: Target, like: Tensor, batch: tuple[int, ...], length: int) -> None:
        self.target, self.like, self.batch, self.length = target, like, batch, length
        self.smooth = _padded(length) == length
        self.lanes: int = ffi.cast("int *", target.find(like.dtype, "tile_shape"))[2]

    def _sweep(
        self, shape: Sequence[int], planes: list[_Plane], length: int, constants: tuple[Any, ...], **fields: Any
    ) -> Sweep:
        """The lanes run along the last axis of `shape`."""
        padded = _padded(length)
        work = 2 * max(padded, 2) * (padded.bit_length() + 2)
        like, (make, *sizes) = self.like, constants
        run = self.target.step(
            self.target.find(like.dtype, "fourier"),
            "sg_fourier",
            product(shape) * work,
            outer=nest(shape[:-1], [plane.batch[:-1] for plane in planes]),
            lines=shape[-1],
            length=length,
            groups_per_task=-(-4 * WORK_PER_TASK // (work * self.lanes)),
            planes=[(plane.shift, plane.step, plane.batch[-1]) for plane in planes],
            padded=padded,
            radices=_radices(padded or 1),
            **{"source_sign": 1, "target_sign": 1, "scale": 1, **fields},
        ).kernel(7)
        # The kernel takes its table last, so the target is named again as what is written.
        return lambda source, target: run(source + target + table(make, like, *sizes), target)

    def single(self, planes: list[_Plane], kind: int, **fields: Any) -> Sweep | None:
        """One sweep, unless folding is better."""
        shape, strides = coalesce(self.batch, [plane.batch for plane in planes])
        order = sorted(range(len(shape)), key=lambda axis: min(shape[axis], self.lanes))
        lonely = self.length >= FFT_SHORTEST_FOLD and 2 * shape[order[-1]] <= self.lanes
        if lonely or (self.length > FFT_LONGEST_SWEEP and planes[2].step <= 2 and self.smooth):
            return None
        planes = [plane._replace(batch=tuple(each[axis] for axis in order)) for plane, each in zip(planes, strides)]
        order_of_roots = self.length * (1 if kind == lib.SG_COMPLEX else 2)
        constants = (
            (_circle, order_of_roots) if self.smooth else (_circle_and_chirps, self.length, _padded(self.length))
        )
        return self._sweep([shape[axis] for axis in order], planes, self.length, constants, kind=kind, **fields)

    def folded(self, planes: list[_Plane], source_sign: int = 1, **fields: Any) -> Sweep:
        """The first sweep writes each column of the source as a row of the target, and the second is in place."""
        rows = next(factor for factor in range(isqrt(self.length), 0, -1) if not self.length % factor)
        columns = self.length // rows
        down = [_Plane(shift, step * columns, (*batch, step)) for shift, step, batch in planes[:2]]
        along = [_Plane(shift, step, (*batch, step * rows)) for shift, step, batch in planes[2:]]
        across = [_Plane(shift, step * rows, (*batch, step)) for shift, step, batch in planes[2:]]
        twists = _circle_and_twists, rows, columns, self.lanes
        first = self._sweep((*self.batch, columns), down + along, rows, twists, twists=True, source_sign=source_sign)
        second = self._sweep((*self.batch, rows), across + across, columns, (_circle, columns), **fields)

        def both(source: Tensors, target: Tensors) -> None:
            first(source, target)
            second(target, target)

        return both

    def untangling(self, planes: list[_Plane], kind: int, **fields: Any) -> Sweep:
        planes = [_Plane(shift, step * self.length, (*batch, step)) for shift, step, batch in planes]
        twists = _untangling_twists, self.length, self.lanes
        return self._sweep((*self.batch, self.length // 2 + 1), planes, 0, twists, kind=kind, **fields)

    def complex(self, planes: list[_Plane], **fields: Any) -> Sweep | None:
        return self.single(planes, lib.SG_COMPLEX, **fields) or (self.folded(planes, **fields) if self.smooth else None)


def _fft(sweeps: _Sweeps, x: Layout, y: Layout, axis: int, sign: int, scale: float) -> Kernel | None:
    zero = sweeps.like
    source = [*_planes(x, axis), _Plane(0, 0, (0,) * len(sweeps.batch))][:2]
    run = sweeps.complex(source + _planes(y, axis), source_sign=sign, target_sign=sign, scale=scale)
    if run is None:
        return None
    if x.dtype.is_complex:
        return lambda inputs, outputs: run(inputs * 2, outputs * 2)
    return lambda inputs, outputs: run((*inputs, zero), outputs * 2)


def _rfft(sweeps: _Sweeps, x: Layout, y: Layout, axis: int, sign: int, scale: float) -> Kernel | None:
    source, target = _even_and_odd(x, axis), _planes(y, axis)
    if single := sweeps.single(source + target, lib.SG_FROM_REAL, target_sign=sign, scale=scale / 2):
        return lambda inputs, outputs: single(inputs * 2, outputs * 2)
    if not sweeps.smooth:
        return None
    transform = sweeps.folded(source + target)
    untangle = sweeps.untangling(target + target, lib.SG_FROM_REAL, target_sign=sign, scale=scale / 2)

    def run(inputs: Tensors, outputs: Tensors) -> None:
        transform(inputs * 2, outputs * 2)
        untangle(outputs * 2, outputs * 2)

    return run


def _irfft(sweeps: _Sweeps, x: Layout, y: Layout, axis: int, sign: int, scale: float) -> Kernel | None:
    source, target = _planes(x, axis), _even_and_odd(y, axis)
    if single := sweeps.single(source + target, lib.SG_TO_REAL, source_sign=sign, target_sign=-1, scale=scale):
        return lambda inputs, outputs: single(inputs * 2, outputs * 2)
    if not sweeps.smooth:
        return None
    between = x.result()
    tangle = sweeps.untangling(source + _planes(between, axis), lib.SG_TO_REAL, source_sign=sign)
    transform = sweeps.folded(_planes(between, axis) + target, target_sign=-1, scale=scale)

    def run(inputs: Tensors, outputs: Tensors) -> None:
        tangled = (allocate(between),) * 2
        tangle(inputs * 2, tangled)
        transform(tangled, outputs * 2)

    return run


def kernel(target: Target, call: Call) -> Kernel | None:
    name, x, y = call.op.name, call.inputs[0], call.outputs[0]
    axis, length, inverse, divisor = call.attrs or (x.ndim - 1, x.shape[-1], False, 1)
    if name in ("rfft", "irfft"):
        if length % 2 or (name == "irfft" and not x.dtype.is_complex):
            return None
        length //= 2
    dtype = real_of(x.dtype)
    if not target.find(dtype, "fourier"):
        return None
    sweeps = _Sweeps(target, zeros((), dtype=dtype, device=x.device), x.shape[:axis] + x.shape[axis + 1 :], length)
    if name == "plane_fft":
        return sweeps.complex([plane for each in call.inputs + call.outputs for plane in _planes(each, axis)])
    return {"fft": _fft, "rfft": _rfft, "irfft": _irfft}[name](sweeps, x, y, axis, -1 if inverse else 1, 1 / divisor)
