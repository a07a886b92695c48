"""Tensors in files: safetensors, NumPy's .npy and .npz, and PyTorch's checkpoints."""

from ..core.lazy import exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .choice import load, load_metadata, load_safetensors
    from .saving import save

    __all__ = ["load", "load_metadata", "load_safetensors", "save"]
else:
    __all__, __getattr__ = exports(
        __name__, {"formats.choice": "load load_metadata load_safetensors", "formats.saving": "save"}
    )
