"""Elementwise ops as kernels: a map, a composite of maps or a fused group, alone or followed by a reduction.

The op is first flattened, by running its decomposition on tensors that only take notes.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.backend import CPU
from ..core.dispatch import Mode, Op, apply, casts
from ..core.dtypes import BOOL, FLOAT, HALVES, DType, integer_range, widened
from ..core.elements import flat_values
from ..core.interception import intercepted
from ..core.layout import Layout, layout_of
from ..core.storage import Storage
from ..core.strides import broadcast, coalesce, memory_order, picked, stretched
from ..core.tensor import Tensor, wrap
from . import language as k
from .arrays import unravel
from .collectives import block_max, block_min, block_sum
from .definition import Kernel, Options, Output
from .launches import Launch, Machine
from .values import cast, compute

if TYPE_CHECKING:
    from ..core.dispatch import Attrs, Call, Layouts, Plan, Tensors

_COMBINERS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
_ACROSS_BLOCK = {"sum": block_sum, "max": block_max, "min": block_min}
_SUM_BLOCK = 256  # terms, so that a long sum stays accurate


class Flat(NamedTuple):
    """Values are numbered through the inputs and then the steps. A step is `(name, operands, dtype)`."""

    steps: tuple[tuple[str, Any, DType], ...]
    results: tuple[int, ...]


class Inexpressible(Exception):
    pass


class Notes(Mode):
    priority = 100

    def __init__(self, inputs: int) -> None:
        self.inputs = inputs
        self.steps: list[tuple[str, Any, DType]] = []

    def tensor(self, number: int, dtype: DType) -> Tensor:
        if dtype.is_complex:
            raise Inexpressible
        x = wrap(Storage(b""), layout_of((), (), dtype, CPU, self))
        x.context = number
        return x

    def noted(self, name: str, operands: Any, dtype: DType) -> Tensor:
        self.steps.append((name, operands, dtype))
        return self.tensor(self.inputs + len(self.steps) - 1, dtype)

    def number(self, x: Tensor) -> Any:
        if x.layout.mode is not self and (x.layout.mode or x.ndim):
            raise Inexpressible
        return (x if x.layout.mode else self.noted("constant", flat_values(x)[0], x.dtype)).context

    def plain(self, x: Tensor) -> Tensor:
        raise Inexpressible

    def plan_write(self, target: Layout, op: Op, inputs: Layouts, attrs: Attrs) -> Any:
        raise Inexpressible

    def plan(self, op: Op, inputs: Layouts, attrs: Attrs) -> Plan:
        promote = casts(op, inputs)
        if promote:
            return lambda tensors: apply(op, promote(tensors), attrs)
        return lambda tensors: self.run(op, tensors, attrs)

    def run(self, op: Op, tensors: Tensors, attrs: Attrs) -> Any:
        if op.elementwise and op.decompose:
            return op.decompose(tensors, *attrs)
        if not op.elementwise and op.name != "bitcast":
            raise Inexpressible
        source = tensors[-1].dtype
        is_cast = op.name in ("cast", "bitcast")
        result = attrs[0] if is_cast else op.infer(tuple([x.layout for x in tensors]), *attrs).dtype
        if op.name in ("bitcast", "nextafter") and (source in HALVES or result in HALVES or source.kind == BOOL):
            raise Inexpressible
        return self.noted(op.name, tuple(map(self.number, tensors)), result)


@lru_cache(maxsize=1024)
def flattened(op: Op, attrs: Attrs, dtypes: tuple[DType, ...]) -> Flat | None:
    """None if the op needs what kernels lack: complex numbers, or the bits of a half float."""
    notes = Notes(len(dtypes))
    try:
        with intercepted(None):
            results = notes.run(op, tuple([notes.tensor(*each) for each in enumerate(dtypes)]), attrs)
        numbers = tuple(map(notes.number, [results] if isinstance(results, Tensor) else results))
    except Inexpressible:
        return None
    return Flat(tuple(notes.steps), numbers)


@k.plain
def evaluate(formula: Flat, inputs: Any) -> list[Any]:
    """Inside a kernel: the results for these numbers."""
    values = list(inputs)
    for name, operands, dtype in formula.steps:
        given = [operands] if name == "constant" else [values[operand] for operand in operands]
        if name == "bitcast":
            values.append(k.bitcast(given[0], dtype))
        else:
            values.append(cast(given[0] if name in ("constant", "cast") else compute(name, *given), dtype))
    return [values[result] for result in formula.results]


def _mapped(inputs: Any, formula: Flat, outputs: Output) -> None:
    place = unravel(k.position(), outputs[0].shape)
    for out, value in zip(outputs, evaluate(formula, [x[place] for x in inputs])):
        out[place] = cast(value, widened(out.dtype))


@k.plain
def _start(name: str, dtype: DType) -> Any:
    if name in ("sum", "prod"):
        return cast(name == "prod", dtype)
    ends = (-math.inf, math.inf) if dtype.kind == FLOAT else (0, 1) if dtype.kind == BOOL else integer_range(dtype)
    return cast(ends[name == "min"], dtype)


def _reduced(inputs: Any, formula: Flat, name: str, together: bool, out: Output) -> None:
    """The inputs have the result's axes, and then those to reduce. `together`, a block shares each result."""
    place = unravel(k.block_id() if together else k.position(), out.shape)
    shape, dtype = inputs[0].shape[out.ndim :], widened(out.dtype)
    first, step = (k.thread_id(), k.block_size()) if together else (0, 1)
    length, total = math.prod(shape), _start(name, dtype)
    for begin in range(0, length, step * _SUM_BLOCK):
        part = _start(name, dtype)
        for position in range(begin + first, min(begin + step * _SUM_BLOCK, length), step):
            term = evaluate(formula, [x[place + unravel(position, shape)] for x in inputs])[0]
            part = compute(_COMBINERS[name], part, cast(term, dtype))
        total = compute(_COMBINERS[name], total, part)
    if together:
        total = _ACROSS_BLOCK[name](total)
    if not together or k.thread_id() == 0:
        out[place] = cast(total, dtype)


