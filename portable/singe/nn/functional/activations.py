"""Elementwise activations. At a kink, each takes the gradient that PyTorch takes."""

import math

from ...core.arguments import axis_of, one_of, real_number, tensor_of
from ...core.compat import load
from ...core.dispatch import OPS, apply
from ...ops.elementwise import abs, clip, erfc, exp, expm1, log1p, maximum, minimum, sigmoid, tanh, where
from ...ops.fusable import formula, run, with_slopes
from ...ops.maps import pair

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.tensor import Tensor


def _normal_cdf(x: "Tensor") -> "Tensor":
    return 0.5 * erfc(x * -math.sqrt(0.5))


_CUBIC, _TANH_SCALE = 0.044715, 2 * math.sqrt(2 / math.pi)


def _tanh_cdf(x: "Tensor") -> "Tensor":
    return sigmoid(_TANH_SCALE * x * (1 + _CUBIC * x * x))


def _gelu_tanh_backward(g: "Tensor", x: "Tensor") -> "Tensor":
    cdf = _tanh_cdf(x)
    return g * (cdf + cdf * (1 - cdf) * x * _TANH_SCALE * (1 + 3 * _CUBIC * x * x))


def _silu_backward(g: "Tensor", x: "Tensor") -> "Tensor":
    gate = sigmoid(x)
    return g * gate * (1 + x * (1 - gate))


def _softplus(x: "Tensor") -> "Tensor":
    return maximum(x, 0) + log1p(exp(-abs(x)))


def _mish_backward(g: "Tensor", x: "Tensor") -> "Tensor":
    gate = tanh(_softplus(x))
    return g * (gate + x * sigmoid(x) * (1 - gate * gate))


def _elu_backward(g: "Tensor", x: "Tensor", slope: float, depth: float, rate: float) -> "Tensor":
    positive = x > 0
    # An overflow in the branch not taken would make the second derivative NaN.
    return g * where(positive, slope, exp(where(positive, 0, x) * rate) * (depth * rate))


def _hard_gate(x: "Tensor") -> "Tensor":
    return minimum(maximum(x + 3, 0), 6) / 6


_BEYOND_BAND = formula("beyond_band", lambda kept, x, width: where(abs(x) <= width, 0, kept))


def _beyond_band(kept: "Tensor", x: "Tensor", width: float) -> "Tensor":
    return apply(_BEYOND_BAND, (kept,) + pair(_BEYOND_BAND, x, width))


GELU = with_slopes(
    "gelu",
    lambda x: x * _normal_cdf(x),
    lambda g, x: g * (_normal_cdf(x) + x * exp(-0.5 * x * x) / math.sqrt(2 * math.pi)),
)
GELU_TANH = with_slopes("gelu_tanh", lambda x: x * _tanh_cdf(x), _gelu_tanh_backward)
SILU = with_slopes("silu", lambda x: x * sigmoid(x), _silu_backward)
MISH = with_slopes("mish", lambda x: x * tanh(_softplus(x)), _mish_backward)
ELU = with_slopes("elu", lambda x, slope, depth, rate: where(x > 0, x * slope, expm1(x * rate) * depth), _elu_backward)
PRELU = with_slopes(
    "prelu",
    lambda x, slope: where(x > 0, x, x * slope),
    lambda g, x, slope: where(x > 0, g, g * slope),
    lambda g, x, slope: where(x > 0, 0, g * x),
)
LEAKY_RELU = with_slopes(
    "leaky_relu", lambda x, slope: apply(PRELU, pair(PRELU, x, slope)), lambda g, x, slope: where(x > 0, g, g * slope)
)
SOFTPLUS = with_slopes(
    "softplus",
    lambda x, beta, limit: where(x * beta > limit, x, _softplus(x * beta) / beta),
    lambda g, x, beta, limit: where(x * beta > limit, g, g * sigmoid(x * beta)),
)
LOGSIGMOID = with_slopes("logsigmoid", lambda x: -_softplus(-x), lambda g, x: g * sigmoid(-x))
SOFTSIGN = with_slopes("softsign", lambda x: x / (1 + abs(x)), lambda g, x: g / (1 + abs(x)).square())
TANHSHRINK = with_slopes("tanhshrink", lambda x: x - tanh(x), lambda g, x: g * tanh(x).square())
HARDTANH = with_slopes(
    "hardtanh", lambda x, low, high: clip(x, low, high), lambda g, x, low, high: where((x <= low) | (x >= high), 0, g)
)
HARDSIGMOID = with_slopes("hardsigmoid", _hard_gate, lambda g, x: where(abs(x) < 3, g / 6, 0))
HARDSWISH = with_slopes(
    "hardswish", lambda x: x * _hard_gate(x), lambda g, x: where(x <= -3, 0, where(x < 3, g * (x / 3 + 0.5), g))
)
HARDSHRINK = with_slopes("hardshrink", lambda x, width: _beyond_band(x, x, width), _beyond_band)
SOFTSHRINK = with_slopes("softshrink", lambda x, width: x - clip(x, -width, width), _beyond_band)
THRESHOLD = with_slopes(
    "threshold", lambda x, limit, value: where(x <= limit, value, x), lambda g, x, limit, value: where(x <= limit, 0, g)
)
GLU = with_slopes(
    "glu",
    lambda x, gate: x * sigmoid(gate),
    lambda g, x, gate: g * sigmoid(gate),
    lambda g, x, gate: g * x * sigmoid(gate) * (1 - sigmoid(gate)),
)

