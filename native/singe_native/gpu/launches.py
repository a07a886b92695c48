"""From the kernel language's launches to functions that queue them."""

from __future__ import annotations

from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from .coarsening import coarsened, coarsening
from .runtime import Fault, Runtime
from .watching import watchable

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from singe.core.tensor import Tensor
    from singe.kernel import launches
    from singe.kernel.ir import Program

    from .runtime import Launch


class _Compiled(NamedTuple):
    forms: dict[bool, Any]  # the runtime's kernels, by whether they are coarsened
    coarsening: int
    first_fault: int
    faults: list[Fault]  # the runtime knows them for as long as they are kept


class Launcher:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._compiled: WeakKeyDictionary[Program, _Compiled] = WeakKeyDictionary()
        self._fault_numbers = count(1)

    def prepare(self, launch: launches.Launch) -> Launch:
        """A function of the program's buffers."""
        runtime, program, blocks, sizes = self._runtime, launch.program, launch.blocks, launch.sizes
        if not blocks:
            return lambda tensors, numbers=(): None  # type: ignore[misc]
        if blocks >= 2**31:
            raise ValueError(f"a launch on {runtime.name} has fewer than 2**31 blocks, not {blocks}")
        compiled = self._known(program)
        factor = compiled.coarsening
        coarse = factor > 1 and blocks * program.threads >= factor * runtime.limits.threads
        if coarse not in compiled.forms:
            compiled.forms[coarse] = runtime.load(coarsened(program, factor) if coarse else program)
        if coarse:
            blocks, sizes = -(-blocks // factor), (*sizes, blocks)
        run: Any = runtime.launcher(compiled.forms[coarse], blocks, (compiled.first_fault, *sizes))
        run.faults = compiled.faults
        return watchable(runtime, run)

    def foreign(self, function: Callable[[Sequence[Tensor]], None]) -> Launch:
        """A library's call as a launch. It only queues work, and touches no memory but that of the tensors."""
        runtime = self._runtime

        def run(tensors: Sequence[Tensor]) -> None:
            with runtime.lock:
                function(tensors)
                if runtime.recorded is not None:
                    runtime.recorded.append((function, [x.storage for x in tensors]))

        return watchable(runtime, run)

    def _known(self, program: Program) -> _Compiled:
        with self._runtime.lock:
            if program not in self._compiled:
                faults = {next(self._fault_numbers): Fault(*fault) for fault in program.faults}
                self._runtime.faults.update(faults)
                self._compiled[program] = _Compiled({}, coarsening(program), min(faults, default=0), [*faults.values()])
            return self._compiled[program]
