"""GPUs as places for tensors: transfers, memory, threads, faults and recordings."""

import gc
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import singe as sg
from singe import kernel as k
from singe.core.dtypes import DTYPES

from .conftest import ROOT, program
from .gpus import compiler, gpu, gpu_named  # noqa: F401 (a fixture)
from .processes import bare_python

pytest.importorskip("singe_native")
# ruff: noqa: F811


@sg.kernel
def add_one(x, out: k.Output):
    out[k.position()] = x[k.position()] + 1


@sg.kernel(threads=lambda places: places.size)
def mark(places, out: k.Output):
    out[places[k.position()]] = 1


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_tensors_and_their_views_go_there_and_back(gpu, dtype):
    x = (sg.arange(105) % 97).astype(dtype).reshape(3, 5, 7)
    if gpu == "wgpu" and dtype in (sg.float64, sg.complex128):
        for make in (lambda: x.to_device(gpu), lambda: sg.ones(3, dtype=dtype, device=gpu)):
            with pytest.raises(TypeError, match=f"wgpu cannot hold {dtype}"):
                make()
        return
    there = x.to_device(gpu.name)
    assert (there.device, there.dtype) == (gpu, dtype)
    for view in (lambda x: x, lambda x: x[1], lambda x: x[::-1, 1:, ::3].mT, lambda x: x[2, 3, 1], lambda x: x[:0]):
        assert view(there).tolist() == view(x).tolist() == view(x).to_device(gpu).tolist()


def test_tensors_are_made_printed_and_pickled_there(gpu):
    assert sg.zeros(2, 3, device=gpu.name).numpy().tolist() == [[0] * 3] * 2
    assert sg.full((5,), -3, dtype=sg.int8, device=gpu).tolist() == [-3] * 5
    assert sg.arange(4, device=gpu.name + ":0").tolist() == [0, 1, 2, 3]
    x = sg.asarray([[1.5, 2], [3, 4]], device=gpu)
    assert repr(x) == repr(x.cpu())[:-1] + f", device={gpu.name!r})"
    x[:, 1] = 7
    again = pickle.loads(pickle.dumps(x))
    assert (again.device, again.tolist()) == (gpu, [[1.5, 7], [3, 7]])
    with pytest.raises(ValueError, match=f"different devices, {gpu} and cpu"):
        x + x.cpu()


def test_a_view_takes_only_its_own_bytes_along(gpu):
    before = gpu.memory().used
    there = sg.zeros(1000, 1000)[3].detach().to_device(gpu)
    assert gpu.memory().used - before < 2 * there.layout.nbytes


def test_freed_memory_is_reused_bounded_and_given_back(gpu):
    x = sg.ones(100_000, device=gpu)
    gpu.empty_cache()
    before = gpu.memory()
    for _ in range(100):
        x = add_one(x)
    assert x[-1].item() == 101
    assert before.cached == 0 < gpu.memory().cached < 2 * x.layout.nbytes
    gpu.empty_cache()
    assert gpu.memory().cached == 0


def test_memory_that_the_collector_frees_is_reused(gpu):
    cycle = [sg.asarray([1.0] * 777, device=gpu)]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert add_one(sg.asarray([2.0] * 777, device=gpu)).tolist() == [3] * 777


@sg.kernel
def scramble(x, rounds, out: k.Output):
    state = x[0]
    for _ in range(rounds):
        state = state * 5 + 1
    out[0] = state


def test_a_long_loop_is_never_cut_short_in_silence(gpu):
    def after(rounds):
        return scramble(sg.zeros(1, dtype=sg.uint32, device=gpu), rounds).item()

    assert after(1000) == (5**1000 - 1) // 4 % 2**32
    try:
        assert after(100_000) == (5**100_000 - 1) // 4 % 2**32
    except RuntimeError as error:
        assert "llvmpipe" in gpu.description and "65,535 rounds" in str(error)


def test_too_large_a_tensor_is_refused_and_the_program_goes_on(gpu):
    for nbytes in (2**45, gpu.runtime.limits.tensor_bytes + 1):
        with pytest.raises(MemoryError, match=f"cannot allocate {nbytes} bytes on {gpu}"):
            sg.zeros(nbytes, dtype=sg.uint8, device=gpu)
    assert sg.ones(2, device=gpu).tolist() == [1, 1]


def test_any_thread_may_use_a_device(gpu):
    def count_from(start):
        x = sg.asarray([start] * 300, device=gpu)
        for _ in range(100):
            x = add_one(x)
        return set(x.tolist())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_from, range(8))) == [{100 + start} for start in range(8)]


