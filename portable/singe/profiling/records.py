"""What a profile knows about its ops, and the table of it."""

from ..core.compat import stable_order
from .tables import bytes_text, seconds_text, tabulated

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ..core.strides import Shape

    Kind = tuple[str, tuple[Shape, ...], str, str]  # op, shapes, dtype, backend

_FIELDS = ("op", "shapes", "dtype", "backend", "calls", "seconds", "flops", "gflops", "bytes")
_SHAPES_SHOWN = 3


class Record:
    """One call of an op, or the total of several that are alike. `shapes` are those of its inputs."""

    def __init__(self, kind: "Kind", flops: int, nbytes: int, start: float, seconds: float, thread: int) -> None:
        self.op, self.shapes, self.dtype, self.backend = self.kind = kind
        self.calls = 1
        self.flops = flops
        self.bytes = nbytes
        self.start = start
        self.seconds = seconds
        self.thread = thread

    @property
    def gflops(self) -> float:
        """Billions of operations a second."""
        return self.flops / self.seconds / 1e9 if self.seconds else 0.0

    def as_dict(self) -> "dict[str, Any]":
        """The fields as plain values, without `start` and `thread`."""
        return {name: getattr(self, name) for name in _FIELDS}

    def __repr__(self) -> str:
        return "Record(" + ", ".join([f"{name}={getattr(self, name)!r}" for name in _FIELDS]) + ")"


def totals(records: "Sequence[Record]") -> "list[Record]":
    by_kind: "dict[Kind, Record]" = {}
    for record in records:
        total = by_kind.get(record.kind)
        if total is None:
            by_kind[record.kind] = Record(
                record.kind, record.flops, record.bytes, record.start, record.seconds, record.thread
            )
        else:
            total.calls += 1
            total.flops += record.flops
            total.bytes += record.bytes
            total.seconds += record.seconds
    found = list(by_kind.values())
    return [found[place] for place in stable_order([-total.seconds for total in found])]


def table(kinds: "list[Record]", limit: "int | None") -> str:
    whole = sum([total.seconds for total in kinds])
    rows = [["op", "shapes", "dtype", "backend", "calls", "time", "share", "GFLOP/s", "bytes"]]
    shown = kinds[:limit]
    for total in shown:
        shapes = [str(list(shape)) for shape in total.shapes[:_SHAPES_SHOWN]] + ["..."] * bool(
            total.shapes[_SHAPES_SHOWN:]
        )
        rows.append([total.op, " ".join(shapes), total.dtype, total.backend] + _figures([total], whole))
    if len(shown) < len(kinds):
        rows.append([f"{len(kinds) - len(shown)} more", "", "", ""] + _figures(kinds[len(shown) :], whole))
    return tabulated(rows + [["total", "", "", ""] + _figures(kinds, whole)], words=4)


def _figures(records: "list[Record]", whole: float) -> "list[str]":
    calls, seconds, flops, nbytes = [
        sum([getattr(record, name) for record in records]) for name in ("calls", "seconds", "flops", "bytes")
    ]
    rate = flops / seconds / 1e9 if seconds else 0
    speed = "" if not rate else f"{rate:.1f}" if rate >= 1 else f"{rate:.4f}"
    return [str(calls), seconds_text(seconds), f"{100 * seconds / (whole or 1):.1f}%", speed, bytes_text(nbytes)]
