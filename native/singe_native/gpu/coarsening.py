"""Makes one thread of several short ones, so that each has several loads in flight. Memory is too slow to feed less.

Threads that never meet may run in any order, so their statements can be interleaved, which puts the loads together.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import count
from typing import Any

from singe.core.dtypes import DType, bool_
from singe.kernel import ir

from .tuning import COARSENED_BYTES, COARSENED_STATEMENTS


def coarsening(program: ir.Program) -> int:
    """How many of its threads should become one, if there are enough."""
    statements = list(ir.walk(program.body))
    has_loops = any(isinstance(statement, (ir.For, ir.While)) for statement in statements)
    if program.cooperative or program.arrays or has_loops or len(statements) > COARSENED_STATEMENTS:
        return 1
    widths = [len(each.results) * each.place.memory.dtype.itemsize for each in statements if isinstance(each, ir.Load)]
    return max(1, COARSENED_BYTES // max([2, *widths]))


def coarsened(program: ir.Program, factor: int) -> ir.Program:
    """Each block does the work of `factor`. The count of the original's blocks is one more size."""
    weaver, index = _Weaver(), program.index
    body: ir.Block = []
    blocks = ir.Var("blocks_of_all", index)
    block = weaver.compute(body, "block", index)
    first = weaver.compute(body, "multiply", index, block, ir.Const(factor, index))
    guarded = []
    for copy in range(factor):
        own = weaver.compute(body, "add", index, first, ir.Const(copy, index))
        exists = weaver.compute(body, "less", bool_, own, blocks)
        guarded.append(ir.If(exists, _Copier(f"_{copy}", own).copied(program.body), []))
    return replace(program, body=body + weaver.woven([[each] for each in guarded]), sizes=[*program.sizes, blocks])


class _Copier:
    """Copies statements for one of the threads, with variables and a block's number of its own."""

    def __init__(self, suffix: str, block: ir.Var) -> None:
        self._suffix = suffix
        self._block = block
        self._variables: dict[ir.Var, ir.Var] = {}

    def copied(self, part: Any) -> Any:
        if isinstance(part, ir.Statement):
            for variable in part.sets():
                self._variables.setdefault(variable, ir.Var(variable.name + self._suffix, variable.dtype))
            if isinstance(part, ir.Compute) and part.op == "block":
                return ir.Declare(self._variables[part.result], self._block)
            statement: Any = part
            return replace(
                statement, **{each.name: self.copied(getattr(part, each.name)) for each in fields(statement)}
            )
        if isinstance(part, ir.Place):
            return ir.Place(*map(self.copied, part))
        if type(part) in (tuple, list):
            return type(part)(map(self.copied, part))
        return self._variables.get(part, part) if isinstance(part, ir.Var) else part


class _Weaver:
    def __init__(self) -> None:
        self._numbers = count()

    def compute(self, body: ir.Block, op: str, dtype: DType, *operands: ir.Value) -> ir.Var:
        result = ir.Var(f"woven{next(self._numbers)}", dtype)
        body.append(ir.Compute(result, op, operands))
        return result

    def woven(self, copies: Sequence[ir.Block], depth: int = 2) -> ir.Block:
        """The outermost branches, which test for the end of the launch, are woven too if all the threads take them."""
        body: ir.Block = []
        for statements in zip(*copies):
            branches = [each for each in statements if isinstance(each, ir.If)]
            if not (branches and depth):
                body += statements
                continue
            together = branches[0].condition
            for branch in branches[1:]:
                together = self.compute(body, "bitwise_and", bool_, together, branch.condition)
            body.append(ir.If(together, self.woven([each.then for each in branches], depth - 1), [*branches]))
        return body
