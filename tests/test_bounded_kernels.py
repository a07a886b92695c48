"""The pure-Python kernels turn only a bounded run of elements into objects, however long a line is."""

import subprocess
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import singe as sg
from singe.core import elements
from singe.reference import folds, lanes, loops, merging, products
from tools.boards import precompile

from . import oracles
from .conftest import program

# Of a float32 vector `x` and indices `i`, with the bytes for each element that results and typed
# temporaries may take. A list would add 32: a pointer and a number.
KERNELS = {
    "x + x": 4,
    "sg.exp(x.half())": 4,
    "x.astype(sg.complex64)": 8,
    "sg.arange(x.size)": 8,
    "x.sum()": 0,
    "x.reshape(-1, 2).max(1)": 2,
    "x.reshape(2, -1).sum(0)": 2,
    "x.argmax()": 0,
    "x.cumsum(0)": 4,
    "x.argsort()": 16,
    "sg.topk(x, 5)": 0,
    "sg.topk(x, x.size // 2)": 12,
    "sg.take(x, i)": 12,
    "sg.index_add(x, 0, i, x)": 12,
    "x @ x": 0,
    "x[:, None] @ x[None, :1]": 4,
    "x[None, :1] @ x[None]": 4,
}
INPUTS = "i = sg.arange({}, dtype=sg.int32) * 389 % 1009; x = i.astype(sg.float32)"


@pytest.fixture(autouse=True)
def _portable():
    with sg.configure(native=False):
        yield


def use_chunks_of(size, monkeypatch):
    for module in elements, folds, lanes, merging, products:
        monkeypatch.setattr(module, "CHUNK", size)
    monkeypatch.setattr(products, "_HELD", 2 * size)
    monkeypatch.setattr(merging, "_WAYS", 3)
    monkeypatch.setattr(loops.Runs.walk, "__defaults__", (size,))


def peak_bytes(run):
    """The most memory in use during a second call, which finds its modules loaded."""
    run()
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("source", KERNELS)
def test_no_kernel_holds_a_list_as_long_as_its_tensor(source, monkeypatch):
    use_chunks_of(32, monkeypatch)
    size, names = 6000, {"sg": sg}
    exec(INPUTS.format(size), names)
    code = compile(source, "kernel", "eval")
    assert peak_bytes(lambda: eval(code, names)) < (KERNELS[source] + 4) * size


@pytest.mark.parametrize("dtype", [sg.float32, sg.bfloat16, sg.int32])
def test_the_lanes_hold_no_whole_row_as_a_list(dtype, monkeypatch):
    use_chunks_of(32, monkeypatch)
    depth = 3000
    row = (sg.arange(depth) % 200 + 300).astype(dtype)[None]
    weight = sg.ones((depth, 12), dtype=dtype)
    weight[::2, 0] = -1  # a total that cancels is computed again, from a whole column
    assert peak_bytes(lambda: row @ weight) < 28 * depth
    assert weight.storage.derived.entries
    expected = oracles.array(row).astype(float) @ oracles.array(weight)
    np.testing.assert_allclose(oracles.array(row @ weight), expected, rtol=2**-8 if dtype is sg.bfloat16 else 0)


@pytest.mark.slow
def test_every_kernel_runs_where_a_list_of_its_tensor_would_not_fit(tmp_path):
    precompile(tmp_path, program("mpy-cross"))
    script = f"""
import gc
gc.threshold(8192)
import singe as sg
{INPUTS.format(4000)}
for source in {list(KERNELS)}:
    eval(source, {{"sg": sg, "x": x[:40], "i": i[:40] % 40}})
gc.collect()
room, ballast = bytearray(100_000), []
try:
    while True:
        ballast.append(bytearray(4096))
except MemoryError:
    del room
for source in {list(KERNELS)} + ["x.tolist()"]:
    gc.collect()
    try:
        eval(source)
    except MemoryError:
        print(source)
"""
    command = [program("micropython"), "-X", "heapsize=900K", "-c", script]
    done = subprocess.run(command, env={"MICROPYPATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["x.tolist()"], done.stderr


def expected_order(values, descending):
    """NumPy sorts stably upwards only. Sorting the reversed line and reversing the answer is stable downwards."""
    if descending:
        return values.shape[-1] - 1 - np.argsort(values[..., ::-1], kind="stable")[..., ::-1]
    return np.argsort(values, kind="stable")


REALS = ["bool", *oracles.INTEGERS, "float16", *oracles.FLOATS]


@given(oracles.pairs(REALS, st.tuples(st.integers(1, 2), st.integers(1, 40))), st.booleans(), st.data())
@settings(max_examples=8 * settings().max_examples)
def test_long_lines_sort_stably(pair, descending, data):
    x, values = pair
    count = data.draw(st.integers(0, x.shape[1]))
    with pytest.MonkeyPatch.context() as patch, sg.configure(native=False):
        use_chunks_of(3, patch)
        oracles.check(sg.argsort(x, descending=descending), expected_order(values, descending))
        oracles.check(sg.topk(x, count, largest=descending).indices, expected_order(values, descending)[:, :count])


def test_long_lines_sort_stably_on_micropython(micropython):
    floats = np.random.default_rng(0).choice([np.nan, np.inf, -np.inf, -0.0, *range(40)], 700)
    lines = {"float32": floats, "bool": floats > 9, "uint64": np.uint64(2**64 - 1) - (floats > 9).astype("uint64")}
    script = "import singe as sg\nfrom singe import inf, nan\n"
    expected = []
    for dtype, values in lines.items():
        script += f"x = sg.asarray({values.tolist()}, dtype=sg.{dtype})\n"
        for descending, count in (False, 700), (True, 700), (True, 300), (False, 5), (True, 30):
            script += f"print(sg.topk(x, {count}, largest={descending}).indices.tolist())\n"
            expected.append(str(expected_order(values, descending)[:count].tolist()))
    assert micropython(script).splitlines() == expected
