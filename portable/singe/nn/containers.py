"""Modules that hold other modules, or parameters, by position or by key."""

from ..core.arguments import integer
from ..core.tensor import Tensor
from .module import CHILD, PARAMETER, Module
from .parameter import Parameter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any, TypeVar

    L = TypeVar("L", bound="_List")


class _Container(Module):
    _holds = CHILD

    def __len__(self) -> int:
        return len(self._member_names[self._holds])

    def _keys(self) -> "list[str]":
        return list(self._member_names[self._holds])

    def _values(self) -> "list[Any]":
        return [getattr(self, name) for name in self._member_names[self._holds]]

    def _put(self, name: str, value: "Any") -> None:
        if self._holds == PARAMETER and isinstance(value, Tensor) and not isinstance(value, Parameter):
            value = Parameter(value)
        self._register(self._holds, name, value)

    def extra_repr(self) -> str:
        return "\n".join([f"({name}): {x.dtype} {x.shape}" for name, x in self._members(PARAMETER)])


class _List(_Container):
    def __iter__(self) -> "Iterator[Any]":
        return iter(self._values())

    def _name_at(self, index: int) -> str:
        if not -len(self) <= integer(type(self).__name__, "an index", index) < len(self):
            raise IndexError(f"{type(self).__name__}: index {index} is out of range for {len(self)} items")
        return self._member_names[self._holds][int(index)]

    def __getitem__(self, index: "int | slice") -> "Any":
        if isinstance(index, slice):
            return type(self)().extend([getattr(self, name) for name in self._keys()[index]])
        return getattr(self, self._name_at(index))

    def __setitem__(self, index: int, value: "Any") -> None:
        self._put(self._name_at(index), value)

    def __delitem__(self, index: "int | slice") -> None:
        dropped = set(self._keys()[index] if isinstance(index, slice) else [self._name_at(index)])
        self._renumber([getattr(self, name) for name in self._keys() if name not in dropped])

    def _renumber(self, values: "list[Any]") -> None:
        for name in self._keys():
            delattr(self, name)
        self.extend(values)

    def append(self: "L", value: "Any") -> "L":
        number = len(self)
        while str(number) in self._member_roles:  # a slice of a Sequential keeps its layers' numbers
            number += 1
        self._put(str(number), value)
        return self

    def extend(self: "L", values: "Iterable[Any]") -> "L":
        for value in list(values):
            self.append(value)
        return self

    __iadd__ = extend

    def __add__(self: "L", other: "Iterable[Any]") -> "L":
        return type(self)().extend(self).extend(other)

    def insert(self: "L", index: int, value: "Any") -> "L":
        index = integer(type(self).__name__, "an index", index)
        values = self.append(value)._values()
        values.insert(index, values.pop())
        self._renumber(values)
        return self

    def pop(self, index: "int | slice" = -1) -> "Any":
        value = self[index]
        del self[index]
        return value


class _Dict(_Container):
    def __iter__(self) -> "Iterator[str]":
        return iter(self._keys())

    def __contains__(self, key: str) -> bool:
        return self._member_roles.get(key) == self._holds

    def __getitem__(self, key: str) -> "Any":
        if key not in self:
            raise KeyError(key)
        return getattr(self, key)

    def __setitem__(self, key: str, value: "Any") -> None:
        self._put(key, value)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def keys(self) -> "list[str]":
        return self._keys()

    def values(self) -> "list[Any]":
        return self._values()

    def items(self) -> "list[tuple[str, Any]]":
        return list(zip(self._keys(), self._values()))

    def get(self, key: str, default: "Any" = None) -> "Any":
        return self[key] if key in self else default  # noqa: SIM401 (this is `get`)

    def pop(self, key: str) -> "Any":
        value = self[key]
        delattr(self, key)
        return value

    def clear(self) -> None:
        for key in self:
            delattr(self, key)

    def update(self, items: "Any") -> None:
        """Add the entries of a mapping, or (key, value) pairs."""
        for key, value in items.items() if hasattr(items, "items") else items:
            self._put(key, value)


class Sequential(_List):
    """Calls modules one after another. They are given in order, or as one dict that names them."""

    def __init__(self, *args: "Any") -> None:
        super().__init__()
        if len(args) == 1 and isinstance(args[0], dict):
            for name, module in args[0].items():
                self._put(name, module)
        else:
            self.extend(args)

    def __getitem__(self, index: "int | slice") -> "Any":
        if not isinstance(index, slice):
            return super().__getitem__(index)
        part = Sequential()
        for name in self._keys()[index]:
            part._put(name, getattr(self, name))
        return part

    def forward(self, input: "Any") -> "Any":
        for name in self._member_names[CHILD]:
            input = getattr(self, name)(input)
        return input


class ModuleList(_List):
    """A list whose modules are registered."""

    def __init__(self, modules: "Iterable[Module] | None" = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)


class ModuleDict(_Dict):
    """An ordered dict whose modules are registered."""

    def __init__(self, modules: "Any" = None) -> None:
        super().__init__()
        self.update(() if modules is None else modules)


class ParameterList(_List):
    """A list whose tensors are registered as parameters."""

    _holds = PARAMETER

    def __init__(self, values: "Iterable[Tensor] | None" = None) -> None:
        super().__init__()
        self.extend(() if values is None else values)


class ParameterDict(_Dict):
    """An ordered dict whose tensors are registered as parameters."""

    _holds = PARAMETER

    def __init__(self, parameters: "Any" = None) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)
