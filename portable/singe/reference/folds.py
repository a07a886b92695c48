"""Kernels that take in whole lines: reductions, scans and sorting.

Python's floats are doubles, so narrower floats are rounded once, when the result is stored.
"""

from ..core.compat import CHUNK, SMALL_HEAP, load, product, stable_order
from ..core.dtypes import BOOL, FLOAT, INTEGER
from ..core.elements import chunks, locate
from ..core.strides import picked, positions, without
from ..ops.reduction import reduced_axes
from .loops import Runs
from .scalars import scalar_op

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any

    from ..core.dispatch import Call, Kernel, Tensors
    from ..core.dtypes import DType
    from ..core.elements import Elements
    from ..core.strides import Shape

    Line = tuple[Elements, int, Shape, Shape]  # the arguments of `chunks`
    Fold = Callable[[Sequence[Any]], Any]

_WORD = (1 << 64) - 1  # integer products are kept to this, so that they cannot grow without bound
_SHORT = 16  # up to this many elements to a result, many results are folded at once
_STEPS = {
    "cumulative_sum": "add",
    "cumulative_prod": "multiply",
    "cumulative_max": "maximum",
    "cumulative_min": "minimum",
}


def _wrapping_product(values: "Sequence[int]") -> int:
    result = 1
    for value in values:
        result = result * value & _WORD
    return result


def _nans(values: "Sequence[float]") -> "list[int]":
    """The positions of the NaNs. Their sum tells quickly when there are none."""
    total = sum(values)
    return [] if total == total else [position for position, value in enumerate(values) if value != value]


def _fold(name: str, dtype: "DType") -> "Fold":
    if name == "sum":
        return any if dtype.kind == BOOL else sum
    if name == "prod":
        return all if dtype.kind == BOOL else _wrapping_product if dtype.kind & INTEGER else product
    extreme = max if name.endswith("max") else min
    if dtype.kind != FLOAT:
        return extreme
    if SMALL_HEAP:
        return lambda values: sum(values) if _nans(values) else extreme(values)
    loop: "Fold" = getattr(load("reference.shortcuts"), "greatest" if extreme is max else "least")
    return loop


def plan_reduce(call: "Call") -> "Kernel":
    (x,), axes = call.inputs, reduced_axes(call)
    fold = _fold(call.op.name, x.dtype)
    if call.op.name.startswith("arg"):
        return _per_line(call, axes[0], lambda line: [[_position(fold, chunks(*line))]])
    inner_shape, inner_strides = picked(x.shape, axes), picked(x.strides, axes)
    inner = Runs(inner_shape, [inner_strides])
    outer = Runs(without(x.shape, axes), [without(x.strides, axes)], in_order=True)
    short = 0 < product(inner_shape) <= min(_SHORT, outer.length)

    def kernel(inputs: "Tensors", outputs: "Tensors") -> None:
        (source, start), (target, done) = locate(inputs[0]), locate(outputs[0])
        (step,), (inner_step,) = outer.steps, inner.steps
        read = source.view

        def one_result(first: int) -> "Any":
            partials: "list[Any]" = []
            for (position,), count in inner.walk([first]):
                if len(partials) == CHUNK:
                    partials = [fold(partials)]
                partials.append(fold(read(position, count, inner_step)))
            return fold(partials)

        for (first,), count in outer.walk([start], CHUNK // _SHORT if short else CHUNK):
            if short:
                rows = [source.read(position, count, step) for position in positions(inner_shape, inner_strides, first)]
                results = list(map(fold, zip(*rows)))
            elif not inner.outer_shape and 0 < inner.length <= CHUNK:
                results = [fold(read(first + index * step, inner.length, inner_step)) for index in range(count)]
            else:
                results = [one_result(first + index * step) for index in range(count)]
            target.write(done, 1, results)
            done += count

    return kernel


def _per_line(call: "Call", axis: int, compute: "Callable[[Line], Any]") -> "Kernel":
    """A kernel that passes each line along `axis` through `compute`, which gives the result in chunks."""
    (x,), (result,) = call.inputs, call.outputs
    outer = without(x.shape, (axis,))
    kept = result.ndim == x.ndim
    step = result.strides[axis] if kept else 1
    result_strides = without(result.strides, (axis,)) if kept else result.strides

    def kernel(inputs: "Tensors", outputs: "Tensors") -> None:
        (source, start), (target, target_start) = locate(inputs[0]), locate(outputs[0])
        firsts = positions(outer, without(x.strides, (axis,)), start)
        for first, position in zip(firsts, positions(outer, result_strides, target_start)):
            for chunk in compute((source, first, x.shape[axis : axis + 1], x.strides[axis : axis + 1])):
                target.write(position, step, chunk)
                position += len(chunk) * step

    return kernel


def _position(extreme: "Fold", line: "Iterator[list[Any]]") -> int:
    best, where, done = None, 0, 0
    for chunk in line:
        candidate = extreme(chunk)
        if candidate != candidate:
            return done + _nans(chunk)[0]
        if best is None or extreme((best, candidate)) != best:
            best, where = candidate, done + chunk.index(candidate)
        done += len(chunk)
    return where


def plan_scan(call: "Call") -> "Kernel":
    name, dtype = _STEPS[call.op.name], call.inputs[0].dtype
    wraps = name == "multiply" and dtype.kind & INTEGER
    step: "Callable[..., Any]" = (lambda a, b: a * b & _WORD) if wraps else scalar_op(name, dtype)[0]

    def scan(line: "Line") -> "Iterator[list[Any]]":
        running = None
        for chunk in chunks(*line):
            for index, value in enumerate(chunk):
                chunk[index] = running = value if running is None else step(running, value)
            yield chunk

    return _per_line(call, call.attrs[0], scan)


def _order(values: "list[Any]", descending: bool) -> "list[int]":
    keys = [-value for value in values] if descending else values
    nans = _nans(keys)
    if not nans:
        return stable_order(keys)
    others = [position for position, key in enumerate(keys) if key == key]
    others = [others[rank] for rank in stable_order([keys[position] for position in others])]
    return nans + others if descending else others + nans


def _leaders(line: "Iterator[list[Any]]", descending: bool, count: int) -> "list[int]":
    """The first `count` positions in sorted order, where `count` is a chunk at most."""
    values = next(line)
    positions, done = _order(values, descending)[:count], len(values)
    leading = None
    for chunk in line:
        leading = leading or [values[position] for position in positions]
        last = leading[-1]  # only what might displace this is sorted. A NaN on either side might.
        if descending:
            fresh = [place for place, value in enumerate(chunk) if not value <= last]
        else:
            fresh = [place for place, value in enumerate(chunk) if not value >= last]
        if fresh:
            leading += [chunk[place] for place in fresh]
            positions += [done + place for place in fresh]
            ranks = _order(leading, descending)[:count]
            leading, positions = [leading[rank] for rank in ranks], [positions[rank] for rank in ranks]
        done += len(chunk)
    return positions


def plan_sort(call: "Call") -> "Kernel":
    axis, descending, count = call.attrs
    if count <= CHUNK:
        return _per_line(call, axis, lambda line: [_leaders(chunks(*line), descending, count)])
    merging = load("reference.merging")
    return _per_line(call, axis, lambda line: merging.Order(line, descending).first(count))
