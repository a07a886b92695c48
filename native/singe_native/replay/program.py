"""A compiled graph on the CPU: its stages as C's tables, and the calls that run them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from singe.core.storage import Storage
from singe.core.tensor import Tensor
from singe.graph.ir import Graph
from singe.graph.programs import Places

from .. import interrupts, tuning
from .._kernels import ffi, lib
from ..memory import REUSES_MEMORY, NativeStorage, pin_storage, small_array
from .staged import Bases, StagedProgram
from .stages import ALIGNMENT, Block, Chooser, stages_of
from .tape import Noted, Stage, Virtual

if TYPE_CHECKING:
    from ..cpu import NativeCPU


_LOWERED: Any = ()


def _work(stage: Stage) -> int:
    steps, times = (stage.blocks.usual.steps, stage.blocks.count) if stage.blocks else (stage.steps or (), 1)
    return int(times * sum(each.step.work for each in steps))


class CpuProgram(StagedProgram):
    def __init__(self, graph: Graph, backend: NativeCPU, chooser: Chooser) -> None:
        self.backend, self.chooser = backend, chooser
        super().__init__(graph, backend, ALIGNMENT, REUSES_MEMORY)
        self.is_long = sum(map(_work, self.stages)) >= tuning.WATCHED_WORK
        self._tables: list[Any] = []
        self.table = ffi.new("sg_stage[]", [self._described(stage) for stage in self.stages])
        for stage in self.stages:  # which has half the objects that the collector would scan, again and again
            stage.steps, stage.storages = None if stage.steps is None else _LOWERED, _LOWERED
        if len(graph.outputs) == 1:
            self.shortcut = self._small_shortcut() or (lambda inputs: self.run(inputs)[0])

    def find_stages(self, places: Places) -> list[Stage]:
        return stages_of(self.graph, places, self.backend, self.chooser)

    def replay(self, first: int, end: int, bases: Bases) -> int:
        addresses = [storage.pointer or pin_storage(storage) for storage, _ in bases]
        poll, offsets = interrupts.poll() if self.is_long else ffi.NULL, [offset for _, offset in bases]
        reached: int = lib.sg_replay(poll, self.table, first, end, len(bases), addresses, offsets)
        if reached < first:
            raise interrupts.cause()
        return reached

    def _place(self, storage: Storage, offset: int, per_block: int = 0) -> tuple[int, int, int]:
        if storage in self.places:
            base, distance = self.places[storage]
            return lib.SG_ARENA + base, distance + offset, per_block
        storage = self.lasting.get(storage, storage)
        return lib.SG_ABSOLUTE, int(ffi.cast("intptr_t", storage.pointer or pin_storage(storage))) + offset, per_block

    def _calls(self, steps: list[Noted], place: Callable[[Storage, int], tuple[int, int, int]]) -> Any:
        places = [ffi.new("sg_place[]", [place(x.storage, x.offset) for x in each.operands]) for each in steps]
        fields = [(each.step.address, len(table), table, each.step.may_stop) for each, table in zip(steps, places)]
        calls = ffi.new("sg_call[]", fields)
        self._tables += [calls, *places, *[each.step for each in steps]]
        self._tables += [x.storage for each in steps for x in each.operands]
        return calls

    def _block_calls(self, block: Block, rows: int) -> Any:
        def place(storage: Storage, offset: int) -> tuple[int, int, int]:
            if storage in block.own:
                return lib.SG_BLOCK, block.own[storage] + offset, 0
            whole, start, row_bytes = block.within.get(storage, (storage, 0, 0))
            return self._place(whole, start + offset, rows * row_bytes)

        return self._calls(block.steps, place)

    def _described(self, stage: Stage) -> tuple[Any, ...]:
        blocks, steps = stage.blocks, stage.steps or []
        if blocks is None:
            return 1, 0, 1, len(steps), 0, self._calls(steps, self._place), ffi.NULL
        usual, last = blocks.usual, blocks.last
        sizes = blocks.count, max(usual.nbytes, last.nbytes, 1), self.backend.target.threads
        calls = [self._block_calls(each, blocks.rows) for each in (usual, last)]
        return *sizes, len(usual.steps), len(last.steps), *calls

    def _small_shortcut(self) -> Callable[[Sequence[Tensor]], Tensor | None] | None:
        """For a tiny model this function is most of the cost, so it calls no other."""
        (output,), count = self.outputs, len(self.stages)
        is_small = self.arena_bytes <= lib.SG_STACK_ARENA_BYTES and self.stops == [count]
        if not is_small or self.is_long or len(self.graph.inputs) != 1 or len(self.allocators) != 1:
            return None
        assert isinstance(output.storage, Virtual)
        table, layout, offset, nbytes = self.table, output.layout, output.offset, output.storage.nbytes
        new, blank, replay, allocate = ffi.new, object.__new__, lib.sg_replay_small, self.allocators[0]
        array = small_array(nbytes)

        def shortcut(inputs: Sequence[Tensor]) -> Tensor | None:
            x, out = inputs[0], blank(Tensor)
            if array:
                out.storage = storage = NativeStorage()
                storage.pointer = pointer = new(array)
            else:
                out.storage = allocate()
                pointer = out.storage.pointer
            out.layout = layout
            out.offset = offset
            out.base = None
            reached = replay(table, count, x.storage.pointer or pin_storage(x.storage), x.offset, pointer)
            return out if reached == count else None

        return shortcut
