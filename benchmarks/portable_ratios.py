"""What `benchmarks.portable` measures on each runtime. This file keeps to MicroPython's subset."""

import math
from array import array

import singe as sg
from singe.core.compat import MICROPYTHON, PYPY, operator
from singe.nn import functional as F

from .portable_cases import cpu_seconds

LEAST_SECONDS = 0.02
WARM_UP_TURNS = 10 if PYPY else 1  # the JIT takes a while to reach the outer loops
SCALE = 4 if MICROPYTHON else 1  # sizes are divided by this
COUNT = 65536 // SCALE

mul = operator("mul")


def best_times(calls, turns):
    """The calls take turns, so that all of them meet the same noise. The first turns only warm them up."""
    times = [[] for _ in calls]
    for _ in range(WARM_UP_TURNS + turns):
        for call, seen in zip(calls, times):
            start, count = cpu_seconds(), 0
            while not count or cpu_seconds() - start < LEAST_SECONDS:
                call()
                count += 1
            seen.append((cpu_seconds() - start) / count)
    return [min(seen[WARM_UP_TURNS:]) for seen in times]


def nested_loops(rows, matrix):
    result = [[0] * len(matrix[0]) for _ in rows]
    for i in range(len(rows)):
        for j in range(len(matrix[0])):
            for k in range(len(matrix)):
                result[i][j] += rows[i][k] * matrix[k][j]
    return result


def product(name, call, x, weight):
    """`call` does the work of x @ weight.T. The baselines get their operands ready, as lists."""
    rows, columns, matrix = x.tolist(), weight.tolist(), weight.T.tolist()
    yield name + " / `sum(map(mul))`", call, lambda: [[sum(map(mul, a, b)) for b in columns] for a in rows], 1
    yield name + " / nested loops", call, lambda: nested_loops(rows[:2], matrix), len(rows) / 2


def matmul(name, convert):
    x, weight = convert(sg.randn(16, 384 // SCALE)), convert(sg.randn(384 // SCALE, 384 // SCALE))
    return product(name, lambda: x @ weight.T, x, weight)


def convolution(channels):
    image, weight = sg.randn(1, channels, 6, 6), sg.randn(channels, channels, 3, 3)
    patches = F.unfold(image, 3, padding=1)[0].T
    return product(
        f"conv 3x3, {channels * SCALE} channels", lambda: F.conv2d(image, weight, padding=1), patches, weight.flatten(1)
    )


def cases():
    """Name, call, baseline, and how many baselines make up the call's work."""
    yield from matmul("matmul 16x384x384", lambda x: x)
    yield from matmul("matmul of small integers", lambda x: (x * 30).astype(sg.int32))
    yield from convolution(64 // SCALE)
    yield from convolution(128 // SCALE)
    x, y = sg.randn(COUNT), sg.randn(COUNT)
    a, b, square = array("f", x.tolist()), array("f", y.tolist()), x.reshape(-1, 256)
    yield "add / comprehension", lambda: x + y, lambda: [p + q for p, q in zip(a, b)], 1
    yield "times a number / comprehension", lambda: x * 1.5, lambda: [p * 1.5 for p in a], 1
    yield "exp / comprehension", lambda: x.exp(), lambda: [math.exp(p) for p in a], 1
    yield "relu / comprehension", lambda: x.relu(), lambda: [0.0 if p < 0 else p for p in a], 1
    yield "sum / `sum`", lambda: x.sum(), lambda: sum(a), 1
    yield "max / `max`", lambda: x.max(), lambda: max(a), 1
    yield (
        "row sums / comprehension",
        lambda: square.sum(1),
        lambda: [sum(a[n : n + 256]) for n in range(0, COUNT, 256)],
        1,
    )


def main(turns):
    sg.manual_seed(0)
    for name, call, baseline, share in cases():
        ours, theirs = best_times([call, baseline], turns)
        yield name, theirs * share / ours
