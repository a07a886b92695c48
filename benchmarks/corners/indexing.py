"""Indexing, assignment, and the gathers and scatters by name."""

from ..cases.kinds import derived
from .kinds import (
    COLUMNS,
    CUBE,
    MATRIX,
    ROWS,
    TALL,
    THIRD,
    TRANSPOSED,
    VECTOR,
    WIDE,
    Extent,
    Made,
    N,
    case,
    in_dtypes,
    places,
    typed,
    variants,
)

_MASK, _RARE = typed("bool"), Made(lambda xp, x: x > 0, derived(VECTOR, lambda x: x - 2.3))
_ANYWHERE, _SOME_ROWS, _SOME_COLUMNS = places(VECTOR, N), places((ROWS,), ROWS), places((COLUMNS,), COLUMNS)
_IN_ROWS, _IN_COLUMNS, _BINS = places(MATRIX, COLUMNS), places(MATRIX, ROWS), Extent(11, 1009)


def _shuffled(extent):
    """Each position once, so that the order of writing does not matter."""
    return Made(lambda xp, x: xp.argsort(x, stable=True), (extent,))


def _key(function, *arguments):
    return Made(lambda xp, *given: function(*given), *arguments)


def _assign(xp, x, key, value):
    x[key] = value
    return x


def _add_at(xp, x, key, value):
    xp.add.at(x := x.copy(), key, value)
    return x


_ALL = slice(None)
_KEYS = {
    "integer": [MATRIX, 3],
    "integers": [MATRIX, _key(lambda: (3, 4))],
    "steps": [MATRIX, _key(lambda: (slice(1, None, 2), slice(None, None, 3)))],
    "column": [TALL, _key(lambda: (..., 1))],
    "mask": [VECTOR, _MASK],
    "rare mask": [VECTOR, _RARE],
    "matrix mask": [MATRIX, typed("bool", MATRIX)],
    "transposed mask": [TRANSPOSED, typed("bool", MATRIX)],
    "row mask": [MATRIX, typed("bool", (ROWS,))],
    "Nx3 row mask": [TALL, typed("bool", (THIRD,))],
    "column mask": [MATRIX, _key(lambda mask: (_ALL, mask), typed("bool", (COLUMNS,)))],
    "positions": [VECTOR, _ANYWHERE],
    "int32 positions": [VECTOR, Made(lambda xp, x: xp.asarray(x, dtype=xp.int32), _ANYWHERE)],
    "a list": [VECTOR, _key(lambda x: x.tolist(), places((Extent(40, 100_003),), N))],
    "rows": [MATRIX, _SOME_ROWS],
    "Nx3 rows": [TALL, places((THIRD,), THIRD)],
    "transposed rows": [TRANSPOSED, _SOME_ROWS],
    "columns": [MATRIX, _key(lambda index: (_ALL, index), _SOME_COLUMNS)],
    "Nx3 columns": [TALL, _key(lambda: (_ALL, [2, 0]))],
    "3xN columns": [WIDE, _key(lambda index: (_ALL, index), places((THIRD,), THIRD))],
    "pairs": [MATRIX, _key(lambda *pair: pair, _IN_COLUMNS, _IN_ROWS)],
    "a grid": [MATRIX, _key(lambda rows, columns: (rows[:, None], columns), _SOME_ROWS, _SOME_COLUMNS)],
    "mixed": [CUBE, _key(lambda index: (slice(1, None), index, slice(None, None, 2)), places(CUBE[1:2], CUBE[1]))],
}
_ALONG = {"rows": [MATRIX, 1, _IN_ROWS], "columns": [MATRIX, 0, _IN_COLUMNS], "Nx3 rows": [TALL, 1, places(TALL, 3)]}
_SLICES = {
    "rows": [MATRIX, 0, _shuffled(ROWS), MATRIX],
    "columns": [MATRIX, 1, _shuffled(COLUMNS), MATRIX],
    "Nx3 rows": [TALL, 0, _shuffled(THIRD), TALL],
}
_INTO_BINS = [(_BINS,), 0, places(VECTOR, _BINS), VECTOR]

