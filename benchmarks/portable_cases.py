"""What `benchmarks.runtimes` measures. This file runs on every runtime, so it keeps to MicroPython's subset.

It yields often because MicroPython on WebAssembly collects garbage only then. A yield of None means nothing.
"""

import gc
import sys
import time

WARM_UP_SECONDS = 1.0  # for the JITs
TURN_SECONDS = 0.15
TURNS = 3


def cpu_seconds():
    if sys.platform in ("emscripten", "webassembly"):
        usage = __import__("js").process.cpuUsage()
        return (usage.user + usage.system) / 1e6
    return (getattr(time, "process_time", None) or time.clock)()


def add(sg):
    x = sg.randn(10_000)
    return lambda: x + x


def matmul(sg):
    x, weight = sg.randn((64, 64)), sg.randn((64, 64))
    return lambda: x @ weight


def convnet(sg):
    nn, image = sg.nn, sg.randn((1, 1, 8, 8))
    layers = nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(128, 10)
    model = nn.Sequential(*layers)
    return sg.no_grad(lambda: model(image))


def training_step(sg):
    nn, x, labels = sg.nn, sg.randn((16, 64)), sg.arange(16) % 10
    model = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))
    optimizer = sg.optim.SGD(model.parameters(), lr=0.01)

    def step():
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()

    return step


CASES = [("Add 10,000", add), ("Matmul 64³", matmul), ("Convnet", convnet), ("Training step", training_step)]


def seconds(make, scale):
    call, best = make(__import__("singe")), float("inf")
    for length in [WARM_UP_SECONDS] + [TURN_SECONDS] * TURNS:
        start, calls = cpu_seconds(), 0
        while not calls or cpu_seconds() - start < length * scale:
            call()
            calls += 1
            yield None
        best = min(best, (cpu_seconds() - start) / calls)
    yield best


def live_bytes():
    if hasattr(gc, "mem_alloc"):
        return gc.mem_alloc()
    if sys.implementation.name == "pypy":
        return gc.get_stats()._s.total_arena_memory + gc.get_stats()._s.total_rawmalloced_memory
    tracemalloc = __import__("tracemalloc")
    tracemalloc.start()
    return tracemalloc.get_traced_memory()[0]


def heap():
    """What stays on the heap after one training step: singe's code and plans, and the model."""
    gc.collect()
    yield None
    before = live_bytes()
    step = training_step(__import__("singe"))
    step()
    gc.collect()
    yield None
    yield live_bytes() - before


def main(scale):
    """The seconds that each case takes, measured for `scale` times the usual length; with None, the heap."""
    for measurement in [heap()] if scale is None else [seconds(make, scale) for _, make in CASES]:
        yield from measurement
