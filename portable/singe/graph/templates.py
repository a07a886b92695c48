"""Rebuilding, after each replay, the Python values that the captured call made."""

import sys

from ..core.tensor import Tensor
from .arguments import WRAPPED, instance, is_array, is_container, is_operand, members, rebuilt
from .holders import Attributes
from .recorder import Placeholder
from .symbols import Symbolic, is_symbolic, settled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any

    from .arguments import Arguments, StandIns

    # From a call's arguments, the graph's outputs and the algebra's values.
    Template = Callable[[Arguments, Sequence[Tensor], Sequence[Any]], Any]


class Uncapturable(Exception):
    """The function does something that a replay would not do, so it has to run eagerly."""

    def __init__(self, reason: str, is_routine: bool = False) -> None:
        super().__init__(reason)
        self.is_routine = is_routine  # part of ordinary use, and so worth no warning


class Templates:
    def __init__(self, given: "Arguments | StandIns", known: "dict[int, Any]") -> None:
        self.known = known  # what existed before the call, by id
        self.tensors: "list[Tensor]" = []  # every new one, in an order that an eager call would repeat
        self.outputs: "list[Tensor]" = []
        self.numbers: "list[int]" = []  # the algebra's values that are used
        self._under_way: "dict[int, Any]" = {}
        self._made: "dict[int, Template]" = {}
        for index, x in enumerate(given.tensors):
            self._made[id(x)] = _given("tensors", index)
        for index, container in enumerate(given.containers):
            self._made[id(container)] = _given("containers", index)

    def of(self, value: "Any") -> "Template":
        if type(value) is Symbolic:
            return self._number(value)
        if id(value) in self._made:
            return self._made[id(value)]
        if id(value) in self.known:
            return _itself(value)
        if id(value) in self._under_way:
            raise Uncapturable("it makes an object that refers to itself")
        self._under_way[id(value)] = value  # which also keeps its id from being reused
        self._made[id(value)] = template = self._new(value)
        return template

    def has_tensors(self, value: "Any") -> bool:
        return any(isinstance(each, Tensor) for each in self._varying_parts(value))

    def varies(self, value: "Any") -> bool:
        return any(True for _ in self._varying_parts(value))

    def _number(self, value: Symbolic) -> "Template":
        if settled(value) is not value:
            return _itself(settled(value))
        index = value.index
        self.numbers.append(index)
        return lambda arguments, outputs, numbers: numbers[index]

    def _new(self, value: "Any") -> "Template":
        if isinstance(value, Tensor):
            return self._tensor(value)
        if is_array(value):
            return lambda *run: value.copy()
        if type(value) is slice:
            bounds = self._each([value.start, value.stop, value.step])
            return lambda *run: slice(*bounds(*run))
        has_plain_keys = not isinstance(value, dict) or not self.varies(list(value))
        if (is_container(value) or type(value) is set) and has_plain_keys:
            items, like = self._each(members(value)), _emptied(value)
            return lambda *run: rebuilt(like, items(*run))
        if hasattr(type(value), "__next__"):
            raise Uncapturable("it makes an iterator")
        if not self.varies(value):
            return _itself(value)
        if callable(value) or not has_plain_keys or isinstance(value, (list, tuple)) or not _attributes(value):
            raise Uncapturable(f"it keeps tensors in a {type(value).__name__}, which a replay cannot make")
        return self._object(value)

    def _tensor(self, x: Tensor) -> "Template":
        if type(x) is not Tensor or not is_operand(x):
            raise Uncapturable("it makes a parameter or a quantized tensor")
        self.tensors.append(x)
        if not _is_made_anew(x):
            return _itself(x)
        index = len(self.outputs)
        self.outputs.append(x)
        return lambda arguments, outputs, numbers: outputs[index]

    def _object(self, value: "Any") -> "Template":
        attributes, kind = _attributes(value), type(value)
        names, fields = list(attributes), self._each(members(attributes))
        entries = self.of(dict(value) if isinstance(value, dict) else {})

        def make(*run: "Any") -> "Any":
            made = instance(kind, zip(names, fields(*run)))
            for key, entry in entries(*run).items():
                made[key] = entry
            return made

        return make

    def _each(self, values: "list[Any]") -> "Callable[..., list[Any]]":
        parts = [self.of(each) for each in values]
        return lambda *run: [part(*run) for part in parts]

    def _varying_parts(self, value: "Any") -> "Iterator[Any]":
        """The tensors and numbers, however deep in a new object, that are another call's to make."""
        pending, seen = [value], {}
        while pending:
            value = pending.pop()
            if id(value) in self.known or id(value) in seen:
                continue
            seen[id(value)] = value
            if isinstance(value, Tensor):
                yield from [value] if _is_made_anew(value) else []
            elif type(value) is Symbolic:
                yield from [value] if settled(value) is value else []
            elif not isinstance(value, (type, type(sys), Placeholder)):
                pending += _parts(value)


def _is_made_anew(x: Tensor) -> bool:
    """A view of a weight may depend on the sizes."""
    return isinstance(x.storage, Placeholder) or x.base is not None or is_symbolic(x)


def _itself(value: "Any") -> "Template":
    return lambda arguments, outputs, numbers: value


def _given(table: str, index: int) -> "Template":
    return lambda arguments, outputs, numbers: getattr(arguments, table)[index]


def _emptied(container: "Any") -> "Any":
    if type(container) is dict:
        return dict.fromkeys(map(settled, container))
    return rebuilt(container, [None] * len(members(container)))


def _attributes(value: "Any") -> "dict[str, Any]":
    slots = [name for base in type(value).__mro__ for name in vars(base).get("__slots__", ())]
    names = [name for name in slots if not name.startswith("__") and hasattr(value, name)]
    return {**getattr(value, "__dict__", {}), **{name: getattr(value, name) for name in names}}


def _parts(value: "Any") -> "list[Any]":
    kind = type(value)
    names = [name for name in WRAPPED + ("__closure__", "__defaults__", "start", "stop") if name in vars(kind)]
    parts = members(_attributes(value)) + [getattr(value, name, None) for name in names]
    if kind.__name__ == "cell":
        return [Attributes(value, ["cell_contents"]).get("cell_contents")]
    if isinstance(value, dict):
        return parts + list(value) + members(value)
    return (
        parts + list(value) if isinstance(value, (list, tuple, set, frozenset)) or kind.__name__ == "deque" else parts
    )
