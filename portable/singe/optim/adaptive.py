"""Adagrad and RMSprop, which divide each gradient by the size of those before it."""

from ..ops.elementwise import maximum, sqrt
from ..ops.fusable import recurrence
from .fused import FusedOptimizer, descent_gradient

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ..core.tensor import Tensor
    from .optimizer import Group


def _adagrad(state: "list[Tensor]", given: "list[Tensor]", maximize: bool, decays: bool) -> "list[Tensor]":
    (p, total), (g, lr, weight_decay, eps) = state, given
    g = descent_gradient(p, g, weight_decay, maximize, decays)
    total = total + g * g
    return [p - lr * g / (sqrt(total) + eps), total]


class Adagrad(FusedOptimizer):
    """Divides the gradient by the root of the sum of all its squares so far."""

    _op = recurrence("adagrad_step", _adagrad)
    _nonnegative = ("lr", "lr_decay", "weight_decay", "initial_accumulator_value", "eps")

    def __init__(
        self,
        params: "Iterable[Any]",
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: "bool | None" = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: "bool | None" = None,
    ) -> None:
        settings: "Group" = {"lr": lr, "lr_decay": lr_decay, "eps": eps, "weight_decay": weight_decay}
        settings.update(initial_accumulator_value=initial_accumulator_value, foreach=foreach, maximize=maximize)
        settings.update(differentiable=differentiable, fused=fused)
        super().__init__(params, settings)

    def _buffers(self, group: "Group") -> "tuple[str, ...]":
        return ("sum",)

    def _flags(self, group: "Group") -> "tuple[bool, ...]":
        return bool(group["maximize"]), bool(group["weight_decay"])

    def _numbers(self, group: "Group", step: int) -> "tuple[float, ...]":
        return group["lr"] / (1 + (step - 1) * group["lr_decay"]), group["weight_decay"], group["eps"]


def _rmsprop(
    state: "list[Tensor]", given: "list[Tensor]", maximize: bool, decays: bool, centered: bool, coasts: bool
) -> "list[Tensor]":
    p, (g, lr, weight_decay, alpha, rate, eps, momentum) = state[0], given
    g = descent_gradient(p, g, weight_decay, maximize, decays)
    spread = alpha * state[1] + rate * g * g
    buffers = [spread]
    if centered:
        buffers.append(state[2] + rate * (g - state[2]))
        spread = maximum(spread - buffers[1] * buffers[1], 0)  # rounding can take a steady gradient's below zero
    direction = g / (sqrt(spread) + eps)
    if coasts:
        direction = momentum * state[-1] + direction
        buffers.append(direction)
    return [p - lr * direction] + buffers


class RMSprop(FusedOptimizer):
    """Divides the gradient by the root of its running mean square or, if `centered`, of its running variance."""

    _op = recurrence("rmsprop_step", _rmsprop)
    _nonnegative = ("lr", "alpha", "eps", "weight_decay", "momentum")

    def __init__(
        self,
        params: "Iterable[Any]",
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: "bool | None" = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        settings: "Group" = {"lr": lr, "momentum": momentum, "alpha": alpha, "eps": eps, "centered": centered}
        settings.update(weight_decay=weight_decay, capturable=capturable, foreach=foreach, maximize=maximize)
        settings.update(differentiable=differentiable)
        super().__init__(params, settings)

    def _buffers(self, group: "Group") -> "tuple[str, ...]":
        return (
            ("square_avg",) + ("grad_avg",) * bool(group["centered"]) + ("momentum_buffer",) * bool(group["momentum"])
        )

    def _flags(self, group: "Group") -> "tuple[bool, ...]":
        return bool(group["maximize"]), bool(group["weight_decay"]), bool(group["centered"]), bool(group["momentum"])

    def _numbers(self, group: "Group", step: int) -> "tuple[float, ...]":
        return group["lr"], group["weight_decay"], group["alpha"], 1 - group["alpha"], group["eps"], group["momentum"]
