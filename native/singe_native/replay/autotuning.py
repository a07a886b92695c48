"""Trying the planners' choices on each stage of a graph. The tuner times them and remembers the winners."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from singe.core.backend import CPU, Backend, Device
from singe.core.dtypes import FLOAT
from singe.core.interception import Interceptor, intercepted
from singe.core.layout import layout_of
from singe.core.storage import Storage
from singe.core.tensor import Tensor, wrap
from singe.graph.ir import Buffer, Graph, Node, is_constant
from singe.graph.programs import Program, interpret
from singe.ops.creation import zeros
from singe.random import Generator, rand
from singe.reference import Reference
from singe.tuning import Tuner

if TYPE_CHECKING:
    from singe.graph.compiling import Options

    from .stages import Choose, Chooser

Choices = dict[str, Any]  # by decision, which is a key and its candidates as text


def _by_the_clock(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


class Bench(NamedTuple):
    """How a backend makes its programs, and how they are timed. The defaults are the CPU's."""

    program: Callable[[Graph, Chooser], Program]
    seconds: Callable[[Callable[[], object]], float] = _by_the_clock
    machine: str | None = None
    seconds_each: float = 0.25  # for one decision


class _OnReference(Interceptor):
    def backend(self, device: Device) -> Backend:
        return Reference()


class _Trial:
    """Some nodes as a graph of their own, with made-up inputs."""

    def __init__(self, nodes: list[Node], bench: Bench) -> None:
        self.bench, self.nodes = bench, nodes
        made: set[Storage] = {x.storage for node in nodes for x in node.outputs}
        inputs: list[Tensor] = []

        def own(x: Tensor) -> Tensor:
            if is_constant(x) or x.storage in made:
                return x
            inputs.append(wrap(Buffer(0), x.layout))
            return inputs[-1]

        copies = [Node(node.op, tuple(map(own, node.inputs)), node.attrs, node.outputs) for node in nodes]
        read = {x.storage for node in nodes for x in node.inputs}
        self.graph = Graph(inputs, copies, [x for node in nodes for x in node.outputs if x.storage not in read], {})
        self.inputs = cache(lambda: [_made_up(x) for x in inputs])
        self.expected = cache(self._on_reference)

    def _on_reference(self) -> Sequence[Tensor]:
        def hosted(tensors: Sequence[Tensor]) -> list[Tensor]:
            return [_on_host(x) for x in tensors]

        graph, inputs = self.graph, hosted(self.inputs())
        nodes = [Node(node.op, (*hosted(node.inputs),), node.attrs, (*hosted(node.outputs),)) for node in graph.nodes]
        with intercepted(_OnReference()):
            return interpret(Graph(hosted(graph.inputs), nodes, hosted(graph.outputs), {}), inputs)

    def program(self, choose: Choose) -> Program:
        return self.bench.program(self.graph, lambda nodes: choose if len(nodes) == len(self.nodes) else None)

    def decisions(self, choices: Choices) -> list[tuple[str, Sequence[Any], bool]]:
        """Those that come up, given the ones already taken."""
        met = []

        def choose(key: str, candidates: Sequence[Any], rounds: bool) -> Any:
            met.append((_decision(key, candidates), candidates, rounds))
            return choices.get(met[-1][0], candidates[0])

        self.program(choose)
        return met


def _made_up(like: Tensor) -> Tensor:
    layout = like.layout
    count = (layout.high - layout.low) // layout.dtype.itemsize
    values = rand(count, generator=Generator().manual_seed(0)) - 0.5 if layout.dtype.kind == FLOAT else zeros(count)
    return wrap(values.astype(layout.dtype).to_device(layout.device).storage, layout, -layout.low)


def _on_host(x: Tensor) -> Tensor:
    storage = x.device.backend().download(x.storage) if x.device is not CPU and is_constant(x) else x.storage
    return wrap(storage, layout_of(x.shape, x.layout.strides, x.dtype, CPU), x.offset)


def _decision(key: str, candidates: Sequence[Any]) -> str:
    return json.dumps([key, candidates])


def _following(choices: Choices) -> Choose:
    return lambda key, candidates, rounds: choices.get(_decision(key, candidates), candidates[0])


def _description(nodes: list[Node]) -> str:
    return repr([(node.op, node.attrs, [(x.layout, is_constant(x)) for x in node.inputs]) for node in nodes])


class Search:
    def __init__(self, bench: Bench, options: Options) -> None:
        self.bench, self.options = bench, options
        self.tuner = Tuner(bench.machine)
        self.deadline = time.perf_counter() + (options.tuning_seconds or 0)
        self.found: dict[str, Choices] = {}

    def choices(self, nodes: list[Node]) -> Choose | None:
        if nodes[0].writes:
            return None
        description = _description(nodes)
        if description not in self.found:
            self.found[description] = self._search(_Trial(nodes, self.bench), description)
        return _following(self.found[description]) if self.found[description] else None

    def _search(self, trial: _Trial, description: str) -> Choices:
        """One decision at a time, since an earlier one settles which come up later."""
        choices: Choices = {}
        while True:
            open_decisions = [
                (decision, candidates)
                for decision, candidates, rounds in trial.decisions(choices)
                if decision not in choices and candidates[1:] and (self.options.tune_rounding or not rounds)
            ]
            if not open_decisions:
                return choices
            decision, candidates = open_decisions[0]
            choices[decision] = self._best(trial, [description, choices, decision], candidates, choices, decision)

    def _best(self, trial: _Trial, key: Any, candidates: Sequence[Any], choices: Choices, decision: str) -> Any:
        programs: dict[str, Program] = {}

        def run(candidate: Any) -> Sequence[Tensor]:
            if repr(candidate) not in programs:
                programs[repr(candidate)] = trial.program(_following({**choices, decision: candidate}))
            return programs[repr(candidate)].run(trial.inputs())

        def measure(candidate: Any) -> float:
            if repr(candidate) not in programs:
                run(candidate)
            return self.bench.seconds(lambda: run(candidate))

        check: Callable[[Any], Any] | None = None
        if self.options.check:
            check = lambda candidate: (tuple(map(_on_host, run(candidate))), tuple(trial.expected()))  # noqa: E731
        self.tuner.budget_seconds = min(self.bench.seconds_each, self.deadline - time.perf_counter())
        if self.tuner.budget_seconds > 0 or check:
            return self.tuner.best(key, candidates, measure, check)
        known = self.tuner.known(key, candidates)
        return candidates[0] if known is None else known
