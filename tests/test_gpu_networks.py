"""Products, convolutions, rows, attention and transforms on GPUs, against PyTorch in float64 on the CPU."""

import math
import zlib
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as TF

import singe as sg
from singe.core.dispatch import Call, apply, forget_plans
from singe.nn import functional as F
from singe.nn.functional.dense import LINEAR
from singe.ops.fused import FINISHED, UNCHANGED
from singe.quantization.integers import integer_matmul
from singe.testing import planned_calls

from .gpus import compiler, gpu  # noqa: F401 (a fixture)
from .images import CENTERING_NORMS

# ruff: noqa: F811


slow = pytest.mark.slow
FLOATS = ["float32", pytest.param("bfloat16", marks=slow), pytest.param("float64", marks=slow)]
ALL_FLOATS = [*FLOATS, pytest.param("float16", marks=slow)]


def rare(*values):
    return pytest.param(*values, marks=slow)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _thinned(request):
    """A software device takes seconds to compile each kernel, so it runs an eighth of the slow cases."""
    is_left_out = request.node.get_closest_marker("slow") and zlib.crc32(request.node.name.encode()) % 8
    if is_left_out and "gpu" in request.fixturenames and "llvmpipe" in request.getfixturevalue("gpu").description:
        pytest.skip("the software device is slow to compile")


@pytest.fixture
def choices(gpu, monkeypatch):
    """Runs a check once for each candidate of its planner's decision."""

    def each(check, wanted=lambda candidate: True):
        met, place = [], 0

        def choose(key, candidates, rounds=False):
            met[:] = [candidate for candidate in candidates if wanted(candidate)]
            return met[place % len(met)]

        monkeypatch.setattr(gpu.backend().target, "choose", choose)
        while not place or place < len(met):
            forget_plans()
            check()
            place += 1
        assert met

    yield each
    forget_plans()


def put(gpu, x):
    """With the same order of axes in memory."""
    dtype = getattr(sg, str(x.dtype).removeprefix("torch."))
    if dtype not in gpu.runtime.dtypes:
        pytest.skip(f"{gpu} has no {dtype}")
    order = sorted(range(x.ndim), key=lambda axis: -x.stride(axis))
    held = x.detach().permute(order).contiguous()
    there = sg.from_numpy((held.float() if dtype is sg.bfloat16 else held).numpy()).to(gpu, dtype)
    return there.permute([order.index(axis) for axis in range(x.ndim)])


def wide(x):
    return x.to(torch.complex128 if x.is_complex() else torch.float64) if x.is_floating_point() or x.is_complex() else x


def assert_near(ours, theirs):
    """As the conformance suite has it for sums."""
    assert ours.shape == theirs.shape
    got = torch.from_numpy((ours.float() if ours.dtype is sg.bfloat16 else ours).detach().cpu().contiguous().numpy())
    if not (got.is_floating_point() or got.is_complex()):
        return torch.testing.assert_close(got, theirs.to(got.dtype))
    epsilons = 4 if ours.dtype.itemsize == 2 else 64
    bound = epsilons * sg.finfo(ours.dtype).eps * max(1, theirs[theirs.isfinite()].abs().max().item())
    torch.testing.assert_close(wide(got), theirs.detach(), rtol=0, atol=bound, equal_nan=True)


def compare(gpu, ours, theirs, *inputs, gradients=0):
    """The results, and the gradients of the first few inputs."""
    mine, exact = [put(gpu, x) for x in inputs], [wide(x).clone() for x in inputs]
    for x in mine[:gradients] + exact[:gradients]:
        x.requires_grad_()
    y, expected = ours(*mine), theirs(*exact)
    assert_near(y, expected)
    if gradients:
        g = torch.randn(y.shape).to(inputs[0].dtype)
        y.backward(put(gpu, g))
        expected.backward(wide(g))
        for x, other in zip(mine[:gradients], exact):
            assert_near(x.grad, other.grad)


