"""Sorting, order statistics, searching and sets."""

import numpy as np

from ..cases.kinds import derived, integers
from .kinds import MATRIX, TALL, VECTOR, WIDE, Extent, Made, case, in_dtypes, typed, variants

_FEW = Extent(11, 1009)
_LABELS, _ORDERED = integers(VECTOR, 1000), derived(VECTOR, np.sort)
_MASK, _RARE = typed("bool"), derived(VECTOR, lambda x: x > 2.3)
_LINES = {"": [VECTOR, 0], "rows": [MATRIX, 1], "columns": [MATRIX, 0], "Nx3 rows": [TALL, 1], "3xN columns": [WIDE, 0]}
_SORTED = {
    **_LINES,
    **{dtype: [*x, 0] for dtype, x in in_dtypes("float64 float16 int64 int32 int16 uint8").items()},
    "labels": [_LABELS, 0],
    "in order": [_ORDERED, 0],
    "rounded": [derived(VECTOR, np.round), 0],  # which makes zeros of both signs
    "float64 rows": [typed("float64", MATRIX), 1],
}
_DISTINCT = {"": VECTOR, "labels": _LABELS, **in_dtypes("int64 uint8")}
_MASKS = {
    "": Made(lambda xp, x: x > 0, VECTOR),
    "rare": Made(lambda xp, x: x > 0, _RARE),
    "matrix": typed("bool", MATRIX),
    "float32": VECTOR,
}

CASES = [
    *variants("sort", lambda xp, x, axis: xp.sort(x, axis), _SORTED, torch=None),
    case(
        "sort with NaN",
        lambda xp, x: xp.sort(x)[:99],
        derived(VECTOR, lambda x: np.where(x > 2, np.nan, x)),
        torch=None,
    ),
    case(
        "sort descending",
        lambda xp, x: xp.sort(x, descending=True),
        VECTOR,
        numpy=lambda xp, x: xp.sort(x)[::-1],
        torch=None,
    ),
    *variants("argsort", lambda xp, x, axis: xp.argsort(x, axis, stable=True), _SORTED, torch=None),
    *variants(
        "topk",
        lambda xp, x, k: xp.topk(x, k).values,
        {
            "5": [VECTOR, 5],
            "many": [VECTOR, Extent(60, 1009)],
            "rows": [MATRIX, 5],
            "many of rows": [MATRIX, Extent(9, 101)],
        },
        numpy=None,
    ),
    case("topk in order", lambda xp, x: xp.topk(x, 40).values, _ORDERED, numpy=None),
    *variants(
        "kthvalue",
        lambda xp, x, k: xp.kthvalue(x, k).values,
        {"": [VECTOR, Extent(70, 300_007)], "rows": [MATRIX, Extent(7, 307)]},
        numpy=lambda xp, x, k: xp.take_along_axis(x, xp.argpartition(x, k - 1)[..., k - 1 : k], -1)[..., 0],
    ),
    *variants("median", lambda xp, x, axis: xp.median(x, axis), {**_LINES, "uint8": [typed("uint8"), 0]}, torch=None),
    *variants(
        "quantile",
        lambda xp, x, axis: xp.quantile(x, [0.1, 0.9], axis),
        {"": [VECTOR, 0], "rows": [MATRIX, 1]},
        torch=None,
    ),
    *variants("unique", lambda xp, x: xp.unique(x), _DISTINCT, torch=None),
    case(
        "unique_values",
        lambda xp, x: xp.unique_values(x),
        typed("float64"),
        numpy=lambda xp, x: xp.unique(x),
        torch=None,
    ),
    *variants("unique_counts", lambda xp, x: xp.unique_counts(x), _DISTINCT, torch=None),
    *variants("unique_inverse", lambda xp, x: xp.unique_inverse(x), {"": VECTOR, "labels": _LABELS}, torch=None),
    case("unique_all", lambda xp, x: xp.unique_all(x), _LABELS, torch=None),
    *variants(
        "isin",
        lambda xp, x, y: xp.isin(x, y),
        {
            "3 labels": [_LABELS, integers((3,), 1000)],
            "labels": [_LABELS, integers((_FEW,), 3000)],
            "": [VECTOR, (_FEW,)],
        },
    ),
    *variants(
        "searchsorted",
        lambda xp, x, y: xp.searchsorted(x, y),
        {
            "few bins": [derived((11,), np.sort), VECTOR],
            "": [derived((_FEW,), np.sort), VECTOR],
            "long": [_ORDERED, (Extent(21, 100_003),)],
            "in order": [_ORDERED, _ORDERED],
            "few values": [_ORDERED, (5,)],
        },
    ),
    *variants("nonzero", lambda xp, x: xp.nonzero(x), _MASKS, torch=lambda xp, x: xp.nonzero(x, as_tuple=True)),
    *variants("argwhere", lambda xp, x: xp.argwhere(x), _MASKS),
    case(
        "masked_select", lambda xp, x, mask: xp.masked_select(x, mask), VECTOR, _MASK, numpy=lambda xp, x, mask: x[mask]
    ),
    *variants("bincount", lambda xp, x: xp.bincount(x), {"": _LABELS, "uint8": typed("uint8")}),
    case("bincount with weights", lambda xp, x, weights: xp.bincount(x, weights), _LABELS, VECTOR),
]
