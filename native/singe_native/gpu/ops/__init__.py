"""singe's ops on every GPU, written in the kernel language: which planner serves which op."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from singe.core.dispatch import Call

    from .target import Target

# The module for each named composite or primitive family. It has `kernel(target, call)`, `rewrite(target, call)` or
# both, and either may answer None.
_PLANNERS = {
    name: module
    for module, names in {
        "fused_reductions": "fused_reduction",
        "gathers": "compress gather",
        "joining": "concat",
        "maps": "map iota",
        "numbers": "to_device",
        "products": "matmul",
        "random_bits": "random_bits",
        "reductions": "long_sum mean reduce",
        "scans": "scan",
        "scatters": "scatter",
        "sorts": "argsort",
    }.items()
    for name in names.split()
}


def planned(what: str, target: Target, call: Call) -> Any:
    """The "kernel" or the "rewrite" for a call, or None."""
    op = call.op
    module = _PLANNERS.get(op.name) or _PLANNERS.get("map" if op.elementwise else op.family or "")
    plan = module and getattr(import_module("." + module, __name__), what, None)
    return plan(target, call) if plan else None
