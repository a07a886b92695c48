"""Quantization on plain tensors of codes, scales and zero points, as ONNX's operators define it."""

from ..core.arguments import axis_of, check_kind, integer, one_of, tensor_of
from ..core.dispatch import Op, apply, apply_all
from ..core.dtypes import FLOAT, INTEGER, REAL, float32, uint8, widened
from ..core.strides import replaced
from ..ops.creation import arange
from ..ops.elementwise import minimum, round, where
from ..ops.gathering import take
from ..ops.maps import constant, following
from .groups import CALIBRATE, ENCODE, code_range
from .integers import integer_matmul
from .packed import DEQUANTIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Tensors
    from ..core.dtypes import DType
    from ..core.tensor import Tensor


def _saturated(inputs: "Tensors", least: int, greatest: int, dtype: "DType") -> "Tensor":
    steps = round(inputs[0] / inputs[1])
    steps = steps.astype(widened(steps.dtype), copy=False)
    codes = steps + inputs[2].astype(steps.dtype)
    # NaN gets the least code, as in ONNX's reference. So a mask of -inf survives an infinite scale.
    return where(codes > least, minimum(codes, greatest), least).astype(dtype)


_QUANTIZE_LINEAR = Op(
    "quantize_linear",
    lambda layouts, least, greatest, dtype: following(layouts, layouts[0].shape, dtype),
    decompose=_saturated,
    elementwise=True,
)


def _spread(name: str, table: "Tensor", x: "Tensor", axis: int, block_size: int) -> "Tensor":
    """Scales or zero points, shaped to broadcast to `x`."""
    if tensor_of(name, table).size == 1:
        return table.reshape(())
    axis = axis_of(name, x, axis)
    extent = x.shape[axis]
    wanted = replaced(x.shape, axis, -(-extent // block_size)) if integer(name, "block_size", block_size) else (extent,)
    if table.shape != wanted:
        raise ValueError(f"{name}: scales and zero points must be one number or have shape {wanted}, not {table.shape}")
    if block_size:
        return take(table, arange(extent, device=x.device) // block_size, axis=axis)
    return table.reshape((extent,) + (1,) * (x.ndim - 1 - axis))


def quantize_linear(
    x: "Tensor",
    scale: "Tensor",
    zero_point: "Tensor | None" = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    dtype: "DType" = uint8,
    bits: "int | None" = None,
) -> "Tensor":
    """round(x / scale) + zero_point, saturated to `bits` of the zero point's dtype, or else of `dtype`."""
    name = "quantize_linear"
    check_kind(name, tensor_of(name, x).dtype, REAL)
    zero_point = constant(name, 0, dtype, x.device) if zero_point is None else zero_point
    tables = tuple([_spread(name, table, x, axis, block_size) for table in (scale, zero_point)])
    dtype = zero_point.dtype
    if not dtype.kind & INTEGER or dtype.itemsize > 2:
        raise TypeError(f"{name}: codes must be integers of 8 or 16 bits, not {dtype}")
    bits = one_of(name, "bits", bits or 8 * dtype.itemsize, (2, 4, 8, 16)[: 2 + dtype.itemsize])
    return apply(_QUANTIZE_LINEAR, (x,) + tables, code_range(bits, dtype.name[0] != "u") + (dtype,))


def dequantize_linear(
    codes: "Tensor", scale: "Tensor", zero_point: "Tensor | None" = None, *, axis: int = 1, block_size: int = 0
) -> "Tensor":
    """(codes - zero_point) * scale, in the dtype of `scale`."""
    name = "dequantize_linear"
    check_kind(name, tensor_of(name, scale).dtype, FLOAT)
    given = (scale.astype(widened(scale.dtype), copy=False),) + (() if zero_point is None else (zero_point,))
    tables = tuple([_spread(name, table, tensor_of(name, codes), axis, block_size) for table in given])
    return apply(DEQUANTIZE, (codes,) + tables, (scale.dtype,))


def dynamic_quantize(x: "Tensor") -> "tuple[Tensor, Tensor, Tensor]":
    """uint8 codes that span the values of `x` and zero, with their scale and their zero point."""
    check_kind("dynamic_quantize", tensor_of("dynamic_quantize", x).dtype, FLOAT)
    values = x.detach().astype(float32, copy=False)
    scale, zero_point = apply_all(CALIBRATE, (values if x.size else values.new_zeros(1),), (8, False, 0))
    codes = apply(ENCODE, (values, scale, zero_point), (8, float32, False))
    return codes.reshape(x.shape), scale.reshape(()), zero_point.reshape(())


def dynamic_matmul(
    x: "Tensor", codes: "Tensor", scale: "Tensor", zero_point: "Tensor | None" = None, bias: "Tensor | None" = None
) -> "Tensor":
    """x @ weight + bias in integers, after `dynamic_quantize(x)`. The weight has a scale, or one for each column."""
    x_codes, x_scale, x_zero_point = dynamic_quantize(x)
    return integer_matmul(x_codes, codes, x_zero_point, zero_point, scales=(x_scale, scale), bias=bias)
