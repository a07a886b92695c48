"""Everything that differs between CPython, PyPy and MicroPython, so that the rest need not know."""

import struct
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

MICROPYTHON = sys.implementation.name == "micropython"
PYPY = sys.implementation.name == "pypy"

# The package's own name: a host may have copied the folder under another one.
ROOT = __name__.rsplit(".", 2)[0]

# The most elements that a pure-Python kernel turns into objects at once.
CHUNK = 256 if MICROPYTHON else 4096

# A bad axis is an IndexError to PyTorch's users and a ValueError to NumPy's. MicroPython allows one base.
AxisError = IndexError if MICROPYTHON else type("AxisError", (IndexError, ValueError), {})

_OPERATORS: "dict[str, Callable[..., Any]]" = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "truediv": lambda a, b: a / b,
    "floordiv": lambda a, b: a // b,
    "mod": lambda a, b: a % b,
    "neg": lambda a: -a,
    "and_": lambda a, b: a & b,
    "or_": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "eq": lambda a, b: a == b,
    "ne": lambda a, b: a != b,
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
}


def _optional(module: str, name: str, substitute: "Callable[..., Any]") -> "Callable[..., Any]":
    try:
        function: "Callable[..., Any]" = getattr(__import__(module), name, substitute)
    except ImportError:
        function = substitute
    return function


def operator(name: str) -> "Callable[..., Any]":
    """A function of the `operator` module, or a slower twin where that module is missing."""
    return _optional("operator", name, _OPERATORS[name])


thread_id = _optional("_thread", "get_ident", lambda: 0)


def _complex_keeping_zeros(real: float, imaginary: float) -> complex:
    """MicroPython's `complex` drops the sign of an imaginary zero, which decides the side of a branch cut."""
    return complex(real, imaginary) if imaginary or str(imaginary)[0] != "-" else -complex(-real, 0.0)


complex_from: "Callable[[float, float], complex]" = _complex_keeping_zeros if MICROPYTHON else complex


def load(path: str) -> "Any":
    """Import one of our own modules by its dotted path below the package."""
    name = ROOT + "." + path
    __import__(name)
    return sys.modules[name]


def named(function: "Function", name: str, doc: str) -> "Function":
    """Give a generated function its public name and docstring, where functions have attributes."""
    if not MICROPYTHON:
        function.__name__ = function.__qualname__ = name
        function.__doc__ = doc
        function.__module__ = ROOT
    return function


def product(values: "Iterable[int]") -> int:
    result = 1
    for value in values:
        result *= value
    return result


def stable_order(keys: "Sequence[Any]") -> "list[int]":
    """The positions that sort `keys`, with ties in their original order."""
    if MICROPYTHON:
        return sorted(range(len(keys)), key=lambda position: (keys[position], position))
    return sorted(range(len(keys)), key=keys.__getitem__)


class _StructCells:
    """A buffer as a row of machine numbers, read and written in strided runs."""

    def __init__(self, buffer: "Any", code: str) -> None:
        self.buffer = buffer
        self.is_bool = code == "?"
        self.code = "B" if self.is_bool else code
        self.size = struct.calcsize(self.code)

    def read(self, start: int, count: int, step: int) -> "list[Any]":
        if step != 1 or not count:
            return self.pick(range(start, start + count * step, step))
        values = struct.unpack_from(f"{count}{self.code}", self.buffer, start * self.size)
        return list(map(bool, values) if self.is_bool else values)

    def pick(self, positions: "Iterable[int]") -> "list[Any]":
        buffer, code, size = self.buffer, self.code, self.size
        values = [struct.unpack_from(code, buffer, position * size)[0] for position in positions]
        return list(map(bool, values)) if self.is_bool else values

    def write(self, start: int, step: int, values: "Sequence[Any]") -> None:
        if step == 1:
            self._store(start, struct.pack(f"{len(values)}{self.code}", *values))
        else:
            self.put(range(start, start + len(values) * step, step), values)

    def put(self, positions: "Iterable[int]", values: "Sequence[Any]") -> None:
        for position, value in zip(positions, values):
            self._store(position, struct.pack(self.code, value))

    def _store(self, position: int, data: bytes) -> None:
        """PyPy's `pack_into` refuses some memoryviews."""
        self.buffer[position * self.size : position * self.size + len(data)] = data


class _CastCells:
    """The same through `memoryview.cast`, whose slices do the striding in C."""

    def __init__(self, buffer: "Any", code: "Any") -> None:
        view = memoryview(buffer)
        spare = len(view) % struct.calcsize(code)
        self.view = (view[:-spare] if spare else view).cast(code)
        self.code = code

    def read(self, start: int, count: int, step: int) -> "list[Any]":
        stop = start + count * step
        values: "list[Any]" = self.view[start : stop if stop >= 0 else None : step].tolist()
        return values

    def write(self, start: int, step: int, values: "Sequence[Any]") -> None:
        stop = start + len(values) * step
        self.view[start : stop if stop >= 0 else None : step] = self._packed(values)

    def pick(self, positions: "Iterable[int]") -> "list[Any]":
        return list(map(self.view.__getitem__, positions))

    def put(self, positions: "Iterable[int]", values: "Sequence[Any]") -> None:
        view = self.view
        for position, value in zip(positions, self._packed(values)):
            view[position] = value

    def _packed(self, values: "Sequence[Any]") -> "Any":
        return memoryview(struct.pack(f"{len(values)}{self.code}", *values)).cast(self.code)


Cells: "type[_StructCells | _CastCells]" = _StructCells if MICROPYTHON or PYPY else _CastCells