def both(gpu, function, *inputs, gradients=0):
    compare(gpu, lambda *xs: function(F, *xs), lambda *xs: function(TF, *xs), *inputs, gradients=gradients)


def normal(dtype, *shapes):
    kind = getattr(torch, dtype)
    is_inexact = kind.is_floating_point or kind.is_complex
    return [torch.randn(shape, dtype=kind) if is_inexact else torch.randint(9, shape).to(kind) for shape in shapes]


@pytest.mark.parametrize("dtype", [*ALL_FLOATS, "complex64", rare("int64"), rare("int8"), rare("complex128")])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((2, 1, 19, 24), (3, 24, 12)),
        rare((3, 9, 70), (70, 33)),
        ((5000,), (5000,)),
        rare((3, 0), (0, 4)),
        rare((300,), (300, 21)),
    ],
)
def test_matmul(gpu, dtype, left, right):
    compare(gpu, sg.matmul, torch.matmul, *normal(dtype, left, right))


@slow
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("turned", [(False, False), (False, True), (True, False)])
def test_every_schedule_of_a_product(gpu, choices, dtype, turned):
    factors = normal(dtype, (2, 72, 520), (2, 520, 40))
    a, b = [x.mT.contiguous().mT if turns else x for x, turns in zip(factors, turned)]
    if "llvmpipe" in gpu.description:
        pytest.skip("the software device is slow to compile")
    choices(lambda: compare(gpu, sg.matmul, torch.matmul, a, b))


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64", "complex64", "complex128"])
def test_the_library_takes_odd_sizes(gpu, choices, dtype):
    if gpu.runtime.name != "cuda":
        pytest.skip("cuBLASLt is for CUDA")
    a, b = normal(dtype, (3, 71, 33), (3, 71, 35))
    choices(lambda: compare(gpu, sg.matmul, torch.matmul, a.mT, b), lambda each: each[0] == "cublas")


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("rows", [5, 44])
def test_linear_and_its_gradients(gpu, dtype, rows):
    both(gpu, lambda F, *xs: F.linear(*xs), *normal(dtype, (1, rows, 136), (28, 136), (28,)), gradients=3)


def test_tensors_that_begin_anywhere(gpu):
    def layer(F, x, weight):
        return F.softmax(F.linear(x[1:].reshape(20, 64), weight[3:].reshape(24, 64))[:, 1:21], -1)

    both(gpu, layer, *normal("float32", (1 + 20 * 64,), (3 + 24 * 64,)))


@pytest.mark.parametrize("dtype", ["float32", rare("float16")])
@pytest.mark.parametrize("kind", ["dotted", "tiled", rare("direct"), "cublas"])
@pytest.mark.parametrize("activation", ["gelu", rare("relu"), rare(None)])
def test_epilogues(gpu, choices, dtype, kind, activation):
    if kind == "cublas" and gpu.runtime.name != "cuda":
        pytest.skip("cuBLASLt is for CUDA")
    inputs = normal(dtype, (24, 512), (40, 512), (40,), (24, 40))
    inputs[0][3, 5] = math.nan

    def layer(F, x, weight, bias, residual):
        y = F.linear(x, weight, bias) + residual
        return getattr(F, activation)(y) if activation else y

    graph = sg.compile(lambda *xs: layer(F, *xs)).graph(*[put(gpu, x).cpu() for x in inputs])
    (attrs,) = [node.attrs for node in graph.nodes if node.op is FINISHED]
    seen = {}
    choices(
        lambda: compare(gpu, lambda *xs: apply(FINISHED, xs, attrs), lambda *xs: layer(TF, *xs), *inputs),
        lambda each: each[0] == kind and seen.setdefault(kind == "cublas" or each[1] > 1, each) == each,
    )


