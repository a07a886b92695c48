"""Finding and counting elements. The shapes of most of these results depend on the data."""

from ..core.arguments import axes_of, check_kind, integer, one_of, tensor_of
from ..core.dispatch import OPS, Op, apply
from ..core.dtypes import BOOL, FLOAT, REAL, SIGNED, bool_, int64
from ..core.rules import partials
from ..core.tensor import Tensor
from .assembly import stack
from .creation import iota, ones, zeros
from .elementwise import isnan, less, less_equal, where
from .gathering import along_pattern, block_pattern, index_of, scatter_at, take, take_along_axis
from .maps import checked_operand, pair
from .reduction import accumulated
from .scan import cumulative_sum
from .views import broadcast_arrays

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.arguments import Ints
    from ..core.dispatch import Tensors
    from .maps import Operand

# A long vector is counted in so many parts, of at least so many elements, which threads can then share.
_TALLIES, _LEAST_TALLIED = 16, 8192


def _compress(inputs: "Tensors", count: int) -> Tensor:
    x, mask = inputs
    # The elements that are not chosen all land in slot 0, which is then dropped.
    slots, pattern = zeros(1 + count, dtype=int64, device=x.device), block_pattern("compress", 1, 0, 1)
    return take(x, scatter_at(slots, iota(x.size, x.device), (cumulative_sum(mask) * mask,), pattern, "set")[1:], 0)


# The elements of a vector where a mask holds. The attribute says how many there are.
COMPRESS = Op("compress", lambda layouts, count: layouts[0].result((count,)), decompose=_compress)
# The positions at which a vector of booleans holds, and how many there are.
TRUE_POSITIONS = Op(
    "true_positions",
    lambda layouts, count: layouts[0].result((count,), int64),
    decompose=lambda inputs, count: apply(COMPRESS, (iota(inputs[0].size, inputs[0].device),) + inputs, (count,)),
)


def compress(x: Tensor, mask: Tensor) -> Tensor:
    """The elements of `x` where a mask of its shape holds, in row-major order."""
    if len(x.layout.shape) != 1:
        x, mask = x.reshape(-1), mask.reshape(-1)
    return apply(COMPRESS, (x, mask), (mask.sum().item(),))


def nonzero(x: Tensor) -> "tuple[Tensor, ...]":
    """The coordinates of the nonzero elements in row-major order, as one tensor for each axis."""
    if not tensor_of("nonzero", x).ndim:
        raise ValueError("nonzero: the tensor has no axes")
    mask = x.astype(bool_, copy=False).reshape(-1)
    flat = apply(TRUE_POSITIONS, (mask,), (int(mask.sum()),))
    coordinates = []
    for extent in reversed(x.shape[1:]):
        coordinates.append(flat % extent)
        flat = flat // extent
    return tuple(reversed(coordinates + [flat]))


def where_or_nonzero(condition: Tensor, x1: "Operand | None" = None, x2: "Operand | None" = None) -> "Any":
    """x1 where `condition` holds, and x2 elsewhere. Without them, `nonzero(condition)`."""
    if x1 is None and x2 is None:
        return nonzero(tensor_of("where", condition))
    if x1 is None or x2 is None:
        raise TypeError("where: give both x1 and x2, or neither")
    return where(condition, x1, x2)


def run_numbers(name: str, lengths: Tensor) -> Tensor:
    """0 as often as the first length says, then 1 as often as the second does, and so on."""
    lengths = index_of(name, lengths)
    if not lengths.size:
        return lengths
    ends = cumulative_sum(lengths)
    if lengths.min().item() < 0 or ends.min().item() < 0:
        raise ValueError(f"{name}: counts cannot be negative or add up to 2**63, as in {lengths}")
    return cumulative_sum(bincount(ends)[:-1])


def argwhere(x: Tensor) -> Tensor:
    """The coordinates of the nonzero elements, one row each."""
    if tensor_of("argwhere", x).ndim:
        return stack(nonzero(x), 1)
    return zeros((int(bool(x)), 0), dtype=int64, device=x.device)


