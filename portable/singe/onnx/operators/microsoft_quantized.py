"""ONNX Runtime's quantized operators. Most decode their inputs, work on floats, and encode the result."""

from ...core.dtypes import uint8
from . import MICROSOFT, WINDOW, F, along, find, like, operator, operators, plus, sg
from .microsoft_attention import COMMON, PLAIN, attend_projected
from .packing import bit_fields
from .quantized import dequantize, quantize, scaled_product
from .recurrent import KEYWORDS, lstm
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


@operator(MICROSOFT + "GatherBlockQuantized", frozen=(2,))
def gather_blocks(
    codes: "Tensor",
    indices: "Tensor",
    scales: "Tensor",
    zeros: "Maybe" = None,
    *,
    gather_axis: int = 0,
    quantize_axis: int = 1,
    block_size: int = 128,
    bits: int = 4,
    narrow: int = 0,
) -> "Value":
    """Codes in bytes are packed along the last axis. Those of a narrower type were unpacked as they were read."""
    axis, blocked, extent = gather_axis % codes.ndim, quantize_axis % codes.ndim, codes.shape[gather_axis]
    inside = (indices >= -extent) & (indices < extent)
    indices = sg.where(inside, indices, 0) % extent

    def picked(x: "Tensor", step: int) -> "Value":
        x = sg.take(x, indices.reshape(indices.size) // (step if axis == blocked else 1), axis)
        return x if narrow or x.dtype is not uint8 else bit_fields(x, bits, uint8)

    def spread(table: "Tensor") -> "Value":
        blocks = sg.arange(steps.shape[blocked], device=steps.device) // block_size
        return picked(table, block_size) if axis == blocked else sg.take(picked(table, 1), blocks, blocked)

    steps = like(picked(codes, 1), scales)
    middle = (0 if narrow else 1 << bits - 1) if zeros is None else spread(zeros)
    y = sg.where(along(inside, axis, codes.ndim), (steps - middle) * spread(scales), 0)
    return y.reshape(y.shape[:axis] + indices.shape + y.shape[axis + 1 :])


@operator(MICROSOFT + "DynamicQuantizeLSTM", frozen=(8, 10), keywords=KEYWORDS + " input_forget")
def quantized_lstm(x: "Tensor", *inputs: "Any", **attrs: "Any") -> "Value":
    """The weights are decoded, and the activations stay floats."""
    weights = []
    for codes, tables in zip(inputs[:2], (inputs[7:9], inputs[9:11])):
        scale, zero = [like(table, x).reshape(codes.shape[0], 1, -1) for table in tables]
        weights.append(((codes - zero) * scale).mT)
    return lstm(x, weights[0], weights[1], *inputs[2:7], **attrs)
