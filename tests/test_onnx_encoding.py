"""What protobuf's encoding and ONNX's IR allow, but their own writers seldom produce; and what they forbid."""

import struct

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper

import singe as sg
from fuzz.onnx_oversized import field, varint

from .onnx_models import agree, graph, loaded, model, node, port
from .oracles import check
from .test_onnx_files import X, holding
from .test_onnx_graphs import function


def with_initializer(*fields):
    """The graph comes in two pieces, which must be merged."""
    return model(graph([node("Identity", "w")])).SerializeToString() + field(
        7, field(5, field(8, b"w") + b"".join(fields))
    )


FLOATS = field(2, 1) + field(1, 3)
ONE, TWO = struct.pack("<f", 1), struct.pack("<2f", 2, 3)
GROUP = field(99, field(9, b"raw") + field(98, field(98, b"", 4), 3) + field(99, b"", 4), 3)
TENSORS = {
    "packed and unpacked floats": [FLOATS, field(4, ONE, 5), field(4, b""), field(4, TWO)],
    "unpacked doubles": [field(2, 11), field(1, 2), *[field(10, struct.pack("<d", x), 1) for x in (0.1, -2)]],
    "negative varints": [field(2, 3), field(1, varint(1) + varint(3)), field(5, -128), field(5, varint(-1) + b"\5")],
    "64 bits": [field(2, 13), field(1, 1), field(11, 2**64 - 1)],
    "padded varints": [field(2, b"\x87\x80\0", 0), field(1, b"\x81\0", 0), field(7, b"\x85\x80\0", 0)],
    "the last of a field": [field(2, 7), FLOATS, field(9, bytes(24)), field(9, ONE + TWO)],
    "unknown fields": [
        field(77, 1),
        field(78, bytes(8), 1),
        FLOATS,
        GROUP,
        field(2**29 - 1, b"?"),
        field(4, ONE + TWO),
    ],
    "known numbers of other wire types": [
        FLOATS,
        field(9, 5),
        field(1, bytes(4), 5),
        field(2, b"?"),
        field(4, ONE + TWO),
    ],
    "the list of another type": [field(2, 7), field(1, 1), field(5, 4), field(7, 5), field(10, bytes(8), 1)],
}


@pytest.mark.parametrize("name", TENSORS)
def test_tensors_are_read_as_protobuf_reads_them(name):
    data = with_initializer(*TENSORS[name])
    check(sg.onnx.load(data)(), numpy_helper.to_array(onnx.load_from_string(data).graph.initializer[0]), rtol=0)


@pytest.mark.parametrize(
    "fault",
    [field(4, b"12") * 2, field(7, b"\x80") + field(7, 1), field(9, b"", 4), field(9, b"", 3), b"\0\0", b"\x0e"],
)
def test_what_protobuf_refuses_is_refused(fault):
    data = with_initializer(field(2, 1), fault)
    with pytest.raises(Exception, match="Error parsing"):
        onnx.load_from_string(data)
    with pytest.raises(ValueError, match=r"cut short|truncated|not an ONNX model"):
        sg.onnx.load(data)


def test_the_last_member_of_a_oneof_holds():
    axes = field(1, field(1, 5) + field(2, b"n")) + field(1, field(2, b"n") + field(1, 8))
    declared = field(4, b"") + field(1, field(1, 1)) + field(1, field(2, axes))
    data = model(graph([node("Neg", "x")])).SerializeToString() + field(
        7, field(11, field(1, b"x") + field(2, declared))
    )
    assert helper.printable_type(onnx.load_from_string(data).graph.input[0].type) == "FLOAT, nx8"
    assert repr(sg.onnx.load(data).inputs) == "[Port(name='x', type='tensor(float)', shape=['n', 8])]"


def test_text_need_not_be_utf8():
    data = model(graph([node("Neg", "x")], {"x": X}), producer_name="##").SerializeToString()
    assert sg.onnx.load(data.replace(b"##", b"\xc4\xe3")).producer == r"\xc4\xe3"


def test_the_highest_version_of_a_domain_holds_under_either_name():
    proto = model(graph([node("ai.onnx.Softmax", "x")], {"x": np.zeros((1, 2, 2))}), 13)
    proto.opset_import.add(domain="ai.onnx", version=11)
    assert loaded(proto)(np.zeros((1, 2, 2))).tolist() == [[[0.5, 0.5]] * 2]


