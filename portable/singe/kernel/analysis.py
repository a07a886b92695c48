"""What can be told from a program: which instructions matter, and how values differ between threads."""

from __future__ import annotations

from . import ir

# How far a value may be the same: throughout a block, throughout a subgroup, or not at all.
PER_BLOCK, PER_SUBGROUP, PER_THREAD = range(3)


def prune(body: ir.Block) -> None:
    """Remove what has no effect."""
    live: set[ir.Value] = set()
    kept: set[ir.Statement] = set()

    def mark(block: ir.Block) -> bool:
        for statement in reversed(block):
            holds_kept = any([mark(inner) for inner in statement.blocks()])  # noqa: C419 (all must be marked)
            if holds_kept or _has_effect(statement) or not live.isdisjoint(statement.sets()):
                kept.add(statement)
                live.update(statement.reads())
        return not kept.isdisjoint(block)

    count = -1
    while count != len(kept):
        count = len(kept)
        mark(body)
    for block in [body] + [inner for statement in ir.walk(body) for inner in statement.blocks()]:
        block[:] = [statement for statement in block if statement in kept]


def _has_effect(statement: ir.Statement) -> bool:
    if isinstance(statement, ir.Load):
        return bool(statement.place.bounds)
    # An unused subgroup operation stays, since the interpreter may print its result.
    return isinstance(statement, (ir.Store, ir.Atomic, ir.Fail, ir.Raw)) or is_collective(statement)


def note_memory_use(program: ir.Program) -> None:
    for statement in ir.walk(program.body):
        if isinstance(statement, ir.Access):
            memory = statement.place.memory
            memory.read |= not isinstance(statement, ir.Store)
            memory.written |= not isinstance(statement, ir.Load)
            memory.atomic |= isinstance(statement, ir.Atomic)
            if memory.space != "global" and memory not in program.arrays:
                program.arrays.append(memory)


def is_collective(statement: ir.Statement) -> bool:
    return isinstance(statement, ir.Barrier) or (isinstance(statement, ir.Compute) and "subgroup" in statement.op)


class Variation:
    """How each value differs between threads.

    Many integers grow by a constant *slope* from each lane of a subgroup to the next, as a thread's position does.
    Such an index reaches consecutive elements, which a vector unit loads at once.
    """

    def __init__(self, program: ir.Program) -> None:
        self.lanes = program.subgroup_size
        self.across_subgroups = PER_SUBGROUP if program.threads > self.lanes else PER_BLOCK
        self.levels: dict[ir.Value, int] = {}
        self.slopes: dict[ir.Value, int] = {}
        self.stranded: list[ir.Barrier | ir.Compute] = []  # collectives that only some of their threads may reach
        self._aligned: set[ir.Value] = set()  # lane 0 has a multiple of the subgroup's size
        self._depths: dict[ir.Var, int] = {}
        before = None
        while before != self.levels:
            before = dict(self.levels)
            self.slopes, self._aligned, self.stranded = {}, set(), []
            self._visit(program.body, [])

    def level(self, *values: ir.Value) -> int:
        return max([self.levels.get(value, PER_BLOCK) for value in values], default=PER_BLOCK)

    def slope(self, value: ir.Value) -> int | None:
        return 0 if self.level(value) < PER_THREAD else self.slopes.get(value)

    def _is_aligned(self, value: ir.Value) -> bool:
        return value.value % self.lanes == 0 if isinstance(value, ir.Const) else value in self._aligned

    def _visit(self, block: ir.Block, control: list[int]) -> None:
        for statement in block:
            level = inner = self.level(*statement.reads())
            if isinstance(statement, ir.Assign):
                depth = self._depths.setdefault(statement.variable, len(control))
                level = max([level, *control[depth:]])
            elif isinstance(statement, ir.For):
                level = self.level(statement.start, statement.step)
                if self.slope(statement.step) == 0 and statement.start in self.slopes:
                    self.slopes[statement.counter] = self.slopes[statement.start]
                if self._is_aligned(statement.start) and self._is_aligned(statement.step):
                    self._aligned.add(statement.counter)
            elif isinstance(statement, ir.Compute):
                level = self._computed(statement, level)
            elif isinstance(statement, ir.Access):
                is_own = isinstance(statement, ir.Atomic) or statement.place.memory.space == "local"
                level = PER_THREAD if is_own else level
            if isinstance(statement, (ir.Barrier, ir.Compute)) and is_collective(statement):
                allowed = PER_BLOCK if isinstance(statement, ir.Barrier) else PER_SUBGROUP
                if max(control, default=PER_BLOCK) > allowed:
                    self.stranded.append(statement)
            for variable in statement.sets():
                self.levels[variable] = max(level, self.level(variable))
            for each in statement.blocks():
                self._visit(each, [*control, PER_BLOCK if isinstance(statement, ir.Special) else inner])

    def _computed(self, statement: ir.Compute, level: int) -> int:
        op, result, operands = statement.op, statement.result, statement.operands
        if op == "thread":
            self.slopes[result] = 1
            self._aligned.add(result)
            return PER_THREAD
        if op.startswith("subgroup"):
            return PER_THREAD if op == "subgroup_shuffle" else self.across_subgroups
        if len(operands) != 2 or result.dtype.level != 1 or result.dtype.itemsize < 4:
            return level
        a, b = operands[::-1] if op == "multiply" and isinstance(operands[0], ir.Const) else operands
        first, second, slope = self.slope(a), self.slope(b), None
        if op in ("add", "subtract"):
            if first is not None and second is not None:
                slope = first + second if op == "add" else first - second
            if self._is_aligned(a) and self._is_aligned(b):
                self._aligned.add(result)
        elif op == "multiply":
            slope = first * b.value if first is not None and isinstance(b, ir.Const) else None
            if self._is_aligned(a) or self._is_aligned(b):
                self._aligned.add(result)
        elif first == 1 and self._is_aligned(a) and isinstance(b, ir.Const):  # only the low bits tell lanes apart
            if op == "shift_right" and 1 << b.value >= self.lanes:
                return PER_SUBGROUP
            if op == "bitwise_and" and (b.value + 1) % self.lanes == 0:
                slope = 1
                self._aligned.add(result)
        if slope and abs(slope) < 2**16:
            self.slopes[result] = slope
        return level
