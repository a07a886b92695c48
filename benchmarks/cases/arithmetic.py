"""Products, transforms and decompositions."""

import math
import operator
from functools import partial

import numpy as np

from .kinds import (
    ALL,
    NETWORKS,
    SMALL,
    SQUARE,
    TILE,
    TORCH,
    Input,
    derived,
    functional,
    integers,
    label,
    op,
    same,
    spelt,
    transposed,
    with_gradient,
)

MATMUL = same(operator.matmul)


def square_product(n, dtype="float32", **options):
    name = f"matmul {n}" if dtype == "float32" else f"matmul {dtype} {n}"
    matrix = integers((n, n), 100, dtype) if dtype.startswith("int") else Input((n, n), dtype)
    return op(name, MATMUL, matrix, matrix, flops=2 * n**3, **options)


def linear(m, k, n, name="linear", function=None, peers=ALL, **options):
    def default(lib):
        return (lambda x, weight: x @ weight.T) if lib.name == "numpy" else lib.F.linear

    flops = 2 * m * k * n
    return op(f"{name} {m}x{k}x{n}", function or default, (m, k), weights=[(n, k)], flops=flops, peers=peers, **options)


def int8_product(m, k, n):
    """Bytes times a constant matrix of bytes, summed in int32. In singe these are quantized tensors of scale 1."""
    operands = integers((m, k), 128, "int8", -127), integers((n, k), 128, "int8", -127)

    def function(lib):
        a, b = [each.make(lib, seed) for seed, each in enumerate(operands)]
        if lib.name == "torch":
            return lambda *_: lib.xp._int_mm(a, b.T)
        a, b = [lib.xp.quantize(lib.cast(x, "float32"), scale=1.0) for x in (a, b)]
        return lambda *_: a @ b.T

    return op(f"matmul int8 {m}x{k}x{n}", function, weights=operands, flops=2 * m * k * n, peers=TORCH)


def attention(heads, queries, keys, depth, name="attention", view=False, **keywords):
    def projected(length):
        split = Input((1, length, heads, depth), view=lambda x: x.transpose(1, 2))
        return split if view else (1, heads, length, depth)

    return op(
        f"{name} {heads}x{queries}x{keys}x{depth}",
        functional("scaled_dot_product_attention", **keywords),
        *map(projected, (queries, keys, keys)),
        peers=NETWORKS,
    )


def einsum(formula, *shapes):
    def function(lib):
        return partial(lib.xp.einsum, formula, **{"optimize": True} if lib.name == "numpy" and shapes[1:] else {})

    return op(f"einsum {formula}", function, *shapes)


def fft(name, shape, dtype="float32"):
    return op(f"{name} {label(shape)}", lambda lib: getattr(lib.xp.fft, name), Input(shape, dtype))


def positive_definite(x):
    return x @ x.mT / x.shape[-1] + np.eye(x.shape[-1], dtype=x.dtype)


def linalg(name, shape, *others, keep=lambda result: result):
    """`keep` takes from the result something that does not depend on a choice of signs."""

    def function(lib):
        routine = getattr(lib.xp.linalg, name)
        return lambda *inputs: keep(routine(*inputs))

    return op(f"{name} {label(shape)}", function, derived(shape, positive_definite), *others)


# NumPy has no bfloat16, and multiplies float16 hundreds of times more slowly than PyTorch.
HALVES = {"peers": TORCH, "tolerance": 2**-7}

FAMILIES = {
    "matmul": [
        *[square_product(n, peers=ALL) for n in (64, 256, 512, 1024, 2048)],
        op("matmul 333x777x129", MATMUL, (333, 777), (777, 129), flops=2 * 333 * 777 * 129),
        op("matmul transposed 512", MATMUL, *[transposed((512, 512))] * 2, flops=2 * 512**3),
        op("matmul batch 64 of 32", MATMUL, *[(64, 32, 32)] * 2, flops=2 * 64 * 32**3),
        op("matrix times vector 1024", MATMUL, SQUARE, (1024,), flops=2 * math.prod(SQUARE)),
        linear(1, 1024, 4096),
        linear(16, 384, 1536),
        linear(128, 1536, 384),
        square_product(512, "float64"),
        square_product(256, "int32"),
        square_product(128, "int64"),
        square_product(256, "float16", **HALVES),
        square_product(512, "bfloat16", **HALVES),
        int8_product(128, 1024, 1024),
    ],
    "attention": [
        attention(4, 32, 32, 32),
        attention(12, 128, 128, 64, "attention strided", view=True),
        attention(12, 512, 512, 64),
        attention(8, 1024, 1024, 64, "attention causal", is_causal=True),
        attention(6, 197, 77, 40),
        attention(32, 1, 1024, 128),
        with_gradient(attention(8, 256, 256, 64)),
    ],
    "einsum": [
        einsum("ij,jk->ki", TILE, TILE),
        einsum("bhqd,bhkd->bhqk", *[(8, 8, 128, 64)] * 2),
        einsum("bi,bi->b", *[(333, 777)] * 2),
        einsum("ij,jk,kl->il", (129, 255), (255, 65), (65, 511)),
        einsum("abcd,dbe->aec", (16, 33, 24, 31), (31, 33, 48)),
    ],
    "fft": [
        fft("rfft", SMALL),
        fft("rfft", SQUARE),
        fft("fft", (1 << 18,), "complex64"),
        fft("fft", (100, 1000), "complex64"),
        fft("rfft", (64, 1009)),
        fft("fftn", (256, 256), "complex64"),
        op("rfft columns 400x333", spelt(lambda xp, x: xp.fft.rfft(x, None, 0)), (400, 333)),
    ],
    "linalg": [
        linalg("solve", TILE, TILE),
        linalg("solve", (511, 511), (511, 17)),
        linalg("inv", (1024, 4, 4)),
        linalg("cholesky", (256, 256)),
        linalg("qr", (256, 256), keep=lambda result: abs(result[1])),
        linalg("svd", (256, 256), keep=lambda result: result[1]),
        linalg("eigh", (256, 256), keep=lambda result: result[0]),
    ],
}
