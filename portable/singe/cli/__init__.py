"""The `singe` command: running one subcommand, and turning every way that it can end into an exit code."""

from __future__ import annotations

import io
import os
import signal
import sys
from collections.abc import Sequence

from ..core.compat import load
from .arguments import Exit, parse
from .output import Unsupported, complain, show


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, by default the process's own, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name need not fit the terminal's encoding
    # Leaving by an exception removes a half-written file, as it does for Ctrl-C.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(Exit.TERMINATED))
    debugging = False
    try:
        try:
            options = parse(argv)
            debugging = options.debug
            show(getattr(load("cli." + options.module), options.command)(options), options.json)
        finally:
            _flush()
    except BrokenPipeError:
        return Exit.CLOSED_PIPE
    except KeyboardInterrupt:
        complain("interrupted")
        return Exit.INTERRUPTED
    except Exception as error:
        if debugging:
            raise
        complain(_cause(error))
        return Exit.UNSUPPORTED if isinstance(error, Unsupported) else Exit.FAILED
    return Exit.DONE


def _flush() -> None:
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
        raise


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"out of memory: {error}".rstrip(": ")
    return str(error).removeprefix("load: ").removeprefix("save: ") or type(error).__name__
