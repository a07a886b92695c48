"""Ops that work element by element."""

import operator

from .kinds import (
    ALL,
    LARGE,
    MEDIUM,
    MILLION,
    NETWORKS,
    ODD,
    SMALL,
    SQUARE,
    TORCH,
    Input,
    booleans,
    derived,
    every_other,
    integers,
    op,
    same,
    spelt,
    transposed,
)


def cast(dtype):
    return lambda lib: lambda x: lib.cast(x, dtype)


def ints(shape, dtype):
    return integers(shape, 100, dtype, low=1)


def quantizer(lib, x, per_channel):
    """A function that quantizes the likes of `x`. The scales are given, as PyTorch cannot find them per channel."""
    xp = lib.xp
    scale = xp.full(x.shape[:1], 1 / 16) if per_channel else 1 / 16
    if lib.name == "singe":
        return lambda x: xp.quantize(x, axis=0 if per_channel else None, scale=scale)
    if per_channel:
        zero_points = xp.zeros(x.shape[:1], dtype=xp.int64)
        return lambda x: xp.quantize_per_channel(x, scale, zero_points, 0, xp.qint8)
    return lambda x: xp.quantize_per_tensor(x, scale, 0, xp.qint8)


def quantization(name, shape, per_channel=False, undo=False):
    def function(lib):
        x = lib.normal(*shape)
        encode = quantizer(lib, x, per_channel)
        codes = encode(x)
        return (lambda x: lib.xp.dequantize(codes)) if undo else encode

    return op(name, function, shape, peers=TORCH)


ADD, MULTIPLY, LESS = same(operator.add), same(operator.mul), same(operator.lt)

FAMILIES = {
    "unary": [
        op("exp 4K", lambda lib: lib.xp.exp, SMALL),
        op("exp 1M", lambda lib: lib.xp.exp, MILLION, peers=ALL),
        op("exp transposed 333x777", lambda lib: lib.xp.exp, transposed(ODD)),
        op("log 64K", lambda lib: lib.xp.log, derived(MEDIUM, abs)),
        op("sqrt 1M", lambda lib: lib.xp.sqrt, derived(MILLION, abs)),
        op("sin 1M", lambda lib: lib.xp.sin, MILLION),
        op("tanh 1M", lambda lib: lib.xp.tanh, MILLION, peers=ALL),
        op("erf 1M", lambda lib: lib.xp.erf, MILLION, peers=NETWORKS),
        op("abs 16M", lambda lib: lib.xp.abs, LARGE),
        op("gelu 1024x1024", lambda lib: lib.F.gelu, SQUARE, peers=NETWORKS),
        op("exp float64 64K", lambda lib: lib.xp.exp, Input(MEDIUM, "float64")),
    ],
    "binary": [
        op("add 16", ADD, (16,), (16,), peers=ALL),
        op("add 4K", ADD, SMALL, SMALL),
        op("multiply 64K", MULTIPLY, MEDIUM, MEDIUM),
        op("add 1M", ADD, MILLION, MILLION, peers=ALL),
        op("add 16M", ADD, LARGE, LARGE, peers=ALL),
        op("divide 333x777", same(operator.truediv), ODD, ODD),
        op("add row 1024x1024", ADD, SQUARE, (1024,)),
        op("add transposed 1024x1024", ADD, SQUARE, transposed(SQUARE)),
        op("multiply by scalar 1M", same(lambda x: x * 2.5), MILLION),
        op("power 64K", same(operator.pow), derived(MEDIUM, lambda x: abs(x) + 0.5), MEDIUM),
    ],
    "comparison": [
        op("less 4K", LESS, SMALL, SMALL),
        op("equal 64K", same(operator.eq), MEDIUM, MEDIUM),
        op("less 1M", LESS, MILLION, MILLION),
        op("greater than scalar 16M", same(lambda x: x > 0.5), LARGE),
        op("less outer 333x777", LESS, (333, 1), (777,)),
        op("less transposed 1024x1024", LESS, SQUARE, transposed(SQUARE)),
        op("where 1M", lambda lib: lib.xp.where, booleans(MILLION), MILLION, MILLION),
        op("logical and 1M", same(operator.and_), booleans(MILLION), booleans(MILLION)),
    ],
    "integer": [
        op("add int64 4K", ADD, *[ints(SMALL, "int64")] * 2),
        op("multiply int32 1M", MULTIPLY, *[ints(MILLION, "int32")] * 2),
        op("add uint8 16M", ADD, *[ints(LARGE, "uint8")] * 2),
        op("floor divide int32 333x777", same(operator.floordiv), *[ints(ODD, "int32")] * 2),
        op("shift int64 64K", same(lambda x: x << 3), ints(MEDIUM, "int64")),
        op("sum int32 1M", same(lambda x: x.sum()), ints(MILLION, "int32")),
        op("int64 to int8 1M", cast("int8"), ints(MILLION, "int64")),
        op("strided float to int32 333x777", cast("int32"), every_other(ODD)),
    ],
    "quantization": [
        quantization("quantize 4K", SMALL),
        quantization("quantize 1M", MILLION),
        quantization("quantize channels 333x777", ODD, per_channel=True),
        quantization("dequantize 64K", MEDIUM, undo=True),
        quantization("dequantize channels 1024x1024", SQUARE, per_channel=True, undo=True),
        op(
            "calibrate transposed 1024x1024",
            spelt(
                lambda xp, x: xp.quantize(x, symmetric=False),
                torch=lambda xp, x: xp.quantize_per_tensor_dynamic(x, xp.quint8, False),
            ),
            transposed(SQUARE),
            peers=TORCH,
            tolerance=1e-2,  # one code
        ),
    ],
}
