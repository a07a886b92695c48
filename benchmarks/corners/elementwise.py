"""Elementwise functions, operators and casts."""

import operator

from ..cases.kinds import Input, derived, integers
from .kinds import COLUMNS, MATRIX, ROWS, STEPPED, TALL, THIRD, TRANSPOSED, VECTOR, case, in_dtypes, typed, variants

_POSITIVE, _FRACTION = derived(VECTOR, lambda x: abs(x) + 1.5), derived(VECTOR, lambda x: x / (1 + abs(x)))
_MASK, _COMPLEX = typed("bool"), typed("complex64")
_FLOATS = "float32 float64 float16 bfloat16"
_NUMBERS = f"{_FLOATS} int64 int32 int8 uint8"
_IN_TORCH = {"equal": "eq", "bitwise_invert": "bitwise_not", "conj": "conj_physical"}


def _functions(names, inputs, **options):
    for name in names.split():
        ours, theirs = operator.attrgetter(name), operator.attrgetter(_IN_TORCH.get(name, name))
        spellings = {"torch": lambda xp, *xs, find=theirs: find(xp)(*xs), **options}
        yield from variants(name, lambda xp, *xs, find=ours: find(xp)(*xs), inputs, **spellings)


def _methods(names, *arguments, **options):
    for name in names.split():
        yield case(f"x.{name}", lambda xp, x, *rest, name=name: getattr(x, name)(*rest), *arguments, **options)


def _as(dtypes, source):
    for dtype in dtypes.split():
        yield from variants(
            "astype",
            lambda xp, x, dtype: x.astype(getattr(xp, dtype)),
            {f"{source} to {dtype}": [typed(source), dtype]},
            torch=lambda xp, x, dtype: x.to(getattr(xp, dtype)),
        )


_PAIR, _INTEGERS = {"": [VECTOR, VECTOR]}, in_dtypes("int64 int32 uint8", count=2)
_LAYOUTS = {
    "transposed": [MATRIX, TRANSPOSED],
    "stepped": [STEPPED, STEPPED],
    "a row": [MATRIX, (COLUMNS,)],
    "a column": [MATRIX, (ROWS, 1)],
    "Nx3 and a row": [TALL, (3,)],
    "Nx3 and a column": [TALL, (THIRD, 1)],
    "outer": [(ROWS, 1), (COLUMNS,)],
    "float32 and float64": [VECTOR, typed("float64")],
    "float32 and bool": [VECTOR, _MASK],
    "uint8 transposed": [
        typed("uint8", MATRIX),
        Input(TRANSPOSED.shape, "uint8", typed("uint8").values, TRANSPOSED.view),
    ],
}

