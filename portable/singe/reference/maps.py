"""Elementwise kernels: read a run of each input, `map` a scalar op over them, write the run."""

from ..core.compat import SMALL_HEAP, load
from ..core.dtypes import FLOAT
from ..core.elements import locate
from ..core.strides import memory_order, picked, stretched
from .loops import Runs
from .scalars import MATH_ERRORS, conversion, scalar_op

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.dispatch import Call, Kernel, Tensors


def _run_function(call: "Call", steps: "list[int]") -> "Callable[[list[Sequence[Any]]], Sequence[Any]]":
    """From a run of each input to the run of results."""
    dtype = call.inputs[-1].dtype
    if call.op.name == "cast":
        convert = None if dtype is call.outputs[0].dtype else conversion(dtype, call.outputs[0].dtype)
        return lambda runs: list(map(convert, runs[0])) if convert else runs[0]
    name = call.op.name
    quick = scalar_op(name, dtype)[0]
    shortcut: "Callable[..., list[Any]] | None" = None
    if dtype.kind == FLOAT and not SMALL_HEAP:
        shortcut = load("reference.shortcuts").float_map(name, quick, steps)

    def compute(runs: "list[Sequence[Any]]") -> "list[Any]":
        try:
            return shortcut(*runs) if shortcut else list(map(quick, *runs))
        except MATH_ERRORS:
            return list(map(scalar_op(name, dtype)[1], *runs))

    return compute


def _copy_bytes(inputs: "Tensors", outputs: "Tensors") -> None:
    (x,), (out,) = inputs, outputs
    count = out.layout.nbytes
    memoryview(out.storage.buffer)[out.offset : out.offset + count] = memoryview(x.storage.buffer)[
        x.offset : x.offset + count
    ]


def plan_map(call: "Call") -> "Kernel":
    (result,) = call.outputs
    last = call.inputs[-1]
    copies = call.op.name == "cast" and last.dtype is result.dtype
    if copies and last.contiguous and result.contiguous and last.size == result.size:
        return _copy_bytes
    order = memory_order(result.strides)
    strides = [picked(stretched(x.shape, x.strides, result.ndim), order) for x in call.inputs + call.outputs]
    runs = Runs(picked(result.shape, order), strides)
    compute = _run_function(call, runs.steps[:-1])

    def kernel(inputs: "Tensors", outputs: "Tensors") -> None:
        located = [locate(x, copies) for x in inputs + outputs]
        readers = [elements.view for elements, _ in located[:-1]]
        write, steps = located[-1][0].write, runs.steps
        for firsts, count in runs.walk([start for _, start in located]):
            values = [read(first, count, step) for read, first, step in zip(readers, firsts, steps)]
            write(firsts[-1], steps[-1], compute(values))

    return kernel


def plan_iota(call: "Call") -> "Kernel":
    runs = Runs(call.outputs[0].shape, [(1,)])

    def kernel(inputs: "Tensors", outputs: "Tensors") -> None:
        target, start = locate(outputs[0])
        for (first,), count in runs.walk([0]):
            target.write(start + first, 1, range(first, first + count))

    return kernel
