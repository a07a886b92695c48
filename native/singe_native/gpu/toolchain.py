"""From CUDA or HIP source to machine code, through NVRTC or hiprtc. Neither needs a device."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from ..compiler.binaries import cached
from .vendors import Vendor, ffi


class Compiler:
    def __init__(self, vendor: Vendor, architecture: str | None) -> None:
        self._library = vendor.compiler()
        self._vendor = vendor
        self.options = vendor.options(architecture)

    @cached_property
    def version(self) -> tuple[int, int]:
        parts = ffi.new("int[2]")
        self._library.version(parts, parts + 1)
        return parts[0], parts[1]

    def cached(self, text: str, card: str) -> bytes:
        return cached(f"{self._vendor.name} {self.version} {self.options} {card}", text, lambda: self.compile(text))

    def compile(self, text: str) -> bytes:
        library, program = self._library, ffi.new("size_t *")
        options = [ffi.new("char[]", option.encode()) for option in self.options]
        if library.create(program, text.encode(), b"kernel", 0, ffi.NULL, ffi.NULL):
            raise MemoryError(f"{self._vendor.name}: the compiler cannot start")
        try:
            if library.compile(program[0], len(options), options):
                log = _fetched(library.log_size, library.log, program[0]).rstrip(b"\0").decode(errors="replace")
                raise RuntimeError(f"{self._vendor.name}: the kernel does not compile:\n{log}")
            return _fetched(library.code_size, library.code, program[0])
        finally:
            library.destroy(program)


def _fetched(measure: Any, fetch: Any, program: int) -> bytes:
    size = ffi.new("size_t *")
    measure(program, size)
    data = ffi.new("char[]", size[0] + 1)
    fetch(program, data)
    return bytes(ffi.buffer(data, size[0]))
