"""Rebuilding, after each replay, the Python values that the captured call made."""

from ..core.tensor import Tensor
from .arguments import is_operand, members, rebuilt
from .recorder import Placeholder
from .symbols import Symbolic, settled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from .arguments import Arguments, StandIns

    # From a call's arguments, the graph's outputs and the algebra's values.
    Template = Callable[[Arguments, Sequence[Tensor], Sequence[Any]], Any]


class Uncapturable(Exception):
    """The function does something that a replay would not do, so it has to run eagerly."""


class Templates:
    def __init__(self, given: "Arguments | StandIns", known: "dict[int, Any]") -> None:
        self.known = known  # what existed before the call, by id
        self.tensors: "list[Tensor]" = []  # every new one, in an order that an eager call would repeat
        self.outputs: "list[Tensor]" = []
        self.numbers: "list[int]" = []  # the algebra's values that are used
        self._under_way: "dict[int, Any]" = {}
        self._made: "dict[int, Template | None]" = {}
        for index, x in enumerate(given.tensors):
            self._made[id(x)] = _given("tensors", index)
        for index, container in enumerate(given.containers):
            self._made[id(container)] = _given("containers", index)

    def of(self, value: "Any") -> "Template":
        return self.varying(value) or (lambda arguments, outputs, numbers: value)

    def varying(self, value: "Any") -> "Template | None":
        """None if the value itself will serve every call."""
        if type(value) is Symbolic:
            index, definite = value.index, settled(value)
            if definite is not value:
                return lambda arguments, outputs, numbers: definite
            self.numbers.append(index)
            return lambda arguments, outputs, numbers: numbers[index]
        if id(value) in self.known or id(value) in self._made:
            return self._made.get(id(value))
        if id(value) in self._under_way:
            raise Uncapturable("it makes an object that refers to itself")
        self._under_way[id(value)] = value  # which also keeps its id from being reused
        self._made[id(value)] = template = self._new(value)
        return template

    def _new(self, value: "Any") -> "Template | None":
        if isinstance(value, Tensor):
            if not is_operand(value):
                raise Uncapturable("it makes a quantized tensor")
            self.tensors.append(value)
            numbers = value.shape + value.layout.strides + (value.offset,)
            if not isinstance(value.storage, Placeholder) and Symbolic not in map(type, numbers):
                return None
            index = len(self.outputs)
            self.outputs.append(value)
            return lambda arguments, outputs, numbers: outputs[index]
        if type(value) in (list, tuple, dict) or (isinstance(value, (list, tuple, dict)) and not _attributes(value)):
            items, like = self.contents(value), _emptied(value)
            return lambda *run: rebuilt(like, items(*run))
        attributes = _attributes(value)
        if callable(value) or not any(map(self.varying, attributes.values())):
            return None
        kind: "Any" = type(value)
        names, fields = list(attributes), self.contents(attributes)
        entries = self.of(dict(value)) if isinstance(value, dict) else None

        def instance(*run: "Any") -> "Any":
            made = kind.__new__(kind)
            for name, field in zip(names, fields(*run)):
                object.__setattr__(made, name, field)
            for key, entry in entries(*run).items() if entries else ():
                made[key] = entry
            return made

        return instance

    def contents(self, container: "Any") -> "Callable[..., list[Any]]":
        parts = [self.of(each) for each in members(container)]
        return lambda *run: [part(*run) for part in parts]


def _given(table: str, index: int) -> "Template":
    return lambda arguments, outputs, numbers: getattr(arguments, table)[index]


def _emptied(container: "Any") -> "Any":
    return rebuilt(container, [None] * len(container))


def _attributes(value: "Any") -> "dict[str, Any]":
    slots = [name for base in type(value).__mro__ for name in vars(base).get("__slots__", ())]
    names = [name for name in slots if not name.startswith("__") and hasattr(value, name)]
    return {**getattr(value, "__dict__", {}), **{name: getattr(value, name) for name in names}}
