"""Time every public function beside NumPy and PyTorch, at a small and a large size, and print the worst first."""

import argparse
import json
import multiprocessing
import re
import sys
import time
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
from tabulate import tabulate

from ..cases.kinds import ARRAYS
from ..compare import CaseFailed, check, set_environment
from ..libraries import LIBRARIES
from ..measures import cores, seconds_per_call
from ..report import quantity
from . import all_cases
from .kinds import SIZES

_COLUMNS = ("singe", *ARRAYS)
_TURN_SECONDS = 0.008
_DOUBTFUL, _MORE_TURNS = 1.5, 4  # one short turn can be off by half, so a case that is this far behind gets more


def contenders(threads=None):
    return {name: LIBRARIES[name](threads) for name in _COLUMNS}


def _arrays(lib, result):
    """A result as a list of NumPy arrays: one for each tensor, or one for a number or a nest of numbers."""
    if isinstance(result, tuple | list) and hasattr(result[0], "shape"):
        return [array for each in result for array in _arrays(lib, each)]
    return [lib.array(result) if hasattr(result, "detach") else np.array(result)]


def _wait_for_idle_threads():
    """The last library's workers spin for a while, on the cores that the next one needs."""
    for _ in range(500):
        before = time.process_time()
        time.sleep(0.001)
        if time.process_time() - before < 0.0003:
            return


def run(case, size, libs, seconds=0):
    """Checks singe's result against each peer's. Returns each library's time, if it is given `seconds` for a turn."""
    times, ours = {}, None
    for name in case.spellings:
        lib = libs[name]
        with lib.context(case):
            call = case.prepare(lib, size)
            arrays = _arrays(lib, case.answer(call()))
            ours = ours or arrays
            if arrays is not ours:
                _compare(name, ours, arrays, case.tolerance)
            if seconds:
                _wait_for_idle_threads()
                times[name] = seconds_per_call(call, seconds)
    return times


def _compare(name, ours, theirs, tolerance):
    if len(ours) != len(theirs):
        raise CaseFailed(f"singe gives {len(ours)} results, and {name} {len(theirs)}")
    for pair in zip(ours, theirs, strict=True):
        if tolerance is None:
            pair = [np.zeros(each.shape) for each in pair]
        if not np.array_equal(*pair):
            check(name, *pair, tolerance or 0)


def _behind(times):
    return times["singe"] / min(times[name] for name in ARRAYS if name in times)


def _timed(case, size, libs):
    turns = [run(case, size, libs, _TURN_SECONDS)]
    if _behind(turns[0]) > _DOUBTFUL:
        turns += [run(case, size, libs, _TURN_SECONDS) for _ in range(_MORE_TURNS)]
    return {name: median(turn[name] for turn in turns) for name in turns[0]}


def _report(size, results):
    ranked = sorted(results.items(), key=lambda item: -_behind(item[1]))
    rows = [
        [name, *(quantity(times[lib], "seconds") if lib in times else "" for lib in _COLUMNS), _behind(times)]
        for name, times in ranked
    ]
    ratios = [row[-1] for row in rows]
    print("\n" + tabulate(rows, [size, *_COLUMNS, "singe / best peer"], floatfmt=".2f"))
    return (
        f"{size}: {len(rows)} cases take {geometric_mean(ratios):.2f} times as long as the best peer (geometric mean),"
        f" and {sum(ratio > 2 for ratio in ratios)} are over 2x behind"
    )


def _matching(pattern):
    return [case for case in all_cases() if re.search(pattern, case.name)]


def _survey(args):
    libs, results, failures = contenders(args.threads), {size: {} for size in args.size}, []
    for size in args.size:
        for case in _matching(args.pattern):
            try:
                results[size][case.name] = (run if args.check else _timed)(case, size, libs)
            except Exception as error:
                failures.append(f"FAILED: {case.name}, {size}: {type(error).__name__}: {error}")
    if args.check:
        print(sum(map(len, results.values())), "results agree with their peers'")
    else:
        print("", *[_report(size, times) for size, times in results.items() if times], sep="\n")
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))
    sys.exit("\n".join(failures) or None)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.corners", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the cases whose names match this expression")
    parser.add_argument("--size", nargs=1, choices=SIZES, default=SIZES, help="run only this size")
    parser.add_argument("--threads", type=int, default=cores(), help="for every library (default: %(default)s)")
    parser.add_argument("--check", action="store_true", help="compare the results, and time nothing")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the seconds here")
    args = parser.parse_args()
    try:
        if not _matching(args.pattern):
            parser.error(f"no case matches {args.pattern!r}")
    except re.error as error:
        parser.error(f"{args.pattern!r} is not a regular expression: {error}")
    if args.threads < 1:
        parser.error("--threads must be at least 1")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"there is no folder {args.json.parent} to write {args.json.name} in")
    set_environment(args.threads, None)  # which NumPy's BLAS reads as it loads, hence a new process
    process = multiprocessing.get_context("spawn").Process(target=_survey, args=(args,))
    process.start()
    process.join()
    sys.exit(process.exitcode)
