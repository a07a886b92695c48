"""A reader of pickles that builds plain containers, and calls only what it is given.

`pickle.Unpickler` with a `find_class` is not enough for files from strangers: a few bytes can make it
allocate gigabytes for its memo, overflow the C stack while hashing a key, or set attributes on whatever
`find_class` returned. No opcode here does any of that.
"""

import pickle
import pickletools
import struct
from collections.abc import Callable, Mapping
from typing import Any

from .containers import MAX_NESTING, Containers, check_shape
from .decoding import Malformed, brief

MAX_PICKLE_BYTES = 32_000_000
MAX_MEMO = 1_000_000

_FRAME_HEADER_BYTES = 9
_OPCODES = {ord(opcode.code): opcode.name for opcode in pickletools.opcodes}


class _Machine:
    """Each method runs some opcodes. It gets the number that follows the opcode, or a constant of the table's."""

    def __init__(self, data: bytes, admitted: Mapping[str, Any], persistent: Callable[[Any], Any]) -> None:
        self.data, self.position, self.frame_end = data, 0, 0
        self.containers = Containers(len(data))
        self.admitted = self.containers.constructors() | dict(admitted)
        self.persistent = persistent
        self.stack: list[Any] = []
        self.below_marks: list[list[Any]] = []
        self.memo: dict[int, Any] = {}

    def run(self) -> Any:
        data, stop = self.data, pickle.STOP[0]
        while (code := data[self.position]) != stop:
            if code not in _STEPS:
                name = _OPCODES.get(code, code)
                raise Malformed(f"the pickle uses the opcode {name}, which tensors and plain containers do not need")
            step, argument, size = _STEPS[code]
            start = self.position
            if size:
                (argument,) = argument(data, start + 1)
            self.position += 1 + size
            step(self, argument)
            if start < self.frame_end < self.position:
                raise ValueError("a frame ends within an opcode")
        (value,) = self.stack
        return value

    def following(self, count: int) -> bytes:
        self.position += count
        return self.data[self.position - count : self.position]  # if this is short, so is the next opcode

    def take(self, count: "int | None") -> list[Any]:
        """Items from the stack: with None, all since the last mark."""
        if count is None:
            items, self.stack = self.stack, self.below_marks.pop()
            return items
        if count > len(self.stack):
            raise IndexError("the stack is empty")
        items = self.stack[len(self.stack) - count :]
        del self.stack[len(self.stack) - count :]
        return items

    def ignore(self, _: Any) -> None:
        pass

    def frame(self, length: int) -> None:
        if self.frame_end > self.position - _FRAME_HEADER_BYTES or self.position + length > len(self.data):
            raise ValueError("a frame overruns the next one, or the end")
        self.frame_end = self.position + length

    def push(self, value: Any) -> None:
        self.stack.append(value)

    def push_text(self, count: int) -> None:
        self.stack.append(self.following(count).decode("utf-8", "surrogatepass"))

    def push_bytes(self, count: int) -> None:
        self.stack.append(self.following(count))

    def push_bytearray(self, count: int) -> None:
        self.stack.append(bytearray(self.following(count)))

    def push_integer(self, count: int) -> None:
        self.stack.append(int.from_bytes(self.following(count), "little", signed=True))

    def push_empty(self, kind: type) -> None:
        self.containers.count(4 if kind is set else 1)  # an empty set is as large as four lists
        self.stack.append(kind())

    def remember(self, index: "int | None") -> None:
        size = len(self.memo)
        if index is not None and index > size:  # picklers count up, and scattered numbers could be made to collide
            raise ValueError(f"its memo skips to entry {index}")
        if size >= MAX_MEMO:
            raise Malformed(f"the pickle's memo has more than {MAX_MEMO} entries")
        self.memo[size if index is None else index] = self.stack[-1]

    def recall(self, index: int) -> None:
        self.stack.append(self.memo[index])

    def mark(self, _: None) -> None:
        if len(self.below_marks) > 2 * MAX_NESTING:
            raise Malformed(f"the pickle's containers are nested more than {MAX_NESTING} deep")
        self.below_marks.append(self.stack)
        self.stack = []

    def make_tuple(self, count: "int | None") -> None:
        self.containers.count()
        items = tuple(self.take(count))
        self.stack.append(items)

    def append(self, count: "int | None") -> None:
        items = self.take(count)
        list.extend(self.stack[-1], items)

    def set_items(self, count: "int | None") -> None:
        items = self.take(count)
        if len(items) % 2:
            raise ValueError("a key has no value")
        dict.update(self.stack[-1], zip(map(self.containers.key, items[::2]), items[1::2]))

    def add_items(self, _: None) -> None:
        items = self.take(None)
        set.update(self.stack[-1], map(self.containers.key, items))

    def find(self, on_stack: bool) -> None:
        module, name = self.take(2) if on_stack else (self.line(), self.line())
        full = ".".join(["builtins" if isinstance(module, str) and module == "__builtin__" else module, name])
        if full not in self.admitted:
            raise Malformed(f"the pickle refers to {brief(full)}, but only tensors and plain containers are loaded")
        self.stack.append(self.admitted[full])

    def line(self) -> str:
        return self.following(self.data.index(b"\n", self.position) + 1 - self.position)[:-1].decode()

    def call(self, _: None) -> None:
        function, arguments = self.take(2)
        if not callable(function) or not isinstance(arguments, tuple):
            raise Malformed("the pickle has a call that is not of a function on a tuple")
        self.containers.count()
        self.stack.append(function(*arguments))

    def fetch(self, _: None) -> None:
        self.stack.append(self.persistent(self.stack.pop()))

    def build(self, _: None) -> None:
        self.stack.pop()  # an OrderedDict's attributes, such as a state dict's `_metadata`
        if not isinstance(self.stack[-1], dict):
            raise Malformed("the pickle uses the opcode BUILD on something other than a dict")


