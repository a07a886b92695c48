"""Elementwise kernels: cutting the operands into tiles for a program to run on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from singe.core.dispatch import Call
from singe.core.layout import Layout
from singe.core.strides import coalesce, memory_order, picked, stretched, without

from . import tuning
from ._kernels import ffi, lib
from .programs import Port, Program, program_for
from .steps import Step, Target, find, nest

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Layouts
    from singe.core.strides import Shape


def kernel(target: Target, call: Call) -> Kernel | None:
    result = call.outputs[0]
    if call.op.family == "iota":
        return target.step(target.find(result.dtype, "iota"), "sg_progression", result.size, count=result.size).kernel(
            1
        )
    copies = call.op.name == "cast"
    if copies and call.inputs[0].dtype is result.dtype and result.dtype.itemsize <= 8:
        return plan_copy(target, call.inputs[0], result)
    dtypes = [tuple([x.dtype for x in layouts]) for layouts in (call.inputs, call.outputs)]
    program = program_for(target.isa, call.op, (result.dtype, None) if copies else call.attrs, *dtypes)
    if program is None or any(x.shape != result.shape for x in call.outputs):
        return None
    constants = program.constants
    layouts = call.inputs + tuple([x.layout for x in constants]) + call.outputs
    run = _tiled(target, program, layouts, result).kernel(len(layouts))
    return (lambda inputs, outputs: run(inputs + constants, outputs)) if constants else run


def plan_copy(target: Target, source: Layout, result: Layout) -> Kernel:
    """Moves elements of up to eight bytes, broadcasting them if need be."""
    size = result.dtype.itemsize
    program = Program((), [Port(0, 0, size)], [Port(1, 0, size)], [], 0, size, 1)
    return _tiled(target, program, (source, result), result).kernel(2)


def _row_axis(shape: Shape, strides: list[Shape], sizes: list[int]) -> tuple[int, bool]:
    """The axis down which a tile's rows go, and whether some operand is contiguous that way instead."""
    for each, size in zip(strides, sizes):
        if abs(each[-1]) > size and size in each[:-1]:
            return each.index(size), True
    if shape[-1] * shape[-2] < 64:
        return shape.index(max(shape[:-1])), False
    return len(shape) - 2, False


def _tile(rows: int, columns: int, elements: int, transposes: bool, computes: bool) -> tuple[int, int]:
    if transposes:
        width = min(columns, max(tuning.TRANSPOSED_TILE[1], elements // rows // 16 * 16))
        return min(rows, max(tuning.TRANSPOSED_TILE[0], elements // width // 16 * 16)), width
    alone = computes and columns >= tuning.LONG_ROW
    return 1 if alone else min(rows, max(1, elements // columns)), min(columns, elements)


def _tiled(target: Target, program: Program, layouts: Layouts, result: Layout) -> Step:
    ports = program.inputs + program.outputs
    order = memory_order(result.strides)
    arrays = [layouts[port.source] for port in ports]
    in_bytes = [[stride * x.dtype.itemsize for stride in stretched(x.shape, x.strides, result.ndim)] for x in arrays]
    shape, strides = coalesce(picked(result.shape, order), [picked(each, order) for each in in_bytes])
    if result.size == 1:
        strides = [(port.size,) for port in ports]
    if len(shape) == 1:
        shape, strides = (1, *shape), [(0, *each) for each in strides]
    down, transposes = _row_axis(shape, strides, [x.dtype.itemsize for x in arrays])
    rows, columns, inner = shape[down], shape[-1], (down, len(shape) - 1)

    slot_count = len(ports) + program.temporaries
    fewest, most = tuning.TILE_ELEMENTS
    elements = min(most, max(fewest, tuning.PROGRAM_BYTES // (slot_count * program.widest) // 64 * 64))
    in_place = all(each[-1] == port.size for each, port in zip(strides, ports))
    if in_place and len(program.instructions) <= 1 and columns >= tuning.LONG_ROW:
        elements = max(most, tuning.STREAMED_TILE_ELEMENTS // program.work)
    tile_rows, tile_columns = _tile(rows, columns, elements, transposes, bool(program.instructions))

    described = []
    for port, each in zip(ports, strides):
        direct = each[-1] == port.size and (
            tile_rows == 1 or each[down] == tile_columns * port.size == columns * port.size
        )
        move = None if direct and program.instructions else find(target.isa, f"uint{8 * port.size}", "move")
        described.append({**port._asdict(), "row_stride": each[down], "column_stride": each[-1], "move": move})
    uses_slots = program.instructions and (program.temporaries or any(port["move"] for port in described))
    work = program.work * (2 if transposes else 1)
    # Each task fills the slots of its scalars anew.
    fewest_tiles = max(4, min(64, result.size // (tile_rows * tile_columns * tuning.TASKS_PER_THREAD * target.threads)))
    return target.step(
        ffi.addressof(lib, "sg_run_map"),
        "sg_map",
        result.size * work,
        outer=nest(without(shape, inner), [without(each, inner) for each in strides]),
        rows=rows,
        columns=columns,
        tile_rows=tile_rows,
        tile_columns=tile_columns,
        tiles_per_task=max(
            fewest_tiles if uses_slots else 1, tuning.WORK_PER_TASK // (tile_rows * tile_columns * work)
        ),
        slot_bytes=-(-tile_rows * tile_columns * program.widest // 64) * 64 if uses_slots else 0,
        inputs=len(program.inputs),
        outputs=len(program.outputs),
        temporaries=program.temporaries,
        length=len(program.instructions),
        ports=described,
        program=program.instructions,
    )
