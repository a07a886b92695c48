"""Stochastic gradient descent."""

from ..core.arguments import real_number
from ..ops.fusable import recurrence
from .fused import FusedOptimizer, descent_gradient

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ..core.tensor import Tensor
    from .optimizer import Group


def _sgd(state: "list[Tensor]", given: "list[Tensor]", maximize: bool, decays: bool, nesterov: bool) -> "list[Tensor]":
    p, (g, lr, weight_decay, momentum, intake) = state[0], given
    g = descent_gradient(p, g, weight_decay, maximize, decays)
    if not state[1:]:
        return [p - lr * g]
    velocity = momentum * state[1] + intake * g
    return [p - lr * (g + momentum * velocity if nesterov else velocity), velocity]


class SGD(FusedOptimizer):
    """Gradient descent, perhaps with heavy-ball or Nesterov momentum."""

    _op = recurrence("sgd_step", _sgd)
    _nonnegative = ("lr", "momentum", "weight_decay")
    _counts_steps = False

    def __init__(
        self,
        params: "Iterable[Any]",
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: "bool | None" = None,
        differentiable: bool = False,
        fused: "bool | None" = None,
    ) -> None:
        settings: "Group" = {"lr": lr, "momentum": momentum, "dampening": dampening, "weight_decay": weight_decay}
        settings.update(
            nesterov=nesterov, maximize=maximize, foreach=foreach, differentiable=differentiable, fused=fused
        )
        super().__init__(params, settings)

    def _check_group(self, group: "Group") -> None:
        super()._check_group(group)
        if real_number("SGD", "dampening", group["dampening"]) and group["nesterov"]:
            raise ValueError("SGD: Nesterov momentum allows no dampening")
        if group["nesterov"] and not group["momentum"]:
            raise ValueError("SGD: Nesterov momentum needs a momentum above zero")

    def _buffers(self, group: "Group") -> "tuple[str, ...]":
        return ("momentum_buffer",) if group["momentum"] else ()

    def _flags(self, group: "Group") -> "tuple[bool, ...]":
        return bool(group["maximize"]), bool(group["weight_decay"]), bool(group["nesterov"])

    def _numbers(self, group: "Group", step: int) -> "tuple[float, ...]":
        # The velocity starts as the first gradient, undampened.
        return group["lr"], group["weight_decay"], group["momentum"], 1.0 if step == 1 else 1.0 - group["dampening"]
