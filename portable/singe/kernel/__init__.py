"""The kernel language: write a function for one thread, and run it compiled on any device. See docs/kernels.md.

This module is also the decorator: `@sg.kernel`, or `@sg.kernel(block=128, ...)`.
"""

# ruff: noqa: F401
from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, overload

from .arrays import Array, unravel
from .collectives import accumulator, block_max, block_min, block_sum, multiply_tiles, store_tile
from .definition import Const, Kernel, Options, Output
from .language import (
    SCALAR_OPS,
    atomic_add,
    atomic_and,
    atomic_compare_exchange,
    atomic_exchange,
    atomic_max,
    atomic_min,
    atomic_or,
    atomic_xor,
    barrier,
    bitcast,
    block_id,
    block_size,
    ceil_div,
    clip,
    copy_async,
    fail,
    grid_size,
    index_dtype,
    lane_id,
    local,
    normal_cdf,
    plain,
    position,
    shared,
    subgroup_id,
    subgroup_max,
    subgroup_min,
    subgroup_shuffle,
    subgroup_size,
    subgroup_sum,
    thread_id,
    unroll,
    vector,
    wait_copies,
)
from .sources import keep_source
from .values import Vector, cast


@overload
def define(function: Callable[..., Any], /, **options: Any) -> Kernel: ...
@overload
def define(**options: Any) -> Callable[[Callable[..., Any]], Kernel]: ...
def define(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Make a kernel of a function. Without one, a decorator that does."""
    chosen = Options(**options)

    def decorate(function: Callable[..., Any]) -> Kernel:
        kernel = Kernel(function, chosen)
        keep_source(function)
        return kernel

    return decorate if function is None else decorate(function)


def __getattr__(name: str) -> Any:
    if name not in SCALAR_OPS:
        raise AttributeError(f"the kernel language has no {name!r}")
    return SCALAR_OPS[name]


def __dir__() -> list[str]:
    return sorted([*globals(), *SCALAR_OPS])


class _Language(ModuleType):
    __call__ = staticmethod(define)


sys.modules[__name__].__class__ = _Language
