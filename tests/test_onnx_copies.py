"""One ONNX model in several places: copies, pickles, threads, and weights at any address."""

import copy
import mmap
import pickle
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import singe as sg
from singe.onnx import tensors

from .onnx_models import graph, loaded, model, node, one_node, port, runtime, same
from .oracles import check, normal
from .processes import succeed
from .test_onnx_files import B, W, X, external
from .test_onnx_graphs import IMAGES, convnet
from .test_onnx_operators import codes

DUPLICATES = [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))]


def scaling(name="w"):
    return loaded(model(graph([onnx.helper.make_node("Mul", ["x", name], ["y"])], {"x": X}, **{name: X})))


@pytest.mark.parametrize("duplicate", DUPLICATES)
@pytest.mark.parametrize("runs", [0, 3])
@pytest.mark.parametrize("wrap", [lambda net: net, sg.compile], ids=["plain", "compiled"])
def test_a_copy_has_weights_of_its_own(backend, duplicate, runs, wrap):
    net = wrap(scaling())
    for _ in range(runs):
        net(sg.asarray(X))
    other = duplicate(net)
    check(other(sg.asarray(X)), X * X)
    other.w.zero_()
    check(other(sg.asarray(X)), X * 0)
    check(net(sg.asarray(X)), X * X)


@pytest.mark.parametrize("name", ["__deepcopy__", "__reduce_ex__", "__setstate__", "__wrapped__", "_weights", "a b\0"])
def test_a_weights_name_is_only_text(name):
    net = scaling(name)
    for other in [each(net) for each in DUPLICATES]:
        check(other(X), X * X)
        check(other.initializers[name], X)


def test_weights_travel_once_and_out_of_band():
    weight = normal(64, 64)
    net = loaded(one_node("MatMul", 21, weight, weight)[0])
    net(weight)
    buffers = []
    data = pickle.dumps(net.half().float(), 5, buffer_callback=buffers.append)
    assert len(data) < 3000
    assert sum(each.raw().nbytes for each in buffers) == weight.nbytes
    same(pickle.loads(data, buffers=buffers)(weight).numpy(), net(weight).numpy(), rtol=0, atol=0)


@pytest.mark.parametrize("duplicate", DUPLICATES)
def test_tied_weights_stay_tied(tmp_path, duplicate):
    proto = onnx.load(path := external(tmp_path), load_external_data=False)
    proto.graph.initializer.append(proto.graph.initializer[1])
    proto.graph.initializer[-1].name = "twin"
    path.write_bytes(proto.SerializeToString())
    other = duplicate(sg.onnx.load(path))
    other.twin.zero_()
    check(other(X), X @ W @ B * 0)


def test_a_pickle_needs_no_file(tmp_path):
    nets = [sg.onnx.load(external(tmp_path / "model")), sg.onnx.InferenceSession(convnet().SerializeToString())]
    expected = nets[0](X).tolist(), nets[1].run(None, {"x": IMAGES})[0].tolist()
    shutil.rmtree(tmp_path / "model")
    (tmp_path / "nets").write_bytes(pickle.dumps((nets, X.tolist(), IMAGES.tolist(), expected)))
    script = """import pickle, sys, numpy
(net, session), x, images, expected = pickle.load(open(sys.argv[1], "rb"))
numpy.testing.assert_allclose(net(x).tolist(), expected[0], 1e-4, 1e-5)
numpy.testing.assert_allclose(session.run(None, {"x": images})[0], expected[1], 1e-4, 1e-5)"""
    succeed(sys.executable, "-c", script, tmp_path / "nets")


def test_eight_threads_share_a_model_while_it_compiles(backend):
    branches = {
        "then_branch": graph([node("Neg", "b", "t")], (), "t"),
        "else_branch": graph([node("Abs", "b", "t")], (), "t"),
    }
    nodes = [
        node("MatMul", "x w", "a"),
        node("Softmax", "a", "b"),
        node("Shape", "x", "s"),
        node("If", "flag", **branches),
    ]
    weight = normal(3, 3)
    proto = model(graph(nodes, [port("x", weight, ["n", 3]), port("flag", True), port("w", weight)], "y s", w=weight))
    ours, theirs = sg.onnx.InferenceSession(proto.SerializeToString()), runtime(proto)
    feeds = [{"x": normal(i % 5, 3, seed=i), "flag": np.array(i % 3 == 0)} for i in range(96)]
    for each in feeds[::7]:
        each["w"] = -weight
    start = threading.Barrier(8)
    with ThreadPoolExecutor(8, initializer=start.wait) as pool:
        results = list(pool.map(lambda each: ours.run(None, each), feeds))
    same(results, [theirs.run(None, each) for each in feeds])


@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.parametrize(
    ("kind", "arrays"),
    [
        ("MatMul", [normal(1, 40), normal(40, 35)]),
        ("Gemm", [normal(19, 40), normal(40, 35), normal(35)]),
        ("Conv", [normal(1, 8, 5, 5), normal(17, 8, 3, 3), normal(17)]),
        ("LayerNormalization", [normal(2, 70), normal(70), normal(70)]),
        ("Add", [normal(70).astype("float64"), normal(70).astype("float64")]),
        ("Mul", [normal(70).astype("float16"), normal(70).astype("float16")]),
        ("Gather", [normal(9, 3), codes(20, dtype="int64", high=9)]),
    ],
)
def test_weights_may_lie_at_any_address(backend, tmp_path, monkeypatch, kind, arrays, in_place):
    monkeypatch.setattr(tensors, "READS_UNALIGNED", in_place and tensors.READS_UNALIGNED)
    proto, feeds = one_node(kind, 21, *arrays)
    expected, width, shifts = runtime(proto).run(None, feeds), arrays[1].itemsize, set()
    for padding in range(width):
        proto.producer_name = "m" * padding
        path, shift = tmp_path / f"{padding}.onnx", proto.SerializeToString().rindex(arrays[-1].tobytes()) % width
        onnx.save(proto, path)
        session = sg.onnx.InferenceSession(path)
        is_mapped = isinstance(
            memoryview(session.model.initializers[f"x{len(arrays) - 1}"].storage.buffer).obj, mmap.mmap
        )
        assert is_mapped == (tensors.READS_UNALIGNED or not shift)
        shifts.add(shift)
        for _ in range(2):
            same(session.run(None, feeds), expected, rtol=1e-3 if width == 2 else 1e-4)
    assert len(shifts) == width
