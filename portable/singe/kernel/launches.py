"""From a kernel and the layouts of its arguments to a program, with the numbers that one launch of it needs."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.dtypes import DType, bool_, int32, int64
from ..core.layout import Layout
from . import analysis, ir
from .arrays import Array
from .builder import Builder
from .expansions import FLOATS, Expansions
from .language import ceil_div, position
from .statements import helper_of, translate
from .values import Number, cast, check_dtype, real_beside

if TYPE_CHECKING:
    from .assumptions import Assumptions
    from .definition import Kernel

_ROOMY = 2**30  # below this, sums of two positions still fit an int32


@dataclass(eq=False)
class Machine:
    """What translation needs to know of a target. Make one for each, and keep it: programs are cached by it."""

    name: str  # also the key of an author's raw source
    subgroup_size: int
    block: int  # threads, by default
    max_block: int = 1024
    max_shared_bytes: int = 48 * 1024
    max_local_bytes: int = 512 * 1024
    floats: Expansions = field(default_factory=lambda: FLOATS)


class Operand(NamedTuple):
    """An argument that comes in a buffer."""

    number: int  # among the program's buffers
    is_scalar: bool


class Form(NamedTuple):
    """All that a program may assume of a tensor. None stands for a number that is supplied at the launch."""

    dtype: DType
    shape: tuple[int | None, ...]
    strides: tuple[int | None, ...]
    contiguous: bool


@dataclass(frozen=True, eq=False)
class Binding:
    """A kernel's parameters, each with a compile-time value, an `Operand` or a tuple of those. Outputs come last."""

    kernel: Kernel
    values: dict[str, Any]
    inputs: int
    in_place: bool  # the outputs were given, and also lead the inputs of the call
    assumed: Assumptions | None  # it serves only while they hold


class Launch(NamedTuple):
    """Run `blocks` blocks of `program`. Its buffers are `(inputs + outputs)[skip:]`, of the call that it serves."""

    program: ir.Program
    blocks: int
    sizes: tuple[int, ...]
    skip: int
    cleared: tuple[int, ...]  # the outputs that must be filled with zeros first
    grid: tuple[int, ...]
    block: tuple[int, ...]
    threads: tuple[int, ...] | None  # those beyond do nothing, unless the program is cooperative
    values: dict[str, Any]


def substituted(value: Any, replace: Callable[[Operand], Any]) -> Any:
    if isinstance(value, Operand):
        return replace(value)
    return tuple(substituted(each, replace) for each in value) if type(value) is tuple else value


def operands_in(name: str, value: Any) -> Iterator[tuple[str, Operand]]:
    if isinstance(value, Operand):
        yield name, value
    elif type(value) is tuple:
        for place, each in enumerate(value):
            yield from operands_in(f"{name}[{place}]", each)


def setting(option: Any, values: dict[str, Any], layouts: tuple[Layout, ...]) -> Any:
    """An option's value. A function gets the arguments that it names, with layouts in place of tensors."""
    if not callable(option):
        return option

    def layout(operand: Operand) -> Layout:
        if operand.is_scalar or operand.number >= len(layouts):
            raise TypeError("a kernel's sizes can depend on its tensors and Const parameters, but not on this argument")
        return layouts[operand.number]

    names = list(inspect.signature(option).parameters)
    for name in names:
        if name not in values:
            raise TypeError(f"a kernel's option asks for {name!r}, but the parameters are {', '.join(values)}")
    return option(*[substituted(values[name], layout) for name in names])


def _extents(name: str, value: Any, least: int) -> tuple[int, ...]:
    extents = tuple(map(operator.index, value if isinstance(value, (tuple, list)) else (value,)))
    if not 1 <= len(extents) <= 3 or min(extents) < least:
        raise ValueError(f"{name} must be one to three integers of at least {least}, not {value}")
    return extents


