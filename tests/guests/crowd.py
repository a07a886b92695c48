"""Many threads at once, from a cold start: they race to import, to plan, and to use the same tensors."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import singe as sg

from ..workout import workout


def products(x):
    """Large enough for the plugin's thread pool, and for it to pack `x` as a constant."""
    with sg.no_grad():
        return [(x[: 20 + rows] @ x).softmax(-1)[-1].tolist() for rows in range(12)]


def main(native, threads):
    sg.configure(native=native, threads=2 if native else 1)
    barrier = threading.Barrier(threads)

    def together(function, *arguments):
        def call(_):
            barrier.wait()
            return function(*arguments)

        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(call, range(threads)))

    yield together(lambda: workout(sg, sg.autograd.checkpoint))
    x = sg.randn((256, 256) if native else (32, 32))
    yield together(products, x)
    yield products(x.clone())
    sg.manual_seed(0)
    yield sorted(draw for draws in together(lambda: [sg.rand(2).tolist() for _ in range(20)]) for draw in draws)
    sg.manual_seed(0)
    yield sorted(sg.rand(2).tolist() for _ in range(20 * threads))
    yield sys._is_gil_enabled()
