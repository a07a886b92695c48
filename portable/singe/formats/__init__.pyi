# Written by `python -m tools.stubs`. Do not edit.
from .choice import load as load
from .choice import load_metadata as load_metadata
from .choice import load_safetensors as load_safetensors
from .saving import save as save
