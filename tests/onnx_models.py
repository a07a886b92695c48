"""Small ONNX models made with onnx.helper, and ONNX Runtime as their oracle."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import singe as sg

MICROSOFT = "com.microsoft"


def node(kind, inputs, outputs="y", **attrs):
    """Names are separated by spaces, and _ is one that is left out."""
    names = [[name.strip("_") and name for name in each.split()] for each in (inputs, outputs)]
    domain, _, kind = kind.rpartition(".")
    return helper.make_node(kind, *names, domain=MICROSOFT if domain == "ms" else domain, **attrs)


def port(name, array=None, shape=None):
    """A declaration with the type of `array`, or with none."""
    if array is None:
        return helper.make_empty_tensor_value_info(name)
    array = np.asarray(array)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape or array.shape)


def graph(nodes, inputs=(), outputs="y", **stored):
    """`inputs` is a dict of example arrays or a list of declarations. The keywords are initializers."""
    inputs = [port(name, array) for name, array in inputs.items()] if isinstance(inputs, dict) else inputs
    outputs = [port(name) for name in outputs.split()] if isinstance(outputs, str) else outputs
    stored = [numpy_helper.from_array(np.asarray(array), name) for name, array in stored.items()]
    return helper.make_graph(nodes, "graph", inputs, outputs, stored)


def model(graph, opset=21, **fields):
    opsets = [helper.make_opsetid(domain, version) for domain, version in (("", opset), (MICROSOFT, 1), ("own", 1))]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, **fields)


def loaded(proto, **options):
    return sg.onnx.load(proto.SerializeToString(), **options)


def one_node(kind, opset, *arrays, outputs="y", fed=1, **attrs):
    """A model and its feeds. The first `fed` arrays are inputs, the others are initializers, and None is left out."""
    names = ["_" if array is None else f"x{i}" for i, array in enumerate(arrays)]
    values = {name: np.asarray(array) for name, array in zip(names, arrays, strict=True) if array is not None}
    feeds = {name: values.pop(name) for name in names[:fed] if name != "_"}
    nodes = [node(kind, " ".join(names), outputs, **attrs)]
    return model(graph(nodes, feeds, outputs.replace("_", ""), **values), opset), feeds


def runtime(proto):
    """ONNX Runtime with one thread, running each node as it is written."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def same(actual, expected, rtol=1e-4, atol=1e-5):
    """Arrays, or lists of them, or None."""
    if expected is None:
        assert actual is None
    elif isinstance(expected, list):
        for ours, theirs in zip(actual, expected, strict=True):
            same(ours, theirs, rtol, atol)
    else:
        expected = np.asarray(expected)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.name == "bfloat16":  # as the standard's runner compares them
            actual, expected, rtol = actual.astype("float32"), expected.astype("float32"), max(rtol, 2**-6)
        if expected.dtype.kind in "fc" or atol >= 1:
            np.testing.assert_allclose(actual.astype("complex128"), expected, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(actual, expected)


def agree(proto, *feeds, **tolerances):
    """Each feed is run twice, since only the second run of a model is lowered to steps."""
    ours, theirs = sg.onnx.InferenceSession(proto.SerializeToString()), runtime(proto)
    for each in feeds:
        expected = theirs.run(None, each)
        for _ in range(2):
            same(ours.run(None, each), expected, **tolerances)
    return ours.model
