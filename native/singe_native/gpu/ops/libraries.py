"""NVIDIA's libraries of kernels, which work on our stream and in our memory. They are optional."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import vendors

if TYPE_CHECKING:
    from singe.core.tensor import Tensor

    from ..runtime import Runtime

# On a full card, making a handle or a plan also fails as "not initialized" or as "internal".
_SHORT_OF_MEMORY = {"cublasLt": (1, 3), "cufft": (2, 5)}


class Library:
    """Its functions go by their names without the library's own, and each returns 0 or an error's number."""

    def __init__(self, runtime: Any, name: str, functions: dict[str, str]) -> None:
        self._runtime, self._name = runtime, name
        table = {function: (name + function, parameters) for function, parameters in functions.items()}
        self._library = vendors.Library(vendors.nvidia_library(name), table, 0)
        self.stream: int = runtime.stream

    def attempt(self, name: str, *arguments: Any) -> int:
        return int(self._runtime.in_context(getattr(self._library, name), *arguments))

    def call(self, name: str, *arguments: Any) -> None:
        if status := self.attempt(name, *arguments):
            error = MemoryError if status in _SHORT_OF_MEMORY[self._name] else RuntimeError
            raise error(f"cuda: {self._name}{name} has failed with error {status}")

    def make(self, name: str, *arguments: Any, kind: str = "size_t") -> int:
        """Calls a function whose first parameter receives a handle."""
        handle = vendors.ffi.new(f"{kind} *")
        self.call(name, handle, *arguments)
        return int(handle[0])

    def destroy_with(self, owner: object, name: str, handle: int) -> None:
        self._runtime.destroy_with(owner, getattr(self._library, name), handle)


def address(x: Tensor) -> int:
    return int(x.storage.pointer + x.offset)


_loaded: dict[tuple[Runtime, str], Library | None] = {}


def library(runtime: Runtime, name: str, functions: dict[str, str]) -> Library | None:
    """None if it is not installed."""
    with runtime.lock:
        if (runtime, name) not in _loaded:
            try:
                _loaded[runtime, name] = Library(runtime, name, functions) if runtime.name == "cuda" else None
            except RuntimeError:
                _loaded[runtime, name] = None
        return _loaded[runtime, name]
