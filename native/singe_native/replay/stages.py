"""From a graph to its stages on the CPU."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from singe.core.backend import CPU
from singe.core.storage import Storage
from singe.core.tensor import Tensor, wrap
from singe.graph.ir import Buffer, Graph, Node
from singe.graph.programs import Places

from ..steps import Target
from .arena import lay_out
from .rows import Run, row_bytes, runs
from .tape import Noted, Stage, Tape, Virtual

if TYPE_CHECKING:
    from ..cpu import NativeCPU

ALIGNMENT = 64

Choose = Callable[[str, Sequence[Any], bool], Any]  # as `Target.choose`
Chooser = Callable[[list[Node]], "Choose | None"]  # for the nodes of one stage; None takes the defaults


@dataclass
class Block:
    """The steps for some rows. Each operand lies either in the block's own memory, or within one of the stage's."""

    steps: list[Noted]
    own: dict[Storage, int]
    nbytes: int
    within: dict[Storage, tuple[Storage, int, int]]  # at an offset, which grows by so many bytes for each row


@dataclass
class Blocks:
    count: int
    rows: int
    usual: Block
    last: Block


class _Choosing(Target):
    def __init__(self, isa: str, threads: int, choose: Choose) -> None:
        super().__init__(isa, threads)
        self._choose = choose

    def choose(self, key: str, candidates: Sequence[Any], rounds: bool = False) -> Any:
        return self._choose(key, candidates, rounds)


def _tape(backend: NativeCPU, threads: int, choose: Choose | None) -> Tape:
    isa, variant = backend.target.isa, copy.copy(backend)
    variant.target = _Choosing(isa, threads, choose) if choose else Target(isa, threads)
    return Tape(CPU, variant, {} if choose else backend.noted_plans.setdefault(threads, {}))


def stages_of(graph: Graph, places: Places, backend: NativeCPU, chooser: Chooser) -> list[Stage]:
    threads = backend.target.threads
    last_reader = {x.storage: node for node in graph.nodes for x in node.operands}
    escaping, usual = {x.storage for x in graph.outputs}, _tape(backend, threads, None)
    stages = []
    for each in runs(graph.nodes):
        nodes = [member.node for member in each.members] if isinstance(each, Run) else [each]
        if isinstance(each, Run):
            sizes, choose = each.block_sizes(threads), chooser(nodes)
            rows = choose("block rows", sizes, False) if choose else sizes[0]
            own = set(nodes)
            wanted = [x for x in each.made.values() if x.storage in escaping or last_reader.get(x.storage) not in own]
            stage = rows and _in_blocks(each, rows, wanted, places, _tape(backend, 1, None))
            if stage:
                stages.append(stage)
                continue
        for node in nodes:
            choose = chooser([node])
            stages.append((_tape(backend, threads, choose) if choose else usual).stage(node, places))
    return stages


def _in_blocks(run: Run, rows: int, wanted: list[Tensor], places: Places, tape: Tape) -> Stage | None:
    wholes = {x.storage: Virtual(x.nbytes) for x in wanted}
    usual = _block(run, rows, wholes, places, tape)
    last = usual and run.rows % rows and _block(run, run.rows % rows, wholes, places, tape)
    if not usual or last is None:
        return None
    nodes = [member.node for member in run.members]
    given = {x.storage: places.places[x.storage] for node in nodes for x in node.inputs if x.storage in places.places}
    made = [(x, wrap(wholes[x.storage], x.layout)) for x in wanted]
    places.bind(wanted, [x for _, x in made])
    return Stage(nodes, given, made, [], Blocks(-(-run.rows // rows), rows, usual, last or usual))


def _block(run: Run, rows: int, wholes: dict[Storage, Virtual], outer: Places, tape: Tape) -> Block | None:
    places, stages = Places({}), []
    within: dict[Storage, tuple[Storage, int, int]] = {}

    def local(x: Tensor, whole: Tensor, axis: int | None) -> Tensor:
        """Two views of one buffer may move apart from block to block, so each gets a storage of its own."""
        (found,) = outer.find([x])
        if x.storage in run.made or (axis is None and not isinstance(found.storage, Virtual)):
            return x
        value, window = wrap(Buffer(0), x.layout), Virtual(0)
        places.bind([value], [wrap(window, x.layout)])
        within[window] = found.storage, found.offset, row_bytes(whole, axis, run.rows)
        return value

    for node, member in run.block_nodes(rows):
        node.inputs = tuple(map(local, node.inputs, member.node.inputs, member.input_axes))
        stages.append(tape.stage(node, places))
        ((out, made),) = stages[-1].made
        if stages[-1].steps is None:
            return None
        if out.storage in wholes:
            if made.offset or made.storage.nbytes != out.nbytes:  # type: ignore[attr-defined]
                return None
            within[made.storage] = wholes[out.storage], 0, out.nbytes // rows
    uses = [[each for each in stage.storages if isinstance(each, Virtual) and each not in within] for stage in stages]
    return Block([each for stage in stages for each in stage.steps or ()], *lay_out(uses, ALIGNMENT), within)
