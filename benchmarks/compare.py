"""Print singe beside its peers, with the same inputs and the same number of threads.

Each library has one process. They take turns, and all but the one at work are suspended, since an idle
thread pool spins. Results are checked before anything is timed.
"""

import argparse
import contextlib
import multiprocessing
import os
import re
import signal
import sys
import traceback

import numpy as np

from .cases import BY_NAME, CASES, Measured
from .libraries import LIBRARIES
from .measures import seconds_per_call

_TOLERANCE = 2e-4  # of the largest value: long float32 sums differ by this much with their order
_UNITS = {"seconds": [(1e-6, "us"), (1e-3, "ms"), (1, "s")], "bytes": [(1e6, "MB")]}


class CaseFailed(Exception):
    pass


class Runner:
    """One library and its current case, in that library's process."""

    def __init__(self, name, threads):
        self.lib = LIBRARIES[name](threads)
        self.stack = contextlib.ExitStack()

    def describe(self):
        return self.lib.describe()

    def start(self, name):
        """Set a case up. Returns its third result, by which time training has changed the weights."""
        self.stack.close()
        self.case, self.call = BY_NAME[name], None
        if isinstance(self.case, Measured):
            return None
        self.stack.enter_context(self.lib.context(self.case))
        self.call = self.case.prepare(self.lib)
        return self.lib.array([self.call() for _ in range(3)][-1])

    def turn(self):
        return seconds_per_call(self.call) if self.call else self.case.measure(self.lib)


def _serve(pipe, name, threads):
    runner = None
    with contextlib.suppress(EOFError):
        while True:
            method, args = pipe.recv()
            try:
                runner = runner or Runner(name, threads)
                pipe.send((getattr(runner, method)(*args), None))
            except Exception:
                pipe.send((None, traceback.format_exc()))


class Contender:
    """A `Runner` in a process that runs only while it is being asked."""

    def __init__(self, name, threads):
        context = multiprocessing.get_context("spawn")
        self.name = name
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end, name, threads))
        self.process.start()
        far_end.close()

    def ask(self, method, *args):
        os.kill(self.process.pid, signal.SIGCONT)
        try:
            self.pipe.send((method, args))
            answer, error = self.pipe.recv()
        except (EOFError, OSError):
            self.process.join()
            raise CaseFailed(f"{self.name}'s process ended with status {self.process.exitcode}") from None
        os.kill(self.process.pid, signal.SIGSTOP)
        if error:
            raise CaseFailed(f"{self.name} raised an exception\n{error}")
        return answer

    def close(self):
        self.process.kill()
        self.process.join()


def check(name, ours, theirs):
    if ours.shape != theirs.shape:
        raise CaseFailed(f"singe's result has shape {ours.shape}, and {name}'s {theirs.shape}")
    error, scale = np.abs(ours - theirs).max(), np.abs(theirs).max()
    if not error <= _TOLERANCE * scale:
        raise CaseFailed(f"singe and {name} differ by {error:.3g}, in values up to {scale:.3g}")


def run(case, contenders, rounds):
    """Each contender's best turn. singe is the first."""
    ours = contenders[0].ask("start", case.name)
    for peer in contenders[1:]:
        theirs = peer.ask("start", case.name)
        if ours is not None:
            check(peer.name, ours, theirs)
    turns = [[contender.ask("turn") for contender in contenders] for _ in range(1 if case.unit == "bytes" else rounds)]
    return {contender.name: figure for contender, figure in zip(contenders, np.min(turns, axis=0), strict=True)}


def quantity(value, unit):
    scale, symbol = ([pair for pair in _UNITS[unit] if pair[0] <= value] or _UNITS[unit][:1])[-1]
    return f"{value / scale:.{3 if value / scale < 999 else 4}g} {symbol}"


def row(first, cells, last):
    return f"{first:32}" + "".join(f"{cell:>12}" for cell in cells) + f"   {last}"


def report(case, figures, columns):
    cells = [quantity(figures[name], case.unit) if name in figures else "" for name in columns]
    ours, notes = figures["singe"], []
    best = min(set(figures) - {"singe"}, key=figures.get, default=None)
    if best and ours:
        notes.append(f"{figures[best] / ours:.2f}x {best}")
    if getattr(case, "flops", 0):
        notes.append(f"({case.flops / ours / 1e9:.3g} GFLOP/s)")
    return row(case.name, cells, " ".join(notes))


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    peers = list(LIBRARIES)[1:]
    parser.add_argument("pattern", nargs="?", default="", help="run the cases whose names match this expression")
    parser.add_argument("--threads", type=int, default=cores, help="for every library (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each library (default: %(default)s)")
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers, help="leave the other peers out")
    args = parser.parse_args()
    if min(args.threads, args.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    try:
        args.cases = [case for case in CASES if re.search(args.pattern, case.name)]
    except re.error as error:
        parser.error(f"{args.pattern!r} is not a regular expression: {error}")
    if not args.cases:
        parser.error(f"no case matches {args.pattern!r}; the cases are: {', '.join(BY_NAME)}")
    return args


def main():
    args = parse_arguments()
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # these can hold NumPy to a slow kernel
        os.environ.pop(variable, None)
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = str(args.threads)

    columns = ["singe", *(name for name in args.peers if any(name in case.peers for case in args.cases))]
    contenders, failures = {name: Contender(name, args.threads) for name in columns}, 0
    try:
        for name, contender in contenders.items():
            print(name, contender.ask("describe"))
        print(f"threads: {args.threads}\n\n" + row("case", columns, "best peer / singe"), flush=True)
        for case in args.cases:
            for name, contender in contenders.items():
                if not contender.process.is_alive():
                    contenders[name] = Contender(name, args.threads)
            entrants = [contenders[name] for name in columns if name == "singe" or name in case.peers]
            try:
                print(report(case, run(case, entrants, args.rounds), columns), flush=True)
            except CaseFailed as error:
                print(f"{case.name:32}FAILED: {error}", flush=True)
                failures += 1
    except CaseFailed as error:
        sys.exit(f"error: {error}")
    finally:
        for contender in contenders.values():
            contender.close()
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
