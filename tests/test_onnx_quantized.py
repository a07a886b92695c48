"""Quantized convolutions in integers, and constants that are shared."""

import ast

import numpy as np
import pytest
from onnx import numpy_helper

from .onnx_models import agree, graph, loaded, model, node, one_node, port, runtime, same
from .oracles import normal
from .test_onnx_graphs import kinds_on_tensors
from .test_onnx_operators import codes

WINDOWS = [
    ((1, 1), {}),
    ((1, 1), {"strides": [2, 2]}),
    ((3, 2), {"pads": [1, 0, 2, 1], "strides": [1, 2], "dilations": [2, 1]}),
    ((2, 3), {"auto_pad": "SAME_LOWER"}),
    ((3,), {"pads": [2, 1]}),
    ((2, 1, 2), {"pads": [1, 0, 0, 0, 0, 1]}),
]


@pytest.mark.parametrize(("kernel", "attrs"), WINDOWS)
@pytest.mark.parametrize("zeros", [[], [np.uint8(201)], [np.uint8(3), np.uint8(0)], [np.uint8(3), np.uint8(250)]])
def test_integer_convolutions_are_exact(backend, kernel, attrs, zeros):
    x, weight = codes(2, 9, *(5, 4, 3)[: len(kernel)]), codes(3, 9, *kernel)
    agree(*one_node("ConvInteger", 10, x, weight, *zeros, **attrs))


def test_a_deep_sum_stays_exact_before_it_is_quantized(backend):
    x, weight = codes(1, 999, 1, 1, low=250), codes(2, 999, 1, 1, low=250)
    bias = (100 - (x.astype(int) * weight).sum((1, 2, 3))).astype("int32")
    unit = [np.float32(1), np.uint8(0)]
    proto, feeds = one_node("QLinearConv", 10, x, *unit, weight, *unit, *unit, bias)
    assert loaded(proto).run(feeds)["y"].flatten().tolist() == [100, 100]


def decoded_conv(kernel, attrs, axis=0, bias="bias"):
    """A model, and three inputs of different sizes."""
    nodes = [
        node("QuantizeLinear", "x step zero", "q"),
        node("DequantizeLinear", "q step zero", "a"),
        node("DequantizeLinear", "w scales zeros", "b", axis=axis),
        node("Conv", f"a b {bias}", **attrs),
    ]
    channels, rank = 8 * attrs.get("group", 1), len(kernel)
    stored = {"w": codes(8, 8, *kernel, dtype="int8", low=-128, high=128), "bias": normal(8), "zero": np.uint8(99)}
    stored |= {"scales": normal(8) / 500, "zeros": np.arange(8, dtype="int8"), "step": np.float32(0.02)}
    images = [
        normal(batch, channels, *sizes[:rank]) for batch, sizes in ((1, (4, 4, 2)), (2, (5, 3, 3)), (3, (3, 6, 2)))
    ]
    proto = model(graph(nodes, [port("x", images[0], ["n", channels, *"hwd"[:rank]])], **stored))
    return proto, images


@pytest.mark.parametrize(
    ("kernel", "attrs", "axis", "bias", "fused"),
    [
        *[(kernel, attrs, 0, "bias", True) for kernel, attrs in WINDOWS],
        ((1, 1), {}, -4, "", True),
        ((1, 1), {}, 1, "bias", False),
        ((1, 1), {"group": 2}, 0, "bias", False),
    ],
)
def test_convolutions_of_decoded_tensors_run_in_integers(backend, kernel, attrs, axis, bias, fused):
    proto, images = decoded_conv(kernel, attrs, axis, bias)
    net = agree(proto, *[{"x": x} for x in images])
    assert ("ConvInteger" in kinds_on_tensors(net)) == fused


def test_a_quantized_convolution_runs_on_micropython_after_its_state_is_replaced(micropython):
    proto, (x, *_) = decoded_conv(*WINDOWS[2])
    source = f"import singe as sg\nnet = sg.onnx.load({proto.SerializeToString()!r}).float()\n"
    printed = micropython(source + f"print(net({x.tolist()}).tolist())")
    same(np.float32(ast.literal_eval(printed)), runtime(proto).run(None, {"x": x})[0])


def test_what_follows_from_equal_constants_is_computed_once():
    values = {"a": np.float32([2]), "b": np.float32([2]), "c": np.float32([[2]]), "d": np.float32([3])}
    nodes = [node("Constant", "", name, value=numpy_helper.from_array(x)) for name, x in values.items()]
    nodes += [node("Pow", f"x {name}", name * 2) for name in values]
    feeds = {"x": normal(3)}
    stored = agree(model(graph(nodes, feeds, "aa bb cc dd")), feeds)._weights.stored
    assert [stored[name] is stored["a"] for name in values] == [True, True, False, False]
