"""Real ONNX files against ONNX Runtime: tiny networks from both of PyTorch's exporters, and the published MiniLM."""

import functools

import numpy as np
import onnxruntime
import pytest

import singe as sg
from benchmarks.exports import EXPORTERS, NETWORKS, export
from benchmarks.models import minilm_file

from .conftest import configured
from .oracles import array, check

# The dynamo exporter takes seconds for even a tiny network, and pure Python does for the convolutional ones.
QUICK = {(name, "torchscript") for name in ("vit", "distilbert", "gpt2", "whisper", "lstm")} | {("gpt2", "dynamo")}
FILES = [
    pytest.param(name, exporter, marks=() if (name, exporter) in QUICK else pytest.mark.slow)
    for name in NETWORKS
    for exporter in EXPORTERS
]
OTHER_SIZES = {"batch": 3, "length": 11, "height": 40, "width": 24}


def runtime(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return functools.partial(onnxruntime.InferenceSession(path, options).run, None)


@pytest.mark.parametrize(("name", "exporter"), FILES)
def test_exports_agree_at_two_sizes_on_both_backends(name, exporter, tmp_path):
    network = NETWORKS[name]
    path = export(network, exporter, tmp_path / "model.onnx", tiny=True)
    theirs = runtime(path)
    for native in False, True:
        with configured(native=native):
            ours = sg.onnx.load(path)
            # A model is compiled for its first sizes, then captured for any, and then optimized for any.
            others = [{axis: OTHER_SIZES[axis] - less for axis in network.dynamic} for less in range(1 + native)]
            for sizes in {}, *others:
                feeds = network.feeds(tiny=True, **sizes)
                results, again = ours.run(feeds), ours.run(feeds)
                for output, expected in zip(network.outputs, theirs(feeds), strict=True):
                    check(results[output], expected, rtol=0, atol=1e-4)
                    np.testing.assert_array_equal(array(again[output]), array(results[output]))


def sentences(batch, length):
    tokens = np.random.default_rng(0).integers(1000, 30000, (batch, length))
    mask = np.arange(length) < length - np.arange(batch)[:, None]
    return {"input_ids": tokens, "attention_mask": mask.astype(np.int64), "token_type_ids": tokens % 2}


def test_minilm_agrees_as_sizes_change():
    with configured(native=True):
        ours, theirs = sg.onnx.load(minilm_file()), runtime(minilm_file())
        for shape in (1, 16), (1, 16), (1, 9), (1, 21), (3, 33), (1, 16):
            check(ours(**sentences(*shape)), theirs(sentences(*shape))[0], rtol=0, atol=1e-4)


def test_quantized_minilm_agrees_within_the_noise_of_its_rounding():
    path, feeds = minilm_file("model_quantized"), sentences(2, 24)
    expected, exact = runtime(path)(feeds)[0], runtime(minilm_file())(feeds)[0]
    with configured(native=True):
        model = sg.onnx.load(path)
        actual, again = [array(model(**feeds)) for _ in range(2)]
    np.testing.assert_array_equal(again, actual)
    # A last bit can move an activation's code a whole step, which later layers spread. So ONNX Runtime differs from
    # itself, with its optimizations off, by up to three quarters of the error of quantizing.
    error = np.linalg.norm(expected - exact)
    assert np.linalg.norm(actual - expected) < error
    assert np.linalg.norm(actual - exact) == pytest.approx(error, rel=0.2)
