"""The ops between floats and packed codes. Each reads its tensors in row-major order, as groups of equal size.

Codes are unsigned if there are zero points, and otherwise signed.
"""

import math

from ..core.compat import product
from ..core.dispatch import Op, apply
from ..core.dtypes import float32, float64, uint8
from ..ops import reduction
from ..ops.elementwise import clip, isfinite, isinf, maximum, minimum, nextafter, round, sign, where
from ..ops.padding import pad
from .packed import DEQUANTIZE, Packed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Layouts, Tensors
    from ..core.dtypes import DType
    from ..core.layout import Layout
    from ..core.tensor import Tensor

_LEAST_NORMAL = {float32: 2.0**-126, float64: 2.0**-1022}


def code_range(bits: int, signed: bool) -> "tuple[int, int]":
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)


def no_code() -> ValueError:
    return ValueError("quantize: infinities and NaN have no code")


def pack(codes: "Tensor", bits: int) -> "Tensor":
    """Integer codes in row-major order as bytes, each with its first code in its lowest bits."""
    per_byte, data = 8 // bits, codes.astype(uint8, copy=False).reshape(-1).detach()
    if per_byte == 1:
        return data.contiguous()
    fields = pad(data & (1 << bits) - 1, (0, -codes.size % per_byte))
    data = fields[::per_byte]
    for place in range(1, per_byte):
        data = data | fields[place::per_byte] << place * bits
    return data.detach()


def _infer_tables(layouts: "Layouts", bits: int, signed: bool, leading: int) -> "Layouts":
    scales = layouts[0].result((product(layouts[0].shape[:leading]),))
    return scales, scales.result(dtype=uint8)


def _calibrate(inputs: "Tensors", bits: int, signed: bool, leading: int) -> "Tensors":
    rows, greatest = inputs[0].reshape(product(inputs[0].shape[:leading]), -1), code_range(bits, signed)[1]
    low, high = minimum(reduction.min(rows, 1), 0), maximum(reduction.max(rows, 1), 0)
    if signed:
        scales = maximum(high, -low) / greatest
    else:
        scales = (high - low) / greatest
        scales = where(isinf(scales), high / greatest - low / greatest, scales)
    # A subnormal scale has so few digits that rounding it down would cut the largest values short.
    scales = where(scales < _LEAST_NORMAL[rows.dtype], nextafter(scales, 1), scales)
    scales = where(high == low, 1, scales)
    return scales, clip(round(-low / scales), 0, 0 if signed else greatest).astype(uint8)


def _nearest_codes(inputs: "Tensors", least: int, greatest: int, dtype: "DType") -> "Tensor":
    values, scales = inputs[:2]
    zero_points = inputs[2].astype(scales.dtype) if inputs[2:] else 0
    steps = minimum(maximum(round(values / scales) + zero_points, least), greatest) - zero_points
    # Near the end of the dtype's range, the nearest step can lie beyond it.
    steps = where(isinf((steps * scales).astype(dtype, copy=False)), steps - sign(steps), steps)
    return (steps + zero_points).astype(uint8)


def _infer_bytes(layouts: "Layouts", bits: int, dtype: "DType", finite: bool) -> "Layout":
    return layouts[0].result(((layouts[0].size * bits + 7) // 8,), uint8)


def _encode(inputs: "Tensors", bits: int, dtype: "DType", finite: bool) -> "Tensor":
    rows = inputs[0].reshape(inputs[1].size, -1)
    if finite and not (math.isfinite(rows.sum().item()) or isfinite(rows).all()):  # a sum is the quicker pass
        raise no_code()
    tables = tuple([table.reshape(-1, 1) for table in inputs[1:]])
    return pack(apply(_QUANTIZE, (rows,) + tables, code_range(bits, not inputs[2:]) + (dtype,)), bits)


def packed_from(parts: "Tensors", bits: int) -> Packed:
    """Bytes that whole groups fill, and their tables, as a storage."""
    flat, count = [part.reshape(-1) for part in parts], parts[0].size * 8 // bits
    return Packed(flat[0], flat[1], flat[2] if flat[2:] else None, bits, count // parts[1].size, count)


def _infer_values(layouts: "Layouts", bits: int) -> "Layout":
    shape = layouts[0].shape
    return layouts[1].result(shape[:-1] + (shape[-1] * 8 // bits,))


def _decode(inputs: "Tensors", bits: int) -> "Tensor":
    packed = packed_from(inputs, bits)
    return apply(DEQUANTIZE, packed.run(0, packed.count), (inputs[1].dtype,)).reshape(inputs[0].shape[:-1] + (-1,))


# Inputs: values, and their scales and any zero points, which broadcast to them.
_QUANTIZE = Op(
    "quantize", lambda layouts, *attrs: layouts[0].result(dtype=uint8), decompose=_nearest_codes, elementwise=True
)
# The finest scales, and their zero points, that cover each group and zero. The `leading` axes number the groups.
CALIBRATE = Op("calibrate", _infer_tables, decompose=_calibrate)
# Inputs: values, scales and any zero points. No code stands for more than `dtype` holds. `finite` refuses the rest.
ENCODE = Op("encode", _infer_bytes, decompose=_encode)
# Inputs: bytes, scales and any zero points. The last axis grows to a value for each code.
DECODE = Op("decode", _infer_values, decompose=_decode)


def decoded(packed: Packed, start: int, stop: int) -> "Tensor":
    """The values of a covering run that begins and ends with a byte."""
    bits, first, last = packed.bits, start // packed.group_size, -(-stop // packed.group_size)
    parts = (packed.data, packed.scales) + (() if packed.zero_points is None else (packed.zero_points,))
    if (stop - start) * bits < 8 * packed.data.layout.size:
        codes = packed.data.narrow(0, start * bits // 8, (stop - start) * bits // 8)
        parts = (codes,) + tuple([table.narrow(0, first, last - first) for table in parts[1:]])
    return apply(DECODE, parts, (bits,))
