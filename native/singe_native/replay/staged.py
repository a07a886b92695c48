"""A graph as stages over planned memory: all that replaying has in common, whatever runs the steps."""

from __future__ import annotations

from collections.abc import Sequence

from singe.core.backend import Backend
from singe.core.storage import Storage
from singe.core.tensor import Tensor, wrap
from singe.graph.ir import Graph
from singe.graph.programs import Places, Program

from .arena import arenas_of, lay_out
from .tape import Stage, Virtual

Bases = list[tuple[Storage, int]]  # the arena, the inputs and the outputs' memory, each with an offset


class StagedProgram(Program):
    """Every storage is either at some distance from one of a call's bases, or is lasting memory that stays put."""

    def __init__(self, graph: Graph, backend: Backend, alignment: int, shares_arena: bool = True) -> None:
        """Without `shares_arena`, each temporary is allocated by itself, so that a sanitizer knows its bounds."""
        super().__init__(graph)
        given = [Virtual(0) for _ in graph.inputs]
        held = {buffer: Virtual(0) for buffer in graph.held}
        self.lasting: dict[Storage, Storage] = {held[buffer]: storage for buffer, storage in graph.held.items()}
        places = Places(dict(held))
        places.bind(graph.inputs, [wrap(storage, x.layout) for storage, x in zip(given, graph.inputs)])
        self.stages = self.find_stages(places)

        outputs, external = places.find(graph.outputs), {*given, *self.lasting}
        results = [
            *dict.fromkeys(x.storage for x in outputs if isinstance(x.storage, Virtual) and x.storage not in external)
        ]
        external.update(results)
        uses = [[each for each in stage.storages - external if isinstance(each, Virtual)] for stage in self.stages]
        if not shares_arena:
            results, uses = results + list(dict.fromkeys(each for used in uses for each in used)), []
        offsets, self.arena_bytes = lay_out(uses, alignment)
        self.places = {storage: (0, offset) for storage, offset in offsets.items()}
        self.places.update({storage: (base, 0) for base, storage in enumerate([*given, *results], 1)})
        self.outputs = outputs
        self.arenas = arenas_of(backend, self.arena_bytes)
        self.allocators = [backend.allocator(storage.nbytes) for storage in results]

        written = {x.storage for node in graph.nodes if node.writes for x in node.outputs}
        self.written = [storage for buffer, storage in graph.held.items() if buffer in written]
        self.written_inputs = [index for index, x in enumerate(graph.inputs) if x.storage in written]
        self.stops = [index for index, stage in enumerate(self.stages) if stage.steps is None] + [len(self.stages)]

    def find_stages(self, places: Places) -> list[Stage]:
        raise NotImplementedError

    def replay(self, first: int, end: int, bases: Bases) -> int:
        """Run the steps of the stages from `first` up to `end`, and return the first that failed, or `end`."""
        raise NotImplementedError

    def run(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        arena, at = self.arenas.take(), 0
        bases = [(arena, 0), *[(x.storage, x.offset) for x in inputs], *[(make(), 0) for make in self.allocators]]
        try:
            for stop in self.stops:
                while at <= stop:
                    at = self.replay(at, stop, bases) if at < stop else at
                    if at < len(self.stages):
                        self._run_on_host(self.stages[at], bases)
                    at += 1
            self._count_writes(inputs)
        except BaseException:  # not `finally`, since Ctrl-C can also land in the counting
            self._count_writes(inputs)
            raise
        finally:
            self.arenas.idle.append(arena)
        return [self._found(x, bases) for x in self.outputs]

    def _count_writes(self, inputs: Sequence[Tensor]) -> None:
        for storage in self.written:
            storage.count_write()
        for index in self.written_inputs:
            inputs[index].storage.count_write()

    def _found(self, x: Tensor, bases: Bases) -> Tensor:
        storage, offset = self._resolved(x.storage, bases)
        return wrap(storage, x.layout, x.offset + offset)

    def _resolved(self, storage: Storage, bases: Bases) -> tuple[Storage, int]:
        place = self.places.get(storage)
        if place is None:
            return self.lasting.get(storage, storage), 0
        storage, offset = bases[place[0]]
        return storage, offset + place[1]

    def _run_on_host(self, stage: Stage, bases: Bases) -> None:
        """This also gives a failed step its eager outcome: the op's own error, or its fall-back."""
        places = Places({})
        for buffer, (storage, shift) in stage.given.items():
            storage, offset = self._resolved(storage, bases)
            storage.derived = storage.derived if storage not in self.written else None
            places.places[buffer] = storage, offset + shift
        for node in stage.nodes:
            places.run(node)
        for value, place in stage.made:
            self._found(place, bases).copy_(places.find([value])[0])