def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    """The elements where the boolean `mask` holds, in row-major order. The two broadcast."""
    check_kind("masked_select", tensor_of("masked_select", mask).dtype, BOOL)
    x, mask = broadcast_arrays(tensor_of("masked_select", x), mask)
    return x[mask]


def count_nonzero(x: Tensor, axis: "Ints | None" = None, *, keepdims: bool = False) -> Tensor:
    """The number of nonzero elements over the given axes, or over all."""
    axes = axes_of("count_nonzero", x, axis)
    return x.astype(bool_, copy=False).sum(axes, keepdims=keepdims)


def bincount(x: Tensor, weights: "Tensor | None" = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs in a vector of integers, or the sum of its `weights`."""
    given, x, length = x, index_of("bincount", x), integer("bincount", "minlength", minlength)
    if x.ndim != 1 or (weights is not None and tensor_of("bincount", weights).shape != x.shape):
        raise ValueError(f"bincount: expected a vector with one weight to each element, not shape {x.shape}")
    if length < 0 or (x.size and given.dtype.kind == SIGNED and given.min().item() < 0):
        raise ValueError(f"bincount: neither the elements nor minlength can be negative, as in {x} and {length}")
    amounts = ones((), dtype=int64, device=x.device) if weights is None else accumulated("bincount", weights, None)
    bins = zeros(max(length, int(given.max()) + 1 if x.size else 0), dtype=amounts.dtype, device=x.device)
    if weights is None and x.size >= _TALLIES * max(8 * bins.size, _LEAST_TALLIED):
        whole = x.size - x.size % _TALLIES
        parts, tallies = x[:whole].reshape(_TALLIES, -1), bins.expand(_TALLIES, -1)
        tallies = scatter_at(tallies, amounts, (parts,), along_pattern("bincount", tallies, parts, 1), "add")
        bins, x = tallies.sum(0), x[whole:]
    return scatter_at(bins, amounts, (x,), block_pattern("bincount", 1, 0, 1), "add")


def _precedes(element: Tensor, value: Tensor, side: str) -> Tensor:
    """Whether `value` goes after `element` in sorted order, where NaN comes last."""
    before = (less if side == "left" else less_equal)(element, value)
    if value.dtype.kind != FLOAT:
        return before
    return before | (isnan(value) & ~isnan(element) if side == "left" else isnan(value))


def _search(inputs: "Tensors", side: str) -> Tensor:
    """One binary search for all the values at once. Each answer lies within `left` places after `first`."""
    lines, values = inputs
    look_up = take if lines.ndim == 1 else take_along_axis
    first, left = zeros(values.shape, dtype=int64, device=lines.device), lines.shape[-1]
    while left:
        step = (left + 1) // 2
        left -= step
        first = first + _precedes(look_up(lines, first + left), values, side) * step
    return first


SEARCHSORTED = Op("searchsorted", lambda xs, side: xs[1].result(dtype=int64), decompose=_search, gradient=partials())


def searchsorted(x1: Tensor, x2: "Operand", side: str = "left", *, sorter: "Tensor | None" = None) -> Tensor:
    """Where each element of `x2` would go in the sorted `x1`: before its equals, or after them with side="right".

    If `x1` has several axes, each of its last lines is searched for the matching line of `x2`.
    """
    one_of("searchsorted", "side", side, ("left", "right"))
    check_kind("searchsorted", tensor_of("searchsorted", x1).dtype, BOOL | REAL)
    values = pair(OPS["less"], x1, checked_operand("searchsorted", x2, x1.device))[1]
    check_kind("searchsorted", values.dtype, BOOL | REAL)
    shape = values.shape
    if not x1.ndim or (x1.ndim > 1 and x1.shape[:-1] != shape[:-1]):
        raise ValueError(f"searchsorted: cannot search shape {x1.shape} for values of shape {shape}")
    if sorter is not None:
        if tensor_of("searchsorted", sorter).shape != x1.shape:
            raise ValueError(f"searchsorted: a sorter of shape {sorter.shape} cannot order shape {x1.shape}")
        x1 = take_along_axis(x1, sorter)
    return apply(SEARCHSORTED, (x1, values), (side,))
