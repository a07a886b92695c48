"""Normalization of (N, C, ...) inputs by channel. Inputs are never reshaped, so channels-last ones stay so."""

from ...core.arguments import check_kind, integer, real_number, tensor_of
from ...core.compat import product
from ...core.dispatch import Op, apply, apply_all
from ...core.dtypes import FLOAT, widened
from ...core.mutation import update
from ...core.rules import joint, partials
from ...ops.elementwise import isfinite, rsqrt, where
from ...ops.fusable import adjustment, recurrence
from ...ops.maps import constant, following
from ...ops.methods import ADD_SCALED
from ...ops.statistics import wide
from .norms import by_channel, layer_norm, or_filled, standardized, standardized_backward
from .padding import pad

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...core.dispatch import Call, Layouts, Tensors
    from ...core.layout import Layout
    from ...core.strides import Shape
    from ...core.tensor import Tensor
    from .norms import Average


def _check(name: str, x: "Layout", per_channel: "Layouts") -> None:
    check_kind(name, x.dtype, FLOAT)
    if x.ndim < 2:
        raise ValueError(f"{name}: expected a shape (N, C, ...), not {x.shape}")
    for layout in per_channel:
        if layout.shape != x.shape[1:2]:
            raise ValueError(
                f"{name}: the {x.shape[1]} channels of shape {x.shape} do not fit "
                f"a weight, bias or statistic of shape {layout.shape}"
            )


def _alike(x: "Layout") -> "Layout":
    return following((x,), x.shape, x.dtype)


def _infer_backward(layouts: "Layouts", *attrs: "Any") -> "Layouts":
    return _alike(layouts[1]), layouts[2].result(), layouts[2].result()


def _spatial(x: "Tensor") -> "Shape":
    return tuple(range(2, x.ndim))


def _channel_sums(x: "Tensor") -> "Tensor":
    return x.sum((0,) + _spatial(x))


def _rounded_gradients(grads: "Tensors", x: "Tensor", weight: "Tensor") -> "Tensors":
    return tuple([grad.astype(like.dtype, copy=False) for grad, like in zip(grads, (x, weight, weight))])


def _infer_moments(layouts: "Layouts") -> "Layouts":
    (x,) = layouts
    return (x.result(x.shape[1:2], widened(x.dtype)),) * 2


def _moments(inputs: "Tensors") -> "Tensors":
    x, axes = wide(inputs[0]), (0,) + _spatial(inputs[0])
    rough = x.mean(axes)  # its rounding error would pass for the spread of a constant channel
    mean = where(isfinite(rough), rough + (x - by_channel(rough, x)).mean(axes), rough)
    return mean, apply(_SQUARED_DISTANCE, (x, by_channel(mean, x))).mean(axes)


def _infer_batch_norm(layouts: "Layouts", eps: float) -> "Layout":
    _check("batch_norm", layouts[0], layouts[1:])
    return _alike(layouts[0])


def _batch_norm(inputs: "Tensors", eps: float) -> "Tensor":
    x = inputs[0]
    weight, bias, mean, variance = [each.astype(widened(x.dtype), copy=False) for each in inputs[1:]]
    scale = weight * rsqrt(variance + eps)
    return apply(_RESCALE, (x, by_channel(mean, x), by_channel(scale, x), by_channel(bias, x)))


def _batch_norm_backward(inputs: "Tensors", eps: float) -> "Tensors":
    g, x, weight, mean, variance = map(wide, inputs)
    count, scale = x.size // x.shape[1], rsqrt(variance + eps)
    deviations = x - by_channel(mean, x)
    to_weight, to_bias = _channel_sums(g * deviations) * scale, _channel_sums(g)
    factors = to_bias / count, to_weight * scale / count, weight * scale
    to_input = apply(_PROJECT, (g, deviations) + tuple([by_channel(factor, x) for factor in factors]))
    return _rounded_gradients((to_input, to_weight, to_bias), inputs[1], inputs[2])


