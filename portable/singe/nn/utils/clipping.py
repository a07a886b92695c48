"""Gradient clipping."""

import math

from ...core.arguments import real_number, tensor_of
from ...core.mutation import update
from ...core.tensor import Tensor
from ...ops.assembly import stack
from ...ops.creation import zeros
from ...ops.elementwise import maximum, minimum
from ...ops.fusable import recurrence
from ...ops.maps import constant
from ...ops.statistics import wide
from ..functional.distances import length

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_SCALE = recurrence("scale_in_place", lambda grads, factors: [grads[0] * factors[0]])
_CLIP = recurrence("clip_in_place", lambda grads, limits: [minimum(maximum(grads[0], -limits[0]), limits[0])])


def _gradients(name: str, parameters: "Tensor | Iterable[Tensor]") -> "list[Tensor]":
    """Each parameter's gradient, once even if the parameter is listed twice."""
    grads, seen = [], set()
    for parameter in [parameters] if isinstance(parameters, Tensor) else parameters:
        grad = tensor_of(name, parameter).grad
        if grad is not None and grad.size and id(parameter) not in seen:
            seen.add(id(parameter))
            grads.append(grad.detach())
    return grads


def _limit(name: str, what: str, value: float) -> float:
    if not real_number(name, what, value) >= 0:
        raise ValueError(f"{name}: {what} cannot be negative, but is {value}")
    return real_number(name, what, value)


def clip_grad_norm_(
    parameters: "Tensor | Iterable[Tensor]",
    max_norm: float,
    norm_type: "float | str" = 2.0,
    error_if_nonfinite: bool = False,
    foreach: "bool | None" = None,
) -> Tensor:
    """Scale the gradients in place so that their joint norm is at most `max_norm`. Returns the norm they had."""
    name = "clip_grad_norm_"
    limit, p, grads = _limit(name, "max_norm", max_norm), float(norm_type), _gradients(name, parameters)
    if not grads:
        return zeros(())
    total = length(name, stack([length(name, wide(grad), p, None).to_device(grads[0].device) for grad in grads]), p, 0)
    if error_if_nonfinite and not math.isfinite(total.item()):
        raise RuntimeError(f"{name}: the norm of the gradients is {total.item()}, so they cannot be clipped")
    factor = minimum(limit / (total + 1e-6), 1)
    for grad in grads:
        update(_SCALE, (grad, factor.to_device(grad.device)), (1,))
    return total


def clip_grad_value_(parameters: "Tensor | Iterable[Tensor]", clip_value: float, foreach: "bool | None" = None) -> None:
    """Hold every element of the gradients between -clip_value and clip_value, in place."""
    name = "clip_grad_value_"
    limit = _limit(name, "clip_value", clip_value)
    for grad in _gradients(name, parameters):
        update(_CLIP, (grad, constant(name, limit, grad.dtype, grad.device)), (1,))
