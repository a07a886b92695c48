"""Renders a block for a CPU core: its subgroups take turns, and each runs in the lanes of a vector.

A value that all lanes share is a scalar, and so is one with a known slope, which is held as its first lane. Where
lanes part ways, the code runs under a mask. The loop over subgroups is cut at each barrier, and the variables
that outlive a piece of it are arrays.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

from singe.core.dtypes import SIGNED
from singe.kernel import ir
from singe.kernel.analysis import PER_THREAD, Variation

from .c import C, Vectors
from .dialect import unsigned
from .renderer import Renderer

_ALL = "EVERY_LANE"


def _has_barrier(statement: ir.Statement) -> bool:
    return any(isinstance(each, ir.Barrier) for each in ir.walk([statement]))


def _mentions(block: ir.Block) -> Counter[ir.Value]:
    return Counter(value for statement in ir.walk(block) for value in statement.reads() + statement.sets())


class Lanes(Renderer):
    def __init__(self, scalars: C) -> None:
        super().__init__(scalars)
        self.program, self.vectors = scalars.program, Vectors(scalars)
        self.variation = Variation(self.program)
        self.lanes = self.program.subgroup_size
        self.gangs = -(-self.program.threads // self.lanes)
        self.mask: str | None = None  # None outside the loop over subgroups
        self.masks: dict[ir.Var, str | None] = {}  # under which each variable was declared
        self.mentions = _mentions(self.program.body)
        self.spilled: set[ir.Value] = set()
        self.sources: dict[ir.Value, ir.Compute] = {}  # of the values in this piece

    def block(self, statements: ir.Block) -> None:
        if self.mask or any(isinstance(each, ir.Raw) for each in statements):
            super().block(statements)
            return
        for meets, group in groupby(statements, lambda each: self.gangs > 1 and _has_barrier(each)):
            (super().block if meets else self._for_each_subgroup)(list(group))

    def _for_each_subgroup(self, piece: ir.Block) -> None:
        inside = _mentions(piece)
        self.sources = {each.result: each for each in ir.walk(piece) if isinstance(each, ir.Compute)}
        for variable in [each for s in piece if type(s) is not ir.Assign for each in self._defined_by(s)]:
            if inside[variable] < self.mentions[variable]:
                self.spilled.add(variable)
                self.emit(f"{self._dialect_of(variable).type(variable.dtype)} {variable.name}[{self.gangs}];")
        with self.braces(f"for (position gang = 0; gang < {self.gangs}; gang++)" if self.gangs > 1 else ""):
            whole = self.program.threads % self.lanes == 0
            with self._under(
                _ALL if whole else self._new_mask(f"LANE_NUMBERS < (int)({self.program.threads} - gang * LANES)")
            ):
                self.block(piece)

    def _defined_by(self, statement: ir.Statement) -> tuple[ir.Var, ...]:
        return () if isinstance(statement, ir.For) else statement.sets()

    @contextmanager
    def _under(self, mask: str) -> Iterator[None]:
        outer, self.mask = self.mask, mask
        yield
        self.mask = outer

    def _new_mask(self, lanes: str) -> str:
        name = self.temporary("mask")
        self.emit(f"bits {name} = {lanes};")
        return name

    def _varies(self, *values: ir.Value) -> bool:
        return self.variation.level(*values) == PER_THREAD

    def _is_scalar(self, value: ir.Value) -> bool:
        return self.variation.slope(value) is not None

    def _dialect_of(self, value: ir.Value) -> C:
        return self.vectors.scalars if self._is_scalar(value) else self.vectors

    def text(self, value: ir.Value) -> str:
        return super().text(value) + ("[gang]" if value in self.spilled else "")

    def vector(self, value: ir.Value) -> str:
        slope, dtype = self.variation.slope(value), value.dtype
        if slope is None:
            return self.text(value)
        text = self.vectors.splat(self.text(value), dtype)
        return f"({text} + {self.vectors.converted(f'LANE_NUMBERS * {slope}', dtype)})" if slope else text

    def _like(self, variable: ir.Var, value: ir.Value) -> str:
        return self.text(value) if self._is_scalar(variable) else self.vector(value)

    def _define(self, variable: ir.Var, text: str) -> None:
        if variable in self.spilled:
            self.emit(f"{self.text(variable)} = {text};")
        else:
            self.emit(self._dialect_of(variable).variable(variable.name, variable.dtype, text) + ";")

    def on_compute(self, s: ir.Compute) -> None:
        in_lanes = s.op.startswith("subgroup") or not self._is_scalar(s.result)
        dialect, text = (self.vectors, self.vector) if in_lanes else (self.dialect, self.text)
        self._define(s.result, dialect.compute(s.op, s.operand_dtype, s.result.dtype, [text(x) for x in s.operands]))

    def on_declare(self, s: ir.Declare) -> None:
        self.masks[s.variable] = self.mask
        self._define(s.variable, self._like(s.variable, s.value))

    def on_assign(self, s: ir.Assign) -> None:
        name, value = self.text(s.variable), self._like(s.variable, s.value)
        if not self._is_scalar(s.variable) and self.mask not in (_ALL, self.masks[s.variable]):
            value = self.vectors.select(str(self.mask), value, name, s.variable.dtype)
        self.emit(f"{name} = {value};")

    def _in_range(self, index: ir.Value, extent: ir.Value) -> str | None:
        """Whether 0 <= index < extent in every lane, if the first lane can tell."""
        slope = self.variation.slope(index)
        if slope is None or slope < 0 or self._varies(extent) or index.dtype.kind != SIGNED:
            return None
        span, limit, wide = slope * (self.lanes - 1), self.text(extent), self.dialect.type(unsigned(index.dtype))
        return f"({wide}){self.text(index)} < ({wide})(({limit} - {span}) & -({limit} > {span}))"

    def _surely(self, condition: ir.Value) -> str:
        """Implies that all lanes hold. Written as bounds checks are, it lets the compiler drop those."""
        source, scalar = self.sources.get(condition), None
        if not self._varies(condition):
            return self.text(condition)
        if source and source.op == "bitwise_and":
            return " && ".join(map(self._surely, source.operands))
        if source and source.op in ("less", "greater"):
            scalar = self._in_range(*source.operands[:: 1 if source.op == "less" else -1])
        return scalar or f"all_lanes({self.text(condition)})"

    def on_if(self, s: ir.If) -> None:
        if not self._varies(s.condition):
            super().on_if(s)
            return
        # Code that reaches consecutive elements is worth a second copy, without masks.
        offsets = [each.place.offset for each in ir.walk(s.then) if isinstance(each, ir.Access)]
        twice = self.mask == _ALL and any(self.variation.slope(offset) == 1 for offset in offsets)
        if twice:
            with self.braces(f"if (LIKELY({self._surely(s.condition)}))"):
                self.block(s.then)
        with self.braces("else" if twice else ""):
            signs = ("", "~") if s.otherwise else ("",)
            masks = [self._new_mask(f"{self.mask} & {sign}{self.text(s.condition)}") for sign in signs]
            for mask, block in zip(masks, s.blocks()):
                with self.braces(f"if (any_lane({mask}))"), self._under(mask):
                    self.block(block)

    def _while_any(self, going: str, advance: str, body: ir.Block) -> None:
        mask = self._new_mask(str(self.mask))
        with self.braces(f"for (; any_lane({mask} &= {going}); {advance})"), self._under(mask):
            self.block(body)

    def on_while(self, s: ir.While) -> None:
        if self._varies(s.condition):
            self._while_any(self.text(s.condition), "", s.body)
        else:
            super().on_while(s)

    def on_for(self, s: ir.For) -> None:
        if not self._varies(*s.reads()):
            super().on_for(s)
            return
        counter, advance = s.counter, f"{s.counter.name} += {self._like(s.counter, s.step)}"
        with self.braces(""):
            self._define(counter, self._like(counter, s.start))
            whole = self._in_range(counter, s.stop)
            if whole and s.comparison == "less" and self.mask == _ALL:
                self.emit(*self.dialect.loop_hint(s))
                with self.braces(f"for (; {whole}; {advance})"):
                    self.block(s.body)
            going = self.vectors.operation(s.comparison, counter.dtype, [self.vector(counter), self.vector(s.stop)])
            self._while_any(going, advance, s.body)

    def _check(self, place: ir.Place) -> None:
        for index, extent in place.bounds:
            holds = self._in_range(index, extent) if self.mask == _ALL or not self._varies(index) else None
            if holds is None:
                dtype = unsigned(index.dtype)
                pair = [self.vectors.converted(self.vector(x), dtype) for x in (index, extent)]
                holds = f"!any_lane({self.mask} & {self.vectors.operation('greater_equal', dtype, pair)})"
            self.emit(f"if (!LIKELY({holds})) {self.dialect.fail(place.fault)[0]}")

    def _access(self, place: ir.Place, step: int, value: str | None = None) -> str:
        """A call that loads the vector of elements `step` further on, or stores `value` there."""
        memory, offset, slope = place.memory, place.offset, self.variation.slope(place.offset)
        start, offsets = f"{memory.name} + {step}", self.vector(offset)
        first = f"{start} + {self.text(offset)}" if slope == 1 else None
        if memory.space == "local":  # the lanes of each element lie side by side
            start = f"{memory.name} + (gang * {memory.size} + {step}) * LANES"
            offsets = f"{offsets} * LANES + {self.vectors.converted('LANE_NUMBERS', offset.dtype)}"
            first = f"{start} + (int64_t){self.text(offset)} * LANES" if slope == 0 else None
        if first is None:
            name, arguments = "scatter" if value else "gather", [start, offsets, self.mask]
        else:
            name, arguments = "store" if value else "load", [first]
            name, arguments = (name, arguments) if self.mask == _ALL else (name + "_some", [first, self.mask])
        kind = self.vectors.type(self.vectors.stored_dtype(memory.dtype))
        return f"{kind}_{name}({', '.join(map(str, [*arguments, value] if value else arguments))})"

    def on_load(self, s: ir.Load) -> None:
        self._check(s.place)
        memory = s.place.memory
        for step, result in enumerate(s.results):
            if self._is_scalar(result):
                self._define(result, self.dialect.load(memory, self.dialect.advanced(self.text(s.place.offset), step)))
            else:
                self._define(result, self.vectors.decoded(self._access(s.place, step), memory.dtype))

    def on_store(self, s: ir.Store) -> None:
        self._check(s.place)
        memory = s.place.memory
        if memory.space != "local" and not self._varies(s.place.offset, *s.values):
            self.emit(*self.dialect.store_run(memory, self.text(s.place.offset), [self.text(x) for x in s.values]))
            return
        for step, value in enumerate(s.values):
            self.emit(self._access(s.place, step, self.vectors.encoded(self.vector(value), memory.dtype)) + ";")

    def on_atomic(self, s: ir.Atomic) -> None:
        self._check(s.place)
        self._define(s.result, self.vectors.literal(0, s.result.dtype))
        offset, *operands = [f"{self.vector(x)}[lane]" for x in (s.place.offset, *s.operands)]
        with self.braces(f"FOR_LANES_OF({self.mask})"):
            self.emit(*self.dialect.atomic(s.op, s.place.memory, offset, operands, self.text(s.result) + "[lane]"))
