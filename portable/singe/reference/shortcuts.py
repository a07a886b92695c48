"""The commonest inner loops, spelled out. They give the same results as the general ones, and a small heap skips them.

An interpreter saves a call for each element, and PyPy compiles each loop for its one purpose.
"""

from ..core.compat import MICROPYTHON, PYPY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Loop = Callable[..., list[Any]]
    Table = dict[str, Loop]

# Maps of floats: of one run, of a run and a number, and of two runs.
_OF_ONE: "Table" = {"negative": lambda run: [-x for x in run], "relu": lambda run: [0.0 if x < 0.0 else x for x in run]}
_WITH_A_NUMBER: "Table" = {
    "add": lambda run, number: [x + number for x in run],
    "subtract": lambda run, number: [x - number for x in run],
    "multiply": lambda run, number: [x * number for x in run],
    "divide": lambda run, number: [x / number for x in run],
}
_OF_TWO: "Table" = {
    "add": lambda a, b: [a[i] + b[i] for i in range(len(a))],
    "subtract": lambda a, b: [a[i] - b[i] for i in range(len(a))],
    "multiply": lambda a, b: [a[i] * b[i] for i in range(len(a))],
    "divide": lambda a, b: [a[i] / b[i] for i in range(len(a))],
}


def float_map(name: str, function: "Callable[..., Any]", steps: "Sequence[int]") -> "Loop | None":
    """What is quicker than `map(function, ...)` over runs with these steps, if anything."""
    if name in _WITH_A_NUMBER and steps[1] == 0:
        loop = _WITH_A_NUMBER[name]
        return lambda run, repeated: loop(run, repeated[0])
    if name in _OF_ONE:
        return _OF_ONE[name]
    if MICROPYTHON and len(steps) == 1:
        return lambda run: [function(x) for x in run]
    return _OF_TWO.get(name) if MICROPYTHON or PYPY else None


def greatest(values: "Sequence[float]") -> float:
    best = values[0]
    for value in values:
        if value <= best:
            continue
        if value != value:
            return value
        best = value
    return best


def least(values: "Sequence[float]") -> float:
    best = values[0]
    for value in values:
        if value >= best:
            continue
        if value != value:
            return value
        best = value
    return best


def _four_dots(rows: "Sequence[Sequence[Any]]", column: "Sequence[Any]") -> "tuple[Any, ...]":
    """Each element of the column is fetched once, and no sum waits for another."""
    first, second, third, fourth = rows
    a = b = c = d = 0
    for index in range(len(column)):
        value = column[index]
        a += first[index] * value
        b += second[index] * value
        c += third[index] * value
        d += fourth[index] * value
    return a, b, c, d


def add_dots(totals: "list[list[Any]]", place: int, rows: "Sequence[Sequence[Any]]", column: "Sequence[Any]") -> int:
    """Adds the rows' dot products to one place of their totals, four at a time, and says how many it took."""
    taken = len(rows) // 4 * 4
    for top in range(0, taken, 4):
        for line, total in enumerate(_four_dots(rows[top : top + 4], column), top):
            totals[line][place] += total
    return taken
