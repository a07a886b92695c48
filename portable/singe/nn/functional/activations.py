"""Elementwise activations."""

import math

from ...core.arguments import one_of
from ...core.dispatch import apply
from ...core.dtypes import FLOAT
from ...core.rules import partials
from ...ops.elementwise import erfc, exp, sigmoid
from ...ops.maps import common_inexact, map_op
from ...ops.statistics import wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ...core.dispatch import Op, Tensors
    from ...core.rules import Gradient
    from ...core.tensor import Tensor


def _composite(name: str, compute: "Callable[..., Tensor]", gradient: "Gradient | None" = None) -> "Op":
    def decompose(inputs: "Tensors") -> "Tensor":
        return compute(*map(wide, inputs)).astype(inputs[0].dtype, copy=False)

    return map_op(name, FLOAT, gradient, promotion=common_inexact, decompose=decompose)


def _activation(name: str, value: "Callable[[Tensor], Tensor]", slope: "Callable[[Tensor], Tensor]") -> "Op":
    """An activation and its backward pass as named ops, so that a backend can do each in one pass."""
    backward = _composite(name + "_backward", lambda g, x: g * slope(x))
    return _composite(name, value, partials(("x0", lambda g, x: apply(backward, (g, x)))))


def _normal_cdf(x: "Tensor") -> "Tensor":
    return 0.5 * erfc(x * -math.sqrt(0.5))


_CUBIC, _TANH_SCALE = 0.044715, 2 * math.sqrt(2 / math.pi)


def _tanh_cdf(x: "Tensor") -> "Tensor":
    return sigmoid(_TANH_SCALE * x * (1 + _CUBIC * x * x))


def _gelu_tanh_slope(x: "Tensor") -> "Tensor":
    cdf = _tanh_cdf(x)
    return cdf + cdf * (1 - cdf) * x * _TANH_SCALE * (1 + 3 * _CUBIC * x * x)


GELU = _activation(
    "gelu", lambda x: x * _normal_cdf(x), lambda x: _normal_cdf(x) + x * exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
)
GELU_TANH = _activation("gelu_tanh", lambda x: x * _tanh_cdf(x), _gelu_tanh_slope)


def gelu(input: "Tensor", approximate: str = "none") -> "Tensor":
    """x times the normal distribution's CDF at x, or that function's "tanh" approximation."""
    return apply(
        GELU if one_of("gelu", "approximate", approximate, ("none", "tanh")) == "none" else GELU_TANH, (input,)
    )
