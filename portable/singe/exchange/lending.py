"""Deciding what to hand to another library: a tensor's own memory, or a copy."""

from ..core.backend import CPU
from ..core.interception import current
from ..core.tensor import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.backend import Device
    from ..core.tensor import Tensor


def lendable(
    name: str, x: "Tensor", copy: "bool | None", refusal: "type[Exception]", obstacle: str = "", device: "Device" = CPU
) -> "Tensor":
    """`x` itself if its memory can be lent, and otherwise a copy on `device`. `obstacle` is a reason why it cannot."""
    interceptor = current()
    x = interceptor.readable(x) if interceptor else x
    if x.requires_grad:
        error = BufferError if refusal is BufferError else RuntimeError
        raise error(f"{name}: the tensor requires gradients, which would be lost; use detach() first")
    if x.layout.mode:
        obstacle = f"it is not stored as plain elements ({x.layout.mode.describe(x)})"
    elif x.device is not device:
        obstacle = f"it is on {x.device}"
    if obstacle and copy is False:
        raise refusal(f"{name}: the tensor cannot be shared without a copy: {obstacle}")
    if not (copy or obstacle):
        return x
    moved = plain(x).to_device(device)
    return moved.clone() if moved.storage is x.storage else moved


def may_write(x: "Tensor") -> bool:
    return x.storage.writable and not x.layout.overlaps
