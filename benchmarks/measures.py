"""Ways to put a figure on a case."""

import statistics
import subprocess
import sys
import time
import timeit

from . import models

_TURN_SECONDS = 0.12
_BATCH_SECONDS = 0.002


def seconds_per_call(call):
    """The median over a short turn. Quick calls are timed in batches."""
    timer, number = timeit.Timer(call), 1
    while timer.timeit(number) < _BATCH_SECONDS:  # this also wakes the threads and warms the caches
        number *= 4
    end, times = time.perf_counter() + _TURN_SECONDS, []
    while not times or time.perf_counter() < end:
        times.append(timer.timeit(number) / number)
    return statistics.median(times)


def seconds_in_new_process(code):
    """How long some code takes in a new interpreter, without the interpreter's own start."""
    script = f"import time; start = time.perf_counter(); {code}; print(time.perf_counter() - start)"
    return float(subprocess.check_output([sys.executable, "-c", script]))


def bytes_to_train(lib, architecture):
    """How far twenty steps raise a new process's peak resident memory, once training code has been loaded."""
    script = (
        "from benchmarks import libraries, measures, models;"
        f"print(measures._growth(libraries.LIBRARIES[{lib.name!r}]({lib.threads}), models.{architecture.__name__}))"
    )
    return int(subprocess.check_output([sys.executable, "-c", script], cwd=models.ROOT))


def _growth(lib, architecture):
    warm_up, _ = models.adam_step(lib, lambda nn: (nn.Linear(2, 10), (2,)))
    warm_up()
    before = _peak_bytes()
    step, _ = models.adam_step(lib, architecture)
    for _ in range(20):
        step()
    return _peak_bytes() - before


def _peak_bytes():
    # Linux only. `getrusage` will not do: a child starts with its parent's peak.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))
