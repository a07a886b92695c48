"""Cases for views, reductions, scans, sorts, selections and products."""

from ..core.dispatch import apply
from ..core.dtypes import ANY, BOOL, COMPLEX, FLOAT, NUMERIC, REAL, int64
from ..ops.assembly import ROLL
from ..ops.padding import EXTEND
from .case import EDGES, EXACT, ROUNDED, SUMMED, Case, indices, mask, sg
from .inputs import Input

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_ORDERED = BOOL | REAL
_NEAR_ONE = (0.9, 1.1)  # so that a long product stays in range, in whatever order it is taken
_NEAR_THE_CIRCLE = (0.65, 0.76)  # the same, for both parts of a complex number
_LARGE = 25_001  # in a shape of (2, 3, n)


def _block(n: int) -> "list[Any]":
    return [(2, 3, n)]


def _along(name: str, axes: "tuple[Any, ...]", kinds: int, accuracy: str, **options: "Any") -> Case:
    """A function of one array, along several choices of axes, and along the long axis when it comes first."""
    function = getattr(sg, name.split()[-1])

    def along(x: "Any") -> "list[Any]":
        return [function(x, axis=axis) for axis in axes] + [function(x[0].T.contiguous(), axis=0)]

    return Case(name, along, _block, kinds=kinds, accuracy=accuracy, **options)


def _moving(name: str, function: "Callable[..., Any]", inputs: "Any" = _block, **options: "Any") -> Case:
    """A function that only moves elements."""
    return Case(name, function, inputs, kinds=ANY, accuracy=EXACT, **options)


def _scattering(reduce: str, kinds: int, accuracy: str, **options: "Any") -> Case:
    return Case(
        "scatter " + reduce,
        lambda x, index, values: sg.scatter_reduce(x, 1, index, values, reduce),
        lambda n: [(3, 5), indices((3, n), 5), (3, n)],
        kinds=kinds,
        accuracy=accuracy,
        **options,
    )


def _bits(x: "Any") -> "Any":
    return sg.bitcast(x, getattr(sg, f"uint{8 * x.dtype.itemsize}")).clone()


def _assign(x: "Any", index: "Any", values: "Any") -> "Any":
    x[index] = values
    return x


def _extended(x: "Any") -> "Any":
    """`pad` takes this way only on the CPU, and only for borders that are shorter than their axes."""
    above, right = [max(0, extent - 1) for extent in x.shape[1:]]
    return apply(EXTEND, (x,), (((0, 0), (min(2, above), 0), (0, right)), "reflect"))


def _progressions(x: "Any") -> "Any":
    like = {"dtype": x.dtype, "device": x.device}
    return sg.arange(3, 3 + x.size, 2, device=x.device), sg.linspace(1, 2, x.size, **like)


def _searches(lines: "Any", values: "Any") -> "Any":
    return sg.searchsorted(lines.sort(), values), sg.searchsorted(lines[0].sort(), values, "right")


def _product(name: str, inputs: "Any", **options: "Any") -> Case:
    # The second call finds whatever the first has packed.
    return Case(name, lambda a, b: (a @ b, a @ b), inputs, kinds=NUMERIC, **options)


_REDUCED, _SINGLE = (None, 0, 1, 2, (0, 2), ()), (0, 1, 2)
_SPECIAL = ("special",)

