"""The context in which a kernel's expressions leave instructions behind."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

from ..core.dtypes import BOOL, FLOAT, DType, widened
from . import ir
from .arrays import Array, Element
from .expansions import Expansions, expansion
from .values import Context, Number, cast, evaluate

_AS_REFERENCE = {
    "quotient": "floor_divide",
    "rest": "fmod",
    "shift_left": "bitwise_left_shift",
    "shift_right": "bitwise_right_shift",
}
_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "bitwise_or": 0, "shift_left": 0, "shift_right": 0}
_COMMUTATIVE = ("add", "multiply", "bitwise_or", "bitwise_and")


class Builder(Context):
    def __init__(self, floats: Expansions) -> None:
        self.floats = floats
        self.block: ir.Block = []
        self.faults: dict[tuple[type[Exception], str], int] = {}
        self.line = ""  # of the author's source, for messages
        self.depth = 0  # of run-time branches and loops
        self._numbers = count()

    def name(self, hint: str) -> str:
        return f"{'_'.join(re.findall('[a-z][a-z0-9]*', hint.lower())) or 'v'}_{next(self._numbers)}"

    def variable(self, hint: str, dtype: DType) -> ir.Var:
        return ir.Var(self.name(hint), dtype)

    @contextmanager
    def into(self, block: ir.Block, depth: int = 1) -> Iterator[None]:
        outer = self.block, self.depth
        self.block, self.depth = block, self.depth + depth
        try:
            yield
        finally:
            self.block, self.depth = outer

    def constant(self, value: Any, dtype: DType) -> Number:
        return Number(ir.Const(value, dtype), dtype)

    def known(self, number: Number) -> Any:
        if not isinstance(number.held, ir.Const):
            raise TypeError(
                "this needs a compile-time value, such as a Const parameter or the counter of a loop over unroll(n), "
                "but got a run-time number"
            )
        return number.held.value

    def compute(self, op: str, operands: Sequence[Number], dtype: DType) -> Number:
        simpler = self._simplified(op, operands, dtype) if operands and not op.startswith("subgroup") else None
        if simpler is not None:
            return cast(simpler, dtype)  # type: ignore[no-any-return]
        result = self.variable("v", dtype)
        self.block.append(ir.Compute(result, op, tuple(x.held for x in operands), self.line))
        return Number(result, dtype)

    def _simplified(self, op: str, operands: Sequence[Number], dtype: DType) -> Any:
        source = operands[-1].dtype
        values = [x.held.value if isinstance(x.held, ir.Const) else None for x in operands]
        if None not in values:
            if op == "quotient":
                values[0] -= evaluate("fmod", values, source, source)
            return self.constant(evaluate(_AS_REFERENCE.get(op, op), values, source, dtype), dtype)
        if op == "where" and values[0] is not None:
            return operands[1 if values[0] else 2]
        if op == "where" and dtype.kind == BOOL and (values[1] is not None or values[2] is not None):
            chosen, a, b = operands
            return chosen & a | ~chosen & b
        if source.kind != FLOAT and len(operands) == 2:
            for value, other in ((values[1], operands[0]), (values[0] if op in _COMMUTATIVE else None, operands[1])):
                if value is not None and (value == _NEUTRAL.get(op) or (value is True and op == "bitwise_and")):
                    return other
                if (value == 0 and op in ("multiply", "bitwise_and")) or (value is True and op == "bitwise_or"):
                    return value
        expand = expansion(op, source, self.floats)
        return expand(*operands) if expand else None

    def allocate(self, space: str, dtype: DType, size: int) -> ir.Memory:
        return ir.Memory(self.name("group" if space == "shared" else "own"), dtype, space, size)

    def _fault(self, kind: type[Exception], message: str) -> int:
        return self.faults.setdefault((kind, f"{message}\n{self.line}"), len(self.faults))

    def _place(self, element: Element) -> ir.Place:
        bounds = tuple(
            (index.held, extent.held)
            for index, extent in element.bounds
            if not (type(index.held) is type(extent.held) is ir.Const and 0 <= index.held.value < extent.held.value)
        )
        fault = self._fault(IndexError, f"an index into {element.array.name} is out of bounds") if bounds else 0
        return ir.Place(element.array.memory, element.offset.held, bounds, fault)

    def load(self, element: Element, width: int) -> list[Number]:
        results = tuple(self.variable("v", widened(element.array.dtype)) for _ in range(width))
        self.block.append(ir.Load(self._place(element), results))
        return [Number(result, result.dtype) for result in results]

    def store(self, element: Element, values: Sequence[Number]) -> None:
        self.block.append(ir.Store(self._place(element), tuple(x.held for x in values)))

    def atomic(self, op: str, element: Element, operands: Sequence[Number]) -> Number:
        if element.array.memory.space == "local":
            raise TypeError("atomic operations are for tensors and shared memory, not for local arrays")
        result = self.variable("old", element.array.dtype)
        self.block.append(ir.Atomic(self._place(element), result, op, tuple(x.held for x in operands)))
        return Number(result, result.dtype)

    def barrier(self) -> None:
        self.block.append(ir.Barrier(self.line))

    def fail(self, error: Exception) -> None:
        self.block.append(ir.Fail(self._fault(type(error), str(error))))

    @contextmanager
    def special(self, name: str, arrays: Sequence[Array]) -> Iterator[None]:
        tiles = tuple(ir.Tile(x.memory, x.element().offset.held, x.shape, x.strides) for x in arrays)
        statement = ir.Special(name, tiles, [])
        with self.into(statement.body, 0):
            yield
        self.block.append(statement)
