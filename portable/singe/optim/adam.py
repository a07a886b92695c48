"""Adam, with weight decay as a penalty or decoupled from the gradient."""

from ..core.arguments import real_number
from ..ops.elementwise import maximum, sqrt
from ..ops.fusable import recurrence
from .fused import FusedOptimizer, descent_gradient

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ..core.tensor import Tensor
    from .optimizer import Group


def _adam(
    state: "list[Tensor]", given: "list[Tensor]", maximize: bool, penalizes: bool, shrinks: bool
) -> "list[Tensor]":
    p, mean, square = state[:3]
    g, step_size, decay, mean_rate, beta2, square_rate, unbias, eps = given
    g = descent_gradient(p, g, decay, maximize, penalizes)
    mean, square = mean + mean_rate * (g - mean), beta2 * square + square_rate * g * g
    moments = [mean, square] + [maximum(greatest, square) for greatest in state[3:]]
    return [(p * decay if shrinks else p) - step_size * mean / (sqrt(moments[-1]) * unbias + eps)] + moments


class Adam(FusedOptimizer):
    """Steps along the running mean of the gradient, divided by the root of its running mean square."""

    _op = recurrence("adam_step", _adam)
    _nonnegative = ("lr", "eps", "weight_decay")

    def __init__(
        self,
        params: "Iterable[Any]",
        lr: float = 1e-3,
        betas: "tuple[float, float]" = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: "bool | None" = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: "bool | None" = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        settings: "Group" = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, "amsgrad": amsgrad}
        settings.update(maximize=maximize, foreach=foreach, capturable=capturable, differentiable=differentiable)
        settings.update(fused=fused, decoupled_weight_decay=decoupled_weight_decay)
        super().__init__(params, settings)

    def _check_group(self, group: "Group") -> None:
        super()._check_group(group)
        betas = group["betas"]
        if len(betas) != 2 or not all(0 <= real_number(self._name, "a beta", beta) < 1 for beta in betas):
            raise ValueError(f"{self._name}: betas must be two numbers from 0 up to but not including 1, not {betas}")

    def _buffers(self, group: "Group") -> "tuple[str, ...]":
        return ("exp_avg", "exp_avg_sq", "max_exp_avg_sq") if group["amsgrad"] else ("exp_avg", "exp_avg_sq")

    def _flags(self, group: "Group") -> "tuple[bool, ...]":
        decays, decoupled = bool(group["weight_decay"]), bool(group["decoupled_weight_decay"])
        return bool(group["maximize"]), decays and not decoupled, decays and decoupled

    def _numbers(self, group: "Group", step: int) -> "tuple[float, ...]":
        lr, decay, (beta1, beta2) = group["lr"], group["weight_decay"], group["betas"]
        if group["decoupled_weight_decay"]:
            decay = 1 - lr * decay
        return lr / (1 - beta1**step), decay, 1 - beta1, beta2, 1 - beta2, (1 - beta2**step) ** -0.5, group["eps"]


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly, instead of adding to their gradients."""

    def __init__(
        self,
        params: "Iterable[Any]",
        lr: float = 1e-3,
        betas: "tuple[float, float]" = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: "bool | None" = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: "bool | None" = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=True,
        )