def _steps() -> dict[int, tuple[Any, Any, int]]:
    """By opcode: the method, its constant or what unpacks its number, and that number's size."""
    m = _Machine
    with_numbers = {
        m.ignore: {"PROTO": "B"},
        m.frame: {"FRAME": "<Q"},
        m.push: {"BININT1": "B", "BININT2": "<H", "BININT": "<i", "BINFLOAT": ">d"},
        m.push_integer: {"LONG1": "B", "LONG4": "<I"},
        m.push_text: {"SHORT_BINUNICODE": "B", "BINUNICODE": "<I", "SHORT_BINSTRING": "B", "BINSTRING": "<I"},
        m.push_bytes: {"SHORT_BINBYTES": "B", "BINBYTES": "<I"},
        m.push_bytearray: {"BYTEARRAY8": "<Q"},
        m.remember: {"BINPUT": "B", "LONG_BINPUT": "<I"},
        m.recall: {"BINGET": "B", "LONG_BINGET": "<I"},
    }
    with_constants: dict[Any, dict[str, Any]] = {
        m.push: {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()},
        m.push_empty: {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set},
        m.remember: {"MEMOIZE": None},
        m.mark: {"MARK": None},
        m.make_tuple: {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "TUPLE": None},
        m.append: {"APPEND": 1, "APPENDS": None},
        m.set_items: {"SETITEM": 2, "SETITEMS": None},
        m.add_items: {"ADDITEMS": None},
        m.find: {"GLOBAL": False, "STACK_GLOBAL": True},
        m.call: {"REDUCE": None},
        m.fetch: {"BINPERSID": None},
        m.build: {"BUILD": None},
    }
    steps: dict[str, tuple[Any, Any, int]] = {}
    for step, codes in with_numbers.items():
        steps |= {name: (step, struct.Struct(code).unpack_from, struct.calcsize(code)) for name, code in codes.items()}
    for step, constants in with_constants.items():
        steps |= {name: (step, constant, 0) for name, constant in constants.items()}
    return {code: steps[name] for code, name in _OPCODES.items() if name in steps}


_STEPS = _steps()


def unpickle(data: bytes, admitted: Mapping[str, Any], persistent: Callable[[Any], Any]) -> Any:
    """The value of a pickle of protocol 2 or later. `admitted` stands in for the globals that it may name."""
    machine = _Machine(data, admitted, persistent)
    try:
        value = machine.run()
    except Malformed:
        raise
    except (LookupError, OverflowError, TypeError, ValueError, struct.error) as error:
        raise Malformed(f"the pickle is damaged before byte {machine.position}: {brief(str(error))}") from None
    check_shape(value, len(data))
    return value