def _batch_norm_gradient(g: "Tensor", x: "Tensor", weight: "Tensor", moments: "Tensors", call: "Call") -> "Tensors":
    if x.requires_grad:  # a derivative of higher order has to see how the moments depend on `x`
        moments = _moments((x,))
    return apply_all(BATCH_NORM_BACKWARD, (g, x, weight) + moments, call.attrs)


_SQUARED_DISTANCE = adjustment("squared_distance", lambda x, center: (x - center).square())
_RESCALE = adjustment(
    "rescale",
    lambda x, center, scale, shift: (x - center) * scale + shift,
    partials(
        ("x2", lambda g, scale: g * scale),
        ("x2", lambda g, scale: -g * scale),
        ("x0 x1", lambda g, x, center: g * (x - center)),
        ("", wide),
    ),
)
_PROJECT = adjustment(
    "batch_norm_projection", lambda g, deviations, level, tilt, scale: (g - level - deviations * tilt) * scale
)
_TRACK = recurrence(
    "running_moments", lambda state, given: [old + given[-1] * (new - old) for old, new in zip(state, given)]
)

# The mean and the biased variance of each channel.
CHANNEL_MOMENTS = Op("channel_moments", _infer_moments, decompose=_moments)
# Inputs: x, weight, bias, mean, variance. Attribute: eps.
BATCH_NORM = Op("batch_norm", _infer_batch_norm, decompose=_batch_norm)
# The same where the moments are those of x itself, which the gradient accounts for.
BATCH_NORM_TRAINING = Op(
    "batch_norm_training",
    _infer_batch_norm,
    decompose=_batch_norm,
    gradient=joint("x0 x1 x3: call", _batch_norm_gradient),
)
# From the result's gradient, x, weight, mean and variance, to the gradients of x, weight and bias.
BATCH_NORM_BACKWARD = Op("batch_norm_backward", _infer_backward, decompose=_batch_norm_backward)


def _infer_group_norm(layouts: "Layouts", groups: int, eps: float) -> "Layout":
    x = layouts[0]
    if groups < 1 or x.shape[1] % groups:
        raise ValueError(f"group_norm: the {x.shape[1]} channels of shape {x.shape} do not make {groups} equal groups")
    return _alike(x)


