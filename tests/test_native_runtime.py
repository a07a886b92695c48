"""The plugin's thread pool and allocator."""

import gc
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import singe as sg

from .conftest import configured
from .processes import script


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


def test_a_block_is_not_reused_after_its_tensor_dies_in_a_cycle():
    for _ in range(10):
        cycle = [sg.full((5000,), 1.0)]
        cycle.append(cycle)
    del cycle
    gc.collect()
    tensors = [sg.full((5000,), float(value)) for value in range(30)]
    assert [x.max().item() for x in tensors] == list(range(30))


def test_temporaries_that_meet_never_overlap_and_the_arena_is_tight():
    from singe_native.replay.arena import lay_out
    from singe_native.replay.tape import Virtual

    chance = random.Random(0)
    lives = {Virtual(chance.randrange(9000)): (time // 2, time // 2 + chance.randrange(30)) for time in range(600)}
    offsets, total = lay_out([[each for each in lives if time in lives[each]] for time in range(330)], 64)
    most = 0
    for stage in range(330):
        live = [each for each, (first, last) in lives.items() if first <= stage <= last]
        spans = sorted((offsets[each], offsets[each] + each.nbytes) for each in live)
        edges = [edge for span in spans for edge in span]
        assert edges == sorted(edges) and all(edge <= total for edge in edges)
        most = max(most, sum(each.nbytes for each in live))
    assert total < 1.4 * most and not any(offset % 64 for offset in offsets.values())


def test_laying_out_an_arena_takes_linear_work():
    from singe_native.replay.arena import lay_out
    from singe_native.replay.tape import Virtual

    def lines_run(count):
        """As in training, where each result of the way out is needed on the way back."""
        kept, lines = [Virtual(64 * (1 + index % 7)) for index in range(count)], []
        uses = [[each, Virtual(640)] for each in kept + kept[::-1]]

        def note(frame, event, argument):
            lines.append(event)
            return note

        sys.settrace(note)
        lay_out(uses, 64)
        sys.settrace(None)
        return len(lines)

    assert lines_run(2000) < 11 * lines_run(200)


def make_groups(tmp_path, membership, root, system, files):
    (tmp_path / "cgroup").write_bytes(b"1:pids:/\xff\n" + membership.encode() + b"\n")
    (tmp_path / "mountinfo").write_text(
        f"1 0 0:1 / / rw - ext4 a rw\n2 1 0:2 {root} {tmp_path}/my\\040groups {system}\n"
    )
    for name, text in files.items():
        (tmp_path / "my groups" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "my groups" / name).write_text(text + "\n")


V1, V2 = "rw shared:9 - cgroup none rw,cpuacct,cpu,memory", "rw - cgroup2 none rw"


@pytest.mark.parametrize(
    ("membership", "root", "system", "files", "quota"),
    [
        ("0::/a/b", "/", V2, {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000"}, 1),
        ("0::/a:b", "/", V2, {"a:b/cpu.max": "100000 100000"}, 1),
        ("0::/", "/", V2, {"cpu.max": "150000 100000"}, 2),
        ("0::/pod/job", "/pod", V2, {"job/cpu.max": "100000 100000"}, 1),
        ("0::/pod", "/pod", V2, {"pod/cpu.max": "100000 100000"}, None),
        ("0::/other", "/pod", V2, {"cpu.max": "100000 100000"}, None),
        ("0::/../outside", "/", V2, {"cpu.max": "100000 100000"}, None),
        ("3:cpu,cpuacct:/", "/", V1, {"cpu.cfs_quota_us": "90000", "cpu.cfs_period_us": "100000"}, 1),
        ("3:cpu,cpuacct:/", "/", V1, {"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, None),
        ("3:cpuset:/", "/", V1, {"cpu.cfs_quota_us": "90000", "cpu.cfs_period_us": "100000"}, None),
        ("0::/", "/", V2, {}, None),
    ],
)
def test_the_default_thread_count_follows_affinity_and_quota(tmp_path, membership, root, system, files, quota):
    from singe_native.machine import usable_cores

    make_groups(tmp_path, membership, root, system, files)
    cores = len(os.sched_getaffinity(0))
    assert usable_cores(str(tmp_path)) == min(quota or cores, cores)


@pytest.mark.parametrize(
    ("membership", "system", "files", "limit"),
    [
        ("0::/a/b", V2, {"a/memory.max": "4096", "a/b/memory.max": "max", "a/b/memory.high": "8192"}, 4096),
        ("0::/", V2, {"memory.max": "max", "memory.high": "8192"}, 8192),
        ("4:memory:/a", V1, {"memory.limit_in_bytes": "9223372036854771712", "a/memory.limit_in_bytes": "4096"}, 4096),
        ("0::/", V2, {"memory.max": "max"}, sys.maxsize),
    ],
)
def test_the_memory_limit_is_the_least_of_the_groups(tmp_path, membership, system, files, limit):
    from singe_native.machine import usable_bytes

    make_groups(tmp_path, membership, "/", system, files)
    assert usable_bytes(str(tmp_path)) == limit


def test_under_a_memory_limit_little_freed_memory_is_kept():
    source = """
        from singe_native import machine
        machine.usable_bytes = lambda: 256 << 20
        from singe_native.memory import allocator, lib
        [allocator(3 << 20)() for _ in range(30)]
        print(lib.sg_cached_bytes() >> 20)
    """
    assert script(source) == "15\n"
