"""The elementwise functions, each with the dtypes it takes and its derivatives."""

import math

from ..core.arguments import check_kind, integer, tensor_of
from ..core.compat import load, named
from ..core.dispatch import apply
from ..core.dtypes import (
    ANY,
    BOOL,
    COMPLEX,
    FLOAT,
    INEXACT,
    INTEGER,
    NUMERIC,
    REAL,
    bool_,
    complex_of,
    integer_range,
    promote,
    promote_scalar,
    real_of,
    uint64,
)
from ..core.rules import partials
from ..core.strides import broadcasts_to
from ..core.tensor import Tensor
from .arithmetic import NEGATE, PASS, binary, unary
from .arithmetic import add as add
from .arithmetic import multiply as multiply
from .arithmetic import relu as relu
from .arithmetic import subtract as subtract
from .maps import beside, checked_operand, common, common_inexact, constant, map_op, pair

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dispatch import Op, Tensors
    from ..core.rules import Rule
    from .arithmetic import Binary, Unary
    from .maps import Operand


def _analytic(name: str, doc: str, rule: "Rule", kinds: int = INEXACT) -> "Unary":
    return unary(map_op(name, kinds, partials(rule), promotion=common_inexact), doc)


def _saturating(name: str, doc: str, slope: "Unary", kinds: int = INEXACT) -> "Unary":
    """An activation whose slope follows from its result. Its gradient is named, so that it can be one pass."""
    backward = map_op(name + "_backward", FLOAT, decompose=lambda inputs: inputs[0] * slope(inputs[1]))
    return _analytic(name, doc, ("y0", lambda g, y: apply(backward, (g, y))), kinds)


def _stepwise(name: str, doc: str, kinds: int = BOOL | REAL) -> "Unary":
    return unary(map_op(name, kinds, partials(("", lambda g: where(False, g, 0)))), doc)


def _predicate(name: str, kinds: int) -> "Op":
    return map_op(name, kinds, result=lambda dtype: bool_)


def _comparison(name: str, kinds: int, doc: str) -> "Binary":
    op = _predicate(name, kinds)

    def function(x1: "Operand", x2: "Operand") -> Tensor:
        a, b = operands = (x1, x2) if isinstance(x1, Tensor) and isinstance(x2, Tensor) else pair(op, x1, x2)
        first, second = a.layout.dtype, b.layout.dtype
        if first is second or first.kind | second.kind != INTEGER or uint64 not in (first, second):
            return apply(op, operands)
        # These promote to float64, which is exact enough only where the signs differ.
        unsigned = apply(op, (a.astype(uint64, copy=False), b.astype(uint64, copy=False)))
        return where((b if first is uint64 else a) < 0, apply(op, operands), unsigned)

    return named(function, name, doc)


def _real_binary(name: str, doc: str, *rules: "Rule | None") -> "Binary":
    return binary(map_op(name, FLOAT, partials(*rules), promotion=common_inexact), doc)


def _on_truth(name: str, bitwise: "Binary") -> "Binary":
    def truth(x: "Any") -> "Operand":
        x = checked_operand(name, x)
        return x.astype(bool_, copy=False) if isinstance(x, Tensor) else bool(x)

    def function(x1: "Operand", x2: "Operand") -> Tensor:
        return bitwise(truth(x1), truth(x2))

    return named(function, name, f"`{bitwise.__name__}` of the operands' truth values.")


def _share(g: Tensor, loses: Tensor, ties: Tensor) -> Tensor:
    """One operand's part of the gradient of a maximum or a minimum. A tie splits it evenly."""
    return where(loses, 0, where(ties, g * 0.5, g))


_ERF_SLOPE = 2 / math.sqrt(math.pi)

