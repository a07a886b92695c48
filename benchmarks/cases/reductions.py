"""Ops that run along axes."""

from .kinds import (
    ALL,
    LARGE,
    MEDIUM,
    MILLION,
    NETWORKS,
    ODD,
    SMALL,
    SQUARE,
    TILE,
    TORCH,
    channels_last,
    derived,
    every_other,
    functional,
    integers,
    op,
    same,
    spelt,
    transposed,
    with_gradient,
)


def cumsum(axis):
    return same(lambda x: x.cumsum(axis))


def layer_norm(shape, name):
    def function(lib):
        return lambda x, weight, bias: lib.F.layer_norm(x, shape[-1:], weight, bias)

    return op(f"layer norm {name}", function, shape, weights=[shape[-1:]] * 2, peers=NETWORKS)


def batch_norm(name, image, training):
    def function(lib):
        return lambda x, *others: lib.F.batch_norm(x, *others, training=training)

    return op(name, function, image, weights=[(64,), derived((64,), abs), (64,), (64,)], peers=TORCH)


def group_norm(name, image):
    return op(name, lambda lib: lambda x, *affine: lib.F.group_norm(x, 8, *affine), image, (64,), (64,), peers=TORCH)


def cross_entropy(rows, classes):
    inputs = (rows, classes), integers((rows,), classes)
    return op(f"cross-entropy {rows}x{classes}", functional("cross_entropy"), *inputs, peers=TORCH)


SORT = spelt(lambda xp, x: xp.sort(x), torch=lambda xp, x: x.sort().values)
ARGSORT = spelt(lambda xp, x: xp.argsort(x, stable=True))
TOP_TEN = spelt(
    lambda xp, x: xp.topk(x, 10).values, numpy=lambda xp, x: xp.sort(xp.partition(x, -10)[:, -10:])[:, ::-1]
)
RUNNING_MIN = spelt(
    lambda xp, x: xp.cumulative_min(x, 1),
    numpy=lambda xp, x: xp.minimum.accumulate(x, 1),
    torch=lambda xp, x: x.cummin(1).values,
)
BATCH = (8, 64, 28, 28)

FAMILIES = {
    "reduce": [
        op("sum 4K", lambda lib: lib.xp.sum, SMALL),
        op("sum 1M", lambda lib: lib.xp.sum, MILLION, peers=ALL),
        op("sum 16M", lambda lib: lib.xp.sum, LARGE),
        op("sum columns 1024x1024", same(lambda x: x.sum(0)), SQUARE, peers=ALL),
        op("sum short rows 65536x3", same(lambda x: x.sum(1)), (65536, 3)),
        op("sum strided 333x777", same(lambda x: x.sum(1)), every_other(ODD)),
        op("mean middle 32x127x65", same(lambda x: x.mean(1)), (32, 127, 65)),
        op("variance 333x777", spelt(lambda xp, x: xp.var(x, axis=1, correction=1)), ODD),
        op("argmax 1024x1024", same(lambda x: x.argmax(1)), SQUARE, peers=ALL),
    ],
    "cumulative": [
        op("cumsum 4K", cumsum(0), SMALL),
        op("cumsum 1M", cumsum(0), MILLION),
        op("cumsum 1024x1024", cumsum(1), SQUARE, peers=ALL),
        op("cumsum columns 333x777", cumsum(0), ODD),
        op("cumsum transposed 333x777", cumsum(1), transposed(ODD)),
        op("cumprod 256x256", same(lambda x: x.cumprod(1)), derived((256, 256), lambda x: 1 + x / 100)),
        op("running minimum 333x777", RUNNING_MIN, ODD),
    ],
    "sort": [
        op("sort 4K", SORT, SMALL),
        op("sort 1M", SORT, MILLION),
        op("sort 1024x1024", SORT, SQUARE),
        op("sort transposed 333x777", SORT, transposed(ODD)),
        op("argsort 64K", ARGSORT, MEDIUM),
        op("top 10 of 32x50257", TOP_TEN, (32, 50257)),
    ],
    "norms": [
        op("softmax 64x64", functional("softmax", -1), TILE, peers=NETWORKS),
        op("softmax 1024x1024", functional("softmax", -1), SQUARE, peers=NETWORKS),
        op("softmax columns 333x777", functional("softmax", 0), ODD, peers=NETWORKS),
        layer_norm(SQUARE, "1024x1024"),
        with_gradient(layer_norm(ODD, "333x777")),
        op(
            "rms norm 128x4096",
            lambda lib: lambda x, w: lib.F.rms_norm(x, (4096,), w),
            (128, 4096),
            (4096,),
            peers=TORCH,
        ),
        batch_norm("batch norm 8x64x28x28", BATCH, training=False),
        with_gradient(batch_norm("batch norm channels-last", channels_last(BATCH), training=True)),
        group_norm("group norm 8x64x28x28", BATCH),
        with_gradient(group_norm("group norm channels-last", channels_last(BATCH))),
        cross_entropy(64, 100),
        with_gradient(cross_entropy(128, 10_000)),
    ],
}
