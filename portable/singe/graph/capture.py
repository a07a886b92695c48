"""One run of a function on stand-ins: the ops that it asked for, what it assumed, and what else it did."""

from ..autograd.graph import Edge
from ..autograd.tape import edge_of
from ..autograd.walk import in_order
from ..core.interception import intercepted
from ..core.tensor import Tensor
from .arguments import StandIns, is_operand, members
from .guards import Guards
from .ir import is_constant
from .recorder import Recorder
from .state import ABSENT, Items, Snapshot
from .symbols import settled
from .templates import Templates, Uncapturable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..autograd.graph import Node
    from ..core.storage import Storage
    from ..core.strides import Shape
    from .arguments import Arguments
    from .guards import Slot
    from .ir import Graph
    from .state import Holder
    from .symbols import Symbolic
    from .templates import Template

    Change = tuple[Holder, Any, Any]  # a slot and its new value

_MOST_SLOTS = 1 << 16


def _is_numeric(value: "Any") -> bool:
    return type(value) in (int, float) or (type(value) is tuple and all(map(_is_numeric, value)))


def _is_data(value: "Any") -> bool:
    if type(value) is tuple:
        return all(map(_is_data, value))
    return value is None or _is_numeric(value) or (type(value) is Tensor and is_operand(value))


class History:
    """What earlier captures of a function have learnt. A slot that is seen to vary becomes one more argument."""

    def __init__(self) -> None:
        self.names: "set[str]" = set()
        self._changes: "dict[tuple[int, Any], tuple[Any, int]]" = {}

    def varies(self, holder: "Holder", key: "Any") -> bool:
        return self._changes.get((id(holder.owner), key), (None, 0))[1] >= 2

    def note(self, holder: "Holder", key: "Any", is_routine: bool) -> None:
        """A weight that is replaced once had better stay a constant."""
        if len(self._changes) > _MOST_SLOTS:
            self._changes.clear()
        slot = id(holder.owner), key
        self._changes[slot] = holder.owner, self._changes.get(slot, (None, 0))[1] + 1 + is_routine

    def learn(self, guards: Guards) -> bool:
        """Note why the guards fail, and say whether they may well hold again, as after a module's mode is toggled."""
        broken = guards.broken()
        for holder, key, value in broken:
            if _is_data(value):
                self.note(holder, key, _is_numeric(value))
        return bool(broken) and all(type(value) in (bool, str) for _, _, value in broken)


