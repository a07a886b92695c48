"""Moves what `load` has read to a device."""

from ..core.tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.backend import Device


def placed(value: "Any", device: "Device", moved: "dict[Any, Tensor]") -> "Any":
    """A copy of a nest, with its tensors on `device`. Tied weights are moved once, and stay tied."""
    if isinstance(value, Tensor):
        key = id(value.storage), value.offset, value.layout
        if key not in moved:
            moved[key] = value.to_device(device)
        return moved[key]
    if isinstance(value, dict):
        return type(value)([(name, placed(item, device, moved)) for name, item in value.items()])
    if isinstance(value, (list, tuple)):
        return type(value)([placed(item, device, moved) for item in value])
    return value
