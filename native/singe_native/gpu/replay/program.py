"""A compiled graph on a GPU: its launches are recorded once, and replayed as one.

A recording holds addresses, but a call's inputs and results are somewhere else each time. So one launch copies the
small inputs into the arena, and another copies the small results out. What is large, or written to, stays where it
is, and the launches that touch it are made afresh between recordings.

Calls take turns at the device's queue, which runs them in order, so they can all use the same arena.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from singe.core.tensor import Tensor, wrap
from singe.graph.ir import Graph
from singe.graph.programs import Places, interpret
from singe.graph.rewriting import rewrite

from ...replay.staged import Bases, StagedProgram
from ...replay.tape import Noted, Stage, Tape, Virtual
from ...tuning import DEVICE_BLOCK_BYTES, LEAST_RECORDED_LAUNCHES, MOST_RELOCATED_BYTES
from . import fusing
from .copying import copies, words

if TYPE_CHECKING:
    from ..backend import GpuBackend

_VECTOR_BYTES = 16  # planners choose kernels by an offset's remainder, and no element is wider


def program_for(graph: Graph, backend: GpuBackend) -> GpuProgram | None:
    """None if there is no room for the arena. One op at a time needs no such large block."""
    rewrite(graph, fusing.RULES)
    try:
        return GpuProgram(graph, backend)
    except MemoryError:
        return None


class GpuProgram(StagedProgram):
    def __init__(self, graph: Graph, backend: GpuBackend) -> None:
        self.backend, self.runtime = backend, backend.runtime
        self.first_number = len(graph.inputs) - graph.numbers
        self.numbers = backend.allocator(graph.numbers * _VECTOR_BYTES)()
        self.unmoved = list(range(self.first_number))  # the inputs that are used where they are
        super().__init__(graph, backend, DEVICE_BLOCK_BYTES)
        with self.runtime.lock:
            self.arena = self.arenas.take()
            self.arenas.idle.append(self.arena)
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
        if not self.graph.nodes:
            return []
        tape = Tape(self.graph.nodes[0].outputs[0].device, self.backend, {})
        return [tape.stage(node, places) for node in self.graph.nodes]

    def _leaving(self, places: Places) -> Stage:
        outside: dict[Virtual, Virtual] = {}
        for buffer in dict.fromkeys(x.storage for x in self.graph.outputs if x.storage not in self.graph.external):
            storage, shift = places.places.get(buffer, (None, 0))
            if isinstance(storage, Virtual) and 0 < storage.nbytes <= MOST_RELOCATED_BYTES:
                places.places[buffer] = outside.setdefault(storage, Virtual(storage.nbytes)), shift
        return self._copying(*[list(map(self._whole, side)) for side in (outside, outside.values())])

    def _whole(self, storage: Virtual) -> Tensor:
        return wrap(storage, words(storage.nbytes, self.graph.nodes[0].outputs[0].device))

    def _copying(self, sources: Sequence[Tensor], targets: Sequence[Tensor]) -> Stage:
        return Stage([], {}, [], copies(self.backend.target, sources, targets))

    def _pieces(self, stages: list[Stage]) -> list[Callable[[Bases], None]]:
        pieces = []
        for is_fixed, group in groupby([each for stage in stages for each in stage.steps or ()], self._is_fixed):
            steps = list(group)
            launches = list(map(self._launch, steps))
            pieces += [self._recorded(launches)] if is_fixed and steps[LEAST_RECORDED_LAUNCHES - 1 :] else launches
        return pieces

    def _base(self, x: Tensor) -> int:
        return self.places.get(x.storage, (0, 0))[0]

    def _is_fixed(self, noted: Noted) -> bool:
        return not any(map(self._base, noted.operands))

    def _launch(self, noted: Noted) -> Callable[[Bases], None]:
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

    def _recorded(self, launches: list[Callable[[Bases], None]]) -> Callable[[Bases], None]:
        replay = self.runtime.record(lambda: [launch([]) for launch in launches])
        return lambda bases: replay()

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
            if self.graph.numbers:
                data = [x.storage.data.ljust(_VECTOR_BYTES) for x in inputs[self.first_number :]]  # type: ignore[attr-defined]
                runtime.write(self.numbers.pointer, memoryview(b"".join(data)))
            outputs = super().run(inputs)
            runtime.submit()
        return outputs
