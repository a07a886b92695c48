"""One run of a function on stand-ins: the ops that it asked for, what it assumed, and what else it did."""

import sys

from ..autograd.graph import Edge
from ..autograd.tape import edge_of
from ..autograd.walk import in_order
from ..core.backend import CPU
from ..core.compat import optional, thread_id
from ..core.interception import intercepted
from .arguments import StandIns, members
from .guards import Guards, is_borrowed
from .history import is_data, is_numeric
from .holders import ABSENT, Items, ModuleState, fill
from .ir import is_constant
from .recorder import CaptureError, Recorder
from .state import Snapshot
from .symbols import Symbolic, settled
from .templates import Templates, Uncapturable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..autograd.graph import Node
    from ..core.storage import Storage
    from ..core.strides import Shape
    from ..core.tensor import Tensor
    from .arguments import Arguments
    from .history import History
    from .holders import Filled, Holder, Slot
    from .ir import Graph
    from .templates import Template

    Changes = dict[tuple[int, Any], Filled]  # by the owner's id and the key

_MOST_COMPARISONS = 4
_OURS = object()  # in place of a value that only the captured function can have made
_other_threads = optional("_thread", "_count", lambda: 0)

under_way: "dict[Capture, int]" = {}  # each with its thread, for the child of another thread's `fork` to undo


class _Again(Exception):
    """The run has shown something that should have been known before it."""


def captured(
    function: "Callable[..., Any]", call: "Any", arguments: "Arguments", dynamic: "bool | Shape", history: "History"
) -> "Capture":
    """The state that the function can reach is left as it was, for a replay or an eager call to change.

    Another thread may change that state meanwhile. So while there is one, a change passes for the function's own
    only if two runs in a row make it.
    """
    has_symbols, runs, is_alone = True, 0, not _other_threads()
    earlier: "Changes" = {}
    while True:
        runs += 1
        expected = None if is_alone or runs > _MOST_COMPARISONS else set(earlier)
        capture = Capture(Snapshot([function] + arguments.objects, history.names), arguments, history, expected)
        try:
            capture.make(function, call, StandIns(capture.recorder, dynamic, has_symbols))
        except _Again:
            fill([earlier[slot] for slot in earlier if slot not in capture.changed and earlier[slot][2] is not _OURS])
            earlier = capture.changed
        except TypeError:  # some built-ins, such as `json.dumps`, take nothing but a real int or float
            if not (has_symbols and capture.symbol_count):
                raise
            has_symbols = False
        else:
            return capture


