"""Complex numbers to and from lists. cffi converts them in C, where Python's own library must call `complex`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from singe.core.dtypes import DType, complex64
from singe.core.encodings import Complexes

from ._kernels import ffi


class NativeComplexes(Complexes):
    def __init__(self, buffer: Any, dtype: DType) -> None:
        super().__init__(buffer, dtype)
        self.row = ffi.from_buffer("float _Complex[]" if dtype is complex64 else "double _Complex[]", buffer)

    def read(self, start: int, count: int, step: int = 1) -> list[Any]:
        return list(self.row[start : start + count]) if step == 1 else super().read(start, count, step)

    def write(self, start: int, step: int, values: Sequence[Any]) -> None:
        if step != 1:
            return super().write(start, step, values)
        self.row[start : start + len(values)] = values
