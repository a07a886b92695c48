"""Storing a model's weights in fewer bits."""

from ..core.arguments import integer, one_of
from ..quantization.conversion import quantize as quantize_tensor
from ..quantization.packed import is_quantized
from .module import Module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    from ..core.tensor import Tensor

    M = TypeVar("M", bound=Module)

_BLOCK_SIZE = 32


def _is_weight(owner: Module, name: str, x: "Tensor") -> bool:
    scales_features = hasattr(owner, "normalized_shape")
    rewritten = getattr(owner, "max_norm", None) is not None  # such an embedding shortens its rows in place
    return "weight" in name and x.ndim > 1 and x.is_floating_point() and not (scales_features or rewritten)


def quantized_weight(x: "Tensor", bits: int) -> "Tensor":
    """A matrix or a filter in the form that `quantize` gives it."""
    if bits == 8:
        return quantize_tensor(x, bits, axis=0)
    if x.ndim == 2:
        return quantize_tensor(x, bits, symmetric=False, block_size=_BLOCK_SIZE)
    return quantize_tensor(x, bits, symmetric=False, axis=0)


def quantize(module: "M", bits: int = 8) -> "M":
    """Store the module's weight matrices and filters in 8 or 4 bits, in place, and return it.

    Those weights can no longer be trained. Biases and norms stay as they are, and so does the whole module if
    any weight cannot be quantized.
    """
    if not isinstance(module, Module):
        raise TypeError(f"quantize: expected a module, not {type(module).__name__}")
    one_of("quantize", "bits", integer("quantize", "bits", bits), (8, 4))
    weights = {
        id(x): x
        for owner in module.modules()
        for name, x in owner.named_parameters(recurse=False)
        if _is_weight(owner, name, x) and not is_quantized(x)
    }
    for x, packed in [(x, quantized_weight(x, bits)) for x in weights.values()]:
        x.requires_grad_(False)
        x.data = packed
    return module