def test_rounded_factors(gpu, choices):
    attrs, inputs = (LINEAR, (), 3, UNCHANGED, sg.bfloat16), normal("float32", (40, 64), (24, 64), (24,))
    seen = {}

    def rounded(x, weight, bias):
        return TF.linear(x.bfloat16().double(), weight.bfloat16().double(), bias)

    choices(
        lambda: compare(gpu, lambda *xs: apply(FINISHED, xs, attrs), rounded, *inputs),
        lambda each: each[0] in ("tiled", "cublas") and seen.setdefault(each[0], each) == each,
    )


def test_tf32_is_only_by_request(gpu):
    if gpu.runtime.name != "cuda":
        pytest.skip("tf32 is for CUDA")
    a, b = normal("float32", (1024, 1024), (1024, 1024))
    with sg.configure(tf32=True):
        error = (torch.from_numpy((put(gpu, a) @ put(gpu, b)).numpy()) - wide(a) @ wide(b)).abs().max()
    assert 2e-3 < error < 0.2
    compare(gpu, sg.matmul, torch.matmul, a, b)


@pytest.mark.parametrize(("rows", "bits", "block"), [(1, 4, 32), rare(1, 8, 32), rare(40, 4, 32), rare(3, 2, 16)])
@pytest.mark.parametrize("symmetric", [True, rare(False)])
def test_quantized_weights(gpu, rows, bits, block, symmetric):
    x, weight, bias = normal("float32", (rows, 128), (24, 128), (24,))
    packed = sg.quantize(sg.from_numpy(weight.numpy()), bits=bits, block_size=block, symmetric=symmetric)
    values, there = wide(torch.from_numpy(sg.dequantize(packed).numpy())), packed.to(gpu)
    compare(gpu, lambda x, bias: F.linear(x, there, bias), lambda x, bias: TF.linear(x, values, bias), x, bias)


@pytest.mark.parametrize("rows", [rare(2), 33])
def test_products_of_codes(gpu, rows):
    a, b = torch.randint(256, (rows, 80), dtype=torch.uint8), torch.randint(-128, 128, (20, 80), dtype=torch.int8).T
    points, scales = (a[:, :1].clone(), b[:1].clone()), normal("float32", (), (20,), (20,))

    def sums(a, b, a_point, b_point):
        return (a.long() - a_point) @ (b.long() - b_point)

    compare(gpu, integer_matmul, sums, a, b, *points)
    compare(
        gpu,
        lambda *xs: integer_matmul(*xs[:4], scales=xs[4:6], bias=xs[6]),
        lambda *xs: sums(*xs[:4]) * (xs[4] * xs[5]) + xs[6],
        *(a, b, *points, *scales),
    )


@pytest.mark.parametrize("dtype", FLOATS[:2])
@pytest.mark.parametrize(
    ("image", "weight", "options"),
    [
        ((2, 16, 9, 8), (24, 16, 3, 3), {"padding": 1, "stride": 2}),
        ((2, 8, 9, 7), (8, 1, 3, 3), {"padding": 1, "groups": 8}),
        rare((1, 3, 20, 21), (16, 3, 7, 7), {"padding": 3, "stride": 2}),
        rare((3, 24, 5, 6), (16, 24, 1, 1), {}),
        rare((2, 18, 30), (20, 9, 4), {"dilation": 2, "groups": 2, "padding": 2}),
        rare((1, 8, 5, 6, 4), (8, 8, 2, 3, 1), {"stride": (1, 3, 1)}),
    ],
)
def test_convolution(gpu, dtype, image, weight, options):
    name, inputs = f"conv{len(image) - 2}d", normal(dtype, image, weight, weight[:1])
    both(gpu, lambda F, *xs: getattr(F, name)(*xs, **options), *inputs, gradients=3)


@pytest.mark.parametrize("dtype", FLOATS[:2])
@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d"])
@pytest.mark.parametrize("channels", [8, rare(3)])
def test_pools(gpu, dtype, name, channels):
    x = normal(dtype, (2, 9, 10, channels))[0].round().permute(0, 3, 1, 2)
    both(gpu, lambda F, x: getattr(F, name)(x, 3, 2, 1, ceil_mode=True), x, gradients=1)


