"""Windows. A periodic one, which suits `stft`, is the symmetric one of one more point, less its last."""

import math

from ..core.arguments import check_kind, dtype_of, integer, real_number
from ..core.backend import CPU
from ..core.dispatch import Op, apply
from ..core.dtypes import FLOAT, float32, int32, int64, widest_float
from ..ops.creation import arange, ones
from ..ops.elementwise import sin
from ..ops.maps import constant

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.dispatch import Tensors
    from ..core.dtypes import DType
    from ..core.tensor import Tensor
    from ..ops.creation import Where

_GREATEST_BETA = 1e4  # the series has about this many terms
_NEGLIGIBLE = 40  # a term of exp(-40) does not change a float64 sum that starts with 1


# Each window is a polynomial in one of these functions of the distance from its middle, which is 1 at the ends.
_BASES: "dict[str, Callable[[Tensor], Tensor]]" = {
    "line": lambda distance: 1 - distance,
    "parabola": lambda distance: 1 - distance * distance,
    "cosine": lambda distance: sin((distance - 0.5) * math.pi),  # exact at 0 and ±1
}


def _profile(inputs: "Tensors", basis: str, terms: "tuple[float, ...]", dtype: "DType") -> "Tensor":
    points, middle = inputs
    x = _BASES[basis](abs(points.astype(middle.dtype) - middle) / middle)
    if not terms:
        return x.astype(dtype, copy=False)
    terms += (0.0,) * (2 - len(terms))
    total = x * terms[-1] + terms[-2]
    for term in reversed(terms[:-2]):
        total = total * x + term
    return total.astype(dtype, copy=False)


# Inputs: the points' indices, and the window's middle. With no terms, the window is the basis itself.
WINDOW = Op("window", lambda layouts, *attrs: layouts[0].result(dtype=attrs[-1]), decompose=_profile, elementwise=True)


def _window(
    name: str,
    basis: str,
    terms: "tuple[float, ...]",
    length: int,
    periodic: bool,
    dtype: "DType | None" = None,
    device: "Where" = None,
    requires_grad: bool = False,
) -> "Tensor":
    length, dtype = integer(name, "window_length", length), dtype_of(name, dtype, float32)
    check_kind(name, dtype, FLOAT)
    if length < 0:
        raise ValueError(f"{name}: window_length cannot be negative, but is {length}")
    middle = constant(name, (length if periodic else length - 1) / 2, widest_float, CPU)
    points = arange(length, dtype=int32 if length < 2**31 else int64)
    values = apply(WINDOW, (points, middle), (basis, terms, dtype)) if length > 1 else ones(length, dtype=dtype)
    return values.to(device=device).requires_grad_(requires_grad)


def _bessel_terms(beta: float) -> "tuple[float, ...]":
    """The power series of I0(beta * sqrt(x)) / I0(beta), with its terms scaled so that none overflows."""
    logs = [0.0]
    while beta and logs[-1] > -_NEGLIGIBLE:
        logs.append(logs[-1] + 2 * (math.log(beta) - math.log(2 * len(logs))))
    peak = max(logs)
    total = sum([math.exp(term - peak) for term in logs])
    return tuple([math.exp(term - peak) / total for term in logs])


def hann_window(window_length: int, periodic: bool = True, **options: "Any") -> "Tensor":
    """A raised cosine. The options are `dtype`, `device` and `requires_grad`, as for every window."""
    return _window("hann_window", "cosine", (0.5, -0.5), window_length, periodic, **options)


def hamming_window(
    window_length: int, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46, **options: "Any"
) -> "Tensor":
    """alpha - beta * cos, over one turn."""
    terms = real_number("hamming_window", "alpha", alpha), -real_number("hamming_window", "beta", beta)
    return _window("hamming_window", "cosine", terms, window_length, periodic, **options)


def blackman_window(window_length: int, periodic: bool = True, **options: "Any") -> "Tensor":
    """A sum of three cosines, with lower side lobes than Hann's."""
    terms = (0.42 - 0.08, -0.5, 2 * 0.08)  # as cos(2x) is 2 cos(x)² - 1
    return _window("blackman_window", "cosine", terms, window_length, periodic, **options)


def bartlett_window(window_length: int, periodic: bool = True, **options: "Any") -> "Tensor":
    """A triangle."""
    return _window("bartlett_window", "line", (), window_length, periodic, **options)


def kaiser_window(window_length: int, periodic: bool = True, beta: float = 12.0, **options: "Any") -> "Tensor":
    """A greater `beta` trades a wider main lobe for lower side lobes."""
    beta = real_number("kaiser_window", "beta", beta)
    if not abs(beta) <= _GREATEST_BETA:
        raise ValueError(f"kaiser_window: beta must be at most {_GREATEST_BETA} in size, not {beta}")
    return _window("kaiser_window", "parabola", _bessel_terms(abs(beta)), window_length, periodic, **options)
