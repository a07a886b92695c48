"""ONNX Runtime's quantized operators. Most decode their inputs, work on floats, and encode the result."""

from ...core.dtypes import uint8
from . import MICROSOFT, WINDOW, F, find, like, operator, operators, plus, sg
from .microsoft_attention import COMMON, PLAIN, attend_projected
from .packing import bit_fields
from .quantized import dequantize, quantize, scaled_product
from .reductions import across

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...core.tensor import Tensor
    from . import Maybe, Value


def _encoded(y: "Tensor", scale: "Tensor", zero: "Maybe", x: "Tensor") -> "Value":
    return sg.quantization.quantize_linear(y, scale, zero, dtype=x.dtype)


def _through_floats(kind: str, count: int = 1) -> "Callable[..., Any]":
    """An operator whose `count` inputs each come with a scale and a zero point, and are followed by the result's."""

    def run(*inputs: "Any", channels_last: int = 0, **attrs: "Any") -> "Value":
        floats = [dequantize(*inputs[3 * i : 3 * i + 3]) for i in range(count)]
        y = find(kind).run(*[sg.moveaxis(x, -1, 1) if channels_last else x for x in floats], **attrs)
        scale, zero = (inputs[3 * count :] + (None,))[:2]
        return _encoded(sg.moveaxis(y, 1, -1) if channels_last else y, scale, zero, inputs[0])

    return run


for _kind, _count, _keywords in (
    ("Add", 2, ""),
    ("Mul", 2, ""),
    ("Sigmoid", 1, ""),
    ("LeakyRelu", 1, "alpha"),
    ("ReduceMean", 1, "axes keepdims"),
    ("GlobalAveragePool", 1, ""),
    ("AveragePool", 1, WINDOW + " ceil_mode count_include_pad"),
):
    operators({f"{MICROSOFT}QLinear{_kind}": _through_floats(_kind, _count)}, frozen=range(8), keywords=_keywords)


@operator(MICROSOFT + "QLinearSoftmax", frozen=range(5))
def softmax(
    x: "Tensor",
    x_scale: "Tensor",
    x_zero: "Maybe",
    scale: "Tensor",
    zero: "Maybe" = None,
    *,
    axis: int = -1,
    opset: int = 13,
) -> "Value":
    return _encoded(across(F.softmax, dequantize(x, x_scale, x_zero), axis, opset), scale, zero, x)


@operator(MICROSOFT + "QLinearConcat")
def concat(scale: "Tensor", zero: "Tensor", *parts: "Tensor", axis: int) -> "Value":
    return quantize(sg.concat([dequantize(*parts[i : i + 3]) for i in range(0, len(parts), 3)], axis), scale, zero)


@operator(MICROSOFT + "QLinearWhere", frozen=range(9))
def where(condition: "Tensor", *inputs: "Tensor") -> "Value":
    return quantize(sg.where(condition, dequantize(*inputs[:3]), dequantize(*inputs[3:6])), *inputs[6:])


@operator(MICROSOFT + "QGemm", frozen=range(9))
def gemm(*inputs: "Any", alpha: float = 1.0, transA: int = 0, transB: int = 0) -> "Value":
    a, a_scale, a_zero, b, b_scale, b_zero, bias, scale, zero = inputs + (None,) * (9 - len(inputs))
    sums = sg.quantization.integer_matmul(a.mT if transA else a, b.mT if transB else b, a_zero, b_zero)
    y = plus(sums, bias) * (a_scale * b_scale * alpha)
    return y if scale is None else quantize(y, scale, zero)


@operator(MICROSOFT + "QAttention", frozen=(3, 4), keywords=COMMON, only=PLAIN, wants="outputs")
def attention(*inputs: "Any", **attrs: "Any") -> "Value":
    x, weight, bias, x_scale, scale, mask, x_zero, zero, past = inputs + (None,) * (9 - len(inputs))
    return attend_projected(scaled_product(x, weight, x_scale, scale, x_zero, zero, bias), mask, past, None, attrs)


@operator(MICROSOFT + "MatMulNBits", frozen=(2, 3), only={"weight_prepacked": 0})
def block_product(
    x: "Tensor",
    codes: "Tensor",
    scales: "Tensor",
    zeros: "Maybe" = None,
    groups: "Maybe" = None,
    bias: "Maybe" = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
) -> "Value":
    codes = codes.reshape(N, -(-K // block_size), -1)
    if groups is None and (zeros is None or zeros.dtype is uint8):
        return F.linear(x, sg.quantization.from_blocks(codes, scales, zeros, bits, K), bias)
    groups = sg.arange(K, device=x.device) // block_size if groups is None else groups[:K]
    zeros = None if zeros is None else zeros.reshape(N, -1)
    middle = 1 << bits - 1 if zeros is None else sg.take(_unpacked(zeros, bits), groups, 1)
    steps = like(bit_fields(codes.flatten(1), bits, uint8)[:, :K], x) - middle
    return F.linear(x, steps * sg.take(scales.reshape(N, -1), groups, 1), bias)


def _unpacked(x: "Tensor", bits: int) -> "Value":
    return bit_fields(x, bits, uint8) if x.dtype is uint8 else x
