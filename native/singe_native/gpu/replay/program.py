"""A compiled graph on a GPU: its launches are recorded once, and replayed as one.

A recording holds addresses, but a call's inputs and results are somewhere else each time. So one launch copies the
small inputs into the arena, and another copies the small results out. What is large, or written to, stays where it
is, and the launches that touch it are made afresh between recordings.

Calls take turns at the device's queue, which runs them in order, so they can all use the same arena.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby, starmap
from typing import TYPE_CHECKING, Any

from singe.core.tensor import Tensor, wrap
from singe.graph.ir import Graph, Node
from singe.graph.programs import Places, Program, interpret
from singe.graph.rewriting import rewrite

from ...replay.arena import Arenas
from ...replay.staged import Bases, StagedProgram
from ...replay.tape import Noted, Stage, Tape, Virtual
from ..tuning import (
    DEVICE_BLOCK_BYTES,
    GPU_DECISION_SECONDS,
    LEAST_RECORDED_LAUNCHES,
    LINGERING_STAGES,
    MOST_RELOCATED_BYTES,
)
from . import fusing
from .branches import Access, prerequisites
from .copying import copies, words

if TYPE_CHECKING:
    from typing import TypeGuard

    from singe.graph.compiling import Options

    from ...replay.stages import Chooser
    from ..backend import GpuBackend

Piece = Callable[[Bases], None]

_VECTOR_BYTES = 16  # planners choose kernels by an offset's remainder, and no element is wider


def program_for(graph: Graph, backend: GpuBackend, options: Options) -> Program | None:
    """None if there is no room for the arena. One op at a time needs no such large block."""
    if not graph.nodes:
        return None
    rewrite(graph, fusing.RULES)
    try:
        if options.tuning_seconds is None:
            return GpuProgram(graph, backend, lambda nodes: None)
        from ...replay.autotuning import Bench, Search

        runtime = backend.runtime
        bench = Bench(
            lambda graph, chooser: GpuProgram(graph, backend, chooser),
            runtime.seconds,
            runtime.description,
            GPU_DECISION_SECONDS,
        )
        return bench.program(graph, Search(bench, options).choices)
    except MemoryError:
        return None


def _is_small(storage: object) -> TypeGuard[Virtual]:
    return isinstance(storage, Virtual) and 0 < storage.nbytes <= MOST_RELOCATED_BYTES


class GpuProgram(StagedProgram):
    def __init__(self, graph: Graph, backend: GpuBackend, chooser: Chooser) -> None:
        self.backend, self.runtime, self.chooser = backend, backend.runtime, chooser
        self.device = graph.nodes[0].outputs[0].device
        # Real numbers are still on the host when they arrive, and go to the device together.
        numbers = graph.inputs[len(graph.inputs) - graph.numbers :]
        self.count = 0 if any(x.dtype.is_complex for x in numbers) else len(numbers)
        self.first_number = len(graph.inputs) - self.count
        self.numbers = backend.allocator(self.count * _VECTOR_BYTES)()
        self.unmoved = list(range(self.first_number))  # the inputs that are used where they are
        super().__init__(graph, backend, DEVICE_BLOCK_BYTES)
        with self.runtime.lock:
            self.arena = arena = self.arenas.take()
            self.arenas.idle.append(arena)
        # Recordings hold its address, so a call must get no other, whatever became of the call before.
        # The common arenas are kept alive, for the next program of this size to share.
        self.common_arenas, self.arenas = self.arenas, Arenas(lambda: arena)
        starts = [0, *[stop + 1 for stop in self.stops]]
        self.pieces = {start: self._pieces(self.stages[start:stop]) for start, stop in zip(starts, self.stops)}
        if len(graph.outputs) == 1:
            self.shortcut = lambda inputs: self.run(inputs)[0]

    def find_stages(self, places: Places) -> list[Stage]:
        graph = self.graph
        block = Virtual(0)
        self.lasting[block] = self.numbers
        for index, x in enumerate(graph.inputs[self.first_number :]):
            places.bind([x], [wrap(block, x.layout, index * _VECTOR_BYTES)])
        if len(graph.nodes) < LEAST_RECORDED_LAUNCHES:
            return self._noted(places)

        read = {x.storage for node in graph.nodes for x in node.inputs}
        written = {x.storage for node in graph.nodes if node.writes for x in node.outputs}
        values = [x for x in graph.inputs[: self.first_number] if x.storage in read and x.storage not in written]
        values = [x for x in values if not x.layout.low and 0 < x.layout.high <= MOST_RELOCATED_BYTES]
        moved = {x.storage for x in values}
        self.unmoved = [index for index in self.unmoved if graph.inputs[index].storage not in moved]
        given, inside = places.find(values), [wrap(Virtual(x.layout.high), x.layout) for x in values]
        places.bind(values, inside)
        stages = [self._copying(given, inside), *self._noted(places)]
        places.bind(values, given)  # for results that are views of them
        return [*stages, self._leaving(places)]

    def _noted(self, places: Places) -> list[Stage]:
        usual = Tape(self.device, self.backend, {})
        stages = [(self._tuned(node) or usual).stage(node, places) for node in self.graph.nodes]
        # A temporary's place is left free for a while, or whatever took it next would have to wait for its readers.
        small = [{each for each in stage.storages if _is_small(each)} for stage in stages if self.runtime.has_branches]
        for at, storages in enumerate(small):
            stages[min(at + LINGERING_STAGES, len(stages) - 1)].storages |= storages
        return stages

    def _tuned(self, node: Node) -> Tape | None:
        choose = self.chooser([node])
        if choose is None:
            return None
        variant: Any = copy.copy(self.backend)
        variant.target = copy.copy(variant.target)
        variant.target.choose = choose
        return Tape(self.device, variant, {})

    def _leaving(self, places: Places) -> Stage:
        outside: dict[Virtual, Virtual] = {}
        for buffer in dict.fromkeys(x.storage for x in self.graph.outputs if x.storage not in self.graph.external):
            storage, shift = places.places.get(buffer, (None, 0))
            if _is_small(storage):
                places.places[buffer] = outside.setdefault(storage, Virtual(storage.nbytes)), shift
        return self._copying(*[list(map(self._whole, side)) for side in (outside, outside.values())])

    def _whole(self, storage: Virtual) -> Tensor:
        return wrap(storage, words(storage.nbytes, self.device))

    def _copying(self, sources: Sequence[Tensor], targets: Sequence[Tensor]) -> Stage:
        return Stage([], {}, [], copies(self.backend.target, sources, targets))

    def _pieces(self, stages: list[Stage]) -> list[Piece]:
        steps, pieces = [(stage, each) for stage in stages for each in stage.steps or ()], []
        for is_fixed, group in groupby(steps, lambda step: not any(map(self._base, step[1].operands))):
            run = list(group)
            is_worth_it = is_fixed and len(run) >= LEAST_RECORDED_LAUNCHES
            pieces += [self._recorded(run)] if is_worth_it else [self._launch(noted) for _, noted in run]
        return pieces

    def _base(self, x: Tensor) -> int:
        return self.places.get(x.storage, (0, 0))[0]

    def _launch(self, noted: Noted) -> Piece:
        step, operands = noted.step, noted.operands
        fixed = [x if self._base(x) else self._found(x, [(self.arena, 0)]) for x in operands]
        moving = [(at, self._base(x), x.layout, x.offset) for at, x in enumerate(operands) if self._base(x)]

        def launch(bases: Bases) -> None:
            tensors = fixed.copy()
            for at, base, layout, offset in moving:
                storage, shift = bases[base]
                tensors[at] = wrap(storage, layout, offset + shift)
            step(tensors)

        return launch

    def _recorded(self, steps: list[tuple[Stage, Noted]]) -> Piece:
        for x in [x for _, noted in steps for x in noted.operands if not isinstance(x.storage, Virtual)]:
            x.storage.pointer  # noqa: B018 (a number gets its memory now, or each replay would fill it again)

        def run() -> None:
            marks: list[object] = []
            for (_, noted), needed in zip(steps, prerequisites(starmap(self._accesses, steps))):
                marks.append(self.runtime.branch(partial(self._launch(noted), []), [marks[each] for each in needed]))

        replay = self.runtime.record(run)
        return lambda bases: replay()

    def _accesses(self, stage: Stage, noted: Noted) -> list[Access]:
        """A launch is taken to write to all but constants, and what its node only reads."""
        (node,), accesses = stage.nodes, []
        read, written = [
            {stage.given[x.storage][0] for x in side if x.storage in stage.given}
            for side in (node.inputs, node.outputs)
        ]
        for storage in {x.storage for x in noted.operands}:
            writes = storage in written or storage not in read
            if storage in self.lasting:  # two that other libraries share may be the same memory
                accesses.append(Access(self.lasting[storage].shared or self.lasting[storage], 0, 1, writes))
            elif isinstance(storage, Virtual):
                start = self.places[storage][1]
                accesses.append(Access(self.arena, start, start + storage.nbytes, writes))
        return accesses

    def replay(self, first: int, end: int, bases: Bases) -> int:
        for piece in self.pieces[first]:
            piece(bases)
        return end

    def run(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        for index in self.unmoved:
            if inputs[index].offset % _VECTOR_BYTES:
                return interpret(self.graph, inputs)
        runtime = self.runtime
        with runtime.lock:
            if self.count:
                data = [x.storage.data.ljust(_VECTOR_BYTES) for x in inputs[self.first_number :]]  # type: ignore[attr-defined]
                runtime.write(self.numbers.pointer, memoryview(b"".join(data)))
            outputs = super().run(inputs)
            runtime.submit()
        return outputs
