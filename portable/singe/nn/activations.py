"""Activation functions as modules."""

from ..core.arguments import one_of
from . import init
from .checks import count
from .dense import Linear
from .module import Module
from .parameter import new_parameter
from .wrapper import F, Wrapper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.tensor import Tensor

_INPLACE = ("inplace", False)


class ReLU(Wrapper):
    """max(x, 0)."""

    settings = [_INPLACE]
    inplace: bool

    def forward(self, input: "Tensor") -> "Tensor":  # spelled out, being in most models' inner loops
        return F.relu(input, self.inplace)


class GELU(Module):
    """x times the normal distribution function of x, or an approximation of that by "tanh"."""

    _shown = "approximate"

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = one_of("GELU", "approximate", approximate, ("none", "tanh"))

    def forward(self, input: "Tensor") -> "Tensor":
        return F.gelu(input, self.approximate)


class PReLU(Module):
    """A leaky ReLU that learns its slope: one, or one for each channel."""

    _shown = "num_parameters"

    def __init__(self, num_parameters: int = 1, init: float = 0.25, device: "Any" = None, dtype: "Any" = None) -> None:
        super().__init__()
        self.num_parameters = count(self, "num_parameters", num_parameters)
        self.init = init
        self.weight = new_parameter(self, num_parameters, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Initialize the parameters again."""
        init.constant_(self.weight, self.init)

    def forward(self, input: "Tensor") -> "Tensor":
        return F.prelu(input, self.weight)


class SwiGLU(Module):
    """silu(gate_proj(x)) * up_proj(x)."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = False, device: "Any" = None, dtype: "Any" = None
    ) -> None:
        super().__init__()
        self.gate_proj = Linear(in_features, out_features, bias, device, dtype)
        self.up_proj = Linear(in_features, out_features, bias, device, dtype)

    def forward(self, input: "Tensor") -> "Tensor":
        return F.silu(self.gate_proj(input)) * self.up_proj(input)


class RReLU(Wrapper):
    """A leaky ReLU whose slopes are random in training."""

    function, settings = "rrelu", [("lower", 1 / 8), ("upper", 1 / 3), _INPLACE]

    def forward(self, input: "Tensor") -> "Any":
        return super().forward(input, training=self.training)


class _AlongAxis(Wrapper):
    settings = [("dim", None)]
    dim: "int | None"

    def forward(self, input: "Tensor") -> "Any":
        implied = 0 if input.ndim in (0, 1, 3) else 1  # PyTorch's guess at where the channels are
        return getattr(F, self.function)(input, implied if self.dim is None else self.dim)


class CELU(Wrapper):
    """x if positive, else alpha * expm1(x / alpha)."""

    function, settings = "celu", [("alpha", 1.0), _INPLACE]


class ELU(Wrapper):
    """x if positive, else alpha * expm1(x)."""

    function, settings = "elu", [("alpha", 1.0), _INPLACE]


class GLU(Wrapper):
    """The first half of an axis times the sigmoid of the second."""

    function, settings = "glu", [("dim", -1)]


class Hardshrink(Wrapper):
    """Zero within `lambd` of zero, and x elsewhere."""

    function, settings = "hardshrink", [("lambd", 0.5)]


class Hardsigmoid(Wrapper):
    """clip(x / 6 + 1 / 2, 0, 1)."""

    function, settings = "hardsigmoid", [_INPLACE]


class Hardswish(Wrapper):
    """x * hardsigmoid(x)."""

    function, settings = "hardswish", [_INPLACE]


class Hardtanh(Wrapper):
    """clip(x, min_val, max_val)."""

    function, settings = "hardtanh", [("min_val", -1.0), ("max_val", 1.0), _INPLACE]


class LeakyReLU(Wrapper):
    """x if positive, else negative_slope * x."""

    function, settings = "leaky_relu", [("negative_slope", 0.01), _INPLACE]


class LogSigmoid(Wrapper):
    """log(sigmoid(x))."""

    function = "logsigmoid"


class LogSoftmax(_AlongAxis):
    """log(softmax(x))."""

    function = "log_softmax"


class Mish(Wrapper):
    """x * tanh(softplus(x))."""

    function, settings = "mish", [_INPLACE]


class ReLU6(Wrapper):
    """clip(x, 0, 6)."""

    function, settings = "relu6", [_INPLACE]


class SELU(Wrapper):
    """An ELU scaled to keep activations standardized."""

    function, settings = "selu", [_INPLACE]


class SiLU(Wrapper):
    """x * sigmoid(x)."""

    function, settings = "silu", [_INPLACE]


class Sigmoid(Wrapper):
    """1 / (1 + exp(-x))."""

    function = "sigmoid"


class Softmax(_AlongAxis):
    """exp(x), scaled to sum to 1 along an axis."""

    function = "softmax"


class Softmin(_AlongAxis):
    """softmax(-x)."""

    function = "softmin"


class Softplus(Wrapper):
    """log1p(exp(beta * x)) / beta."""

    function, settings = "softplus", [("beta", 1.0), ("threshold", 20.0)]


class Softshrink(Wrapper):
    """x moved towards zero by up to `lambd`."""

    function, settings = "softshrink", [("lambd", 0.5)]


class Softsign(Wrapper):
    """x / (1 + abs(x))."""

    function = "softsign"


class Tanh(Wrapper):
    """tanh(x)."""

    function = "tanh"


class Tanhshrink(Wrapper):
    """x - tanh(x)."""

    function = "tanhshrink"


class Threshold(Wrapper):
    """x above the threshold, and `value` elsewhere."""

    function, settings = "threshold", [("threshold",), ("value",), _INPLACE]
