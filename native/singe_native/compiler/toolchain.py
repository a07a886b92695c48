"""The system's C compiler: from a kernel's source to a loaded library."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from .binaries import cached

_PACKAGE = Path(__file__).parent.parent
_HEADERS = _PACKAGE / "csrc" if (_PACKAGE / "csrc").is_dir() else _PACKAGE.parent / "csrc"  # in a wheel, or a checkout

# As for the plugin's own kernels, none of these changes a result.
_FLAGS = """-std=gnu11 -O2 -ftree-vectorize -shared -fPIC -pipe -w -fwrapv -fno-strict-aliasing -fno-math-errno
    -fno-trapping-math -ffp-contract=off"""
_FLAGS_FOR = {
    "avx2": "-mavx2 -mfma",
    "avx512": "-mavx2 -mfma -mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512",
}
_WINDOWS_FLAGS = " -Wa,-muse-unaligned-vector-move"  # there gcc cannot align its stack for wide vectors
_ADVICE = {"darwin": "run `xcode-select --install`", "win32": "install MinGW-w64's gcc"}


def _compiler() -> list[str]:
    name, *options = shlex.split(os.environ.get("CC", ""), posix=os.name == "posix") or [
        "gcc" if os.name == "nt" else "cc"
    ]
    path = shutil.which(name)
    if path is None:
        advice = _ADVICE.get(sys.platform, "install gcc or clang, as with `apt install gcc`")
        raise RuntimeError(
            f"a kernel on the CPU needs a C compiler, and {name!r} was not found: {advice}, or name one in CC. "
            "`kernel.using(interpret=True)` runs without one, slowly"
        )
    return [path, *options]


@cache
def _headers() -> str:
    return "".join(path.read_text("utf-8") for path in sorted(_HEADERS.rglob("*.h")))


@contextmanager
def _library_path() -> Iterator[Path]:
    folder = tempfile.mkdtemp(prefix="singe-")
    try:
        yield Path(folder, "kernel.dll" if os.name == "nt" else "kernel.so")
    finally:
        shutil.rmtree(folder, ignore_errors=True)  # Windows keeps a library that is loaded


def library(source: str, isa: str) -> Any:
    """It stays loaded for as long as the result lives."""
    flags = f"{_FLAGS} {_FLAGS_FOR.get(isa, '')} -DSG_{isa.upper()}" + (_WINDOWS_FLAGS if os.name == "nt" else "")
    command = [*_compiler(), *flags.split()]

    def build() -> bytes:
        with _library_path() as path:
            arguments = [*command, f"-I{_HEADERS}", "-x", "c", "-", "-o", str(path), "-lm"]
            done = subprocess.run(arguments, input=source, capture_output=True, encoding="utf-8", errors="replace")
            if done.returncode:
                raise RuntimeError(f"{command[0]} could not compile a kernel:\n{done.stderr[:4000]}")
            return path.read_bytes()

    program = os.stat(command[0])
    binary = cached(repr((command, program.st_size, program.st_mtime_ns)) + _headers(), source, build)
    with _library_path() as path:
        path.write_bytes(binary)
        # What `FFI.dlopen` calls, without the parser that takes longer to import than a cached kernel to load.
        return import_module("_cffi_backend").load_library(str(path))
