"""Tensors that a module trains."""

from ..core.arguments import tensor_of
from ..core.tensor import Tensor
from . import deferred

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.arguments import Ints


class Parameter(Tensor):
    """A leaf over the memory of `data`. Assigning it to an attribute of a module registers it there."""

    def __init__(self, data: "Tensor | None" = None, requires_grad: bool = True) -> None:
        self._alias(deferred.full("Parameter", 0, 0.0, None, None) if data is None else tensor_of("Parameter", data))
        self.requires_grad_(requires_grad)

    def _alias(self, data: Tensor) -> None:
        data = data.detach()
        self.storage, self.layout, self.offset, self.base = data.storage, data.layout, data.offset, None
        self.context = data.context if data.layout.mode else None

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, data: Tensor) -> None:
        """Stand for other memory from now on. Optimizers and modules that hold this parameter follow."""
        data, old = tensor_of("Parameter.data", data).detach(), self.layout
        trained, history, grad = self.requires_grad, self.context, self.grad
        if trained and not _trainable(data):
            raise TypeError(f"Parameter.data: a parameter that requires gradients cannot hold {data.dtype} data")
        self._alias(data)
        if trained and (data.shape, data.dtype, data.device) == (old.shape, old.dtype, old.device):
            self.layout, self.context = data.layout.in_mode(old.mode), history
        elif trained:
            self.requires_grad_()
        if grad is not None and self.grad is None and grad.shape == data.shape and _trainable(data):
            self.grad = grad.detach().to(data)


def _trainable(data: Tensor) -> bool:
    return data.layout.mode is None and data.dtype.is_floating_point


def new_parameter(owner: object, shape: "Ints", device: "Any", dtype: "Any") -> Parameter:
    """A parameter of zeros for a layer to initialize."""
    return Parameter(deferred.full(type(owner).__name__, shape, 0.0, device, dtype))
