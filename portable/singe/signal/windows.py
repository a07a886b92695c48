"""Windows. A periodic one, which suits `stft`, is the symmetric one of one more point, less its last."""

import math

from ..core.arguments import check_kind, dtype_of, integer, real_number
from ..core.dtypes import FLOAT, float32, widest_float
from ..fft.planes import cosines
from ..ops.creation import arange, ones, zeros_like

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.dtypes import DType
    from ..core.tensor import Tensor
    from ..ops.creation import Where

    Profile = Callable[[Tensor, int], Tensor]  # from the points' indices, and the index at which the window ends

_GREATEST_BETA = 1e4  # the series has about this many terms
_NEGLIGIBLE = 40  # a term of exp(-40) does not change a float64 sum that starts with 1


def _window(
    name: str,
    profile: "Profile",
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
    values = profile(arange(length), length if periodic else length - 1) if length > 1 else ones(length)
    return values.astype(dtype, copy=False).to(device=device).requires_grad_(requires_grad)


def _cosine_sum(*weights: float) -> "Profile":
    return lambda points, end: sum(
        [weight * cosines(points * order, end) for order, weight in enumerate(weights)],
        zeros_like(points, dtype=widest_float),
    )


def _from_the_middle(points: "Tensor", end: int) -> "Tensor":
    """-1 at the start, and 1 at the end."""
    return (2 * points - end).astype(widest_float) / end


def _bessel_ratio(squares: "Tensor", beta: float) -> "Tensor":
    """I0(beta * sqrt(squares)) / I0(beta), by the power series, with its terms scaled so that none overflows."""
    logs = [0.0]
    while beta and logs[-1] > -_NEGLIGIBLE:
        logs.append(logs[-1] + 2 * (math.log(beta) - math.log(2 * len(logs))))
    peak = max(logs)
    terms = [math.exp(term - peak) for term in logs]
    total = zeros_like(squares)
    for term in reversed(terms):
        total = total * squares + term
    return total / sum(terms)


def hann_window(window_length: int, periodic: bool = True, **options: "Any") -> "Tensor":
    """A raised cosine. The options are `dtype`, `device` and `requires_grad`, as for every window."""
    return _window("hann_window", _cosine_sum(0.5, -0.5), window_length, periodic, **options)


def hamming_window(
    window_length: int, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46, **options: "Any"
) -> "Tensor":
    """alpha - beta * cos, over one turn."""
    profile = _cosine_sum(real_number("hamming_window", "alpha", alpha), -real_number("hamming_window", "beta", beta))
    return _window("hamming_window", profile, window_length, periodic, **options)


def blackman_window(window_length: int, periodic: bool = True, **options: "Any") -> "Tensor":
    """A sum of three cosines, with lower side lobes than Hann's."""
    return _window("blackman_window", _cosine_sum(0.42, -0.5, 0.08), window_length, periodic, **options)


def bartlett_window(window_length: int, periodic: bool = True, **options: "Any") -> "Tensor":
    """A triangle."""
    return _window("bartlett_window", lambda *at: 1 - abs(_from_the_middle(*at)), window_length, periodic, **options)


def kaiser_window(window_length: int, periodic: bool = True, beta: float = 12.0, **options: "Any") -> "Tensor":
    """A greater `beta` trades a wider main lobe for lower side lobes."""
    beta = real_number("kaiser_window", "beta", beta)
    if not abs(beta) <= _GREATEST_BETA:
        raise ValueError(f"kaiser_window: beta must be at most {_GREATEST_BETA} in size, not {beta}")

    def profile(points: "Tensor", end: int) -> "Tensor":
        return _bessel_ratio(1 - _from_the_middle(points, end).square(), abs(beta))

    return _window("kaiser_window", profile, window_length, periodic, **options)