divide: "Binary" = binary(
    map_op(
        "divide",
        INEXACT,
        partials(("x1", lambda g, b: g / b), ("x0 x1", lambda g, a, b: -g * (a / b / b))),
        promotion=common_inexact,
    ),
    "x1 / x2. Integers give float32.",
)
floor_divide: "Binary" = binary(map_op("floor_divide", REAL, partials()), "x1 // x2. An integer over zero is 0.")
remainder: "Binary" = binary(
    map_op("remainder", REAL, partials(PASS, ("x0 x1", lambda g, a, b: -g * (a // b)))),
    "x1 % x2, with the sign of x2. An integer modulo zero is 0.",
)
fmod: "Binary" = binary(
    map_op("fmod", REAL, partials(PASS, ("x0 x1", lambda g, a, b: -g * trunc(a / b)))),
    "The remainder with the sign of x1, as in C.",
)
pow: "Binary" = binary(
    map_op(
        "pow",
        NUMERIC,
        partials(
            ("x0 x1", lambda g, a, b: g * b * a ** where(b == 0, 0, b - 1)),
            ("x0 y0", lambda g, a, y: g * y * log(where(a == 0, 1, a))),
        ),
    ),
    "x1 ** x2. An integer to a negative power is rounded towards zero.",
)
maximum: "Binary" = binary(
    map_op(
        "maximum",
        BOOL | REAL,
        partials(
            ("x0 x1", lambda g, a, b: _share(g, a < b, a == b)), ("x0 x1", lambda g, a, b: _share(g, b < a, a == b))
        ),
    ),
    "The greater operand, or NaN if either is.",
)
minimum: "Binary" = binary(
    map_op(
        "minimum",
        BOOL | REAL,
        partials(
            ("x0 x1", lambda g, a, b: _share(g, b < a, a == b)), ("x0 x1", lambda g, a, b: _share(g, a < b, a == b))
        ),
    ),
    "The lesser operand, or NaN if either is.",
)
atan2: "Binary" = _real_binary(
    "atan2",
    "The angle of the point (x2, x1).",
    ("x0 x1", lambda g, a, b: g * b / (a * a + b * b)),
    ("x0 x1", lambda g, a, b: -g * a / (a * a + b * b)),
)
hypot: "Binary" = _real_binary(
    "hypot",
    "sqrt(x1² + x2²), without overflow on the way.",
    ("x0 y0", lambda g, a, y: g * a / y),
    ("x1 y0", lambda g, b, y: g * b / y),
)
logaddexp: "Binary" = _real_binary(
    "logaddexp",
    "log(exp(x1) + exp(x2)), without overflow on the way.",
    ("x0 x1", lambda g, a, b: g * sigmoid(a - b)),
    ("x0 x1", lambda g, a, b: g * sigmoid(b - a)),
)
copysign: "Binary" = _real_binary(
    "copysign", "The magnitude of x1 with the sign of x2.", ("x0 y0", lambda g, a, y: g * sign(a) * sign(y))
)
nextafter: "Binary" = _real_binary("nextafter", "The float next to x1 in the direction of x2.", PASS)

equal: "Binary" = _comparison("equal", ANY, "x1 == x2.")
not_equal: "Binary" = _comparison("not_equal", ANY, "x1 != x2.")
less: "Binary" = _comparison("less", BOOL | REAL, "x1 < x2.")
less_equal: "Binary" = _comparison("less_equal", BOOL | REAL, "x1 <= x2.")
greater: "Binary" = _comparison("greater", BOOL | REAL, "x1 > x2.")
greater_equal: "Binary" = _comparison("greater_equal", BOOL | REAL, "x1 >= x2.")
isnan: "Unary" = unary(_predicate("isnan", ANY), "Whether each element is NaN.")
isinf: "Unary" = unary(_predicate("isinf", ANY), "Whether each element is infinite.")
isfinite: "Unary" = unary(_predicate("isfinite", ANY), "Whether each element is neither infinite nor NaN.")
signbit: "Unary" = unary(_predicate("signbit", BOOL | REAL), "Whether the sign bit is set, as it is in -0.0.")

bitwise_and: "Binary" = binary(map_op("bitwise_and", BOOL | INTEGER), "x1 & x2.")
bitwise_or: "Binary" = binary(map_op("bitwise_or", BOOL | INTEGER), "x1 | x2.")
bitwise_xor: "Binary" = binary(map_op("bitwise_xor", BOOL | INTEGER), "x1 ^ x2.")
bitwise_invert: "Unary" = unary(map_op("bitwise_invert", BOOL | INTEGER), "~x.")
bitwise_left_shift: "Binary" = binary(
    map_op("bitwise_left_shift", INTEGER), "x1 << x2. Counts past the width shift all out."
)
bitwise_right_shift: "Binary" = binary(
    map_op("bitwise_right_shift", INTEGER), "x1 >> x2. Counts past the width shift all out."
)
logical_and: "Binary" = _on_truth("logical_and", bitwise_and)
logical_or: "Binary" = _on_truth("logical_or", bitwise_or)
logical_xor: "Binary" = _on_truth("logical_xor", bitwise_xor)

negative: "Unary" = unary(map_op("negative", NUMERIC, partials(NEGATE)), "-x.")
abs: "Unary" = unary(map_op("abs", ANY, partials(("x0", lambda g, x: g * sign(x))), result=real_of), "The magnitude.")
sign: "Unary" = _stepwise("sign", "-1, 0 or 1; NaN for NaN; x / |x| for a complex number.", NUMERIC)
ceil: "Unary" = _stepwise("ceil", "Round up.")
floor: "Unary" = _stepwise("floor", "Round down.")
trunc: "Unary" = _stepwise("trunc", "Round towards zero.")
_nearest: "Unary" = _stepwise("round", "Round to the nearest integer, with ties to even.", ANY)

sqrt: "Unary" = _analytic("sqrt", "The square root.", ("y0", lambda g, y: g / (2 * y)))
rsqrt: "Unary" = _analytic("rsqrt", "1 / sqrt(x).", ("y0", lambda g, y: g * -0.5 * y * y * y), FLOAT)
exp: "Unary" = _analytic("exp", "e ** x.", ("y0", lambda g, y: g * y))
expm1: "Unary" = _analytic("expm1", "exp(x) - 1, accurate near 0.", ("x0", lambda g, x: g * exp(x)))
log: "Unary" = _analytic("log", "The natural logarithm.", ("x0", lambda g, x: g / x))
log1p: "Unary" = _analytic("log1p", "log(1 + x), accurate near 0.", ("x0", lambda g, x: g / (1 + x)))
log2: "Unary" = _analytic("log2", "The logarithm to base 2.", ("x0", lambda g, x: g / (x * math.log(2))))
log10: "Unary" = _analytic("log10", "The logarithm to base 10.", ("x0", lambda g, x: g / (x * math.log(10))))
sin: "Unary" = _analytic("sin", "The sine.", ("x0", lambda g, x: g * cos(x)))
cos: "Unary" = _analytic("cos", "The cosine.", ("x0", lambda g, x: -g * sin(x)))
tan: "Unary" = _analytic("tan", "The tangent.", ("y0", lambda g, y: g * (1 + y * y)))
asin: "Unary" = _analytic("asin", "The inverse sine.", ("x0", lambda g, x: g * rsqrt(1 - x * x)))
acos: "Unary" = _analytic("acos", "The inverse cosine.", ("x0", lambda g, x: -g * rsqrt(1 - x * x)))
atan: "Unary" = _analytic("atan", "The inverse tangent.", ("x0", lambda g, x: g / (1 + x * x)))
sinh: "Unary" = _analytic("sinh", "The hyperbolic sine.", ("x0", lambda g, x: g * cosh(x)))
cosh: "Unary" = _analytic("cosh", "The hyperbolic cosine.", ("x0", lambda g, x: g * sinh(x)))
tanh: "Unary" = _saturating("tanh", "The hyperbolic tangent.", lambda y: 1 - y * y)
asinh: "Unary" = _analytic("asinh", "The inverse hyperbolic sine.", ("x0", lambda g, x: g / hypot(x, 1)))
acosh: "Unary" = _analytic("acosh", "The inverse hyperbolic cosine.", ("x0", lambda g, x: g * rsqrt(x * x - 1)))
atanh: "Unary" = _analytic("atanh", "The inverse hyperbolic tangent.", ("x0", lambda g, x: g / (1 - x * x)))
sigmoid: "Unary" = _saturating("sigmoid", "1 / (1 + exp(-x)).", lambda y: y * (1 - y), FLOAT)
erf: "Unary" = _analytic("erf", "The error function.", ("x0", lambda g, x: g * _ERF_SLOPE * exp(-x * x)), FLOAT)
erfc: "Unary" = _analytic(
    "erfc", "1 - erf(x), accurate for large x.", ("x0", lambda g, x: -g * _ERF_SLOPE * exp(-x * x)), FLOAT
)

make_complex: "Binary" = binary(
    map_op("make_complex", FLOAT, promotion=common_inexact, result=complex_of), "x1 + x2 * 1j, part by part."
)
_conjugate: "Unary" = unary(map_op("conj", COMPLEX), "The complex conjugate.")

# The gradient of `relu`, named so that a backend can do it in one pass.
relu_backward: "Binary" = binary(
    map_op("relu_backward", FLOAT, decompose=lambda inputs: where(inputs[0] <= 0, 0, inputs[1])),
    "x2, or 0 where x1 <= 0.",
)

WHERE = map_op(
    "where",
    ANY,
    partials(None, ("x0", lambda g, chosen: where(chosen, g, 0)), ("x0", lambda g, chosen: where(chosen, 0, g))),
    promotion=lambda dtypes: [bool_] + common(dtypes[1:]),
)


def round(x: Tensor, decimals: int = 0) -> Tensor:
    """Round to the nearest integer, or to so many decimal places, with ties to even."""
    places = integer("round", "decimals", decimals)
    rounded: Tensor = load("ops.formulas").to_places(tensor_of("round", x), places) if places else _nearest(x)
    return rounded


def where(condition: "Tensor | bool", x1: "Operand", x2: "Operand") -> Tensor:
    """x1 where `condition` holds, and x2 elsewhere."""
    if isinstance(condition, Tensor):
        return apply(WHERE, (condition,) + pair(WHERE, x1, x2, condition.layout.device))
    choices = pair(WHERE, x1, x2)
    chosen = checked_operand("where", condition, choices[0].device)
    if not isinstance(chosen, Tensor):
        chosen = constant("where", chosen, bool_, choices[0].device)
    return apply(WHERE, (chosen,) + choices)


def masked_fill(x: Tensor, mask: Tensor, value: "Operand") -> Tensor:
    """`x` with `value` wherever the boolean `mask` holds."""
    check_kind("masked_fill", tensor_of("masked_fill", mask).dtype, BOOL)
    return where(mask, fill_value("masked_fill", value, x), x)


def _clip(inputs: "Tensors") -> Tensor:
    x, low, high = inputs
    return minimum(high, maximum(low, x))


# Unlike `maximum`, this gives `x` the whole gradient on the bound itself.
CLIP = map_op(
    "clip",
    REAL,
    partials(
        ("x0 x1 x2", lambda g, x, low, high: where((x < low) | (x > high), 0, g)),
        ("x0 x1 x2", lambda g, x, low, high: where((x < low) & (low <= high), g, 0)),
        ("x0 x1 x2", lambda g, x, low, high: where(maximum(low, x) > high, g, 0)),
    ),
    decompose=_clip,
)


_PLAIN_BOUNDS = (int, float, type(None))


def clip_operands(x: Tensor, low: "Any", high: "Any") -> "Tensors":
    """A bound that is missing, or beyond what integers hold, becomes the end of the range."""
    dtype, device = tensor_of("clip", x).layout.dtype, x.layout.device
    if dtype.kind == FLOAT and type(low) in _PLAIN_BOUNDS and type(high) in _PLAIN_BOUNDS:  # the usual call
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        return x, beside(CLIP, low, x), beside(CLIP, high, x)
    check_kind("clip", dtype, REAL)
    bounds: "list[Any]" = [None if bound is None else checked_operand("clip", bound, device) for bound in (low, high)]
    for bound in bounds:
        if bound is not None:
            dtype = promote(dtype, bound.dtype) if isinstance(bound, Tensor) else promote_scalar(dtype, bound)
    ends = integer_range(dtype) if dtype.kind & INTEGER else (-math.inf, math.inf)
    operands = [x]
    for bound, end in zip(bounds, ends):
        if bound.__class__ is int and dtype.kind & INTEGER:
            bound = sorted([ends[0], bound, ends[1]])[1]
        if not isinstance(bound, Tensor):
            bound = constant("clip", end if bound is None else bound, dtype, device)
        operands.append(bound)
    return tuple(operands)


def clip(x: Tensor, min: "Operand | None" = None, max: "Operand | None" = None) -> Tensor:
    """`x` held between `min` and `max`. Where they cross, `max` wins."""
    clipped = apply(CLIP, clip_operands(x, min, max))
    dtype, own = clipped.layout.dtype, x.layout.dtype
    return clipped.astype(own) if dtype is not own and dtype.level == own.level else clipped


def fill_value(name: str, value: "Any", x: Tensor) -> Tensor:
    """A fill value in the dtype of `x`."""
    device = tensor_of(name, x).layout.device
    operand = checked_operand(name, value, device)
    if not isinstance(operand, Tensor):
        return constant(name, operand, x.dtype, device)
    if not broadcasts_to(operand.shape, x.shape):
        raise ValueError(f"{name}: cannot broadcast a value of shape {operand.shape} to {x.shape}")
    return operand.astype(x.dtype, copy=False)


def positive(x: Tensor) -> Tensor:
    """+x, which is a copy."""
    check_kind("positive", tensor_of("positive", x).dtype, NUMERIC)
    return x.clone()


def square(x: Tensor) -> Tensor:
    """x * x."""
    return multiply(tensor_of("square", x), x)


def reciprocal(x: Tensor) -> Tensor:
    """1 / x."""
    return divide(1, tensor_of("reciprocal", x))


def conj(x: Tensor) -> Tensor:
    """The complex conjugate."""
    return _conjugate(x) if tensor_of("conj", x).dtype.is_complex else x.clone()


def logical_not(x: Tensor) -> Tensor:
    """Whether each element is zero."""
    return bitwise_invert(tensor_of("logical_not", x).astype(bool_, copy=False))
