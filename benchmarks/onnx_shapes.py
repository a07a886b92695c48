"""ONNX models of any size, in the shapes that would show work that grows faster than the file."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FEEDS = {"x": np.ones((2, 4), "float32")}
_node = helper.make_node


def _ports(names, shape=None):
    return [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in names]


def _weights(names, shape=(4,)):
    return [numpy_helper.from_array(np.full(shape, 1 / 4 + i % 7 / 999, "float32"), x) for i, x in enumerate(names)]


def _model(nodes, outputs, stored=(), inputs=(), functions=()):
    graph = helper.make_graph(nodes, "graph", _ports("x", FEEDS["x"].shape) + _ports(inputs), _ports(outputs), stored)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
    return helper.make_model(graph, opset_imports=opsets, functions=functions, ir_version=10).SerializeToString()


def _names(stem, count):
    return [f"{stem}{i}" for i in range(count)]


def _links(count, stem="v"):
    """Each link's input, weight and output."""
    values = ["x", *_names(stem, count)]
    return values[:-1], _names(stem + "w", count), values[1:]


def chain(count, kind="MatMul", stem="v", overridable=False):
    before, weights, after = _links(count, stem)
    nodes = [_node(kind, [x, w], [y]) for x, w, y in zip(before, weights, after, strict=True)]
    return _model(nodes, after[-1:], _weights(weights, (4, 4) if kind == "MatMul" else (4,)), weights * overridable)


def adding(arrays):
    before, _, after = _links(len(arrays))
    nodes = [_node("Add", [x, w], [y]) for x, w, y in zip(before, arrays, after, strict=True)]
    return _model(nodes, after[-1:], [numpy_helper.from_array(values, name) for name, values in arrays.items()])


def backwards(count):
    before, _, after = _links(count)
    return _model([_node("Tanh", [x], [y]) for x, y in zip(before, after, strict=True)][::-1], after[-1:])


def fan(count, kind="Mul", join="Concat"):
    _, weights, values = _links(count)
    nodes = [_node(kind, ["x", w], [y]) for w, y in zip(weights, values, strict=True)]
    nodes += [_node(join, values, ["y"], axis=0 if join == "Concat" else None)] if join else []
    return _model(nodes, ["y"] if join else values, _weights(weights, (4, 4) if kind == "MatMul" else (4,)))


def cuts(count):
    """Each Unsqueeze has to wait for the data that names its axis."""
    nodes, (before, weights, after) = [], _links(count // 5)
    for x, w, y in zip(before, weights, after, strict=True):
        nodes += [_node("Mul", [x, w], [y + "m"]), _node("ArgMax", [y + "m"], [y + "a"])]
        nodes += [_node("ReduceMax", [y + "a"], [y + "s"]), _node("Unsqueeze", [y + "m", y + "s"], [y + "u"])]
        nodes.append(_node("Squeeze", [y + "u"], [y]))
    return _model(nodes, after[-1:], _weights(weights))


def calls(count):
    before, _, after = _links(count // 2)
    body = [_node("Constant", [], ["c"], value_floats=[0.5] * 4), _node("Mul", ["a", "c"], ["b"])]
    function = helper.make_function("own", "F", ["a"], ["b"], body, [helper.make_opsetid("", 21)])
    nodes = [_node("F", [x], [y], domain="own") for x, y in zip(before, after, strict=True)]
    return _model(nodes, after[-1:], functions=[function])


def branches(count):
    nodes, (before, weights, after) = [], _links(count // 3)
    for x, w, y in zip(before, weights, after, strict=True):
        then, other = [
            helper.make_graph([_node(kind, [x, w], ["t"])], kind, [], _ports("t")) for kind in ("Mul", "Add")
        ]
        nodes.append(_node("If", ["flag"], [y], then_branch=then, else_branch=other))
    return _model(nodes, after[-1:], [*_weights(weights), numpy_helper.from_array(np.array(True), "flag")])


# From about the number of nodes to a model that takes FEEDS.
SHAPES = {
    "chain of products": chain,
    "chain of maps": lambda count: chain(count, "Mul"),
    "long names": lambda count: chain(count, stem="layer." * 200),
    "overridable weights": lambda count: chain(count, overridable=True),
    "nodes in reverse": backwards,
    "fan into Concat": fan,
    "fan into Sum": lambda count: fan(count, join="Sum"),
    "fan of products": lambda count: fan(count, "MatMul"),
    "many outputs": lambda count: fan(count, join=None),
    "cuts at data": cuts,
    "function calls": calls,
    "branches": branches,
}
