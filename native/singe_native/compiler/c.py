"""The C dialects: one for a number that a whole subgroup has in common, and one for a vector with a lane for each."""

from __future__ import annotations

from collections.abc import Sequence

from singe.core.dtypes import BOOL, FLOAT, HALVES, INTEGER, DType, bool_, dtype_named, float32, float64, uint16
from singe.kernel import ir

from ..tuning import STACK_ARRAY_BYTES, UNROLLED_INSTRUCTIONS, UNROLLED_ROUNDS
from .dialect import OPERATORS, Dialect, unsigned

_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_INLINED = ("erf", "erfc", "exp", "expm1", "log", "log10", "log1p", "log2", "tanh")  # in float32, by simd/functions.h
_SIMPLE = ("abs", "ceil", "copysign", "floor", "round", "sqrt", "trunc")  # the compiler vectorizes these itself
_ALIGNMENT = 64


class C(Dialect):
    """The thread loop is around the body, which sees `block`, and the number of its subgroup as `gang`."""

    def __init__(self, program: ir.Program) -> None:
        super().__init__(program)
        self.vector_types: dict[str, str] = {}  # their definitions
        self.bodies: list[tuple[DType, str]] = []  # the plugin's loops that the kernel calls
        self.memory_bytes = 0

    def module(self, body: list[str]) -> str:
        program, index = self.program, self.type(self.program.index)
        head = []
        for place, each in enumerate(program.buffers):
            pointer = self.element_type(each.dtype) + (" *" if each.written else " const *restrict ")
            head.append(f"{pointer}{each.name} = (void *)operands[{place}];")
        head += [f"const {index} {size.name} = sizes[{place}];" for place, size in enumerate(program.sizes)]
        head += [self._array(each) for each in program.arrays]
        return "\n".join(
            [
                f"typedef {index} position;",
                '#include "simd/subgroups.h"',
                *self.vector_types.values(),
                "",
                "int run(char *const *operands, const int64_t *sizes, const void *const *bodies, char *memory,",
                "        int64_t first, int64_t last) {",
                *["    " + line for line in head],
                "    for (position block = first; block < last; block++) {",
                "        const position gang = 0;",
                *["        " + line for line in body],
                "    }",
                "    return SG_OK;",
                "}\n",
            ]
        )

    def _array(self, memory: ir.Memory) -> str:
        lanes, element = self.program.subgroup_size, self.element_type(memory.dtype)
        count = memory.size * (-(-self.program.threads // lanes) * lanes if memory.space == "local" else 1)
        nbytes = count * memory.dtype.itemsize
        if nbytes <= STACK_ARRAY_BYTES:
            return f"_Alignas({_ALIGNMENT}) {element} {memory.name}[{count}];"
        start, self.memory_bytes = self.memory_bytes, self.memory_bytes + nbytes + -nbytes % _ALIGNMENT
        return f"{element} *restrict {memory.name} = (void *)(memory + {start});"

    def builtin(self, name: str) -> str:
        return "(gang * LANES)" if name == "thread" else "block"

    def bitcast(self, x: str, source: DType, target: DType) -> str:
        return f"BITCAST({self.type(source)}, {self.type(target)}, {x})"

    def through(self, body: str, result: DType, a: str, b: str = "0") -> str:
        return f"THROUGH({body}, 1, {self.type(result)}, {a}, {b})"

    def widen(self, bits: str, half: DType) -> str:
        return self.through(f"from_{half}", float32, bits)

    def narrow(self, x: str, half: DType) -> str:
        return self.through(f"to_{half}", uint16, x)

    def function(self, op: str, dtype: DType, operands: Sequence[str]) -> str:
        return f"{op}(splat({operands[0]}))[0]" if op == "normal_cdf" else super().function(op, dtype, operands)

    def fail(self, fault: int) -> list[str]:
        return [f"return SG_FIRST_FAULT + {fault};"]

    def loop_hint(self, loop: ir.For) -> list[str]:
        inside = list(ir.walk(loop.body))
        is_innermost = not any(isinstance(each, (ir.For, ir.While, ir.Barrier)) for each in inside)
        rounds = UNROLLED_ROUNDS if isinstance(loop.stop, ir.Const) else UNROLLED_ROUNDS // 2
        return [f"#pragma GCC unroll {rounds}"] if is_innermost and len(inside) <= UNROLLED_INSTRUCTIONS else []

    def barrier(self) -> list[str]:
        return []  # what precedes it has run for the whole block

    def atomic(self, op: str, memory: ir.Memory, offset: str, operands: Sequence[str], old: str) -> list[str]:
        place, dtype, value = f"{memory.name}[{offset}]", memory.dtype, operands[-1]
        if op == "add" and dtype.kind & INTEGER and memory.space == "global":
            return [f"{old} = __atomic_fetch_add(&{place}, {value}, __ATOMIC_RELAXED);"]
        if op == "compare_exchange":
            value = f"(seen == {operands[0]} ? {value} : seen)"
        elif op != "exchange":
            value = self.operation(op, dtype, ["seen", value])
        update = [f"{place} = {value};"]  # a block runs on one core
        if memory.space == "global":
            swap = f"__atomic_compare_exchange(&{place}, &seen, &wanted, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)"
            update = [f"{self.type(dtype)} wanted;", f"do wanted = {value};", f"while (!{swap});"]
        return [f"{self.type(dtype)} seen = {place};", *update, f"{old} = seen;"]


class Vectors(C):
    """Bools are masks. Operands are variables."""

    def __init__(self, scalars: C) -> None:
        super().__init__(scalars.program)
        self.scalars = scalars

    def type(self, dtype: DType) -> str:
        dtype = dtype_named("int32") if dtype.kind == BOOL else dtype
        name, word = f"{dtype}s", self.scalars.type(dtype_named(f"int{8 * dtype.itemsize}"))
        self.scalars.vector_types[name] = f"VECTOR_TYPE({name}, {self.scalars.type(dtype)}, {word})"
        return name

    def splat(self, x: str, dtype: DType) -> str:
        return f"{self.type(dtype)}_of({f'-(int){x}' if dtype.kind == BOOL else x})"

    def literal(self, value: object, dtype: DType) -> str:
        return self.splat(self.scalars.literal(value, dtype), dtype)

    def converted(self, x: str, target: DType) -> str:
        return f"__builtin_convertvector({x}, {self.type(target)})"

    def through(self, body: str, result: DType, a: str, b: str = "0") -> str:
        return f"THROUGH({body}, LANES, {self.type(result)}, {a}, {b})"

    def _from_plugin(self, name: str, dtype: DType, result: DType, operands: Sequence[str]) -> str:
        bodies = self.scalars.bodies
        if (dtype, name) not in bodies:
            bodies.append((dtype, name))
        return self.through(f"bodies[{bodies.index((dtype, name))}]", result, operands[0], operands[-1])

    def select(self, condition: str, then: str, otherwise: str, dtype: DType) -> str:
        return f"{self.type(dtype)}_choose({condition}, {then}, {otherwise})"

    def operation(self, op: str, dtype: DType, operands: Sequence[str]) -> str:
        a, b = operands[0], operands[-1]
        if op in _COMPARISONS or op == "isnan":
            operator = OPERATORS.get(op, "!=")
            if dtype.itemsize == 8:  # gcc splits other operations on vectors that fill two registers, but not these
                return f"BY_LANE(bits, -({a}[lane] {operator} {b}[lane]))"
            return self.converted(f"{a} {operator} {b}", bool_)
        if op in ("maximum", "minimum") and dtype is float32:
            return f"vector_{op}({a}, {b})"
        if op == "quotient" and dtype.itemsize <= 4:  # exact, and unlike integer division it is a vector instruction
            return self.converted(f"{self.converted(a, float64)} / {self.converted(b, float64)}", dtype)
        if op == "rest":
            return f"({a} - {self.operation('quotient', dtype, operands)} * {b})"
        if op in OPERATORS:
            return f"({a} {OPERATORS[op]} {b})"
        return (
            f"(~{a})"
            if op == "bitwise_invert"
            else f"(-{a})"
            if op == "negative"
            else super().operation(op, dtype, operands)
        )

    def function(self, op: str, dtype: DType, operands: Sequence[str]) -> str:
        if op == "normal_cdf":
            return f"{op}({operands[0]})"
        if op in _INLINED and dtype is float32:
            return f"vector_{op}({operands[0]})"
        if op in _SIMPLE:
            return f"BY_LANE({self.type(dtype)}, {super().function(op, dtype, [x + '[lane]' for x in operands])})"
        return self._from_plugin("map_" + op, dtype, dtype, operands)

    def cast(self, x: str, source: DType, target: DType) -> str:
        if target.kind == BOOL:
            return self.operation("not_equal", source, [x, self.literal(0, source)])
        if source.kind != FLOAT or target.kind == FLOAT:
            return self.converted(f"-{x}" if source.kind == BOOL else x, target)
        general = self._from_plugin(f"to_int{8 * target.itemsize}", source, target, [x])
        if source is not float32:
            return general
        return f"(all_lanes(magnitude({x}) < 0x1p31f) ? {self.converted(self.converted(x, bool_), target)} : {general})"

    def stored_dtype(self, dtype: DType) -> DType:
        return unsigned(dtype) if dtype in HALVES or dtype.kind == BOOL else dtype

    def decoded(self, x: str, dtype: DType) -> str:
        """The values of elements as memory holds them."""
        return (
            self.widen(x, dtype) if dtype in HALVES else self.cast(x, unsigned(dtype), dtype) if dtype is bool_ else x
        )

    def encoded(self, x: str, dtype: DType) -> str:
        return (
            self.narrow(x, dtype) if dtype in HALVES else self.cast(x, dtype, unsigned(dtype)) if dtype is bool_ else x
        )

    def subgroup(self, op: str, dtype: DType, operands: Sequence[str]) -> str:
        name = self.type(dtype)
        if op == "subgroup_shuffle":
            return f"PERMUTED({name}, {operands[0]}, {operands[1]})"
        combine = {"subgroup_sum": "add", "subgroup_max": "maximum", "subgroup_min": "minimum"}[op]
        if dtype is float32 and combine != "add":
            return f"{combine}_of_lanes({operands[0]})"
        folded = self.operation(combine, dtype, ["x", "y"])
        spans = [span for span in (8, 4, 2, 1) if span < self.program.subgroup_size]
        steps = " ".join(f"y = ACROSS(x, {span}), x = {folded};" for span in spans)
        return f"({{ {name} x = {operands[0]}, y; {steps} x[0]; }})"
