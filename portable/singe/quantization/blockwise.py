"""Ops that expand a quantized weight a block at a time. Each takes its result's layout, inputs and attributes."""

from ..core.compat import CHUNK, SMALL_HEAP, load
from ..core.dispatch import OPS, allocate, apply
from ..core.dtypes import widened
from ..core.strides import memory_order, replaced
from ..ops.products import as_rows
from .packed import DEQUANTIZE, axis_distances, first_position, is_quantized, packed_of, values_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from ..core.dispatch import Tensors
    from ..core.layout import Layout
    from ..core.tensor import Tensor
    from ..ops.gathering import Pattern

BLOCK_ELEMENTS = 256 if SMALL_HEAP else 64 * CHUNK


def _total(result: "Layout") -> "Tensor":
    """Zeros to accumulate a result in."""
    return allocate(
        result if widened(result.dtype) is result.dtype else result.result(dtype=widened(result.dtype))
    ).zero_()


def _rounded(total: "Tensor", result: "Layout") -> "Tensor":
    return total if total.dtype is result.dtype else allocate(result).copy_(total)


def _expanded(x: "Tensor", total: "Tensor") -> "Tensor":
    return values_of(x).astype(total.dtype, copy=False)


def _in_blocks(
    total: "Tensor", a: "Tensor", b: "Tensor", whole_depth: bool, add: "Callable[[Tensor, Tensor, Tensor], Any]"
) -> None:
    """Cuts `b` across its outermost axis in storage, so that each block is one run of codes."""
    axes = [axis - b.ndim for axis in memory_order(b.layout.strides) if b.shape[axis] > 1]
    axes = [axis for axis in axes if axis != -2 or not whole_depth]
    if b.size <= BLOCK_ELEMENTS or not axes:
        add(total, a, b)
        return
    axis = axes[0]
    step = max(1, BLOCK_ELEMENTS * b.shape[axis] // b.size)
    for first in range(0, b.shape[axis], step):
        cut = first, min(step, b.shape[axis] - first)
        if axis == -2:
            pieces = total, a.narrow(-1, *cut)
        else:
            follows = axis != -1 and a.ndim >= -axis and a.shape[axis] > 1
            pieces = total.narrow(axis, *cut), a.narrow(axis, *cut) if follows else a
        _in_blocks(pieces[0], pieces[1], b.narrow(axis, *cut), whole_depth, add)


def _add_product(total: "Tensor", a: "Tensor", b: "Tensor") -> None:
    """total += a @ b. Of two quantized operands the larger is cut into blocks, and the smaller within each."""
    if not is_quantized(b) or (is_quantized(a) and a.size > b.size):
        total, a, b = total.mT, b.mT, a.mT
    integers = load("quantization.integers") if is_quantized(a) else None
    length = integers.sum_length(a, b) if integers else 0

    def add_block(total: "Tensor", a: "Tensor", b: "Tensor") -> None:
        if integers and length:
            _in_blocks(total.mT, b.mT, a.mT, True, lambda part, x, y: integers.add_product(part, x, y, length))
        else:
            total += a @ _expanded(b, total)

    _in_blocks(total, a if is_quantized(a) else _expanded(a, total), b, bool(length), add_block)


def matmul(result: "Layout", inputs: "Tensors") -> "Tensor":
    total = _total(result)
    _add_product(total, *inputs)
    return _rounded(total, result)


def linear(result: "Layout", inputs: "Tensors") -> "Tensor":
    total = _total(result)
    if inputs[0].ndim == 1:
        _add_product(as_rows(total), as_rows(inputs[0]), inputs[1].mT)
    else:
        _add_product(total, inputs[0], inputs[1].mT)
    if inputs[2:]:
        total += inputs[2]
    return _rounded(total, result)


def _filter_blocks(weight: "Tensor", groups: int) -> "Iterator[tuple[tuple[int, int], tuple[int, int]]]":
    """Runs of rows that are whole groups or a part of one: the first and the count of the rows, and of their groups."""
    rows, per_group = weight.shape[0], weight.shape[0] // groups
    step = max(1, BLOCK_ELEMENTS * rows // weight.size)
    step -= step % per_group if step > per_group else 0
    first = 0
    while first < rows:
        count = min(step, rows - first if step >= per_group else per_group - first % per_group)
        yield (first, count), (first // per_group, -(-count // per_group))
        first += count


def _channels_of_groups(x: "Tensor", groups: int, first: int, count: int) -> "Tensor":
    width = x.shape[1] // groups
    return x.narrow(1, first * width, count * width)


def conv(result: "Layout", inputs: "Tensors", *attrs: "Any") -> "Tensor":
    y, weight, groups = allocate(result), inputs[1], attrs[3]
    x = values_of(inputs[0])
    for rows, served in _filter_blocks(weight, groups):
        filters = tuple([values_of(each.narrow(0, *rows)) for each in inputs[1:]])
        channels = _channels_of_groups(x, groups, *served)
        y.narrow(1, *rows).copy_(apply(OPS["conv"], (channels,) + filters, replaced(attrs, 3, served[1])))
    return y


def conv_backward_input(result: "Layout", inputs: "Tensors", *attrs: "Any") -> "Tensor":
    total, weight, groups = _total(result), inputs[1], attrs[3]
    g = _expanded(inputs[0], total)
    for rows, served in _filter_blocks(weight, groups):
        operands = g.narrow(1, *rows), _expanded(weight.narrow(0, *rows), total)
        term = apply(OPS["conv_backward_input"], operands, replaced(attrs, 3, served[1]))
        _channels_of_groups(total, groups, *served).add_(term)
    return _rounded(total, result)


def gather(result: "Layout", inputs: "Tensors", pattern: "Pattern") -> "Tensor":
    """Gathers positions in place of values, which also checks the indices, and decodes only those."""
    x, indices, gathering = inputs[0], inputs[1:], load("ops.gathering")
    positions = load("ops.creation").asarray(first_position(x), device=x.device)
    for axis, distances in enumerate(axis_distances(x)):
        shape = [n if each == axis or pattern[1][each] == gathering.INDEXED else 1 for each, n in enumerate(x.shape)]
        positions = positions + gathering.gather_at(distances.expand(shape), indices, pattern)
    return apply(DEQUANTIZE, packed_of(x).at(positions), (x.dtype,))
