"""The steps of random programs. Each takes the `Values`, and returns a function followed by its operands."""

import functools
import math
import operator

import singe as sg
from singe.core.dtypes import BOOL, COMPLEX, FLOAT, INEXACT, INTEGER
from singe.nn import functional as F
from singe.testing.inputs import Input
from singe.testing.sampling import cases

from .program_values import ANY

# What a step does to rounding errors. One that jumps, or whose gradient does, is given exact operands.
MOVES, SMOOTH, KINKED, PICKS, JUMPS = "moves", "smooth", "kinked", "picks", "jumps"
WRITES = "writes"  # to its first operand
STEPS = []

REAL = BOOL | INTEGER | FLOAT
WITH_AXES = (1, 2, 2, 3, 4)


def step(kind, weight=1):
    def register(draw):
        STEPS.extend([(draw, kind)] * weight)
        return draw

    return register


@functools.cache
def _cases():
    return [case for case in cases() if not (case.writes or case.raises)]


@step(JUMPS, 5)
def conformance_case(v):
    case = v.pick(*_cases())
    dtype, n = v.dtype(case.kinds), v.pick(*case.sizes)
    specs = case.inputs(n) if case.inputs else [v.shape(v.below(4))] * case.arity
    specs = [spec if isinstance(spec, Input) else Input(spec) for spec in specs]
    return case.function, *[v.fresh(spec.shape, spec.dtype or dtype, spec.domain or case.domain) for spec in specs]


@step(MOVES, 4)
def view(v):
    x = v.some(ranks=WITH_AXES)
    axis, other, start = v.axis(x), v.axis(x), v.below(3)
    cut = (slice(None),) * (axis % x.ndim) + (v.pick(slice(start, None, v.pick(1, 2, 3, -1, -2)), None, start),)
    return v.pick(
        lambda x: x[cut],
        lambda x: x[cut],
        lambda x: x.transpose(axis, other),
        lambda x: x.reshape(-1, x.shape[-1]),
        lambda x: x.flatten(),
        lambda x: x.unsqueeze(0).expand(3, *x.shape),
        lambda x: x.unfold(axis, 2, start + 1),
        lambda x: x.diagonal(),
    ), x


@step(MOVES, 2)
def assembly(v):
    x = v.some(ranks=WITH_AXES)
    axis, shift = v.axis(x), v.below(9)
    return v.pick(
        lambda x, y: sg.concat([x, y, x], axis=axis),
        lambda x, y: sg.stack([x, y], axis=axis),
        lambda x, y: (sg.roll(x, shift, axis=axis), y.contiguous()),
        lambda x, y: (sg.tile(x, (2,)), sg.tril(y, k=shift - 4)),
        lambda x, y: (F.pad(x, (shift, 1)), F.pad(y, (1, 2), "replicate")),
    ), x, v.of(x.shape, x.dtype)  # fmt: skip


@step(SMOOTH, 4)
def arithmetic(v):
    x, function = v.some(), v.pick(operator.add, operator.sub, operator.mul)
    return (lambda x: function(x, 3), x) if v.one_in(4) else (function, x, v.beside(x))


@step(SMOOTH, 2)
def smooth_function(v):
    return v.pick(sg.tanh, sg.sin, sg.exp, sg.sigmoid, sg.negative, F.gelu, F.silu), v.some(FLOAT)


@step(KINKED, 2)
def kinked_function(v):
    x = v.some(REAL)
    return (v.pick(sg.abs, F.relu, F.hardtanh), x) if v.one_in(2) else (v.pick(sg.maximum, sg.minimum), x, v.beside(x))


@step(PICKS, 2)
def decision(v):
    x, dtype = v.some(REAL), v.dtype(ANY)
    return v.pick(
        lambda x, y: sg.where(x > y, x, y),
        lambda x, y: (x <= y, x == y),
        lambda x, y: (sg.abs(x).astype(dtype), sg.floor(y)),
        lambda x, y: x[x > y],
    ), x, v.beside(x)  # fmt: skip


@step(KINKED, 3)
def reduction(v):
    x, function = v.some(ranks=WITH_AXES), v.pick(sg.sum, sg.mean, sg.max, sg.min, sg.var, sg.logsumexp)
    axes, keepdims = v.pick(None, v.axis(x), v.axis(x), (0, -1)), v.one_in(2)
    return lambda x: function(x, axis=axes, keepdims=keepdims), x


@step(SMOOTH, 2)
def along_lines(v):
    x = v.some(FLOAT | INTEGER, WITH_AXES)
    function, axis = v.pick(sg.cumsum, sg.softmax, sg.log_softmax), v.axis(x)
    return lambda x: function(x, axis), x


