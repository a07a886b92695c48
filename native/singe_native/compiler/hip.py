"""The dialect for HIP, which is CUDA's without its assembly. A wavefront of 64 lanes counts as two subgroups."""

from __future__ import annotations

import math
from collections.abc import Callable

from singe.kernel import ir
from singe.kernel.launches import Machine

from .cuda import Cuda, machine
from .renderer import Renderer

_NOTIONAL = machine("hip")


class Hip(Cuda):
    TILES_FROM = math.inf


def source(translate: Callable[[Machine], ir.Program]) -> str:
    return Renderer(Hip(translate(_NOTIONAL), 0)).render()
