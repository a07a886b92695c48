"""Normalization."""

from ...core.arguments import axis_in
from . import F, along, like, operator, plus, sg, wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.tensor import Tensor
    from . import Ints, Maybe, Value


def _trailing(x: "Tensor", axis: int) -> "tuple[int, ...]":
    return tuple(range(axis_in("normalization", axis, x.ndim), x.ndim))


@operator("LayerNormalization", wants="outputs")
def layer_norm(
    x: "Tensor",
    scale: "Tensor",
    bias: "Maybe" = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    outputs: int = 1,
) -> "Value":
    axes, shape = _trailing(x, axis), x.shape[axis:]
    if scale.shape == shape and (bias is None or bias.shape == shape):
        y = F.layer_norm(x, shape, scale, bias, epsilon)
    else:
        y = plus(F.layer_norm(x, shape, eps=epsilon) * scale, bias)
    if outputs == 1:
        return y
    x = wide(x)
    return y, x.mean(axes, True).float(), sg.rsqrt(x.var(axes, keepdims=True) + epsilon).float()


@operator("RMSNormalization SimplifiedLayerNormalization", wants="outputs")
def rms_norm(
    x: "Tensor", scale: "Tensor", *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1, outputs: int = 1
) -> "Value":
    axes, shape = _trailing(x, axis), x.shape[axis:]
    y = F.rms_norm(x, shape, scale, epsilon) if scale.shape == shape else F.rms_norm(x, shape, eps=epsilon) * scale
    y = like(y, scale)
    return y if outputs == 1 else (y, sg.rsqrt(sg.square(wide(x)).mean(axes, True) + epsilon).float())


@operator("BatchNormalization", frozen=(3, 4), wants="opset outputs")
def batch_norm(
    x: "Tensor",
    scale: "Tensor",
    bias: "Tensor",
    mean: "Tensor",
    variance: "Tensor",
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
    opset: int,
    outputs: int,
) -> "Value":
    if x.ndim == 1 or (not spatial and scale.ndim > 1):  # each element of a sample has statistics of its own
        return like((x - mean) * sg.rsqrt(variance + epsilon) * scale + bias, x)
    if not (training_mode or (opset < 14 and outputs > 1)):
        return like(F.batch_norm(x, mean, variance, scale, bias, eps=epsilon), x)
    axes = (0,) + tuple(range(2, x.ndim))
    now = wide(x).mean(axes), wide(x).var(axes)
    running = [like(old * momentum + new * (1 - momentum), old) for old, new in zip((mean, variance), now)]
    return (like(F.batch_norm(x, None, None, scale, bias, True, eps=epsilon), x), running[0], running[1]) + now


@operator("InstanceNormalization")
def instance_norm(x: "Tensor", scale: "Tensor", bias: "Tensor", *, epsilon: float = 1e-5) -> "Value":
    return F.group_norm(x, x.shape[1], scale, bias, epsilon)


@operator("GroupNormalization", wants="opset")
def group_norm(
    x: "Tensor",
    scale: "Tensor",
    bias: "Tensor",
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    opset: int,
) -> "Value":
    if opset < 21:  # which has one scale and bias for each group
        scale, bias = [along(each, 0, 2).expand(-1, x.shape[1] // num_groups).reshape(-1) for each in (scale, bias)]
    return F.group_norm(x, num_groups, scale, bias, epsilon)


@operator("LRN")
def local_response(x: "Tensor", *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> "Value":
    """An even window reaches further forwards, where PyTorch's reaches further back."""
    if size % 2:
        return F.local_response_norm(x, size, alpha, beta, bias)
    return F.local_response_norm(x.flip(1), size, alpha, beta, bias).flip(1)


@operator("LpNormalization")
def lp_norm(x: "Tensor", *, axis: int = -1, p: int = 2) -> "Value":
    norm = sg.linalg.vector_norm(wide(x), axis=axis, keepdims=True, ord=p)
    return like(x / sg.where(norm == 0, 1, norm), x)


@operator("MeanVarianceNormalization")
def mean_variance_norm(x: "Tensor", *, axes: "Ints" = (0, 2, 3), epsilon: float = 1e-9) -> "Value":
    y, over = wide(x), tuple(axes) if axes else None
    return like((y - y.mean(over, True)) / (y.std(over, keepdims=True) + epsilon), x)
