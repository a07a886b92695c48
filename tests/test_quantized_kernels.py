"""The plugin's quantized kernels against NumPy and PyTorch, on every instruction set that this CPU has."""

import itertools

import numpy as np
import pytest
import torch

import singe as sg
from singe import quantization as Q
from singe.core.dispatch import OPS, apply, forget_plans
from singe.nn import functional as F
from singe.ops.fused import FINISHED
from singe.quantization.matrices import QUANTIZED_LINEAR

from .conftest import configured
from .oracles import array, check, normal, tensor
from .test_quantization import modelled
from .test_quantized_operators import codes


@pytest.fixture(autouse=True, params=["avx512", "avx2", "neon", "off"])
def simd(request):
    with configured(native=True, simd=request.param):
        yield request.param


@pytest.fixture(params=["best", "pairs"])
def terms(request, monkeypatch):
    """Also runs a test as on a CPU with no dot product of bytes."""
    if request.param == "pairs":
        monkeypatch.setattr("singe_native.quantized_products.terms_per_lane", lambda target: 2)
        forget_plans()


@pytest.fixture
def undecomposed(monkeypatch):
    """Fails a test whose work is not done by the kernels."""
    for name in ("calibrate", "encode", "decode", "integer_matmul", "quantized_linear", "finished"):
        monkeypatch.setattr(OPS[name], "decompose", None)
    forget_plans()


@pytest.mark.usefixtures("undecomposed")
@pytest.mark.parametrize(("bits", "symmetric"), list(itertools.product([8, 4, 2], [True, False])))
def test_round_trips(bits, symmetric):
    for x, grouping in [
        (normal(4, 10_001), {}),
        (normal(7, 4999), {"axis": 0}),
        (normal(5, 100), {"axis": 1, "block_size": 32}),
        (normal(3, 7), {"axis": 1, "block_size": 3}),
    ]:
        q = sg.quantize(tensor(x), bits, symmetric=symmetric, **grouping)
        check(sg.dequantize(q), modelled(x, bits, symmetric, **grouping), rtol=0)


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_extreme_blocks_get_the_portable_codes(symmetric, dtype):
    top = sg.finfo(getattr(sg, dtype)).max
    x = np.array([[0], [1e-38], [1e-45], [3e-37], [top], [-top]]) * np.array([1, -1, 0.3, -0.9, 0.999, 0])
    x = tensor(np.concatenate([x, np.abs(x)]).astype("float32")).astype(getattr(sg, dtype))
    for bits in (8, 4, 2):
        found = sg.quantize(x, bits, symmetric=symmetric, axis=0)
        assert sg.dequantize(found).isfinite().all()
        with sg.configure(native=False):
            expected = Q.to_parts(sg.quantize(x, bits, symmetric=symmetric, axis=0))[0]
        for name, part in Q.to_parts(found)[0].items():
            assert part.tolist() == expected[name].tolist()


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_value_with_no_code_is_found_anywhere(bad):
    for place, scale in itertools.product([0, 5000, 40_002], [None, 0.5]):
        x = np.ones(40_003, "float32")
        x[place] = bad
        with pytest.raises(ValueError, match="have no code"):
            sg.quantize(tensor(x), scale=scale)


@pytest.mark.usefixtures("terms", "undecomposed")
@pytest.mark.parametrize(("left", "right"), list(itertools.product(["uint8", "int8"], repeat=2)))
def test_integer_products_are_exact(left, right):
    for m, k, n in [(1, 1, 1), (2, 7, 65), (3, 64, 17), (4, 130, 128), (11, 12, 70), (200, 36, 33)]:
        a, b, a_points, b_points = codes(left, m, k), codes(right, k, n, seed=1), codes(left, m), codes(right, n)
        wide_a, wide_b = a.astype("int32"), b.astype("int32")
        for x, y in [(tensor(a), tensor(b)), (tensor(a.T.copy()).T, tensor(b.T.copy()).T)]:
            check(Q.integer_matmul(x, y), wide_a @ wide_b)
            found = Q.integer_matmul(x, y, tensor(a_points), tensor(b_points), bias=tensor(wide_b[0]))
            check(found, (wide_a - a_points[:, None]) @ (wide_b - b_points) + wide_b[0])
        found = Q.integer_matmul(tensor(a)[::-1, ::2], tensor(b)[::2, ::-1], tensor(a_points[0]), tensor(b_points[0]))
        check(found, (wide_a[::-1, ::2] - a_points[0]) @ (wide_b[::2, ::-1] - b_points[0]))


@pytest.mark.usefixtures("terms", "undecomposed")
def test_extreme_bytes_do_not_saturate():
    assert Q.integer_matmul(tensor(np.uint8([[255, 255]])), tensor(np.int8([[127], [127]]))).item() == 64770
    for a, b in itertools.product([np.uint8(255), np.int8(-128), np.int8(127)], repeat=2):
        found = Q.integer_matmul(tensor(np.full((1, 30_000), a)), tensor(np.full((30_000, 1), b)))
        assert found.item() == 30_000 * int(a) * int(b)


