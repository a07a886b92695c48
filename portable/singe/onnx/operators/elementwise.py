"""Arithmetic, comparisons, casts and activations."""

from ...core.dtypes import INTEGER
from ..types import DTYPES
from . import MICROSOFT, F, chosen, like, one, operator, operators, plus, sg, wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...core.tensor import Tensor
    from . import Value

_SAME_AS = """Abs=abs Acos=acos Acosh=acosh Add=add And=logical_and Asin=asin Asinh=asinh Atan=atan Atanh=atanh
    BitwiseAnd=bitwise_and BitwiseNot=bitwise_invert BitwiseOr=bitwise_or BitwiseXor=bitwise_xor Ceil=ceil Cos=cos
    Cosh=cosh Equal=equal Erf=erf Exp=exp Expm1=expm1 Floor=floor Greater=greater GreaterOrEqual=greater_equal
    IsNaN=isnan Less=less LessOrEqual=less_equal Log=log Log1p=log1p Mul=multiply Neg=negative Not=logical_not
    Or=logical_or Reciprocal=reciprocal Relu=relu Round=round Sigmoid=sigmoid Sign=sign Sin=sin Sinh=sinh Sqrt=sqrt
    Sub=subtract Tan=tan Tanh=tanh Where=where Xor=logical_xor"""


def _public(name: str) -> "Callable[..., Any]":
    return lambda *inputs: getattr(sg, name)(*inputs)


def _folded(name: str) -> "Callable[..., Any]":
    def fold(result: "Tensor", *others: "Tensor") -> "Tensor":
        for x in others:
            result = getattr(sg, name)(result, x)
        return result

    return fold


@operator("Swish")
def swish(x: "Tensor", *, alpha: float = 1.0) -> "Value":
    return F.silu(x) if alpha == 1 else x * sg.sigmoid(x * alpha)


operators({word.split("=")[0]: _public(word.split("=")[1]) for word in _SAME_AS.split()})
operators(
    {
        "Max": _folded("maximum"),
        "Min": _folded("minimum"),
        "Sum": _folded("add"),
        "Mean": lambda *inputs: _folded("add")(*inputs) / len(inputs),
        "Mod": lambda a, b, *, fmod=0: (sg.fmod if fmod else sg.remainder)(a, b),
        "Identity": lambda x: x,
        "Cast": lambda x, *, to, saturate=1, round_mode="up": x.astype(DTYPES[to], copy=False),
        "CastLike": lambda x, target, *, saturate=1, round_mode="up": like(x, target),
        "BitCast": lambda x, *, to: (sg.astype if sg.bool in (x.dtype, DTYPES[to]) else sg.bitcast)(x, DTYPES[to]),
        "Celu": lambda x, *, alpha=1.0: F.celu(x, alpha),
        "Elu": lambda x, *, alpha=1.0: F.elu(x, alpha),
        "Gelu " + MICROSOFT + "Gelu": lambda x, *, approximate="none": F.gelu(x, approximate),
        "GeGLU": lambda a, b, *, approximate="none": like(F.gelu(wide(a), approximate) * b, a),
        "HardSwish": lambda x: F.hardswish(x),
        "LeakyRelu": lambda x, *, alpha=0.01: F.leaky_relu(x, alpha),
        "Mish": lambda x: F.mish(x),
        "PRelu": lambda x, slope: sg.where(x < 0, x * slope, x),
        "Selu": lambda x, *, alpha=1.6732631921768188, gamma=1.0507010221481323: F.elu(x, alpha) * gamma,
        "Softplus": lambda x: F.softplus(x),
        "Softsign": lambda x: F.softsign(x),
        "SwiGLU": lambda a, b, *, alpha=1.0: like(swish(wide(a), alpha=alpha) * b, a),
        "ThresholdedRelu": lambda x, *, alpha=1.0: sg.where(x > alpha, x, 0),
        MICROSOFT + "BiasGelu": lambda x, bias: F.gelu(x + bias),
        MICROSOFT + "FastGelu": lambda x, bias=None: F.gelu(plus(x, bias), "tanh"),
        MICROSOFT + "QuickGelu": lambda x, *, alpha=1.702: swish(x, alpha=alpha),
    }
)


@operator("Div")
def divide(a: "Tensor", b: "Tensor") -> "Value":
    """Integers round towards zero."""
    return (a - sg.fmod(a, b)) // b if a.dtype.kind & INTEGER else a / b


@operator("Pow", literal=(1,))
def power(x: "Tensor", exponent: "Any") -> "Value":
    if not x.dtype.kind & INTEGER:
        return x * x if type(exponent) in (int, float) and exponent == 2 else like(x**exponent, x)
    whole = type(exponent) is int or (type(exponent) is not float and exponent.dtype.kind & INTEGER)
    if whole:
        return x ** (exponent if type(exponent) is int else like(exponent, x))
    return like(x.astype(sg.float64) ** exponent, x)


@operator("Clip", literal=(1, 2))
def clip(x: "Tensor", min: "Any" = None, max: "Any" = None) -> "Value":
    if x.dtype.is_floating_point and isinstance(min, float) and isinstance(max, float) and min < max:
        return F.hardtanh(x, min, max)  # which a product or a convolution can apply as it stores
    return sg.clip(x, min, max)


@operator("BitShift")
def shift(x: "Tensor", count: "Tensor", *, direction: str) -> "Value":
    return chosen("direction", direction, {"LEFT": sg.bitwise_left_shift, "RIGHT": sg.bitwise_right_shift})(x, count)


@operator("IsInf")
def is_infinite(x: "Tensor", *, detect_negative: int = 1, detect_positive: int = 1) -> "Value":
    return sg.isinf(x) & sg.where(x < 0, bool(detect_negative), bool(detect_positive))


@operator("HardSigmoid")
def hard_sigmoid(x: "Tensor", *, alpha: float = 0.2, beta: float = 0.5) -> "Value":
    return F.hardsigmoid(x) if abs(alpha * 6 - 1) < 1e-7 and beta == 0.5 else sg.clip(x * alpha + beta, 0, 1)


@operator("Shrink")
def shrink(x: "Tensor", *, bias: float = 0.0, lambd: float = 0.5) -> "Value":
    return like(sg.where(x < -lambd, x + bias, sg.where(x > lambd, x - bias, 0)), x)


@operator("Dropout", steered=(1, 2), wants="outputs")
def dropout(
    x: "Tensor", ratio: "Any" = None, training_mode: "Any" = None, *, seed: "int | None" = None, outputs: int
) -> "Value":
    """A seed would drop the same elements on each run, so the global generator is used."""
    ratio = 0.5 if ratio is None else one(ratio)
    if training_mode is not None and one(training_mode) and ratio:
        kept = sg.rand(x.shape, device=x.device) >= ratio
        return sg.where(kept, x / (1 - ratio), 0), kept
    return (x, sg.ones_like(x, dtype=sg.bool)) if outputs > 1 else x
