"""Timing candidates against one another, and remembering the winner for this machine."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import math
import platform
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from .. import __version__
from ..core.cache import remember
from ..core.compat import load
from ..settings import features
from .folder import cache_folder, store

Candidate = TypeVar("Candidate")
Entry = tuple[str, float]  # a winner as JSON, and the greatest budget that would not have measured more

_MAX_WINNERS = 4096
_MAX_ENTRY_BYTES = 1 << 20
_ROUNDS = 25
_NOISE, _NOISE_OF_ONE_RUN = 0.03, 0.3  # the lead that a challenger needs, as a share of the default's time
_HOPELESS = 1.5  # times the leader's time


class Unfit(Exception):
    """Raised by `measure` or `check` for a candidate that cannot run here, which is then passed over."""


class WrongCandidate(AssertionError):
    """A candidate's result is not the reference's."""


class Tuner:
    """Picks the quickest of several candidates, once for each key on each `machine` and `version`.

    Keys and candidates are JSON values. `budget_seconds` limits each search; a run that has begun is finished.
    """

    def __init__(self, machine: str | None = None, version: str = __version__, budget_seconds: float = 1.0) -> None:
        if not budget_seconds >= 0:
            raise ValueError(f"Tuner: budget_seconds must be zero or more, not {budget_seconds}")
        self.machine = machine or cpu_name()
        self.version = version
        self.budget_seconds = budget_seconds
        self._entries: dict[str, Entry] = {}

    def known(self, key: Any, candidates: Sequence[Candidate]) -> Candidate | None:
        """The winner of an earlier search, or None. Nothing is measured."""
        index = _place(self._entry(self._file_name(key)), candidates)
        return None if index is None else candidates[index]

    def best(
        self,
        key: Any,
        candidates: Sequence[Candidate],
        measure: Callable[[Candidate], float | None],
        check: Callable[[Candidate], Any] | None = None,
    ) -> Candidate:
        """The first candidate, unless another beats it by more than noise.

        `measure` runs a candidate once. It is timed, unless it returns its own time as a float of seconds.
        `check` returns a candidate's result and the reference's, or else compares them itself.
        """
        if not candidates:
            raise ValueError(f"Tuner.best: there are no candidates for {key!r}")
        name = self._file_name(key)
        fit = [candidate for candidate in candidates if check is None or _passes(key, candidate, check)]
        index = _place(self._entry(name), fit, self.budget_seconds)
        if index is not None:
            return fit[index]
        times, finished = _race(fit, measure, time.perf_counter() + self.budget_seconds)
        if not times:
            raise Unfit(f"Tuner.best: none of the {len(candidates)} candidates for {key!r} can run here")
        winner = fit[_winner(times)]
        index = _place(self._entries.get(name), fit, self.budget_seconds)
        if index is not None:  # another thread has answered meanwhile, and both must give the same bits
            return fit[index]
        if self.budget_seconds:
            self._keep(name, key, winner, math.inf if finished else self.budget_seconds)
        return winner

    def _file_name(self, key: Any) -> str:
        return hashlib.sha256(_text([self.machine, self.version, key]).encode()).hexdigest()[:32] + ".json"

    def _entry(self, name: str) -> Entry | None:
        entry = self._entries.get(name)
        folder = None if entry else cache_folder("winners", create=False)
        if folder:
            entry = _read(folder / name)
        return entry and remember(self._entries, name, entry)

    def _keep(self, name: str, key: Any, winner: Any, budget: float) -> None:
        remember(self._entries, name, (_text(winner), budget))
        folder = cache_folder("winners")
        if folder:
            record = {"machine": self.machine, "version": self.version, "key": key, "winner": winner}
            record["cut_short_at"] = None if budget == math.inf else budget
            store(folder / name, _text(record).encode(), _MAX_WINNERS)


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _read(path: Path) -> Entry | None:
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError, OverflowError, RecursionError):
        if path.is_file() and path.stat().st_size <= _MAX_ENTRY_BYTES:
            record = json.loads(path.read_bytes())
            return _text(record["winner"]), float(record["cut_short_at"] or math.inf)
    return None


def _place(entry: Entry | None, candidates: Sequence[Any], budget: float = 0) -> int | None:
    """Which candidate an entry names, unless `budget` allows a better search than the one that found it."""
    texts = [_text(candidate) for candidate in candidates]
    return texts.index(entry[0]) if entry and entry[0] in texts and entry[1] >= budget else None


def _race(
    candidates: Sequence[Candidate], measure: Callable[[Candidate], float | None], deadline: float
) -> tuple[dict[int, list[float]], bool]:
    """The times of the candidates that can run, and whether the race ended before the deadline.

    They take turns, so that a busy moment slows all alike. The default has a run to spare, which warms the caches.
    """
    times: dict[int, list[float]] = {index: [] for index in range(len(candidates))}
    for lap in range(_ROUNDS + 1):
        if len(times) < 2 and all(times.values()):
            break
        for index in list(times)[: None if lap else 1]:
            start = time.perf_counter()
            if start >= deadline:
                return times, False
            try:
                seconds = measure(candidates[index])
            except Unfit:
                del times[index]
            else:
                times[index].append(seconds if isinstance(seconds, float) else time.perf_counter() - start)
        if lap > 1 and times:
            default, limit = min(times), _HOPELESS * min(map(min, times.values()))
            times = {index: runs for index, runs in times.items() if index == default or min(runs) <= limit}
    return times, True


def _winner(times: dict[int, list[float]]) -> int:
    """A challenger's usual time must be clearly below the default's very best."""
    default = min(times)
    usual = {index: sorted(runs)[(len(runs) - 1) // 2] for index, runs in times.items() if runs}
    best = min(times[default], default=0)
    ahead = [index for index in usual if usual[index] < best * (1 - max(_NOISE, _NOISE_OF_ONE_RUN / len(times[index])))]
    return min(ahead, key=usual.__getitem__, default=default)


def _passes(key: Any, candidate: Candidate, check: Callable[[Candidate], Any]) -> bool:
    try:
        outcome = check(candidate)
        if outcome is False:
            raise AssertionError("its check failed")
        if outcome is not None and outcome is not True:
            load("tuning.checking").compare(*outcome)
    except Unfit:
        return False
    except AssertionError as error:
        raise WrongCandidate(f"candidate {_text(candidate)} for {_text(key)} is wrong: {error}") from error
    return True


def cpu_name() -> str:
    """The processor's model, with the features in use: all that a CPU kernel's speed depends on."""
    using = features()
    return f"{cpu_model()}, {using.simd if using.native else 'portable'}, threads={using.threads}"


@functools.cache
def cpu_model() -> str:
    names = []
    with contextlib.suppress(OSError):
        first_core = Path("/proc/cpuinfo").read_text(errors="replace").split("\n\n")[0]
        names = re.findall(r"^(?:model name|cpu family|model|CPU implementer|CPU part)\s*: (.+)", first_core, re.M)
    return " ".join(reversed(names)) or platform.processor() or platform.machine()
