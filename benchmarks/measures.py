"""Ways to put a figure on a case."""

import contextlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from . import models
from .onnx_client import peak_bytes

_BATCH_SECONDS = 0.002
_UNSEEN_LENGTHS = itertools.cycle(range(17, 128))


def cores():
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def seconds_per_call(call, turn_seconds):
    """The median over a short turn. Quick calls are timed in batches."""
    timer, number = timeit.Timer(call), 1
    while timer.timeit(number) < _BATCH_SECONDS:  # this also wakes the threads and warms the caches
        number *= 4
    end, times = time.perf_counter() + turn_seconds, []
    while not times or time.perf_counter() < end:
        times.append(timer.timeit(number) / number)
    return statistics.median(times)


def chain_over_add(lib):
    """The time of ten elementwise ops in a row over that of one add, on the same inputs."""
    chain, (x, y) = models.ten_op_chain(lib)
    whole = lib.bind(lib.compile(chain, (x, y)), (x, y))
    whole()
    return seconds_per_call(whole, 0.05) / seconds_per_call(lambda: x + y, 0.05)


def seconds_to_compile_for_a_new_shape(lib):
    """How much longer MiniLM's first call takes than its second, at a new length, once it has run at another."""
    model, inputs = models.minilm(lib, 1, 16)
    compiled = lib.xp.compile(model)

    def extra_seconds(length):
        call = lib.bind(compiled, models.minilm_inputs(lib, 1, length))
        first, second = timeit.repeat(call, "gc.enable()", number=1, repeat=2)
        return first - second

    with lib.xp.no_grad():
        compiled(*inputs)
        return statistics.median(map(extra_seconds, itertools.islice(_UNSEEN_LENGTHS, 5)))


def peak_flops(threads, simd):
    """The float32 operations a second of this many cores at once, or None without a C compiler."""
    return _probe("peak", threads, simd)


def memory_bandwidth(threads):
    """The bytes a second that this many cores read at once, or None without a C compiler."""
    return _probe("bandwidth", threads)


def _probe(name, threads, simd=None):
    flags = ["-mavx2", "-mfma"] if simd == "avx2" else ["-march=native"]
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, name), Path(__file__).with_name(f"{name}.c")
        try:
            subprocess.run(["cc", "-O2", "-ffp-contract=fast", *flags, source, "-o", program], check=True)
        except (OSError, subprocess.CalledProcessError):
            return None

        def together():
            processes = [subprocess.Popen(program, stdout=subprocess.PIPE) for _ in range(threads)]
            return sum(float(process.communicate()[0]) for process in processes)

        return max(together() for _ in range(3))


def slowdown_on_busy_cores(lib):
    """The time of some ops on two threads over that on one, while another process spins on every core."""
    matrix, vector = lib.normal(256, 256), lib.normal(1 << 18)

    def seconds(threads):
        lib.use_threads(threads)
        count, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < 0.5:  # a mean, since a median would hide stalls
            matrix @ matrix, lib.xp.exp(vector), vector.sum()
            count += 1
        return elapsed / count

    with contextlib.ExitStack() as stack:
        stack.callback(lib.use_threads, lib.threads or cores())
        for _ in range(cores()):
            spin = f"import os\nprint(flush=True)\nwhile os.getppid() == {os.getpid()}: pass"
            rival = stack.enter_context(subprocess.Popen([sys.executable, "-c", spin], stdout=subprocess.PIPE))
            stack.callback(rival.kill)
            rival.stdout.readline()
        return seconds(2) / seconds(1)


def seconds_in_new_process(code):
    """How long some code takes in a new interpreter, without the interpreter's own start."""
    script = f"import time; start = time.perf_counter(); {code}; print(time.perf_counter() - start)"
    return float(subprocess.check_output([sys.executable, "-c", script]))


def bytes_to_train(lib, architecture):
    """How far twenty steps raise a new process's peak resident memory, once training code has been loaded."""
    script = (
        "from benchmarks import architectures, libraries, measures;"
        f"lib = libraries.LIBRARIES[{lib.name!r}]({lib.threads});"
        f"print(measures._growth(lib, architectures.{architecture.__name__}))"
    )
    return int(subprocess.check_output([sys.executable, "-c", script], cwd=models.ROOT))


def _growth(lib, architecture):
    warm_up, batches = models.adam_step(lib, lambda nn: (nn.Linear(2, 10), (2,)))
    warm_up(*next(batches))
    before = peak_bytes()
    step, batches = models.adam_step(lib, architecture)
    for _ in range(20):
        step(*next(batches))
    return peak_bytes() - before