def _group_average(groups: int) -> "Average":
    def average(x: "Tensor") -> "Tensor":
        means = x.mean(_spatial(x)).reshape(x.shape[0], groups, x.shape[1] // groups)
        return by_channel(means.mean(2, keepdims=True).expand(means.shape).reshape(x.shape[:2]), x)

    return average


def _group_norm(inputs: "Tensors", groups: int, eps: float) -> "Tensor":
    x, weight, bias = map(wide, inputs)
    if x.ndim == 2 and x.size:  # each group is a row of its own
        unit = layer_norm(x.unflatten(1, (groups, -1)), x.shape[1] // groups, eps=eps).flatten(1)
    else:
        unit = standardized(x, _group_average(groups), eps)[0]
    return apply(ADD_SCALED, (by_channel(bias, x), unit, by_channel(weight, x))).astype(inputs[0].dtype, copy=False)


def _group_norm_backward(inputs: "Tensors", groups: int, eps: float) -> "Tensors":
    g, x, weight = map(wide, inputs)
    average = _group_average(groups)
    unit, scale = standardized(x, average, eps)
    to_input = standardized_backward(g * by_channel(weight, x), unit, scale, average)
    return _rounded_gradients((to_input, _channel_sums(g * unit), _channel_sums(g)), inputs[1], inputs[2])


GROUP_NORM_BACKWARD = Op("group_norm_backward", _infer_backward, decompose=_group_norm_backward)
GROUP_NORM = Op(
    "group_norm",
    _infer_group_norm,
    decompose=_group_norm,
    gradient=joint("x0 x1 call", lambda g, x, weight, call: apply_all(GROUP_NORM_BACKWARD, (g, x, weight), call.attrs)),
)


def _operands(name: str, x: "Tensor", weight: "Tensor | None", bias: "Tensor | None", *running: "Any") -> "Tensors":
    """The input, a weight and a bias, once they and any running statistics are known to fit together."""
    given = [tensor_of(name, each).layout for each in (weight, bias) + running if each is not None]
    _check(name, tensor_of(name, x).layout, tuple(given))
    if running and (running[0] is None) != (running[1] is None):
        raise ValueError(f"{name}: running_mean and running_var must be given together")
    return x, or_filled(weight, 1, x.shape[1:2], x), or_filled(bias, 0, x.shape[1:2], x)


def _sample_size(name: str, x: "Tensor", shape: "Shape") -> int:
    count = product(shape)
    if count == 1:
        raise ValueError(f"{name}: a variance needs more than one value per channel, but the shape is {x.shape}")
    return count


def _track(running: "tuple[Any, Any]", moments: "Tensors", count: int, momentum: float) -> None:
    """Move the running statistics towards a batch's mean and unbiased variance."""
    mean, variance = moments
    rate = constant("batch_norm", real_number("batch_norm", "momentum", momentum), mean.dtype, mean.device)
    update(_TRACK, running + (mean, variance * (count / (count - 1)), rate), (2,))


def batch_norm(
    input: "Tensor",
    running_mean: "Tensor | None",
    running_var: "Tensor | None",
    weight: "Tensor | None" = None,
    bias: "Tensor | None" = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> "Tensor":
    """Standardize each channel, then scale by `weight` and shift by `bias`.

    Training uses the batch's statistics, and moves the running ones towards them in place.
    """
    operands = _operands("batch_norm", input, weight, bias, running_mean, running_var)
    attrs = (real_number("batch_norm", "eps", eps),)
    if not training:
        if running_mean is None or running_var is None:
            raise ValueError("batch_norm: running_mean and running_var are needed outside training")
        return apply(BATCH_NORM, operands + (running_mean, running_var), attrs)
    count = _sample_size("batch_norm", input, input.shape[:1] + input.shape[2:])
    if not input.size:
        return input.clone()
    moments = apply_all(CHANNEL_MOMENTS, (input.detach(),), ())
    y = apply(BATCH_NORM_TRAINING, operands + moments, attrs)
    if running_mean is not None:
        _track((running_mean, running_var), moments, count, momentum)
    return y


def group_norm(
    input: "Tensor", num_groups: int, weight: "Tensor | None" = None, bias: "Tensor | None" = None, eps: float = 1e-5
) -> "Tensor":
    """Standardize each group of consecutive channels of each sample, then scale and shift each channel."""
    attrs = integer("group_norm", "num_groups", num_groups), real_number("group_norm", "eps", eps)
    return apply(GROUP_NORM, _operands("group_norm", input, weight, bias), attrs)


def instance_norm(
    input: "Tensor",
    running_mean: "Tensor | None" = None,
    running_var: "Tensor | None" = None,
    weight: "Tensor | None" = None,
    bias: "Tensor | None" = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> "Tensor":
    """Standardize each channel of each sample, or use the running statistics as `batch_norm` does."""
    operands = _operands("instance_norm", input, weight, bias, running_mean, running_var)
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, eps=eps)
    count = _sample_size("instance_norm", input, input.shape[2:])
    y = apply(GROUP_NORM, operands, (input.shape[1] or 1, real_number("instance_norm", "eps", eps)))
    if running_mean is not None and input.size:
        x, axes = wide(input.detach()), _spatial(input)
        _track((running_mean, running_var), (x.mean(axes).mean(0), x.var(axes).mean(0)), count, momentum)
    return y


def local_response_norm(
    input: "Tensor", size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> "Tensor":
    """x / (k + alpha * the mean of x² over `size` neighbouring channels) ** beta."""
    name = "local_response_norm"
    _check(name, tensor_of(name, input).layout, ())
    if integer(name, "size", size) < 1:
        raise ValueError(f"{name}: size must be positive, not {size}")
    if not input.size:
        return input.clone()
    x = wide(input)
    squares = pad(x * x, (0, 0) * (x.ndim - 2) + (size // 2, (size - 1) // 2))
    return (x / (squares.unfold(1, size, 1).mean(-1) * alpha + k) ** beta).astype(input.dtype, copy=False)