ROWS = [(37, 24), (3, 1000), rare((5, 3001)), rare((2, 40_000)), rare((300, 1))]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["softmax", rare("log_softmax")])
@pytest.mark.parametrize("shape", ROWS)
def test_softmax(gpu, dtype, name, shape):
    (x,) = normal(dtype, shape)
    both(gpu, lambda F, x: getattr(F, name)(x * 4, -1), x, gradients=1)


def test_softmax_of_columns_and_of_special_values(gpu):
    (x,) = normal("float32", (7, 20, 600))
    x[0, :, 0], x[0, 3, 1], x[0, 3, 2], x[0, 3, 3] = -math.inf, -math.inf, math.inf, math.nan
    both(gpu, lambda F, x: F.softmax(x, 1), x)


@pytest.mark.parametrize("dtype", FLOATS[:2])
@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
@pytest.mark.parametrize("shape", [(300, 24), *[rare(shape) for shape in [(3, 1000), (5, 3001), (2, 40_000)]]])
def test_norms(gpu, dtype, name, shape):
    x, *affine = normal(dtype, shape, shape[1:], shape[1:])[: 2 + (name == "layer_norm")]
    both(gpu, lambda F, x, *xs: getattr(F, name)(x, shape[1:], *xs, eps=1e-5), x + 3, *affine, gradients=3)


@pytest.mark.parametrize("dtype", FLOATS[:2])
@pytest.mark.parametrize("reduction", ["mean", rare("sum"), rare("none")])
@pytest.mark.parametrize("shape", [(30, 100), rare((2, 5, 7))])
def test_cross_entropy(gpu, dtype, reduction, shape):
    labels = torch.randint(shape[1], shape[:1] + shape[2:])
    labels[1] = -100
    both(gpu, lambda F, *xs: F.cross_entropy(*xs, reduction=reduction), *normal(dtype, shape), labels, gradients=1)


def test_a_label_out_of_range_is_reported(gpu):
    with pytest.raises(IndexError, match="cross_entropy"):
        F.cross_entropy(put(gpu, torch.randn(30, 100)), put(gpu, torch.full((30,), 100))).item()


def attention(causal=False):
    return lambda F, *xs: F.scaled_dot_product_attention(*xs, is_causal=causal, enable_gqa=True)


@pytest.mark.parametrize("dtype", ALL_FLOATS)
@pytest.mark.parametrize(
    ("queries", "keys", "heads", "masking"),
    [
        (20, 20, (16, 16), "causal"),
        rare(70, 150, (24, 40), "mask"),
        rare(1, 300, (64, 64), None),
        rare(9, 5, (3, 7), None),
    ],
)
def test_attention(gpu, dtype, queries, keys, heads, masking):
    shapes = (2, queries, 4, heads[0]), (2, keys, 2, heads[0]), (2, keys, 2, heads[1])
    inputs = [x.transpose(1, 2) for x in normal(dtype, *shapes)]
    inputs += [torch.rand(2, 1, queries, keys) < 0.7] if masking == "mask" else []
    both(gpu, attention(masking == "causal"), *inputs, gradients=3)


@slow
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_every_tiling_of_attention(gpu, choices, dtype):
    if "llvmpipe" in gpu.description:
        pytest.skip("the software device is slow to compile")
    inputs = normal(dtype, *[(1, 2, 150, 32)] * 3)
    choices(lambda: both(gpu, attention(True), *inputs, gradients=3))


@pytest.fixture
def in_strips(gpu, monkeypatch):
    """Small calls take the kernels of long attention."""
    if gpu.runtime.name != "cuda":
        pytest.skip("they need tensor cores")
    monkeypatch.setattr("singe_native.gpu.ops.attention.processors", lambda target: 0)
    return gpu


