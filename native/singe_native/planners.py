"""Which module plans which op. A module is imported when one of its ops is first met."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Op

_imported = cache(import_module)


class Planners:
    """Modules of `package`, each with the named composites and the primitive families that it serves.

    A module has `kernel(target, call)`, `rewrite(target, call)` or both, and either may answer None.
    """

    def __init__(self, package: str, modules: dict[str, str]) -> None:
        self._package = package
        self._modules = {name: module for module, names in modules.items() for name in names.split()}

    def module_for(self, op: Op) -> str | None:
        return self._modules.get(op.name) or self._modules.get("map" if op.elementwise else op.family or "")

    def plan(self, what: str, target: Any, call: Call) -> Any:
        """The "kernel" or the "rewrite" for a call, or None."""
        module = self.module_for(call.op)
        planner = module and getattr(_imported(f"{self._package}.{module}"), what, None)
        return planner(target, call) if planner else None
