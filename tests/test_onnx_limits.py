"""Past its limits an ONNX file is refused in little memory, and below them the work grows as the file does."""

import cProfile
import pstats
import sys
import tracemalloc

import pytest

import singe as sg
from benchmarks.onnx_shapes import FEEDS, SHAPES
from fuzz.onnx_oversized import FILES, NEIGHBOUR, NEIGHBOUR_BYTES, TOLERATED
from singe.onnx.operators import find

from .conftest import configured
from .onnx_models import graph, loaded, model, node, port
from .processes import bare_python
from .test_onnx_files import X

LOADER = """
import resource, singe as sg
resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))
for path in {paths}:
    try:
        sg.onnx.load(path)
        print("loaded")
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
def test_no_small_file_takes_much_memory_to_load_or_refuse(tmp_path):
    with open(tmp_path / NEIGHBOUR, "wb") as file:
        file.truncate(NEIGHBOUR_BYTES)
    cases = [*FILES.values(), *[(make, "loaded") for make in TOLERATED.values()]]
    paths = [tmp_path / f"{i}.onnx" for i in range(len(cases))]
    for path, (make, _) in zip(paths, cases, strict=True):
        path.write_bytes(make())
    done = bare_python(LOADER.format(paths=list(map(str, paths))))
    assert done.returncode == 0, done.stdout + done.stderr
    for (_, message), line in zip(cases, done.stdout.splitlines(), strict=True):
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
