"""Floats times quantized weights, and exact products of bytes. Either may be followed by an epilogue."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from singe.core.dispatch import Call, allocate, apply
from singe.core.dtypes import float32, float64, int8, int32
from singe.core.layout import Layout
from singe.core.strides import coalesce
from singe.core.tensor import Tensor
from singe.ops.fused import UNCHANGED
from singe.quantization.integers import INTEGER_MATMUL, ROLES

from . import tuning
from ._kernels import ffi, lib
from .finishes import Finish, plan_finish
from .gemm import even_piece, pieces, tile_shape
from .steps import Target
from .weights import kept

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors
    from singe.ops.fused import Formula

# From the inputs to the tables and the two factors, which are a step's first operands.
Operands = Callable[["Tensors"], "Tensors"]
_MOST_TABLES = 4


def terms_per_lane(target: Target) -> int:
    return int(ffi.cast("int (*)(void)", target.find(float32, "terms_per_lane"))())


def _step_down(x: Layout) -> int | None:
    """The stride from row to row, if they all have the same."""
    extents, (strides,) = coalesce(x.shape[:-1], [x.strides[:-1]])
    return None if extents[1:] else strides[0]


def _has_bias(call: Call, count: int) -> bool:
    return "bias" in call.attrs[0] if call.op is INTEGER_MATMUL else count > 3 + bool(call.attrs[1])


def _varies(table: Layout | None) -> bool:
    """Whether it is more than one number, however broadcast."""
    return table is not None and table.high - table.low > table.dtype.itemsize


def _misfits(call: Call, count: int) -> list[int]:
    """The inputs that the kernels can read only once they are dense."""
    inputs, tables = call.inputs[:count], range(2, count - _has_bias(call, count))
    fitting = [position for position in tables if not _varies(inputs[position])]
    if call.op is INTEGER_MATMUL:
        fitting += [1] if _step_down(inputs[0]) is None else [0, 1]
    elif len(fitting) < len(tables) or inputs[2].shape[-1] > 1:
        fitting = []
    return [position for position, x in enumerate(inputs) if not x.contiguous and position not in fitting]


def rewrite(target: Target, call: Call) -> Plan | None:
    misfits = _misfits(call, len(call.inputs))
    if not misfits:
        return None
    return lambda inputs: apply(
        call.op, tuple([x.contiguous() if position in misfits else x for position, x in enumerate(inputs)]), call.attrs
    )


def kernel(target: Target, call: Call) -> Kernel | None:
    return plan_finished(target, call, len(call.inputs), UNCHANGED)


def plan_finished(target: Target, call: Call, count: int, epilogue: Formula) -> Kernel | None:
    """The first `count` inputs are the product's, and the others the epilogue's."""
    (result,), has_bias = call.outputs, _has_bias(call, count)
    if result.dtype is float64 or not call.inputs[0].size or _misfits(call, count):
        return None
    if (has_bias and call.inputs[count - 1].size != result.shape[-1]) or (result.dtype is int32 and epilogue[0]):
        return None
    finishing = plan_finish(target, epilogue, result, result.ndim - 1, has_bias, call.inputs[count:])
    planner = _plan_bytes if call.op is INTEGER_MATMUL else _plan_weights
    if finishing is None or finishing[0].operands + _MOST_TABLES > lib.SG_MAX_OPERANDS:
        return None
    planned = planner(target, call, finishing[0])
    if planned is None:
        return None
    others, (run, leading), skipped = finishing[1], planned, count - has_bias - 2
    return lambda inputs, outputs: run(leading(inputs) + others(inputs[skipped:]), outputs)


def _plan_weights(target: Target, call: Call, finish: Finish) -> tuple[Kernel, Operands] | None:
    (x, codes, scales), (bits, has_zero_points) = call.inputs[:3], call.attrs
    (columns, row_bytes), groups, depth = codes.shape, scales.shape[1], x.shape[-1]
    rows, group_size = x.size // depth, row_bytes * 8 // bits // groups
    if bits == 2 or (groups > 1 and group_size * bits % 32):
        return None
    tile_rows, panel, lanes = tile_shape(target, float32)
    work = (rows + 4) * depth * columns // tuning.MULTIPLY_ADDS_PER_WORK
    threads = target.threads_for(work)
    wanted = tuning.TASKS_PER_THREAD * threads if threads > 1 else 1
    streams = rows <= tuning.STREAMED_ROWS
    if streams:
        tasks = max(threads, min(4 * wanted, codes.size // tuning.STREAMED_TASK_BYTES)) if threads > 1 else 1
        cuts = {"columns_per_task": even_piece(columns, pieces(columns, tasks), lanes)}
    else:
        # Each block of rows decodes the weights afresh, so rows are cut only when the panels are too few.
        blocks = max(pieces(rows, tuning.MAX_BLOCK_ROWS), min(threads * panel // columns, rows // tile_rows))
        deepest = tuning.DEPTH_BLOCK_BYTES[target.isa] // float32.itemsize
        cuts = {
            "row_block": even_piece(rows, pieces(rows, blocks), tile_rows),
            "columns_per_task": max(1, pieces(columns, panel) // wanted) * panel,
            "depth_block": even_piece(depth, deepest, 32 // bits * lanes),
        }
    run = target.step(
        target.find(float32, "quantized_dot" if streams else "quantized_product"),
        "sg_quantized_linear",
        work,
        rows=rows,
        depth=depth,
        columns=columns,
        row_bytes=row_bytes,
        group_size=group_size,
        table_row=groups if scales.contiguous else 0,
        bits=bits,
        has_zero_points=has_zero_points,
        finish=finish.fields,
        **cuts,
    ).kernel(2 + finish.operands)
    return run, lambda inputs: (inputs[2], inputs[2 + has_zero_points], inputs[0], inputs[1])


def _byte_matrix(x: Layout, row: int | None, zero_point: Layout | None, scale: Layout | None) -> dict[str, Any]:
    steps = {"zero_step": _varies(zero_point), "scale_step": _varies(scale)}
    kind = {"is_signed": x.dtype is int8, "has_zero_points": zero_point is not None}
    return {"row": row, "column": x.strides[-1], **steps, **kind}


def _plan_bytes(target: Target, call: Call, finish: Finish) -> tuple[Kernel, Operands] | None:
    (a, b), (roles,) = call.inputs[:2], call.attrs
    given, depth, columns = dict(zip(roles, call.inputs[2:])), a.shape[-1], b.shape[-1]
    a_zero, b_zero, a_scale, b_scale = [given.get(role) for role in ROLES[:4]]
    rows, terms, (_, panel, _) = a.size // depth, terms_per_lane(target), tile_shape(target, float32)
    if b.size != depth * columns or any(x and _varies(x) and x.size != rows for x in (a_zero, a_scale)):
        return None
    panels, work = pieces(columns, panel), (rows + 4) * depth * columns // tuning.BYTE_MULTIPLY_ADDS_PER_WORK
    threads, (fewest, most) = target.threads_for(work), tuning.BYTE_BLOCK_ROWS
    # Threads take rows before they take columns, so that each finds in its own cache what it wrote in the last op.
    blocks = max(pieces(rows, most), min(threads, rows // fewest))
    blocks = pieces(blocks, threads) * threads if blocks > threads else blocks
    fields = {
        "rows": rows,
        "depth": depth,
        "columns": columns,
        "row_block": pieces(rows, blocks),
        "panels_per_task": pieces(panels, pieces(tuning.TASKS_PER_THREAD * threads if threads > 1 else 1, blocks)),
        "terms": terms,
        "is_scaled": a_scale is not None,
        "a": _byte_matrix(a, _step_down(a), a_zero, a_scale),
        "b": _byte_matrix(b, b.strides[-2], b_zero, b_scale),
        "finish": finish.fields,
    }
    pack = target.step(target.find(float32, "pack_bytes"), "sg_integer_product", b.size, **fields).kernel(2)
    step = target.step(target.find(float32, "integer_product"), "sg_integer_product", work, **fields)

    def packed(b: Tensor) -> Tensor:
        words = allocate(b.layout.result((panels, pieces(depth, terms) + 1, panel), int32))
        pack((b,), (words,))
        return words

    weight = kept(packed, repr(("byte panels", target.isa, terms, b.shape, b.strides)))
    i, j, k, m = [2 + roles.index(role) if role in roles else 0 for role in ROLES[:4]]
    return step.kernel(4 + finish.operands), lambda x: (x[i], x[j], x[k], x[m], x[0], weight(x[1]))
