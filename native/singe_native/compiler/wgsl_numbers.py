"""WGSL's expressions. It has only 32-bit numbers: a narrower integer is wrapped by hand, and a wider one is a pair."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from singe.core.dtypes import BOOL, FLOAT, HALVES, SIGNED, DType, float16, float32, float64, int32, uint32

from .devices import DeviceDialect, prelude
from .dialect import OPERATORS

_WRAPPING = ("add", "subtract", "multiply", "negative", "abs", "shift_left", "bitwise_invert")


@cache
def _library() -> dict[str, str]:
    """The preludes' definitions, by name."""
    text = prelude("integers.wgsl") + prelude("floats.wgsl")
    definitions = re.finditer(r"^(?:fn|alias) (\w+)(?:[^\n]*[};]$|.*?^}$)", text, re.MULTILINE | re.DOTALL)
    return {definition[1]: definition[0] for definition in definitions}


def definitions_for(text: str) -> list[str]:
    """As much of the preludes as `text` needs."""
    library, needed, texts = _library(), dict[str, str](), [text]
    while texts:
        for name in dict.fromkeys(re.findall(r"\w+", texts.pop())):
            if name in library and name not in needed:
                needed[name] = library[name]
                texts.append(library[name])
    return list(needed.values())


class WgslNumbers(DeviceDialect):
    def type(self, dtype: DType) -> str:
        if dtype is float64:
            raise TypeError("WebGPU has no float64")
        if dtype.kind in (BOOL, FLOAT):
            return "bool" if dtype.kind == BOOL else "f32"
        return "x64" if dtype.itemsize == 8 else "i32" if dtype.kind == SIGNED else "u32"

    def element_type(self, dtype: DType) -> str:
        return self.type(dtype)

    def _suffix(self, dtype: DType) -> str:
        return f"{'i' if dtype.kind == SIGNED else 'u'}64" if self.type(dtype) == "x64" else self.type(dtype)

    def literal(self, value: Any, dtype: DType) -> str:
        name = self.type(dtype)
        if name == "bool":
            return super().literal(value, dtype)
        if name == "x64":
            return f"x64({value % 2**32}u, {value % 2**64 >> 32}u)"
        if name != "f32":
            return f"i32({value})" if value < 0 else f"{value}{name[0]}"
        if 0 < abs(value) < 2.0**-126:  # which a compiler may flush
            return f"opaque_bits({round(abs(value) * 2.0**149) | (value < 0) << 31}u)"
        if math.isfinite(value):
            return super().literal(value, dtype)
        return "not_a_number()" if value != value else "infinity()" if value > 0 else "(-infinity())"

    def variable(self, name: str, dtype: DType, value: str) -> str:
        return f"var {name}: {self.type(dtype)} = {value}"

    def let(self, name: str, dtype: DType, value: str) -> str:
        return f"let {name}: {self.type(dtype)} = {value};"

    def select(self, condition: str, then: str, otherwise: str, dtype: DType) -> str:
        # A driver would make `x < 0 ? 0 : x` its own max, which loses NaN.
        return f"select({f'opaque({otherwise})' if dtype.kind == FLOAT else otherwise}, {then}, {condition})"

    def wrapped(self, x: str, dtype: DType) -> str:
        """A 32-bit integer of the dtype's sign, cut to its width."""
        return f"extractBits({x}, 0u, {8 * dtype.itemsize}u)" if dtype.itemsize < 4 else x

    def operation(self, op: str, dtype: DType, operands: Sequence[str]) -> str:
        a, b, name = operands[0], operands[-1], self.type(dtype)
        for function in (f"{op}_{self._suffix(dtype)}", f"{op}_{name}"):
            if function in _library():
                return f"{function}({', '.join(operands)})"
        if op == "not_equal" or (op == "bitwise_xor" and name == "bool"):  # WGSL's != may be false of NaN
            return f"(!{self.operation('equal', dtype, operands)})"
        if name == "x64" and op == "equal":
            return f"all({a} == {b})"
        if name == "x64" and op in ("greater", "less_equal", "greater_equal"):
            less = self.operation("less", dtype, [a, b] if op == "greater_equal" else [b, a])
            return less if op == "greater" else f"(!{less})"
        if op.startswith("shift"):
            text = f"({a} {OPERATORS[op]} u32({b}))"
        elif op == "abs":
            text = f"abs({a})"
        elif op == "negative":
            text = f"({self.literal(0, dtype)} - {a})"
        else:
            text = f"({a} {OPERATORS[op]} {b})" if op in OPERATORS else super().operation(op, dtype, operands)
        return self.wrapped(text, dtype) if op in _WRAPPING and name != "bool" else text

    def cast(self, x: str, source: DType, target: DType) -> str:
        given, wanted = self.type(source), self.type(target)
        if wanted == "bool":
            return (
                f"(size_bits({x}) != 0u)"
                if given == "f32"
                else self.operation("not_equal", source, [x, self.literal(0, source)])
            )
        if wanted == "f32":
            return f"f32_of_{self._suffix(source)}({x})" if given == "x64" else f"f32({x})"
        if given == "f32":
            x, given = f"x64_of_f32({x})", "x64"
        if wanted == "x64":
            return x if given == "x64" else f"x64_of_i32({x})" if given == "i32" else f"x64(u32({x}), 0u)"
        return self.wrapped(f"{wanted}({x}{'.x' if given == 'x64' else ''})", target)

    def bitcast(self, x: str, source: DType, target: DType) -> str:
        if FLOAT in (source.kind, target.kind):
            return f"bitcast<{self.type(target)}>({x})"
        return self.cast(x, source, target)

    def widen(self, bits: str, half: DType) -> str:
        return f"f32_of_{'f16' if half is float16 else 'bf16'}({bits})"

    def narrow(self, x: str, half: DType) -> str:
        return f"{'f16' if half is float16 else 'bf16'}_of_f32({x})"

    def from_bits(self, word: str, dtype: DType) -> str:
        """A value of at most 32 bits, from a u32 that has them and no others."""
        if dtype in HALVES:
            return self.widen(word, dtype)
        return (self.bitcast if dtype is float32 else self.cast)(word, uint32, dtype)

    def to_bits(self, x: str, dtype: DType) -> str:
        """Above the dtype's width, the bits may be anything."""
        return self.narrow(x, dtype) if dtype in HALVES else f"bits_of({x})" if dtype is float32 else f"u32({x})"

    def as_index(self, offset: str) -> str:
        return offset if self.program.index is int32 else f"i32({offset}.x)"
