"""Products of bfloat16 or of bytes, on CPUs that multiply and add several terms within each 32-bit lane.

The operands are viewed as words along the inner axis, and then go through the ordinary product kernel.
"""

from __future__ import annotations

import functools
import operator

from singe.core.dispatch import apply
from singe.core.dtypes import DType, bfloat16, float32, int8, int32, uint8, uint16, uint32
from singe.core.layout import layout_of
from singe.core.tensor import Tensor, plain, wrap
from singe.ops.casting import dense_copy
from singe.ops.padding import pad
from singe.ops.views import bitcast

from ._kernels import ffi
from .memory import is_aligned
from .rewrites import private_map
from .steps import Target

_WORDS = {bfloat16: float32, int8: int32, uint8: int32}


def _interleave(parts: tuple[Tensor, ...]) -> Tensor:
    shifted = [part.astype(uint32) << index * 32 // len(parts) for index, part in enumerate(parts[1:], 1)]
    return functools.reduce(operator.or_, shifted, parts[0].astype(uint32))


_INTERLEAVE = private_map("interleave", uint32, _interleave)


def word_of(target: Target, dtype: DType) -> DType | None:
    """The dtype in which this one's terms are grouped and summed, if this CPU can do that."""
    probe = dtype in _WORDS and target.find(_WORDS[dtype], "supports_narrow")
    return _WORDS[dtype] if probe and ffi.cast("int (*)(void)", probe)() else None


def as_words(x: Tensor) -> Tensor:
    """The elements along the last axis grouped into words, with zeros to fill the last. A view where possible."""
    x = plain(x)
    word, size = _WORDS[x.dtype], x.dtype.itemsize
    group = word.itemsize // size
    if x.shape[-1] % group:
        x = pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % group)])
    *outer, inner = x.layout.strides
    if inner != 1:
        bits = bitcast(x, uint16 if size == 2 else uint8)
        return bitcast(apply(_INTERLEAVE, tuple([bits[..., first::group] for first in range(group)])), word)
    if any(stride % group for stride in outer) or not is_aligned(x, 4):
        return as_words(dense_copy(x))
    layout = layout_of((*x.shape[:-1], x.shape[-1] // group), (*[each // group for each in outer], 1), word, x.device)
    return wrap(x.storage, layout, x.offset)
