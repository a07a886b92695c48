"""Past its limits an ONNX file is refused in little memory, and below them the work grows as the file does."""

import cProfile
import pstats
import sys
import tracemalloc

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import singe as sg
from benchmarks.onnx_shapes import FEEDS, SHAPES
from singe.onnx.operators import find

from .conftest import configured
from .onnx_models import graph, loaded, model, node, port
from .processes import bare_python
from .test_onnx_encoding import field, referring, sparse, with_initializer
from .test_onnx_files import X, doubling, holding
from .test_onnx_graphs import function

ONE = numpy_helper.from_array(np.ones(1, "int64"))


def with_leaf(proto, nodes):
    proto.functions[-1].CopyFrom(function(proto.functions[-1].name, nodes))
    return proto


def doubling_through_attributes(count):
    """Each function passes on a graph that holds two copies of the one that it was given."""
    twice = graph([referring("If", "x", then_branch="g", else_branch="g")])
    functions = [function(f"F{i}", [node(f"own.F{i + 1}", "x", g=twice)]) for i in range(count)]
    functions.append(function(f"F{count}", twice.node))
    return model(graph([node("own.F0", "x", g=graph([node("Neg", "x")]))], {"x": X}), functions=functions)


def sparse_constants(count, size, kind="Reshape"):
    value = helper.make_sparse_tensor(ONE, ONE, [size])
    nodes = [node("Constant", "", f"c{i}", sparse_value=value) for i in range(count)]
    nodes += [node(kind, f"x c{i}", f"y{i}") for i in range(count)]
    return model(graph(nodes, {"x": X}, " ".join(f"y{i}" for i in range(count))))


def stored_outside(location, count=1, size=1):
    proto = model(graph([node("Identity", "w0")]))
    for i in range(count):
        tensor = proto.graph.initializer.add(name=f"w{i}", data_type=TensorProto.BOOL, dims=[size], data_location=1)
        tensor.external_data.add(key="location", value=location)
        tensor.external_data.add(key="offset", value=str(i))
    return proto


def nested_type(depth):
    declared = b""
    for _ in range(depth):
        declared = field(4, field(1, declared))
    return field(7, field(11, field(2, declared)))


def wide_calls():
    return with_leaf(doubling(14), [node("Sum", "x " * 5000)])


def repeated_constant():
    """Two thousand calls of a function that holds a megabyte."""
    value = helper.make_tensor("c", TensorProto.INT32, [2**18], np.arange(2**18) % 99)
    return with_leaf(doubling(11), [node("Constant", "", "c", value=value), node("Add", "x c")])


FILES = {
    "more than 1000000 nodes": [
        lambda: field(7, field(1, field(4, b"Neg")) * 1_000_001),
        lambda: doubling(30),
        lambda: doubling_through_attributes(25),
        wide_calls,
    ],
    "nested more than 100 deep": [lambda: nested_type(60)],
    "nested more than 32 deep": [lambda: doubling(40)],
    "the limit is 64": [
        lambda: with_initializer(field(2, 1), field(1, b"\1" * 80_000_000)),
        lambda: model(graph([node("Neg", "x")], [port("x", X, [1] * 65)])),
    ],
    "has 4 bytes, but": [lambda: holding(TensorProto(name="w", data_type=1, dims=[2**30], float_data=[1]))],
    "the limit for all is 2147483648": [lambda: sparse([0], shape=[2**40]), lambda: sparse_constants(3, 2**27, "Add")],
    "more than 2097152 numbers": [lambda: sparse_constants(200, 2**20)],
    "a large tensor as value": [
        lambda: model(
            graph([node("ConstantOfShape", "x", value=helper.make_sparse_tensor(ONE, ONE, [2**27]))], {"x": X})
        )
    ],
    "a path of 1 to 1024 characters": [lambda: stored_outside("a/" * 500_000), lambda: stored_outside("")],
    "is truncated": [lambda: stored_outside("zeros", size=2**40)],
    "loaded": [repeated_constant, lambda: stored_outside("zeros", 100, 2**25), lambda: sparse([0], shape=[2**29])],
}
LOADER = """
import resource, singe as sg
resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))
for path in {paths}:
    try:
        sg.onnx.load(path)
        print("loaded")
    except (ValueError, NotImplementedError) as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
def test_no_small_file_takes_much_memory_to_load_or_refuse(tmp_path):
    with open(tmp_path / "zeros", "wb") as file:
        file.truncate(2**26)
    cases = [(message, make()) for message, makers in FILES.items() for make in makers]
    paths = [tmp_path / f"{i}.onnx" for i in range(len(cases))]
    for path, (_, made) in zip(paths, cases, strict=True):
        path.write_bytes(made if isinstance(made, bytes) else made.SerializeToString())
    done = bare_python(LOADER.format(paths=list(map(str, paths))))
    assert done.returncode == 0, done.stdout + done.stderr
    for (message, _), line in zip(cases, done.stdout.splitlines(), strict=True):
        assert message in line


@pytest.mark.parametrize("kind", ["Reshape", "Expand", "Tile", "Unsqueeze"])
def test_a_shape_is_counted_before_it_is_multiplied_out(kind):
    with pytest.raises(ValueError, match=f"{kind} node 'y': a tensor has at most 64 axes, not 5000"):
        loaded(model(graph([node(kind, "x shape")], {"x": X}, shape=[2**62] * 5000)))(X)


def test_a_graph_where_no_operator_takes_one_is_not_planned():
    proto = model(graph([node("Cast", "x", to=1, saturate=graph([node("Neg", "x")]))], {"x": X}))
    assert loaded(proto, check=False).unsupported == ["Cast with a graph as saturate"]


def costs(data, runs):
    """The calls to load a model and for each run, and then the peak memory of all."""
    profiles = [cProfile.Profile() for _ in range(1 + runs)]
    tracemalloc.start()
    try:
        net = profiles[0].runcall(sg.onnx.load, data)
        for profile in profiles[1:]:
            profile.runcall(net.run, FEEDS)
        return [pstats.Stats(each).total_calls for each in profiles] + [tracemalloc.get_traced_memory()[1]]
    finally:
        tracemalloc.stop()


def check_growth(shape, count, runs):
    _, small, large = [costs(SHAPES[shape](size), runs) for size in (10, count, 10 * count)]
    assert max(more / less for less, more in zip(small, large, strict=True)) < 13


@pytest.mark.parametrize("shape", SHAPES)
def test_loading_is_linear(shape):
    check_growth(shape, 40, 0)


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["chain of products", "fan into Concat", "many outputs", "cuts at data"])
def test_compiling_is_linear(shape):
    with configured(native=True):
        check_growth(shape, 40, 2)


def test_nothing_recurses_along_a_chain(backend):
    net = sg.onnx.load(SHAPES["chain of products"](sys.getrecursionlimit() + 100))
    first, second = [net(**FEEDS).tolist() for _ in range(2)]
    assert first == second != [[0] * 4] * 2


@pytest.mark.slow
def test_the_fuzzer_would_notice_a_wrong_result(monkeypatch):
    from fuzz import onnx as target

    data = model(graph([node("Neg", "x")], {"x": X}, [port("y", X)])).SerializeToString()
    target.check(data)
    monkeypatch.setattr(find("Neg"), "run", abs)
    with pytest.raises(AssertionError) as caught:
        target.check(data)
    assert caught.typename == "WrongNeg"
