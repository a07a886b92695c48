"""Dropout, of elements or of whole channels."""

from ...core.arguments import check_kind, real_number, tensor_of
from ...core.compat import load
from ...core.dispatch import apply
from ...core.dtypes import FLOAT, widened
from ...core.rules import partials
from ...ops.elementwise import where
from ...ops.fusable import adjustment, formula, run
from .activations import SELU_DEPTH

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.dispatch import Call, Op
    from ...core.strides import Shape
    from ...core.tensor import Tensor


def _gradient(g: "Tensor", kept: "Tensor", call: "Call") -> "Tensor":
    return apply(DROPOUT, (g, kept), call.attrs[:1])


_GRADIENT = partials(("x1 call", _gradient))

# Inputs: the values and a boolean mask, which is all that is saved. The kept values are multiplied by `scale`.
DROPOUT: "Op" = adjustment("dropout", lambda x, kept, scale: where(kept, x * scale, 0), _GRADIENT)
ALPHA_DROPOUT = adjustment(
    "alpha_dropout", lambda x, kept, scale, shift: (where(kept, x, -SELU_DEPTH) + shift) * scale, _GRADIENT
)

# For whole channels, the mask is small enough to be made into factors first.
_SCALED_OR_ZERO = formula("scaled_or_zero", lambda x, factor: where(factor == 0, 0, x * factor))
CHANNEL_DROPOUT: "Op" = adjustment(
    "channel_dropout",
    lambda x, factors: apply(_SCALED_OR_ZERO, (x, factors)),
    partials(("x1", lambda g, factors: apply(CHANNEL_DROPOUT, (g, factors)))),
)


def _probability(name: str, x: "Tensor", p: float) -> float:
    tensor_of(name, x)
    if not 0 <= real_number(name, "p", p) <= 1:
        raise ValueError(f"{name}: p must be between 0 and 1, not {p}")
    return float(p)


def _kept(name: str, x: "Tensor", p: float, free_axes: int) -> "Tensor":
    """One draw for each position on the leading `free_axes` axes."""
    check_kind(name, x.dtype, FLOAT)
    shape: "Shape" = x.shape[:free_axes] + (1,) * (x.ndim - free_axes)
    draws: "Tensor" = load("random").rand(shape, device=x.device)
    return draws >= p


def _dropout(name: str, x: "Tensor", p: float, training: bool, inplace: bool, free_axes: int) -> "Tensor":
    p = _probability(name, x, p)
    if not (training and p):
        return x
    kept, scale = _kept(name, x, p, free_axes), 1 / (1 - p) if p < 1 else 0.0
    if free_axes < x.ndim:
        return run(CHANNEL_DROPOUT, (x, kept.astype(widened(x.dtype)) * scale), (), inplace)
    return run(DROPOUT, (x, kept), (scale,), inplace)


def _channel_axes(name: str, x: "Tensor", spatial: int) -> int:
    """How many axes come before the spatial ones."""
    leading = tensor_of(name, x).ndim - spatial
    if leading not in (1, 2):
        raise ValueError(f"{name}: expected {spatial + 1} or {spatial + 2} axes, but the shape is {x.shape}")
    return leading


def dropout(input: "Tensor", p: float = 0.5, training: bool = True, inplace: bool = False) -> "Tensor":
    """In training, zero each element with probability `p` and scale the rest by 1 / (1 - p)."""
    return _dropout("dropout", input, p, training, inplace, tensor_of("dropout", input).ndim)


def dropout1d(input: "Tensor", p: float = 0.5, training: bool = True, inplace: bool = False) -> "Tensor":
    """`dropout` of whole channels of an (N, C, L) or (C, L) input."""
    return _dropout("dropout1d", input, p, training, inplace, _channel_axes("dropout1d", input, 1))


def dropout2d(input: "Tensor", p: float = 0.5, training: bool = True, inplace: bool = False) -> "Tensor":
    """`dropout` of whole channels of an (N, C, H, W) input. As in PyTorch, the first axis is always the batch."""
    return _dropout("dropout2d", input, p, training, inplace, 2)


def dropout3d(input: "Tensor", p: float = 0.5, training: bool = True, inplace: bool = False) -> "Tensor":
    """`dropout` of whole channels of an (N, C, D, H, W) or (C, D, H, W) input."""
    return _dropout("dropout3d", input, p, training, inplace, _channel_axes("dropout3d", input, 3))


def _alpha_dropout(name: str, x: "Tensor", p: float, training: bool, inplace: bool, free_axes: int) -> "Tensor":
    p = _probability(name, x, p)
    if not (training and p):
        return x
    scale = ((1 - p) * (1 + p * SELU_DEPTH**2)) ** -0.5 if p < 1 else 0.0
    return run(ALPHA_DROPOUT, (x, _kept(name, x, p, free_axes)), (scale, p * SELU_DEPTH), inplace)


def alpha_dropout(input: "Tensor", p: float = 0.5, training: bool = False, inplace: bool = False) -> "Tensor":
    """The dropout that suits `selu`: it keeps a mean of 0 and a variance of 1."""
    return _alpha_dropout("alpha_dropout", input, p, training, inplace, tensor_of("alpha_dropout", input).ndim)


def feature_alpha_dropout(input: "Tensor", p: float = 0.5, training: bool = False, inplace: bool = False) -> "Tensor":
    """`alpha_dropout` of whole channels of an (N, C, ...) input."""
    return _alpha_dropout("feature_alpha_dropout", input, p, training, inplace, 2)
