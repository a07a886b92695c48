"""To and from Python's own values, NumPy and pickles. Lists are shorter than tensors, since they cost far more."""

import copy
import pickle

import numpy as np

from ..cases.kinds import Input
from ..libraries import normal
from .kinds import COLUMNS, MATRIX, TRANSPOSED, VECTOR, Extent, Made, N, case, in_dtypes, typed, variants

_LONG, _THIRD, _SIDE = Extent(203, 100_003), Extent(67, 33_343), Extent(15, 317)
_SHAPES = {"matrix": (_SIDE, _SIDE), "Nx3": (_THIRD, 3), "Nx1": (_LONG, 1)}


def _listed(tensor, change=lambda values: values):
    return Made(lambda xp, x: change(x.tolist()), tensor)


def _from_numpy(change=lambda array: array, length=N):
    return Made(lambda xp, count: change(normal(count)), length)


_SEQUENCES = {
    **{dtype: _listed(typed(dtype, (_LONG,))) for dtype in ("float32", "int64", "bool", "complex64")},
    **{words: _listed(shape) for words, shape in _SHAPES.items()},
    "tuples": _listed(_SHAPES["Nx3"], lambda rows: tuple(map(tuple, rows))),
    "ints and floats": _listed((_LONG,), lambda values: [0, *values]),
    "range": Made(lambda xp, count: range(count), _LONG),
    "NumPy scalars": _from_numpy(list, Extent(203, 20_011)),
}

CASES = [
    *variants("asarray", lambda xp, values: xp.asarray(values), _SEQUENCES),
    *variants(
        "asarray",
        lambda xp, values, dtype: xp.asarray(values, dtype=getattr(xp, dtype)),
        {
            f"{given} as {dtype}": [_SEQUENCES[given], dtype]
            for given, dtype in (
                ("int64", "float32"),
                ("int64", "int32"),
                ("float32", "float16"),
                ("float32", "bfloat16"),
                ("float32", "int64"),
            )
        },
    ),
    case("asarray of tensors", lambda xp, rows: xp.asarray(rows), Made(lambda xp, x: list(x), MATRIX), torch=None),
    case(
        "asarray of arrays",
        lambda xp, rows: xp.asarray(rows),
        Made(lambda xp, n: list(normal(n, n)), COLUMNS),
        torch=None,
    ),
    case("asarray of an array", lambda xp, array: xp.asarray(array), _from_numpy(), numpy=None),
    case(
        "tensor of an array", lambda xp, array: xp.tensor(array), _from_numpy(), numpy=lambda xp, array: xp.array(array)
    ),
    case("x.new_tensor", lambda xp, x, values: x.new_tensor(values), (1,), _SEQUENCES["float32"], numpy=None),
    case("from_numpy", lambda xp, array: xp.from_numpy(array), _from_numpy(), numpy=None),
    case("from_dlpack", lambda xp, array: xp.from_dlpack(array), _from_numpy(), numpy=None),
    case("frombuffer", lambda xp, data: xp.frombuffer(data, dtype=xp.float32), _from_numpy(bytearray)),
    case("x.numpy", lambda xp, x: x.numpy(), MATRIX, numpy=None),
    case("numpy.asarray(x)", lambda xp, x: np.asarray(x), MATRIX, numpy=None),
    case("numpy.from_dlpack(x)", lambda xp, x: np.from_dlpack(x), MATRIX, numpy=None),
    *variants(
        "x.tolist",
        lambda xp, x: x.tolist(),
        {
            **in_dtypes("float32 int64 bool float16 bfloat16 complex64", (_LONG,)),
            **_SHAPES,
            "transposed": Input((3, _THIRD), view=lambda x: x.T),
        },
    ),
    case("x.item", lambda xp, x: x[5].item(), VECTOR),
    case("float(x), bool(x), int(x)", lambda xp, x: [float(x), bool(x), int(x)], Made(lambda xp, x: x.sum(), VECTOR)),
    *variants("iteration", lambda xp, x: list(x), {"over rows": MATRIX, "over elements": (Extent(203, 5003),)}),
    *variants(
        "repr",
        lambda xp, x: bool(repr(x)),
        {"": VECTOR, "matrix": MATRIX, "in full": (Extent(3, 29), 31), "int64": typed("int64")},
    ),
    *variants("pickle", lambda xp, x: pickle.loads(pickle.dumps(x, 5)), {"": MATRIX, "transposed": TRANSPOSED}),
    case("copy.deepcopy", lambda xp, x: copy.deepcopy(x), MATRIX),
]