class Capture:
    """If `refusal` is set, it says why the calls that this capture matches have to run eagerly."""

    def __init__(
        self,
        function: "Callable[..., Any]",
        call: "Any",
        arguments: "Arguments",
        dynamic: "bool | Shape",
        history: History,
    ) -> None:
        self.objects = arguments.objects
        while not self._attempt(function, call, dynamic, history):
            pass
        self.description = self.describe(arguments.copy())

    def describe(self, arguments: "Arguments") -> "list[Any]":
        """Add the varying slots to a call's arguments."""
        return [arguments.take(holder.get(key)) for holder, key in self.slots]

    def _attempt(self, function: "Callable[..., Any]", call: "Any", dynamic: "bool | Shape", history: History) -> bool:
        """False if the function turns out to count something, so that it must be captured with a symbol for that."""
        self.snapshot = snapshot = Snapshot([function] + self.objects, history.names)
        self.recorder = recorder = Recorder()
        holders = snapshot.holders + snapshot.gradients
        self.slots: "list[Slot]" = [
            (holder, key)
            for holder in holders
            for key, value in holder.before.items()
            if history.varies(holder, key) and _is_data(value)
        ]
        self.refusal: "str | None" = None
        self._uses_gradients = False
        self._bystanders: "list[Change]" = []
        self._logs: "set[Holder]" = set()
        try:
            with intercepted(recorder):
                changes = self._run(function, call, StandIns(recorder, dynamic), holders)
                counters = [slot[:2] for slot in changes if _is_numeric(slot[0].before.get(slot[1], ABSENT))]
                is_complete = all(slot in self._symbols for slot in counters)
                for holder, key, _ in changes:
                    if key in holder.before and _is_data(holder.before[key]):
                        history.note(holder, key, is_routine=True)
                if is_complete:
                    self._analyse(changes)
        except Uncapturable as reason:
            self.refusal, self._bystanders, is_complete = str(reason), [], True
        finally:
            recorder.algebra.is_open = False
            for x, storage, layout, offset in snapshot.tensors:
                x.storage, x.layout, x.offset = storage, layout, offset
            for holder in holders:
                holder.restore()
        for holder, key, value in self._bystanders:
            holder.put(key, settled(value))
        exempt = set(self.slots) | {(holder, key) for holder in self._logs for key in holder.before}
        self.guards = Guards(snapshot, holders if self._uses_gradients else snapshot.holders, exempt, self._logs)
        return is_complete

    def _run(
        self, function: "Callable[..., Any]", call: "Any", given: StandIns, holders: "list[Holder]"
    ) -> "list[Change]":
        recorder, installed = self.recorder, {}
        self._given, self._symbols = given, {}
        args, kwargs = given.make(call[0]), given.make(call[1]) if call[1] else {}
        for holder, key in self.slots:
            first = len(recorder.algebra.symbols)
            installed[holder, key] = given.make(holder.before[key])
            holder.put(key, installed[holder, key])
            self._symbols[holder, key] = (1 << len(recorder.algebra.symbols)) - (1 << first)
        self.symbol_count = len(recorder.algebra.symbols)
        self._contents = [(list(container), members(container)) for container in given.containers]
        handed = [(x, x.storage, x.layout) for x in given.tensors] + [each[:3] for each in self.snapshot.tensors]
        recorder.saw_gradients = False
        with recorder:
            self._result = function(*args, **kwargs)
        self._uses_gradients = recorder.saw_gradients
        if any(x.storage is not storage or x.layout is not layout for x, storage, layout in handed):
            raise Uncapturable("it gives other data or another history to a tensor that it did not make")
        changes = [slot + (slot[0].get(slot[1]),) for slot in installed if slot[0].get(slot[1]) is not installed[slot]]
        for holder in holders:
            changes += [(holder, key, value) for key, value in holder.differences() if (holder, key) not in installed]
        return changes

    def _analyse(self, changes: "list[Change]") -> None:
        recorder, algebra = self.recorder, self.recorder.algebra
        templates = Templates(self._given, dict(self.snapshot.seen))
        self.result = templates.of(self._result)
        self.result_tensors = list(templates.tensors)
        self.refills = [
            (index, templates.of(container.copy()))
            for index, (container, before) in enumerate(zip(self._given.containers, self._contents))
            if list(map(id, list(container) + members(container))) != list(map(id, before[0] + before[1]))
        ]
        self.returns_only_output = len(templates.outputs) == 1 and templates.outputs[0] is self._result
        tallies: "list[Change]" = []
        self.effects: "list[tuple[Holder, Any, Template]]" = []
        for holder, key, value in self._without_logs(changes):
            if not holder.is_ours and _is_numeric(holder.before.get(key)) and isinstance(value, (int, float)):
                tallies.append((holder, key, value))
            else:
                self.effects.append((holder, key, templates.of(value)))

        self.structural = 0  # the symbols on which shapes and attributes depend
        self.inputs = recorder.inputs + [x for _, _, x in recorder.numbers.values()]
        if algebra.symbols:
            self._note_structure(templates.outputs)
        self._settle_tallies(tallies, templates)
        self.outputs = [recorder.value(x) for x in templates.outputs]
        self.numbers = templates.numbers + [value.index for _, value, _ in recorder.numbers.values()]
        if any(algebra.sources[step[0]] >> self.symbol_count for step in algebra.steps):
            raise Uncapturable("it looks at the state of a random generator")

        values = [x for node in recorder.nodes for x in node.inputs + node.outputs]
        targets = {x.storage for node in recorder.nodes if node.writes for x in node.outputs}
        self.lasting: "set[Storage]" = {x.storage for x in values if is_constant(x)} - recorder.literals
        self.written = self.lasting & targets
        self.written_inputs = [index for index, x in enumerate(recorder.inputs) if x.storage in targets]
        reachable = {storage for _, storage, _, _ in self.snapshot.tensors}
        if any(storage.shared and storage not in reachable for storage in self.written):
            raise Uncapturable("it writes to a tensor over another library's memory")
        self._note_history(templates.outputs)
        del self._result, self._given

    def _has_tensors(self, value: "Any") -> bool:
        templates = Templates(StandIns(self.recorder, False), dict(self.snapshot.seen))
        templates.of(value)
        return bool(templates.outputs)

    def _without_logs(self, changes: "list[Change]") -> "list[Change]":
        """A list of the user's that only grows, and not by tensors, is a log. Like `print`, it sees only captures."""
        lists = {holder for holder, _, _ in changes if type(holder) is Items and not (holder.is_ours or holder.quiet)}
        others = {
            holder
            for holder, key, value in changes
            if holder in lists and (key in holder.before or self._has_tensors(value))
        }
        self._logs |= lists - others
        self._bystanders += [change for change in changes if change[0] in self._logs]
        return [change for change in changes if change[0] not in self._logs]

    def _note_structure(self, outputs: "list[Tensor]") -> None:
        def note(number: "Symbolic") -> "Any":
            self.structural |= algebra.sources[number.index]
            return algebra.values[number.index]

        recorder, algebra = self.recorder, self.recorder.algebra
        recorder.graph(self.inputs, recorder.nodes, [recorder.value(x) for x in outputs], note, lambda storage: True)

    def _settle_tallies(self, tallies: "list[Change]", templates: Templates) -> None:
        """A number that the function keeps for itself is kept up only if some result depends on it."""
        algebra = self.recorder.algebra
        while True:
            used, operands = self.structural, [value.index for _, value, _ in self.recorder.numbers.values()]
            for index in templates.numbers + operands + list(algebra.guards):
                used |= algebra.sources[index]
            needed = [change for change in tallies if self._symbols[change[:2]] & used]
            if not needed:
                break
            self.effects += [(holder, key, templates.of(value)) for holder, key, value in needed]
            tallies = [change for change in tallies if not self._symbols[change[:2]] & used]
        self._bystanders += tallies

    def _note_history(self, outputs: "list[Tensor]") -> None:
        """Find the outputs that `backward` could still be called on, and the leaves that it would reach."""
        self.differentiable: "list[int]" = []
        leaves: "dict[Node, None]" = {}
        for index, x in enumerate(outputs):
            edge = edge_of(x)
            nodes = in_order([edge.node]) if edge else []
            if nodes and all(node.saved is not None for node in nodes):
                self.differentiable.append(index)
                leaves.update({node: None for node in nodes if not node.edges})
        self.leaves, self.edges = list(leaves), [Edge(node) for node in leaves]
        self.differentiable_tensors = [
            position
            for position, x in enumerate(self.result_tensors)
            if any(x is outputs[index] for index in self.differentiable)
        ]
        if any(x.layout.mode and x.grad is not None for x in self._given.tensors):
            raise Uncapturable("it calls backward through an argument; use `grad` instead")
        if self.differentiable:
            known = {getattr(getattr(x, "context", None), "node", None) for x, _, _, _ in self.snapshot.tensors}
            if not self.is_pure() or not known.issuperset(leaves):
                raise Uncapturable(
                    "its results require gradients. Call it under no_grad, or compile the whole training step"
                )

    def is_pure(self) -> bool:
        return not (self.effects or self.refills or self.written or self.written_inputs or self.recorder.draws)

    def graph(self, values: "list[Any]", is_frozen: "Callable[[Storage], bool]") -> "Graph":
        recorder = self.recorder
        graph = recorder.graph(self.inputs, recorder.nodes, self.outputs, lambda each: values[each.index], is_frozen)
        graph.numbers = len(recorder.numbers)
        return graph
