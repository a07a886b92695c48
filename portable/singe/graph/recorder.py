"""Noting a function's ops instead of running them."""

import sys

from ..autograd.keeper import Keeper, guard, repeatable
from ..core.backend import CPU, Backend
from ..core.compat import ROOT
from ..core.dtypes import uint8
from ..core.interception import Interceptor, intercepted
from ..core.layout import dense
from ..core.mutation import check_writable
from ..core.storage import Storage
from ..core.tensor import wrap
from ..ops.casting import CAST
from .ir import BLANK, Buffer, Graph, Node, fresh, is_constant, needed_for
from .programs import interpret
from .symbols import Algebra, Symbolic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..autograd.keeper import Kept
    from ..core.backend import Device
    from ..core.dispatch import Call, Kernel, Plan, Tensors
    from ..core.dtypes import DType
    from ..core.layout import Layout
    from ..core.tensor import Tensor


class CaptureError(RuntimeError):
    """A function does something that a captured graph cannot repeat."""


def refusal(reason: str) -> CaptureError:
    frame = sys._getframe()
    while frame.f_back and (frame.f_globals.get("__name__", "") + ".").startswith((ROOT + ".", "singe_native.")):
        frame = frame.f_back
    return CaptureError(f"compile: {frame.f_code.co_filename}, line {frame.f_lineno}: {reason}")


_NO_VALUES = (
    "the values of a tensor are needed here, but a captured function runs without them. Use `where` in place of a "
    "branch or a mask, or move this out of the compiled function"
)
_ESCAPED = "this tensor was made while a function was being captured, and has no values. Return it from the function"


class Placeholder(Storage):
    """The storage of a captured tensor. Overwriting the whole of it only points it at another buffer."""

    def __init__(self, recorder: "Recorder", target: Buffer, device: "Device", is_blank: bool = False) -> None:
        super().__init__(None)
        self.recorder, self.target, self.device, self.is_blank = recorder, target, device, is_blank

    @property
    def buffer(self) -> "Any":
        if self._buffer is None and not self.recorder.algebra.is_open:
            self._buffer = self.recorder.last_contents(self)
        return self.recorder.contents(self) if self._buffer is None else self._buffer

    def share(self) -> "Any":
        if self.recorder.algebra.is_open:
            raise refusal(_NO_VALUES)
        return super().share()


class _Allocating(Backend):
    def __init__(self, recorder: "Recorder", device: "Device") -> None:
        self.recorder, self.device = recorder, device

    def allocator(self, nbytes: int) -> "Callable[[], Storage]":
        return lambda: Placeholder(self.recorder, Buffer(nbytes), self.device, is_blank=True)