@step(PICKS, 2)
def ordering(v):
    x = v.some(REAL, WITH_AXES)
    axis, descending = v.axis(x), v.one_in(2)
    count = v.below(x.shape[axis] + 1)
    return v.pick(
        lambda x: sg.sort(x, axis=axis, descending=descending),
        lambda x: sg.argsort(x, axis=axis, descending=descending),
        lambda x: sg.topk(x, count, axis, descending),
        lambda x: (sg.argmax(x, axis=axis), sg.cummax(x, axis)),
        lambda x: (sg.unique_values(x), sg.nonzero(x)),
    ), x


@step(SMOOTH, 3)
def selection(v):
    x = v.some(ranks=WITH_AXES)
    axis = v.axis(x) % x.ndim
    shape = (*x.shape[:axis], v.extent(x.shape[axis] + 3), *x.shape[axis + 1 :])
    whole, line = v.indices(shape, x.shape[axis]), v.indices(shape[axis : axis + 1], x.shape[axis])
    return *v.pick(
        (lambda x, at, _: sg.take_along_axis(x, at, axis=axis), x, whole),
        (lambda x, at, _: sg.take(x, at, axis=axis), x, line),
        (lambda x, at, values: sg.scatter(x, axis, at, values), x, whole),
        (lambda x, at, values: sg.scatter_add(x, axis, at, values), x, whole),
        (lambda x, at, values: sg.index_add(x, axis, at, values), x, line),
    ), v.of(shape, x.dtype)


@step(WRITES, 3)
def write(v):
    x = v.some(ranks=WITH_AXES)
    at = v.indices((3,), x.shape[0])
    return v.pick(
        lambda x, y, at: x.add_(y),
        lambda x, y, at: x.copy_(y),
        lambda x, y, at: x[1:].mul_(x[:-1]),
        lambda x, y, at: x.sub_(x[::-1]),
        lambda x, y, at: x[::2].fill_(1),
        lambda x, y, at: operator.setitem(x, at, 1),
    ), x, v.beside(x), at  # fmt: skip


