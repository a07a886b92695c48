"""Copies of a tensor with values written or merged at given positions, under PyTorch's and ONNX's names."""

import math

from ..core.arguments import axis_in, check_kind, one_of, tensor_of
from ..core.dtypes import BOOL, HALVES, INEXACT, int64, integer_range
from ..core.mutation import write
from ..core.strides import replaced
from ..core.tensor import Tensor
from .casting import check_fits
from .creation import iota, ones_like, zeros_like
from .elementwise import fill_value, maximum
from .gathering import (
    COMBINERS,
    INDEXED,
    SCATTER,
    along_pattern,
    analysed,
    block_pattern,
    crop_to,
    index_of,
    nd_pattern,
    scatter_at,
    vector_index,
)
from .maps import constant
from .searching import nonzero
from .views import broadcast_to, sliced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dispatch import Layouts, Op, Tensors
    from ..core.dtypes import DType, Scalar
    from .gathering import Pattern
    from .maps import Operand
    from .reshaping import Cuts

_REDUCTIONS = {"sum": "add", "mean": "add", "prod": "multiply", "amax": "maximum", "amin": "minimum"}
_REDUCTIONS.update({name: name for name in COMBINERS})


def _identity(combine: str, dtype: "DType") -> "Scalar":
    if combine not in ("maximum", "minimum"):
        return int(combine == "multiply")
    low, high = (
        (-math.inf, math.inf) if dtype.kind & INEXACT else (0, 1) if dtype.kind == BOOL else integer_range(dtype)
    )
    return low if combine == "maximum" else high


