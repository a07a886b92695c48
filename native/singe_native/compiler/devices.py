"""What the dialects for GPUs have in common."""

from __future__ import annotations

from functools import cache
from importlib.resources import files

from singe.core.dtypes import DType, uint32
from singe.kernel import ir

from .dialect import Dialect

SUBGROUP_OPS = {"subgroup_sum": "add", "subgroup_max": "maximum", "subgroup_min": "minimum"}


@cache
def prelude(name: str) -> str:
    return (files(__package__) / "preludes" / name).read_text(encoding="ascii")


def indented(lines: list[str]) -> list[str]:
    return ["    " + line for line in lines]


class DeviceDialect(Dialect):
    """A thread notes its fault in a variable, and reports it as it ends: a checked access then needs no branch."""

    def arrays(self, space: str) -> list[ir.Memory]:
        return [memory for memory in self.program.arrays if memory.space == space]

    def fail(self, fault: int) -> list[str]:
        return [f"fault = {self.literal(fault + 1, uint32)};"]

    def combined(self, op: str, dtype: DType, a: str, b: str) -> str:
        """What an atomic operation leaves in an element."""
        return b if op == "exchange" else self.operation(op, dtype, [a, b])