def test_an_access_out_of_bounds_is_reported_and_does_no_harm(gpu):
    whole = sg.zeros(12, device=gpu)
    good, bad = [sg.asarray(places, device=gpu) for places in ([0, 1, 1], [4, -1, 2**32])]
    with pytest.raises(IndexError, match="index into out is out of bounds"):
        mark(bad, whole[4:8])  # the first launch on these layouts raises at once
    mark(good, whole[4:8])
    mark(bad, whole[4:8])
    with pytest.raises(IndexError, match=r"out\[places"):
        gpu.synchronize()
    mark(bad, whole[4:8])
    with pytest.raises(IndexError):
        whole.tolist()
    assert whole.tolist() == [0] * 4 + [1, 1] + [0] * 6


def test_launches_are_recorded_and_replayed_as_one(gpu):
    x = sg.zeros(5, device=gpu)

    def steps():
        y = x
        for _ in range(70):
            y = add_one(y)
        x.copy_(y)

    steps()
    replay = gpu.runtime.record(steps)
    gpu.empty_cache()
    bystanders = [sg.zeros(5, device=gpu) for _ in range(80)]
    assert x.tolist() == [70] * 5
    replay()
    assert gpu.runtime.seconds(replay) > 0
    assert x.tolist() == [210] * 5
    assert not any(any(each.tolist()) for each in bystanders)
    with pytest.raises(RuntimeError, match="while launches are being recorded"):
        gpu.runtime.record(x.tolist)
    assert add_one(x).tolist() == [211] * 5


@pytest.mark.parametrize("name", ["cuda", "hip", "wgpu"])
def test_without_the_plugin_a_gpu_says_what_to_install(name):
    done = bare_python(f"import singe; singe.ones(1, device={name!r})")
    assert f"pip install './native[{name}]'" in done.stderr


@pytest.mark.parametrize(("package", "name"), [("wgpu", "wgpu"), ("cuda", "cuda")])
def test_a_missing_extra_says_what_to_install(package, name):
    use = "singe.ones(1, device='wgpu')" if name == "wgpu" else "vendors.Nvidia().compiler()"
    source = f"import sys, singe; sys.modules[{package!r}] = None; from singe_native.gpu import vendors; {use}"
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert f"pip install './native[{name}]'" in done.stderr


def test_an_unknown_device_is_told_from_the_known():
    with pytest.raises(ValueError, match=r"no device 'cuda:1'; the devices are cpu, .*wgpu"):
        sg.ones(1, device="cuda:1")


@pytest.fixture(scope="module")
def lazy_driver(tmp_path_factory):
    library = tmp_path_factory.mktemp("driver") / "lazy.so"
    subprocess.run([program("cc"), "-shared", "-fPIC", "-o", library, ROOT / "tests/native/lazy_driver.c"], check=True)
    return str(library)


@pytest.fixture
def lazy(lazy_driver):
    """The runtime for CUDA and HIP, over a driver that needs no card."""
    from singe_native.gpu import GPU, streams, vendors

    class Lazy(vendors.Nvidia):
        name = "lazy"

        def driver(self):
            return vendors.Library(lazy_driver, vendors._DRIVER, 0)

    device = GPU(streams.StreamRuntime(Lazy()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("singe.core.backend.DEVICES", [*sg.core.backend.DEVICES, device])
        yield device
    sg.core.dispatch.forget_plans()
    device.empty_cache()


def test_staging_is_not_reused_before_the_device_has_read_it(lazy):
    sizes = [3, 9 << 20, 1, 4 << 20, (4 << 20) - 1, 700_001, 5 << 20]
    arrays = [np.random.default_rng(size).integers(0, 256, size, np.uint8) for size in sizes]
    there = [sg.asarray(array, device=lazy) for array in arrays]
    for array, x in zip(arrays, there):
        np.testing.assert_array_equal(x.numpy(), array)


def test_running_out_of_memory_first_empties_the_cache(lazy):
    def block(megabytes):
        return sg.zeros(megabytes << 20, dtype=sg.uint8).to_device(lazy)

    block(40)
    assert lazy.memory() == (0, 40 << 20)
    cycle = [block(32)]
    cycle.append(cycle)
    assert lazy.memory() == (32 << 20, 0)
    with pytest.raises(MemoryError, match="cannot allocate 50331648 bytes on lazy, where tensors take 33554432"):
        block(48)
    del cycle
    assert block(48).device is lazy


def test_a_thread_keeps_the_context_that_another_library_gave_it(lazy):
    from singe_native.gpu.vendors import ffi

    compiler("cuda", "sm_90")
    driver, x = lazy.runtime.driver, sg.asarray([1.0], device=lazy)

    def launch_in(context):
        driver.set_context(context)
        add_one(x)
        current = ffi.new("size_t *")
        driver.current_context(current)
        return current[0]

    with ThreadPoolExecutor(1) as pool:
        assert list(pool.map(launch_in, [0, 7])) == [lazy.runtime.context, 7]
