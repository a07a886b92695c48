"""Sorting, searching and sets."""

from ..cases.kinds import Input
from .kinds import VECTOR, N, case

CASES = [
    case("sort", lambda xp, x: xp.sort(x), VECTOR, torch=lambda xp, x: xp.sort(x).values),
    case("sort float64", lambda xp, x: xp.sort(x), Input((N,), "float64"), torch=None),
]
