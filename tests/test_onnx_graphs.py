"""Whole graphs: shape arithmetic, cuts at data, control flow, functions, quantized patterns, and training."""

import ast

import numpy as np
import onnx
import pytest
import torch
from onnx import helper, numpy_helper

import singe as sg
from singe.core import backend as devices
from singe.core import layout
from singe.onnx import host

from .onnx_models import agree, graph, loaded, model, node, one_node, port, runtime, same
from .oracles import check, normal
from .toy_backend import Toy

X = normal(2, 3, 4)
OPEN = [port("x", X, ["a", "b", "c"])]


def parts(net):
    return net._weights.plans[()].plan.parts


def kinds_on_tensors(net):
    return [step.node.kind for part in parts(net) for step in part.steps if not step.on_host]


def test_shape_arithmetic_leaves_no_ops_and_no_cut(backend):
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape last", "width"),
        node("Cast", "width", "real", to=1),
        node("Mul", "real half", "less"),
        node("Ceil", "less", "whole"),
        node("Cast", "whole", "count", to=7),
        node("Unsqueeze", "count zero", "end"),
        node("Slice", "x zero end two", "front"),
        node("Slice", "shape zero two", "outer"),
        node("ReduceProd", "outer", "rows"),
        node("Concat", "rows open", "wanted", axis=0),
        node("Shape", "wanted", "rank"),
        node("ConstantOfShape", "rank", "ones", value=numpy_helper.from_array(np.array([1]))),
        node("Equal", "wanted open", "is_open"),
        node("Where", "is_open ones wanted", "column"),
        node("Reshape", "front wanted", "flat"),
        node("Expand", "flat column", "same"),
        node("Div", "same real", "y"),
    ]
    proto = model(graph(nodes, OPEN, last=-1, half=np.float32(0.5), zero=[0], two=[2], open=[-1]))
    net = agree(proto, *[{"x": normal(*shape)} for shape in [(2, 3, 4), (5, 2, 7), (1, 1, 1), (3, 4, 7), (2, 3, 4)]])
    assert len(parts(net)) == 1
    assert kinds_on_tensors(net) == ["Slice", "Reshape", "Expand", "Div"]


