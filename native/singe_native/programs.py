"""Elementwise programs: a map, or a composite made of maps, as instructions for the C interpreter.

A composite's program comes from running its decomposition on tensors that only take notes. So activations,
optimizer steps and random bits are each written once, in the core, and still run in one pass over memory.
"""

from __future__ import annotations

from collections import Counter
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Union

from singe.core.backend import CPU
from singe.core.dispatch import Op
from singe.core.dtypes import BOOL, FLOAT, HALVES, DType, bool_, complex64, float16, float32, float64, int16, real_of
from singe.core.tensor import Tensor
from singe.ops.maps import constant
from singe.ops.reshaping import bitcast
from singe.ops.tracing import Inexpressible, Tracing

from . import complexes, tuning
from ._kernels import lib
from .steps import bits_like, find

if TYPE_CHECKING:
    from singe.core.dispatch import Attrs, Tensors

_ON_BOOLEANS = {"add": "bitwise_or", "multiply": "bitwise_and", "bitwise_invert": "logical_not"}
_WHOLE_ALREADY = ("ceil", "floor", "round", "trunc")
_CHEAP = """copy where clip beyond_band prelu scaled_or_zero negative abs sign relu relu_backward add subtract multiply
    maximum minimum copysign ceil floor trunc round equal not_equal less less_equal greater greater_equal
    isnan isinf isfinite signbit logical_not bitwise_and bitwise_or bitwise_xor bitwise_invert
    bitwise_left_shift bitwise_right_shift"""
_WORK = {"map_" + name: 1 for name in _CHEAP.split()}


class Port(NamedTuple):
    """Real numbers in one of a step's operands: the inputs, the constants, and then the outputs."""

    source: int
    shift: int
    size: int


class Instruction:
    """Also the name of its own result."""

    def __init__(self, body: Any, size: int, operands: tuple[Value, ...], element: str = "", name: str = "") -> None:
        self.element, self.name = element, name
        self.body = body
        self.size = size
        self.operands = operands


Value = Union[Port, Instruction]


class Program(NamedTuple):
    constants: Tensors
    inputs: list[Port]
    outputs: list[Port]
    instructions: list[dict[str, Any]]
    temporaries: int
    widest: int
    work: int


