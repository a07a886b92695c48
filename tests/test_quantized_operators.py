"""ONNX's forms of quantization, against ONNX Runtime and NumPy."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import singe as sg
from singe import quantization as Q
from singe.nn import functional as F

from .oracles import check, normal, tensor

pytestmark = pytest.mark.usefixtures("backend")


def codes(dtype, *shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape).astype(dtype)


def runtime(nodes, outputs, **inputs):
    """What ONNX Runtime makes of some nodes, each on its own."""
    constants = [numpy_helper.from_array(np.asarray(x), name) for name, x in inputs.items()]
    graph = helper.make_graph(nodes, "g", [], [helper.make_empty_tensor_value_info(n) for n in outputs], constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.intra_op_num_threads = onnxruntime.GraphOptimizationLevel(0), 1
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {})


def operator(name, outputs=("y",), attributes=None, **inputs):
    return runtime([helper.make_node(name, list(inputs), outputs, **attributes or {})], outputs, **inputs)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
@pytest.mark.parametrize(
    ("shape", "options"), [((), {}), ((7,), {}), ((5,), {"axis": -1}), ((3, 3, 5), {"axis": 1, "block_size": 3})]
)
def test_linear_quantization_and_back(dtype, shape, options):
    x, scale, point = normal(3, 7, 5) * 40, np.abs(normal(*shape)) + np.float32(0.01), codes(dtype, *shape)
    (expected,) = operator("QuantizeLinear", attributes=options, x=x, scale=scale, point=point)
    found = Q.quantize_linear(tensor(x), tensor(scale), tensor(point), **options)
    check(found, expected)
    (back,) = operator("DequantizeLinear", attributes=options, x=expected, scale=scale, point=point)
    check(Q.dequantize_linear(found, tensor(scale), tensor(point), **options), back, rtol=0)


def test_codes_round_to_even_and_saturate():
    x, one = sg.asarray([0.5, 1.5, -2.5, 9, -1e30, sg.inf]), sg.ones(())
    assert Q.quantize_linear(x, one).tolist() == [0, 2, 0, 9, 0, 255]
    assert Q.quantize_linear(x, one, dtype=sg.int8, bits=4).tolist() == [0, 2, -2, 7, -8, 7]


@pytest.mark.parametrize("x", [normal(9, 31), np.abs(normal(70)), -np.abs(normal(3)), np.zeros((2, 2), "float32")])
def test_dynamic_quantization(x):
    for found, expected in zip(Q.dynamic_quantize(tensor(x)), operator("DynamicQuantizeLinear", "ysz", x=x)):
        check(found, expected, rtol=0)


@pytest.mark.parametrize("bad", [np.nan, -np.nan, np.inf, -np.inf])
def test_dynamic_products_do_not_hide_what_is_not_finite(bad):
    x = normal(2, 40)
    x[1, 7] = bad
    assert Q.dynamic_matmul(tensor(x), tensor(codes("int8", 40, 3)), sg.ones(())).isnan().all()


def test_a_dynamic_product_has_the_bits_of_its_chain():
    given = {"x": normal(2, 5, 37), "w": codes("uint8", 37, 70), "ws": np.abs(normal(70)), "wz": codes("uint8", 70)}
    given["bias"] = normal(70)
    nodes = [
        helper.make_node("DynamicQuantizeLinear", ["x"], ["q", "s", "z"]),
        helper.make_node("MatMulInteger", ["q", "w", "z", "wz"], ["sums"]),
        helper.make_node("Cast", ["sums"], ["floats"], to=1),
        helper.make_node("Mul", ["s", "ws"], ["scales"]),
        helper.make_node("Mul", ["floats", "scales"], ["scaled"]),
        helper.make_node("Add", ["scaled", "bias"], ["y"]),
    ]
    check(Q.dynamic_matmul(*map(tensor, given.values())), runtime(nodes, ["y"], **given)[0], rtol=0)


@pytest.mark.parametrize(
    ("left", "right"), [((2, 3, 5), (2, 5, 4)), ((3, 5), (2, 5, 4)), ((5,), (5, 4)), ((3, 5), (5,)), ((2, 0), (0, 3))]
)
def test_integer_products_broadcast(left, right):
    a, b = codes("uint8", *left), codes("int8", *right, seed=1)
    found = Q.integer_matmul(tensor(a), tensor(b), tensor(np.uint8(200)), tensor(np.int8(-3)))
    check(found, (a.astype("int32") - 200) @ (b.astype("int32") + 3))


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_points", [False, True])
def test_weights_in_blocks(bits, has_points):
    given = {"x": normal(2, 40), "codes": codes("uint8", 5, 3, 2 * bits), "scales": normal(15)}
    given |= {"points": codes("uint8", 5 * -(-3 * bits // 8))} if has_points else {}
    sizes = {"K": 40, "N": 5, "bits": bits, "block_size": 16, "domain": "com.microsoft"}
    x, *parts = [*map(tensor, given.values()), None][:4]
    check(
        F.linear(x, Q.from_blocks(*parts, bits, 40)), operator("MatMulNBits", attributes=sizes, **given)[0], atol=1e-3
    )


def test_bad_arguments():
    a, one = sg.ones((2, 3), dtype=sg.uint8), sg.ones(())
    for call, error, message in [
        (lambda: Q.integer_matmul(a, a), ValueError, "inner sizes 3 and 2 differ"),
        (lambda: Q.integer_matmul(a, a.T.float()), TypeError, "int8 or uint8"),
        (lambda: Q.integer_matmul(a, a.T, a[0]), ValueError, "a_zero_point of shape"),
        (lambda: Q.integer_matmul(a, a.T, None, one), TypeError, "b_zero_point must be uint8"),
        (lambda: Q.quantize_linear(a.float(), sg.ones(2)), ValueError, r"shape \(3,\)"),
        (lambda: Q.quantize_linear(a.float(), one, dtype=sg.int32), TypeError, "8 or 16 bits"),
        (lambda: Q.dequantize_linear(a, sg.ones(2, 3), block_size=2), ValueError, r"shape \(2, 2\)"),
        (lambda: Q.dynamic_quantize(a), TypeError, "uint8"),
        (lambda: Q.from_blocks(a[None], sg.ones(2), None, 4, 13), ValueError, "13 columns"),
        (lambda: Q.from_blocks(a[None], sg.ones(2), a, 4, 12), ValueError, "zero points"),
    ]:
        with pytest.raises(error, match=message):
            call()
