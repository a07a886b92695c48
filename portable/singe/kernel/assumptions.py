"""The globals, closures and objects that a compiled kernel has taken for granted. `compile` guards its own alike."""

from __future__ import annotations

from typing import Any, Protocol

from ..core.compat import ROOT, load


class Assumptions(Protocol):
    def hold(self) -> bool: ...


def assumed_by(function: Any, *others: Any) -> Assumptions | None:
    """What a kernel's function, options and arguments can reach. None for singe's own, whose state never changes."""
    if str(function.__module__).partition(".")[0] in (ROOT, "singe_native"):
        return None
    state = load("graph.state")
    snapshot = state.Snapshot([function, *others], state.Names())
    guards: Assumptions = load("graph.guards").Guards(snapshot, snapshot.holders, set(), ())
    return guards