class Recorder(Interceptor, Keeper):
    has_values = False

    def __init__(self) -> None:
        super().__init__()
        self.algebra = Algebra()
        self.nodes: "list[Node]" = []
        self.inputs: "list[Tensor]" = []
        self.numbers: "dict[Any, tuple[str, Any, Tensor]]" = {}  # the symbolic numbers that are operands
        self.draws: "list[Callable[[], Any]]" = []  # each gives the next symbols, as `draw` describes
        self.literals: "set[Storage]" = set()  # made from Python's data, during the capture
        self.blanks: "dict[Storage, Device]" = {}  # allocated, and not the result of any node
        self.given: "set[Storage]" = set()
        self.saw_gradients = False

    def symbol(self, value: float) -> "Any":
        self.plans = None  # a plan's key would hash the symbol, and so fix it
        return self.algebra.symbol(value)

    def close(self) -> None:
        self.algebra.is_open, self.plans = False, None

    def stand_in(self, layout: "Layout") -> "Tensor":
        """A tensor for the next input."""
        self.inputs.append(fresh(layout))
        return self._given(self.inputs[-1])

    def _given(self, value: "Tensor") -> "Tensor":
        self.given.add(value.storage)
        return self._shown(value)

    def _shown(self, value: "Tensor") -> "Tensor":
        assert isinstance(value.storage, Buffer)
        return wrap(Placeholder(self, value.storage, value.layout.device), value.layout)

    def value(self, x: "Tensor") -> "Tensor":
        """`x` as a value of the graph."""
        storage, layout = x.storage, x.layout.in_mode(None) if x.layout.mode else x.layout
        if isinstance(storage, Placeholder) and storage.recorder is not self:
            storage.buffer  # noqa: B018 (it serves as a constant if it has values, and otherwise this raises)
        elif isinstance(storage, Placeholder):
            if storage.is_blank:
                storage.is_blank, self.blanks[storage.target] = False, storage.device
            storage = storage.target
        return wrap(storage, layout, x.offset)

    def number(self, name: str, value: Symbolic, dtype: "DType", device: "Device") -> "Tensor":
        key = (value.index, dtype, id(device))
        if key not in self.numbers:
            self.numbers[key] = name, value, fresh(dense((), dtype, device))
        return self._given(self.numbers[key][2])

    # As an interceptor

    def plan(self, call: "Call") -> "Plan":
        def record(inputs: "Tensors") -> "Any":
            outputs = tuple(map(fresh, call.outputs))
            self.nodes.append(Node(call.op, tuple(map(self.value, inputs)), call.attrs, outputs))
            return tuple(map(self._shown, outputs)) if outputs[1:] else self._shown(outputs[0])

        return record

    def kernel(self, call: "Call") -> "Kernel":
        def record(inputs: "Tensors", outputs: "Tensors") -> None:
            for out in outputs:
                check_writable(call.op, out)
            values, storage = tuple(map(self.value, inputs)), outputs[0].storage
            if call.op.elementwise and not outputs[1:] and self._is_all_of_a_temporary(outputs[0]):
                assert isinstance(storage, Placeholder)
                storage.target, storage.is_blank = Buffer(storage.target.nbytes), False
                self.nodes.append(Node(call.op, values, call.attrs, (self.value(outputs[0]),)))
            else:
                self.nodes.append(Node(call.op, values, call.attrs, tuple(map(self.value, outputs)), writes=True))
            for out in outputs:
                out.storage.count_write()

        return record

    def _is_all_of_a_temporary(self, x: "Tensor") -> bool:
        storage = x.storage
        if not isinstance(storage, Placeholder) or storage.recorder is not self or storage.target in self.given:
            return False
        return x.offset == 0 and x.layout.low == 0 and x.layout.nbytes == storage.target.nbytes

    def backend(self, device: "Device") -> Backend:
        return _Allocating(self, device)

    def note_gradients(self) -> None:
        self.saw_gradients = True

    def readable(self, x: "Tensor") -> "Tensor":
        """Values are known if they follow from the function's own literals."""
        value = self.value(x)
        nodes = needed_for(self.nodes, [value.storage])
        for each in [value] + [each for node in nodes for each in node.operands]:
            storage = each.storage
            is_lasting = is_constant(each) and storage not in self.literals and (storage.writable or storage.shared)
            if is_lasting or storage in self.given:
                raise refusal(_NO_VALUES if self.algebra.is_open else _ESCAPED)
        graph = self.graph([], nodes, [value], lambda number: number.fixed(), lambda storage: True)
        with intercepted(None):
            return interpret(graph, ())[0]

    def contents(self, storage: Placeholder) -> "Any":
        """Blank storage is about to be filled from Python, and so becomes a copy of a literal."""
        layout = dense((int(storage.target.nbytes),), uint8, storage.device)
        if not storage.is_blank:
            return memoryview(self._bytes(storage))
        literal, storage.is_blank = Storage(bytearray(layout.size)), False
        self.literals.add(literal)
        self.nodes.append(Node(CAST, (wrap(literal, layout),), (uint8, None), (wrap(storage.target, layout),)))
        return literal.buffer

    def last_contents(self, storage: Placeholder) -> bytearray:
        """For a table that was made from literals and kept where no capture looks, as by `functools.cache`."""
        if storage.device is not CPU:
            raise refusal(_ESCAPED)
        return bytearray(self._bytes(storage))

    def _bytes(self, storage: Placeholder) -> bytes:
        known = self.readable(wrap(storage, dense((int(storage.target.nbytes),), uint8, storage.device)))
        return bytes(known.storage.buffer)[known.offset : known.offset + known.size]

    # As a keeper

    def note(self, name: str, inputs: "Sequence[Tensor]") -> None:
        pass

    def keep(self, x: "Tensor") -> "Kept":
        return guard(x)

    def draw(self, generator: object, advance: "Callable[[], Any]") -> "Any":
        """Generators are moved by each replay, and not now. `advance` gives a seed and a position."""
        self.draws.append(lambda: repeatable(generator, advance))
        return self.symbol(0), self.symbol(0)

    def graph(
        self,
        inputs: "list[Tensor]",
        nodes: "list[Node]",
        outputs: "list[Tensor]",
        number: "Callable[[Symbolic], Any]",
        is_frozen: "Callable[[Storage], bool]",
    ) -> Graph:
        """A graph of its own for some of what was recorded, with a number in place of each symbolic one."""

        def any_number(value: Symbolic) -> "Any":
            """One may be left over from another capture."""
            return number(value) if value.algebra is self.algebra else value.fixed()

        return _Specializer(self.blanks, any_number, is_frozen).graph(inputs, nodes, outputs)


class _Specializer:
    def __init__(
        self, blanks: "dict[Storage, Device]", number: "Callable[[Symbolic], Any]", is_frozen: "Callable[[Any], bool]"
    ) -> None:
        self.blanks, self.number, self.is_frozen = blanks, number, is_frozen
        self.storages: "dict[Storage, Storage]" = {}
        self.layouts: "dict[Layout, Layout]" = {}
        self.held: "dict[Storage, Storage]" = {}
        self.nodes: "list[Node]" = []

    def graph(self, inputs: "list[Tensor]", nodes: "list[Node]", outputs: "list[Tensor]") -> Graph:
        inputs = list(map(self.value, inputs))
        for node in nodes:
            operands, results = tuple(map(self.value, node.inputs)), tuple(map(self.value, node.outputs))
            if not node.writes or any(x.layout.size for x in results):
                self.nodes.append(Node(node.op, operands, self.definite(node.attrs), results, node.writes))
        outputs = list(map(self.value, outputs))
        return Graph(inputs, self.nodes, outputs, self.held)

    def definite(self, value: "Any") -> "Any":
        if type(value) is tuple:
            return tuple(map(self.definite, value))
        return self.number(value) if type(value) is Symbolic else value

    def value(self, x: "Tensor") -> "Tensor":
        layout, storage = x.layout, x.storage
        if layout not in self.layouts:
            self.layouts[layout] = layout.restrided(self.definite(layout.shape), self.definite(layout.strides))
        if storage not in self.storages:
            self.storages[storage] = self.storage(storage)
        return wrap(self.storages[storage], self.layouts[layout], self.definite(x.offset))

    def storage(self, storage: Storage) -> Storage:
        if not isinstance(storage, Buffer):
            if self.is_frozen(storage):
                return storage
            self.held[buffer := Buffer(0)] = storage
            return buffer
        buffer = Buffer(self.definite(storage.nbytes))
        if storage in self.blanks:  # every buffer needs a node that makes it
            layout = dense((buffer.nbytes,), uint8, self.blanks[storage])
            self.nodes.append(Node(BLANK, (), (layout,), (wrap(buffer, layout),)))
        return buffer
