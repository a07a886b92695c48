"""From floats to quantized tensors, and back."""

from ..core.arguments import axis_of, check_kind, integer, one_of, tensor_of
from ..core.cache import remember
from ..core.compat import product
from ..core.dispatch import apply, apply_all
from ..core.dtypes import FLOAT, INTEGER, REAL, uint8, widened
from ..core.layout import layout_of
from ..core.strides import dense_strides, memory_order, replaced, without
from ..core.tensor import wrap
from ..ops.creation import asarray
from ..ops.maps import constant
from ..ops.padding import pad
from ..ops.views import permute_dims
from .groups import CALIBRATE, ENCODE, decoded
from .mode import QUANTIZED, marked
from .packed import WIDTHS, Packed, check_tables, values_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dispatch import Tensors
    from ..core.dtypes import DType
    from ..core.strides import Shape
    from ..core.tensor import Tensor

_schemes: "dict[tuple[Any, ...], _Scheme]" = {}


class _Scheme:
    """An order of the axes, and a padding of the innermost, under which each channel or block is consecutive.

    `grid` is the shape in which users give one number for each group.
    """

    def __init__(self, x: "Tensor", bits: int, axis: "int | None", block_size: "int | None") -> None:
        check_kind("quantize", x.dtype, FLOAT)
        self.bits = one_of("quantize", "bits", bits, WIDTHS)
        axes = tuple(range(x.ndim))
        self.order = axes if x.layout.contiguous or x.layout.overlaps else tuple(memory_order(x.layout.strides))
        self.padded = x.shape
        self.grid: "Shape" = ()
        if block_size is not None:
            axis = axis_of("quantize", x, -1 if axis is None else axis)
            if block_size < 1:
                raise ValueError(f"quantize: block_size must be positive, not {block_size}")
            size = min(block_size, x.shape[axis] or 1)
            self.order = without(axes, (axis,)) + (axis,)
            self.grid = replaced(x.shape, axis, -(-x.shape[axis] // size))
            self.padded = replaced(x.shape, axis, self.grid[axis] * size)
        elif axis is not None:
            axis = axis_of("quantize", x, axis)
            self.order = (axis,) + without(axes, (axis,))
            self.grid = (x.shape[axis],)
        self.count = product(self.grid) if x.size else 0
        self.size = product(self.padded) // self.count if x.size else 1
        self.is_ready = (self.order, self.padded, x.layout.mode, x.dtype) == (axes, x.shape, None, widened(x.dtype))
        self.layout = layout_of(x.shape, dense_strides(self.padded, self.order), x.dtype, x.device, QUANTIZED)
        self._last_given: "tuple[Any, Tensors]" = None, ()

    def arranged(self, x: "Tensor") -> "Tensor":
        """The values in the order of the codes. The padding is zeros, which every group can hold."""
        x = values_of(x.detach()).astype(widened(x.dtype), copy=False)
        if self.padded != x.shape:
            x = pad(x, [(0, room - extent) for room, extent in zip(self.padded, x.shape)])
        return permute_dims(x, self.order)

    def _table(self, what: str, given: "Any", kinds: int, dtype: "DType") -> "Tensor":
        """One number for each group."""
        table = asarray(given, dtype=dtype if isinstance(given, float) else None, device=self.layout.device).detach()
        check_kind(f"quantize: {what}", table.dtype, kinds)
        if table.shape not in ((), self.grid):
            raise ValueError(f"quantize: {what} must be one number or have shape {self.grid}, not {table.shape}")
        table = table.astype(dtype, copy=False).expand(self.grid)
        return (permute_dims(table, self.order) if table.ndim > 1 else table).reshape(-1)[: self.count].clone()

    def given(self, scale: "Any", zero_point: "Any") -> "Tensors":
        """The scales and any zero points that the user chose. Plain numbers tend to be the same from call to call."""
        last, numbers = self._last_given, type(scale) is float and (zero_point is None or type(zero_point) is int)
        if numbers and last[0] == (scale, zero_point):
            return last[1]
        dtype = widened(self.layout.dtype)
        scales = self._table("scale", scale, REAL, dtype)
        points = None if zero_point is None else self._table("zero_point", zero_point, INTEGER, dtype)
        check_tables("quantize", scales, points, self.bits)
        if not numbers or self.count != 1:
            return (scales,) if points is None else (scales, points.astype(uint8))
        given = [(scale, dtype)] + ([] if points is None else [(zero_point, uint8)])
        tables = tuple([constant("quantize", number, kind, scales.device).reshape(1) for number, kind in given])
        self._last_given = (scale, zero_point), tables  # constants are read-only, so results can share them
        return tables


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
    layout = tensor_of("quantize", x).layout
    key = (
        layout,
        bits if type(bits) is int else integer("quantize", "bits", bits),
        None if axis is None else integer("quantize", "an axis", axis),
        None if block_size is None else integer("quantize", "block_size", block_size),
    )
    scheme = _schemes.get(key) or remember(_schemes, key, _Scheme(x, *key[1:]))
    if (zero_point is not None) != (scale is not None and not symmetric):
        raise ValueError("quantize: zero_point must be given when scale is and symmetric is False, and only then")
    values, bits = x if scheme.is_ready else scheme.arranged(x), scheme.bits
    if scale is None:
        leading = 0 if scheme.count == 1 else 1
        values = values.reshape(scheme.count, scheme.size) if leading else values
        tables = apply_all(CALIBRATE, (values,), (bits, bool(symmetric), leading))[: 1 if symmetric else 2]
    else:
        tables = scheme.given(scale, zero_point)
    codes = apply(ENCODE, (values,) + tables, (bits, layout.dtype, True))
    packed = Packed(codes, tables[0], None if symmetric else tables[1], bits, scheme.size, layout.size)
    return marked(wrap(packed, scheme.layout))


def dequantize(x: "Tensor") -> "Tensor":
    """The floats that a quantized tensor stands for, in row-major order. Any other tensor is returned as it is."""
    packed, layout = tensor_of("dequantize", x).storage, x.layout
    if not isinstance(packed, Packed):
        return x
    size, scales = layout.size, packed.scales.layout
    if (
        size
        and layout.contiguous
        and size == scales.size * packed.group_size
        and not size % 4
        and scales.dtype is layout.dtype
    ):
        values = decoded(packed, 0, size)  # all of the storage, which spares working out what part it is
        return wrap(values.storage, layout.in_mode(None), values.offset)
    return values_of(x).contiguous()
