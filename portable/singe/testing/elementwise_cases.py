"""Cases for the maps: arithmetic, comparisons, functions, casts and writes in place."""

from ..core.dtypes import ANY, BOOL, COMPLEX, DTYPES, FLOAT, INEXACT, INTEGER, NUMERIC, REAL
from .case import EDGES, EXACT, ROUNDED, SUMMED, Case, mask, sg

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LARGE = 150_001
_WITH_LARGE = ("add", "exp", "less", "tanh")
_POSITIVE, _UNIT = (0.1, 9.0), (-0.9, 0.9)
_DOUBLES = (sg.float64, sg.complex128)  # which some devices lack
_NARROWER = [dtype for dtype in DTYPES if dtype not in _DOUBLES]


def _maps(names: str, arity: int, kinds: int, accuracy: str, **options: "Any") -> "list[Case]":
    cases = []
    for name in names.split():
        function, large = getattr(sg, name), LARGE if name in _WITH_LARGE else 0
        cases.append(
            Case(name, function, arity=arity, kinds=kinds & ~COMPLEX, accuracy=accuracy, large=large, **options)
        )
        if kinds & COMPLEX:  # where even a product is a sum, and where formulas differ on infinities
            shapes = lambda n: [(3, n)] * arity  # noqa: E731
            cases.append(Case("complex " + name, function, shapes, kinds=COMPLEX, edges=("empty",), **options))
    return cases


def _casts(x: "Any", dtypes: "Any") -> "list[Any]":
    return [x.astype(dtype) for dtype in dtypes if not x.dtype.is_complex or dtype.kind & (BOOL | COMPLEX)]


CASES = (
    _maps("add multiply", 2, ANY, EXACT)
    + _maps("subtract", 2, NUMERIC, EXACT)
    + _maps("divide", 2, INEXACT, EXACT, domain=_POSITIVE)
    + _maps("floor_divide remainder fmod", 2, REAL, EXACT)
    + _maps("pow", 2, NUMERIC, ROUNDED, domain=(0.1, 3.0))
    + _maps("maximum minimum", 2, BOOL | REAL, ROUNDED)  # the standard lets either zero win
    + _maps("atan2 hypot", 2, FLOAT, ROUNDED)
    + _maps("logaddexp", 2, FLOAT, SUMMED)
    + _maps("copysign nextafter", 2, FLOAT, EXACT)
    + _maps("equal not_equal", 2, ANY, EXACT, order=0)
    + _maps("less less_equal greater greater_equal", 2, BOOL | REAL, EXACT, order=0)
    + _maps("isnan isinf isfinite", 1, ANY, EXACT, order=0)
    + _maps("signbit", 1, BOOL | REAL, EXACT, order=0)
    + _maps("bitwise_and bitwise_or bitwise_xor", 2, BOOL | INTEGER, EXACT)
    + _maps("bitwise_invert", 1, BOOL | INTEGER, EXACT)
    + _maps("bitwise_left_shift bitwise_right_shift", 2, INTEGER, EXACT)
    + _maps("negative abs round conj", 1, NUMERIC, EXACT)
    + _maps("sign", 1, NUMERIC, ROUNDED)
    + _maps("relu", 1, REAL, ROUNDED)
    + _maps("ceil floor trunc", 1, REAL, EXACT)
    + _maps("sqrt", 1, INEXACT, EXACT, domain=_POSITIVE)
    + _maps("rsqrt", 1, FLOAT, ROUNDED, domain=_POSITIVE)
    + _maps("log log1p log2 log10", 1, INEXACT, ROUNDED, domain=_POSITIVE)
    + _maps("exp expm1 sin cos atan sinh cosh tanh asinh", 1, INEXACT, ROUNDED)
    + _maps("tan asin acos atanh", 1, INEXACT, ROUNDED, domain=_UNIT)
    + _maps("acosh", 1, INEXACT, ROUNDED, domain=(1.1, 9.0))
    + _maps("sigmoid erf erfc", 1, FLOAT, ROUNDED)
    + [
        Case("complex", sg.complex, arity=2, accuracy=EXACT, order=0),
        Case("astype", lambda x: _casts(x, _NARROWER), kinds=ANY, accuracy=EXACT, order=0),
        Case("astype to doubles", lambda x: _casts(x, _DOUBLES), kinds=ANY, accuracy=EXACT, order=0),
        Case("clone", lambda x: (x.clone(), x.contiguous()), kinds=ANY, accuracy=EXACT, large=LARGE),
        Case("transposed copy", lambda x: x.T.contiguous(), lambda n: [(n, 67)], kinds=ANY, accuracy=EXACT, large=2001),
        Case("where", sg.where, lambda n: [mask((3, n)), (3, n), (n,)], kinds=ANY, accuracy=EXACT, edges=EDGES),
        Case("with numbers", lambda x: (x + 2, 3 - x, x * 5, x == 1), kinds=REAL, accuracy=EXACT),
        Case("mixed dtypes", lambda x, m: x * m + m.astype(sg.int8), lambda n: [(3, n), mask((n,))], kinds=REAL),
        Case("add_", lambda a, b: a.add_(b), arity=2, kinds=REAL, accuracy=EXACT, writes=True, large=LARGE),
        Case("copy_", lambda a, b: a.copy_(b), arity=2, kinds=ANY, accuracy=EXACT, writes=True),
        Case("fill_", lambda x: x.fill_(1), kinds=ANY, accuracy=EXACT, writes=True),
        Case("overlapping add_", lambda x: x.add_(x.flip()), kinds=REAL, accuracy=EXACT, writes=True),
    ]
)
