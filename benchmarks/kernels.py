"""The kernels of examples/custom_kernel.py on the CPU, beside singe's own and Numba's.

pip install --group bench
python -m benchmarks.kernels [--threads N]
"""

import argparse
import math
import os
import tempfile
import time
from functools import partial

import numba
import numpy as np
from tabulate import tabulate

import singe as sg
from examples import custom_kernel
from singe.nn import functional as F

from .measures import cores, seconds_per_call

_ROUNDS, _TURN_SECONDS = 3, 0.03


@numba.njit(parallel=True, fastmath=True)
def numba_gelu(x):
    out = np.empty_like(x)
    for i in numba.prange(x.size):
        out[i] = np.float32(0.5) * x[i] * (np.float32(1) + math.erf(x[i] * np.float32(math.sqrt(0.5))))
    return out


@numba.njit(parallel=True, fastmath=True)
def numba_softmax(x):
    out = np.empty_like(x)
    for row in numba.prange(x.shape[0]):
        peak, total = x[row].max(), np.float32(0)
        for j in range(x.shape[1]):
            out[row, j] = math.exp(x[row, j] - peak)
            total += out[row, j]
        for j in range(x.shape[1]):
            out[row, j] /= total
    return out


CASES = {
    "gelu": (custom_kernel.gelu, F.gelu, numba_gelu, [(16,), (1 << 16,), (1 << 20,), (1 << 24,)]),
    "softmax": (custom_kernel.softmax, partial(sg.softmax, axis=1), numba_softmax, [(1, 16), (512, 128), (4096, 1000)]),
}


def seconds_of_first_call(function, x):
    start = time.perf_counter()
    function(x)
    return time.perf_counter() - start


def rows_of(name, ours, own, theirs, shapes):
    x = sg.randn(*shapes[0])
    first = [seconds_of_first_call(ours, x), None, seconds_of_first_call(theirs, x.numpy())]
    yield [name, "first call", *[each and each * 1e6 for each in first], None, first[2] / first[0]]
    for shape in shapes:
        x = sg.randn(*shape)
        calls = [partial(ours, x), partial(own, x), partial(theirs, x.clone().numpy())]
        np.testing.assert_allclose(calls[0]().numpy(), calls[2](), atol=1e-5)
        rounds = [[seconds_per_call(call, _TURN_SECONDS) for call in calls] for _ in range(_ROUNDS)]
        best = [min(times) * 1e6 for times in zip(*rounds)]
        yield [name, shape, *best, best[0] / best[1], best[2] / best[0]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=cores())
    threads = parser.parse_args().threads
    sg.configure(native=True, threads=threads)
    numba.set_num_threads(threads)
    with tempfile.TemporaryDirectory() as os.environ["SINGE_CACHE"]:  # so that a first call does compile
        rows = [row for name, case in CASES.items() for row in rows_of(name, *case)]
    headers = ["", "shape", "kernel (µs)", "singe's own (µs)", "Numba (µs)", "time over own", "speed over Numba"]
    print(tabulate(rows, headers, floatfmt=",.2f"))


if __name__ == "__main__":
    main()