CASES = [
    *_functions("abs ceil floor trunc round sign negative square deg2rad rad2deg nan_to_num", {"": VECTOR}),
    *_functions("isnan isinf isfinite signbit logical_not exp expm1 sin cos tan atan sinh cosh asinh", {"": VECTOR}),
    *_functions("log log2 log10 log1p sqrt acosh reciprocal", {"": _POSITIVE}),
    *_functions("asin acos atanh", {"": _FRACTION}),
    *_functions("erf erfc sigmoid relu", in_dtypes("float32"), numpy=None),
    *_functions("rsqrt", {"": _POSITIVE}, numpy=None),
    *_functions("exp sin tanh abs", in_dtypes("float64 float16 bfloat16 complex64")),
    *_functions("tanh", in_dtypes("float32")),
    *_functions("erf", in_dtypes("float64"), numpy=None),
    *_functions("sqrt log conj angle square", {"complex64": _COMPLEX}),
    *_functions("add multiply", in_dtypes(f"{_NUMBERS} bool complex64", count=2)),
    *_functions("add", _LAYOUTS),
    *_functions("subtract divide minimum atan2 hypot logaddexp copysign nextafter floor_divide remainder fmod", _PAIR),
    *_functions("equal not_equal less_equal greater greater_equal logical_and isclose", _PAIR),
    *_functions("maximum less", in_dtypes(_NUMBERS, count=2)),
    *_functions("divide", in_dtypes("float64 complex64 int32", count=2)),
    *_functions("floor_divide remainder bitwise_and", _INTEGERS),
    *_functions("floor_divide remainder", {"int64 by 7": [typed("int64"), 7], "int32 by 7": [typed("int32"), 7]}),
    *_functions("bitwise_or bitwise_xor", in_dtypes("int32", count=2)),
    *_functions("bitwise_invert", in_dtypes("int32 bool")),
    *_functions("bitwise_left_shift bitwise_right_shift", {"": [typed("int32"), 3], "uint8": [typed("uint8"), 1]}),
    *_functions("logical_or logical_xor", in_dtypes("bool", count=2)),
    *_functions("pow", {"": [_POSITIVE, VECTOR], "2": [VECTOR, 2], "1.7": [_POSITIVE, 1.7]}),
    *_functions("pow", {"int64 2": [typed("int64"), 2], "int32 3": [integers(VECTOR, 99, "int32"), 3]}),
    *_functions("where", {words: [_MASK, *pair] for words, pair in in_dtypes("float32 int64 uint8", count=2).items()}),
    *_functions("where", {"numbers": [_MASK, 1.0, 0.0]}),
    *_functions("clip", {words: [*x, 2, 50] for words, x in in_dtypes("float32 float16 int64 uint8").items()}),
    *_functions("clamp", {"between tensors": [VECTOR, _FRACTION, _POSITIVE]}, numpy=None),
    *_functions("lerp", {"": [VECTOR, VECTOR, 0.3], "by a tensor": [VECTOR, VECTOR, _FRACTION]}, numpy=None),
    *_functions("polar complex", {"": [_POSITIVE, VECTOR]}, numpy=None),
    *_functions("masked_fill", {"": [VECTOR, _MASK, 2.0]}, numpy=None),
    case("round to decimals", lambda xp, x: xp.round(x, decimals=2), VECTOR),
    case("allclose", lambda xp, x: xp.allclose(x, x), VECTOR),
    case("array_equal", lambda xp, x: xp.array_equal(x, x), VECTOR, torch=lambda xp, x: xp.equal(x, x)),
    case("x * 2 + 1", lambda xp, x: x * 2 + 1, VECTOR),
    case("1 - x", lambda xp, x: 1 - x, VECTOR),
    case("2 ** x", lambda xp, x: 2**x, VECTOR),
    case("(x > 0) & (x < 1)", lambda xp, x: (x > 0) & (x < 1), VECTOR),
    case("value in x", lambda xp, x: 9.0 in x, VECTOR),
    *[
        case(f"operator.{name}", lambda xp, function, x, y: function(x, y), getattr(operator, name), each, each)
        for names, each in (("iadd isub ifloordiv imod", _POSITIVE), ("iand ior ixor", typed("int32")))
        for name in names.split()
    ],
    *_methods("neg abs_ neg_ relu_ floor_ ceil_ round_ zero_", VECTOR, numpy=None),
    *_methods("double half long int bool bfloat16", VECTOR, numpy=None),
    *_methods("float", typed("uint8"), numpy=None),
    *_methods("sub mul div eq ne lt le gt ge add_ sub_ copy_", VECTOR, VECTOR, numpy=None),
    case("positive", lambda xp, x: xp.positive(x), VECTOR, torch=None),  # which gives back the same tensor
    *_methods("pow_", _POSITIVE, 0.999, numpy=None),
    *_methods("mul_ div_ fill_ clamp_min clamp_max", VECTOR, 1.0, numpy=None),
    *_methods("clamp_ clip_", VECTOR, -1.0, 1.0, numpy=None),
    *_methods("addcmul_ addcdiv_ lerp_", VECTOR, VECTOR, _POSITIVE, numpy=None),
    *_methods("masked_fill_", VECTOR, _MASK, 2.0, numpy=None),
    *_methods("type_as", VECTOR, typed("float64"), numpy=None),
    case("x.log_().exp_()", lambda xp, x: x.log_().exp_(), _POSITIVE, numpy=None),
    case("x.tanh_().sigmoid_().sqrt_()", lambda xp, x: x.tanh_().sigmoid_().sqrt_(), VECTOR, numpy=None),
    case("x.add with alpha", lambda xp, x, y: x.add(y, alpha=0.5), VECTOR, VECTOR, numpy=None),
    case("x.add_ with alpha", lambda xp, x, y: x.add_(y, alpha=0.5), VECTOR, VECTOR, numpy=None),
    case("x.div, truncated", lambda xp, x, y: x.div(y, rounding_mode="trunc"), VECTOR, _POSITIVE, numpy=None),
    case("x.to", lambda xp, x: x.to(xp.int16), VECTOR, numpy=None),
    *_as("float64 float16 int32 int8 complex64", "float32"),
    *_as("float32 int64", "float64"),
    *_as("float32 int32 uint8", "int64"),
    *_as("float32", "float16"),
    *_as("float32", "bfloat16"),
    *_as("float32 int64", "bool"),
]
