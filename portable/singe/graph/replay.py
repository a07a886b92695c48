"""Answering a call from a capture."""

from ..autograd.graph import Edge, Node
from ..autograd.switch import enable_grad, is_grad_enabled
from ..autograd.tape import attach
from ..autograd.walk import gradients_at
from ..core.backend import CPU
from ..core.interception import current, intercepted
from ..core.storage import DeferredStorage, changes, interceptors
from ..ops.maps import constant
from .generic import Generics
from .holders import swapped
from .passes import optimized
from .programs import Program, interpret
from .symbols import settled
from .templates import Templates

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.storage import Storage
    from ..core.tensor import Tensor
    from .arguments import Arguments
    from .capture import Capture
    from .compiling import Options
    from .ir import Graph

    Rerun = Callable[[], tuple[Any, Arguments]]  # an eager call's result and arguments

_MOST_SIZES = 256
# A weight is no longer taken for a constant once it has changed this many times, each within a few calls.
_STRIKES, _FEW_CALLS = 3, 8


class Executable:
    """A capture's program for definite sizes. Weights are folded and packed, so it lasts until one is written to."""

    def __init__(self, replay: "Replay", numbers: "list[Any]", restless: "set[Storage]") -> None:
        capture, options = replay.capture, replay.options
        self.checked, self.calls = changes[0], 0
        self.variables = [
            each for each in capture.lasting if each.shared or each in capture.written or each in restless
        ]
        self.versions = [(storage, storage.version) for storage in capture.lasting.difference(self.variables)]
        for storage, _ in self.versions:
            storage.watched = True
        with intercepted(None):
            for storage in capture.lasting:
                if isinstance(storage, DeferredStorage):
                    storage.buffer  # noqa: B018 (computing it takes ops, which must not become part of the program)
            graph = replay.optimized(numbers, set(self.variables), self.versions)
            devices = {x.device for node in graph.nodes for x in node.inputs + node.outputs} or {CPU}
            self.backends = [(device, device.backend()) for device in devices]
            self.program = (not self.backends[1:] and self.backends[0][1].program(graph, options)) or Program(graph)

    def changed(self) -> "list[Storage]":
        return [storage for storage, version in self.versions if storage.version != version]

    def is_current(self) -> bool:
        count = changes[0]
        if count != self.checked:
            if self.changed() or any(device.own_backend() is not backend for device, backend in self.backends):
                return False
            self.checked = count
        return True


