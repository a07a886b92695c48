"""`singe info` and `singe inspect`."""

from __future__ import annotations

import platform
from argparse import Namespace
from typing import Any

from .. import __version__
from ..core.backend import device_of
from ..core.compat import RUNTIME, load
from ..core.tensor import Tensor
from ..exchange.raw import is_quantized
from ..profiling.tables import bytes_text
from ..settings import features
from ..tuning.folder import cache_folder, cache_root
from ..tuning.tuner import cpu_model
from .files import format_of, read_model, read_weights
from .output import Progress, Report, counted, shape_text, table


def info(options: Namespace) -> Report:
    using, cache = features(), cache_folder()
    facts: dict[str, Any] = {
        "version": __version__,
        "python": f"{RUNTIME} {platform.python_version()}",
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": cpu_model(),
        **{name: getattr(using, name) for name in ("native", "simd", "threads", "blas")},
        "cache": cache and str(cache),
    }
    why = dict(using.why)
    for name in ("cuda", "hip", "wgpu") if options.gpus else ():
        try:
            facts[name] = bool(device_of("info", name))
        except RuntimeError as error:
            facts[name], why[name] = False, str(error)
    if cache is None:
        why["cache"] = f"{cache_root()} cannot be made, or other users can write to it"
    words = {name: "on" if value is True else value or "off" for name, value in facts.items()}
    rows = [(name, f"{word} ({why[name]})" if name in why else word) for name, word in words.items()]
    return Report(facts | {"why": why}, [table(rows)])


def inspect(options: Namespace) -> Report:
    with Progress() as progress:
        progress.doing = f"reading {options.file}"
        return (_model if format_of(options.file) == "onnx" else _weights)(options.file)


def _weights(path: str) -> Report:
    weights = read_weights(path)
    tensors = _tensors(weights.tensors)
    facts = {"file": path, "format": weights.format, "metadata": weights.metadata, "others": weights.others}
    heading = [("format", weights.format), *[(f"metadata {key}", text) for key, text in weights.metadata.items()]]
    if weights.others:
        heading.append(("not tensors", ", ".join(weights.others)))
    return Report(facts | tensors.facts, [table(heading), *tensors.paragraphs])


def _model(path: str) -> Report:
    model = read_model(path)
    tensors = _tensors(model.initializers)
    facts = {"file": path, "format": "onnx", "producer": model.producer, "opsets": model.opsets}
    ends = []
    for side in ("input", "output"):
        values = getattr(model, side + "s")
        facts[side + "s"] = [{"name": x.name, "dtype": str(x.dtype or x.type), "shape": x.shape} for x in values]
        ends += [(side, x["name"], x["dtype"], shape_text(x["shape"])) for x in facts[side + "s"]]
    facts |= {"operators": model.operators, "unsupported": model.unsupported}
    opsets = ", ".join(f"{domain or 'ai.onnx'} {version}" for domain, version in model.opsets.items())
    heading = [("format", "onnx"), ("producer", model.producer or "unknown"), ("opsets", opsets)]
    operators = table([("operator", "count"), *sorted(model.operators.items())], words=1)
    verdict = table(("unsupported", name) for name in model.unsupported) or "All operators are supported."
    return Report(facts | tensors.facts, [table(heading), *tensors.paragraphs, operators, table(ends), verdict])


def described(name: str, x: Tensor) -> dict[str, Any]:
    """A tensor's facts. `bits` is None unless it is quantized."""
    parts, description = load("quantization").to_parts(x) if is_quantized(x) else ({name: x}, {"bits": None})
    nbytes = sum(part.layout.nbytes for part in parts.values())
    return {"name": name, "dtype": x.dtype.name, "shape": x.shape, "bits": description["bits"], "bytes": nbytes}


def _tensors(tensors: dict[str, Tensor]) -> Report:
    entries = [described(name, x) for name, x in tensors.items()]
    elements, nbytes = sum(x.size for x in tensors.values()), sum(entry["bytes"] for entry in entries)
    rows = [("tensor", "dtype", "shape", "size")]
    for entry in entries:
        dtype = f"{entry['dtype']} in {entry['bits']} bits" if entry["bits"] else entry["dtype"]
        rows.append((entry["name"], dtype, shape_text(entry["shape"]), bytes_text(entry["bytes"])))
    total = f"{counted(len(entries), 'tensor')}, {counted(elements, 'element')}, {bytes_text(nbytes)}"
    text = f"{table(rows, words=3)}\n{total}" if entries else total
    return Report({"tensors": entries, "elements": elements, "bytes": nbytes}, [text])
