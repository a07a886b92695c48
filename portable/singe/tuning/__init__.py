"""Choosing among kernels by timing them, and the folder that keeps the choices. Needs a full Python."""

from .folder import cache_folder, store
from .tuner import Tuner, Unfit, WrongCandidate, cpu_name

__all__ = ["Tuner", "Unfit", "WrongCandidate", "cache_folder", "cpu_name", "store"]
