"""Past a limit a file is refused in little memory, and below it the work is linear."""

import cProfile
import io
import itertools
import pstats
import sys
import tracemalloc

import numpy as np
import pytest
import torch

import singe as sg
from fuzz import oversized
from singe.formats import saving
from tests.processes import bare_python

CAPPED = f"""
import resource, singe
resource.setrlimit(resource.RLIMIT_AS, ({oversized.CAP_BYTES}, {oversized.CAP_BYTES}))
"""
LARGE = ["safetensors lists", "safetensors strings", "pickle objects", "pickle memo"]
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on the address space")


@linux
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] if name in LARGE else []) for name in oversized.FILES]
)
def test_a_file_past_a_limit_is_refused_under_a_memory_cap(tmp_path, name):
    make, words = oversized.FILES[name]
    path = tmp_path / "weights"
    path.write_bytes(make())
    last_line = bare_python(CAPPED + f"singe.load({str(path)!r})").stderr.splitlines()[-1]
    path.unlink()
    assert last_line.startswith(f"ValueError: load: {path}: ")
    assert words in last_line


WRITERS = {
    "safetensors": lambda arrays, path: sg.save({name: sg.asarray(x) for name, x in arrays.items()}, path),
    "npz": lambda arrays, path: np.savez(path, **arrays),
    "pt": lambda arrays, path: torch.save({name: torch.from_numpy(x) for name, x in arrays.items()}, path),
}


def peak_of(function, *arguments):
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", WRITERS)
def test_ten_times_the_tensors_cost_ten_times_the_calls_and_memory(tmp_path, kind):
    path, costs = tmp_path / f"w.{kind}", []
    for count in (100, 1000):
        WRITERS[kind]({f"layer.{index:04}": np.ones(2, np.float32) for index in range(count)}, path)
        assert len(sg.load(path)) == count
        with cProfile.Profile() as profile:
            sg.load(path)
        costs.append(np.array([pstats.Stats(profile).total_calls, peak_of(sg.load, path)]))
    assert (costs[1] < 13 * costs[0]).all()


@pytest.mark.parametrize("kind", WRITERS)
def test_an_open_file_is_read_without_a_second_copy_and_stays_open(tmp_path, kind):
    path = tmp_path / f"w.{kind}"
    WRITERS[kind]({"w": np.ones(1 << 22, np.uint8)}, path)
    with sg.configure(native=False), open(path, "rb") as file:
        sg.load(path)
        assert peak_of(sg.load, file) < 1.1 * (1 << 22)
        file.seek(0)
        loaded = sg.load(file)
        assert file.read() == b""
    path.write_bytes(b"")
    assert loaded["w"][-1].item() == 1


@pytest.mark.parametrize("suffix", ["safetensors", "npz"])
def test_what_could_not_be_loaded_is_not_saved(tmp_path, suffix):
    with pytest.raises(ValueError, match=r"save: .* the limit is 100000"):
        sg.save(dict.fromkeys(map(str, range(saving.MAX_TENSORS + 1)), sg.ones(1)), tmp_path / f"w.{suffix}")


@pytest.mark.slow
def test_the_most_tensors_are_saved_and_loaded():
    file = io.BytesIO()
    sg.save(dict.fromkeys(map(str, range(saving.MAX_TENSORS)), sg.ones(1, 1, 1, 1)), file, {"a": "b"})
    assert len(sg.load(file.getvalue())) == saving.MAX_TENSORS


def test_einsum_at_its_limits_and_past_them():
    letters = [chr(0x4E00 + index) for index in range(257)]
    chain, shear = ",".join(map("".join, itertools.pairwise(letters))), sg.asarray([[1, 1], [0, 1]])
    assert sg.einsum(chain, [shear] * 256).tolist() == [[1, 256], [0, 1]]
    with pytest.raises(ValueError, match="einsum: there are 257 operands, and the limit is 256"):
        sg.einsum(chain + ",ab", [shear] * 257)
    with pytest.raises(ValueError, match="einsum: the equation has 65537 characters"):
        sg.einsum(" " * 65537, shear)
    with pytest.raises(ValueError, match=r"einsum: .* the output has 66 axes"):
        sg.einsum("".join(letters[:64]) + ",ab", sg.ones((1,) * 64), shear)
