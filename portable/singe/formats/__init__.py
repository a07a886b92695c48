"""Tensors in files: safetensors, NumPy's .npy and .npz, and PyTorch's checkpoints."""

from ..core.lazy import exports

__all__, __getattr__ = exports(
    __name__, {"formats.choice": "load load_metadata load_safetensors", "formats.saving": "save"}
)
