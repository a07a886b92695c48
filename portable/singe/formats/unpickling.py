"""A reader of pickles that builds plain containers, and calls only what it is given.

`pickle.Unpickler` with a `find_class` is not enough for files from strangers: a few bytes can make it
allocate gigabytes for its memo, overflow the C stack while hashing a key, or set attributes on whatever
`find_class` returned. Here `pickletools` decodes the opcodes, and no opcode does any of that.
"""

import pickletools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .decoding import Malformed, brief

MAX_NESTING = 100

_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "NONE"}
_LITERALS |= {"BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8"}
_FRESH: dict[str, Callable[[], Any]] = {
    "NEWTRUE": lambda: True,
    "NEWFALSE": bool,
    "EMPTY_TUPLE": tuple,
    "EMPTY_LIST": list,
    "EMPTY_DICT": dict,
    "EMPTY_SET": set,
}
# How many items an opcode takes from the stack. The others that take any, take all since the last mark.
_COUNTS = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2}
_SCALARS = (str, bytes, int, float, type(None))
_MAX_KEY_LENGTH = 64


def _key(value: Any) -> Any:
    """A dict key or set member, of a kind that is quick to hash."""
    flat = isinstance(value, tuple) and len(value) <= _MAX_KEY_LENGTH
    if not all(isinstance(item, _SCALARS) for item in (value if flat else (value,))):
        raise Malformed("a key is neither a string, a number nor a short tuple of those")
    return value


def _set(items: Iterable[Any] = ()) -> set[Any]:
    return set(map(_key, items))


def _dict(items: Any = ()) -> dict[Any, Any]:
    return {_key(key): value for key, value in (items.items() if isinstance(items, dict) else items)}


_CONTAINERS: dict[str, Any] = {
    "collections.OrderedDict": _dict,
    "collections.Counter": _dict,
    "_codecs.encode": lambda text, encoding: str.encode(text, "latin1"),  # how protocol 2 spells bytes
    "builtins.set": _set,
    "builtins.bytes": lambda: b"",
    "builtins.complex": complex,
}


class _Machine:
    def __init__(self, admitted: Mapping[str, Any], persistent: Callable[[Any], Any], budget: int) -> None:
        self.admitted = _CONTAINERS | dict(admitted)
        self.persistent = persistent
        self.budget = budget  # of items that calls may copy: the memo could feed them one long list forever
        self.stack: list[Any] = []
        self.below_marks: list[list[Any]] = []
        self.memo: dict[int, Any] = {}

    def take(self, count: "int | None") -> list[Any]:
        if count is None:
            items, self.stack = self.stack, self.below_marks.pop()
            return items
        return [self.stack.pop() for _ in range(count)][::-1]

    def find(self, name: str) -> Any:
        if name not in self.admitted:
            raise Malformed(f"the pickle refers to {brief(name)}, but only tensors and plain containers are loaded")
        return self.admitted[name]

    def call(self, function: Any, arguments: Any) -> Any:
        if not callable(function) or not isinstance(arguments, tuple):
            raise Malformed("the pickle has a call that is not of a function on a tuple")
        if function in _CONTAINERS.values():
            self.budget -= sum(
                len(item) for item in arguments if isinstance(item, (str, bytes, tuple, list, dict, set))
            )
            if self.budget < 0:
                raise Malformed("the pickle expands to more items than it has bytes")
        return function(*arguments)

    def step(self, name: str, argument: Any) -> None:
        if name in _LITERALS:
            self.stack.append(argument)
        elif name in _FRESH:
            self.stack.append(_FRESH[name]())
        elif name in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
            self.memo[len(self.memo) if argument is None else argument] = self.stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            self.stack.append(self.memo[argument])
        elif name == "MARK":
            self.below_marks.append(self.stack)
            self.stack = []
        elif name not in ("PROTO", "FRAME", "STOP"):
            self.combine(name, argument)

    def combine(self, name: str, argument: Any) -> None:
        if name.startswith("TUPLE"):
            result: Any = tuple(self.take(_COUNTS.get(name)))
        elif name.startswith("APPEND"):
            items, result = self.take(_COUNTS.get(name)), self.stack.pop()
            list.extend(result, items)
        elif name.startswith("SETITEM"):
            items, result = self.take(_COUNTS.get(name)), self.stack.pop()
            dict.update(result, _dict(zip(items[::2], items[1::2])))
        elif name == "ADDITEMS":
            items, result = self.take(None), self.stack.pop()
            set.update(result, _set(items))
        elif name == "GLOBAL":
            result = self.find(argument.replace("__builtin__ ", "builtins ").replace(" ", "."))
        elif name == "STACK_GLOBAL":
            result = self.find(".".join(self.take(2)))
        elif name == "REDUCE":
            result = self.call(*self.take(2))
        elif name == "BINPERSID":
            result = self.persistent(self.stack.pop())
        elif name == "BUILD" and isinstance(self.stack[-2], dict):
            result, _ = self.take(2)  # an OrderedDict's attributes, such as a state dict's `_metadata`
        else:
            raise Malformed(f"the pickle uses the opcode {name}, which tensors and plain containers do not need")
        self.stack.append(result)


def _check_nesting(value: Any, heights: dict[int, int], room: int) -> int:
    """The height of a value, so that its users can recurse over it. A cycle has none."""
    if not isinstance(value, (tuple, list, dict)):
        return 0
    if id(value) not in heights and room:
        items = value.values() if isinstance(value, dict) else value
        heights[id(value)] = 1 + max((_check_nesting(item, heights, room - 1) for item in items), default=0)
    if heights.get(id(value), 1) > room:
        raise Malformed(f"the pickle's containers are nested more than {MAX_NESTING} deep")
    return heights[id(value)]


def unpickle(data: bytes, admitted: Mapping[str, Any], persistent: Callable[[Any], Any]) -> Any:
    """The value of a pickle of protocol 2 or later. `admitted` stands in for the globals that it may name."""
    machine = _Machine(admitted, persistent, len(data))
    try:
        for opcode, argument, _ in pickletools.genops(data):
            machine.step(opcode.name, argument)
        (value,) = machine.stack
    except Malformed:
        raise
    except (LookupError, OverflowError, TypeError, ValueError) as error:
        raise Malformed(f"the pickle is damaged: {brief(error)}") from None
    _check_nesting(value, {}, MAX_NESTING)
    return value