class _Update:
    """Values, and the places in `x` that they are meant for."""

    def __init__(self, x: Tensor, values: "Operand", indices: "Tensors", pattern: "Pattern") -> None:
        self.name = name = pattern[0]
        self.x, self.indices, self.pattern = x, indices, pattern
        self.values = values if isinstance(values, Tensor) else fill_value(name, values, x)
        if self.values.layout.dtype is not x.layout.dtype:
            check_fits(name, self.values, x)

    def _scattered(self, x: Tensor, values: "Operand", combine: str) -> Tensor:
        values = values if isinstance(values, Tensor) else constant(self.name, values, x.dtype, x.device)
        return scatter_at(x, values, self.indices, self.pattern, combine)

    def result(self, reduce: str = "set", include_self: bool = True) -> Tensor:
        if include_self and reduce in COMBINERS:
            return scatter_at(self.x, self.values, self.indices, self.pattern, reduce)
        x, combine = self.x, _REDUCTIONS[one_of(self.name, "reduce", reduce, sorted(_REDUCTIONS))]
        start = x if include_self else self._scattered(x, _identity(combine, x.dtype), "set")
        merged = self._scattered(start, self.values, combine)
        if reduce != "mean":
            return merged
        counts = maximum(self._scattered((ones_like if include_self else zeros_like)(x, dtype=int64), 1, "add"), 1)
        return (merged / counts if x.dtype.kind & INEXACT else merged // counts).astype(x.dtype, copy=False)

    def in_place(self, combine: str) -> Tensor:
        """Costs as much as the values, whatever the size of `x`."""
        if combine != "set" and self.x.layout.dtype in HALVES:
            return self.x.copy_(self.result(combine))
        write(self.x, SCATTER, (self.x, self.values) + self.indices, (self.pattern, combine))
        return self.x


def _of_elements(op: "Op", layouts: "Layouts", attrs: "tuple[str, int]") -> "tuple[Pattern, Cuts | None, list[int]]":
    """The pattern, the part of the values that is used, and the axes that are indexed."""
    (x, index), name = layouts[:2], attrs[0]
    axis, cuts = axis_in(name, attrs[1], x.ndim), None
    along_pattern(name, x, index, axis)
    crop_to(name, x, index.shape, axis)
    for src in layouts[2:]:
        along_pattern(name, src, index, axis)
        cuts = crop_to(name, src, index.shape, None)
    # An axis of which only the start is reached is indexed too.
    indexed = [each for each, extent in enumerate(index.shape) if each == axis or extent != x.shape[each]]
    return (name, tuple([INDEXED if each in indexed else each for each in range(x.ndim)]), 0, False), cuts, indexed


def _by_element(name: str, x: Tensor, axis: int, index: Tensor, src: "Any") -> _Update:
    """Each element of `index` gives the position along `axis` of one element of `src`."""
    index = index_of(name, index)
    pattern, cuts, indexed = analysed(_of_elements, name, axis, x, index, src)
    indices: "Tensors" = (index,)
    if len(indexed) > 1:
        indices = tuple([index if each == int(axis) % x.ndim else _positions(index, each) for each in indexed])
    return _Update(x, sliced(src, cuts) if cuts else src, indices, pattern)


def _positions(index: Tensor, axis: int) -> Tensor:
    extent = index.shape[axis]
    return iota(extent, index.device).reshape(replaced((1,) * index.ndim, axis, extent))


def _of_slices(op: "Op", layouts: "Layouts", attrs: "tuple[str, int]") -> "Pattern":
    (x, index), name = layouts[:2], attrs[0]
    axis = axis_in(name, attrs[1], x.ndim)
    for source in layouts[2:]:
        if source.shape != replaced(x.shape, axis, index.size):
            raise ValueError(
                f"{name}: values of shape {source.shape} are not {index.size} slices of {x.shape} on axis {axis}"
            )
    return block_pattern(name, x.ndim, axis, 1)


def _by_slice(name: str, x: Tensor, axis: int, index: Tensor, source: "Operand") -> _Update:
    """Each element of `index` gives the position along `axis` of one slice of `source`."""
    index = vector_index(name, index)
    return _Update(x, source, (index,), analysed(_of_slices, name, axis, x, index, source))


def scatter(x: Tensor, axis: int, index: Tensor, src: "Operand", *, reduce: str = "set") -> Tensor:
    """The inverse of `gather`: `x` with `src` written where `index` says. Of several values, the last one stays."""
    return _by_element("scatter", x, axis, index, src).result(reduce)


def scatter_add(x: Tensor, axis: int, index: Tensor, src: "Operand") -> Tensor:
    """`scatter` that adds."""
    return _by_element("scatter_add", x, axis, index, src).result("add")


def scatter_reduce(
    x: Tensor, axis: int, index: Tensor, src: "Operand", reduce: str, *, include_self: bool = True
) -> Tensor:
    """`scatter` that takes the "sum", "prod", "mean", "amax" or "amin" of what meets in each place."""
    return _by_element("scatter_reduce", x, axis, index, src).result(reduce, include_self)


def index_copy(x: Tensor, axis: int, index: Tensor, source: "Operand") -> Tensor:
    """The inverse of `index_select`: `x` with its slices at `index` replaced by those of `source`."""
    return _by_slice("index_copy", x, axis, index, source).result()


def index_fill(x: Tensor, axis: int, index: Tensor, value: "Operand") -> Tensor:
    """`x` with `value` all over its slices at `index`."""
    return _by_slice("index_fill", x, axis, index, value).result()


def index_add(x: Tensor, axis: int, index: Tensor, source: Tensor, *, alpha: "Scalar" = 1) -> Tensor:
    """`index_copy` that adds `alpha * source`."""
    return _by_slice("index_add", x, axis, index, source if alpha == 1 else source * alpha).result("add")


def index_reduce(
    x: Tensor, axis: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`index_copy` that merges as `scatter_reduce` does."""
    return _by_slice("index_reduce", x, axis, index, source).result(reduce, include_self)


def scatter_nd(x: Tensor, indices: Tensor, values: "Operand", reduce: str = "set") -> Tensor:
    """The inverse of `gather_nd`: `x` with `values` written, or merged as `scatter_reduce` does."""
    return _Update(x, values, *nd_pattern("scatter_nd", x, indices)).result(reduce)


def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """`x` with the elements of `source`, in row-major order, wherever `mask` holds."""
    check_kind("masked_scatter", tensor_of("masked_scatter", mask).dtype, BOOL)
    mask = broadcast_to(mask, tensor_of("masked_scatter", x).shape)
    (places,) = nonzero(mask.reshape(-1))
    count = places.size
    if count > tensor_of("masked_scatter", source).size:
        raise ValueError(f"masked_scatter: the mask has {count} places, but there are only {source.size} values")
    pattern = block_pattern("masked_scatter", 1, 0, 1)
    return scatter_at(x.reshape(-1), source.reshape(-1)[:count], (places,), pattern, "set").reshape(x.shape)


def scatter_(x: Tensor, axis: int, index: Tensor, src: "Operand") -> Tensor:
    """`scatter`, in place."""
    return _by_element("scatter_", x, axis, index, src).in_place("set")


def scatter_add_(x: Tensor, axis: int, index: Tensor, src: "Operand") -> Tensor:
    """`scatter_add`, in place."""
    return _by_element("scatter_add_", x, axis, index, src).in_place("add")


def index_copy_(x: Tensor, axis: int, index: Tensor, source: "Operand") -> Tensor:
    """`index_copy` or `index_fill`, in place."""
    return _by_slice("index_copy_", x, axis, index, source).in_place("set")


def index_add_(x: Tensor, axis: int, index: Tensor, source: Tensor, *, alpha: "Scalar" = 1) -> Tensor:
    """`index_add`, in place."""
    return _by_slice("index_add_", x, axis, index, source if alpha == 1 else source * alpha).in_place("add")
