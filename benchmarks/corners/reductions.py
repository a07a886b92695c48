"""Reductions, scans, statistics and products."""

from ..cases.kinds import Input, derived
from .kinds import (
    COLUMNS,
    CUBE,
    MATRIX,
    ROWS,
    STEPPED,
    TALL,
    TRANSPOSED,
    VECTOR,
    WIDE,
    Extent,
    Made,
    case,
    in_dtypes,
    typed,
    variants,
)

_NEAR_ONE = derived(MATRIX, lambda x: 1 + x / 4096)
_SIDE = Extent(11, 331)

# An input and its axis.
_LINES = {"rows": [MATRIX, 1], "columns": [MATRIX, 0], "Nx3 rows": [TALL, 1], "Nx3 columns": [TALL, 0]}
_AXES = {"": [VECTOR, 0], **_LINES, "3xN rows": [WIDE, 1], "3xN columns": [WIDE, 0], "middle axis": [CUBE, 1]}
_LAYOUTS = {**_AXES, "transposed rows": [TRANSPOSED, 1], "stepped columns": [STEPPED, 0]}
_WHOLE = {"transposed": [TRANSPOSED, None], "stepped": [STEPPED, None], "outer axes": [CUBE, Made(lambda xp: (0, 2))]}


def _dtypes(dtypes, shape=VECTOR, axis=0, words=""):
    return {f"{dtype} {words}".strip(): [typed(dtype, shape), axis] for dtype in dtypes.split()}


def _narrow(dtypes):
    """Along each kind of line that has a loop of its own."""
    return {**_dtypes(dtypes), **_dtypes(dtypes, MATRIX, 0, "columns"), **_dtypes(dtypes, TALL, 1, "Nx3 rows")}


def _along(name, inputs, **options):
    return variants(name, lambda xp, x, axis: getattr(xp, name)(x, axis), inputs, **options)


def _greatest(xp, x, axis):
    return x.amax(() if axis is None else axis)


