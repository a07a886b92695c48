"""The dialect for WebGPU: its memory, atomics and subgroups. `wgsl_numbers` has the expressions.

A tensor of narrow elements is an array of words, of which a store changes its own part atomically. In shared and local
arrays each element has a word to itself.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from singe.core.dtypes import FLOAT, HALVES, SIGNED, DType, int32, uint32
from singe.kernel import ir
from singe.kernel.expansions import FLOATS
from singe.kernel.launches import Machine
from singe.kernel.values import Number, context

from ..tuning import GPU_BLOCK
from .devices import SUBGROUP_OPS, indented
from .renderer import Renderer
from .wgsl_numbers import WgslNumbers, definitions_for

_ATOMICS = {
    "add": "atomicAdd",
    "maximum": "atomicMax",
    "minimum": "atomicMin",
    "bitwise_and": "atomicAnd",
    "bitwise_or": "atomicOr",
    "bitwise_xor": "atomicXor",
    "exchange": "atomicExchange",
}

# A driver that bounds a thread's loops does so silently. If it has, it cuts this last one short too.
LOOP_CUT_SHORT = 2**32 - 1
_LOOP_TEST = [
    "var rounds = 0u;",
    "while rounds < 2u + (parameters.blocks >> 31u) { rounds++; }",
    f"if rounds < 2u {{ atomicStore(&report, {LOOP_CUT_SHORT}u); }}",
]


def machine(lanes: int, threads: int, shared_bytes: int) -> Machine:
    floats = {op: expand for op, expand in FLOATS.items() if op not in ("isinf", "isfinite", "rsqrt")}
    return Machine("wgsl", lanes, min(GPU_BLOCK, threads), threads, shared_bytes, 8 * 1024, floats)


@cache
def gradual(machine: Machine) -> Machine:
    """With sums and products that keep subnormal numbers, which a driver may flush. Each takes a test or two more."""
    arithmetic = {op: partial(_gradually, op) for op in ("add", "subtract", "multiply")}
    return replace(machine, floats={**machine.floats, **arithmetic})


def _gradually(op: str, a: Number, b: Number) -> Number:
    return context().compute("gradual_" + op, [a, b], a.dtype)


def source(translate: Callable[[Machine], ir.Program]) -> str:
    return Renderer(Wgsl(translate(_NOTIONAL))).render()


_NOTIONAL = machine(4, 1024, 32 * 1024)


class Wgsl(WgslNumbers):
    """The parameters are the count of blocks, the number of the first fault, the sizes and each buffer's offset."""

    def __init__(self, program: ir.Program, has_long_atomics: bool = True, cuts_loops: bool = False) -> None:
        super().__init__(program)
        self._cuts_loops = cuts_loops
        statements = list(ir.walk(program.body))
        used = {value for statement in statements for value in statement.reads()}
        # Two 32-bit atomics can keep a 64-bit sum, but cannot tell what it was, or compare it.
        self._long = {
            each.place.memory
            for each in statements
            if isinstance(each, ir.Atomic) and each.result.dtype.itemsize == 8
            if each.op != "add" or each.result in used
        }
        if self._long and not has_long_atomics:
            raise TypeError("this adapter's only 64-bit atomic operation is atomic_add, with its result unused")
        self._is_raw = any(isinstance(statement, ir.Raw) for statement in statements)
        self._functions: dict[str, list[str]] = {}
        self.shared_bytes = sum(memory.size * max(memory.dtype.itemsize, 4) for memory in self.arrays("shared"))

    def parameter_codes(self) -> str:
        """For `struct`."""
        return f"=II{''.join([size.dtype.code for size in self.program.sizes])}{len(self.program.buffers)}I"

    def module(self, body: list[str]) -> str:
        program, fields, start = self.program, ["blocks", "faults"], []
        for size in program.sizes:
            words = [f"{size.name}_{half}" for half in ("low", "high")[: size.dtype.itemsize // 4]]
            fields += words
            value = f"{self.type(size.dtype)}({', '.join('parameters.' + word for word in words)})"
            start.append(self.let(size.name, size.dtype, value))
        for memory in program.buffers:
            fields.append(f"{memory.name}_offset")
            start.append(f"let {memory.name}_first = i32(parameters.{fields[-1]} / {memory.dtype.itemsize}u);")
        start += [f"var {memory.name}: {self._array(memory)};" for memory in self.arrays("local")]
        lines = [
            f"struct Parameters {{ {', '.join(field + ': u32' for field in fields)} }}",
            "@group(0) @binding(0) var<uniform> parameters: Parameters;",
            "@group(0) @binding(1) var<storage, read_write> report: atomic<u32>;",
            *[
                f"@group(1) @binding({at}) var<storage, read_write> {memory.name}: {self._array(memory)};"
                for at, memory in enumerate(program.buffers)
            ],
            *[f"var<workgroup> {memory.name}: {self._array(memory)};" for memory in self.arrays("shared")],
            *[line for function in self._functions.values() for line in ["", *function]],
            "",
            f"@compute @workgroup_size({program.threads})",
            f"fn {program.name}(",
            "    @builtin(local_invocation_index) thread: u32,",
            "    @builtin(workgroup_id) place: vec3<u32>,",
            "    @builtin(num_workgroups) places: vec3<u32>,",
            *(["    @builtin(subgroup_invocation_id) lane: u32,"] if "subgroupShuffle(" in "".join(body) else []),
            ") {",
            "    let block = place.y * places.x + place.x;  // no axis of a dispatch may be long",
            "    if block >= parameters.blocks { return; }",
            "    var fault = 0u;",
            *indented(start + (self._from_first(body) if self._is_raw else body)),
            "    if fault != 0u { atomicStore(&report, parameters.faults + fault - 1u); }",
            *(indented(_LOOP_TEST) if self._cuts_loops else []),
            "}\n",
        ]
        text = "\n".join(lines)
        return "\n\n".join([*definitions_for(text), text])

    def _from_first(self, body: list[str]) -> list[str]:
        """WGSL has no pointer to an element, so an author's `x[i]` is made to count from the tensor's first."""
        firsts = {f"{x.name}[": f"{x.name}[{x.name}_first + i32(" for x in self.program.buffers}
        closers: list[str] = []

        def bracket(found: re.Match[str]) -> str:
            if found[0] == "]":
                return closers.pop() if closers else "]"
            closers.append(")]" if found[0] in firsts else "]")
            return firsts.get(found[0], found[0])

        if any(map(self._is_packed, self.program.buffers)):
            raise TypeError("raw source for WebGPU cannot take tensors whose elements have fewer than 32 bits")
        return re.sub(r"\w*\[|\]", bracket, "\n".join(body)).splitlines()

    def _is_packed(self, memory: ir.Memory) -> bool:
        return memory.space == "global" and memory.dtype.itemsize < 4

    def _word(self, memory: ir.Memory) -> str:
        """The type that an array's atomic operations are on."""
        sign = "i" if memory.dtype.kind == SIGNED else "u"
        return f"{sign}64" if memory in self._long else f"{sign}32" if memory.dtype.itemsize == 4 else "u32"

    def _array(self, memory: ir.Memory) -> str:
        element = self.type(memory.dtype)
        if self._is_packed(memory):
            element = "atomic<u32>" if memory.written else "u32"
        elif memory.atomic:
            element = f"atomic<{self._word(memory)}>"
            element = f"array<{element}, 2>" if memory.dtype.itemsize == 8 and memory not in self._long else element
        return f"array<{element}>" if memory.space == "global" else f"array<{element}, {memory.size}>"

    def _position(self, memory: ir.Memory, offset: str) -> str:
        offset = self.as_index(offset)
        return f"u32({memory.name}_first + {offset})" if memory.space == "global" else offset

    def element(self, memory: ir.Memory, offset: str) -> str:
        return f"{memory.name}[{self._position(memory, offset)}]"

    def _part(self, memory: ir.Memory, offset: str) -> tuple[str, str]:
        """The word with a narrow element, and the element's first bit and width."""
        position, size = self._position(memory, offset), memory.dtype.itemsize
        return f"{memory.name}[{position} / {4 // size}u]", f"{position} % {4 // size}u * {8 * size}u, {8 * size}u"

    def _as_word(self, memory: ir.Memory, x: str) -> str:
        return f"{self._word(memory)}(joined({x}))" if memory in self._long else f"bitcast<{self._word(memory)}>({x})"

    def _from_word(self, memory: ir.Memory, word: str) -> str:
        return f"parted(u64({word}))" if memory in self._long else f"bitcast<{self.type(memory.dtype)}>({word})"

    def _is_split(self, memory: ir.Memory) -> bool:
        return memory.atomic and memory.dtype.itemsize == 8 and memory not in self._long

    def load(self, memory: ir.Memory, offset: str) -> str:
        if self._is_packed(memory):
            word, bits = self._part(memory, offset)
            word = f"atomicLoad(&{word})" if memory.written else word
            return self.from_bits(f"extractBits({word}, {bits})", memory.dtype)
        element = self.element(memory, offset)
        if self._is_split(memory):
            return f"x64(atomicLoad(&{element}[0]), atomicLoad(&{element}[1]))"
        return self._from_word(memory, f"atomicLoad(&{element})") if memory.atomic else element

    def store(self, memory: ir.Memory, offset: str, x: str) -> list[str]:
        dtype, element = memory.dtype, self.element(memory, offset)
        if self._is_packed(memory):
            word, bits = self._part(memory, offset)
            return self._swapped(word, f"insertBits(seen, {self.to_bits(x, dtype)}, {bits})")
        if self._is_split(memory):
            return [f"atomicStore(&{element}[{half}], {x}[{half}]);" for half in range(2)]
        if memory.atomic:
            return [f"atomicStore(&{element}, {self._as_word(memory, x)});"]
        return [f"{element} = {self.widen(self.narrow(x, dtype), dtype) if dtype in HALVES else x};"]

    def _swapped(self, word: str, new: str, note: Sequence[str] = (), give_up: str = "") -> list[str]:
        """Tries until the word is replaced by `new`, an expression of what was `seen` in it."""
        attempt = [
            *note,
            *([f"if {give_up} {{ break; }}"] if give_up else []),
            f"let attempt = atomicCompareExchangeWeak(&{word}, seen, {new});",
            "if attempt.exchanged { break; }",
            "seen = attempt.old_value;",
        ]
        return [f"for (var seen = atomicLoad(&{word});;) {{", *indented(attempt), "}"]

    def atomic(self, op: str, memory: ir.Memory, offset: str, operands: Sequence[str], old: str) -> list[str]:
        dtype, element, x = memory.dtype, self.element(memory, offset), operands[-1]
        if self._is_split(memory):
            carry = f"u32({old}.x + {x}.x < {old}.x)"
            return [f"{old}.x = atomicAdd(&{element}[0], {x}.x);", f"atomicAdd(&{element}[1], {x}.y + {carry});"]
        note = [f"{old} = {self._from_word(memory, 'seen')};"]
        if op == "compare_exchange":
            differs = self.operation("not_equal", dtype, [old, operands[0]])
            return self._swapped(element, self._as_word(memory, x), note, differs)
        if dtype.kind == FLOAT:
            return self._swapped(element, self._as_word(memory, self.combined(op, dtype, old, x)), note)
        return [f"{old} = {self._from_word(memory, f'{_ATOMICS[op]}(&{element}, {self._as_word(memory, x)})')};"]

    def builtin(self, name: str) -> str:
        return self.cast(name, uint32, self.program.index)

    def barrier(self) -> list[str]:
        exchanges = any(memory.read and memory.written for memory in self.program.buffers)
        return [*(["storageBarrier();"] if exchanges else []), "workgroupBarrier();"]

    def subgroup(self, op: str, dtype: DType, operands: Sequence[str]) -> str:
        """By shuffles, since the adapter's subgroups may be several of ours. Without them, ours have one lane."""
        lanes, name = self.program.subgroup_size, self.type(dtype)
        if lanes == 1:
            return operands[0]
        if op == "subgroup_shuffle":
            return (
                f"subgroupShuffle({operands[0]}, lane / {lanes}u * {lanes}u + {self.cast(operands[1], int32, uint32)})"
            )
        function = f"{op}_of_{dtype}"
        self._functions[function] = [
            f"fn {function}(mine: {name}) -> {name} {{",
            "    var total = mine;",
            *[
                f"    {{ let other = subgroupShuffleXor(total, {1 << bit}u); "
                f"total = {self.operation(SUBGROUP_OPS[op], dtype, ['total', 'other'])}; }}"
                for bit in range(lanes.bit_length() - 1)
            ],
            "    return total;",
            "}",
        ]
        return f"{function}({operands[0]})"
