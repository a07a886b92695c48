"""The product of two quantized tensors, summed in integers."""

from ..ops.views import split
from .packed import first_position, gcd, packed_of, scales_of, steps_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.tensor import Tensor

_LONGEST_SUM = 1 << 15  # this many products of at most 255 * 255 fit in int32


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


def sum_length(a: "Tensor", b: "Tensor") -> int:
    """How many terms of a @ b at a time can be summed before they are scaled, or 0 if no two can."""
    depth, length = a.shape[-1], 0
    for shared in (_shared_scale_length(a), _shared_scale_length(b.mT)):
        length = length if shared == depth else gcd(length, shared)
    if length > _LONGEST_SUM:
        length = gcd(length, _LONGEST_SUM)
    return 0 if length == 1 else length or min(depth, _LONGEST_SUM)


def add_product(total: "Tensor", a: "Tensor", b: "Tensor", length: int) -> None:
    left, right = split(steps_of(a), length, -1), split(steps_of(b), length, -2)
    rows, columns = split(scales_of(a[..., ::length]), 1, -1), split(scales_of(b[..., ::length, :]), 1, -2)
    for first, second, row_scales, column_scales in zip(left, right, rows, columns):
        total.add_((first @ second).astype(total.dtype) * row_scales * column_scales)