CASES = [
    *_along("sum", {**_LAYOUTS, **_WHOLE, **_narrow("int64 int32 uint8 bool")}),
    *_along("sum", _dtypes("float64 float16 bfloat16 int8 complex64")),
    *_along("sum", _dtypes("bfloat16 complex64", MATRIX, 1, "rows")),
    *_along("mean", {**_AXES, **_WHOLE, **_dtypes("float64 float16 bfloat16 complex64")}),
    *_along("mean", _dtypes("uint8 int64"), torch=None),
    *_along(
        "max", {**_LAYOUTS, **_WHOLE, **_narrow("int64 uint8"), **_dtypes("float64 float16 int32")}, torch=_greatest
    ),
    *_along("min", _LINES, torch=lambda xp, x, axis: x.amin(axis)),
    *_along("prod", {"rows": [_NEAR_ONE, 1], "columns": [_NEAR_ONE, 0], "Nx3 rows": [TALL, 1]}),
    *_along("prod", _dtypes("complex64", TALL, 1, "Nx3 rows")),
    *_along("argmax", {**_LAYOUTS, "transposed": [TRANSPOSED, None], **_dtypes("float64 float16 int64 int32 uint8")}),
    *_along("argmin", {"": [VECTOR, 0], "rows of 10": [(Extent(21, 100_003), 10), 1]}),
    *_along("any", {**_narrow("bool"), "": [VECTOR, 0]}),
    *_along("all", _narrow("bool")),
    case("any of all false", lambda xp, x: xp.any(x), Made(lambda xp, x: x > 99, VECTOR)),  # so that none stops early
    *_along("count_nonzero", {"": [VECTOR, 0], **_dtypes("bool"), "columns": [MATRIX, 0]}),
    *_along(
        "var", {**_AXES, **_dtypes("float64")}, torch=lambda xp, x, axis: x.var(axis, correction=0), tolerance=2e-3
    ),
    *_along("std", {"": [VECTOR, 0], "columns": [MATRIX, 0]}, torch=lambda xp, x, axis: x.std(axis, correction=0)),
    *_along("logsumexp", {"": [VECTOR, 0], **_LINES}, numpy=None),
    *_along("cumsum", {**_LAYOUTS, **_dtypes("float64 int64 int32 bool complex64")}),
    *_along("cumprod", {"rows": [_NEAR_ONE, 1], "columns": [_NEAR_ONE, 0]}),
    *_along("cummax", {"": [VECTOR, 0], "columns": [MATRIX, 0]}, numpy=None),
    *_along("cummin", {"rows": [MATRIX, 1]}, numpy=None),
    case("x.amax, x.amin", lambda xp, x: (x.amax(1), x.amin(1)), MATRIX, numpy=None),
    case("x.norm", lambda xp, x: x.norm(), MATRIX, numpy=lambda xp, x: xp.linalg.norm(x)),
    case("cumulative_sum from 0", lambda xp, x: xp.cumulative_sum(x, include_initial=True), VECTOR, torch=None),
    case("cumulative_prod", lambda xp, x: xp.cumulative_prod(x, axis=1), _NEAR_ONE, torch=None),
    case(
        "cumulative_max",
        lambda xp, x: xp.cumulative_max(x),
        VECTOR,
        numpy=lambda xp, x: xp.maximum.accumulate(x),
        torch=None,
    ),
    case(
        "cumulative_min",
        lambda xp, x: xp.cumulative_min(x),
        VECTOR,
        numpy=lambda xp, x: xp.minimum.accumulate(x),
        torch=None,
    ),
    *variants("diff", lambda xp, x, axis: xp.diff(x, 1, axis), {"": [VECTOR, 0], **_LINES}),
    *variants("cov", lambda xp, x: xp.cov(x), {"3xN": WIDE, "": (Extent(5, 101), Extent(41, 9901))}),
    *variants(
        "matmul",
        lambda xp, x, y: xp.matmul(x, y),
        in_dtypes("float32 float64 complex64 int64 int32", (_SIDE, _SIDE), 2),
    ),
    *variants(
        "x @ y",
        lambda xp, x, y: x @ y,
        {
            "vectors": [VECTOR, VECTOR],
            "matrix and vector": [MATRIX, (COLUMNS,)],
            "vector and matrix": [(ROWS,), MATRIX],
            "Nx3 and 3x3": [TALL, (3, 3)],
            "Nx3 and vector": [TALL, (3,)],
            "3xN and Nx3": [WIDE, TALL],
            "many 3x3": [(Extent(7, 111_119), 3, 3)] * 2,
            "transposed and vector": [TRANSPOSED, (COLUMNS,)],
        },
    ),
    case("x.dot", lambda xp, x, y: x.dot(y), Input(VECTOR, "float64"), Input(VECTOR, "float64")),
    case("x.mm", lambda xp, x, y: x.mm(y), MATRIX, (COLUMNS, 5), numpy=None),
    case("x.bmm", lambda xp, x: x.bmm(x.mT), CUBE, numpy=None),
    case("tensordot", lambda xp, x, y: xp.tensordot(x, y), CUBE, (*CUBE[1:], 7)),
    *variants(
        "vecdot",
        lambda xp, x: xp.vecdot(x, x),
        {"rows": MATRIX, "Nx3 rows": TALL},
        torch=lambda xp, x: xp.linalg.vecdot(x, x),
    ),
    *[
        case(f"einsum {equation}", lambda xp, *operands: xp.einsum(*operands), equation, *shapes)
        for equation, *shapes in (
            ("ij,ij->i", MATRIX, MATRIX),
            ("ij,ij->j", MATRIX, MATRIX),
            ("ij,ji->", MATRIX, MATRIX[::-1]),
            ("nd,nd->n", TALL, TALL),
            ("ijk,ik->ij", CUBE, CUBE[::2]),
        )
    ],
]
