"""All that the command prints: results on stdout, and errors and progress on stderr."""

from __future__ import annotations

import contextlib
import json
import math
import os
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..profiling.tables import tabulated

_TICK_SECONDS = 0.25


class Unsupported(Exception):
    """A model needs operators that singe lacks."""


class Report(NamedTuple):
    """A command's result: `facts` for programs, and `paragraphs` of printable text for people."""

    facts: dict[str, Any]
    paragraphs: list[str]


def printable(text: object) -> str:
    """Text from a file or a path, with escapes for whatever a terminal would act on or hide."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def table(rows: Iterable[Sequence[object]], words: int = 99) -> str:
    return tabulated([list(map(printable, row)) for row in rows], words)


def shape_text(shape: Sequence[object] | None) -> str:
    return "any shape" if shape is None else f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def show(report: Report, as_json: bool) -> None:
    print(json.dumps(_strict(report.facts)) if as_json else "\n\n".join(filter(None, report.paragraphs)))


def _strict(value: Any) -> Any:
    """JSON has neither complex numbers nor NaN and the infinities."""
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, complex):
        value = [value.real, value.imag]
    if isinstance(value, (list, tuple)):
        return list(map(_strict, value))
    return {key: _strict(item) for key, item in value.items()} if isinstance(value, dict) else value


def complain(message: str) -> None:
    with contextlib.suppress(OSError):
        if sys.stderr:
            print("singe:", printable(message), file=sys.stderr)


class Progress:
    """A line on a terminal that says what is going on. It appears only once the work has taken a while."""

    def __init__(self) -> None:
        self.doing = ""
        self._ended = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)

    def __enter__(self) -> Progress:
        if sys.stderr and sys.stderr.isatty():
            self._painter.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        if self._painter.is_alive():
            self._painter.join()

    def _paint(self) -> None:
        start, shown = time.monotonic(), 0
        with contextlib.suppress(OSError):  # the terminal has gone
            while not self._ended.wait(_TICK_SECONDS):
                room = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
                line = f"[{time.monotonic() - start:.0f} s] {printable(self.doing)}"[:room].ljust(shown)
                print("\r" + line, end="", file=sys.stderr, flush=True)
                shown = len(line)
            if shown:
                print("\r" + " " * shown, end="\r", file=sys.stderr, flush=True)