class Tracer(Tracing):
    """Notes the ops on its tensors. A tensor's `context` is its value, or a list of two for a complex one."""

    def __init__(self, isa: str, input_count: int) -> None:
        self.isa = isa
        self.input_count = input_count
        self.constants: list[Tensor] = []
        self.instructions: dict[tuple[Any, ...], Instruction] = {}  # keyed so that nothing is computed twice
        self.work = 0

    def value(self, x: Tensor) -> Any:
        if x.layout.mode is self:
            return x.context
        if x.layout.mode or x.ndim:
            raise Inexpressible
        if not any(x is known for known in self.constants):
            self.constants.append(x)
        return ports(self.input_count + [x is known for known in self.constants].index(True), x.dtype)

    def parts(self, x: Tensor) -> Tensors:
        return tuple([self.tensor(real_of(x.dtype), part) for part in self.value(x)])

    def emit(self, element: str, name: str, size: int, *operands: Value) -> Value:
        body = find(self.isa, element, name)
        if body is None:
            raise Inexpressible
        if (body, *operands) not in self.instructions:
            self.instructions[(body, *operands)] = Instruction(body, size, operands, element, name)
            self.work += _WORK.get(name, tuning.VECTOR_FUNCTION_WORK if name.startswith("map_") else 1)
        return self.instructions[(body, *operands)]

    def run(self, op: Op, tensors: Tensors, attrs: Attrs) -> Any:
        dtype = tensors[-1].dtype
        if op.name == "bitcast" and not dtype.is_complex and not attrs[0].is_complex:
            return self.tensor(attrs[0], tensors[0].context)
        if not op.elementwise:
            raise Inexpressible
        if op.decompose and not find(self.isa, "float32" if dtype in HALVES else dtype.name, "map_" + op.name):
            return op.decompose(tensors, *attrs)
        result: DType = op.infer(tuple([x.layout for x in tensors]), *attrs).dtype
        if op.name == "cast":
            return self.tensor(result, self.cast(tensors[0], result))
        if dtype.is_complex or result.is_complex:
            return self.tensor(result, self.on_parts(op.name, tensors, result))
        if op.name == "where":
            return self.tensor(
                result, self.emit(bits_like(dtype), "map_where", dtype.itemsize, *map(self.value, tensors))
            )
        if dtype in HALVES and op.name == "nextafter":
            return self.tensor(result, self.emit("uint16", "map_next_" + dtype.name, 2, *map(self.value, tensors)))
        if dtype in HALVES and op.name == "abs":
            return bitcast(bitcast(tensors[0], int16) & 0x7FFF, dtype)
        if dtype in HALVES:
            return self.run(op, tuple([x.astype(float32) for x in tensors]), attrs).astype(result)
        if op.name in _WHOLE_ALREADY and dtype.kind != FLOAT:
            return self.tensor(result, self.value(tensors[0]))
        name, element = (_ON_BOOLEANS.get(op.name, op.name), "uint8") if dtype.kind == BOOL else (op.name, dtype.name)
        return self.tensor(result, self.emit(element, "map_" + name, result.itemsize, *map(self.value, tensors)))

    def on_parts(self, name: str, tensors: Tensors, result: DType) -> Any:
        parts = [part for x in tensors for part in (self.parts(x) if x.dtype.is_complex else (x,))]
        answer = complexes.FORMULAS[name](*parts)
        return [self.cast(part, real_of(result)) for part in answer] if result.is_complex else self.value(answer)

    def cast(self, x: Tensor, target: DType) -> Any:
        source, value = x.dtype, self.value(x)
        if source is target:
            return value
        if source.is_complex and target is bool_:
            real, imaginary = self.parts(x)
            return self.value((real != 0) | (imaginary != 0))
        if target.is_complex:
            parts = self.parts(x) if source.is_complex else (x, constant("astype", 0, real_of(target), CPU))
            return [self.cast(part, real_of(target)) for part in parts]
        if source in HALVES:
            return self.cast(self.tensor(float32, self.emit("float32", "from_" + source.name, 4, value)), target)
        if target in HALVES:
            single = (
                self.emit("float64", "to_odd_float32", 4, value) if (source, target) == (float64, float16) else None
            )
            return self.emit("float32", "to_" + target.name, 2, single or self.cast(x, float32))
        name = "to_" + target.name.removeprefix("u")
        return self.emit("uint8" if source.kind == BOOL else source.name, name, target.itemsize, value)


def ports(source: int, dtype: DType) -> Any:
    size = real_of(dtype).itemsize
    return [Port(source, 0, size), Port(source, size, size)] if dtype.is_complex else Port(source, 0, size)


def _flattened(values: list[Any]) -> list[Any]:
    return [part for value in values for part in (value if isinstance(value, list) else [value])]


@lru_cache(maxsize=1024)
def program_for(
    isa: str, op: Op, attrs: Attrs, inputs: tuple[DType, ...], outputs: tuple[DType, ...]
) -> Program | None:
    """A program serves every shape."""
    tracer = Tracer(isa, len(inputs))
    if {*inputs, *outputs} == {complex64} and find(isa, "float32", "complex_" + op.name):  # no need to part them
        *given, out = [Port(place, 0, 8) for place in range(len(inputs) + 1)]
        return _assemble(tracer, [tracer.emit("float32", "complex_" + op.name, 8, *given)], [out])
    try:
        results = tracer.run(
            op, tuple([tracer.tensor(dtype, ports(i, dtype)) for i, dtype in enumerate(inputs)]), attrs
        )
        values = [
            tracer.cast(x, dtype) for x, dtype in zip([results] if isinstance(results, Tensor) else results, outputs)
        ]
        places = [ports(i, dtype) for i, dtype in enumerate(outputs, len(inputs) + len(tracer.constants))]
        for i, dtype in enumerate(outputs):
            if dtype is complex64:  # whose parts are quicker joined in vectors than stored apart
                values[i] = tracer.emit("float32", "to_complex64", 8, *values[i])
                places[i] = places[i][0]._replace(size=8)
        return _assemble(tracer, _flattened(values), _flattened(places))
    except Inexpressible:
        return None


