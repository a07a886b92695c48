"""Numbers that reach a kernel among the parameters of its launch, and not through memory."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from singe.core.dtypes import FLOAT, dtype_named, int64, widened
from singe.kernel import ir

if TYPE_CHECKING:
    from singe.kernel.launches import Launch


class Size(int):
    """As an argument of `Target.launch`: a run-time number, so that another value needs no other program."""


def passing(launch: Launch, words: Mapping[int, int]) -> Launch:
    """The launch without the buffers at these places, which had no axes. Their values are its first sizes.

    A word is an int64: the value of an integer, or the bits of a float, of which a half is first widened.
    """
    if not words:
        return launch
    return launch._replace(program=_passing(launch.program, tuple(words)), sizes=(*words.values(), *launch.sizes))


@lru_cache(maxsize=1024)
def _passing(program: ir.Program, places: tuple[int, ...]) -> ir.Program:
    start: ir.Block = []
    words, values = [], {}
    for memory in [program.buffers[place] for place in places]:
        dtype, value = widened(memory.dtype), ir.Var(f"word_{memory.name}", int64)
        words.append(value)
        whole = dtype_named(f"int{8 * dtype.itemsize}") if dtype.kind == FLOAT else dtype
        for op, result in (("cast", whole), ("bitcast", dtype)):
            if result is not value.dtype:
                value, given = ir.Var(f"{op}_{memory.name}", result), value
                start.append(ir.Compute(value, op, (given,)))
        values[memory] = value
    buffers = [memory for memory in program.buffers if memory not in values]
    body = start + [_unloaded(statement, values) for statement in program.body]
    return replace(program, buffers=buffers, sizes=words + program.sizes, body=body)


def _unloaded(statement: Any, values: dict[ir.Memory, ir.Var]) -> Any:
    if isinstance(statement, ir.Load) and statement.place.memory in values:
        return ir.Declare(statement.results[0], values[statement.place.memory])
    if not statement.blocks():
        return statement
    parts = {each.name: getattr(statement, each.name) for each in fields(statement)}
    blocks = {name: part for name, part in parts.items() if any(part is block for block in statement.blocks())}
    return replace(statement, **{name: [_unloaded(each, values) for each in block] for name, block in blocks.items()})
