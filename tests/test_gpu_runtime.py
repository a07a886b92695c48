"""GPUs under strain: Ctrl-C, faults among threads, forks, lost devices, and memory that is short or ever changing."""

import gc
import os
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import singe as sg
from singe.core.dispatch import OPS, Op, apply, planned

from .gpus import compiler, gpu, gpu_named  # noqa: F401 (a fixture)
from .test_gpu_devices import add_one, lazy, lazy_driver  # noqa: F401 (fixtures)

pytest.importorskip("singe_native")
# ruff: noqa: F811


@pytest.fixture(autouse=True)
def hearing_ctrl_c():
    """A background job starts with it ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def python(source):
    return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=120)


def press_ctrl_c_in(monkeypatch, owner, name):
    """At the start of its next call."""
    function = getattr(owner, name)

    def pressing(*arguments, **keywords):
        monkeypatch.setattr(owner, name, function)
        signal.raise_signal(signal.SIGINT)
        return function(*arguments, **keywords)

    monkeypatch.setattr(owner, name, pressing)


@pytest.mark.parametrize("piece", [8, 1 << 20])
def test_a_view_downloads_only_its_own_bytes(gpu, monkeypatch, piece):
    values = np.arange(5000).astype(np.uint8)
    x, read, sizes = sg.asarray(values, device=gpu), gpu.runtime.read, []
    monkeypatch.setattr(
        gpu.runtime, "read", lambda block, into, start: sizes.append(len(into)) or read(block, into, start)
    )
    gpu.synchronize()
    monkeypatch.setattr(sys.modules[type(gpu.runtime).__module__], "UNFINISHED_BYTES", piece, raising=False)
    for part in (slice(0, 1), slice(7, 8), slice(1021, 1050), slice(4997, None)):
        for view in (x[part], x[part].detach()):
            assert view.tolist() == values[part].tolist()
            assert sizes[-1] == view.size
    assert sg.ones(999, device=gpu, requires_grad=True)[5].item() == 1
    assert sizes[-1] == 4


def test_the_first_card_has_two_names(gpu):
    x = sg.ones(3, device=gpu)
    assert x.device == gpu.name + ":0" and x.device != gpu.name + ":1" and x.device in {gpu.name}
    sg.tensor(x, device=gpu.name + ":0").zero_()
    assert x.tolist() == [1] * 3


@pytest.mark.parametrize("wrap", [lambda f: f, sg.compile], ids=["eager", "compiled"])
def test_a_bad_index_reaches_its_own_thread_whoever_waits_first(gpu, wrap):
    x, good, bad = sg.ones(4, device=gpu), sg.asarray([1], device=gpu), sg.asarray([9], device=gpu)
    pick = wrap(lambda x, at: x[at].cumsum(0).cumsum(0))
    assert pick(x, good).item() == 1
    with ThreadPoolExecutor(1) as guilty, ThreadPoolExecutor(1) as innocent:
        result, other = guilty.submit(pick, x, bad).result(), innocent.submit(x.sum).result()
        with pytest.raises(IndexError, match="index 9 is out of range"):
            result.item()
        with pytest.raises(IndexError, match="index 9 is out of range"):
            guilty.submit(result.item).result()
        assert innocent.submit(other.item).result() == guilty.submit(other.item).result() == other.item() == 4


@pytest.mark.parametrize("step", ["GPUQueue.write_buffer", "GPUComputePassEncoder.end", "GPUQueue.submit"])
def test_ctrl_c_loses_no_launch_and_repeats_none(monkeypatch, step):
    x, (kind, name) = sg.zeros(3, device=gpu_named("wgpu")), step.split(".")
    assert x.tolist() == [0] * 3
    x += 1
    press_ctrl_c_in(monkeypatch, getattr(sys.modules["wgpu.backends.wgpu_native"], kind), name)
    with pytest.raises(KeyboardInterrupt):
        x.tolist()
    assert x.tolist() == [1] * 3


def test_ctrl_c_in_a_wait_loses_no_fault(monkeypatch):
    x = sg.zeros(3, device=gpu_named("wgpu"))
    picked = x[[5]]
    press_ctrl_c_in(monkeypatch, sys.modules["wgpu.backends.wgpu_native"].GPUPromise, "sync_wait")
    with pytest.raises(KeyboardInterrupt):
        picked.tolist()
    gc.collect()
    with pytest.raises(IndexError, match="index 5"):
        picked.tolist()
    assert x.tolist() == [0] * 3


def test_ctrl_c_waits_for_the_end_of_a_recording(gpu):
    x = sg.zeros(3, device=gpu).add_(1)
    with pytest.raises(KeyboardInterrupt):
        gpu.runtime.record(lambda: (signal.raise_signal(signal.SIGINT), x.add_(1)))
    assert x.tolist() == [1] * 3


def test_ctrl_c_while_the_cache_is_emptied_loses_no_memory(lazy, monkeypatch):
    sg.zeros(8 << 20).to_device(lazy)
    press_ctrl_c_in(monkeypatch, lazy.runtime.driver, "wait_for_stream")
    with pytest.raises(KeyboardInterrupt):
        lazy.empty_cache()
    assert sg.zeros(40 << 20, dtype=sg.uint8).to_device(lazy).device is lazy


@pytest.mark.slow
def test_ctrl_c_in_a_long_wait_leaves_the_device_working(gpu):
    done = python(f"""if True:
        import gc, signal, singe as sg
        x = sg.ones(*[{8192 if gpu != "wgpu" else 600}] * 2, device={gpu.name!r})
        expected = (x @ x)[0, 0].item()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for last in (False, True):
            try:
                products = [x @ x for _ in range(4)]
                signal.setitimer(signal.ITIMER_REAL, 0.02)
                while True:
                    x.device.synchronize()
            except KeyboardInterrupt:
                pass
            gc.collect()
            print(last or products[-1][0, 0].item() == expected)
    """)
    assert (done.returncode, done.stdout.split()) == (0, ["True"] * 2), done.stderr


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_is_told_to_spawn(gpu):
    done = python(f"""if True:
        import os, singe as sg
        x = sg.ones(3, device={gpu.name!r})
        (x + x).tolist()
        if not os.fork():
            for use in (x.tolist, x.exp, lambda: sg.ones(99_999, device=x.device)):
                try:
                    use().tolist()
                except RuntimeError as error:
                    print(error, flush=True)
            os._exit(0)
        os.wait()
        print((x + x).tolist())
    """)
    assert done.stdout.count("start processes with 'spawn'") == 3 and "[2.0, 2.0, 2.0]" in done.stdout, done.stderr


def test_a_lost_device_is_not_taken_for_a_full_one():
    gpu_named("wgpu")
    from singe_native.gpu.webgpu import WebGpuRuntime

    runtime = WebGpuRuntime()
    runtime.device.destroy()
    for use in (runtime.pool.allocator(64), runtime.synchronize):
        with pytest.raises(RuntimeError, match=r"(?s)wgpu: .*device is lost"):
            use()


def test_a_crashed_context_says_what_is_left_to_do(lazy, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match=r"error 700.*only a new process"):
        patch.setattr(lazy.runtime.driver, "wait_for_stream", lambda stream: 700)
        lazy.synchronize()


@pytest.mark.parametrize("need", ["load_module", "launch_configured"])
def test_whatever_runs_out_of_memory_first_empties_the_cache(lazy, monkeypatch, need):
    compiler("cuda", "sm_90")
    x, function = sg.asarray([1.0], device=lazy), getattr(lazy.runtime.driver, need)
    sg.zeros(1 << 20).to_device(lazy)
    monkeypatch.setattr(lazy.runtime.driver, need, lambda *given: 2 if lazy.memory().cached else function(*given))
    result = add_one(x)
    assert result.shape == (1,) and not lazy.memory().cached


def test_the_tables_that_plans_hold_give_way_to_tensors(lazy):
    def block(*_):
        return sg.zeros(40 << 20, dtype=sg.uint8).to_device(lazy)

    table = weakref.ref(planned(block, OPS["cast"], (), ()))
    assert lazy.memory().used >= 40 << 20
    block()
    assert table() is None


def test_a_tensor_may_nearly_fill_the_card(lazy, monkeypatch):
    monkeypatch.setattr("singe_native.gpu.pool.DEVICE_GRAIN_BYTES", 1 << 20)
    small = sg.zeros(1 << 20, dtype=sg.uint8).to_device(lazy)
    assert sg.zeros(61 << 20, dtype=sg.uint8).to_device(lazy).device is small.device


def test_dead_handles_are_destroyed_though_nobody_waits(lazy):
    from singe_native.gpu.tuning import UNDESTROYED_HANDLES

    destroyed = []
    for handle in range(3 * UNDESTROYED_HANDLES):
        lazy.runtime.destroy_with(threading.Event(), destroyed.append, handle)
    assert len(destroyed) >= 2 * UNDESTROYED_HANDLES


def test_replays_do_not_run_far_ahead_of_the_device(monkeypatch):
    x = sg.zeros(3, device=gpu_named("wgpu")).add_(1)
    runtime, waits = x.device.runtime, []
    replay, fetch = runtime.record(lambda: x.add_(1)), runtime._fetch
    monkeypatch.setattr("singe_native.gpu.webgpu.UNFINISHED_BYTES", 1 << 20)
    monkeypatch.setattr(runtime, "_fetch", lambda *given: waits.append(1) or fetch(*given))
    for _ in range(50):
        replay()
        runtime.submit()
    assert len(waits) > 3 and x.tolist() == [51] * 3


def test_no_python_runs_when_a_tensor_dies(gpu):
    """Ctrl-C would be lost there."""
    x, calls = sg.ones(3, device=gpu), []
    cached = gpu.memory().cached
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame))
    del x
    sys.setprofile(None)
    assert not calls and gpu.memory().cached > cached


def test_a_compiled_function_goes_on_after_a_memory_error(gpu, monkeypatch):
    def refuse(nbytes):
        raise MemoryError

    op = Op("scaled", lambda layouts: layouts[0].result(), decompose=lambda inputs: inputs[0] * inputs[0][1].item())
    del OPS[op.name]
    fast = sg.compile(lambda x: apply(op, (x.cumsum(0).cumsum(0),)).cumsum(0))
    x = sg.ones(3, device=gpu)
    assert fast(x).tolist() == [3, 12, 30]
    x += 1
    gpu.empty_cache()
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(gpu.runtime, "reserve", refuse)
        fast(x)
    assert fast(x).tolist() == [12, 48, 120]


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [lambda f: f, partial(sg.compile, dynamic=0)], ids=["eager", "compiled"])
def test_memory_and_kernels_stay_few_while_shapes_change(gpu, monkeypatch, wrap):
    load, loads = gpu.runtime.load, []
    monkeypatch.setattr(gpu.runtime, "load", lambda program: loads.append(program) or load(program))
    total = wrap(lambda x: (x * 2).cumsum(1).cumsum(1).sum())
    gpu.empty_cache()
    before = sum(gpu.memory())
    for rows in range(2, 300):
        assert total(sg.ones(rows, 4, device=gpu)).item() == 40 * rows
    assert len(loads) < 20 and sum(gpu.memory()) - before < 2 << 20
