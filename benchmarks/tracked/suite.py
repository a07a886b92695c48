"""The cases as asv finds them: singe alone, commit by commit."""

import contextlib

from benchmarks.cases import BY_NAME, CASES, Measured, Timed
from benchmarks.cases.onnx_files import EXPORTED
from benchmarks.libraries import Compiled, Singe
from benchmarks.measures import cores

BUILDS = {
    "portable": {"native": False},
    "plain C": {"native": True, "simd": "off", "threads": 1},
    "SIMD": {"native": True, "simd": True, "threads": 1},
    "SIMD with threads": {"native": True, "simd": True, "threads": cores()},
}
_PORTABLE_ELEMENTS = 8192


def _names(kind, unit):
    cases = [case for case in CASES if case not in EXPORTED]  # asv's environment has no PyTorch to export with
    return [case.name for case in cases if isinstance(case, kind) and case.unit == unit]


def _has_simd():
    import singe_native

    return singe_native.instruction_sets() != ["off"]


def _applies(case, build):
    if BUILDS[build].get("simd") is True and not _has_simd():
        return False
    if case.switches:
        return case.switches == BUILDS[build]
    return build != "portable" or case.elements <= _PORTABLE_ELEMENTS


class Calls:
    library = Singe
    params = ([name for name in _names(Timed, "seconds") if not BY_NAME[name].precision], list(BUILDS))
    param_names = ("case", "build")
    timeout = 300  # a first run downloads the models
    rounds, repeat = 2, (3, 10, 1.0)

    def setup(self, name, build):
        self.stack = contextlib.ExitStack()
        case, lib = BY_NAME[name], self.library()
        if not _applies(case, build):
            raise NotImplementedError  # which is how asv is told to skip
        self.stack.enter_context(lib.xp.configure(**BUILDS[build]))
        self.stack.enter_context(lib.context(case))
        self.call = case.prepare(lib)
        self.call()

    def teardown(self, name, build):
        self.stack.close()

    def time_call(self, name, build):
        self.call()


class CompiledCalls(Calls):
    library = Compiled
    params = ([name for name in _names(Timed, "seconds") if "compiled" in BY_NAME[name].peers], list(BUILDS)[1:])


def _tracker(unit):
    def track(name):
        case = BY_NAME[name]
        return case.measure(Compiled() if "compiled" in case.peers else Singe())

    track.params, track.param_names, track.unit = _names(Measured, unit), ("case",), unit
    track.benchmark_name = f"suite.track_{unit}"
    return track


track_seconds, track_bytes, track_ratio = map(_tracker, ("seconds", "bytes", "ratio"))