CASES = [
    *variants("x[key]", lambda xp, x, key: x[key], _KEYS),
    *variants("x[mask]", lambda xp, x, mask: x[mask], in_dtypes("float64 uint8 complex64"), _MASK),
    *variants("x[positions]", lambda xp, x, index: x[index], in_dtypes("float64 uint8"), _ANYWHERE),
    case("table[uint8]", lambda xp, x, index: x[index], (256,), typed("uint8"), torch=None),
    *variants("x[key] = 1", _assign, _KEYS, 1.0),
    *variants(
        "x[key] = values",
        _assign,
        {
            "everything": [MATRIX, ..., MATRIX],
            "a row everywhere": [TALL, _ALL, (3,)],
            "transposed": [MATRIX, ..., TRANSPOSED],
            "column": [*_KEYS["column"], (THIRD,)],
            "positions": [VECTOR, _shuffled(N), VECTOR],
            "rows": [MATRIX, _shuffled(ROWS), MATRIX],
            "Nx3 rows": [TALL, _shuffled(THIRD), TALL],
        },
    ),
    case("x[mask] *= -1", lambda xp, x, mask: _assign(xp, x, mask, -x[mask]), VECTOR, _MASK),
    case("x[1:] = x[:-1]", lambda xp, x: _assign(xp, x, slice(1, None), x[:-1]), VECTOR, torch=None),
    case("take", lambda xp, x, index: xp.take(x, index), MATRIX, places(VECTOR, Extent(221, 1_000_421))),
    *variants(
        "take_along_axis",
        lambda xp, x, axis, index: xp.take_along_axis(x, index, axis),
        _ALONG,
        torch=lambda xp, x, axis, index: xp.gather(x, axis, index),
    ),
    case(
        "gather one of each row", lambda xp, x, index: xp.gather(x, 1, index), TALL, places((THIRD, 1), 3), numpy=None
    ),
    *variants("index_select", lambda xp, x, axis, index, _: xp.index_select(x, axis, index), _SLICES, numpy=None),
    case(
        "gather_nd",
        lambda xp, x, at: xp.gather_nd(x, at),
        MATRIX,
        places((THIRD, 2), ROWS),
        numpy=lambda xp, x, at: x[tuple(at.T)],
        torch=None,
    ),
    case(
        "scatter_nd",
        lambda xp, x, at: xp.scatter_nd(x, at, 1.0, "add"),
        MATRIX,
        places((THIRD, 2), ROWS),
        numpy=lambda xp, x, at: _add_at(xp, x, tuple(at.T), 1.0),
        torch=None,
    ),
    *variants("scatter", lambda xp, x, axis, index: xp.scatter(x, axis, index, 1.0), _ALONG, numpy=None),
    *variants("scatter_add", lambda xp, x, axis, index: xp.scatter_add(x, axis, index, x), _ALONG, numpy=None),
    *[
        case(f"scatter_reduce {how}", lambda xp, *given: xp.scatter_reduce(*given), *_INTO_BINS, how, numpy=None)
        for how in ("sum", "mean", "amax")
    ],
    case("index_reduce", lambda xp, *given: xp.index_reduce(*given), *_SLICES["rows"], "amax", numpy=None),
    *variants("index_add", lambda xp, *given: xp.index_add(*given), _SLICES, numpy=None),
    *variants("index_copy", lambda xp, *given: xp.index_copy(*given), _SLICES, numpy=None),
    case("index_fill", lambda xp, x, index: xp.index_fill(x, 1, index, 2.0), MATRIX, _SOME_COLUMNS, numpy=None),
    case("masked_scatter", lambda xp, *given: xp.masked_scatter(*given), VECTOR, _MASK, VECTOR, numpy=None),
    case("x.masked_scatter_", lambda xp, x, *given: x.masked_scatter_(*given), VECTOR, _MASK, VECTOR, numpy=None),
    case("x.scatter_", lambda xp, x, *given: x.scatter_(*given), *_ALONG["rows"], 1.0, numpy=None),
    case("x.scatter_add_", lambda xp, x, *given: x.scatter_add_(*given), *_INTO_BINS, numpy=None),
    case("x.scatter_reduce_", lambda xp, x, *given: x.scatter_reduce_(*given), *_INTO_BINS, "amin", numpy=None),
    case("x.index_add_", lambda xp, x, *given: x.index_add_(*given), *_INTO_BINS, numpy=None),
    case("x.index_copy_", lambda xp, x, *given: x.index_copy_(*given), *_SLICES["rows"], numpy=None),
    case("x.index_fill_", lambda xp, x, index: x.index_fill_(0, index, 2.0), MATRIX, _SOME_ROWS, numpy=None),
]
