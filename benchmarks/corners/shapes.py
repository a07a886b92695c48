"""Creating, copying, joining, repeating, padding and viewing."""

from ..cases.kinds import Input, integers
from .kinds import (
    COLUMNS,
    CUBE,
    MATRIX,
    ROWS,
    STEPPED,
    TALL,
    THIRD,
    TRANSPOSED,
    VECTOR,
    WIDE,
    Extent,
    Made,
    N,
    case,
    typed,
    variants,
)

_IMAGE = (Extent(7, 541), Extent(9, 617), 3)
_MANY = Made(lambda xp, x: [row * 1 for row in x], MATRIX)


def _viewed(dtype, shape, view):
    return Input(shape, dtype, typed(dtype).values, view)


_COPIED = {
    "transposed": TRANSPOSED,
    "stepped": STEPPED,
    "Nx3 transposed": Input(TALL, view=lambda x: x.T),
    "3xN transposed": Input(WIDE, view=lambda x: x.T),
    "two of Nx3": Input(TALL, view=lambda x: x[:, :2]),
    "outer axes swapped": Input(CUBE, view=lambda x: x.swapaxes(0, 2)),
    "uint8 channels first": _viewed("uint8", _IMAGE, lambda x: x.swapaxes(0, 2).swapaxes(1, 2)),
    **{
        f"{dtype} transposed": _viewed(dtype, MATRIX, lambda x: x.T)
        for dtype in ("float64", "float16", "uint8", "complex64")
    },
}
_PAIRS = {
    "rows": [MATRIX, 0],
    "columns": [MATRIX, 1],
    "Nx3 columns": [TALL, 1],
    "uint8 Nx3 columns": [typed("uint8", TALL), 1],
}
_AXES = {"": [VECTOR, 0], **_PAIRS}


def _view(name, function, *arguments, **peers):
    return case(name, function, *(arguments or [CUBE]), **peers)