def _form(layout: Layout, static: bool) -> Form:
    check_dtype(layout.dtype)
    if static:
        return Form(layout.dtype, layout.shape, layout.strides, layout.contiguous)
    # In a dense tensor only the last stride is worth knowing, and the others would tell apart extents of 1.
    strides = (*[None] * layout.ndim, 1)[1:] if layout.contiguous else layout.strides
    known = tuple(stride if stride in (0, 1) else None for stride in strides)
    return Form(layout.dtype, (None,) * layout.ndim, known, layout.contiguous)


def completed(binding: Binding, layouts: tuple[Layout, ...]) -> dict[str, Any]:
    """The parameters' values, with those that are derived from the others."""
    values = dict(binding.values)
    for name, derive in binding.kernel.options.derive.items():
        if name not in binding.values:
            values[name] = setting(derive, values, layouts)
    return values


def launch_of(binding: Binding, layouts: tuple[Layout, ...], machine: Machine) -> Launch:
    """`layouts` are those of the operands."""
    kernel, options, values = binding.kernel, binding.kernel.options, completed(binding, layouts)
    given = setting(options.block, values, layouts)
    block = _extents(f"{kernel.name}: block", machine.block if given is None else given, 1)
    if prod(block) > machine.max_block:
        raise ValueError(f"{kernel.name}: a block on {machine.name} has at most {machine.max_block} threads: {block}")
    threads = None
    if options.grid is not None:
        grid = _extents(f"{kernel.name}: grid", setting(options.grid, values, layouts), 0)
    else:
        wanted = layouts[binding.inputs].size if options.threads is None else setting(options.threads, values, layouts)
        threads = _extents(f"{kernel.name}: threads", wanted, 0)
        threads += (1,) * (len(block) - len(threads))
        grid = tuple(map(ceil_div, threads, (*block, 1, 1)))

    spans = [max(x.size, (x.high - x.low) // x.dtype.itemsize, *x.shape, *map(abs, x.strides)) for x in layouts]
    index = options.index or (int32 if max(prod(grid) * prod(block), *spans) < _ROOMY else int64)
    if max(prod(grid) * prod(block), *spans) >= 2 ** (8 * index.itemsize - 1):
        raise OverflowError(f"{kernel.name}: this launch is too large for {index} positions")
    forms = tuple(_form(layout, options.static) for layout in layouts)
    program, wanted = _program(
        _Key(binding, values), kernel, machine, forms, binding.inputs, index, block, len(grid), threads is not None
    )
    supplied = {"grid": grid, "threads": threads}
    sizes = tuple(
        (supplied[what] if number is None else getattr(layouts[number], what))[axis]  # type: ignore[index]
        for what, number, axis in wanted
    )
    outputs = program.buffers[binding.inputs :]
    cleared = () if binding.in_place else tuple(place for place, memory in enumerate(outputs) if memory.read)
    skip = len(outputs) if binding.in_place else 0
    return Launch(program, prod(grid), sizes, skip, cleared, grid, block, threads, values)


def distinct(value: Any) -> Any:
    """A key in which 1, 1.0 and True differ, as do the two zeros."""
    if isinstance(value, tuple):
        return (type(value), *map(distinct, value))
    return (type(value), repr(value) if isinstance(value, float) else value)


class _Key:
    def __init__(self, binding: Binding, values: dict[str, Any]) -> None:
        self.values = values
        self.key = (distinct(tuple(values.items())), binding.assumed)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Key) and self.key == other.key


@lru_cache(maxsize=1024)
def _program(
    parameters: _Key,
    kernel: Kernel,
    machine: Machine,
    forms: tuple[Form, ...],
    inputs: int,
    index: DType,
    block: tuple[int, ...],
    grid_rank: int,
    counts_threads: bool,
) -> tuple[ir.Program, list[tuple[str, int | None, int]]]:
    """The program, and where each of its sizes comes from."""
    builder, origins = Builder(machine.floats), {}

    def supplied(name: str, known: tuple[int | None, ...], what: str, number: int | None = None) -> tuple[Any, ...]:
        sizes = list[Any](known)
        for axis in [axis for axis, size in enumerate(known) if size is None]:
            sizes[axis] = Number(builder.variable(f"{name} {what}{axis}", index), index)
            origins[sizes[axis].held] = (what, number, axis)
        return tuple(sizes)

    builder.index, builder.block_shape, builder.subgroup_size = index, block, machine.subgroup_size
    builder.grid_shape, builder.checked = supplied("", (None,) * grid_rank, "grid"), kernel.options.checked
    builder.real, arrays = real_beside(forms), {}
    for name, (number, _) in [pair for item in parameters.values.items() for pair in operands_in(*item)]:
        dtype, shape, strides, contiguous = forms[number]
        shape, strides = supplied(name, shape, "shape", number), supplied(name, strides, "strides", number)
        memory = ir.Memory(builder.name(name), dtype, "global")
        arrays[number] = Array(name, memory, dtype, shape, strides, contiguous, writable=number >= inputs)

    buffers = [arrays[number].memory for number in range(len(forms))]
    program = ir.Program(builder.name(kernel.name), index, prod(block), machine.subgroup_size, buffers, [], [])
    program.aligned, program.overlaps = kernel.options.aligned, kernel.options.overlaps
    with builder.active(), builder.into(program.body, 0):
        if machine.name in kernel.options.source:
            _raw(program, kernel.options.source[machine.name], parameters.values, arrays, inputs)
        else:
            arguments = arguments_of(parameters.values, arrays)
            translate(builder, helper_of(kernel.function), arguments)
            analysis.prune(program.body)
            _check_collectives(program)
            if counts_threads and not program.cooperative:
                body, program.body[:] = program.body[:], []
                inside = cast(True, bool_)
                for axis, count in enumerate(supplied("", (None,) * grid_rank, "threads")):
                    inside &= position(axis) < count
                program.body.append(ir.If(inside.held, body, []))
                analysis.prune(program.body)
    analysis.note_memory_use(program)
    _check_memory(kernel.name, program, machine)
    used = {value for statement in ir.walk(program.body) for value in statement.reads()}
    program.sizes, program.faults = [size for size in origins if size in used], list(builder.faults)
    return program, [origins[size] for size in program.sizes]


def arguments_of(values: dict[str, Any], arrays: dict[int, Array]) -> dict[str, Any]:
    """What the kernel's function is called with."""

    def argument(operand: Operand) -> Any:
        return arrays[operand.number][()] if operand.is_scalar else arrays[operand.number]

    return {name: substituted(value, argument) for name, value in values.items()}


def _raw(program: ir.Program, template: str, values: dict[str, Any], arrays: dict[int, Array], inputs: int) -> None:
    fields = {**arguments_of(values, arrays), "block_size": program.threads}
    for number, array in arrays.items():
        array.memory.read, array.memory.written = True, number >= inputs
        if isinstance(fields.get(array.name), Array):
            fields.update({array.name: array.memory, f"{array.name}_type": array.dtype})
            fields[f"{array.name}_size"] = array.size
            for what in ("shape", "strides"):
                fields.update({f"{array.name}_{what}{i}": size for i, size in enumerate(getattr(array, what))})
    held = {name: value.held if isinstance(value, Number) else value for name, value in fields.items()}
    program.body.append(ir.Raw(template, held))
    program.cooperative = True


def _check_collectives(program: ir.Program) -> None:
    program.cooperative = any(map(analysis.is_collective, ir.walk(program.body)))
    for statement in analysis.Variation(program).stranded if program.cooperative else ():
        what, group = ("a barrier", "block") if isinstance(statement, ir.Barrier) else (statement.op, "subgroup")
        raise TypeError(
            f"every thread of a {group} must reach {what}, but here a branch, a loop or a return "
            f"may differ between them\n{statement.line}"
        )


def _check_memory(name: str, program: ir.Program, machine: Machine) -> None:
    for space, limit in (("shared", machine.max_shared_bytes), ("local", machine.max_local_bytes)):
        total = sum(each.size * each.dtype.itemsize for each in program.arrays if each.space == space)
        if total > limit:
            raise MemoryError(f"{name}: {total} bytes of {space} arrays are more than the {limit} of {machine.name}")
