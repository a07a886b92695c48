"""The plugin's thread pool and allocator."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import singe as sg

from .conftest import configured


@pytest.fixture(autouse=True)
def four_threads():
    with configured(native=True, threads=4):
        yield


def square_sum(value):
    x = sg.full((300, 300), float(value))
    return (x @ x).max().item()


def test_many_python_threads_share_the_pool():
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(square_sum, range(200))) == [300 * value**2 for value in range(200)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_its_own_workers():
    square_sum(1)
    child = os.fork()
    if not child:
        os._exit(0 if square_sum(2) == 1200 and len(os.listdir("/proc/self/task")) > 1 else 1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forking_while_another_thread_computes():
    square_sum(1)  # which does the imports
    with ThreadPoolExecutor(1) as pool:
        results = pool.map(square_sum, [1] * 200)
        for _ in range(5):
            child = os.fork()
            if not child:
                signal.alarm(60)  # a lock that was held across the fork would hang it
                os._exit(0 if square_sum(2) == 1200 else 1)
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
        assert set(results) == {300}


def test_idle_workers_go_to_sleep():
    def running():
        states = [open(f"/proc/self/task/{task}/stat").read() for task in os.listdir("/proc/self/task")]  # noqa: SIM115
        return sum(state.rpartition(")")[2].split()[0] == "R" for state in states)

    square_sum(1)
    for _ in range(500):
        if running() == 1:
            break
        time.sleep(0.01)
    assert running() == 1


def test_failed_allocation_is_a_memory_error_and_harms_nothing():
    kept = sg.ones(1 << 20)
    with pytest.raises(MemoryError):
        sg.ones(1 << 55)
    assert kept.sum().item() == 1 << 20


def test_freed_memory_is_kept_only_up_to_a_bound():
    from singe_native._kernels import lib
    from singe_native.memory import allocator

    blocks = [allocator(size << 20)() for size in range(60, 100)]
    del blocks
    assert 0 < lib.sg_cached_bytes() <= 512 << 20


def test_a_buffer_outlives_its_tensor():
    values = sg.full((100_000,), 7.0).numpy()
    others = [sg.zeros(100_000) for _ in range(4)]
    assert values.min() == 7 and len(others) == 4


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000"}, 1),
        ("0::/hidden", {"cpu.max": "100000 100000"}, 1),
        ("3:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "90000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ("0::/", {}, None),
    ],
)
def test_the_default_thread_count_follows_affinity_and_quota(tmp_path, membership, files, quota):
    from singe_native.machine import usable_cores

    for name, text in {"cgroup": "1:memory:/\n" + membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_cores(str(tmp_path / "cgroup"), str(tmp_path)) == (quota or len(os.sched_getaffinity(0)))
