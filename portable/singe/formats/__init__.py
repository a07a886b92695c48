"""Tensors in files: safetensors, NumPy's .npy and .npz, and PyTorch's checkpoints."""

from .choice import load, load_metadata, save

__all__ = ["load", "load_metadata", "save"]
