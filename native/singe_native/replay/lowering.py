"""Whether an optimized graph is lowered to steps now, or only after its first run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from singe.core.tensor import Tensor
from singe.graph.ir import Graph
from singe.graph.programs import Program
from singe.graph.rewriting import rewrite

from .. import coupled
from . import rows

if TYPE_CHECKING:
    from singe.graph.compiling import Options

    from ..cpu import NativeCPU


def program_for(graph: Graph, backend: NativeCPU, options: Options) -> Program:
    rewrite(graph, rows.RULES)
    if coupled.gains(backend.target.isa):
        graph.nodes = list(map(coupled.marked, graph.nodes))
    return (_Hurried if options.hurried else _lowered)(graph, backend, options)


def _lowered(graph: Graph, backend: NativeCPU, options: Options) -> Program:
    from .program import CpuProgram

    if options.tuning_seconds is None:
        return CpuProgram(graph, backend, lambda nodes: None)
    from .autotuning import Bench, Search

    bench = Bench(lambda graph, chooser: CpuProgram(graph, backend, chooser))
    return bench.program(graph, Search(bench, options).choices)


class _Hurried(Program):
    """Its nodes first run as eager ops, which pack no weight that they have not met before."""

    def __init__(self, graph: Graph, backend: NativeCPU, options: Options) -> None:
        super().__init__(graph)
        self.backend, self.options = backend, options
        self.lowered: Program | None = None

    def run(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        if self.options.hurried:
            self.options.hurried = False
            return super().run(inputs)
        self.lowered = self.lowered or _lowered(self.graph, self.backend, self.options)
        return self.lowered.run(inputs)
