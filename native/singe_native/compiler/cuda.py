"""The dialect for CUDA."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import ClassVar

from singe.core.dtypes import FLOAT, HALVES, DType, float32
from singe.kernel import ir
from singe.kernel.expansions import FLOATS
from singe.kernel.launches import Machine
from singe.kernel.values import context

from ..tuning import GPU_BLOCK, UNROLLED_TRIPS
from .devices import SUBGROUP_OPS, DeviceDialect, indented, prelude
from .dialect import unsigned
from .renderer import Renderer
from .tensor_cores import TensorCores

_WIDEST_ACCESS = 16  # bytes
_OVERLAPS_FROM = 90
# Waits until the kernel before has finished. Letting the next one in any sooner than the end slows most networks.
_TAKE_TURN = 'asm volatile("griddepcontrol.wait;" ::: "memory");'
_ATOMICS = {
    "add": "atomicAdd",
    "maximum": "atomicMax",
    "minimum": "atomicMin",
    "bitwise_and": "atomicAnd",
    "bitwise_or": "atomicOr",
    "bitwise_xor": "atomicXor",
    "exchange": "atomicExch",
    "compare_exchange": "atomicCAS",
}


def machine(name: str, shared_bytes: int = 64 * 1024) -> Machine:
    floats = {op: expand for op, expand in FLOATS.items() if op != "rsqrt"}
    floats["normal_cdf"] = lambda x: None if x.dtype is float32 else FLOATS["normal_cdf"](x)
    return Machine(name, 32, GPU_BLOCK, max_shared_bytes=shared_bytes, max_local_bytes=16 * 1024, floats=floats)


@cache
def stepwise(machine: Machine) -> Machine:
    """With each product rounded, as an op by itself rounds it. The compiler would fuse it into a sum that follows."""
    rounding = {"multiply": lambda a, b: context().compute("rounded_product", [a, b], a.dtype)}
    return replace(machine, floats={**machine.floats, **rounding})


def source(translate: Callable[[Machine], ir.Program]) -> str:
    return Renderer(Cuda(translate(_NOTIONAL), 90)).render()


_NOTIONAL = machine("cuda")


class Cuda(DeviceDialect):
    """The parameters are the buffers, where to report a fault, the number of the first fault, and the sizes."""

    TILES_FROM: ClassVar[float] = 80  # the compute capability that has tensor cores of our kind, and cp.async

    def __init__(self, program: ir.Program, capability: int) -> None:
        super().__init__(program)
        specials = [statement for statement in ir.walk(program.body) if isinstance(statement, ir.Special)]
        self.tiles = TensorCores(self) if specials and capability >= self.TILES_FROM else None
        self.overlaps = program.overlaps and capability >= _OVERLAPS_FROM
        overlay = next(([tile.memory for tile in each.tiles] for each in specials if each.name == "overlay"), [])
        others = [memory for memory in self.arrays("shared") if memory not in overlay]
        self._starts: dict[ir.Memory, int] = {}
        end = self._lay_out(others, 0)
        self.shared_bytes = max(self._lay_out(overlay[:1], end), self._lay_out(overlay[1:], end))

    def _lay_out(self, arrays: list[ir.Memory], start: int) -> int:
        for memory in arrays:
            self._starts[memory] = start
            start += -(-memory.size * memory.dtype.itemsize // _WIDEST_ACCESS) * _WIDEST_ACCESS
        return start

    def module(self, body: list[str]) -> str:
        program = self.program
        # An input can overlap an output only element for element, and a lone output's store waits for the loads anyway.
        # But a restricted load may be moved ahead of the wait for the kernel that writes it.
        apart = "__restrict__ " if sum(x.written for x in program.buffers) == 1 and not self.overlaps else ""
        forms = {True: "{} *{}", False: "const {} *" + apart + "{}"}
        parameters = [forms[x.written].format(self.element_type(x.dtype), x.name) for x in program.buffers]
        parameters += ["unsigned *report", "unsigned faults"]
        parameters += [f"{self.type(size.dtype)} {size.name}" for size in program.sizes]
        lines = ["extern __shared__ Run<char, 16> room[];"] if self._starts else []
        for memory, start in self._starts.items():
            element = self.element_type(memory.dtype)
            lines.append(f"{element} *const {memory.name} = ({element} *)(room + {start // _WIDEST_ACCESS});")
        for memory in self.arrays("local"):
            size = self.tiles.size(memory) if self.tiles else memory.size
            lines.append(f"{self.element_type(memory.dtype)} {memory.name}[{size}];")
        lines += [_TAKE_TURN] if self.overlaps else []
        lines += ["unsigned fault = 0;", *body, "if (fault) *report = faults + fault - 1;"]
        header = f'extern "C" __global__ void __launch_bounds__({program.threads}) {program.name}('
        preludes = [prelude("common.cuh"), *([prelude("tiles.cuh")] if self.tiles else [])]
        return "\n".join([*preludes, header, f"    {', '.join(parameters)}) {{", *indented(lines), "}\n"])

    def builtin(self, name: str) -> str:
        return f"(({self.type(self.program.index)}){name}Idx.x)"

    def bitcast(self, x: str, source: DType, target: DType) -> str:
        return f"bitcast<{self.type(target)}>(({self.type(source)}){x})"

    def operation(self, op: str, dtype: DType, operands: Sequence[str]) -> str:
        if op == "rounded_product":
            return f"rounded_product({', '.join(operands)})"
        # This is inline assembly, past which the compiler does not move a checked load.
        if op == "maximum" and dtype is float32 and not self.program.faults:
            return f"float_maximum({', '.join(operands)})"
        return super().operation(op, dtype, operands)

    def function(self, op: str, dtype: DType, operands: Sequence[str]) -> str:
        return super().function("bounded_hypot" if (op, dtype.itemsize) == ("hypot", 8) else op, dtype, operands)

    def widen(self, bits: str, half: DType) -> str:
        return f"widen_{half}({bits})"

    def narrow(self, x: str, half: DType) -> str:
        return f"narrow_{half}({x})"

    def barrier(self) -> list[str]:
        return ["__syncthreads();"]

    def loop_hint(self, loop: ir.For) -> list[str]:
        bounds = [bound.value for bound in loop.reads() if isinstance(bound, ir.Const)]
        inner = list(ir.walk(loop.body))
        is_short = len(bounds) == 3 and len(range(*bounds)) <= UNROLLED_TRIPS
        indexes_own = any(isinstance(each, ir.Access) and each.place.memory.space == "local" for each in inner)
        is_innermost = not any(isinstance(each, (ir.For, ir.While, ir.Special)) for each in inner)
        return ["#pragma unroll"] if is_short and indexes_own and is_innermost else []

    def special(self, renderer: Renderer, statement: ir.Special) -> bool:
        return bool(self.tiles and self.tiles.emit(renderer, statement))

    def _lambda(self, op: str, dtype: DType) -> str:
        name = self.type(dtype)
        return f"[]({name} a, {name} b) -> {name} {{ return {self.combined(op, dtype, 'a', 'b')}; }}"

    def subgroup(self, op: str, dtype: DType, operands: Sequence[str]) -> str:
        if op == "subgroup_shuffle":
            return f"shuffle({', '.join(operands)})"
        return f"across_subgroup({operands[0]}, {self._lambda(SUBGROUP_OPS[op], dtype)})"

    def atomic(self, op: str, memory: ir.Memory, offset: str, operands: Sequence[str], old: str) -> list[str]:
        dtype, address = memory.dtype, f"&{self.element(memory, offset)}"
        if dtype.kind == FLOAT and op != "add":
            return [f"{old} = atomically({address}, {operands[0]}, {self._lambda(op, dtype)});"]
        word = self.type(dtype if dtype.kind == FLOAT or op in ("maximum", "minimum") else unsigned(dtype))
        return [f"{old} = {_ATOMICS[op]}(({word} *){address}, {', '.join(f'({word}){x}' for x in operands)});"]

    def element(self, memory: ir.Memory, offset: str) -> str:
        return super().element(memory, self.tiles.placed(memory, offset) if self.tiles else offset)

    def aligned(self, memory: ir.Memory, offset: str, count: int) -> str:
        if self.program.aligned:
            return "true"
        if memory.space == "shared":
            return f"(unsigned){offset} % {count} == 0"
        return f"is_aligned({memory.name} + {offset}, {count})"

    def pieces(self, memory: ir.Memory, offset: str, count: int) -> Iterator[tuple[str, slice]]:
        """A run as the widest accesses there are: the offset of each, and which of the elements it has."""
        first, widest = 0, 1 if memory.space == "local" else _WIDEST_ACCESS // memory.dtype.itemsize
        while first < count:
            width = min(widest, 1 << (count - first).bit_length() - 1)
            yield self.advanced(offset, first), slice(first, first + width)
            first += width

    def load_run(self, memory: ir.Memory, offset: str, variables: Sequence[str]) -> list[str]:
        lines, dtype = [], memory.dtype
        for start, part in self.pieces(memory, offset, len(variables)):
            names = variables[part]
            wide = [f"const auto run = {self._run(memory, start, len(names))};"]
            for step, name in enumerate(names):
                x = f"run.at[{step}]"
                wide.append(f"{name} = {self.widen(x, dtype) if dtype in HALVES else x};")
            lines += self._either(memory, start, len(names), wide, super().load_run(memory, start, names))
        return lines

    def store_run(self, memory: ir.Memory, offset: str, values: Sequence[str]) -> list[str]:
        lines, dtype = [], memory.dtype
        for start, part in self.pieces(memory, offset, len(values)):
            held = [self.narrow(x, dtype) if dtype in HALVES else x for x in values[part]]
            listed = ", ".join(f"({self.element_type(dtype)}){x}" for x in held)
            wide = [f"{self._run(memory, start, len(held))} = {{{{{listed}}}}};"]
            lines += self._either(memory, start, len(held), wide, super().store_run(memory, start, values[part]))
        return lines

    def _run(self, memory: ir.Memory, offset: str, count: int) -> str:
        return f"*(Run<{self.element_type(memory.dtype)}, {count}> *)&{self.element(memory, offset)}"

    def _either(self, memory: ir.Memory, offset: str, count: int, wide: list[str], apart: list[str]) -> list[str]:
        if count == 1 or self.program.aligned:
            return apart if count == 1 else ["{", *indented(wide), "}"]
        return [f"if ({self.aligned(memory, offset, count)}) {{", *indented(wide), "} else {", *indented(apart), "}"]
