"""`singe run` and `singe bench`."""

from __future__ import annotations

import math
import time
from argparse import Namespace
from array import array
from collections.abc import Callable
from typing import Any

from ..autograd.switch import no_grad
from ..core.compat import load
from ..core.tensor import Tensor
from ..profiling.tables import seconds_text
from ..settings import configure, features
from .feeds import made_up, name_and_path, read_feeds
from .files import check_not_among, check_writable, listed, output_suffix, read_model, write_tensors
from .output import Progress, Report, Unsupported, counted, printable, shape_text, table

_VALUES_SHOWN = 8
_MAX_RUNS = 1_000_000  # that `--seconds` makes, since every time is kept


def _prepare(options: Namespace, output: str | None, progress: Progress) -> Any:
    """Check the output's path, set the features and load the model."""
    if output is not None:
        check_writable(output, [options.model, *[name_and_path(word)[1] for word in options.inputs]], options.force)
    configure(native=False if options.portable else None, threads=options.threads)
    progress.doing = f"loading {options.model}"
    model = read_model(options.model)
    if output is not None:
        check_not_among(output, model.external_files)
    if model.unsupported:
        raise Unsupported(f"{options.model} has operators that are not supported: {', '.join(model.unsupported)}")
    return model


def _entry(name: str, x: Tensor) -> dict[str, Any]:
    return {"name": name, "dtype": x.dtype.name, "shape": x.shape}


def run(options: Namespace) -> Report:
    path = options.output
    holds_one = path is not None and output_suffix(path) == ".npy"
    with Progress() as progress, no_grad():
        model = _prepare(options, path, progress)
        names = [value.name for value in model.outputs]
        if not set(options.only or ()) <= set(names):
            raise ValueError(f"--only: the model's outputs are {listed(names)}, not {listed(options.only)}")
        if holds_one and len(options.only or names) > 1:
            raise ValueError(f"{path}: a .npy file holds one output; use .npz, or --only with one of {listed(names)}")
        feeds = read_feeds(model, options.inputs)
        progress.doing = f"running {options.model}"
        outputs = _tensors_in(model.run(feeds, options.only))
        if path is not None:
            progress.doing = f"writing {path}"
            write_tensors(path, outputs)
    whole = options.json and path is None
    entries = [_entry(name, x) | ({"values": x.tolist()} if whole else {}) for name, x in outputs.items()]
    rows = [(name, x.dtype, shape_text(x.shape), _first_values(x)) for name, x in outputs.items()]
    text = table([("output", "dtype", "shape", "values"), *rows])
    return Report({"outputs": entries, "output": path}, [text, f"Wrote {printable(path)}." if path else ""])


def _tensors_in(outputs: dict[str, Any]) -> dict[str, Tensor]:
    """A sequence gives a tensor for each element, and an empty optional gives none."""
    tensors = {name: x for name, x in outputs.items() if isinstance(x, Tensor)}
    for name, sequence in outputs.items():
        for place, x in enumerate(sequence if isinstance(sequence, list) else ()):
            if tensors.setdefault(f"{name}.{place}", x) is not x:
                raise ValueError(f"two outputs would have the name '{name}.{place}'; choose one with --only")
    return tensors


def _first_values(x: Tensor) -> str:
    values = x.reshape(x.size)[:_VALUES_SHOWN].tolist()
    words = [str(value) if isinstance(value, int) else f"{value:.6g}" for value in values]
    return " ".join(words + ["..."] * (x.size > _VALUES_SHOWN))


def bench(options: Namespace) -> Report:
    with Progress() as progress, no_grad():
        start = time.perf_counter()
        model = _prepare(options, options.trace, progress)
        seconds = {"load": time.perf_counter() - start}
        given = read_feeds(model, options.inputs)
        feeds = given | made_up(model, given, dict(options.dim), dict(options.shape))
        progress.doing = "warming up"
        seconds["first run"] = _timed(lambda: model.run(feeds))
        model.run(feeds)  # weights are packed when they are met again
        times = sorted(_times(lambda: model.run(feeds), options, progress))
        progress.doing = "profiling"
        ops = _profiled(lambda: model.run(feeds), options) if options.profile or options.trace else Report({}, [])
    for name, share in ("fastest", 0), ("median", 0.5), ("p90", 0.9), ("slowest", 1):
        seconds[name] = times[max(math.ceil(share * len(times)) - 1, 0)]
    using = features()
    backend = load("profiling.recording").cpu_backend_name()
    inputs = [_entry(name, x) | {"made_up": name not in given} for name, x in feeds.items()]
    facts = {"model": options.model, "backend": backend, "threads": using.threads, "inputs": inputs, "runs": len(times)}
    facts["seconds"] = {name.replace(" ", "_"): value for name, value in seconds.items()}
    rows = [("input", name, x.dtype, shape_text(x.shape), "made up" * (name not in given)) for name, x in feeds.items()]
    timings = table([(name, seconds_text(value)) for name, value in seconds.items()], words=1)
    heading = f"{counted(len(times), 'run')} on {backend}, {counted(using.threads, 'thread')}"
    return Report(facts | ops.facts, [table(rows), f"{heading}\n{timings}", *ops.paragraphs])


def _timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _times(call: Callable[[], object], options: Namespace, progress: Progress) -> array[float]:
    times, deadline = array("d"), time.perf_counter() + (math.inf if options.runs else options.seconds)
    while not times or (len(times) < (options.runs or _MAX_RUNS) and time.perf_counter() < deadline):
        progress.doing = f"timing run {len(times) + 1}" + (f"/{options.runs}" if options.runs else "")
        times.append(_timed(call))
    return times


def _profiled(call: Callable[[], object], options: Namespace) -> Report:
    for _ in range(2):  # under a profile ops are planned afresh, which the first run pays for
        with load("profiling").profile() as profile:
            call()
    if options.trace:
        profile.chrome_trace(options.trace)
    facts = {"ops": [record.as_dict() for record in profile.totals()]}
    return Report(facts, [profile.table()]) if options.profile else Report({}, [f"Wrote {printable(options.trace)}."])