class Replay:
    def __init__(self, capture: "Capture", options: "Options") -> None:
        self.capture, self.options = capture, options
        self.is_eager = capture.refusal is not None
        self.executables: "dict[tuple[Any, ...], Executable | None]" = {}  # None where a guard fails
        self.other_calls = 0  # those that ran eagerly
        self._counted = 0 if self.is_eager else 1
        self.strikes: "dict[Storage, int]" = {}
        algebra = capture.recorder.algebra
        structural = 0 if self.is_eager else capture.structural
        self.sizes = [position for position in range(capture.symbol_count) if structural >> position & 1]
        self.generics = Generics(self.sizes, options)
        scalar_guards = [index for index in algebra.guards if algebra.sources[index] & ~structural]
        self.solve = algebra.solver([] if self.is_eager else capture.numbers, scalar_guards)
        self.solve_all = algebra.solver(range(len(algebra.values)), algebra.guards)

    def match(self, given: "Arguments") -> "tuple[Arguments, list[Any]] | None":
        """A call's arguments with the state that varies, and the values of the algebra, if this can answer it."""
        capture = self.capture
        if not capture.guards.hold():
            return None
        arguments = given.copy() if capture.slots else given
        if capture.slots and capture.describe(arguments) != capture.description:
            return None
        values = self.solve(arguments.numbers)
        if values is None or (self.sizes and self.executables.get(self.key(arguments), True) is None):
            return None
        return arguments, values

    def key(self, arguments: "Arguments") -> "tuple[Any, ...]":
        return tuple([arguments.numbers[position] for position in self.sizes])

    def ready(self, arguments: "Arguments") -> "Executable | None":
        executable = self.executables.get(self.key(arguments))
        return executable if executable and executable.is_current() else None

    def prepare(self, arguments: "Arguments") -> "Executable | None":
        """None if the sizes turn out to need a capture of their own."""
        key, numbers = self.key(arguments), arguments.numbers
        if len(self.executables) >= _MOST_SIZES:
            del self.executables[next(iter(self.executables))]
        restless = {storage for storage, count in self.strikes.items() if count >= _STRIKES}
        self.executables[key] = None if self.solve_all(numbers) is None else Executable(self, numbers, restless)
        return self.executables[key]

    def optimized(self, numbers: "list[Any]", variables: "set[Storage]", versions: "Any") -> "Graph":
        def captured(numbers: "list[Any]") -> "Any":
            self.solve_all(numbers)  # symbols that the guards fix are plain numbers from then on
            values = self.solve_all(list(map(settled, numbers)))
            return None if values is None else self.capture.graph(values, lambda storage: storage not in variables)

        graph = self.generics.graph_for(captured, numbers, versions)
        return graph or optimized(captured(numbers), self.options.precision)

    def drop_outdated(self) -> bool:
        """Let go of the programs that were made from weights as they no longer are, and say if there were any."""
        outdated = {key: each for key, each in self.executables.items() if each and not each.is_current()}
        was_brief = sum([each.calls for each in outdated.values()]) < _FEW_CALLS
        for storage in {storage for each in outdated.values() for storage in each.changed()}:
            self.strikes[storage] = self.strikes.get(storage, 0) + 1 if was_brief else 0
        for key in outdated:
            del self.executables[key]
        if outdated:
            self.generics = Generics(self.sizes, self.options)
        return bool(outdated)

    def take_hits(self) -> int:
        """How many calls this has answered since it was last asked, but for the one that it was made for."""
        calls = self.other_calls + sum([each.calls for each in self.executables.values() if each])
        hits, self._counted = calls - self._counted, calls
        return max(hits, 0)

    def is_tangled(self, tensors: "list[Tensor]") -> bool:
        """Whether something that the graph writes to may be the same memory as something else that it uses."""
        capture = self.capture
        if not capture.written and not capture.written_inputs:
            return False
        given = [x.storage for x in tensors]
        targets = [given[index] for index in capture.written_inputs]
        if any(not each.writable or each in capture.lasting or given.count(each) > 1 for each in targets):
            return True
        writes_foreign_memory = any(each.shared for each in targets + list(capture.written))
        if writes_foreign_memory and sum([each.shared for each in given + list(capture.lasting)]) > 1:
            return True
        return not capture.written.isdisjoint(given)

    def run(
        self, executable: Executable, arguments: "Arguments", values: "list[Any]", rerun: "Callable[[], Rerun]"
    ) -> "Any":
        capture, program, inputs = self.capture, executable.program, arguments.tensors
        recorder = capture.recorder
        executable.calls += 1
        for turn, advance in enumerate(recorder.draws):
            for index, number in zip(recorder.algebra.symbols[capture.symbol_count + 2 * turn :], advance()):
                values[index] = number
        if recorder.numbers:
            inputs = inputs + [
                constant(name, values[number.index], x.layout.dtype, x.layout.device)
                for name, number, x in recorder.numbers.values()
            ]
        outputs = interpret(program.graph, inputs) if interceptors and current() else program.run(inputs)
        if capture.differentiable:
            self.give_history(executable, [outputs[index] for index in capture.differentiable], inputs, rerun())
        result = capture.result(arguments, outputs, values)
        for holder, key, template in capture.effects:
            holder.put(key, template(arguments, outputs, values))
        for index, template in capture.refills:
            container, contents = arguments.containers[index], template(arguments, outputs, values)
            container.clear()
            (container.update if isinstance(container, dict) else container.extend)(contents)
        return result

    def give_history(
        self, executable: Executable, outputs: "list[Tensor]", inputs: "Sequence[Tensor]", rerun: "Rerun"
    ) -> None:
        """Most such results are only looked at. So nothing is saved, and `backward` runs the function again."""
        capture = self.capture
        storages = [x.storage for x in inputs] + executable.variables
        versions = [storage.version for storage in storages]
        state = [(holder, key, holder.get(key)) for holder, key in capture.slots]

        def backward(grads: "Any", saved: "Any") -> "list[Tensor | None]":
            self.is_eager = True  # for a function that is being trained, that is quicker
            records = is_grad_enabled()
            with swapped(state + capture.guards.broken()), enable_grad():
                is_written = versions != [storage.version for storage in storages] or executable.changed()
                if is_written or not capture.guards.hold():
                    raise RuntimeError("backward: something that a compiled function used has been changed since")
                result, arguments = rerun()
            again = Templates(arguments, capture.snapshot.seen)
            again.of(result)
            results = [again.tensors[position] for position in capture.differentiable_tensors]
            return gradients_at(capture.leaves, results, grads if outputs[1:] else (grads,), records)

        node = Node("compile", backward, capture.edges, tuple([x.layout for x in outputs]))
        for index, x in enumerate(outputs):
            attach(x, Edge(node, index))

    def shortcut(self, executable: Executable, rerun: "Callable[[Any], Rerun]") -> "Any":
        """For a call on tensors alone: a function of such arguments that gives the result, or None to decline."""
        capture, guards, program = self.capture, self.capture.guards, executable.program
        if capture.slots or capture.recorder.numbers or not (capture.returns_only_output and capture.is_pure()):
            return None
        run = program.shortcut or (lambda tensors: program.run(tensors)[0])
        checked, poll, differentiable = -1, guards.poll if guards.is_polled else None, capture.differentiable

        def shortcut(tensors: "Sequence[Tensor]") -> "Tensor | None":
            nonlocal checked
            if changes[0] != checked:
                count = changes[0]
                if not (guards.hold() and executable.is_current()):
                    return None
                checked = count
            if poll and not poll():
                return None
            executable.calls += 1
            if not differentiable:
                return run(tensors)
            result = None if self.is_eager else run(tensors)
            if result is not None:
                self.give_history(executable, [result], tensors, rerun(tensors))
            return result

        def checking_repeats(tensors: "Sequence[Tensor]") -> "Tensor | None":
            """One tensor that is given twice has a capture of its own."""
            return shortcut(tensors) if len({*map(id, tensors)}) == len(layouts) else None

        layouts = [x.layout for x in program.graph.inputs]
        return checking_repeats if len(set(layouts)) < len(layouts) else shortcut
