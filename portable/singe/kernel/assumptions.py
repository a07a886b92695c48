"""The globals, closures and objects that a compiled kernel has taken for granted. `compile` guards its own alike."""

from __future__ import annotations

from types import CodeType, ModuleType
from typing import Any, Protocol

from ..core.compat import ROOT, load


class Assumptions(Protocol):
    def hold(self) -> bool: ...


def assumed_by(function: Any, *others: Any) -> Assumptions | None:
    """What a kernel's function, options and arguments can reach. Usually None, which spares each launch the check."""
    if _is_ours(function.__module__):
        return None
    state = load("graph.state")
    snapshot = state.Snapshot([function, *others], state.Names())
    if not any(holder.is_sized or not all(map(_is_lasting, holder.before.values())) for holder in snapshot.holders):
        return None
    guards: Assumptions = load("graph.guards").Guards(snapshot, snapshot.holders, set(), ())
    return guards


def _is_ours(module: str | None) -> bool:
    return str(module).partition(".")[0] in (ROOT, "singe_native")


def _is_lasting(value: Any) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__ == "math" or _is_ours(value.__name__)
    return isinstance(value, CodeType)