@step(SMOOTH, 4)
def product(v):
    x = v.some(INEXACT | INTEGER, WITH_AXES)
    depth, columns = x.shape[-1], v.extent(min(257, 8 * v.volume // max(x.shape[-1], x.size // 16, 1)))
    if v.one_in(2):
        return F.linear, x, v.of((columns, depth), x.dtype), v.of((columns,), x.dtype)
    return sg.matmul, x, v.of((*x.shape[v.pick(0, x.ndim) : -2], depth, columns), x.dtype)


def _images(v):
    x = v.some(FLOAT, (3, 4, 4, 4, 5))
    if x.size > 10_000 or v.one_in(2):  # enough channels for Winograd's method, and room for any window
        sides = [3 + v.below(round(v.volume**0.25)) for _ in range(2)]
        x = v.fresh((v.pick(1, 2), v.pick(1, 3, 16, 17, 33), *sides), x.dtype)
    return x, x.ndim - 2


@step(SMOOTH, 4)
def convolution(v):
    x, rank = _images(v)
    channels = x.shape[1]
    groups = v.pick(1, 1, channels or 1, math.gcd(channels, 6))
    each, taps, stride = v.pick(1, 2, 5, 16, 19), (v.pick(1, 2, 3, 3, 4),) * rank, v.pick(1, 1, 2, 3)
    if math.prod(x.shape[:1] + tuple(n * stride + 4 for n in x.shape[2:])) * each * groups > 40_000 or groups > 6:
        each, taps, stride = 1, (min(taps[0], 5 - rank),) * rank, 1  # pure Python would take seconds
    options = {"stride": stride, "padding": v.pick(0, 1, 2), "dilation": v.pick(1, 1, 2), "groups": groups}
    name, shape = v.pick(*[("conv", (groups * each, channels // groups))] * 2, ("conv_transpose", (channels, each)))
    function = functools.partial(getattr(F, f"{name}{rank}d"), **options)
    return function, x, v.fresh(shape + taps, x.dtype, (-0.3, 0.3)), v.of((groups * each,), x.dtype)


@step(KINKED, 2)
def pooling(v):
    x, rank = _images(v)
    window, sizes = (v.pick(2, 3), v.pick(1, 2, 3), v.below(2)), [1 + v.below(9) for _ in range(rank)]
    ceil_mode, mode = v.one_in(2), v.pick("nearest", ("linear", "bilinear", "trilinear")[rank - 1])
    return v.pick(
        lambda x: getattr(F, f"max_pool{rank}d")(x, *window, ceil_mode=ceil_mode),
        lambda x: getattr(F, f"avg_pool{rank}d")(x, *window, ceil_mode=ceil_mode),
        lambda x: getattr(F, f"adaptive_avg_pool{rank}d")(x, sizes),
        lambda x: getattr(F, f"adaptive_max_pool{rank}d")(x, sizes),
        lambda x: F.interpolate(x, sizes, mode=mode),
    ), x


@step(SMOOTH, 3)
def norm(v):
    x = v.some(FLOAT, (2, 3, 4))
    axis, function = v.pick(
        (-1, lambda x, weight, bias: F.layer_norm(x, weight.shape, weight, bias, 0.5)),
        (-1, lambda x, weight, bias: F.rms_norm(x, weight.shape, weight, 0.5) + bias),
        (1, lambda x, weight, bias: F.batch_norm(x, None, None, weight, bias, training=True, eps=0.5)),
        (1, lambda x, weight, bias: F.batch_norm(x, bias.detach(), sg.abs(weight.detach()), weight, bias, eps=0.5)),
        (1, lambda x, weight, bias: F.group_norm(x, math.gcd(weight.shape[0], 6), weight, bias, 0.5)),
    )
    return function, x, v.of((x.shape[axis],), x.dtype), v.of((x.shape[axis],), x.dtype)


@step(SMOOTH, 2)
def attention(v):
    queries = v.some(FLOAT, (3, 4))
    *heads, count, depth = queries.shape
    keys, width = v.extent(min(129, 4 * v.volume // max(math.prod(heads) * max(count, depth), 1))), v.extent(33)
    pair = [v.of((*heads, keys, size), queries.dtype) for size in (depth, width)]
    mask = [v.of((count, keys), v.pick(sg.bool, queries.dtype))] if v.one_in(3) else []
    return functools.partial(F.scaled_dot_product_attention, is_causal=not mask and v.one_in(2)), queries, *pair, *mask


@step(SMOOTH)
def loss(v):
    x = v.some(FLOAT, (2, 3))
    labels = v.indices((x.shape[0], *x.shape[2:]), x.shape[1])
    return functools.partial(F.cross_entropy, reduction=v.pick("mean", "none")), x, labels


@step(SMOOTH, 2)
def fourier(v):
    x = v.some(INEXACT, WITH_AXES)
    names = ("fft", "ifft", "irfft", "hfft") if x.dtype.kind == COMPLEX else ("rfft", "fft", "ihfft")
    longest = 300 if x.size < 1000 else 8  # padding multiplies the size, and pure Python must follow
    options = {"n": v.pick(None, None, v.extent(longest)), "axis": v.axis(x), "norm": "ortho"}
    return functools.partial(getattr(sg.fft, v.pick(*names)), **options), x


@step(JUMPS, 2)
def decomposition(v):
    """Eigenvalues and singular values may be nearly equal, so their gradients are left out."""
    n, dtype, linalg = v.extent(round(v.volume**0.33)), v.pick(sg.float32, sg.float64, sg.complex64), sg.linalg
    x = v.fresh((v.extent(min(17, v.volume // (n**2 + 1) // 8)), n, n), dtype, (-0.3 / (n + 1), 0.3 / (n + 1)))
    function = v.pick(
        lambda a, b: (linalg.solve(a, b), linalg.inv(a), linalg.slogdet(a)),
        lambda a, b: linalg.solve_triangular(a, b, upper=False),
        lambda a, b: (linalg.cholesky(a + sg.conj(a.mT)), linalg.eigvalsh(a.detach())),
        lambda a, b: (operator.matmul(*linalg.qr(sg.concat([a, b.mT], axis=1))), linalg.svdvals(b.detach())),
        lambda a, b: linalg.pinv(sg.concat([a, b / 8], axis=2)),
    )
    right = v.fresh((x.shape[0], n, v.extent(17)), dtype)
    return lambda x, b: function(x + sg.eye(x.shape[-1], dtype=dtype), b), x, right


@step(JUMPS, 2)
def quantized_product(v):
    x = v.some(FLOAT, (1, 2, 3))
    columns = v.extent(min(129, 4 * v.volume // max(x.shape[-1], x.size // 16, 1)))
    options = {"bits": v.pick(8, 4, 2), "symmetric": v.one_in(2)}
    options |= v.pick({}, {"axis": 0}, {"block_size": v.pick(4, 32, 128)})
    if v.one_in(4):
        codes = [v.of(shape, v.pick(sg.int8, sg.uint8), (0, 127)) for shape in (x.shape, (x.shape[-1], columns))]
        return sg.quantization.integer_matmul, *codes
    weight = sg.quantize(v.fresh((columns, x.shape[-1]), x.dtype), **options)
    return v.pick(lambda x: F.linear(x, weight), lambda x: x @ weight[1:].T), x
