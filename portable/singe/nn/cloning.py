"""Copying a module without the `copy` module, which MicroPython lacks."""

from ..core.tensor import Tensor
from .deferred import copied
from .module import Hook, Module
from .parameter import Parameter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def cloned(value: "Any", memo: "dict[int, Any]") -> "Any":
    """A deep copy of modules, tensors and the built-in containers of them. Other objects are shared."""
    key, kind = id(value), type(value)
    if key in memo:
        return memo[key]
    if isinstance(value, (Module, Hook)):
        memo[key] = object.__new__(kind)
        for name, member in value.__dict__.items():
            object.__setattr__(memo[key], name, cloned(member, memo))
    elif isinstance(value, Tensor):
        memo[key] = Parameter(copied(value), value.requires_grad) if isinstance(value, Parameter) else copied(value)
    elif kind is list:
        memo[key] = []  # before its items, since a hook points back at its list
        memo[key].extend([cloned(item, memo) for item in value])
    elif kind in (tuple, set):
        memo[key] = kind([cloned(item, memo) for item in value])
    elif kind is dict:
        memo[key] = {name: cloned(item, memo) for name, item in value.items()}
    elif isinstance(getattr(value, "__self__", None), Module):  # a bound method
        return getattr(cloned(value.__self__, memo), value.__name__)
    return memo.get(key, value)
