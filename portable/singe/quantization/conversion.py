"""From floats to quantized tensors, and back."""

import math

from ..core.arguments import axis_of, check_kind, integer, one_of, tensor_of
from ..core.compat import product
from ..core.dispatch import Op, apply
from ..core.dtypes import FLOAT, INTEGER, REAL, float32, float64, uint8, widened
from ..core.strides import dense_strides, replaced, without
from ..ops import reduction
from ..ops.creation import asarray, zeros
from ..ops.elementwise import clip, isfinite, isinf, maximum, minimum, nextafter, round, sign, where
from ..ops.padding import pad
from ..ops.views import permute_dims
from .mode import quantized
from .packed import WIDTHS, Packed, check_tables, is_quantized, pack, values_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dispatch import Tensors
    from ..core.dtypes import DType
    from ..core.strides import Shape
    from ..core.tensor import Tensor

_LEAST_NORMAL = {float32: 2.0**-126, float64: 2.0**-1022}


def _encode(inputs: "Tensors", least: int, greatest: int, dtype: "DType") -> "Tensor":
    values, scales, zero_points = inputs
    steps = minimum(maximum(round(values / scales) + zero_points, least), greatest) - zero_points
    # Near the end of the dtype's range, the nearest step can lie beyond it.
    steps = where(isinf((steps * scales).astype(dtype, copy=False)), steps - sign(steps), steps)
    return (steps + zero_points).astype(uint8)


# Inputs: values, and their scales and zero points in the same dtype. Attributes: the codes' range, the floats' dtype.
QUANTIZE = Op("quantize", lambda layouts, *attrs: layouts[0].result(dtype=uint8), decompose=_encode, elementwise=True)


class _Grouping:
    """An order of the axes, and a padding of the innermost, under which each channel or block is consecutive.

    `grid` is the shape in which users give one number for each group.
    """

    def __init__(self, x: "Tensor", axis: "int | None", block_size: "int | None") -> None:
        self.order = tuple(range(x.ndim))
        self.padded = x.shape
        self.grid: "Shape" = ()
        if block_size is not None:
            axis = axis_of("quantize", x, -1 if axis is None else axis)
            if integer("quantize", "block_size", block_size) < 1:
                raise ValueError(f"quantize: block_size must be positive, not {block_size}")
            size = min(int(block_size), x.shape[axis] or 1)
            self.order = without(self.order, (axis,)) + (axis,)
            self.grid = replaced(x.shape, axis, -(-x.shape[axis] // size))
            self.padded = replaced(x.shape, axis, self.grid[axis] * size)
        elif axis is not None:
            axis = axis_of("quantize", x, axis)
            self.order = (axis,) + without(self.order, (axis,))
            self.grid = (x.shape[axis],)
        self.count = product(self.grid) if x.size else 0
        self.size = product(self.padded) // self.count if x.size else 1

    def rows(self, x: "Tensor") -> "Tensor":
        """The values, with a row for each group. The padding is zeros, which every group can hold."""
        if self.padded != x.shape:
            x = pad(x, [(0, room - extent) for room, extent in zip(self.padded, x.shape)])
        return permute_dims(x, self.order).reshape(self.count, self.size)

    def column(self, what: str, given: "Any", kinds: int, rows: "Tensor") -> "Tensor":
        """One number for all the groups, or one for each, as a column beside `rows`."""
        table = asarray(given, dtype=rows.dtype if isinstance(given, float) else None, device=rows.device).detach()
        check_kind(f"quantize: {what}", table.dtype, kinds)
        if table.shape not in ((), self.grid):
            raise ValueError(f"quantize: {what} must be one number or have shape {self.grid}, not {table.shape}")
        table = table.astype(rows.dtype).expand(self.grid)
        return (permute_dims(table, self.order) if table.ndim > 1 else table).reshape(-1, 1)[: self.count].clone()


def _calibrated(rows: "Tensor", greatest: int, symmetric: bool) -> "Tensors":
    """The finest scales, and their zero points, that cover each row and zero."""
    low, high = minimum(reduction.min(rows, 1, keepdims=True), 0), maximum(reduction.max(rows, 1, keepdims=True), 0)
    if symmetric:
        scales = maximum(high, -low) / greatest
    else:
        scales = (high - low) / greatest
        scales = where(isinf(scales), high / greatest - low / greatest, scales)
    # A subnormal scale has so few digits that rounding it down would cut the largest values short.
    scales = where(scales < _LEAST_NORMAL[rows.dtype], nextafter(scales, 1), scales)
    scales = where(high > low, scales, 1)
    return scales, zeros((), dtype=rows.dtype, device=rows.device) if symmetric else clip(
        round(-low / scales), 0, greatest
    )


def quantize(
    x: "Tensor",
    bits: int = 8,
    *,
    symmetric: bool = True,
    axis: "int | None" = None,
    block_size: "int | None" = None,
    scale: "Tensor | float | None" = None,
    zero_point: "Tensor | int | None" = None,
) -> "Tensor":
    """`x` in 8, 4 or 2 bits a value, as a read-only tensor of the same shape and dtype.

    There is one scale for the tensor, or one for each channel along `axis`, or with `block_size` one for each
    block along `axis` (by default the last). Codes are signed if `symmetric`, and otherwise unsigned with zero
    points. Unless `scale` and `zero_point` are given, they are chosen to cover the values.
    """
    check_kind("quantize", tensor_of("quantize", x).dtype, FLOAT)
    bits = one_of("quantize", "bits", integer("quantize", "bits", bits), WIDTHS)
    if (zero_point is not None) != (scale is not None and not symmetric):
        raise ValueError("quantize: zero_point must be given when scale is and symmetric is False, and only then")
    grouping = _Grouping(x, axis, block_size)
    rows = grouping.rows(values_of(x.detach()).astype(widened(x.dtype), copy=False))
    if not (math.isfinite(rows.sum().item()) or isfinite(rows).all()):  # a sum is the quicker pass
        raise ValueError("quantize: infinities and NaN have no code")
    least, greatest = (-(1 << bits - 1), (1 << bits - 1) - 1) if symmetric else (0, (1 << bits) - 1)
    if scale is None:
        scales, zero_points = _calibrated(rows, greatest, symmetric)
    else:
        scales = grouping.column("scale", scale, REAL, rows)
        zero_points = grouping.column("zero_point", 0 if zero_point is None else zero_point, INTEGER, rows)
        check_tables("quantize", scales, zero_points, bits)
    codes = apply(QUANTIZE, (rows, scales, zero_points), (least, greatest, x.dtype))
    offsets = None if symmetric else zero_points.reshape(-1).astype(uint8)
    packed = Packed(pack(codes, bits), scales.reshape(-1), offsets, bits, grouping.size, x.size)
    return quantized(packed, x.shape, dense_strides(grouping.padded, grouping.order), x.dtype)


def dequantize(x: "Tensor") -> "Tensor":
    """The floats that a quantized tensor stands for, in row-major order. Any other tensor is returned as it is."""
    return values_of(x).contiguous() if is_quantized(tensor_of("dequantize", x)) else x
