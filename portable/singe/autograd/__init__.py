"""Reverse-mode automatic differentiation."""

from ..core.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "autograd.switch": "enable_grad is_grad_enabled no_grad set_grad_enabled",
        "autograd.walk": "grad=gradients gradients",
        "autograd.function": "Function",
        "autograd.recompute": "checkpoint",
    },
)
