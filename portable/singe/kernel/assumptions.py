"""The globals, closures and objects that a compiled kernel has taken for granted."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ..core.compat import ROOT, load


class Assumptions:
    """Slots with the values that they had. Those of `tables`, such as a list, are looked at all together."""

    def __init__(self, slots: list[tuple[Any, Any, Any]], tables: list[Any]) -> None:
        self.slots, self.tables = slots, tables

    def hold(self) -> bool:
        for get, key, value in self.slots:
            if get(key) is not value:
                return False
        return not (self.tables and any(table.differences() for table in self.tables))


def assumed_by(function: Any, *others: Any) -> Assumptions | None:
    """What can be reached from a kernel's function, options and arguments. None if nothing there can change."""
    if _is_ours(function.__module__):
        return None
    holders = load("graph.state").Snapshot([function, *others], set()).holders
    slots = [
        (holder.get, key, value)
        for holder in holders
        if holder.keys is not None
        for key, value in holder.before.items()
        if not (isinstance(value, ModuleType) and (value.__name__ == "math" or _is_ours(value.__name__)))
    ]
    tables = [holder for holder in holders if holder.keys is None]
    return Assumptions(slots, tables) if slots or tables else None


def _is_ours(module: str | None) -> bool:
    return str(module).partition(".")[0] in (ROOT, "singe_native")
