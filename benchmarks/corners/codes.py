"""Random numbers and quantization."""

import numpy as np

from ..cases.kinds import Input, derived, integers
from .kinds import COLUMNS, MATRIX, ROWS, VECTOR, Extent, Made, N, case
from .layer_kinds import against_torch

_NUMPY = np.random.default_rng(0)
_CHANCES = derived(MATRIX, lambda x: 1 / (1 + np.exp(-x)))
_WEIGHTS = (ROWS, Extent(32, 1120))
_SCALE = derived((1,), lambda x: np.float32([1 / 32]))
_BYTES = integers(MATRIX, 127, "int8", -127)
_FACTORS = [integers(shape, 127, "int8", -127) for shape in ((Extent(17, 301), 520), (520, Extent(8, 408)))]


def _drawn(name, function, *arguments, numpy=None, **peers):
    return case(name, function, *arguments, tolerance=None, numpy=numpy, **peers)


def _quantized(xp, x, bits=8, **options):
    if xp.__name__ == "singe":
        return xp.quantization.quantize(x, bits, **options)
    return xp.quantize_per_tensor(x, float(x.abs().max()) / 127, 0, xp.qint8)


def _by_row(xp, x):
    return xp.quantize_per_channel(x, x.abs().amax(1) / 127, xp.zeros(len(x), dtype=xp.int64), 0, xp.qint8)


CASES = [
    _drawn("rand", lambda xp, n: xp.rand(n), N, numpy=lambda xp, n: _NUMPY.random(n, "f4")),
    _drawn("rand float64", lambda xp, n: xp.rand(n, dtype=xp.float64), N, numpy=lambda xp, n: _NUMPY.random(n)),
    _drawn("randn", lambda xp, n: xp.randn(n), N, numpy=lambda xp, n: _NUMPY.standard_normal(n, "f4")),
    _drawn("randn float64", lambda xp, n: xp.randn(n, dtype=xp.float64), N, numpy=lambda xp, n: _NUMPY.normal(size=n)),
    _drawn("rand_like bfloat16", lambda xp, x: xp.rand_like(x), Input(VECTOR, "bfloat16")),
    _drawn("randn_like", lambda xp, x: xp.randn_like(x), MATRIX),
    _drawn("uniform", lambda xp, n: xp.random.uniform(-1, 3, (n,)), N, torch=lambda xp, n: xp.empty(n).uniform_(-1, 3)),
    _drawn("normal", lambda xp, n: xp.random.normal(1, 3, (n,)), N, torch=lambda xp, n: xp.normal(1, 3, (n,))),
    _drawn("randint", lambda xp, n: xp.randint(0, 1000, (n,)), N, numpy=lambda xp, n: _NUMPY.integers(0, 1000, n)),
    _drawn("randint_like", lambda xp, x: xp.randint_like(x, 0, 10), MATRIX),
    _drawn("randperm", lambda xp, n: xp.randperm(n), N, numpy=lambda xp, n: _NUMPY.permutation(n)),
    _drawn("bernoulli", lambda xp, p: xp.bernoulli(p), _CHANCES),
    _drawn("multinomial, one", lambda xp, p: xp.multinomial(p, 1), _CHANCES),
    _drawn("multinomial, distinct", lambda xp, p: xp.multinomial(p, 11), _CHANCES),
    _drawn("multinomial with replacement", lambda xp, p: xp.multinomial(p, 101, True), _CHANCES),
    _drawn(
        "categorical",
        lambda xp, x: xp.random.categorical(logits=x),
        MATRIX,
        torch=lambda xp, x: xp.distributions.Categorical(logits=x).sample(),
    ),
    against_torch("quantize", _quantized, _WEIGHTS, tolerance=0.02),
    against_torch("quantize by row", lambda xp, x: _quantized(xp, x, axis=0), _WEIGHTS, tolerance=0.02, torch=_by_row),
    against_torch("quantize to 4 bits", lambda xp, x: _quantized(xp, x, 4, block_size=32), _WEIGHTS, tolerance=0.2),
    against_torch(
        "dequantize",
        lambda xp, x: xp.quantization.dequantize(x),
        Made(_quantized, _WEIGHTS),
        tolerance=0.02,
        torch=lambda xp, x: x.dequantize(),
    ),
    against_torch(
        "quantize_linear",
        lambda xp, x, scale: xp.quantization.quantize_linear(x, scale, dtype=xp.int8),
        MATRIX,
        _SCALE,
        torch=lambda xp, x, scale: xp.quantize_per_tensor(x, scale.item(), 0, xp.qint8).int_repr(),
    ),
    case(
        "dequantize_linear",
        lambda xp, x, scale: xp.quantization.dequantize_linear(x, scale),
        _BYTES,
        (COLUMNS,),
        **dict.fromkeys(("numpy", "torch"), lambda xp, x, scale: x * scale),
    ),
    against_torch(
        "dynamic_quantize",
        lambda xp, x: xp.quantization.dynamic_quantize(x)[0],
        MATRIX,
        tolerance=0.01,
        torch=lambda xp, x: xp.quantize_per_tensor_dynamic(x, xp.quint8, False).int_repr(),
    ),
    against_torch(
        "integer_matmul",
        lambda xp, a, b: xp.quantization.integer_matmul(a, b),
        *_FACTORS,
        torch=lambda xp, a, b: xp._int_mm(a, b),
    ),
    against_torch(
        "dynamic_matmul",
        lambda xp, x, codes, scale: xp.quantization.dynamic_matmul(x, codes, scale),
        _FACTORS[0].shape,
        _FACTORS[1],
        _SCALE,
        tolerance=0.05,
        torch=lambda xp, x, codes, scale: x @ (codes * scale),
    ),
]
