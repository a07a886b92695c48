"""Jacobi's method, which diagonalizes a Hermitian matrix by plane rotations.

Rows meet as in a round-robin tournament. In each round they sit in pairs, all of which turn at once,
and then change seats. After a sweep of about n rounds, every row has met every other and is back in its place.
"""

import math

from ..ops.assembly import stack
from ..ops.creation import asarray
from ..ops.elementwise import copysign, hypot, sqrt, where
from ..ops.gathering import take
from ..ops.views import diagonal
from .common import adjoint, conjugate, identity, precision, require, scale_of, squared

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..core.tensor import Tensor

_MOST_SWEEPS = 100  # about ten are usual


def _next_seats(n: int) -> "list[int]":
    """For each seat, the seat that its next row comes from. The last row of an even number never moves."""
    circle = n if n % 2 else n - 1
    places = [place for pair in range(1, (circle + 1) // 2) for place in (pair, circle - pair)] + [0]
    seats = {place: seat for seat, place in enumerate(places)}
    return [seats[(place + 1) % circle] for place in places] + list(range(circle, n))


def lifted(x: "Tensor") -> "tuple[Tensor, Callable[[Tensor], Tensor]]":
    """`x` scaled so that sums of squares just cannot overflow, which keeps small entries furthest from underflow.

    Also returns a function that scales a row of values back, for each matrix.
    """
    scale, lift = scale_of(x, (-2, -1)), 2.0 ** (precision(x).max_exponent // 2 - 24)
    return x / scale * lift, lambda values: values / lift * scale[..., 0]


def _coupled(a: "Tensor", b: "Tensor", c: "Tensor", tolerance: float) -> "Tensor":
    """Whether `c` matters in [[a, c], [c*, b]], and is large enough for a rotation to be represented."""
    a, b = abs(a), abs(b)
    return abs(c) > tolerance * sqrt(a) * sqrt(b) + precision(c).small * (a + b + 1)


def _turns(a: "Tensor", b: "Tensor", c: "Tensor", tolerance: float) -> "Tensor":
    """R - I, for the rotations R that make R @ [[a, c], [c*, b]] @ Rᴴ diagonal.

    Leaving out the identity keeps the cosine of a small angle from rounding to 1, which would stretch the rows.
    """
    gap = (b - a) * 0.5
    tangent = where(_coupled(a, b, c, tolerance), c / (gap + copysign(hypot(gap, abs(c)), gap)), 0)
    square = squared(tangent)
    secant = sqrt(square + 1)
    sine, sag = tangent / secant, -square / (secant * (secant + 1))
    return stack([sag, -sine, conjugate(sine), sag], -1).reshape(c.shape + (2, 2))


def _in_pairs(rows: "Tensor") -> "Tensor":
    count = rows.shape[-2] // 2
    return rows[..., : 2 * count, :].reshape(rows.shape[:-2] + (count, 2, rows.shape[-1]))


def _turn(rows: "Tensor", turns: "Tensor") -> None:
    pairs = _in_pairs(rows)
    pairs.add_(turns @ pairs)


def _sweep(
    name: str,
    rows: "Tensor",
    matrix_of: "Callable[[Tensor], Tensor]",
    play_round: "Callable[[Tensor, Tensor, float], Tensor]",
) -> "Tensor":
    """Play rounds until `matrix_of(rows)` is diagonal."""
    n = rows.shape[-2]
    seats = asarray(_next_seats(n), device=rows.device)
    tolerance = math.sqrt(n) * precision(rows).eps
    off_diagonal = identity(rows, n) == 0
    for _ in range(_MOST_SWEEPS):
        matrix = matrix_of(rows)
        values = diagonal(matrix).real
        # Twice as lenient as the rounds, so that rounding cannot find work here which they would not do.
        coupled = _coupled(values.unsqueeze(-1), values.unsqueeze(-2), matrix * 0.5, tolerance) & off_diagonal
        if not coupled.any():
            break
        for _ in range(n if n % 2 else n - 1):
            rows = play_round(rows, seats, tolerance)
    require(name, ~coupled.any(-1), "did not converge")
    return rows


def diagonalize(name: str, rows: "Tensor") -> "Tensor":
    """Turn n rows [A | B] into [J @ A @ Jᴴ | J @ B], where J is unitary and the first block comes out diagonal."""
    n = rows.shape[-2]

    def play_round(rows: "Tensor", seats: "Tensor", tolerance: float) -> "Tensor":
        a = rows[..., :n]
        values, above = diagonal(a).real, diagonal(a, offset=1)[..., ::2]
        turns = _turns(values[..., : n - 1 : 2], values[..., 1::2], above, tolerance)
        _turn(rows, turns)
        _turn(a.mT, conjugate(turns))
        above.zero_()
        diagonal(a, offset=-1)[..., ::2].zero_()
        a.copy_(take(a, seats, -1))
        return take(rows, seats, -2)

    def hermitian_part(rows: "Tensor") -> "Tensor":
        return (rows[..., :n] + adjoint(rows[..., :n])) * 0.5

    return _sweep(name, rows, hermitian_part, play_round)


def orthogonalize(name: str, rows: "Tensor") -> "Tensor":
    """Turn n rows [A | B] into [J @ A | J @ B], where J is unitary and the first block has orthogonal rows."""
    n = rows.shape[-2]

    def gram(rows: "Tensor") -> "Tensor":
        return rows[..., :n] @ adjoint(rows[..., :n])

    def play_round(rows: "Tensor", seats: "Tensor", tolerance: float) -> "Tensor":
        products = gram(_in_pairs(rows))
        _turn(rows, _turns(products[..., 0, 0].real, products[..., 1, 1].real, products[..., 0, 1], tolerance))
        return take(rows, seats, -2)

    return _sweep(name, rows, gram, play_round)
