"""The cases as asv finds them: singe alone, commit by commit."""

import contextlib

from .cases import BY_NAME, CASES, Measured, Timed
from .libraries import Singe


def _names(kind, unit):
    return [case.name for case in CASES if isinstance(case, kind) and case.unit == unit]


class Calls:
    params = _names(Timed, "seconds")
    param_names = ("case",)
    timeout = 300  # a first run downloads the models

    def setup(self, name):
        case, lib = BY_NAME[name], Singe()
        self.stack = contextlib.ExitStack()
        self.stack.enter_context(lib.context(case))
        self.call = case.prepare(lib)
        self.call()

    def teardown(self, name):
        self.stack.close()

    def time_call(self, name):
        self.call()


def _tracker(unit):
    def track(name):
        return BY_NAME[name].measure(Singe())

    track.params, track.param_names, track.unit = _names(Measured, unit), ("case",), unit
    track.benchmark_name = f"suite.track_{unit}"
    return track


track_seconds, track_bytes = _tracker("seconds"), _tracker("bytes")
