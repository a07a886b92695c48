"""ONNX's cases for `benchmarks.loading`. The peer is the `onnx` package, which unlike singe plans nothing."""

import importlib

import singe as sg
from fuzz import onnx_oversized

REFUSALS = {f"onnx: {name}": (make, sg.onnx.load) for name, (make, _) in onnx_oversized.FILES.items()}


def save(arrays, path):
    """A chain with a node for each tensor."""
    path.write_bytes(importlib.import_module("benchmarks.onnx_shapes").adding(arrays))


def load(path):
    onnx = importlib.import_module("onnx")
    return {each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}


def our_load(path):
    return sg.onnx.load(path).initializers
