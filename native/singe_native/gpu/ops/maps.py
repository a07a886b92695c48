"""Elementwise ops, alone or fused: copies, maps and counting. Each is one launch."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe import sign, where
from singe.core.dispatch import Call
from singe.core.dtypes import HALVES, DType, bfloat16, float16, float64, int16, widened
from singe.core.layout import Layout, layout_of
from singe.core.strides import memory_order, picked, stretched
from singe.kernel.formulas import Flat, evaluate
from singe.ops.casting import CAST

from ...compiler.cuda import stepwise
from ...compiler.wgsl import gradual
from ...rewrites import private_map
from ..tuning import COARSENED_BYTES, TRANSPOSED_SIDE, VECTOR_STEPS
from .formulas import formula_of
from .numbers import taking_numbers
from .target import Target, only
from .views import nested, place_of, read, view, write

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Tensors
    from singe.core.strides import Shape
    from singe.core.tensor import Tensor
    from singe.kernel.launches import Launch, Machine

_INFINITY_BITS = {float16: 0x7C00, bfloat16: 0x7F80}


@k.define(checked=False)
def _count(step: k.Const, out: k.Output) -> None:
    out.flat[k.position()] = k.cast(k.position() * step, out.dtype)


def count(out: Layout, step: int, machine: Machine) -> Launch:
    """0, step, 2 * step, ..."""
    return _count.plan(machine, step, out)


@k.plain
def _finish(formula: Flat, elements: Any, outputs: Any, place: Any) -> None:
    """Computes and writes the results at one place."""
    values = evaluate(formula, [part for element in elements for part in element])
    for out in outputs:
        parts = 1 + out.ndim - len(place)
        write(out, place, values[:parts])
        values = values[parts:]


@k.define(checked=False, threads=lambda outputs, rank: math.prod(outputs[0].shape[:rank]))
def _map(inputs: Any, formula: Flat, rank: k.Const, outputs: k.Output) -> None:
    place = place_of(k.position(), outputs[0].shape[:rank])
    _finish(formula, [read(x, place if x.ndim else ()) for x in inputs], outputs, place)


@k.plain
def _in_runs(shape: Shape, width: int) -> Shape:
    return (*shape[:-1], k.ceil_div(shape[-1], width))


@k.plain
def _run(x: Any, row: Any, columns: Any, is_whole: bool) -> tuple[Any, ...]:
    if not x.ndim or (type(x.strides[-1]) is int and not x.strides[-1]):
        return (x[(*row, 0)[: x.ndim]],) * len(columns)
    return tuple(x.load((*row, columns[0]), len(columns)) if is_whole else [x[(*row, each)] for each in columns])


@k.define(checked=False, threads=lambda outputs, width: math.prod(_in_runs(outputs[0].shape, width)))
def _map_runs(inputs: Any, formula: Flat, width: k.Const, outputs: k.Output) -> None:
    """Each thread has `width` neighbours, which it moves as one vector."""
    place, length = place_of(k.position(), _in_runs(outputs[0].shape, width)), outputs[0].shape[-1]
    row, columns = place[:-1], [place[-1] * width + step for step in k.unroll(width)]
    if columns[-1] < length:
        runs = [_run(x, row, columns, True) for x in inputs]
    else:
        runs = [_run(x, row, [min(column, length - 1) for column in columns], False) for x in inputs]
    results = [evaluate(formula, numbers) for numbers in zip(*runs)]
    for out, values in zip(outputs, zip(*results)):
        run = k.cast(k.vector(*values), widened(out.dtype))
        if columns[-1] < length:
            out[(*row, columns[0])] = run
        else:
            for column, value in zip(columns, run):
                if column < length:
                    out[(*row, column)] = value


@k.plain
def _in_tiles(shape: Shape, side: int) -> Shape:
    return (*shape[:-2], *[k.ceil_div(extent, side) for extent in shape[-2:]])


@k.define(checked=False, grid=lambda outputs, side: math.prod(_in_tiles(outputs[0].shape, side)))
def _map_tiles(inputs: Any, formula: Flat, turned: Any, side: k.Const, outputs: k.Output) -> None:
    """The inputs at the places `turned` lie down the columns, so they pass through shared memory."""
    corner, (rows, columns) = place_of(k.block_id(), _in_tiles(outputs[0].shape, side)), outputs[0].shape[-2:]
    outer, top, left = corner[:-2], corner[-2] * side, corner[-1] * side
    near = k.thread_id() % side
    fars = [first + k.thread_id() // side for first in k.unroll(range(0, side, k.block_size() // side))]
    tiles = [k.shared((side, side + 1), widened(x.dtype)) if at in turned else None for at, x in enumerate(inputs)]
    for at in turned:
        given = [inputs[at][(*outer, min(top + near, rows - 1), min(left + far, columns - 1))] for far in fars]
        for far, value in zip(fars, given):
            tiles[at][far, near] = value
    k.barrier()
    for far in fars:
        if top + far < rows and left + near < columns:
            place = (*outer, top + far, left + near)
            elements = [(x[place[: x.ndim]] if tile is None else tile[near, far],) for x, tile in zip(inputs, tiles)]
            _finish(formula, elements, outputs, place)


def _next_half(inputs: Tensors, dtype: DType) -> Tensor:
    """`nextafter` on the bits of half floats, which count their way out from zero."""
    sizes, infinity = [x & 0x7FFF for x in inputs], _INFINITY_BITS[dtype]
    here, there = [where(x < 0, -size, size) for x, size in zip(inputs, sizes)]
    step = where(here < there, here + 1, here - 1)
    moved = where((here < 0) | (sign(step) < 0), abs(step) | -0x8000, step)
    return where((sizes[0] > infinity) | (sizes[1] > infinity), 0x7FFF, where(here == there, inputs[1], moved))


_NEXT_HALF = private_map("next_half", int16, _next_half)


def kernel(target: Target, call: Call) -> Kernel | None:
    if call.op.name == "iota":
        return only(target.launcher.prepare(count(call.outputs[0], 1, target.machine)))
    if call.op.name == "nextafter" and call.outputs[0].dtype in HALVES:
        *inputs, out = [layout_of(x.shape, x.strides, int16, x.device) for x in call.inputs + call.outputs]
        launch = _launch(target, Call(_NEXT_HALF, tuple(inputs), (call.outputs[0].dtype,), (out,)))
        return launch and only(target.launcher.prepare(launch))
    launch = _launch(target, call)
    return launch and taking_numbers(target, call, launch)


def copy(target: Target, x: Layout, out: Layout) -> Any:
    """A function of the two tensors. It casts and broadcasts."""
    launch = _launch(target, Call(CAST, (x,), (out.dtype, None), (out,)))
    assert launch
    return target.launcher.prepare(launch)


def _launch(target: Target, call: Call) -> Launch | None:
    """Its buffers are the call's inputs and outputs."""
    layouts, out, inputs = call.inputs + call.outputs, call.outputs[0], len(call.inputs)
    if any(x.shape != out.shape for x in call.outputs) or len(layouts) > target.runtime.limits.buffers:
        return None
    is_cast, dtypes = call.op.name == "cast", tuple([x.dtype for x in call.inputs])
    raw = is_cast and dtypes[0] is out.dtype and bool(call.inputs[0].shape)
    formula = (
        Flat((), (0, 1)[: 1 + out.dtype.is_complex])
        if raw
        else formula_of(call.op, (out.dtype, None) if is_cast else call.attrs, dtypes, float64 in target.runtime.dtypes)
    )
    if formula is None:
        return None
    strides = [stretched(x.shape, x.strides, out.ndim) for x in layouts]
    shape, strides = nested(out.shape, strides, memory_order(out.strides))
    is_number = [at < inputs and not x.shape and not x.dtype.is_complex for at, x in enumerate(layouts)]

    machine = (gradual if target.machine.name == "wgsl" else stepwise)(target.machine)

    def launch(kernel: k.Kernel, axes: Any, *constants: Any) -> Launch:
        views = [
            x if number else view(x, picked(shape, axes), picked(own, axes), raw)
            for x, own, number in zip(layouts, strides, is_number)
        ]
        return kernel.plan(machine, views[:inputs], formula, *constants, views[inputs:])

    axes = [*range(len(shape))]
    if (
        out.size >= target.threads
        and len(formula.steps) <= VECTOR_STEPS
        and not any(x.dtype.is_complex for x in layouts)
    ):
        down, turned = _turned(shape, strides[:inputs])
        shared_bytes = sum([max(layouts[at].dtype.itemsize, 4) for at in turned]) * (TRANSPOSED_SIDE + 1) ** 2
        if turned and shared_bytes <= target.machine.max_shared_bytes:
            return launch(_map_tiles, [*axes[:down], *axes[down + 1 : -1], down, axes[-1]], turned, TRANSPOSED_SIDE)
        width = COARSENED_BYTES // max([2] + [x.dtype.itemsize for x, own in zip(layouts, strides) if own[-1]])
        if all(own[-1] in (0, 1) for own in strides) and (shape[-1] % width == 0 or shape[-1] > 8 * width):
            return launch(_map_runs, axes, width)
    return launch(_map, axes, len(axes))


def _turned(shape: Shape, strides: list[Shape]) -> tuple[int, tuple[int, ...]]:
    """An outer axis along which some inputs have their neighbours, if tiles would be full enough, and those inputs."""
    for axis in range(len(shape) - 1):
        turned = tuple([at for at, own in enumerate(strides) if abs(own[axis]) == 1 and abs(own[-1]) > 1])
        if turned and 4 * min(shape[axis], shape[-1]) >= TRANSPOSED_SIDE:
            return axis, turned
    return 0, ()
