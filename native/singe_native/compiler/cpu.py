"""The planner for kernels of the kernel language on the CPU: each launch is one step."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from singe.core.dtypes import float32
from singe.kernel import ir
from singe.kernel.definition import launch_for
from singe.kernel.expansions import FLOATS
from singe.kernel.launches import Launch, Machine
from singe.settings import features

from .. import tuning
from .._kernels import ffi, lib
from ..steps import Step, Target
from .c import C
from .lanes import Lanes
from .toolchain import library

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel

_FLOATS = {**FLOATS, "normal_cdf": lambda x: None if x.dtype is float32 else FLOATS["normal_cdf"](x)}

# By default a block is one subgroup, whose barriers cost nothing.
MACHINES = {
    isa: Machine(
        "c", subgroup_size=lanes, block=lanes, max_shared_bytes=1 << 24, max_local_bytes=1 << 24, floats=_FLOATS
    )
    for isa, lanes in {"avx512": 16, "avx2": 8, "neon": 4, "plain": 4}.items()
}


class Compiled(NamedTuple):
    library: Any
    fields: dict[str, Any]


class _Step(Step):
    program: ir.Program
    library: Any

    def fail(self, status: int) -> None:
        if status >= lib.SG_FIRST_FAULT:
            raise self.program.error(status - lib.SG_FIRST_FAULT)
        super().fail(status)


_compiled: WeakKeyDictionary[ir.Program, Compiled] = WeakKeyDictionary()


def source(translate: Callable[[Machine], ir.Program]) -> str:
    return Lanes(C(translate(MACHINES.get(features().simd, MACHINES["plain"])))).render()


def _compile(target: Target, program: ir.Program) -> Compiled:
    dialect = C(program)
    loaded = library(Lanes(dialect).render(), target.isa)
    bodies = [target.find(dtype, name) for dtype, name in dialect.bodies]
    run = loaded.load_function(ffi.typeof("sg_blocks"), "run")
    return Compiled(loaded, {"run": run, "bodies": bodies, "memory_bytes": dialect.memory_bytes})


def _instructions(block: ir.Block, known: dict[ir.Value, int]) -> int:
    """Roughly how many a thread runs."""

    def number(value: ir.Value) -> int | None:
        return value.value if isinstance(value, ir.Const) else known.get(value)

    total = len(block)
    for statement in block:
        rounds = tuning.UNKNOWN_ROUNDS if isinstance(statement, (ir.For, ir.While)) else 1
        if isinstance(statement, ir.For):
            start, stop, step = map(number, statement.reads())
            rounds = rounds if stop is None or not step else abs((stop - (start or 0)) // step) + 1
        total += rounds * sum(_instructions(inner, known) for inner in statement.blocks())
    return total


def kernel_of(target: Target, launch: Launch, call: Call) -> Kernel:
    """Serves a call whose operands are the buffers of the launch."""
    program, layouts = launch.program, call.inputs + call.outputs
    if len(layouts) > lib.SG_MAX_OPERANDS:
        raise ValueError(
            f"{call.op.name}: at most {lib.SG_MAX_OPERANDS} operands fit a launch, where outputs count twice"
        )
    compiled = _compiled.get(program) or _compiled.setdefault(program, _compile(target, program))
    instructions = _instructions(program.body, dict(zip(program.sizes, launch.sizes)))
    work = program.threads * instructions // tuning.INSTRUCTIONS_PER_WORK + 1  # of a block
    cleared = [layout.nbytes if place in launch.cleared else 0 for place, layout in enumerate(call.outputs)]
    fields = {
        **compiled.fields,
        "blocks": launch.blocks,
        "blocks_per_task": max(1, tuning.WORK_PER_TASK // work),
        "skipped": launch.skip,
        "operands": len(program.buffers),
        "cleared_bytes": [0] * (len(program.buffers) - len(cleared)) + cleared,
        "sizes": list(launch.sizes),
    }
    work *= launch.blocks
    step = _Step(ffi.addressof(lib, "sg_run_compiled"), "sg_compiled", fields, target.threads_for(work), work)
    step.program, step.library = program, compiled.library
    return step.kernel(len(layouts))


def kernel(target: Target, call: Call) -> Kernel | None:
    if call.attrs[0].kernel.options.interpret:
        return None
    return kernel_of(target, launch_for(call, MACHINES[target.isa]), call)


def rewrite(target: Target, call: Call) -> None:
    return None