@pytest.mark.usefixtures("undecomposed")
def test_a_packed_weight_follows_writes():
    a, b = codes("int8", 24, 32), codes("int8", 32, 16, seed=1)
    weight = tensor(b)
    for _ in range(3):
        check(Q.integer_matmul(tensor(a), weight), torch._int_mm(torch.tensor(a), torch.tensor(array(weight))))
        weight[3] += 1


@pytest.mark.usefixtures("undecomposed")
@pytest.mark.parametrize(("bits", "symmetric"), list(itertools.product([8, 4], [True, False])))
@pytest.mark.parametrize(
    "grouping", [{}, {"axis": 0}, {"block_size": 8}, {"block_size": 32}, {"block_size": 80}], ids=str
)
def test_floats_times_weights(bits, symmetric, grouping):
    for n, k in [(1, 2), (19, 70), (83, 192), (5, 1702)]:
        q, bias = sg.quantize(tensor(normal(n, k)), bits, symmetric=symmetric, **grouping), normal(n)
        w = array(sg.dequantize(q)).astype("float64")
        for shape in [(k,), (3, 1, k), (7, k), (2, 15, k)]:
            x = normal(*shape)
            check(F.linear(tensor(x), q, tensor(bias)), (x @ w.T + bias).astype("float32"), atol=1e-5 * k**0.5)
        check(tensor(x) @ q[n // 2 :].T, (x @ w[n // 2 :].T).astype("float32"), atol=1e-5 * k**0.5)
        check(F.embedding(sg.asarray([[n - 1, 0]]), q), w[[[n - 1, 0]]].astype("float32"), rtol=0)


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("size", [1e-30, 1e-12, 1, 1e12, 1e30])
def test_nibbles_keep_the_precision_of_floats_of_any_size(size, symmetric):
    q = sg.quantize(tensor(normal(37, 200)), 4, symmetric=symmetric, block_size=32)
    w, x = array(sg.dequantize(q)).astype("float64"), normal(3, 200) * np.float32(size)
    x[0, 8:] = 0
    x[1, 40:48] *= 1000
    x[2] = np.nextafter(np.float32(2), 0) * np.sign(x[2]) * 2.0 ** round(np.log2(size))  # these round up to a 23rd bit
    error = np.abs(array(F.linear(tensor(x), q)) - x @ w.T)
    assert (error <= 5e-7 * (np.abs(x) @ np.abs(w).T)).all()


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("rows", [2, 8])
def test_an_infinity_stays_in_its_row(bits, rows):
    q, x = sg.quantize(tensor(normal(20, 40)), bits, symmetric=False, block_size=32), normal(rows, 40)
    x[1, 0] = np.inf
    with np.errstate(invalid="ignore"):
        check(F.linear(tensor(x), q), (x[:, None] * array(sg.dequantize(q))).sum(-1), atol=1e-4)


@pytest.mark.usefixtures("undecomposed")
@pytest.mark.parametrize("rows", [1, 50])
@pytest.mark.parametrize("last", ["relu", "tanh"])
def test_epilogues(rows, last):
    x, bias, residual = tensor(normal(rows, 64)), tensor(normal(70)), tensor(normal(rows, 70) / 2)
    weight = sg.quantize(tensor(normal(70, 64) / 8), axis=0)
    parts, (steps, scale, point) = Q.to_parts(weight)[0], Q.dynamic_quantize(x)
    data, scales = parts["codes"].reshape(70, 64), parts["scales"]
    roles = ("a_zero_point", "a_scale", "b_scale", "bias")
    epilogue = ((OPS["add"], (), (0, 1), sg.float32), (OPS[last], (), (2,), sg.float32)), (3,)
    for op, inputs, attrs in [
        (QUANTIZED_LINEAR, (x, data, scales[:, None], bias), (8, False)),
        (OPS["integer_matmul"], (steps, sg.bitcast(data, sg.int8).T, point, scale, scales, bias), (roles,)),
    ]:
        found = apply(FINISHED, (*inputs, residual), (op, attrs, len(inputs), epilogue, None))
        check(found, getattr(torch, last)(torch.tensor(array(apply(op, inputs, attrs) + residual))))


def test_threads_change_no_bits():
    x, w = tensor(normal(100, 300)), tensor(normal(500, 300))

    def results(threads):
        with sg.configure(threads=threads):
            weights = sg.quantize(w, symmetric=False), sg.quantize(w, 4, block_size=32)
            products = [F.linear(left, q) for q in weights for left in (x, x[:2])]
            return [array(y).tobytes() for y in (*weights, *products, F.linear(sg.quantize(x), weights[0]))]

    assert results(1) == results(2) == results(7)
