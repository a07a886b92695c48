"""Neural-network modules, with PyTorch's names, signatures and `state_dict` keys."""

from ..core.lazy import exports

__all__, __getattr__ = exports(__name__, {"nn.functional": "."})
