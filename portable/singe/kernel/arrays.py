"""Tensors, shared memory and local arrays, as a kernel indexes them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

from ..core.dtypes import INTEGER, DType, int64, widened
from .values import Number, Vector, cast, context, dtype_of


class Element(NamedTuple):
    array: Array
    offset: Number
    bounds: list[tuple[Number, Number]]  # each index, and the extent that it must be below


@dataclass(eq=False, repr=False)
class Array:
    """Has a `shape`, `strides`, `size`, `ndim` and `dtype`. Fewer indices than axes give a view."""

    name: str
    memory: Any
    dtype: DType
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]
    contiguous: bool
    writable: bool
    offset: Any = 0
    bounds: tuple[tuple[Any, Any], ...] = ()
    folded: Array | None = None  # what this is the `flat` of, if that has gaps

    @property
    def description(self) -> str:
        return f"the array {self.name}, with {self.ndim} axes left to index"

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return prod(self.shape)

    @property
    def flat(self) -> Array:
        """The elements in row-major order, along one axis."""
        if self.ndim == 1:
            return self
        return replace(self, shape=(self.size,), strides=(1,), folded=None if self.contiguous else self)

    @property
    def unstrided(self) -> Array:
        """The memory from the first element on, for unchecked kernels that apply the strides themselves."""
        if context().checked:
            raise TypeError(f"{self.name}.unstrided has no bounds to check, so it needs checked=False")
        return replace(self, shape=(0,), strides=(1,))

    def __repr__(self) -> str:
        return f"<{self.name}: {self.dtype} {self.shape}>"

    def __iter__(self) -> Any:
        raise TypeError(f"cannot loop over the array {self.name}; loop over a range and index it")

    def __getitem__(self, index: Any) -> Any:
        view = self._indexed(index)
        return view if view.ndim else context().load(view.element(), 1)[0]

    def __setitem__(self, index: Any, value: Any) -> None:
        self.store(index, value if isinstance(value, Vector) else (value,))

    def load(self, index: Any, width: int) -> Vector:
        """A vector of the elements from `index` on, along the last axis."""
        return Vector(x for element, count in self._runs(index, width) for x in context().load(element, count))

    def store(self, index: Any, values: Sequence[Any]) -> None:
        numbers = self.accepted(values)
        for first, (element, count) in enumerate(self._runs(index, len(numbers))):
            context().store(element, numbers[first : first + count])

    def accepted(self, values: Sequence[Any]) -> list[Number]:
        """Values that are about to be written, in the dtype that holds them."""
        if not self.writable:
            raise TypeError(f"cannot write to {self.name}, since the parameter is not annotated as an Output")
        for dtype in map(dtype_of, values):
            if dtype.level > self.dtype.level:
                raise TypeError(f"a {dtype} cannot be written to {self.name}, which holds {self.dtype}; cast it")
        return [cast(value, widened(self.dtype)) for value in values]

    def at(self, index: Any) -> Element:
        view = self._indexed(index)
        if view.ndim:
            raise IndexError(f"{self.name} has {self.ndim} axes, so an element needs as many indices")
        return view.element()

    def element(self) -> Element:
        """The first one."""
        index, bounds = context().index, []
        for position, extent in self.bounds if context().checked else ():
            dtype = index if dtype_of(position).itemsize <= index.itemsize else int64
            bounds.append((cast(position, dtype), cast(extent, dtype)))
        return Element(self, cast(self.offset, index), bounds)

    def _runs(self, index: Any, width: int) -> list[tuple[Element, int]]:
        if type(width) is not int or width < 1:
            raise TypeError(f"the width of a vector must be a positive compile-time integer, not {width}")
        if width == 1:
            return [(self.at(index), 1)]
        *outer, last = index if isinstance(index, tuple) else (index,)
        if self.folded or type(self.strides[-1]) is not int or self.strides[-1] != 1:
            return [(self.at((*outer, last + step)), 1) for step in range(width)]
        first, final = self.at(index), self.at((*outer, last + (width - 1)))
        return [(first._replace(bounds=first.bounds + final.bounds[-1:]), width)]

    def _indexed(self, index: Any) -> Array:
        indices = index if isinstance(index, tuple) else (index,)
        if len(indices) > self.ndim:
            raise IndexError(f"{self.name} has {self.ndim} axes, and cannot take {len(indices)} indices")
        offset, bounds = self.offset, self.bounds
        for position, extent, stride in zip(indices, self.shape, self.strides):
            if not dtype_of(position).kind & INTEGER:
                raise TypeError(f"an index into {self.name} must be an integer, not a {dtype_of(position)}")
            if isinstance(position, int) and position < 0:
                position = position + extent
            bounds += ((position, extent),)
            position = cast(position, context().index)
            if self.folded:
                offset += sum(i * step for i, step in zip(unravel(position, self.folded.shape), self.folded.strides))
            else:
                offset += position * stride
        rest = slice(len(indices), None)
        return replace(
            self, shape=self.shape[rest], strides=self.strides[rest], offset=offset, bounds=bounds, folded=None
        )


def unravel(position: Any, shape: Sequence[Any]) -> tuple[Any, ...]:
    """The indices of an element, from its position in row-major order."""
    indices: tuple[Any, ...] = ()
    for extent in shape[:0:-1]:
        outer = position // extent
        position, indices = outer, (position % extent if type(extent) is int else position - outer * extent, *indices)
    return (position, *indices) if shape else ()