_RELU = OPS["relu"]
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
SELU_DEPTH = _SELU_SCALE * _SELU_ALPHA  # selu(-inf) is minus this


def relu(input: "Tensor", inplace: bool = False) -> "Tensor":
    """max(x, 0)."""
    return run(_RELU, (input,), (), True) if inplace else apply(_RELU, (input,))


def gelu(input: "Tensor", approximate: str = "none") -> "Tensor":
    """x times the normal distribution's CDF at x, or that function's "tanh" approximation."""
    return apply(
        GELU if one_of("gelu", "approximate", approximate, ("none", "tanh")) == "none" else GELU_TANH, (input,)
    )


def silu(input: "Tensor", inplace: bool = False) -> "Tensor":
    """x * sigmoid(x)."""
    return run(SILU, (input,), (), inplace)


def mish(input: "Tensor", inplace: bool = False) -> "Tensor":
    """x * tanh(softplus(x))."""
    return run(MISH, (input,), (), inplace)


def elu(input: "Tensor", alpha: float = 1.0, inplace: bool = False) -> "Tensor":
    """x above zero, and alpha * (exp(x) - 1) below."""
    return run(ELU, (input,), (1.0, real_number("elu", "alpha", alpha), 1.0), inplace)


def celu(input: "Tensor", alpha: float = 1.0, inplace: bool = False) -> "Tensor":
    """x above zero, and alpha * (exp(x / alpha) - 1) below."""
    alpha = real_number("celu", "alpha", alpha)
    if not alpha:
        raise ValueError("celu: alpha cannot be zero")
    return run(ELU, (input,), (1.0, alpha, 1 / alpha), inplace)


def selu(input: "Tensor", inplace: bool = False) -> "Tensor":
    """The scaled `elu` that keeps a mean of 0 and a variance of 1."""
    return run(ELU, (input,), (_SELU_SCALE, SELU_DEPTH, 1.0), inplace)


def leaky_relu(input: "Tensor", negative_slope: float = 0.01, inplace: bool = False) -> "Tensor":
    """x above zero, and x * negative_slope below."""
    return run(LEAKY_RELU, (input,), (real_number("leaky_relu", "negative_slope", negative_slope),), inplace)


