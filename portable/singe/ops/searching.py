"""Finding elements. The shapes of these results depend on the data."""

from ..core.arguments import tensor_of
from ..core.dtypes import bool_, int64
from .creation import iota, zeros
from .gathering import block_pattern, scatter_at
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