class Capture:
    """If `refusal` is set, it says why the calls that this capture matches have to run eagerly."""

    def __init__(self, snapshot: Snapshot, arguments: "Arguments", history: "History", expected: "Any") -> None:
        """If it is not None, `expected` has the slots that the function is thought to change."""
        self._expected = expected
        self.changed: "Changes" = {}
        self.snapshot, self.recorder, self._history = snapshot, Recorder(), history
        self._holders = snapshot.holders + snapshot.gradients
        self.refusal: "Uncapturable | None" = None

        # What a replay is given
        self.slots = history.varying(self._holders)  # these follow the arguments
        self.description = self.describe(arguments.copy())
        self.symbol_count = 0  # without those for random draws, which come after them
        self.structural = 0  # the symbols on which shapes and attributes depend, one bit each
        self.inputs: "list[Tensor]" = []
        self._symbols: "dict[Slot, int]" = {}  # those of each slot

        # What it computes and writes to
        self.outputs: "list[Tensor]" = []
        self.numbers: "list[int]" = []  # the algebra's values that it needs
        self.lasting: "set[Storage]" = set()  # weights and the like
        self._borrowed: "list[Any]" = []  # the buffers of those in the host's memory that outsiders share
        self.written: "set[Storage]" = set()
        self.written_inputs: "list[int]" = []

        # What it then does in Python, besides making the `result`
        self.effects: "list[tuple[Holder, Any, Template]]" = []
        self.refills: "list[tuple[int, Template]]" = []  # for the lists and dicts among the arguments

        # What only the capture does
        self._bystanders: "list[Filled]" = []
        self._logs: "set[Holder]" = set()

    def describe(self, arguments: "Arguments") -> "list[Any]":
        """Add the varying slots to a call's arguments."""
        return [arguments.take(holder.get(key)) for holder, key in self.slots]

    def is_pure(self) -> bool:
        return not (self.effects or self.refills or self.written or self.written_inputs or self.recorder.draws)

    def graph(self, values: "list[Any]", is_frozen: "Callable[[Storage], bool]") -> "Graph":
        recorder = self.recorder
        graph = recorder.graph(self.inputs, recorder.nodes, self.outputs, lambda each: values[each.index], is_frozen)
        graph.numbers = len(recorder.numbers)
        return graph

    def make(self, function: "Callable[..., Any]", call: "Any", given: StandIns) -> None:
        self._uses_gradients = False
        try:
            under_way[self] = thread_id()
            with intercepted(self.recorder):
                self._run(function, call, given)
        except Uncapturable as refusal:
            # A copy, since the traceback would keep the function's frames.
            self.refusal, self._bystanders = Uncapturable(str(refusal), refusal.is_routine), []
        finally:
            try:
                self.restore()
            except BaseException:  # Ctrl-C must not leave stand-ins in the user's model
                self.restore()
                raise
        for holder, key, value in self._bystanders:
            holder.put(key, settled(value))
        holders = self._holders if self._uses_gradients else self.snapshot.holders
        watched = [holder for holder in holders if holder not in self._logs]
        self.guards = Guards(self.snapshot, watched, set(self.slots), self._borrowed)

    def restore(self) -> None:
        """Put back all that the function changed."""
        self.recorder.close()
        for x, storage, layout, offset in self.snapshot.tensors:
            x.storage, x.layout, x.offset = storage, layout, offset
        for holder in self._holders:
            holder.restore()
        under_way.pop(self, None)

    # Running the function

    def _run(self, function: "Callable[..., Any]", call: "Any", given: StandIns) -> None:
        if self.snapshot.has_iterator and "next" in self.snapshot.names:
            raise Uncapturable("it takes items from an iterator. Pass them in")
        recorder = self.recorder
        args, kwargs = given.make(call[0]), given.make(call[1]) if call[1] else {}
        installed = {slot: self._install(slot, given) for slot in self.slots}
        self.symbol_count = len(recorder.algebra.symbols)
        contents = [_contents(container) for container in given.containers]
        handed = [(x, x.storage, x.layout) for x in given.tensors] + [each[:3] for each in self.snapshot.tensors]
        recorder.saw_gradients = False
        try:
            with recorder:
                result = function(*args, **kwargs)
        except RuntimeError as error:
            # A stand-in is a leaf, so autograd may refuse a write that it would allow to the argument itself.
            if isinstance(error, CaptureError) or not any(x.layout.mode for x in given.tensors):
                raise
            raise Uncapturable(str(error), is_routine=True) from None
        self._uses_gradients = recorder.saw_gradients

        if any(x.storage is not storage or x.layout is not layout for x, storage, layout in handed):
            raise Uncapturable("it gives other data or another history to a tensor that it did not make")
        if any(x.layout.mode and x.grad is not None for x in given.tensors):
            raise Uncapturable("it calls backward through an argument; use `grad` instead")
        templates, changes = Templates(given, self.snapshot.seen), self._changes(installed)
        self._learn(changes, templates)
        self.result = templates.of(result)
        self.returns_only_output = len(templates.outputs) == 1 and templates.outputs[0] is result
        result_tensors = list(templates.tensors)
        for index, container in enumerate(given.containers):
            if list(map(id, _contents(container))) != list(map(id, contents[index])):
                self.refills.append((index, templates.of(container.copy())))
        self._note_effects(self._without_logs(changes, templates), templates)
        self._note_graph(templates)
        self._note_gradients(templates.outputs, result_tensors)

    def _install(self, slot: "Slot", given: StandIns) -> "Any":
        (holder, key), symbols = slot, self.recorder.algebra.symbols
        first = len(symbols)
        stand_in = given.make(holder.before[key])
        holder.put(key, stand_in)
        self._symbols[slot] = (1 << len(symbols)) - (1 << first)
        return stand_in

    def _changes(self, installed: "dict[Slot, Any]") -> "list[Filled]":
        now = [(holder, key, holder.get(key)) for holder, key in installed]
        changes = [(holder, key, value) for holder, key, value in now if value is not installed[holder, key]]
        for holder in self._holders:
            changes += [(holder, key, value) for key, value in holder.differences() if (holder, key) not in installed]
        return changes

    def _learn(self, changes: "list[Filled]", templates: Templates) -> None:
        lacks_symbol = False  # for something that the function may be counting
        for holder, key, _ in changes:
            before = holder.before.get(key, ABSENT)
            lacks_symbol |= is_numeric(before) and (holder, key) not in self._symbols
            if is_data(before):
                self._history.note(holder, key, is_routine=True)
            elif key not in holder.before:
                holder.is_sized = True  # the function may do otherwise once the slot is there
            if isinstance(holder, ModuleState) and holder.is_new_member(key):
                raise Uncapturable("it adds members to a module", is_routine=True)
        slots = {(id(holder.owner), key): (holder, key, value) for holder, key, value in changes}
        is_unconfirmed = self._expected is not None and self._expected != set(slots)
        if lacks_symbol or is_unconfirmed or any(name in sys.modules for name in self.snapshot.unimported):
            self.changed = {
                slot: each[:2] + (_OURS,) if templates.varies(each[2]) else each for slot, each in slots.items()
            }
            raise _Again

    # Working out what a replay has to do

    def _without_logs(self, changes: "list[Filled]", templates: Templates) -> "list[Filled]":
        """A list of the user's that only grows, and not by tensors, is a log. Like `print`, it sees only captures."""
        self._logs = {holder for holder, _, _ in changes if type(holder) is Items and not holder.is_ours}
        for holder, key, value in changes:
            if holder in self._logs and (key in holder.before or templates.has_tensors(value)):
                self._logs.remove(holder)
        self._bystanders += [change for change in changes if change[0] in self._logs]
        return [change for change in changes if change[0] not in self._logs]

    def _is_count(self, holder: "Holder", key: "Any", value: "Any") -> bool:
        """Whether a number of the user's was computed from its own earlier value."""
        sources = self.recorder.algebra.sources[value.index] if type(value) is Symbolic else 0
        return not holder.is_ours and bool(sources & self._symbols.get((holder, key), 0))

    def _note_effects(self, changes: "list[Filled]", templates: Templates) -> None:
        """A count is kept up only if something else depends on it, which may be another count."""
        algebra = self.recorder.algebra
        counts = [change for change in changes if self._is_count(*change)]
        self._keep_up([change for change in changes if not self._is_count(*change)], templates)
        if algebra.symbols:
            self._note_structure(templates.outputs)
        while counts:
            used = self.structural
            for index in self._numbers(templates) + list(algebra.guards):
                used |= algebra.sources[index]
            needed = [change for change in counts if self._symbols[change[:2]] & used]
            if not needed:
                break
            self._keep_up(needed, templates)
            counts = [change for change in counts if not self._symbols[change[:2]] & used]
        self._bystanders += counts

    def _keep_up(self, changes: "list[Filled]", templates: Templates) -> None:
        self.effects += [(holder, key, templates.of(value)) for holder, key, value in changes]

    def _numbers(self, templates: Templates) -> "list[int]":
        return templates.numbers + [value.index for _, value, _ in self.recorder.numbers.values()]

    def _note_structure(self, outputs: "list[Tensor]") -> None:
        def note(number: Symbolic) -> "Any":
            self.structural |= recorder.algebra.sources[number.index]
            return recorder.algebra.values[number.index]

        recorder = self.recorder
        recorder.graph(recorder.inputs, recorder.nodes, list(map(recorder.value, outputs)), note, lambda storage: True)

    def _note_graph(self, templates: Templates) -> None:
        recorder, algebra = self.recorder, self.recorder.algebra
        if any(algebra.sources[step[0]] >> self.symbol_count for step in algebra.steps):
            raise Uncapturable("it looks at the state of a random generator")
        self.inputs = recorder.inputs + [x for _, _, x in recorder.numbers.values()]
        self.outputs = [recorder.value(x) for x in templates.outputs]
        self.numbers = self._numbers(templates)
        values = [x for node in recorder.nodes for x in node.inputs + node.outputs]
        targets = {x.storage for node in recorder.nodes if node.writes for x in node.outputs}
        self.lasting = {x.storage for x in values if is_constant(x)} - recorder.literals
        on_host = {x.storage for x in values if x.layout.device is CPU}
        self._borrowed = [storage.buffer for storage in self.lasting & on_host if storage.shared]
        self.written = self.lasting & targets
        self.written_inputs = [index for index, x in enumerate(recorder.inputs) if x.storage in targets]
        reachable = {storage for _, storage, _, _ in self.snapshot.tensors}
        if any(storage.shared and storage not in reachable for storage in self.written):
            raise Uncapturable("it writes to a tensor over another library's memory")
        if not all(is_borrowed(array, self._borrowed) for array in self.snapshot.large_arrays):
            raise Uncapturable("it may read a large array that could change unseen. Make that a tensor, or read-only")

    def _note_gradients(self, outputs: "list[Tensor]", result_tensors: "list[Tensor]") -> None:
        """Find the outputs that `backward` could still be called on, and the leaves that it would reach."""
        edges = [edge_of(x) for x in outputs]
        nodes = in_order([edge.node for edge in edges if edge])
        spent: "set[Node]" = set()  # those that lead to one which the function's own `backward` has freed
        for node in nodes:
            if node.saved is None or any(edge and edge.node in spent for edge in node.edges):
                spent.add(node)
        alive = {index: edge.node for index, edge in enumerate(edges) if edge and edge.node not in spent}
        self.differentiable = list(alive)
        self.leaves = [node for node in in_order(list(alive.values())) if not node.edges]
        self.edges = [Edge(node) for node in self.leaves]
        chosen = {id(outputs[index]) for index in alive}
        self.differentiable_tensors = [position for position, x in enumerate(result_tensors) if id(x) in chosen]
        if alive:
            known = {getattr(getattr(x, "context", None), "node", None) for x, _, _, _ in self.snapshot.tensors}
            if not self.is_pure() or not known.issuperset(self.leaves):
                # That is routine for a model in training, but a whole step that returns one loses much by a slip.
                raise Uncapturable("a result requires gradients. Detach it", is_routine=not self._uses_gradients)


def _contents(container: "Any") -> "list[Any]":
    return list(container) + members(container)