def _paired(isa: str, code: list[Instruction], results: list[Value]) -> list[Instruction]:
    """Where one loop does an instruction and its only reader, the reader becomes that loop."""
    readers = Counter([*results, *[operand for instruction in code for operand in instruction.operands]])
    absorbed = set()
    for outer in code:
        for side, inner in enumerate(outer.operands if len(outer.operands) == 2 else ()):
            if isinstance(inner, Port) or readers[inner] > 1 or len(inner.operands) != 2:
                continue
            suffix = outer.name.removeprefix("map") + ("_from" if side and outer.name == "map_subtract" else "")
            if body := inner.element == outer.element and find(isa, outer.element, inner.name + suffix):
                outer.body, outer.operands = body, (*inner.operands, outer.operands[1 - side])
                absorbed.add(inner)
                break
    return [instruction for instruction in code if instruction not in absorbed]


def _assemble(tracer: Tracer, results: list[Value], outputs: list[Port]) -> Program:
    """Order the instructions that matter, and give each result a slot."""

    def copy(value: Value) -> Instruction:
        return Instruction(find(tracer.isa, f"uint{8 * value.size}", "map_copy"), value.size, (value,))

    def reads_input(instruction: Instruction) -> bool:
        return any(isinstance(x, Port) and x.source < tracer.input_count for x in instruction.operands)

    live: set[Value] = set(results)
    code: list[Instruction] = []
    for instruction in reversed(tracer.instructions.values()):
        if instruction in live:
            live.update(instruction.operands)
            code.insert(0, instruction)
    code = _paired(tracer.isa, code, results)
    live = {*results, *[operand for instruction in code for operand in instruction.operands]}
    finals = [copy(value) if isinstance(value, Port) else value for value in results]
    code += [final for final, value in zip(finals, results) if final is not value]

    # An output may be the same memory as an input, so none is written before the last input has been read.
    safe = set(code[max([place for place, each in enumerate(code) if reads_input(each)], default=0) :])
    inputs = sorted(value for value in live if isinstance(value, Port))
    slots: dict[Value, int] = {port: slot for slot, port in enumerate(inputs)}
    for slot, final in enumerate(finals, len(inputs)):
        if final not in safe or final in slots:
            code.append(final := copy(final))
        slots[final] = slot

    last_reader = {operand: instruction for instruction in code for operand in instruction.operands}
    first_temporary = slot_count = len(inputs) + len(outputs)
    free: list[int] = []
    listing = []
    for instruction in code:
        if instruction not in slots:
            slots[instruction] = free.pop() if free else slot_count
            slot_count = max(slot_count, slots[instruction] + 1)
        read = [slots[operand] for operand in instruction.operands]
        padded = read + read[:1] * 2
        listing.append(
            {"body": instruction.body, "out": slots[instruction], **dict(zip(("first", "second", "third"), padded))}
        )
        ended = {slots[operand] for operand in instruction.operands if last_reader[operand] is instruction}
        free += [slot for slot in sorted(ended) if slot >= first_temporary]
    if slot_count > lib.SG_MAX_SLOTS or outputs[-1].source >= lib.SG_MAX_OPERANDS:
        raise Inexpressible
    widest = max(value.size for value in slots)
    return Program(
        tuple(tracer.constants), inputs, outputs, listing, slot_count - first_temporary, widest, tracer.work or 1
    )
