"""Finding elements. The shapes of these results depend on the data."""

from ..core.arguments import tensor_of
from ..core.dtypes import bool_, int64
from .creation import iota, ones, zeros
from .gathering import block_pattern, index_of, scatter_at
from .scan import cumulative_sum

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.tensor import Tensor


def nonzero(x: "Tensor") -> "tuple[Tensor, ...]":
    """The coordinates of the nonzero elements in row-major order, as one tensor for each axis."""
    if not tensor_of("nonzero", x).ndim:
        raise ValueError("nonzero: the tensor has no axes")
    found = x.astype(bool_, copy=False).reshape(-1)
    ranks = cumulative_sum(found)
    slots = zeros(1 + (int(ranks[-1]) if x.size else 0), dtype=int64, device=x.device)
    # The elements that are zero all land in slot 0, which is then dropped.
    flat = scatter_at(slots, iota(x.size, x.device), (ranks * found,), block_pattern("nonzero", 1, 0, 1), "set")[1:]
    coordinates = []
    for extent in reversed(x.shape[1:]):
        coordinates.append(flat % extent)
        flat = flat // extent
    return tuple(reversed(coordinates + [flat]))


def run_numbers(name: str, lengths: "Tensor") -> "Tensor":
    """0 as often as the first length says, then 1 as often as the second does, and so on."""
    lengths = index_of(name, lengths)
    if not lengths.size:
        return lengths
    ends = cumulative_sum(lengths)
    if lengths.min().item() < 0 or ends.min().item() < 0:
        raise ValueError(f"{name}: counts cannot be negative or add up to 2**63, as in {lengths}")
    total, device = int(ends[-1]), lengths.device
    steps, one = zeros(total + 1, dtype=int64, device=device), ones((), dtype=int64, device=device)
    return cumulative_sum(scatter_at(steps, one, (ends,), block_pattern(name, 1, 0, 1), "add")[:total])
