"""The IR: what one thread does, as typed instructions under structured control flow, with no jumps.

A `Var` is set once, unless a `Declare` introduces it. Values are never half floats: an array of them is read as
float32, and rounds what is stored. Threads and blocks are each numbered along one axis.

The ops of `Compute` take operands of one dtype, and are defined on all of their values, unless noted:

    add subtract multiply negative abs maximum minimum       integers wrap around, and NaN wins
    equal not_equal less less_equal greater greater_equal    on numbers; bools have only the first two
    bitwise_and bitwise_or bitwise_xor bitwise_invert        also on bools
    quotient rest              C's / and % of integers; the divisor is never 0 or -1
    shift_left shift_right     the count is below the width
    where                      a bool, and two choices
    cast bitcast               to the result's dtype
    to_float16 to_bfloat16     a float32, rounded to that precision
    divide isnan and the float functions of `language`, but for those that `expansions` spells out
    thread block               this thread's number in its block, and the block's in the grid
    subgroup_sum subgroup_max subgroup_min subgroup_shuffle  of 4 or 8 bytes; the whole subgroup takes part
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Union

from ..core.dtypes import DType


@dataclass(eq=False)
class Var:
    name: str  # an ASCII identifier that ends in a number of its own
    dtype: DType

    def __str__(self) -> str:
        return self.name


@dataclass(eq=False)
class Const:
    value: Any
    dtype: DType

    def __str__(self) -> str:
        return repr(self.value)


Value = Union[Var, Const]


@dataclass(eq=False)
class Memory:
    """A tensor's elements, counted from its first ("global"), or `size` of a block's ("shared") or a thread's."""

    name: str
    dtype: DType
    space: str
    size: int = 0
    read: bool = False
    written: bool = False
    atomic: bool = False


class Place(NamedTuple):
    """An element. Unless 0 <= index < extent for each pair of `bounds`, it is left alone and `fault` is reported."""

    memory: Memory
    offset: Value
    bounds: tuple[tuple[Value, Value], ...] = ()
    fault: int = 0

    def reads(self) -> tuple[Value, ...]:
        return (self.offset, *[value for pair in self.bounds for value in pair])

    def __str__(self) -> str:
        checks = "".join(f", {index} < {extent}" for index, extent in self.bounds)
        return f"{self.memory.name}[{self.offset}{checks}]"


class Tile(NamedTuple):
    memory: Memory
    offset: Value
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Statement:
    FORM = ""  # how it prints

    def reads(self) -> tuple[Value, ...]:
        return ()

    def sets(self) -> tuple[Var, ...]:
        return ()

    def blocks(self) -> tuple[Block, ...]:
        return ()

    def lines(self) -> Iterator[str]:
        yield self.FORM.format(s=self, reads=", ".join(map(str, self.reads())), sets=", ".join(map(str, self.sets())))
        for number, block in enumerate(self.blocks()):
            if number and block:
                yield "else:"
            yield from ["    " + line for statement in block for line in statement.lines()]


Block = list[Statement]


@dataclass(eq=False)
class Compute(Statement):
    FORM = "{sets}: {s.result.dtype} = {s.op}({reads})"
    result: Var
    op: str
    operands: tuple[Value, ...]
    line: str = ""

    @property
    def operand_dtype(self) -> DType:
        return self.operands[self.op == "where"].dtype if self.operands else self.result.dtype

    def reads(self) -> tuple[Value, ...]:
        return self.operands

    def sets(self) -> tuple[Var, ...]:
        return (self.result,)


@dataclass(eq=False)
class Assign(Statement):
    FORM = "{sets} = {reads}"
    variable: Var
    value: Value

    def reads(self) -> tuple[Value, ...]:
        return (self.value,)

    def sets(self) -> tuple[Var, ...]:
        return (self.variable,)


class Declare(Assign):
    FORM = "var {sets}: {s.variable.dtype} = {reads}"


@dataclass(eq=False)
class Access(Statement):
    place: Place


@dataclass(eq=False)
class Load(Access):
    """Of consecutive elements, as `Store` is. Out of bounds, the results are zero."""

    FORM = "{sets} = {s.place}"
    results: tuple[Var, ...]

    def reads(self) -> tuple[Value, ...]:
        return self.place.reads()

    def sets(self) -> tuple[Var, ...]:
        return self.results


@dataclass(eq=False)
class Store(Access):
    values: tuple[Value, ...]

    def reads(self) -> tuple[Value, ...]:
        return self.place.reads() + self.values

    def lines(self) -> Iterator[str]:
        yield f"{self.place} = {', '.join(map(str, self.values))}"


