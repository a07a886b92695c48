# Written by `python -m tools.stubs`. Do not edit.
from collections.abc import Sequence
from typing import Any

from ..core.tensor import Tensor
from .function import Function as Function
from .recompute import checkpoint as checkpoint
from .switch import enable_grad as enable_grad
from .switch import is_grad_enabled as is_grad_enabled
from .switch import no_grad as no_grad
from .switch import set_grad_enabled as set_grad_enabled
from .walk import gradients as gradients

def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
) -> tuple[Any, ...]:
    """The gradients of `outputs` with respect to `inputs`, leaving every `grad` as it is.

    An input that the outputs do not depend on gets zeros, or None with `allow_unused`. With `create_graph`, the
    gradients can themselves be differentiated. `only_inputs` is ignored, as it is in PyTorch."""
