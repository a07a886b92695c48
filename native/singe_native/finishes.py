"""Epilogues of products: the steps that are done in registers, and a program for the rest."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from singe.core.layout import Layout
from singe.core.strides import coalesce, stretched, without
from singe.ops.fused import FUSED

from ._kernels import lib
from .programs import Program, program_for
from .steps import Target, find

if TYPE_CHECKING:
    from singe.core.dispatch import Layouts, Tensors
    from singe.ops.fused import Formula

_BIAS = 2  # its place among a step's operands. The epilogue's own inputs follow it.


class Finish(NamedTuple):
    fields: dict[str, Any]  # of an `sg_finish`
    operands: int  # of the whole step


UNFINISHED = Finish({"result": _BIAS + 1}, _BIAS + 2)
BIASED = Finish({**UNFINISHED.fields, "has_bias": True}, UNFINISHED.operands)


def _as_matrix(x: Layout, result: Layout, axis: int) -> tuple[int, int] | None:
    """The strides of `x` down and across the result, whose columns run along `axis`. None if it needs more."""
    strides = stretched(x.shape, x.strides, result.ndim)
    shape, (down,) = coalesce(without(result.shape, (axis,)), [without(strides, (axis,))])
    if len(shape) > 1:
        return None
    return down[0] if shape[0] > 1 else 0, strides[axis] if result.shape[axis] > 1 else 1


def _in_registers(epilogue: Formula, roles: list[set[str]], taken: dict[str, Any]) -> Formula:
    """Moves the leading steps that the registers can do into `taken`, and returns the others.

    `roles` says which of "bias" and "residual" each input of the formula could be.
    """
    (steps, (result,)), value, done = epilogue, 0, 0
    for op, attrs, operands, _ in steps:
        if value not in operands or value == result or any(value in later[2] for later in steps[done + 1 :]):
            break
        other = sum(operands) - value
        free = roles[other] - set(taken) if op.name == "add" and other < len(roles) else set()
        if op.name == "relu_backward" and operands[0] != value and other < len(roles):
            free = roles[other] & {"residual"} - set(taken)
        if taken.keys() & {"clamp", "gate"} or not (free or op.name in ("relu", "hardtanh")):
            break
        taken[min(free, default="clamp")] = other if free else attrs or (0, math.inf)
        if op.name == "relu_backward":
            taken["gate"] = True
        value, done = len(roles) + done, done + 1

    def renumbered(index: int) -> int:
        return 0 if index == value else index - done if index > value and done else index

    rest = [(op, attrs, tuple(map(renumbered, operands)), dtype) for op, attrs, operands, dtype in steps[done:]]
    return tuple(rest), (renumbered(result),)


def _program_fields(target: Target, program: Program, arrays: Layouts, axis: int) -> dict[str, Any] | None:
    """`arrays` are the program's operands. The first and the last are both the result."""
    ports = []
    for port in program.inputs + program.outputs:
        x = arrays[port.source]
        strides = _as_matrix(x, arrays[0], axis)
        if strides is None:
            return None
        place = {
            "source": _BIAS + (port.source or len(arrays) - 1),
            "move": find(target.isa, f"uint{8 * port.size}", "move"),
        }
        in_bytes = {"row_stride": strides[0] * x.dtype.itemsize, "column_stride": strides[1] * x.dtype.itemsize}
        ports.append(port._asdict() | place | in_bytes)
    return {
        "columns": arrays[0].shape[axis],
        "inputs": len(program.inputs),
        "temporaries": program.temporaries,
        "widest": program.widest,
        "length": len(program.instructions),
        "ports": ports,
        "program": program.instructions,
    }


def plan_finish(
    target: Target, epilogue: Formula, result: Layout, axis: int, has_bias: bool, extras: Layouts
) -> tuple[Finish, Callable[[Tensors], Tensors]] | None:
    """A finish, and a function that picks its operands from the inputs of a "finished" op."""
    places = {"bias": (0, 1), "residual": _as_matrix(result, result, axis)}
    roles = [
        {role for role, strides in places.items() if x.dtype is result.dtype and _as_matrix(x, result, axis) == strides}
        for x in extras
    ]
    taken: dict[str, Any] = {"bias": 0} if has_bias else {}
    rest = _in_registers(epilogue, [set(), *roles], taken)
    fields = {"has_bias": "bias" in taken, "residual": _BIAS + taken["residual"] if "residual" in taken else 0}
    fields["gates"] = "gate" in taken
    if "clamp" in taken:
        fields |= {"clamps": True, "low": taken["clamp"][0], "high": taken["clamp"][1]}

    constants: Tensors = ()
    if rest[1] != (0,):
        program = program_for(target.isa, FUSED, (rest,), tuple([x.dtype for x in (result, *extras)]), (result.dtype,))
        constants = program.constants if program else ()
        arrays = (result, *extras, *[x.layout for x in constants], result)
        described = program and _program_fields(target, program, arrays, axis)
        if not described:
            return None
        fields |= described
    last, first_extra = _BIAS + len(extras) + len(constants) + 1, _BIAS + has_bias
    if last >= lib.SG_MAX_OPERANDS:
        return None
    bias = first_extra - 1 + taken.get("bias", 0)  # without one, the right factor stands in its place
    finish = Finish(fields | {"result": last}, last + 1)
    return finish, lambda inputs: (inputs[bias], *inputs[first_extra:], *constants)
