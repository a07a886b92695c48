"""Distinct elements and membership. Equality decides: the two zeros are one value, and each NaN is its own."""

from ..core.arguments import tensor_of
from ..core.backend import CPU
from ..core.dtypes import SIGNED, bool_, int64
from ..core.storage import interceptors
from ..core.tensor import Tensor
from .assembly import concat
from .creation import ones, zeros, zeros_like
from .elementwise import equal, minimum
from .gathering import take
from .maps import checked_operand
from .records import Record
from .scan import cumulative_sum, diff
from .searching import nonzero, searchsorted
from .sorting import argsort, sort

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .maps import Operand

_FEW = 8  # candidates, up to which comparing with each is quicker than a search


class UniqueAll(Record):
    fields = ("values", "indices", "inverse_indices", "counts")


class UniqueCounts(Record):
    fields = ("values", "counts")


class UniqueInverse(Record):
    fields = ("values", "inverse_indices")


class _Groups:
    """A tensor's elements in sorted order, cut wherever the value changes."""

    def __init__(self, name: str, x: Tensor, traced: bool = False) -> None:
        """If `traced`, `order` says where each element came from. That takes a far slower sort."""
        self.shape = tensor_of(name, x).shape
        flat = x.reshape(-1)
        if x.dtype.is_complex:
            self.order = argsort(flat.imag)
            self.order = take(self.order, argsort(take(flat.real, self.order)))
        elif traced:
            self.order = argsort(flat)
        ordered = take(flat, self.order) if traced or x.dtype.is_complex else sort(flat)
        self.begins = concat([ones(min(x.size, 1), dtype=bool_, device=x.device), ordered[1:] != ordered[:-1]])
        self.values = ordered[self.begins]

    def starts(self) -> Tensor:
        return nonzero(self.begins)[0]

    def inverse(self) -> Tensor:
        labels = zeros_like(self.order)
        labels[self.order] = cumulative_sum(self.begins) - 1
        return labels.reshape(self.shape)

    def counts(self) -> Tensor:
        return diff(self.starts(), append=self.begins.size)


def unique_values(x: Tensor) -> Tensor:
    """The distinct elements, sorted."""
    return _Groups("unique_values", x).values


def unique_counts(x: Tensor) -> UniqueCounts:
    """The distinct elements, and how often each occurs."""
    groups = _Groups("unique_counts", x)
    return UniqueCounts((groups.values, groups.counts()))


def unique_inverse(x: Tensor) -> UniqueInverse:
    """The distinct elements, and the indices into them that give `x` back."""
    groups = _Groups("unique_inverse", x, traced=True)
    return UniqueInverse((groups.values, groups.inverse()))


def unique_all(x: Tensor) -> UniqueAll:
    """The distinct elements, where each first occurs in the flattened tensor, the inverse indices and the counts."""
    groups = _Groups("unique_all", x, traced=True)
    return UniqueAll((groups.values, take(groups.order, groups.starts()), groups.inverse(), groups.counts()))


def _membership(elements: "Operand", pool: "Operand") -> Tensor:
    if not isinstance(pool, Tensor):
        return equal(elements, pool)
    if not isinstance(elements, Tensor):
        return equal(elements, pool).any()
    if pool.size <= _FEW:
        found = zeros_like(elements, dtype=bool_)
        for candidate in pool.reshape(-1):
            found = found | equal(elements, candidate)
        return found
    if elements.dtype.is_complex or pool.dtype.is_complex:  # they have no order, but their labels do
        labels = _Groups("isin", concat([elements, pool], None), traced=True).inverse()
        return _membership(labels[: elements.size].reshape(elements.shape), labels[elements.size :])
    if elements.dtype is pool.dtype and pool.dtype.kind == SIGNED and pool.device is CPU and not interceptors:
        low, high = pool.min().item() - 1, pool.max().item() + 1
        if high - low < elements.size and -(2**62) < low < 2**62:  # a table is quicker than a search
            table = zeros(high - low + 1, dtype=bool_)
            table[pool.astype(int64) - low] = True
            return take(table, elements.astype(int64, copy=False).clip(low, high) - low)
    ordered = sort(pool.reshape(-1))
    return equal(take(ordered, minimum(searchsorted(ordered, elements), pool.size - 1)), elements)


def isin(x1: "Operand", x2: "Operand", *, invert: bool = False) -> Tensor:
    """Whether each element of `x1` equals some element of `x2`."""
    device = x1.device if isinstance(x1, Tensor) else x2.device if isinstance(x2, Tensor) else None
    found = _membership(checked_operand("isin", x1, device), checked_operand("isin", x2, device))
    return ~found if invert else found
