"""The factors of a product that is asked for in lower precision."""

from __future__ import annotations

from singe.core.dispatch import allocate, apply
from singe.core.dtypes import DType, bfloat16, float32
from singe.core.layout import Layout, dense
from singe.core.strides import replaced
from singe.core.tensor import Tensor, wrap

from .narrow import word_of
from .rewrites import private_map
from .steps import Target

_ROUND = private_map("round_through", float32, lambda inputs, dtype: inputs[0].astype(dtype).astype(float32))


def rounded(x: Tensor, rounding: DType) -> Tensor:
    return apply(_ROUND, (x,), (rounding,))


def pairs_terms(target: Target, dtype: DType, rounding: DType, terms: int) -> bool:
    """Whether this CPU can multiply a run of so many rounded terms two at a time."""
    return rounding is bfloat16 and word_of(target, rounding) is dtype and terms % 2 == 0


def _innermost(x: Layout, axis: int, extent: int, dtype: DType) -> Layout:
    return dense(replaced(x.shape, axis, extent), dtype, x.device, (*range(axis), *range(axis + 1, x.ndim), axis))


def paired_layout(x: Layout, axis: int) -> Layout:
    return _innermost(x, axis, x.shape[axis] // 2, float32)


def paired(x: Tensor, axis: int) -> Tensor:
    """A copy in bfloat16, viewed as words that each hold two neighbours along an axis."""
    halves = allocate(_innermost(x.layout, axis, x.shape[axis], bfloat16)).copy_(x)
    return wrap(halves.storage, paired_layout(x.layout, axis), halves.offset)
