"""The one renderer, from the IR to C-style text. It knows statements, and asks a `Dialect` for all else."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from string import Template
from typing import Any

from singe.core.dtypes import DType, bool_
from singe.kernel import ir

from .dialect import Dialect, unsigned


class Renderer:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.lines: list[str] = []
        self._depth = 0
        self._numbers = count()

    def render(self) -> str:
        self.block(self.dialect.program.body)
        return self.dialect.module(self.lines)

    def emit(self, *lines: str) -> None:
        self.lines += ["    " * self._depth + line for line in lines]

    @contextmanager
    def braces(self, header: str) -> Iterator[None]:
        self.emit(f"{header} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.emit("}")

    def temporary(self, hint: str) -> str:
        """A name that no variable has, since theirs have an underscore before the number."""
        return f"{hint}{next(self._numbers)}"

    def text(self, value: ir.Value) -> str:
        return self.dialect.literal(value.value, value.dtype) if isinstance(value, ir.Const) else value.name

    def block(self, statements: ir.Block) -> None:
        for statement in statements:
            getattr(self, "on_" + type(statement).__name__.lower())(statement)

    def on_compute(self, s: ir.Compute) -> None:
        text = self.dialect.compute(s.op, s.operand_dtype, s.result.dtype, [self.text(x) for x in s.operands])
        self.emit(self.dialect.let(s.result.name, s.result.dtype, text))

    def on_declare(self, s: ir.Declare) -> None:
        self.emit(self.dialect.variable(s.variable.name, s.variable.dtype, self.text(s.value)) + ";")

    def on_assign(self, s: ir.Assign) -> None:
        self.emit(f"{s.variable.name} = {self.text(s.value)};")

    def on_if(self, s: ir.If) -> None:
        with self.braces(f"if ({self.text(s.condition)})"):
            self.block(s.then)
        if s.otherwise:
            with self.braces("else"):
                self.block(s.otherwise)

    def on_while(self, s: ir.While) -> None:
        with self.braces(f"while ({self.text(s.condition)})"):
            self.block(s.body)

    def on_for(self, s: ir.For) -> None:
        dialect, name, dtype = self.dialect, s.counter.name, s.counter.dtype
        first = dialect.variable(name, dtype, self.text(s.start))
        going = dialect.compute(s.comparison, dtype, bool_, [name, self.text(s.stop)])
        following = dialect.compute("add", dtype, dtype, [name, self.text(s.step)])
        self.emit(*dialect.loop_hint(s))
        with self.braces(f"for ({first}; {going}; {name} = {following})"):
            self.block(s.body)

    def on_barrier(self, s: ir.Barrier) -> None:
        self.emit(*self.dialect.barrier())

    def on_fail(self, s: ir.Fail) -> None:
        self.emit(*self.dialect.fail(s.fault))

    def on_special(self, s: ir.Special) -> None:
        if not self.dialect.special(self, s):
            self.block(s.body)

    def on_raw(self, s: ir.Raw) -> None:
        fields = {name: self._field(value) for name, value in s.fields.items()}
        fields.update({name: self.dialect.builtin(name) for name in ("thread", "block")})
        try:
            self.emit(*Template(s.template).substitute(fields).splitlines())
        except KeyError as error:
            raise NameError(f"raw source names ${error.args[0]}, but the fields are {', '.join(fields)}") from None

    def _field(self, value: Any) -> str:
        if isinstance(value, (ir.Var, ir.Const)):
            return self.text(value)
        if isinstance(value, DType):
            return self.dialect.element_type(value)
        return value.name if isinstance(value, ir.Memory) else str(value)

    def within(self, place: ir.Place) -> str:
        """Whether the bounds hold. Compared without their signs, negative indices are too large."""
        dialect, tests = self.dialect, []
        for pair in place.bounds:
            dtype = pair[0].dtype
            # A literal is wrapped here, since WGSL refuses to convert a negative one.
            operands = [
                dialect.literal(x.value % 256**dtype.itemsize, unsigned(dtype))
                if isinstance(x, ir.Const)
                else dialect.cast(x.name, dtype, unsigned(dtype))
                for x in pair
            ]
            tests.append(dialect.compute("less", unsigned(dtype), bool_, operands))
        return " && ".join(tests)

    @contextmanager
    def checked(self, place: ir.Place) -> Iterator[None]:
        """What is emitted inside runs only if the bounds hold."""
        if not place.bounds:
            yield
            return
        with self.braces(f"if ({self.within(place)})"):
            yield
        with self.braces("else"):
            self.emit(*self.dialect.fail(place.fault))

    def _zeros(self, variables: tuple[ir.Var, ...]) -> None:
        for each in variables:
            self.emit(self.dialect.variable(each.name, each.dtype, self.dialect.literal(0, each.dtype)) + ";")

    def on_load(self, s: ir.Load) -> None:
        self._zeros(s.results)
        with self.checked(s.place):
            self.emit(*self.dialect.load_run(s.place.memory, self.text(s.place.offset), [x.name for x in s.results]))

    def on_store(self, s: ir.Store) -> None:
        with self.checked(s.place):
            values = [self.text(x) for x in s.values]
            self.emit(*self.dialect.store_run(s.place.memory, self.text(s.place.offset), values))

    def on_atomic(self, s: ir.Atomic) -> None:
        self._zeros((s.result,))
        with self.checked(s.place):
            operands = [self.text(x) for x in s.operands]
            self.emit(*self.dialect.atomic(s.op, s.place.memory, self.text(s.place.offset), operands, s.result.name))
