"""Normalization over trailing axes."""

from ...core.arguments import check_kind, real_number, shape_of, tensor_of
from ...core.dispatch import Op, apply, apply_all
from ...core.dtypes import FLOAT, float64
from ...core.rules import joint
from ...ops.creation import full
from ...ops.elementwise import rsqrt
from ...ops.maps import common_inexact
from ...ops.statistics import wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ...core.arguments import Ints
    from ...core.dispatch import Layouts, Tensors
    from ...core.layout import Layout
    from ...core.strides import Shape
    from ...core.tensor import Tensor

    Average = Callable[[Tensor], Tensor]  # the mean of each set that is normalized together, ready to broadcast


def standardized(x: "Tensor", average: "Average", eps: float) -> "tuple[Tensor, Tensor]":
    """`x` with mean 0 and variance 1, and the factor that it was scaled by."""
    deviations = x - average(x)
    deviations = deviations - average(deviations)  # the mean's rounding error, which is all that a constant set has
    scale = rsqrt(average(deviations * deviations) + eps)
    return deviations * scale, scale


def standardized_backward(g: "Tensor", unit: "Tensor", scale: "Tensor", average: "Average") -> "Tensor":
    """The gradient of the input of `standardized`, from that of its result `unit`."""
    return (g - average(g) - unit * average(g * unit)) * scale


def by_channel(values: "Tensor", x: "Tensor") -> "Tensor":
    """One number for each position on axis 1, ready to broadcast against `x`."""
    return values.reshape(values.shape + (1,) * (x.ndim - 2))


def or_filled(given: "Tensor | None", value: float, shape: "Shape", x: "Tensor") -> "Tensor":
    """A weight or a bias, or the constant that stands for a missing one."""
    return full(shape, value, dtype=x.dtype, device=x.device) if given is None else given


def _infer_trailing(name: str) -> "Callable[..., Layout]":
    def infer(layouts: "Layouts", shape: "Shape", eps: float) -> "Layout":
        x = layouts[0]
        check_kind(name, x.dtype, FLOAT)
        if not shape or x.shape[-len(shape) :] != shape:
            raise ValueError(f"{name}: shape {x.shape} does not end with the normalized shape {shape}")
        for what, layout in zip(("weight", "bias"), layouts[1:]):
            if layout.shape != shape:
                raise ValueError(f"{name}: the {what} has shape {layout.shape}, not the normalized shape {shape}")
        return x.result()

    return infer


def _trailing_average(shape: "Shape") -> "Average":
    axes = tuple(range(-len(shape), 0))
    return lambda x: x.mean(axes, keepdims=True)


def _rounded(grads: "Tensors", like: "Tensor") -> "Tensors":
    return tuple([grad.astype(like.dtype, copy=False) for grad in grads])


def _layer_norm(inputs: "Tensors", shape: "Shape", eps: float) -> "Tensor":
    x, weight, bias = map(wide, inputs)
    return (standardized(x, _trailing_average(shape), eps)[0] * weight + bias).astype(inputs[0].dtype, copy=False)


def _layer_norm_backward(inputs: "Tensors", shape: "Shape", eps: float) -> "Tensors":
    g, x, weight = map(wide, inputs)
    average, others = _trailing_average(shape), tuple(range(x.ndim - len(shape)))
    unit, scale = standardized(x, average, eps)
    to_input = standardized_backward(g * weight, unit, scale, average)
    return _rounded((to_input, (g * unit).sum(others), g.sum(others)), inputs[0])


def _rms_norm(inputs: "Tensors", shape: "Shape", eps: float) -> "Tensor":
    x, weight = map(wide, inputs)
    return (x * rsqrt(_trailing_average(shape)(x * x) + eps) * weight).astype(inputs[0].dtype, copy=False)


def _rms_norm_backward(inputs: "Tensors", shape: "Shape", eps: float) -> "Tensors":
    g, x, weight = map(wide, inputs)
    average, others = _trailing_average(shape), tuple(range(x.ndim - len(shape)))
    scale = rsqrt(average(x * x) + eps)
    unit, weighted = x * scale, g * weight
    return _rounded(((weighted - unit * average(weighted * unit)) * scale, (g * unit).sum(others)), inputs[0])


def _norm(name: str, forward: "Callable[..., Tensor]", backward: Op) -> Op:
    gradient = joint("x0 x1 call", lambda g, x, weight, call: apply_all(backward, (g, x, weight), call.attrs))
    return Op(name, _infer_trailing(name), promote=common_inexact, decompose=forward, gradient=gradient)


# From the result's gradient, the input and the weight, to the gradients of the input, weight and any bias.
LAYER_NORM_BACKWARD = Op(
    "layer_norm_backward",
    lambda layouts, shape, eps: (layouts[1].result(), layouts[2].result(), layouts[2].result()),
    decompose=_layer_norm_backward,
)
RMS_NORM_BACKWARD = Op(
    "rms_norm_backward",
    lambda layouts, shape, eps: (layouts[1].result(), layouts[2].result()),
    decompose=_rms_norm_backward,
)
LAYER_NORM = _norm("layer_norm", _layer_norm, LAYER_NORM_BACKWARD)
RMS_NORM = _norm("rms_norm", _rms_norm, RMS_NORM_BACKWARD)


def layer_norm(
    input: "Tensor",
    normalized_shape: "Ints",
    weight: "Tensor | None" = None,
    bias: "Tensor | None" = None,
    eps: float = 1e-5,
) -> "Tensor":
    """Standardize over the trailing axes, then scale by `weight` and shift by `bias`."""
    shape = shape_of("layer_norm", normalized_shape)
    if weight is None or bias is None:
        weight, bias = or_filled(weight, 1, shape, tensor_of("layer_norm", input)), or_filled(bias, 0, shape, input)
    return apply(LAYER_NORM, (input, weight, bias), (shape, real_number("layer_norm", "eps", eps)))


def rms_norm(
    input: "Tensor", normalized_shape: "Ints", weight: "Tensor | None" = None, eps: "float | None" = None
) -> "Tensor":
    """Divide by the root mean square over the trailing axes, then scale by `weight`.

    `eps` defaults to the machine epsilon of the dtype in which the mean is computed.
    """
    shape = shape_of("rms_norm", normalized_shape)
    weight = or_filled(weight, 1, shape, tensor_of("rms_norm", input))
    if eps is None:
        eps = 2.0**-52 if input.dtype is float64 else 2.0**-23
    return apply(RMS_NORM, (input, weight), (shape, real_number("rms_norm", "eps", eps)))
