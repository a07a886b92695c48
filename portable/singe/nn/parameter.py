"""Tensors that a module trains."""

from ..core.arguments import tensor_of
from ..core.compat import load
from ..core.tensor import Tensor
from . import deferred

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.arguments import Ints


class Parameter(Tensor):
    """A leaf over the memory of `data`. Assigning it to an attribute of a module registers it there."""

    def __init__(self, data: "Tensor | None" = None, requires_grad: bool = True) -> None:
        data = deferred.full("Parameter", 0, 0.0, None, None) if data is None else tensor_of("Parameter", data)
        load("autograd.leaves").stand_for(self, data)
        self.requires_grad_(requires_grad)


def new_parameter(owner: object, shape: "Ints", device: "Any", dtype: "Any") -> Parameter:
    """A parameter of zeros for a layer to initialize."""
    return Parameter(deferred.full(type(owner).__name__, shape, 0.0, device, dtype))