def test_an_attribute_may_leave_out_its_type_or_a_zero():
    nodes = [node("LeakyRelu", "x", "t"), node("LeakyRelu", "x")]
    nodes[0].attribute.add(name="alpha", type=AttributeProto.FLOAT)
    nodes[1].attribute.add(name="alpha", f=2)
    for y, slope in zip(loaded(model(graph(nodes, {"x": X}, "t y")))(X), (0, 2), strict=True):
        check(y, np.where(X < 0, X * slope, X))


def referring(kind, inputs, **references):
    made = node(kind, inputs)
    made.attribute.extend(AttributeProto(name=name, ref_attr_name=other) for name, other in references.items())
    return made


def test_overloads_are_separate_functions_with_their_own_opsets():
    functions = [function("F", [node("Softmax", "x")]) for _ in range(2)]
    functions[1].overload, functions[1].opset_import[0].version = "old", 11
    nodes = [node("own.F", "x", "t"), node("own.F", "x", overload="old")]
    results = loaded(model(graph(nodes, [port("x")], "t y"), functions=functions))(np.zeros((1, 2, 2)))
    assert [y[0, 0, 0].item() for y in results] == [0.5, 0.25]


def test_a_graph_that_is_passed_to_a_function_sees_the_names_of_its_caller():
    inner = [node("Neg", "x", "t"), node("Constant", "", "c", value=numpy_helper.from_array(np.array(True)))]
    choose = function("F", [*inner, referring("If", "c", then_branch="g", else_branch="g")])
    nodes = [node("Abs", "x", "t"), node("own.F", "x", g=graph([node("Identity", "t")]))]
    check(loaded(model(graph(nodes, {"x": X}), functions=[choose]))(X), abs(X))


def test_new_names_never_meet_the_models():
    nodes = [node("DequantizeLinear", "w y/codes", "table"), node("Gather", "table x")]
    stored, feeds = {"w": np.int8([1, 2]), "y/codes": np.float32(0.5)}, {"x": np.array([1])}
    agree(model(graph(nodes, feeds, **stored)), feeds)


def with_attributes(*attributes):
    proto = model(graph([node("Elu", "x")], {"x": X}))
    proto.graph.node[0].attribute.extend(attributes)
    return proto


def sparse(indices, count=1, shape=(2, 3)):
    parts = numpy_helper.from_array(np.ones(count, "float32"), "w"), numpy_helper.from_array(np.array(indices))
    proto = model(graph([node("Neg", "w")]))
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, shape))
    return proto


NEGATE = function("F", [node("Neg", "x")])


@pytest.mark.parametrize(
    ("proto", "message"),
    [
        (with_attributes(*[helper.make_attribute("alpha", 1.0)] * 2), "'alpha' is given twice"),
        (with_attributes(AttributeProto(name="alpha", type=AttributeProto.FLOAT, i=1)), "not of its type"),
        (with_attributes(AttributeProto(name="alpha", ref_attr_name="a")), "not in the body of a function"),
        (holding(TensorProto(data_type=1, float_data=[1])), "an initializer of the graph has no name"),
        (model(graph([node("Neg", "x")], [port("x"), port("x")])), "'x' is defined twice"),
        (model(graph([node("Constant", "")])), "must have one attribute and one output"),
        (model(graph([node("Constant", "", value_int=1, value_float=1.0)])), "must have one attribute"),
        (model(graph([node("own.F", "x")], {"x": X}), functions=[NEGATE] * 2), "function 'F' is defined twice"),
        (model(graph([node("own.F", "x", "t y")], {"x": X}), functions=[NEGATE]), "more inputs or outputs than"),
        (sparse([-1]), "an index outside its shape"),
        (sparse([[0, 3]]), "an index outside its shape"),
        (sparse([0], count=2), r"values of shape \(2,\), but indices of shape \(1,\)"),
        (sparse([0.0]), "needs signed integers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_the_ir_forbids_is_refused(proto, message):
    with pytest.raises(ValueError, match=message):
        loaded(proto)
