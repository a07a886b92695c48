"""ONNX Runtime's fused operators on floats."""

from . import MICROSOFT, WINDOW, F, chosen, find, operator, plus, sg
from .images import conv
from .norms import layer_norm, rms_norm
from .products import gemm, scaled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ...core.tensor import Tensor
    from . import Maybe, Value

# The activations that a product may end with, and the attributes that their parameters stand for.
_ACTIVATIONS = {"Clip": "min max", "HardSigmoid": "alpha beta", "Selu": "alpha gamma"}
_ACTIVATIONS.update(dict.fromkeys(("Elu", "LeakyRelu", "ThresholdedRelu"), "alpha"))
_ACTIVATIONS.update(dict.fromkeys(("HardSwish", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"), ""))


def _activated(x: "Tensor", name: str, parameters: "Sequence[float]") -> "Value":
    if not name:
        return x
    options = dict(zip(chosen("activation", name, _ACTIVATIONS).split(), parameters))
    return find(name).run(x, **options)


@operator(MICROSOFT + "FusedConv", keywords=WINDOW + " group")
def fused_conv(
    x: "Tensor",
    weight: "Tensor",
    bias: "Maybe" = None,
    residual: "Maybe" = None,
    *,
    activation: str = "",
    activation_params: "Sequence[float]" = (),
    **attrs: "Any",
) -> "Value":
    return _activated(plus(conv(x, weight, bias, **attrs), residual), activation, activation_params)


@operator(
    MICROSOFT + "FusedGemm", keywords="alpha beta transA transB activation_alpha activation_beta activation_gamma"
)
def fused_gemm(a: "Tensor", b: "Tensor", c: "Maybe" = None, *, activation: str = "", **attrs: "Any") -> "Value":
    names = ["activation_" + name for name in ("alpha", "beta", "gamma")]
    parameters = [attrs.pop(name) for name in names if name in attrs]
    return _activated(gemm(a, b, c, **attrs), activation, parameters)


def _turned(x: "Tensor", batch_last: int, transposed: int) -> "Tensor":
    x = sg.moveaxis(x, 0, -2) if batch_last else x
    return x.mT if transposed and x.ndim > 1 else x


@operator(MICROSOFT + "FusedMatMul")
def fused_matmul(
    a: "Tensor",
    b: "Tensor",
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> "Value":
    return scaled(_turned(a, transBatchA, transA) @ _turned(b, transBatchB, transB), alpha)


@operator(MICROSOFT + "SkipLayerNormalization")
def skip_layer_norm(
    x: "Tensor", skip: "Tensor", scale: "Tensor", shift: "Maybe" = None, bias: "Maybe" = None, *, epsilon: float = 1e-12
) -> "Value":
    """The second and third outputs, the statistics, are for ONNX Runtime's training alone."""
    total = plus(x, bias) + skip
    return layer_norm(total, scale, shift, epsilon=epsilon), None, None, total


@operator(MICROSOFT + "SkipSimplifiedLayerNormalization")
def skip_rms_norm(
    x: "Tensor", skip: "Tensor", scale: "Tensor", bias: "Maybe" = None, *, epsilon: float = 1e-12
) -> "Value":
    total = plus(x, bias) + skip
    return rms_norm(total, scale, epsilon=epsilon), None, None, total


@operator(MICROSOFT + "EmbedLayerNormalization")
def embed_layer_norm(
    tokens: "Tensor",
    segments: "Maybe",
    words: "Tensor",
    places: "Tensor",
    kinds: "Maybe",
    scale: "Tensor",
    shift: "Tensor",
    mask: "Maybe" = None,
    positions: "Maybe" = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> "Value":
    total = F.embedding(tokens, words)
    total = total + (places.narrow(0, 0, tokens.shape[1]) if positions is None else F.embedding(positions, places))
    total = total if segments is None else total + F.embedding(segments, kinds)
    lengths = sg.zeros_like(tokens[:, 0]) if mask is None else (mask == 1).sum(1, dtype=sg.int32)
    return layer_norm(total, scale, shift, epsilon=epsilon), lengths, total