@slow
@pytest.mark.parametrize(
    ("dtype", "queries", "keys", "heads", "masking"),
    [
        ("bfloat16", 300, 280, (16, 16), "causal"),
        ("float16", 70, 150, (24, 16), "mask"),
        ("float16", 130, 200, (128, 64), None),
    ],
)
def test_long_attention(in_strips, dtype, queries, keys, heads, masking):
    test_attention(in_strips, dtype, queries, keys, heads, masking)


@slow
def test_hidden_values_have_no_effect_on_long_attention(in_strips):
    q, k, v = normal("bfloat16", *[(1, 1, 200, 16)] * 3)
    expected = TF.scaled_dot_product_attention(*map(wide, (q, k, v)), is_causal=True)
    v[..., 150, 3] = expected[..., 150:, 3] = math.inf
    assert_near(F.scaled_dot_product_attention(*[put(in_strips, x) for x in (q, k, v)], is_causal=True), expected)


def test_hidden_keys_have_no_effect(gpu):
    q, k, v = normal("float32", *[(1, 1, 20, 16)] * 3)
    mask = torch.ones(20, 20, dtype=torch.bool).tril(-1)
    expected = TF.scaled_dot_product_attention(*map(wide, (q, k, v)), mask).nan_to_num(0)
    k[..., 18, 0], v[..., 15, 3] = math.nan, math.inf
    expected[..., 16:, 3], expected[..., 19, :] = math.inf, math.nan
    assert_near(F.scaled_dot_product_attention(*[put(gpu, x) for x in (q, k, v, mask)]), expected)


@pytest.mark.parametrize(("name", "architecture", "capability"), [("cuda", "sm_90", 90), rare("hip", "gfx90a", 0)])
def test_layers_compile_without_a_card(name, architecture, capability, monkeypatch):
    from singe_native.compiler import cuda, renderer
    from singe_native.gpu import ops, runtime, vendors

    vendor, sources = vendors.VENDORS[name], []
    target = SimpleNamespace(
        machine=cuda.machine(name),
        threads=1 << 18,
        runtime=SimpleNamespace(name=name, capability=capability, vendor=vendor, limits=runtime.Limits(0, 0)),
        launcher=SimpleNamespace(prepare=lambda launch: sources.append(vendor.dialect(launch.program, capability))),
        choose=lambda key, candidates, rounds: candidates[0],
    )
    x, image = sg.ones(40, 8, dtype=sg.bfloat16), sg.ones(1, 8, 6, 6, dtype=sg.bfloat16)
    layers = [
        ("linear", F.linear, x, x),
        ("conv", F.conv2d, image, x[:36].reshape(8, 4, 3, 3).repeat(1, 2, 1, 1)),
        ("attention", F.scaled_dot_product_attention, x, x, x),
        ("attention", F.scaled_dot_product_attention, *[x.repeat(2, 1)] * 3),
        ("layer_norm", lambda x: F.layer_norm(x, (8,)), x),
    ]
    monkeypatch.setattr("singe_native.gpu.ops.attention.processors", lambda target: 0)
    for wanted, function, *inputs in layers:
        op, layouts, attrs = next(call for call in planned_calls(function, inputs) if call[0].name == wanted)
        assert ops.planned("kernel", target, Call(op, layouts, attrs, (op.infer(layouts, *attrs),)))
    assert len(sources) == len(layers)
    for dialect, (layer, *_) in zip(sources, layers):
        source = renderer.Renderer(dialect).render()
        assert ("::add_product<" in source) == (name == "cuda" and layer != "layer_norm")
        assert compiler(name, architecture).compile(source).startswith(b"\x7fELF")


@pytest.mark.parametrize("name", CENTERING_NORMS)
def test_a_constant_normalizes_to_zero(gpu, name):
    for level in (-0.505, 255.1, 1234.567):
        assert not CENTERING_NORMS[name](sg.full((2, 6, 300), level, device=gpu)).any()
