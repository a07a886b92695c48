"""`singe convert`."""

from __future__ import annotations

import os
from argparse import Namespace
from fnmatch import fnmatchcase

from ..core.compat import load
from ..core.dtypes import DType, dtype_named
from ..core.tensor import Tensor, plain
from ..ops.elementwise import isfinite, isinf
from ..profiling.tables import bytes_text
from .files import check_not_among, check_writable, listed, output_suffix, read_weights, write_tensors
from .output import Progress, Report, counted, printable


def convert(options: Namespace) -> Report:
    path, bits = options.output, options.quantize
    is_safetensors = output_suffix(path) == ".safetensors"
    check_writable(path, [options.source], options.force)
    if bits and not is_safetensors:
        raise ValueError(f"{path}: only a .safetensors file can hold quantized tensors")
    with Progress() as progress:
        progress.doing = f"reading {options.source}"
        kind, tensors, metadata, left_out, external_files = read_weights(options.source, options.key)
        check_not_among(path, external_files)
        floats = [name for name in _not_kept(tensors, options.keep) if tensors[name].is_floating_point()]
        chosen = _weights_among(floats, tensors, kind) if bits else {}
        if bits and not chosen:
            raise ValueError(f"{options.source} has no float matrices or filters to quantize")
        for done, name in enumerate(floats):
            progress.doing = f"converting {done + 1}/{len(floats)}: {name}"
            if options.dtype:
                tensors[name] = _cast(name, tensors[name], dtype_named(options.dtype))
            if name in chosen:
                tensors[name] = _quantized(name, tensors[name], bits)
        progress.doing = f"writing {path}"
        write_tensors(path, tensors, metadata if is_safetensors else None)
    left_out += [] if is_safetensors else [f"metadata {key}" for key in metadata]
    nbytes = os.path.getsize(path)
    summary = f"Wrote {printable(path)}: {bytes_text(nbytes)}, {counted(len(tensors), 'tensor')}"
    summary += f", {len(chosen)} of them in {bits} bits." if bits else "."
    facts = {"output": path, "bytes": nbytes, "tensors": len(tensors), "quantized": list(chosen), "left_out": left_out}
    return Report(facts, [summary + (f"\nLeft out, as not tensors: {listed(left_out)}." if left_out else "")])


def _not_kept(tensors: dict[str, Tensor], patterns: list[str]) -> list[str]:
    kept = set()
    for pattern in patterns:
        matches = {name for name in tensors if name == pattern or fnmatchcase(name, pattern)}
        if not matches:
            raise ValueError(f"--keep {pattern!r} matches none of the tensors, which are {listed(tensors)}")
        kept |= matches
    return [name for name in tensors if name not in kept]


def _weights_among(floats: list[str], tensors: dict[str, Tensor], kind: str) -> dict[str, None]:
    """Where names follow PyTorch's, they tell weights from masks and tables, as they do for `nn.quantize`.

    Exporting to ONNX renames many weights, so there names tell nothing.
    """
    by_name = kind != "onnx" and any("weight" in name and x.ndim > 1 for name, x in tensors.items())
    return dict.fromkeys(name for name in floats if tensors[name].ndim > 1 and ("weight" in name or not by_name))


def _cast(name: str, x: Tensor, dtype: DType) -> Tensor:
    x = plain(x)
    result = x.astype(dtype, copy=False)
    if dtype.itemsize <= x.dtype.itemsize and result is not x and (isinf(result) & isfinite(x)).any():
        raise ValueError(f"tensor {name!r} has values too large for {dtype}; --keep leaves a tensor as it is")
    return result


def _quantized(name: str, x: Tensor, bits: int) -> Tensor:
    try:
        packed: Tensor = load("nn.quantizing").quantized_weight(x, bits)
    except ValueError as error:
        raise ValueError(f"tensor {name!r}: {error}; --keep leaves a tensor as it is") from error
    return packed
