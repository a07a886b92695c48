"""The containers of a pickle, held to a cost in proportion to its size.

A pickle can name one object any number of times at two bytes each, so whatever walks, copies, hashes or
compares an object must be counted.
"""

from collections.abc import Callable
from typing import Any

from .decoding import Malformed

MAX_NESTING = 100
MAX_OBJECTS = 1_000_000
MAX_REPEATS = 1_000_000  # items that are reached again through shared containers

_SCALARS = (str, bytes, int, float, type(None))
_SIZED = (str, bytes, tuple, list, dict, set)
_MAX_KEY_ITEMS = 64
_MAX_COLLISIONS = 64
_BYTES_AN_ITEM = 64  # comparing this many costs about as much as copying a reference


class Containers:
    def __init__(self, budget: int) -> None:
        self.budget = budget  # of items to copy or compare
        self.made = 0
        self.by_hash: dict[int, list[Any]] = {}

    def constructors(self) -> dict[str, Callable[..., Any]]:
        """Stand-ins for the built-in types that pickles call by name."""
        plain: dict[str, Callable[..., Any]] = {
            "collections.OrderedDict": self._dict,
            "collections.Counter": self._dict,
            "_codecs.encode": lambda text, encoding: str.encode(text, "latin1"),  # how protocol 2 spells bytes
            "builtins.set": lambda items=(): set(map(self.key, items)),
            "builtins.bytes": lambda: b"",
            "builtins.bytearray": lambda data=b"": bytearray(memoryview(data)),
        }
        numbers = {"builtins.complex": lambda real, imag: complex(float.__float__(real), float.__float__(imag))}
        return {name: self._charging(make) for name, make in plain.items()} | numbers

    def _charging(self, make: Callable[..., Any]) -> Callable[..., Any]:
        def charged(*arguments: Any) -> Any:
            for argument in arguments:
                if not isinstance(argument, _SIZED):
                    raise Malformed(f"the pickle makes a container from one {type(argument).__name__}")
                self._spend(len(argument))
            return make(*arguments)

        return charged

    def _dict(self, items: Any = ()) -> dict[Any, Any]:
        return {self.key(key): value for key, value in (items.items() if isinstance(items, dict) else items)}

    def _spend(self, items: int) -> None:
        self.budget -= items
        if self.budget < -MAX_REPEATS:
            raise Malformed("the pickle expands to more items than it has bytes")

    def count(self, objects: int = 1) -> None:
        self.made += objects
        if self.made > MAX_OBJECTS:
            raise Malformed(f"the pickle makes more than {MAX_OBJECTS} containers and tensors")

    def key(self, value: Any) -> Any:
        """A dict key or set member, of a kind that is quick to hash and to find."""
        if isinstance(value, str) and len(value) < _BYTES_AN_ITEM:
            return value
        for item in value if isinstance(value, tuple) and len(value) <= _MAX_KEY_ITEMS else (value,):
            if not isinstance(item, _SCALARS):
                raise Malformed("a key is neither a string, a number nor a short tuple of those")
            size = len(item) if isinstance(item, (str, bytes)) else item.bit_length() if isinstance(item, int) else 0
            self._spend(1 + size // _BYTES_AN_ITEM)
        if not isinstance(value, (str, bytes)) and not (isinstance(value, int) and hash(value) == value):
            alike = self.by_hash.setdefault(hash(value), [])  # only the hashes of strings are unpredictable
            if value not in alike:
                alike.append(value)
            if len(alike) > _MAX_COLLISIONS:
                raise Malformed(f"more than {_MAX_COLLISIONS} keys have the same hash")
        return value


def check_shape(value: Any, pickle_bytes: int) -> None:
    """Refuse a value that its users could not recurse over: one too deep, with a cycle, or too large as a tree."""
    measures: dict[int, tuple[int, int]] = {}

    def measure(container: Any, room: int) -> tuple[int, int]:
        """Its height, and its items at all depths."""
        if id(container) not in measures and room:
            height, items = 0, len(container)
            for item in container.values() if isinstance(container, dict) else container:
                if isinstance(item, (tuple, list, dict, set)):
                    inner_height, inner_items = measure(item, room - 1)
                    height, items = max(height, inner_height), items + inner_items
                elif callable(item):
                    raise Malformed(
                        "the pickle holds a class or a function, but only tensors and plain containers load"
                    )
            measures[id(container)] = height + 1, items
        if not room or measures[id(container)][0] > room:
            raise Malformed(f"the pickle's containers are nested more than {MAX_NESTING} deep")
        return measures[id(container)]

    if measure([value], MAX_NESTING + 1)[1] > pickle_bytes + MAX_REPEATS:
        raise Malformed(f"the pickle's shared containers repeat more than {MAX_REPEATS} items")
