"""Comparing a candidate's result with the reference's."""

import math
from typing import Any

from ..core.dtypes import INEXACT
from ..ops.creation import asarray
from ..ops.inspection import finfo
from ..ops.values import host_values
from ..testing.closeness import assert_close, magnitude


def compare(actual: Any, expected: Any) -> None:
    """Candidates may sum in another order, so a third of the digits of the largest value are forgiven."""
    if isinstance(expected, (list, tuple)) and isinstance(actual, (list, tuple)) and len(actual) == len(expected):
        for pair in zip(actual, expected):
            compare(*pair)
        return
    expected = asarray(expected)
    share = finfo(expected.dtype).eps ** (2 / 3) if expected.dtype.kind & INEXACT else 0
    largest = max((size for size in map(magnitude, host_values(expected)) if size < math.inf), default=0)
    assert_close(actual, expected, rtol=0, atol=share * largest, equal_nan=True)
