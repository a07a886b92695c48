"""What the survey's cases are made of."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..cases.kinds import ARRAYS, Input, Timed, integers
from ..libraries import normal

SIZES = ("small", "large")


class Extent(NamedTuple):
    """A number that depends on the size of the run. It may stand in a shape, or be an argument itself."""

    small: int
    large: int


N, THIRD = Extent(203, 1_000_003), Extent(67, 333_337)
ROWS, COLUMNS = Extent(13, 907), Extent(17, 1103)
VECTOR, MATRIX, TALL, WIDE = (N,), (ROWS, COLUMNS), (THIRD, 3), (3, THIRD)
CUBE = (Extent(5, 89), Extent(6, 101), Extent(7, 113))
TRANSPOSED, STEPPED = Input(MATRIX[::-1], view=lambda x: x.T), Input(MATRIX, view=lambda x: x[::2, 1::2])
HALVES = ("float16", "bfloat16")


def typed(dtype, shape=VECTOR):
    """Random values that suit a dtype."""
    if dtype == "complex64":
        return Input(shape, dtype, lambda *shape, seed: normal(*shape, seed=seed) + 1j * normal(*shape, seed=seed + 9))
    if "float" in dtype:
        return Input(shape, dtype)
    return integers(shape, {"bool": 2, "int32": 10**6, "int64": 10**9}.get(dtype, 100), dtype, low=int(dtype != "bool"))


def places(shape, extent):
    """Random positions on an axis of this extent."""
    return Made(lambda xp, numbers, extent: numbers % extent, integers(shape, 2**40), extent)


class Made:
    """An argument that `function(xp, *arguments)` makes before the timing starts, such as a list or a module."""

    def __init__(self, function, *arguments):
        self.function, self.arguments = function, arguments


def _at(size, number):
    return getattr(number, size) if isinstance(number, Extent) else number


@functools.lru_cache(maxsize=24)
def _values(function, shape, seed):
    return function(*shape, seed=seed)


def _make(lib, size, arguments, first_seed=0):
    for seed, each in enumerate(arguments, first_seed):
        if isinstance(each, Made):
            yield each.function(lib.xp, *_make(lib, size, each.arguments, seed))
        elif isinstance(each, Input) or type(each) is tuple:
            yield _tensor(lib, size, each if isinstance(each, Input) else Input(each), seed)
        else:
            yield _at(size, each)


def _tensor(lib, size, wanted, seed):
    shape = tuple(_at(size, extent) for extent in wanted.shape)
    values = _values(wanted.values, shape, seed)
    x = replace(wanted, shape=shape, values=lambda *_, seed: np.array(values), view=lambda x: x).make(lib, seed)
    return wanted.view(x.copy() if lib.name == "numpy" else x)  # NumPy's come read-only, and some cases write


@dataclass
class Corner:
    name: str
    spellings: dict  # by library, singe first
    arguments: tuple
    tolerance: float | None
    answer: Callable
    trains: bool
    switches: dict = field(default_factory=dict)  # for `singe.configure`

    def prepare(self, lib, size):
        """The call to time."""
        return functools.partial(self.spellings[lib.name], lib.xp, *_make(lib, size, self.arguments))

    def mentions(self):
        """The words of the name, and the attributes that singe's spelling uses."""
        functions = [self.spellings["singe"], *(each.function for each in self.arguments if isinstance(each, Made))]
        return {*re.findall(r"\w+", self.name), *(name for each in functions for name in each.__code__.co_names)}


def case(name, function, *arguments, tolerance=Timed.tolerance, answer=lambda result: result, trains=False, **peers):
    """A case for `function(xp, *arguments)`, where `xp` is singe, NumPy or PyTorch.

    An argument is a shape or an `Input` for a random tensor, an `Extent`, a `Made`, or else stands for itself.
    `numpy=` and `torch=` give a peer's own spelling, or None to leave it out. `answer` picks what to compare from the
    result, outside the timing. With no `tolerance`, only shapes are compared. `trains` leaves gradients switched on.
    """
    spellings = {"singe": function, **dict.fromkeys(ARRAYS, function), **peers}
    return Corner(name, {lib: each for lib, each in spellings.items() if each}, arguments, tolerance, answer, trains)


def variants(name, function, inputs, *others, **options):
    """A case for each entry of `inputs`, which maps words for the name to the first argument, or a list of them."""
    for words, given in inputs.items():
        arguments = given if isinstance(given, list) else [given]
        lacking = {"numpy": None} if "bfloat16" in words else {}
        rounding = {"tolerance": 2e-2} if any(half in words for half in HALVES) else {}
        yield case(f"{name} {words}".strip(), function, *arguments, *others, **{**options, **rounding, **lacking})


def in_dtypes(dtypes, shape=VECTOR, count=1):
    """Inputs for `variants`."""
    return {dtype: [typed(dtype, shape)] * count for dtype in dtypes.split()}
