"""Print singe beside its peers, with the same inputs and the same number of threads.

Each library has one process. They take turns, and all but the one at work are suspended, since an idle
thread pool spins. Results are checked before anything is timed.
"""

import argparse
import contextlib
import importlib.util
import multiprocessing
import os
import re
import signal
import sys
import traceback
from pathlib import Path

import numpy as np

from . import report
from .cases import BY_NAME, FAMILIES, Measured
from .libraries import ENGINES, LIBRARIES
from .measures import cores, peak_flops, seconds_per_call

_HELD_TO_AVX2 = {
    "SINGE_SIMD": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}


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
            return self.case.answer(self.lib)
        self.stack.enter_context(self.lib.context(self.case))
        self.call = self.case.prepare(self.lib)
        return self.lib.array([self.call() for _ in range(3)][-1])

    def turn(self, seconds):
        return seconds_per_call(self.call, seconds) if self.call else self.case.measure(self.lib)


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


def check(name, ours, theirs, tolerance):
    if ours.shape != theirs.shape:
        raise CaseFailed(f"singe's result has shape {ours.shape}, and {name}'s {theirs.shape}")
    theirs = theirs.astype(np.result_type(theirs, np.float64))
    error, scale = np.abs(ours - theirs).max(), np.abs(theirs).max()
    if not error <= tolerance * scale:
        raise CaseFailed(f"singe and {name} differ by {error:.3g}, in values up to {scale:.3g}")


def run(case, contenders, rounds, seconds):
    """Each contender's best turn. singe is the first."""
    ours = contenders[0].ask("start", case.name)
    for peer in contenders[1:]:
        theirs = peer.ask("start", case.name)
        if ours is not None:
            check(peer.name, ours, theirs, case.tolerance)
    turns = [[each.ask("turn", seconds) for each in contenders] for _ in range(1 if case.unit == "bytes" else rounds)]
    figures = (np.median if case.unit == "ratio" else np.min)(turns, axis=0)
    return {contender.name: figure for contender, figure in zip(contenders, figures, strict=True)}


def row(first, cells, last):
    return f"{first:58}" + "".join(f"{cell:>12}" for cell in cells) + f"   {last}"


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    peers = list(LIBRARIES)[1:]
    parser.add_argument("pattern", nargs="?", default="", help="run the cases whose names match this expression")
    parser.add_argument("--family", nargs="+", choices=list(FAMILIES), default=list(FAMILIES), help="run only these")
    parser.add_argument("--quick", action="store_true", help="three short turns, and no inference engines")
    parser.add_argument("--threads", type=int, default=cores(), help="for every library (default: %(default)s)")
    parser.add_argument("--simd", choices=["avx2"], help="hold singe, NumPy and PyTorch to this instruction set")
    parser.add_argument("--rounds", type=int, help="turns for each library (default: 5)")
    parser.add_argument("--peers", nargs="*", choices=peers, help="leave the other peers out")
    parser.add_argument("--peak", action="store_true", help="measure the CPU's float32 peak, with a C compiler")
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="write the tables here")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the families here, as SVG")
    args = parser.parse_args()
    usual_rounds, args.seconds = (3, 0.025) if args.quick else (5, 0.12)
    args.rounds = usual_rounds if args.rounds is None else args.rounds
    if args.peers is None:
        engines = [] if args.quick or args.simd else list(filter(importlib.util.find_spec, ENGINES))
        args.peers = [name for name in peers if name not in ENGINES or name in engines]
    if args.simd and set(ENGINES) & set(args.peers):
        parser.error("ONNX Runtime and OpenVINO cannot be held to an instruction set")
    if min(args.threads, args.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    for path in filter(None, (args.markdown, args.chart)):
        if not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent} to write {path.name} in")
    try:
        args.cases = [
            (key, case) for key in args.family for case in FAMILIES[key] if re.search(args.pattern, case.name)
        ]
    except re.error as error:
        parser.error(f"{args.pattern!r} is not a regular expression: {error}")
    if not args.cases:
        parser.error(f"no case matches {args.pattern!r}; the cases are: {'; '.join(BY_NAME)}")
    return args


def set_environment(threads, simd):
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # these can hold NumPy to a slow kernel
        os.environ.pop(variable, None)
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = str(threads)
    if simd:
        os.environ.update(_HELD_TO_AVX2)


def results_of(args, columns, peak):
    """Runs and prints the cases. Those that fail give no result."""
    contenders = {name: Contender(name, args.threads) for name in columns}
    try:
        for name, contender in contenders.items():
            print(name, contender.ask("describe"))
        print(f"threads: {args.threads}\n\n" + row("case", columns, "best peer / singe"), flush=True)
        for family, case in args.cases:
            for name, contender in contenders.items():
                if not contender.process.is_alive():
                    contenders[name] = Contender(name, args.threads)
            entrants = [contenders[name] for name in columns if name == "singe" or name in case.peers]
            try:
                result = report.Result(family, case, run(case, entrants, args.rounds, args.seconds))
            except CaseFailed as error:
                print(row(case.name, [], f"FAILED: {error}"), flush=True)
                continue
            print(row(case.name, result.cells(columns), result.verdict(peak)), flush=True)
            yield result
    except CaseFailed as error:
        sys.exit(f"error: {error}")
    finally:
        for contender in contenders.values():
            contender.close()


def main():
    args = parse_arguments()
    set_environment(args.threads, args.simd)
    peak = peak_flops(args.threads, args.simd) if args.peak else None
    if args.peak:
        print("float32 peak:", f"{peak / 1e9:.0f} GFLOP/s" if peak else "unknown, for want of a C compiler")
    columns = ["singe", *(name for name in args.peers if any(name in case.peers for _, case in args.cases))]
    results = list(results_of(args, columns, peak))
    print("\n" + report.summary(results) + report.onnx_summary(results), end="")
    if args.markdown:
        args.markdown.write_text(report.markdown(results, columns, peak))
    if args.chart:
        report.draw(results, args.chart)
    if len(results) < len(args.cases):
        sys.exit(f"error: {len(args.cases) - len(results)} of {len(args.cases)} cases failed, and are in no mean")


if __name__ == "__main__":
    main()