CASES = [
    _moving("reshape", lambda x: (x.reshape(6, -1), x.mT.flatten())),
    _moving("permute_dims", lambda x: (x.permute(2, 0, 1).clone(), x.mT.clone()), edges=EDGES),
    _moving("broadcast_to", lambda x: sg.broadcast_to(x[:, :1], (2,) + x.shape).clone(), edges=EDGES),
    _moving("slice", lambda x: (x[1, 1:, ::2].clone(), x.flip(2).clone()), edges=EDGES),
    _moving("split", lambda x: [part.clone() for part in x.split(2, 1) + x.unbind(0)], edges=EDGES),
    _moving("unfold", lambda x: x.unfold(1, 2, 1).clone(), edges=EDGES),
    _moving("diagonal", lambda x: sg.diagonal(x, offset=-1).clone(), edges=EDGES),
    Case("bitcast", _bits, kinds=REAL, accuracy=EXACT, order=0),
    Case("real and imag", lambda x: (x.real.clone(), x.imag.clone()), kinds=COMPLEX, accuracy=EXACT),
    _moving("to_device", lambda x: x.to_device("cpu").to_device(x.device), edges=EDGES),
    _moving("concat", lambda a, b: (sg.concat([a, b], 1), sg.stack([a, a])), lambda n: [(3, n), (3, 2)], edges=EDGES),
    _moving("pad", lambda x: sg.pad(x, ((0, 0), (1, 0), (2, 3)), constant_values=1), edges=EDGES),
    _moving("roll and tile", lambda x: (sg.roll(x, 2, 2), sg.tile(x, (2, 1, 2)), sg.tril(x))),
    _moving("roll in blocks", lambda x: apply(ROLL, (x,), (((0, 1), (2, -3)),))),
    _moving("arange", lambda x: sg.arange(x.size, device=x.device), edges=("empty",), large=_LARGE, order=0),
    Case("extend", _extended, _block, kinds=ANY, accuracy=EXACT),
    Case("progressions", _progressions, _block, accuracy=ROUNDED, edges=("empty",), order=0),
    Case("clip", lambda x, low: (sg.clip(x, low, 2), sg.clip(x, max=1)), arity=2, kinds=REAL, accuracy=ROUNDED),
    Case("add with alpha", lambda a, b: (a.add(b, alpha=0.5), (a * b).add_(b, alpha=-2)), arity=2),
    Case("lerp", lambda a, b, c: (sg.lerp(a, b, c), sg.lerp(a, b, 0.25), sg.lerp(a, b, 0.75)), lambda n: [(3, n)] * 3),
    Case("add a product", lambda a, b: (a + b).addcmul_(a, b, value=0.5).addcdiv_(a, b * b + 1), arity=2),
    Case("truncated quotient", lambda a, b: a.div(b, rounding_mode="trunc"), arity=2),
    Case("nan_to_num", lambda x: (sg.nan_to_num(x), sg.nan_to_num(x, 1.0, 2.0)), accuracy=ROUNDED),
    Case("round to places", lambda x: sg.round(x, 1), accuracy=ROUNDED),
    Case("searchsorted", _searches, lambda n: [(3, n), (3, 7)], kinds=_ORDERED, accuracy=EXACT, edges=EDGES, order=0),
    _moving("nonzero", sg.nonzero, edges=EDGES, order=0),
    Case("cross", sg.linalg.cross, lambda n: [(n, 3), (2, 1, 3)], kinds=NUMERIC, accuracy=SUMMED, edges=("empty",)),
    _along("sum", _REDUCED, ANY, SUMMED, edges=EDGES, large=_LARGE),
    _along("mean", _REDUCED, FLOAT, SUMMED, edges=EDGES),
    _along("var", _SINGLE, FLOAT, SUMMED),
    _along("logsumexp", _SINGLE, FLOAT, SUMMED, edges=_SPECIAL),
    _along("prod", _REDUCED, _ORDERED, SUMMED, edges=("empty",), domain=_NEAR_ONE),
    _along("complex prod", _REDUCED, COMPLEX, SUMMED, edges=("empty",), domain=_NEAR_THE_CIRCLE),
    _along("max", _REDUCED, _ORDERED, ROUNDED, edges=_SPECIAL, large=_LARGE),
    _along("min", _REDUCED, _ORDERED, ROUNDED, edges=_SPECIAL),
    _along("argmax", (None,) + _SINGLE, _ORDERED, EXACT, edges=_SPECIAL, large=_LARGE, order=0),
    _along("argmin", (None,) + _SINGLE, _ORDERED, EXACT, edges=_SPECIAL, order=0),
    _along("any", _REDUCED, ANY, EXACT, edges=EDGES, order=0),
    _along("all", _REDUCED, ANY, EXACT, edges=EDGES, order=0),
    Case("reductions of one number", lambda x: (x.sum(), x.max(), x.argmin()), lambda n: [()], kinds=REAL, sizes=(1,)),
    _along("cumulative_sum", _SINGLE, ANY, SUMMED, edges=EDGES, large=_LARGE),
    _along("cumulative_prod", _SINGLE, ANY, SUMMED, edges=("empty",), domain=_NEAR_ONE),
    _along("cumulative_max", _SINGLE, _ORDERED, ROUNDED, edges=EDGES),
    _along("cumulative_min", _SINGLE, _ORDERED, ROUNDED, edges=EDGES),
    _along("sort", _SINGLE, _ORDERED, EXACT, edges=EDGES),
    _along("argsort", (2,), _ORDERED, EXACT, edges=EDGES, large=_LARGE, order=0),
    Case(
        "descending", lambda x: (x.sort(descending=True), x.topk(1)), _block, kinds=REAL, accuracy=EXACT, edges=_SPECIAL
    ),
    _moving(
        "take rows", lambda x, i: x[i], lambda n: [(5, n), Input((2, 4), int64, (-5, 4))], edges=EDGES, large=20_001
    ),
    _moving("take columns", lambda x, i: sg.take(x, i, 1), lambda n: [(3, 5), indices((n,), 5)], edges=EDGES),
    _moving("gather", lambda x, i: sg.gather(x, 1, i), lambda n: [(3, 5), indices((3, n), 5)], edges=EDGES),
    _moving("two indices", lambda x, i, j: x[i, :, j], lambda n: [(4, 2, 5), indices((n,), 4), indices((2, 1), 5)]),
    _moving("mask", lambda x, chosen: x[chosen], lambda n: [(3, n), mask((3, n))], edges=EDGES),
    _moving(
        "scatter", lambda x, i, v: sg.scatter(x, 1, i, v), lambda n: [(3, 5), indices((3, n), 5), (3, n)], edges=EDGES
    ),
    _moving(
        "assignment", _assign, lambda n: [(5, n), indices((4,), 5), (4, n)], edges=EDGES, writes=True, large=20_001
    ),
    _scattering("sum", NUMERIC, SUMMED, edges=EDGES, large=40_001),
    _scattering("prod", NUMERIC, SUMMED, domain=_NEAR_ONE),
    _scattering("amax", REAL, ROUNDED, edges=EDGES),
    _scattering("amin", REAL, ROUNDED, edges=EDGES),
    _moving(
        "gather out of range", lambda x, i: x[i], lambda n: [(5, n), Input((n,), int64, (5, 5))], raises=IndexError
    ),
    _moving(
        "scatter out of range",
        _assign,
        lambda n: [(5,), Input((n,), int64, (-6, -6)), (n,)],
        raises=IndexError,
        writes=True,
    ),
    _product("matmul by rows", lambda n: [(n, 5), (5, 7)], edges=EDGES),
    _product("matmul by depth", lambda n: [(7, n), (n, 5)], edges=EDGES),
    _product("matmul by columns", lambda n: [(7, 5), (5, n)], edges=EDGES),
    _product("matmul of squares", lambda n: [(n + 1, n), (n, n + 2)], sizes=(1, 2, 3, 17, 33), large=150),
    _product("matmul of stacks", lambda n: [(2, 1, 3, n), (3, n, 2)], edges=EDGES),
    _product("matmul of vectors", lambda n: [(n,), (n,)], edges=EDGES),
    _product("matmul of a vector", lambda n: [(9,), (9, n)], large=20_001),
    _product("matmul by a vector", lambda n: [(n, 9), (9,)], large=20_001),
]