_MAPPED = Kernel(_mapped, Options(checked=False))
_REDUCED_ALONE = Kernel(_reduced, Options(checked=False))
_REDUCED_TOGETHER = _REDUCED_ALONE.using(grid=lambda out: out.size)


def _nested(shape: tuple[int, ...], strides: list[tuple[int, ...]], axes: list[int]) -> Any:
    return coalesce(picked(shape, axes), [picked(each, axes) for each in strides])


def lower(call: Call, machine: Machine) -> Launch | None:
    """The launch for a call of any elementwise op. Its buffers are the call's inputs and outputs."""
    formula = flattened(call.op, call.attrs, tuple([x.dtype for x in call.inputs]))
    if formula is None:
        return None
    layouts, out, count = call.inputs + call.outputs, call.outputs[0], len(call.inputs)
    strides = [stretched(x.shape, x.strides, out.ndim) for x in layouts]
    shape, strides = _nested(out.shape, strides, memory_order(out.strides))
    views = [x.restrided(shape, own) for x, own in zip(layouts, strides)]
    return _MAPPED.plan(machine, views[:count], formula, views[count:])


def lower_reduction(call: Call, name: str, axes: tuple[int, ...], machine: Machine) -> Launch | None:
    """The launch for the "sum", "prod", "max" or "min" over `axes` of what an elementwise call would give.

    The call's one output is that of the reduction, with or without the reduced axes.
    """
    formula = flattened(call.op, call.attrs, tuple([x.dtype for x in call.inputs]))
    if formula is None:
        return None
    full, (out,) = broadcast(name, *[x.shape for x in call.inputs]), call.outputs
    kept = [axis for axis in range(len(full)) if axis not in axes]
    steps = dict(zip(kept, picked(out.strides, kept) if out.ndim == len(full) else out.strides))
    strides = [stretched(x.shape, x.strides, len(full)) for x in call.inputs]
    order = memory_order(strides[max(range(len(strides)), key=lambda place: call.inputs[place].size)])
    own = tuple([steps.get(axis, 0) for axis in range(len(full))])
    outer, outer_strides = _nested(full, [*strides, own], [axis for axis in order if axis in kept])
    inner, inner_strides = _nested(full, strides, [axis for axis in order if axis in axes])
    views = [x.restrided(outer + inner, a + b) for x, a, b in zip(call.inputs, outer_strides, inner_strides)]
    # Neighbouring threads should read neighbouring elements, and there should be enough of them.
    along_rows = next((axis in axes for axis in reversed(order) if full[axis] > 1), False)
    is_long = math.prod(inner) >= machine.subgroup_size
    together = name in _ACROSS_BLOCK and is_long and (along_rows or out.size < machine.subgroup_size)
    kernel = _REDUCED_TOGETHER if together else _REDUCED_ALONE
    return kernel.plan(machine, views, formula, name, together, out.restrided(outer, outer_strides[-1]))
