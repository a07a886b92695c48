"""The source of a program for any target, whether or not it can run here."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module

from singe.kernel.ir import Program
from singe.kernel.launches import Machine

# Each module has `source(translate)`, where `translate` gives the program for a machine.
_MODULES = {"c": "compiler.cpu", "cuda": "compiler.cuda", "hip": "compiler.hip", "wgsl": "compiler.wgsl"}


def source(target: str, translate: Callable[[Machine], Program]) -> str:
    if target not in _MODULES:
        raise ValueError(f"source: there is no target {target!r}; the targets are ir, {', '.join(_MODULES)}")
    text: str = import_module("singe_native." + _MODULES[target]).source(translate)
    return text