CASES = [
    case("zeros, filled", lambda xp, n: xp.zeros(n, dtype=xp.float32) + 1, N),
    case("ones", lambda xp, n: xp.ones(n, dtype=xp.float32), N),
    case("full", lambda xp, n: xp.full((n,), 7, dtype=xp.int16), N),
    case("empty, filled", lambda xp, n: xp.empty(n, dtype=xp.float32).fill_(1), N, numpy=None),
    case("empty_like, filled", lambda xp, x: xp.empty_like(x).fill_(1), MATRIX, numpy=None),
    case("zeros_like", lambda xp, x: xp.zeros_like(x), MATRIX),
    case("ones_like", lambda xp, x: xp.ones_like(x), typed("complex64")),
    case("full_like", lambda xp, x: xp.full_like(x, 3), TRANSPOSED),
    case("x.new_zeros, x.new_ones", lambda xp, x: (x.new_zeros(x.shape), x.new_ones(x.shape)), MATRIX, numpy=None),
    case("x.new_full, x.new_empty", lambda xp, x: (x.new_full(x.shape, 2), x.new_empty(5).zero_()), MATRIX, numpy=None),
    case("arange", lambda xp, n: xp.arange(n), N),
    case("arange by steps", lambda xp, n: xp.arange(5, 3 * n, 3), N),
    case("arange float32", lambda xp, n: xp.arange(0, n / 2, 0.5, dtype=xp.float32), N),
    case("arange int32", lambda xp, n: xp.arange(n, dtype=xp.int32), N),
    case("linspace", lambda xp, n: xp.linspace(-1, 2, n, dtype=xp.float32), N),
    case("eye", lambda xp, n: xp.eye(n, dtype=xp.float32), COLUMNS),
    *variants("diag", lambda xp, x: xp.diag(x), {"of a vector": (COLUMNS,), "of a matrix": MATRIX}),
    *variants("tril", lambda xp, x: xp.tril(x), {"": MATRIX, "bool": typed("bool", MATRIX), "many": CUBE}),
    case("triu", lambda xp, x: xp.triu(x, 1), MATRIX),
    case("x.tril_, x.triu_", lambda xp, x: x.tril_(3).triu_(-3), MATRIX, numpy=None),
    case("meshgrid, summed", lambda xp, x, y: xp.add(*xp.meshgrid(x, y, indexing="ij")), (ROWS,), (COLUMNS,)),
    case(
        "one_hot of 10",
        lambda xp, x: xp.one_hot(x, 10),
        integers((Extent(21, 100_003),), 10),
        numpy=None,
        torch=lambda xp, x: xp.nn.functional.one_hot(x, 10),
    ),
    *variants("x.contiguous", lambda xp, x: x.contiguous(), _COPIED, numpy=lambda xp, x: xp.ascontiguousarray(x)),
    case("x.copy", lambda xp, x: x.copy(), MATRIX, torch=lambda xp, x: x.clone()),
    case("x.clone transposed", lambda xp, x: x.clone(), TRANSPOSED, numpy=None),
    *variants("concat", lambda xp, x, axis: xp.concat([x, x], axis), _PAIRS),
    case("cat of many", lambda xp, rows: xp.cat(rows), _MANY, numpy=None),
    *variants(
        "stack",
        lambda xp, x, axis: xp.stack([x, x, x], axis),
        {"": [(THIRD,), 0], "last": [(THIRD,), 1], "uint8 last": [typed("uint8", (THIRD,)), 1]},
    ),
    *variants("stack of many", lambda xp, rows, axis: xp.stack(rows, axis), {"": [_MANY, 0], "last": [_MANY, 1]}),
    *variants("roll", lambda xp, x, axis: xp.roll(x, 2, axis), _AXES),
    case("roll both axes", lambda xp, x: xp.roll(x, (2, 5), (0, 1)), MATRIX),
    *variants(
        "flip, copied", lambda xp, x, axis: xp.flip(x, axis).copy(), _AXES, torch=lambda xp, x, axis: x.flip(axis)
    ),
    *variants(
        "tile",
        lambda xp, x, *counts: xp.tile(x, counts),
        {"": [(THIRD,), 3], "3": [(3,), THIRD], "Nx3": [TALL, 1, 2], "rows": [(COLUMNS,), ROWS, 1]},
    ),
    *variants(
        "repeat",
        lambda xp, x, axis: xp.repeat(x, 2, axis),
        _AXES,
        torch=lambda xp, x, axis: x.repeat_interleave(2, axis),
    ),
    case(
        "x.repeat_interleave by counts",
        lambda xp, x, counts: x.repeat_interleave(counts),
        (THIRD,),
        integers((THIRD,), 7),
        numpy=lambda xp, x, counts: x.repeat(counts),
    ),
    *[
        case(
            f"pad {mode} {words}".strip(), lambda xp, x, width, mode: xp.pad(x, width, mode), shape, 2, mode, torch=None
        )
        for mode in ("constant", "edge", "reflect", "wrap")
        for words, shape in (("", VECTOR), ("matrix", MATRIX), ("Nx3", TALL))
    ],
    _view("reshape", lambda xp, x: xp.reshape(x, (-1, x.shape[2]))),
    _view("flatten", lambda xp, x: xp.flatten(x), numpy=lambda xp, x: x.ravel()),
    _view("x.ravel transposed", lambda xp, x: x.ravel(), TRANSPOSED),
    _view("expand_dims, squeeze", lambda xp, x: xp.squeeze(xp.expand_dims(x, 1), 1), torch=None),
    _view("permute_dims", lambda xp, x: xp.permute_dims(x, (2, 0, 1)), torch=lambda xp, x: x.permute(2, 0, 1)),
    _view("moveaxis", lambda xp, x: xp.moveaxis(x, 0, 2)),
    _view("swapaxes", lambda xp, x: xp.swapaxes(x, 0, 2)),
    _view("matrix_transpose", lambda xp, x: xp.matrix_transpose(x), torch=lambda xp, x: x.mT),
    _view("diagonal", lambda xp, x: xp.diagonal(x), MATRIX),
    _view("real, imag", lambda xp, z: (xp.real(z), xp.imag(z)), typed("complex64")),
    _view("bitcast", lambda xp, x: xp.bitcast(x, xp.int32), numpy=lambda xp, x: x.view(xp.int32), torch=None),
    _view("broadcast_to", lambda xp, x: xp.broadcast_to(x, (2, *x.shape))),
    _view("broadcast_arrays", lambda xp, x, y: xp.broadcast_arrays(x, y), (ROWS, 1), (COLUMNS,), torch=None),
    _view("narrow", lambda xp, x: xp.narrow(x, 1, 1, 3), numpy=None),
    _view("x.unfold", lambda xp, x: xp.unfold(x, 1, 3, 2), numpy=None, torch=lambda xp, x: x.unfold(1, 3, 2)),
    _view("chunk", lambda xp, x: xp.chunk(x, 3, 1), numpy=None),
    _view("split into many", lambda xp, x: xp.split(x, 2), MATRIX, numpy=None),
    _view("unstack", lambda xp, x: xp.unstack(x), MATRIX, torch=lambda xp, x: x.unbind()),
    _view("x.unbind", lambda xp, x: x.unbind(1), numpy=None),
    _view("x.view, x.unflatten", lambda xp, x: x.view(-1).unflatten(0, x.shape), numpy=None),
    _view("x.permute, x.movedim", lambda xp, x: x.permute(2, 0, 1).movedim(0, 1), numpy=None),
    _view("x.t, x.transpose", lambda xp, x: x.t().transpose(0, 1), MATRIX, numpy=None),
    _view("x.unsqueeze, x.expand", lambda xp, x: x.unsqueeze(0).expand(2, -1, -1, -1), numpy=None),
    _view("x.view_as, x.reshape_as, x.expand_as", lambda xp, x: x.view_as(x).reshape_as(x).expand_as(x), numpy=None),
]