@dataclass(eq=False)
class Atomic(Access):
    """add, maximum, minimum, bitwise_and, bitwise_or, bitwise_xor, exchange, or compare_exchange(expected, new).

    The result is the element's old value. The elements have 4 or 8 bytes.
    """

    result: Var
    op: str
    operands: tuple[Value, ...]

    def reads(self) -> tuple[Value, ...]:
        return self.place.reads() + self.operands

    def sets(self) -> tuple[Var, ...]:
        return (self.result,)

    def lines(self) -> Iterator[str]:
        yield f"{self.result} = atomic {self.op}({self.place}, {', '.join(map(str, self.operands))})"


@dataclass(eq=False)
class If(Statement):
    FORM = "if {reads}:"
    condition: Value
    then: Block
    otherwise: Block

    def reads(self) -> tuple[Value, ...]:
        return (self.condition,)

    def blocks(self) -> tuple[Block, ...]:
        return self.then, self.otherwise


@dataclass(eq=False)
class While(Statement):
    FORM = "while {reads}:"
    condition: Var
    body: Block

    def reads(self) -> tuple[Value, ...]:
        return (self.condition,)

    def blocks(self) -> tuple[Block, ...]:
        return (self.body,)


@dataclass(eq=False)
class For(Statement):
    """Only a constant step may be negative."""

    FORM = "for {sets} in range({reads}):"
    counter: Var
    start: Value
    stop: Value
    step: Value
    body: Block

    @property
    def comparison(self) -> str:
        return "greater" if isinstance(self.step, Const) and self.step.value < 0 else "less"

    def reads(self) -> tuple[Value, ...]:
        return self.start, self.stop, self.step

    def sets(self) -> tuple[Var, ...]:
        return (self.counter,)

    def blocks(self) -> tuple[Block, ...]:
        return (self.body,)


@dataclass(eq=False)
class Barrier(Statement):
    """Every thread of the block reaches it, and then sees what the others wrote, to any memory."""

    FORM = "barrier"
    line: str


@dataclass(eq=False)
class Fail(Statement):
    """Makes the launch raise one of the program's faults. The thread may stop or go on."""

    FORM = "fail {s.fault}"
    fault: int


@dataclass(eq=False)
class Special(Statement):
    """Something that a target may have hardware for. Any other runs `body`.

    clear_tile (sums), multiply_tiles (sums, a, b) and store_tile (target, sums) involve the whole block, and only
    they touch the sums, which a target may keep as it likes. The body of copy_async has a `Load` and a `Store`.
    That of wait_copies is a barrier.
    """

    FORM = "{s.name}:"
    name: str
    tiles: tuple[Tile, ...]
    body: Block

    def reads(self) -> tuple[Value, ...]:
        return tuple(tile.offset for tile in self.tiles)

    def blocks(self) -> tuple[Block, ...]:
        return (self.body,)


@dataclass(eq=False)
class Raw(Statement):
    """The author's own source: a `string.Template`, whose fields are values, memories, dtypes or text."""

    FORM = "raw {s.template!r}"
    template: str
    fields: dict[str, Any]

    def reads(self) -> tuple[Value, ...]:
        return tuple(value for value in self.fields.values() if isinstance(value, Var))


@dataclass(eq=False)
class Program:
    name: str
    index: DType  # of sizes, offsets and positions
    threads: int  # in a block
    subgroup_size: int
    buffers: list[Memory]  # the operands, in order. A number comes as a tensor with no axes.
    sizes: list[Var]  # the integers that a launch supplies
    body: Block
    arrays: list[Memory] = field(default_factory=list)  # shared and local
    faults: list[tuple[type[Exception], str]] = field(default_factory=list)
    cooperative: bool = False  # it has barriers or subgroup operations
    aligned: bool = False  # the address of each run of elements is a multiple of its size, or of 16 bytes
    overlaps: bool = False  # its launch may be set up while the one before still runs

    def error(self, fault: int) -> Exception:
        kind, message = self.faults[fault]
        return kind(message)

    def __str__(self) -> str:
        parameters = [f"{each.name}: {each.dtype}[]" for each in self.buffers] + [each.name for each in self.sizes]
        lines = [f"{each.space} {each.name}: {each.dtype}[{each.size}]" for each in self.arrays]
        lines += [line for statement in self.body for line in statement.lines()]
        return "\n    ".join([f"kernel {self.name}({', '.join(parameters)}), {self.threads} threads a block:", *lines])


def walk(block: Block) -> Iterator[Statement]:
    for statement in block:
        yield statement
        for inner in statement.blocks():
            yield from walk(inner)
