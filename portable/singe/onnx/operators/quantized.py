"""Quantization, and products of quantized numbers."""

from ...core.compat import load, product
from ..types import DTYPES, NARROW
from . import MICROSOFT, WINDOW, along, operator, operators, plus, sg

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...core.tensor import Tensor
    from . import Maybe, Value

_FEW_CHANNELS = 8
_MOST_TAPS = 27  # the input is copied once for each


@operator(f"QuantizeLinear {MICROSOFT}QuantizeLinear", frozen=(1, 2))
def quantize(
    x: "Tensor",
    scale: "Tensor",
    zero: "Maybe" = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> "Value":
    bits, code = NARROW.get(output_dtype, (None, output_dtype or 2))
    x, scale = [each.astype(DTYPES.get(precision, scale.dtype), copy=False) for each in (x, scale)]
    return sg.quantization.quantize_linear(
        x, scale, zero, axis=axis, block_size=block_size, dtype=DTYPES[code], bits=bits
    )


@operator(f"DequantizeLinear {MICROSOFT}DequantizeLinear", frozen=(1, 2))
def dequantize(
    x: "Tensor", scale: "Tensor", zero: "Maybe" = None, *, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> "Value":
    scale = scale.astype(DTYPES.get(output_dtype, scale.dtype), copy=False)
    return sg.quantization.dequantize_linear(x, scale, zero, axis=axis, block_size=block_size)


operators(
    {
        "DynamicQuantizeLinear": lambda x: sg.quantization.dynamic_quantize(x),
        "MatMulInteger": lambda a, b, a_zero=None, b_zero=None: sg.quantization.integer_matmul(a, b, a_zero, b_zero),
    }
)


@operator(MICROSOFT + "MatMulIntegerToFloat", frozen=(2, 3))
def scaled_product(
    a: "Tensor",
    b: "Tensor",
    a_scale: "Tensor",
    b_scale: "Tensor",
    a_zero: "Maybe" = None,
    b_zero: "Maybe" = None,
    bias: "Maybe" = None,
) -> "Value":
    return sg.quantization.integer_matmul(a, b, a_zero, b_zero, scales=(a_scale, b_scale), bias=bias)


@operator(MICROSOFT + "DynamicQuantizeMatMul", frozen=(2,))
def dynamic_product(x: "Tensor", b: "Tensor", scale: "Tensor", zero: "Maybe" = None, bias: "Maybe" = None) -> "Value":
    return sg.quantization.dynamic_matmul(x, b, scale, zero, bias)


@operator("QLinearMatMul", frozen=range(8))
def linear_product(*inputs: "Tensor") -> "Value":
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = inputs
    return quantize(
        scaled_product(a, b, a_scale.float(), b_scale.float(), a_zero, b_zero), scale.float(), zero, axis=-2
    )


def _steps(codes: "Tensor", zero: "Maybe", dtype: "Any") -> "Tensor":
    """Codes less their zero point, of which there may be one for each filter."""
    return codes.astype(dtype) if zero is None else codes.astype(dtype) - along(zero, 0, codes.ndim).astype(dtype)


@operator("ConvInteger", keywords=WINDOW + " group")
def integer_conv(
    x: "Tensor", weight: "Tensor", x_zero: "Maybe" = None, zero: "Maybe" = None, **attrs: "Any"
) -> "Value":
    """Floats sum exactly up to 2**24, or in double precision to more than int32 holds."""
    return _sums(x, weight, x_zero, zero, attrs, sg.float32 if weight[:1].size * 255 * 255 <= 2**24 else sg.float64)


def _sums(x: "Tensor", weight: "Tensor", x_zero: "Maybe", zero: "Maybe", attrs: "Any", dtype: "Any") -> "Value":
    """A convolution of codes, as int32. `dtype` serves where floats are the quicker."""
    images = load("onnx.operators.images")
    if is_wide(weight.shape, attrs):
        rows = images.patches(x, weight.shape, 0 if x_zero is None else x_zero.reshape(()), attrs)
        filters = sg.moveaxis(weight, 1, -1).flatten(1)
        return sg.moveaxis(sg.quantization.integer_matmul(rows, filters.mT, x_zero, zero), -1, 1)
    return sg.round(images.conv(_steps(x, x_zero, dtype), _steps(weight, zero, dtype), **attrs)).astype(sg.int32)


def is_wide(filters: "tuple[int, ...]", attrs: "dict[str, Any]") -> bool:
    """Whether a convolution is best run as one product of bytes. Thin ones have quicker kernels in floats."""
    return (
        attrs.get("group", 1) == 1
        and len(filters) > 2
        and filters[1] >= _FEW_CHANNELS
        and product(filters[2:]) <= _MOST_TAPS
    )


@operator(f"QLinearConv {MICROSOFT}QLinearConv", frozen=range(8), keywords=WINDOW + " group")
def linear_conv(*inputs: "Tensor", channels_last: int = 0, **attrs: "Any") -> "Value":
    x, x_scale, x_zero, weight, weight_scale, weight_zero, scale, zero = inputs[:8]
    sums = _sums(sg.moveaxis(x, -1, 1) if channels_last else x, weight, x_zero, weight_zero, attrs, sg.float32)
    sums = plus(sums, along(inputs[8], 1, x.ndim) if inputs[8:] else None)
    y = quantize(sums.float() * along(x_scale * weight_scale, 1, x.ndim), scale, zero)
    return sg.moveaxis(y, 1, -1) if channels_last else y