A, B, GRID = np.array([7, -7, 2, 0]), np.array([2, 2, -3, 5]), np.arange(6).reshape(2, 3)
HOST_CASES = {
    **dict.fromkeys(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"], ((A, B), {})),
    **dict.fromkeys(["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"], ((A, B), {})),
    **dict.fromkeys(["Abs", "Neg", "Identity", "Flatten"], ((A,), {})),
    **dict.fromkeys(["And", "Or"], ((A > 0, B < 3), {})),
    **dict.fromkeys(["Ceil", "Floor", "Sqrt"], ((np.float32([2.5, -0.5, 7]),), {})),
    **dict.fromkeys(["ReduceProd", "ReduceSum"], ((GRID + 1, [0]), {"keepdims": 0})),
    "Not": ((A > 0,), {}),
    "Cast": ((np.array([300, -1]),), {"to": 2}),
    "CastLike": ((np.float32([2.7, -2.7]), A), {}),
    "Concat": ((GRID, GRID[:, :1]), {"axis": -1}),
    "ConstantOfShape": (([2, 1],), {}),
    "Expand": ((GRID[:, :1], [2, 1, 2]), {}),
    "Gather": ((GRID, [[-1], [0]]), {"axis": 1}),
    "Range": ((9, 2, -3), {}),
    "Reshape": ((GRID, [-1, 2]), {}),
    "Slice": ((GRID, [-1], [-9], [1], [-2]), {}),
    "Split": ((GRID, [0, 3]), {"axis": 1, "outputs": "other y"}),
    "Squeeze": ((GRID[:1],), {}),
    "Transpose": ((GRID,), {}),
    "Unsqueeze": ((GRID, [1]), {}),
    "Where": ((GRID > 1, GRID, -1), {}),
}


@pytest.mark.parametrize("kind", sorted(host.OPERATORS))
def test_each_operator_gives_the_same_on_the_host(kind):
    """Its result is made to steer a Slice that keeps nothing, as well as being an output."""
    arrays, attrs = HOST_CASES[kind]
    proto, _ = one_node(kind, 21, *arrays, fed=0, **attrs)
    tail = [node("Cast", "y", "whole", to=7), node("ReduceSum", "whole", "sum", keepdims=0)]
    tail += [node("Reshape", "sum one", "end"), node("Slice", "x end end", "nothing")]
    proto.graph.MergeFrom(graph(tail, {"x": X}, "nothing", one=[1]))
    assert kinds_on_tensors(agree(proto, {"x": X})) == ["Slice"]


def test_a_mask_is_not_made_on_the_host_even_if_its_positions_steer():
    nodes = [
        node("Size", "x", "n"),
        node("Range", "zero n one", "positions"),
        node("Gather", "positions last", "end"),
        node("Slice", "x last end", "y"),
        node("Unsqueeze", "positions last", "column"),
        node("Less", "column positions", "mask"),
    ]
    feeds = {"x": normal(9)}
    net = agree(model(graph(nodes, feeds, "y mask", zero=0, one=1, last=[-1])), feeds)
    assert kinds_on_tensors(net) == ["Slice", "Unsqueeze", "Less"]


def test_the_graph_is_cut_where_data_decides_a_shape(backend):
    nodes = [
        node("Relu", "x", "kept"),
        node("Sqrt", "kept", "roots"),
        node("NonZero", "roots", "places"),
        node("Transpose", "places", "rows"),
        node("GatherND", "x rows", "values"),
        node("ArgMax", "values", "best"),
        node("Add", "best one", "k"),
        node("TopK", "values k", "top order"),
        node("Shape", "x", "shape", end=1),
        node("Concat", "shape k", "wanted", axis=0),
        node("Expand", "top wanted", "wide"),
        node("Neg", "wide", "y"),
    ]
    net = agree(model(graph(nodes, OPEN, "y order", one=[1])), *[{"x": normal(2, 3, 4, seed=i)} for i in range(4)])
    assert [part.eager for part in parts(net)] == [False, True, False, False, False]


def branches(**stored):
    halved = graph([node("Reshape", "x shape", "r"), node("Mul", "r w", "out")], (), "out", w=np.float32([0.5]))
    return {"then_branch": halved, "else_branch": graph([node("Add", "x w", "out")], (), "out", w=normal(1))}


def test_a_branch_on_shapes_folds_away_and_one_on_data_cuts(backend):
    feeds = [{"x": x} for x in (X, -X, X[:1], X)]
    measure = [node("Shape", "x", "shape"), node("Gather", "shape zero", "n"), node("Greater", "n one", "flag")]
    look = [measure[0], node("ReduceSum", "x", "sum", keepdims=0), node("Cast", "sum", "n", to=7), measure[2]]
    for nodes, count in ((measure, 1), (look, 2)):
        net = agree(model(graph([*nodes, node("If", "flag", **branches())], OPEN, zero=0, one=1)), *feeds)
        assert len(parts(net)) == count
        assert len(list(net.parameters())) == 2


@pytest.mark.parametrize("limit", [0, 2, 9])
def test_a_loop_carries_tensors_and_sequences_until_its_condition_fails(backend, limit):
    steps = [
        node("Gather", "x i", "row", axis=2),
        node("Add", "total row", "sum"),
        node("Tanh", "sum", "next"),
        node("SequenceInsert", "items row", "more"),
        node("Less", "i two", "again"),
        node("Neg", "next", "trace"),
    ]
    items = helper.make_tensor_sequence_value_info("items", 1, None)
    outputs = [port("again"), port("next"), port("more"), port("trace", X[..., 0])]
    body = graph(steps, [port("i", 0), port("going", True), port("total", X[..., 0]), items], outputs)
    nodes = [node("SequenceEmpty", "", "none"), node("Loop", "limit yes start none", "y rows traces", body=body)]
    feeds = {"x": X, "limit": np.array(limit)}
    agree(model(graph(nodes, feeds, "y rows traces", yes=True, start=normal(2, 3), two=2)), feeds)


def test_scans(backend):
    step = [node("Add", "state item", "next"), node("Mul", "next next", "out")]
    body = graph(step, [port(name, X[0, 0], [None]) for name in ("state", "item")], "next out")
    attrs = {"body": body, "num_scan_inputs": 1, "outputs": "last all"}
    ways = {"scan_input_axes": [1], "scan_input_directions": [1], "scan_output_axes": [-1]}
    agree(*one_node("Scan", 11, normal(3), X[0], fed=2, scan_output_directions=[1], **ways, **attrs))
    agree(*one_node("Scan", 8, [2, 3], normal(2, 4), X, fed=3, directions=[0], **attrs))


def function(name, nodes, inputs="x", **fields):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
    return helper.make_function("own", name, inputs.split(), ["y"], nodes, opsets, **fields)


def test_functions_pass_attributes_on_and_have_defaults_and_optional_inputs(backend):
    leaky, call = node("LeakyRelu", "x", "t"), node("own.Inner", "x", "t")
    leaky.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    call.attribute.add(name="slope", ref_attr_name="outer", type=onnx.AttributeProto.FLOAT)
    default = [helper.make_attribute("slope", 0.5)]
    functions = [
        function("Inner", [leaky, node("Clip", "t low")], "x low", attribute_protos=default),
        function("Outer", [call, node("own.Inner", "t")], attributes=["outer"]),
    ]
    nodes = [node("own.Outer", "x", "t", outer=3.0), node("own.Inner", "t low")]
    net = loaded(model(graph(nodes, {"x": X}, low=np.float32(-1)), functions=functions))
    check(net(X), np.maximum(np.where(X < 0, X * 3 * 0.5 * 0.5, X), -1))
    assert net.operators == {"LeakyRelu": 3, "Clip": 3}


def test_nodes_may_come_in_any_order():
    nodes = [node("Add", "a b"), node("Neg", "a", "b"), node("Exp", "x", "unused"), node("Abs", "x", "a")]
    assert kinds_on_tensors(agree(model(graph(nodes, {"x": X})), {"x": X})) == ["Abs", "Neg", "Add"]


CODES = np.random.default_rng(0).integers(-60, 60, (4, 5)).astype("int8")


@pytest.mark.parametrize("scales", [np.float32(0.02), normal(5) / 50])
def test_dynamic_quantization_becomes_one_product(backend, scales):
    nodes = [
        node("DynamicQuantizeLinear", "x", "q step zero"),
        node("Mul", "scales step", "both"),
        node("MatMulInteger", "q w zero zeros", "sums"),
        node("Cast", "sums", "real", to=1),
        node("Mul", "real both", "scaled"),
        node("Add", "bias scaled"),
    ]
    stored = {"w": CODES, "scales": scales, "zeros": np.zeros_like(scales, "int8"), "bias": normal(5)}
    net = agree(model(graph(nodes, {"x": X}, **stored)), {"x": X})
    assert kinds_on_tensors(net) == ["DynamicQuantizeLinear", "com.microsoft.MatMulIntegerToFloat"]
    agree(model(graph(nodes, {"x": X}, "y real scaled", **stored)), {"x": X})


@pytest.mark.parametrize(
    ("product", "weight", "axis", "fused"),
    [
        (node("MatMul", "a b"), CODES, 1, True),
        (node("MatMul", "a b"), CODES, 0, False),
        (node("Gemm", "a b bias", transB=1), CODES.T, 0, True),
        (node("Gemm", "a b bias", alpha=2.0), CODES, -1, False),
    ],
)
def test_products_of_decoded_tensors_run_in_integers_where_scales_allow(backend, product, weight, axis, fused):
    nodes = [
        node("QuantizeLinear", "x step zero", "q"),
        node("DequantizeLinear", "q step zero", "a"),
        node("DequantizeLinear", "w scales zeros", "b", axis=axis),
    ]
    count, feeds = weight.shape[axis], {"x": X[0]}
    stored = {"w": weight, "scales": normal(count) / 50, "zeros": np.arange(count, dtype="int8"), "bias": normal(5)}
    net = agree(model(graph([*nodes, product], feeds, step=np.float32(0.02), zero=np.uint8(99), **stored)), feeds)
    assert ("DequantizeLinear" not in kinds_on_tensors(net)) == fused


def test_only_the_rows_that_are_looked_up_are_decoded(backend):
    nodes, feeds = [node("DequantizeLinear", "w step", "table"), node("Gather", "table x")], {"x": np.array([[3, 0]])}
    net = agree(model(graph(nodes, feeds, w=CODES, step=np.float32(0.1))), feeds)
    assert kinds_on_tensors(net) == ["Gather", "DequantizeLinear"]


WEIGHTS = {"conv.w": normal(4, 2, 3, 3), "scale": normal(4), "shift": normal(4, seed=1), "forward": normal(3, 4)}
FIXED = {"mean": normal(4), "variance": normal(4) ** 2, "two": np.float32(2), "scales": np.float32([1, 1, 2, 2])}
IMAGES = normal(5, 2, 4, 4)


def convnet():
    nodes = [
        node("Resize", "x _ scales", "large", coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
        node("Conv", "large conv.w", "a", pads=[1] * 4),
        node("BatchNormalization", "a scale shift mean variance", "b"),
        node("Div", "b two", "c"),
        node("Tanh", "c", "d"),
        node("ReduceMean", "d axes", "e", keepdims=0),
        node("Gemm", "e forward", "f", transB=1),
        node("LogSoftmax", "f"),
    ]
    return model(graph(nodes, {"x": IMAGES}, axes=[2, 3], **WEIGHTS, **FIXED))


def twin(x, weights):
    functional, fixed = torch.nn.functional, {name: torch.tensor(array) for name, array in FIXED.items()}
    y = functional.conv2d(functional.interpolate(torch.tensor(x), scale_factor=2), weights[0], padding=1)
    y = functional.batch_norm(y, fixed["mean"], fixed["variance"], weights[1], weights[2])
    return functional.linear((y / 2).tanh().mean((2, 3)), weights[3]).log_softmax(-1)


def test_fine_tuning_follows_pytorch_and_leaves_the_file_alone(backend, tmp_path):
    path = tmp_path / "net.onnx"
    onnx.save(convnet(), path)
    original, net = path.read_bytes(), sg.onnx.load(path)
    weights = [torch.tensor(array, requires_grad=True) for array in WEIGHTS.values()]
    for _ in range(3):
        assert not net(IMAGES).requires_grad
    assert [name for name, _ in net.named_parameters()] == ["conv.w", "scale", "shift", "forward_"]
    assert net.get_parameter("conv.w") is net.initializers["conv.w"]
    ours, theirs = sg.optim.SGD(net.requires_grad_().parameters(), 0.5), torch.optim.SGD(weights, 0.5)
    for _ in range(3):
        for optimizer, y in ((ours, net(IMAGES)), (theirs, twin(IMAGES, weights))):
            optimizer.zero_grad()
            (-y[:, 0].mean()).backward()
            optimizer.step()
        with sg.no_grad():
            check(net(IMAGES), twin(IMAGES, weights), rtol=1e-4, atol=1e-5)
    for parameter, weight in zip(net.parameters(), weights, strict=True):
        check(parameter, weight, rtol=1e-4, atol=1e-5)
    assert path.read_bytes() == original


def test_gradients_reach_the_inputs_of_a_frozen_model(backend):
    net = loaded(model(graph([node("Mul", "x w", "t"), node("Sin", "t")], {"x": X}, w=normal(4))))
    check(sg.grad(lambda x: net(x).sum())(sg.asarray(X)), np.cos(X * normal(4)) * normal(4), atol=1e-6)


@pytest.mark.parametrize("assign", [False, True])
def test_a_model_follows_its_state(backend, assign):
    net = loaded(convnet())
    for _ in range(3):
        net(IMAGES)
    state = {name: x * 2 if name == "conv.w" else x for name, x in net.state_dict().items()}
    net.load_state_dict(state, assign=assign)
    weights = [torch.tensor(array * (2 if name == "conv.w" else 1)) for name, array in WEIGHTS.items()]
    check(net(IMAGES), twin(IMAGES, weights), rtol=1e-4, atol=1e-5)
    net.get_parameter("shift").data = sg.zeros(4)
    check(net(IMAGES), twin(IMAGES, [*weights[:2], torch.zeros(4), weights[3]]), rtol=1e-4, atol=1e-5)


def test_a_model_can_be_part_of_a_compiled_function(backend):
    net = loaded(convnet()).to("cpu")
    fast, weights = sg.compile(lambda x: net(x * 2) + 1), [torch.tensor(array) for array in WEIGHTS.values()]
    for images in (IMAGES, -IMAGES):
        check(fast(sg.asarray(images)), twin(images * 2, weights) + 1, rtol=1e-4, atol=1e-5)
    assert fast.captures == 1


def test_a_model_moves_to_another_device(monkeypatch):
    monkeypatch.setattr(devices, "DEVICES", list(devices.DEVICES))
    device = sg.register_backend("toy", Toy())
    net = sg.nn.Sequential(loaded(convnet())).to(device)
    for _ in range(2):
        y = net(IMAGES)
        assert y.device is device
        check(y, twin(IMAGES, [torch.tensor(array) for array in WEIGHTS.values()]), rtol=1e-4, atol=1e-5)


def test_writing_to_a_result_changes_nothing_else(backend):
    nodes = [node("Identity", "w", "a"), node("Identity", "x", "b"), node("Neg", "w", "c"), node("Identity", "c", "d")]
    session, x = sg.onnx.InferenceSession(model(graph(nodes, {"x": X}, "a b c d w", w=X)).SerializeToString()), X.copy()
    for _ in range(4):
        for result, expected in zip(session.run(None, {"x": x}), [X, X, -X, -X, X], strict=True):
            same(result, expected)
            result[...] = 0


def test_an_initializer_that_is_an_input_too_is_its_default(backend):
    stored = {"shape": np.array([4, 6]), "w": np.float32([2])}
    proto = model(graph([node("Reshape", "x shape", "t"), node("Mul", "t w")], {"x": X, **stored}, **stored))
    net = agree(proto, {"x": X}, {"x": X, "shape": np.array([2, -1])}, {"x": X, "w": np.float32([3])}, {"x": X})
    assert [each.name for each in net.inputs] == ["x"]


def test_a_model_runs_on_micropython_from_bytes(micropython):
    source = f"import singe as sg\nprint(sg.onnx.load({convnet().SerializeToString()!r})({IMAGES.tolist()}).tolist())"
    expected = twin(IMAGES, [torch.tensor(array) for array in WEIGHTS.values()]).numpy()
    same(np.float32(ast.literal_eval(micropython(source))), expected)


def test_a_part_that_needs_a_capture_for_each_size_is_soon_interpreted(backend):
    """Python loops over the steps of this cell. Each call must still repeat its own first result."""
    layout._interned.clear()  # were it to fill up midway, a shape would be captured once more
    x, weights = normal(1, 2, 4), {"w": normal(1, 3, 4), "r": normal(1, 3, 3)}
    cell = node("RNN", "x w r", activations=["Softsign"], hidden_size=3)
    proto = model(graph([cell], [port("x", x, ["steps", 2, 4])], **weights))
    ours, theirs = loaded(proto), runtime(proto)
    feeds = [{"x": normal(steps, 2, 4)} for steps in range(1, 13)]
    results = [ours(**each).tolist() for each in feeds]
    for each, result in zip(feeds, results, strict=True):
        same(np.float32(result), theirs.run(None, each)[0])
        assert ours(**each).tolist() == result
    assert sum(each.captures for each in ours._weights.plans[()].plan.compiled[0].functions.values()) == 7


@pytest.mark.parametrize(
    ("kind", "gates", "attrs"),
    [
        ("RNN", 1, {"activations": ["Relu", "Tanh"]}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("LSTM", 4, {"outputs": "y h c"}),
    ],
)
def test_the_usual_cells_are_captured_once_for_all_lengths(backend, kind, gates, attrs):
    weights = {"w": normal(2, gates * 3, 4), "r": normal(2, gates * 3, 3), "b": normal(2, gates * 6), "s": X[:, :2, :3]}
    attrs = {"outputs": "y h", "hidden_size": 3, "direction": "bidirectional"} | attrs
    inputs = [port("x", X, ["steps", 2, 4])]
    proto = model(graph([node(kind, "x w r b _ s", **attrs)], inputs, attrs["outputs"], **weights))
    ours = agree(proto, *[{"x": normal(steps, 2, 4)} for steps in (2, 3, 5, 6)])
    assert ours._weights.plans[()].plan.compiled[0].functions[True].captures == 1
