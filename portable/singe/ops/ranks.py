"""Order statistics: elements chosen by their rank along an axis."""

from ..core.arguments import axes_of, axis_of, check_kind, integer, tensor_of
from ..core.compat import product
from ..core.dispatch import apply
from ..core.dtypes import BOOL, REAL, inexact_of, int64, widest_float
from ..core.strides import picked, without
from ..core.tensor import Tensor
from .creation import asarray, full, precise, widest_on
from .elementwise import ceil, floor, isnan, where
from .gathering import take, take_along_axis
from .records import Found
from .sorting import ARGSORT, sort
from .statistics import wide
from .views import moveaxis, narrow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..core.arguments import Ints


def kthvalue(x: Tensor, k: int, axis: int = -1, keepdims: bool = False) -> Found:
    """The `k`-th least element of each line, counting from 1, and its position."""
    axis, k = axis_of("kthvalue", x, axis), integer("kthvalue", "k", k)
    check_kind("kthvalue", x.dtype, BOOL | REAL)
    if not 1 <= k <= x.shape[axis]:
        raise ValueError(f"kthvalue: k is {k}, but there are {x.shape[axis]} elements along axis {axis}")
    position = narrow(apply(ARGSORT, (x.detach(),), (axis, False, k)), axis, k - 1, 1)
    parts = take_along_axis(x, position, axis), position
    return Found([(part if keepdims else part.squeeze(axis)).clone() for part in parts])


def _quantiles(name: str, x: Tensor, fractions: Tensor, axis: "Ints | None", keepdims: bool) -> Tensor:
    axes = axes_of(name, x, axis)
    check_kind(name, x.dtype, BOOL | REAL)
    count: int = product(picked(x.shape, axes))
    outer = without(x.shape, axes)
    shape = fractions.shape + (tuple([1 if a in axes else n for a, n in enumerate(x.shape)]) if keepdims else outer)
    if not count:
        return full(shape, float("nan"), dtype=inexact_of(x.dtype), device=x.device)
    ordered = sort(moveaxis(wide(x), axes, range(-len(axes), 0)).reshape(product(outer), count)).mT
    ranks = fractions.reshape(-1) * (count - 1)
    low, high = [take(ordered, rounded(ranks).to(x.device, int64).clip(0, count - 1), 0) for rounded in (floor, ceil)]
    weight = (ranks - floor(ranks)).to(ordered).unsqueeze(1)
    # Unlike low + weight * (high - low), this neither overflows nor turns an infinite neighbour into NaN.
    between = where(weight == 0, low, low * (1 - weight) + high * weight)
    return where(isnan(ordered[-1]), ordered[-1], between).reshape(shape).astype(inexact_of(x.dtype), copy=False)


def quantile(
    x: Tensor, q: "float | Sequence[float] | Tensor", axis: "Ints | None" = None, *, keepdims: bool = False
) -> Tensor:
    """The value below which the fraction `q` of the elements lies, interpolated. The axes of `q` come first."""
    device = tensor_of("quantile", x).device
    device = device if isinstance(q, Tensor) and q.device is device else precise(device)
    fractions = asarray(q, dtype=widest_on(device), device=device)
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise ValueError(f"quantile: q must be between 0 and 1, not {q}")
    return _quantiles("quantile", x, fractions, axis, keepdims)


def median(x: Tensor, axis: "Ints | None" = None, *, keepdims: bool = False) -> Tensor:
    """The middle element, or the mean of the middle two. NaN if there is one."""
    return _quantiles(
        "median", x, asarray(0.5, dtype=widest_float, device=precise(tensor_of("median", x).device)), axis, keepdims
    )
