"""Normalization over trailing axes."""

from ...core.arguments import check_kind, real_number, shape_of
from ...core.dispatch import Op, apply, apply_all
from ...core.dtypes import FLOAT
from ...core.rules import joint
from ...ops.creation import ones, zeros
from ...ops.elementwise import rsqrt
from ...ops.maps import common_inexact
from ...ops.statistics import wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.arguments import Ints
    from ...core.dispatch import Layouts, Tensors
    from ...core.layout import Layout
    from ...core.strides import Shape
    from ...core.tensor import Tensor


def _infer_layer_norm(layouts: "Layouts", shape: "Shape", eps: float) -> "Layout":
    x = layouts[0]
    check_kind("layer_norm", x.dtype, FLOAT)
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(f"layer_norm: shape {x.shape} does not end with the normalized shape {shape}")
    for name, layout in zip(("weight", "bias"), layouts[1:]):
        if layout.shape != shape:
            raise ValueError(f"layer_norm: the {name} has shape {layout.shape}, not the normalized shape {shape}")
    return x.result()


def _standardized(x: "Tensor", axes: "Shape", eps: float) -> "tuple[Tensor, Tensor]":
    """`x` with mean 0 and variance 1 over the axes, and the factor that it was scaled by."""
    deviations = x - x.mean(axes, keepdims=True)
    scale = rsqrt((deviations * deviations).mean(axes, keepdims=True) + eps)
    return deviations * scale, scale


def _layer_norm(inputs: "Tensors", shape: "Shape", eps: float) -> "Tensor":
    x, weight, bias = map(wide, inputs)
    return (_standardized(x, tuple(range(-len(shape), 0)), eps)[0] * weight + bias).astype(inputs[0].dtype, copy=False)


def _layer_norm_backward(inputs: "Tensors", shape: "Shape", eps: float) -> "Tensors":
    g, x, weight = map(wide, inputs)
    axes, others = tuple(range(-len(shape), 0)), tuple(range(x.ndim - len(shape)))
    unit, scale = _standardized(x, axes, eps)
    weighted = g * weight
    across = weighted - weighted.mean(axes, keepdims=True) - unit * (weighted * unit).mean(axes, keepdims=True)
    grads = across * scale, (g * unit).sum(others), g.sum(others)
    return tuple([grad.astype(inputs[0].dtype, copy=False) for grad in grads])


# From the result's gradient, the input and the weight, to the gradients of the input, weight and bias.
LAYER_NORM_BACKWARD = Op(
    "layer_norm_backward",
    lambda layouts, shape, eps: (layouts[1].result(), layouts[2].result(), layouts[2].result()),
    decompose=_layer_norm_backward,
)
LAYER_NORM = Op(
    "layer_norm",
    _infer_layer_norm,
    promote=common_inexact,
    decompose=_layer_norm,
    gradient=joint("x0 x1 call", lambda g, x, weight, call: apply_all(LAYER_NORM_BACKWARD, (g, x, weight), call.attrs)),
)


def layer_norm(
    input: "Tensor",
    normalized_shape: "Ints",
    weight: "Tensor | None" = None,
    bias: "Tensor | None" = None,
    eps: float = 1e-5,
) -> "Tensor":
    """Standardize over the trailing axes, then scale by `weight` and shift by `bias`."""
    shape = shape_of("layer_norm", normalized_shape)
    if weight is None:
        weight = ones(shape, dtype=input.dtype, device=input.device)
    if bias is None:
        bias = zeros(shape, dtype=input.dtype, device=input.device)
    return apply(LAYER_NORM, (input, weight, bias), (shape, real_number("layer_norm", "eps", eps)))
