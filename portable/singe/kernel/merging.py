"""Where paths meet: the variables that carry a name's value out of a branch, or around a loop.

A value's *kind* says what such a variable must hold. It is a `Scalar`, a `Group` of kinds, or a `Fixed` object.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..core.dtypes import DType, bool_
from .arrays import Array
from .language import is_run_time
from .values import Number, Undecided, Vector, common_dtype, dtype_of, is_scalar, is_typed

UNSET: Any = object()  # the name has no value on this path
UNSETTLED: Any = object()  # it has values that no one variable can hold


@dataclass(frozen=True)
class Scalar:
    dtype: DType
    typed: bool  # or else it is still a Python number, whose dtype yields to another's

    def holding(self, held: Any) -> Number:
        return (Number if self.typed else Undecided)(held, self.dtype)


@dataclass(frozen=True)
class Group:
    container: Any
    members: tuple[Any, ...]

    def of(self, values: Any) -> Any:
        return getattr(self.container, "_make", self.container)(values)


@dataclass(frozen=True, eq=False)
class Fixed:
    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and same(self.value, other.value)


def same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, (int, float, str)) and repr(a) == repr(b))


def kind_of(value: Any) -> Any:
    if is_scalar(value):
        return Scalar(dtype_of(value), is_typed(value) or dtype_of(value) is bool_)
    if isinstance(value, (tuple, list)):
        return Group(type(value), tuple(map(kind_of, value)))
    return Fixed(value)


def joined(a: Any, b: Any) -> Any:
    """The kind that holds both."""
    if a == b or Fixed(UNSET) in (a, b):
        return b if a == Fixed(UNSET) else a
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        return Scalar(common_dtype([a.holding(None), b.holding(None)]), a.typed or b.typed)
    if isinstance(a, Group) and isinstance(b, Group) and (a.container, len(a.members)) == (b.container, len(b.members)):
        return Group(a.container, tuple(map(joined, a.members, b.members)))
    if {type(a), type(b)} == {Scalar, Group}:  # a number stands for a vector of it
        group, scalar = (a, b) if isinstance(a, Group) else (b, a)
        if group.container is Vector:
            return Group(Vector, tuple(joined(member, scalar) for member in group.members))
    return Fixed(UNSETTLED)


def decided(kind: Any) -> Any:
    if isinstance(kind, Group):
        return Group(kind.container, tuple(map(decided, kind.members)))
    return Scalar(kind.dtype, True) if isinstance(kind, Scalar) else kind


def members(value: Any, group: Group) -> Any:
    return value if isinstance(value, (tuple, list)) else [value] * len(group.members)


def escaping(value: Any) -> Any:
    """An object as it can be seen outside the branch that made it. A view's run-time offset cannot."""
    return UNSETTLED if isinstance(value, Array) and is_run_time(value.offset) else value


def paired(kind: Any, home: Any, value: Any) -> Iterator[tuple[Number, Any]]:
    """Each variable of `home`, with its part of `value`."""
    if isinstance(kind, Group):
        for parts in zip(kind.members, home, members(value, kind)):
            yield from paired(*parts)
    elif isinstance(kind, Scalar) and value is not UNSET:
        yield home, value
