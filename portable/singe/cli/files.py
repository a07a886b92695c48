"""The files that the command reads and writes."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..core.compat import load
from ..core.tensor import Tensor
from ..formats import choice
from ..formats.decoding import Malformed, Reader
from ..formats.saving import save

_MAX_ENTRIES = 1_000_000  # a small pickle can name one container any number of times
_MAX_NAME_CHARACTERS = 100_000_000  # of all entries together, each of which repeats the names of its containers


class Weights(NamedTuple):
    format: str
    tensors: dict[str, Tensor]
    metadata: dict[str, str]
    others: list[str]  # the names of a checkpoint's entries that are not tensors
    external_files: list[str]


def format_of(path: str) -> str:
    """Told by content where possible. ONNX has no magic number, but its first field is always number 1."""
    start = b""
    if os.path.isfile(path):  # what is read from a pipe cannot be read again
        with open(path, "rb") as file:
            start = file.read(16)
    kind = choice.format_of(start)
    if kind == "zip":
        with contextlib.suppress(Malformed), open(path, "rb") as file:
            archive = load("formats.archives").Archive(Reader(file, os.path.getsize(path)))
            return "npz" if archive.checkpoint_folder() is None else "pytorch"
    return kind or ("onnx" if start[:1] == b"\x08" or path.lower().endswith(".onnx") else "unknown")


def read_model(path: str) -> Any:
    kind = format_of(path)
    if kind not in ("onnx", "unknown"):
        raise ValueError(f"{path} is a {kind} file, which holds tensors but no model to run; give an ONNX file")
    return load("onnx").load(path, check=False)


def read_weights(path: str, key: str | None = None) -> Weights:
    """A file's tensors, named by their dotted path within any containers, or within the one that `key` names."""
    kind = format_of(path)
    model = read_model(path) if kind == "onnx" else None
    content: Any
    if kind == "safetensors":
        content, metadata = choice.load_contents("load", path)
    else:
        content, metadata = choice.load(path) if model is None else model.initializers, {}
    if isinstance(content, Tensor):
        kind, content = "npy" if kind == "unknown" else kind, {Path(path).stem: content}
    prefix = "" if key is None else key + "."
    tensors, others, characters = {}, [], 0
    for count, (name, value) in enumerate(_entries(content, "")):
        if count == _MAX_ENTRIES:
            raise ValueError(f"{path} has more than {_MAX_ENTRIES:,} entries")
        characters += len(name)
        if characters > _MAX_NAME_CHARACTERS:
            raise ValueError(f"{path} has names of more than {_MAX_NAME_CHARACTERS:,} characters in all")
        if name.startswith(prefix) and not isinstance(value, (dict, list, tuple)):
            name = name.removeprefix(prefix)
            if not isinstance(value, Tensor):
                others.append(name)
            elif name in tensors:
                raise ValueError(f"{path}: two entries have the name {name!r}")
            else:
                tensors[name] = value
    if prefix and not tensors:
        known = dict.fromkeys(name.split(".")[0] for name, _ in _entries(content, ""))
        raise ValueError(f"{path} has no tensors within {key!r}; its entries are {listed(known)}")
    return Weights(kind, tensors, metadata, others, [] if model is None else model.external_files)


def _entries(container: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    if isinstance(container, (dict, list, tuple)):
        for key, value in container.items() if isinstance(container, dict) else enumerate(container):
            yield f"{prefix}{key}", value
            yield from _entries(value, f"{prefix}{key}.")


def listed(names: Iterable[str], most: int = 12) -> str:
    quoted = list(map(repr, names))
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if quoted[most:] else "") or "none"


def check_writable(path: str, sources: Iterable[str], force: bool) -> None:
    """Refuse, before any work is done, an output that would cost the user a file."""
    if os.path.isdir(path):
        raise OSError(errno.EISDIR, "this is a folder; give the path of a file", path)
    if not os.path.isdir(os.path.dirname(os.path.realpath(path))):
        raise OSError(errno.ENOENT, "there is no such folder to write in", path)
    check_not_among(path, sources)
    if os.path.isfile(path) and not force:
        raise ValueError(f"{path} exists; pass --force to replace it")


def check_not_among(path: str, sources: Iterable[str]) -> None:
    if os.path.isfile(path) and any(os.path.exists(source) and os.path.samefile(path, source) for source in sources):
        raise ValueError(f"{path} is an input of this command; write to another file")


def output_suffix(path: str) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".safetensors", ".npz", ".npy"):
        raise ValueError(f"{path}: the output's name must end in .safetensors, .npz or .npy, to tell its format")
    return suffix


def write_tensors(path: str, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    if output_suffix(path) != ".npy":
        save(tensors, path, metadata)
    elif len(tensors) == 1:
        save(next(iter(tensors.values())), path)
    else:
        raise ValueError(f"{path}: a .npy file holds one tensor, not {len(tensors)}; use .npz or .safetensors")
