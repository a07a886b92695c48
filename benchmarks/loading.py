"""Loading and saving beside each format's own library, and the time to refuse a file: `python -m benchmarks.loading`.

Each figure comes from a process of its own, on a warm page cache. Memory is the rise of the peak, which only
Linux tells. A load includes a look at every page, so that mapping a file earns nothing by putting work off.
singe syncs what it saves, so the peer is timed both with a sync and without.
"""

import argparse
import importlib
import math
import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

import singe as sg
from fuzz import oversized

from . import onnx_loading
from .onnx_client import peak_bytes

REPEATS = 3
# How many tensors, and the elements of each.
SIZES = [(300, 1 << 18), (300, 1024), (3_000, 1024), (30_000, 1024), (1, 1 << 26)]


class Format(NamedTuple):
    """`save(arrays, path)` and `load(path)` are the peer's. Both sides' loads give a dict of arrays or tensors."""

    suffix: str
    save: Callable
    load: Callable
    our_load: Callable = sg.load
    our_save: Callable | None = sg.save
    most_tensors: float = math.inf


def _torch_save(arrays, path):
    torch = importlib.import_module("torch")
    torch.save({name: torch.from_numpy(values) for name, values in arrays.items()}, path)


FORMATS = {
    "safetensors": Format(
        ".safetensors",
        lambda arrays, path: importlib.import_module("safetensors.numpy").save_file(arrays, path),
        lambda path: importlib.import_module("safetensors.numpy").load_file(path),
    ),
    "npy": Format(
        ".npy",
        lambda arrays, path: np.save(path, *arrays.values()),
        lambda path: {"": np.load(path)},
        lambda path: {"": sg.load(path)},
        lambda tensors, path: sg.save(*tensors.values(), path),
        most_tensors=1,
    ),
    "npz": Format(".npz", lambda arrays, path: np.savez(path, **arrays), lambda path: dict(np.load(path))),
    "pt": Format(".pt", _torch_save, lambda path: importlib.import_module("torch").load(path), our_save=None),
    "onnx": Format(".onnx", onnx_loading.save, onnx_loading.load, onnx_loading.our_load, our_save=None),
}
# By name: what makes a file past a limit, and what loads it.
REFUSALS = {name: (make, sg.load) for name, (make, _) in oversized.FILES.items()} | onnx_loading.REFUSALS


def _arrays(count, size):
    return {f"model.layers.{index}.weight": np.full((size // 32, 32), index, np.float32) for index in range(count)}


def _touched(tensors):
    for x in tensors.values():
        if x.nbytes > 1 << 16:  # a smaller one shares its pages' faults with its neighbours
            np.asarray(x).reshape(-1)[::1024].sum()


def _synced(path):
    with open(path, "rb") as file:
        os.fsync(file.fileno())


def _job(kind, task, count, size):
    """A function of a path."""
    if task.endswith("load"):
        return lambda path: _touched((kind.our_load if task == "our load" else kind.load)(path))
    arrays = _arrays(count, size)
    if task == "our save":
        tensors = {name: sg.asarray(values) for name, values in arrays.items()}
        return lambda path: kind.our_save(tensors, path)
    return lambda path: (kind.save(arrays, path), task == "synced save" and _synced(path))


def _measure(name, task, count, size, path):
    """Milliseconds, and megabytes."""
    kind, small = FORMATS[name], path.with_stem("small")
    _job(kind, task, 1, 32)(small)  # pays for the imports
    job, times = _job(kind, task, count, size), []
    Path("/proc/self/clear_refs").write_text("5")  # lowers the peak to the present
    before = peak_bytes()
    for _ in range(REPEATS):
        if task.endswith("save"):
            path.unlink(missing_ok=True)
        start = time.perf_counter()
        job(path)
        times.append(time.perf_counter() - start)
    return min(times) * 1e3, (peak_bytes() - before) / 1e6


def _refuse(name, path):
    resource.setrlimit(resource.RLIMIT_AS, (oversized.CAP_BYTES, oversized.CAP_BYTES))
    start = time.perf_counter()
    try:
        REFUSALS[name][1](path)
    except (ValueError, MemoryError) as error:
        return (time.perf_counter() - start) * 1e3, type(error).__name__
    return None, "loaded"


def _apart(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def transfers(names, sizes, folder):
    for name in names:
        kind = FORMATS[name]
        path = folder / f"tensors{kind.suffix}"
        kind.save(_arrays(1, 32), path.with_stem("small"))
        for count, size in (each for each in sizes if each[0] <= kind.most_tensors):
            kind.save(_arrays(count, size), path)
            for action in ("load", "save") if kind.our_save else ("load",):
                tasks = [f"our {action}", action, *(["synced save"] if action == "save" else [])]
                ours, theirs, *synced = (_apart(_measure, name, task, count, size, path) for task in tasks)
                times = ours[0], theirs[0], synced[0][0] if synced else None, ours[0] / (synced or [theirs])[0][0]
                yield name, action, count, count * size * 4 / 1e6, *times, ours[1], theirs[1]


def refusals(folder):
    for name, (make, _) in REFUSALS.items():
        nbytes = (folder / "refused").write_bytes(make())
        yield name, nbytes / 1e6, *_apart(_refuse, name, folder / "refused")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(FORMATS)} and refusals; by default all")
    parts = parser.parse_args().parts or [*FORMATS, "refusals"]
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each of its threads reserves address space
    with tempfile.TemporaryDirectory() as folder:
        rows = transfers([part for part in parts if part != "refusals"], SIZES, Path(folder))
        headers = ["format", "", "tensors", "MB", "singe ms", "peer ms", "synced ms", "ratio", "singe MB", "peer MB"]
        print(tabulate(rows, headers, "github", floatfmt=".2f"))
        if "refusals" in parts:
            print("\n" + tabulate(refusals(Path(folder)), ["file", "MB", "ms", "outcome"], "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