def prelu(input: "Tensor", weight: "Tensor") -> "Tensor":
    """`leaky_relu` with a learned slope: one in all, or one for each channel."""
    channels = input.shape[1] if tensor_of("prelu", input).ndim > 1 else 1
    if tensor_of("prelu", weight).ndim > 1 or weight.size not in (1, channels):
        raise ValueError(f"prelu: a weight of shape {weight.shape} does not fit the channels of shape {input.shape}")
    return apply(PRELU, (input, weight.reshape(() if weight.size == 1 else (channels,) + (1,) * (input.ndim - 2))))


def rrelu(
    input: "Tensor", lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, inplace: bool = False
) -> "Tensor":
    """`leaky_relu` with slopes drawn between `lower` and `upper` in training, and their mean otherwise."""
    if not real_number("rrelu", "lower", lower) <= real_number("rrelu", "upper", upper):
        raise ValueError(f"rrelu: lower {lower} exceeds upper {upper}")
    if not training:
        return leaky_relu(input, (lower + upper) / 2, inplace)
    return run(PRELU, (input, load("random").rand_like(input) * (upper - lower) + lower), (), inplace)


def softplus(input: "Tensor", beta: float = 1.0, threshold: float = 20.0) -> "Tensor":
    """log(1 + exp(beta * x)) / beta, or x itself where beta * x exceeds `threshold`."""
    attrs = real_number("softplus", "beta", beta), real_number("softplus", "threshold", threshold)
    return apply(SOFTPLUS, (input,), attrs)


def logsigmoid(input: "Tensor") -> "Tensor":
    """log(sigmoid(x)), without underflow on the way."""
    return apply(LOGSIGMOID, (input,))


def softsign(input: "Tensor") -> "Tensor":
    """x / (1 + |x|)."""
    return apply(SOFTSIGN, (input,))


def tanhshrink(input: "Tensor") -> "Tensor":
    """x - tanh(x)."""
    return apply(TANHSHRINK, (input,))


def hardtanh(input: "Tensor", min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> "Tensor":
    """x held between `min_val` and `max_val`."""
    low, high = real_number("hardtanh", "min_val", min_val), real_number("hardtanh", "max_val", max_val)
    if not low <= high:
        raise ValueError(f"hardtanh: min_val {min_val} exceeds max_val {max_val}")
    return run(HARDTANH, (input,), (low, high), inplace)


def relu6(input: "Tensor", inplace: bool = False) -> "Tensor":
    """x held between 0 and 6."""
    return run(HARDTANH, (input,), (0.0, 6.0), inplace)


def hardsigmoid(input: "Tensor", inplace: bool = False) -> "Tensor":
    """x / 6 + 1 / 2, held between 0 and 1."""
    return run(HARDSIGMOID, (input,), (), inplace)


def hardswish(input: "Tensor", inplace: bool = False) -> "Tensor":
    """x * hardsigmoid(x)."""
    return run(HARDSWISH, (input,), (), inplace)


def hardshrink(input: "Tensor", lambd: float = 0.5) -> "Tensor":
    """x, or zero where |x| is at most `lambd`."""
    return apply(HARDSHRINK, (input,), (real_number("hardshrink", "lambd", lambd),))


def softshrink(input: "Tensor", lambd: float = 0.5) -> "Tensor":
    """x moved towards zero by `lambd`, and no further."""
    if not real_number("softshrink", "lambd", lambd) >= 0:
        raise ValueError(f"softshrink: lambd cannot be negative, but is {lambd}")
    return apply(SOFTSHRINK, (input,), (float(lambd),))


def threshold(input: "Tensor", threshold: float, value: float, inplace: bool = False) -> "Tensor":
    """x where it exceeds `threshold`, and `value` elsewhere."""
    attrs = real_number("threshold", "threshold", threshold), real_number("threshold", "value", value)
    return run(THRESHOLD, (input,), attrs, inplace)


def glu(input: "Tensor", dim: int = -1) -> "Tensor":
    """The first half along an axis, times the sigmoid of the second half."""
    half, odd = divmod(input.shape[axis_of("glu", input, dim)], 2)
    if odd:
        raise ValueError(f"glu: axis {dim} of shape {input.shape} cannot be halved")
    return apply(GLU, tuple(input.split([half, half], dim)))
