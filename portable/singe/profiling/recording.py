"""Timing the ops of a thread."""

from ..core import interception
from ..core.backend import CPU
from ..core.compat import ROOT, RUNTIME, load, optional, restoring, thread_id
from ..settings import features
from .costs import flops, traffic
from .records import Record, table, totals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.dispatch import Call, Kernel, Plan

_nanoseconds = optional("time", "perf_counter_ns", optional("time", "time_ns", int))
_ORIGIN = _nanoseconds()


def clock() -> float:
    """Seconds, from a moment so recent that a float keeps their fractions."""
    return float((_nanoseconds() - _ORIGIN) / 1e9)


class Profile:
    """The ops that ran in a `with` block. Each thread that enters it adds its own."""

    clock = staticmethod(clock)

    def __init__(self) -> None:
        self.records: "list[Record]" = []

    def __enter__(self) -> "Profile":
        if not _ORIGIN:
            raise RuntimeError(f"profile: this {RUNTIME} has no clock")
        outer = interception.current()
        if outer and not isinstance(outer, _Recorder):
            raise RuntimeError("profile: cannot begin inside a function that is being compiled; put it round the call")
        _Recorder(self, outer if isinstance(outer, _Recorder) else None).in_charge.__enter__()
        return self

    def _leave(self, *exception: object) -> None:
        recorder: "Any" = interception.current()
        recorder.in_charge.__exit__()
        recorder.plans = recorder.in_charge = None  # both lead back to it

    __exit__ = restoring(interception.restorer, _leave)

    def add(self, call: "Call", start: float, seconds: float, backend: "str | None" = None) -> None:
        """Record a call that was timed elsewhere, from `start` by `clock`.

        Calls added while an op is running, such as a device's own times for its kernels, give that op its time.
        """
        recorder = interception.current()
        if not (isinstance(recorder, _Recorder) and self in recorder.profiles):
            recorder = _Recorder(self, None)
        if recorder.running is None:
            recorder.note(call, start, seconds, backend or _backend_of(call) or _backend_name(call))
        else:
            recorder.running.supplied.append(seconds)
            recorder.running.backends.add(backend)

    def totals(self) -> "list[Record]":
        """One record for each op, shapes, dtype and backend, the longest first."""
        return totals(list(self.records))

    def table(self, limit: "int | None" = None) -> str:
        """The totals as text. Those past `limit` share one row."""
        return table(self.totals(), limit)

    def __str__(self) -> str:
        return self.table()

    def chrome_trace(self, path: "Any") -> None:
        """Write a timeline for Perfetto or chrome://tracing, to a path or an open binary file."""
        load("profiling.trace").save(list(self.records), path)


def profile() -> Profile:
    """Time every op that this thread runs in a `with` block."""
    return Profile()


def current() -> "Profile | None":
    """The innermost profile of this thread."""
    recorder = interception.current()
    return recorder.profiles[0] if isinstance(recorder, _Recorder) else None


def device_times() -> "list[float] | None":
    """While this thread's profile times an op: the list to which a device adds the seconds of each of its launches."""
    recorder = interception.current()
    return recorder.running.supplied if isinstance(recorder, _Recorder) and recorder.running else None


class _Running:
    """What an op learns from those that it is made of."""

    def __init__(self, backend: "str | None") -> None:
        self.backends = {backend}
        self.supplied: "list[float]" = []
        self.planning = 0.0


class _Recorder(interception.Interceptor):
    """One thread's stay in a profile. Any profiles round that one get its records too."""

    def __init__(self, profile: Profile, outer: "_Recorder | None") -> None:
        super().__init__()
        self.profiles: "list[Profile]" = [profile] + [
            other for other in (outer.profiles if outer else []) if other is not profile
        ]
        self.in_charge = interception.intercepted(self)
        self.running: "_Running | None" = None

    def plan(self, call: "Call") -> "Plan":
        return self._timed(call, super().plan, writes=False)

    def kernel(self, call: "Call") -> "Kernel":
        return self._timed(call, super().kernel, writes=True)

    def note(self, call: "Call", start: float, seconds: float, backend: str) -> None:
        op = call.op.name
        if op == "finished":
            op = call.attrs[0].name + ("+fused" if call.attrs[3][0] else "")
        elif op == "cast" and call.inputs[0].dtype is call.outputs[0].dtype:
            op = "copy"
        shapes = tuple([x.shape for x in call.inputs])
        dtype = max([x.dtype for x in (call.inputs[:1] + call.outputs[:1])], key=lambda dtype: dtype.level)
        record = Record((op, shapes, dtype.name, backend), flops(call), traffic(call), start, seconds, thread_id())
        for profile in self.profiles:
            profile.records.append(record)

    def _timed(self, call: "Call", make: "Callable[[Call], Any]", writes: bool) -> "Callable[..., Any]":
        # A profile plans every op afresh, which must not count against the op that this one is part of.
        enclosing, began = self.running, clock()
        planning = enclosing.planning if enclosing else 0
        self.running = enclosing or _Running(None)  # what planning runs is no op of the user's
        try:
            run, backend = make(call), _backend_of(call, writes)
        finally:
            self.running = enclosing
        if enclosing:
            enclosing.planning = planning + clock() - began

        def timed(*tensors: "Any") -> "Any":
            if interception.current() is not self:
                return run(*tensors)
            if self.running:
                self.running.backends.add(backend)
                return run(*tensors)
            self.running = running = _Running(backend)
            start = clock()
            try:
                result = run(*tensors)
                seconds = clock() - start - running.planning
            finally:
                self.running = None
            backends = " + ".join(sorted([name for name in running.backends if name])) or _backend_name(call)
            self.note(call, start, sum(running.supplied) if running.supplied else max(seconds, 0.0), backends)
            return result

        return timed


def _backend_name(call: "Call") -> str:
    device = call.outputs[0].device
    return cpu_backend_name() if device is CPU else device.name


def cpu_backend_name() -> str:
    return f"native {features().simd}".replace(" off", " plain") if features().native else "portable"


def _backend_of(call: "Call", writes: bool = False) -> "str | None":
    """What computes a call, or None if other ops do. The plugin leaves a few kernels to pure Python."""
    name = _backend_name(call)
    if not name.startswith("native") or not call.outputs[0].size:
        return name
    backend = CPU.backend()
    kernel = None if not writes and backend.rewrite(call) else backend.kernel(call)
    if kernel is None:
        return None
    return "portable" if getattr(kernel, "__module__", "").startswith(ROOT + ".reference") else name
