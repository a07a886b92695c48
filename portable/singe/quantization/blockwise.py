"""Ops that expand a quantized weight a block at a time. Each takes its result's layout, inputs and attributes."""

from ..core.dispatch import OPS, allocate, apply
from ..core.dtypes import widened
from ..core.strides import memory_order, replaced
from ..ops.creation import asarray
from ..ops.gathering import INDEXED, gather_at
from ..ops.products import as_rows
from ..ops.views import split
from .packed import (
    DEQUANTIZE,
    axis_distances,
    first_position,
    gcd,
    is_quantized,
    packed_of,
    scales_of,
    steps_of,
    values_of,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from ..core.dispatch import Tensors
    from ..core.layout import Layout
    from ..core.tensor import Tensor
    from ..ops.gathering import Pattern

BLOCK_ELEMENTS = 1 << 18

_LONGEST_SUM = 1 << 15  # this many products of at most 255 * 255 fit in int32


def _total(result: "Layout") -> "Tensor":
    """Zeros to accumulate a result in."""
    return allocate(
        result if widened(result.dtype) is result.dtype else result.result(dtype=widened(result.dtype))
    ).zero_()


def _rounded(total: "Tensor", result: "Layout") -> "Tensor":
    return total if total.dtype is result.dtype else allocate(result).copy_(total)


def _expanded(x: "Tensor", total: "Tensor") -> "Tensor":
    return values_of(x).astype(total.dtype, copy=False)


def _shared_scale_length(x: "Tensor") -> int:
    """A length such that each consecutive stretch of it along the last axis has one scale."""
    size, first, extent, stride = packed_of(x).group_size, first_position(x), x.shape[-1], x.layout.strides[-1]
    # An axis that steps by whole groups leaves every element at its place within a group.
    shifting = [(n, step) for n, step in zip(x.shape, x.layout.strides) if n > 1 and step % size]
    reaches = [(n - 1) * step for n, step in shifting]
    low, high = first + sum([min(reach, 0) for reach in reaches]), first + sum([max(reach, 0) for reach in reaches])
    if extent == 1 or not stride or (stride % size and low // size == high // size):
        return extent
    if stride != 1:
        return 1
    length = gcd(size, first)
    for _, step in shifting[:-1]:
        length = gcd(length, step)
    return min(length, extent)


def _integer_sum_length(a: "Tensor", b: "Tensor") -> int:
    """How many terms of a @ b at a time can be summed before they are scaled, or 0 if no two can."""
    if not (is_quantized(a) and is_quantized(b)):
        return 0
    depth, length = a.shape[-1], 0
    for shared in (_shared_scale_length(a), _shared_scale_length(b.mT)):
        length = length if shared == depth else gcd(length, shared)
    if length > _LONGEST_SUM:
        length = gcd(length, _LONGEST_SUM)
    return 0 if length == 1 else length or min(depth, _LONGEST_SUM)


def _add_integer_product(total: "Tensor", a: "Tensor", b: "Tensor", length: int) -> None:
    left, right = split(steps_of(a), length, -1), split(steps_of(b), length, -2)
    rows, columns = split(scales_of(a[..., ::length]), 1, -1), split(scales_of(b[..., ::length, :]), 1, -2)
    for first, second, row_scales, column_scales in zip(left, right, rows, columns):
        total.add_((first @ second).astype(total.dtype) * row_scales * column_scales)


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
    length = _integer_sum_length(a, b)

    def add_block(total: "Tensor", a: "Tensor", b: "Tensor") -> None:
        if length:
            _in_blocks(total.mT, b.mT, a.mT, True, lambda part, x, y: _add_integer_product(part, x, y, length))
        else:
            total.add_(a @ _expanded(b, total))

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
    return _rounded(total.add_(inputs[2]) if inputs[2:] else total, result)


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
    x, indices = inputs[0], inputs[1:]
    positions = asarray(first_position(x), device=x.device)
    for axis, distances in enumerate(axis_distances(x)):
        shape = [n if each == axis or pattern[1][each] == INDEXED else 1 for each, n in enumerate(x.shape)]
        positions = positions + gather_at(distances.expand(shape), indices, pattern)
    return apply(DEQUANTIZE, packed_of(x).at(positions), (x.dtype,))
