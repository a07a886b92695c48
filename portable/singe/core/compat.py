"""Everything that differs between CPython, PyPy and MicroPython, so that the rest need not know."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

MICROPYTHON = sys.implementation.name == "micropython"
PYPY = sys.implementation.name == "pypy"
RUNTIME = "MicroPython" if MICROPYTHON else "PyPy" if PYPY else "Pyodide" if sys.platform == "emscripten" else "CPython"

# Whether Python's floats are doubles. The text keeps a cross-compiler from answering for its own machine.
DOUBLES = float("1.0000000001") != 1

# On a microcontroller, caches and temporaries are kept as small as they can be.
SMALL_HEAP: bool = MICROPYTHON and __import__("gc").mem_free() < 1 << 20

# The package's own name: a host may have copied the folder under another one.
ROOT = __name__.rsplit(".", 2)[0]

# The most elements that a pure-Python kernel turns into objects at once.
CHUNK = 16 if SMALL_HEAP else 256 if MICROPYTHON else 4096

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

# What to call the modules that need more than every runtime has.
_FEATURES = {
    "exchange.addresses": "sharing memory by address",
    "exchange.dlpack": "DLPack",
    "exchange.pickling": "pickling",
    "formats.archives": "reading and writing .npz and PyTorch files",
    "kernel": "the kernel language",
}

# A copy of the whole folder holds modules that are written in more of the language than MicroPython knows.
_UNLOADABLE = (ImportError, SyntaxError, NameError) if MICROPYTHON else (ImportError,)


def optional(module: str, name: str, substitute: "Callable[..., Any]") -> "Callable[..., Any]":
    """A function of the standard library, or its substitute where the runtime lacks it."""
    try:
        function: "Callable[..., Any]" = getattr(sys.modules.get(module) or __import__(module), name, substitute)
    except ImportError:
        function = substitute
    return function


def operator(name: str) -> "Callable[..., Any]":
    """A function of the `operator` module, or a slower twin where that module is missing."""
    return optional("operator", name, _OPERATORS[name])


thread_id = optional("_thread", "get_ident", lambda: 0)


def _complex_keeping_zeros(real: float, imaginary: float) -> complex:
    """MicroPython's `complex` drops the sign of an imaginary zero, which decides the side of a branch cut."""
    return complex(real, imaginary) if imaginary or str(imaginary)[0] != "-" else -complex(-real, 0.0)


complex_from: "Callable[[float, float], complex]" = _complex_keeping_zeros if MICROPYTHON else complex


_loaded: "dict[str, Any]" = {}  # since importing a module again takes as long as a small op


def load(path: str) -> "Any":
    """Import one of our own modules by its dotted path below the package."""
    if path in _loaded:
        return _loaded[path]
    name = ROOT + "." + path
    if SMALL_HEAP and name not in sys.modules:
        __import__("gc").collect()  # code stays for good, and among garbage it would split the free space
    try:
        __import__(name)
    except _UNLOADABLE as error:
        raise ImportError(f"{_FEATURES.get(path, name)} is not available on {RUNTIME}: {error}")
    module = sys.modules[name]
    if not (MICROPYTHON or getattr(module.__spec__, "_initializing", False)):  # other threads must wait for it
        _loaded[path] = module
    return module


if not MICROPYTHON:
    optional("posix", "register_at_fork", dict)(after_in_child=lambda: load("core.forks").recover())


def restoring(restorer: "Callable[[Any], Any]", method: "Function") -> "Function":
    """An `__exit__` that Ctrl-C cannot skip, where references are counted. `core.exits` says how."""
    return method if MICROPYTHON or PYPY else load("core.exits").DependableExit(method, restorer)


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
    if not MICROPYTHON:
        return sorted(range(len(keys)), key=keys.__getitem__)
    pairs = list(zip(keys, range(len(keys))))
    for place in range(8, len(pairs)):  # its quicksort is quadratic on sorted runs, so they are shuffled
        other = 1_000_000_007 % place
        pairs[place], pairs[other] = pairs[other], pairs[place]
    pairs.sort()
    return [pair[1] for pair in pairs]
