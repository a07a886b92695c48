"""What targets differ in. The defaults are what C, CUDA and HIP have in common."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from singe.core.dtypes import BOOL, FLOAT, HALVES, INTEGER, SIGNED, DType, dtype_named, float32, int64, uint32, uint64
from singe.kernel import ir

if TYPE_CHECKING:
    from .renderer import Renderer

OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "quotient": "/",
    "rest": "%",
    "shift_left": "<<",
    "shift_right": ">>",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_MAY_OVERFLOW = ("add", "subtract", "multiply", "negative", "shift_left")
_IN_LIBRARY = {"abs": "fabs", "round": "rint"}
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long long"}


def unsigned(dtype: DType) -> DType:
    return dtype_named(f"uint{8 * dtype.itemsize}")


class Dialect:
    """Renders one program. Operands are names or literals, so a template may repeat them.

    Methods that return a string give an expression, which must bind as tightly as a name; lists are statements.
    """

    def __init__(self, program: ir.Program) -> None:
        self.program = program

    def module(self, body: list[str]) -> str:
        """The whole source, around the statements of one thread. It declares the buffers, sizes and arrays."""
        raise NotImplementedError

    def builtin(self, name: str) -> str:
        """ "thread" or "block", in the program's index dtype."""
        raise NotImplementedError

    def bitcast(self, x: str, source: DType, target: DType) -> str:
        raise NotImplementedError

    def widen(self, bits: str, half: DType) -> str:
        """A half float as memory holds it, as a float32."""
        raise NotImplementedError

    def narrow(self, x: str, half: DType) -> str:
        raise NotImplementedError

    def subgroup(self, op: str, dtype: DType, operands: Sequence[str]) -> str:
        raise NotImplementedError

    def atomic(self, op: str, memory: ir.Memory, offset: str, operands: Sequence[str], old: str) -> list[str]:
        """Statements that leave the element's old value in the variable `old`."""
        raise NotImplementedError

    def barrier(self) -> list[str]:
        raise NotImplementedError

    def fail(self, fault: int) -> list[str]:
        raise NotImplementedError

    def special(self, renderer: Renderer, statement: ir.Special) -> bool:
        """Emit the target's own form of a statement, and say so; or leave it to its plain body."""
        return False

    def loop_hint(self, loop: ir.For) -> list[str]:
        """Lines to precede a loop."""
        return []

    def type(self, dtype: DType) -> str:
        if dtype.kind & INTEGER:
            return ("signed " if dtype.kind == SIGNED else "unsigned ") + _INTEGERS[dtype.itemsize]
        return "bool" if dtype.kind == BOOL else "float" if dtype is float32 else "double"

    def element_type(self, dtype: DType) -> str:
        """Of a dtype in memory."""
        return self.type(unsigned(dtype) if dtype in HALVES or dtype.kind == BOOL else dtype)

    def literal(self, value: Any, dtype: DType) -> str:
        if dtype.kind == BOOL:
            return "true" if value else "false"
        if dtype.kind == FLOAT:
            if math.isfinite(value):
                return f"({float(value)!r}{'f' if dtype is float32 else ''})"
            bits = 0x7FC00000 if value != value else 0x7F800000 | (value < 0) << 31
            return self.cast(self.bitcast(self.literal(bits, uint32), uint32, float32), float32, dtype)
        if dtype.itemsize == 4 and dtype.kind == SIGNED and value > -(2**31):
            return str(value) if value >= 0 else f"({value})"
        return f"(({self.type(dtype)}){value % 2**64}ULL)"

    def variable(self, name: str, dtype: DType, value: str) -> str:
        """Without its semicolon, since a loop's header has one too."""
        return f"{self.type(dtype)} {name} = {value}"

    def let(self, name: str, dtype: DType, value: str) -> str:
        return f"const {self.type(dtype)} {name} = {value};"

    def compute(self, op: str, dtype: DType, result: DType, operands: Sequence[str]) -> str:
        """Any op of `ir.Compute`, on operands of `dtype`."""
        if not operands:
            return self.builtin(op)
        if op in ("cast", "bitcast"):
            return (self.cast if op == "cast" else self.bitcast)(operands[0], dtype, result)
        if op.startswith("to_"):
            return self.widen(self.narrow(operands[0], dtype_named(op[3:])), dtype_named(op[3:]))
        return (self.subgroup if op.startswith("subgroup") else self.operation)(op, dtype, operands)

    def operation(self, op: str, dtype: DType, operands: Sequence[str]) -> str:
        if dtype.kind & INTEGER and op in _MAY_OVERFLOW:  # only unsigned arithmetic is sure to wrap around
            operands = [f"({self.type(uint64 if dtype.itemsize == 8 else uint32)}){x}" for x in operands]
            text = f"-{operands[0]}" if op == "negative" else f" {OPERATORS[op]} ".join(operands)
            return f"(({self.type(dtype)})({text}))"
        a, b = operands[0], operands[-1]
        if op in OPERATORS:
            return f"({a} {OPERATORS[op]} {b})"
        if op == "where":
            return self.select(a, operands[1], b, dtype)
        if op in ("maximum", "minimum"):
            wins = self.operation("greater" if op == "maximum" else "less", dtype, operands)
            wins = f"({wins} | {self.operation('isnan', dtype, [a])})" if dtype.kind == FLOAT else wins
            return self.select(wins, a, b, dtype)
        if op == "abs" and dtype.kind & INTEGER:
            below = self.operation("less", dtype, [a, self.literal(0, dtype)])
            return self.select(below, self.operation("negative", dtype, operands), a, dtype)
        if op == "bitwise_invert":
            return f"(!{a})" if dtype.kind == BOOL else f"(~{a})"
        return (
            f"(-{a})" if op == "negative" else f"({a} != {a})" if op == "isnan" else self.function(op, dtype, operands)
        )

    def select(self, condition: str, then: str, otherwise: str, dtype: DType) -> str:
        return f"({condition} ? {then} : {otherwise})"

    def function(self, op: str, dtype: DType, operands: Sequence[str]) -> str:
        """A function of floats, such as exp."""
        return f"{_IN_LIBRARY.get(op, op)}{'f' if dtype is float32 else ''}({', '.join(operands)})"

    def cast(self, x: str, source: DType, target: DType) -> str:
        if target.kind == BOOL:
            return f"({x} != 0)"
        if source.kind == FLOAT and target.kind & INTEGER:  # what no 64-bit integer holds becomes the least int64
            half, whole, wide = self.literal(2.0**63, source), self.literal(2.0**64, source), self.type(uint64)
            upper = f"{x} >= {half} && {x} < {whole} ? ({wide}){x} : {self.literal(2**63, uint64)}"
            x = f"({x} >= -{half} && {x} < {half} ? ({wide})({self.type(int64)}){x} : {upper})"
        return f"(({self.type(target)}){x})"

    def element(self, memory: ir.Memory, offset: str) -> str:
        return f"{memory.name}[{offset}]"

    def load(self, memory: ir.Memory, offset: str) -> str:
        element, dtype = self.element(memory, offset), memory.dtype
        return self.widen(element, dtype) if dtype in HALVES else f"({element} != 0)" if dtype.kind == BOOL else element

    def store(self, memory: ir.Memory, offset: str, x: str) -> list[str]:
        return [f"{self.element(memory, offset)} = {self.narrow(x, memory.dtype) if memory.dtype in HALVES else x};"]

    def advanced(self, offset: str, step: int) -> str:
        index = self.program.index
        return self.operation("add", index, [offset, self.literal(step, index)]) if step else offset

    def load_run(self, memory: ir.Memory, offset: str, variables: Sequence[str]) -> list[str]:
        """Consecutive elements. A target with wide loads may use them, where the address is aligned."""
        return [f"{name} = {self.load(memory, self.advanced(offset, step))};" for step, name in enumerate(variables)]

    def store_run(self, memory: ir.Memory, offset: str, values: Sequence[str]) -> list[str]:
        return [line for step, x in enumerate(values) for line in self.store(memory, self.advanced(offset, step), x)]
