"""Ops that move or pick elements."""

from .kinds import (
    ALL,
    MILLION,
    ODD,
    SMALL,
    SQUARE,
    TILE,
    TORCH,
    booleans,
    functional,
    integers,
    op,
    same,
    spelt,
    transposed,
)


def concat(axis):
    return spelt(lambda xp, *pieces: xp.concat(pieces, axis=axis))


def extreme(name, axis):
    return spelt(lambda xp, x: getattr(xp, name)(x, axis=axis), torch=lambda xp, x: getattr(xp, "a" + name)(x, axis))


def copy_of(view):
    return spelt(lambda xp, x: view(x).contiguous(), numpy=lambda xp, x: view(x).copy())


def windows(size, step, copy=True):
    def in_numpy(xp, x):
        view = xp.lib.stride_tricks.sliding_window_view(x, size, -1)[..., ::step, :]
        return view.copy() if copy else view

    unfolded = (lambda xp, x: x.unfold(-1, size, step).contiguous()) if copy else lambda xp, x: x.unfold(-1, size, step)
    return spelt(unfolded, numpy=in_numpy)


def assign_interior(lib):
    canvas = lib.xp.zeros(SQUARE, dtype=lib.xp.float32)

    def assign(x):
        canvas[12:-12, 12:-12] = x
        return canvas

    return assign


def scatter_add_in_numpy(xp, x, index, values):
    result = x.copy()
    xp.add.at(result, (xp.arange(len(x))[:, None], index), values)
    return result


def index_add_in_numpy(xp, x, index, values):
    result = x.copy()
    xp.add.at(result, index, values)
    return result


GATHER = spelt(lambda xp, x, index: x.gather(1, index), numpy=lambda xp, x, index: xp.take_along_axis(x, index, 1))
SCATTER_ADD = spelt(lambda xp, x, index, values: x.scatter_add(1, index, values), numpy=scatter_add_in_numpy)
INDEX_ADD = spelt(lambda xp, x, index, values: x.index_add(0, index, values), numpy=index_add_in_numpy)
CROSS = spelt(lambda xp, a, b: xp.linalg.cross(a, b))


def select(axis):
    return spelt(lambda xp, x, index: x.index_select(axis, index), numpy=lambda xp, x, index: x.take(index, axis))


FAMILIES = {
    "cat/max/min": [
        op("concat 2 of 4K", concat(0), SMALL, SMALL),
        op("concat 4 of 1024x1024", concat(0), *[SQUARE] * 4),
        op("concat columns 3 of 333x777", concat(1), *[ODD] * 3),
        op("concat 64 of 64x64", concat(1), *[TILE] * 64),
        op("concat transposed 333x777", concat(0), ODD, transposed(ODD)),
        op("max 4K", lambda lib: lib.xp.max, SMALL),
        op("max 1M", lambda lib: lib.xp.max, MILLION, peers=ALL),
        op("min rows 333x777", extreme("min", 1), ODD),
        op("max columns 1024x1024", extreme("max", 0), SQUARE),
    ],
    "slice": [
        op("slice view 1024x1024", same(lambda x: x[1:-1, ::2]), SQUARE),
        op("slice copy 64x64", copy_of(lambda x: x[1:-1, 1:-1]), TILE),
        op("slice copy 2048x2048", copy_of(lambda x: x[100:-100, 100:-100]), (2048, 2048)),
        op("stepped copy 333x777", copy_of(lambda x: x[::2, ::3]), ODD),
        op("transposed copy 1024x1024", copy_of(lambda x: x.T), SQUARE, peers=ALL),
        op("swapped copy 32x127x65", copy_of(lambda x: x.swapaxes(0, 1)), (32, 127, 65)),
        op("slice assign 1000x1000", assign_interior, (1000, 1000)),
    ],
    "gather/scatter": [
        op("gather 64x64", GATHER, TILE, integers(TILE, 64)),
        op("gather 1024x1024", GATHER, SQUARE, integers(SQUARE, 1024)),
        op("gather transposed 333x777", GATHER, transposed(ODD), integers(ODD, 777)),
        op("select 2048 rows of 30000x384", select(0), (30_000, 384), integers((2048,), 30_000)),
        op("select columns 333x777", select(1), ODD, integers((400,), 777)),
        op("scatter add 64x64", SCATTER_ADD, TILE, integers(TILE, 64), TILE),
        op("scatter add 1024x1024", SCATTER_ADD, SQUARE, integers(SQUARE, 1024), SQUARE),
        op("index add 333x777", INDEX_ADD, ODD, integers((500,), 333), (500, 777)),
        op("boolean mask 333x777", same(lambda x, mask: x[mask]), ODD, booleans(ODD)),
    ],
    "cross/unfold": [
        op("cross 1366x3", CROSS, *[(1366, 3)] * 2),
        op("cross 262144x3", CROSS, *[(1 << 18, 3)] * 2),
        op("cross transposed 33333x3", CROSS, *[transposed((33_333, 3))] * 2),
        op("windows view 1M", windows(64, 16, copy=False), MILLION),
        op("windows copy 4K", windows(8, 2), SMALL),
        op("windows copy 333x777", windows(31, 7), ODD),
        op("im2col 3x3 64x56x56", functional("unfold", 3, padding=1), (1, 64, 56, 56), peers=TORCH),
        op("col2im 3x3 32x27x27", functional("fold", 27, 3, padding=1), (2, 288, 729), peers=TORCH),
    ],
}
