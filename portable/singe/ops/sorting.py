"""Sorting along an axis. It is always stable, and NaN counts as the greatest value."""

from ..core.arguments import axis_of, check_kind, integer
from ..core.dispatch import Op, apply
from ..core.dtypes import BOOL, REAL, int64
from ..core.strides import replaced
from .gathering import take_along_axis
from .records import Found

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Layouts
    from ..core.layout import Layout
    from ..core.tensor import Tensor


def _infer_argsort(layouts: "Layouts", axis: int, descending: bool, count: int) -> "Layout":
    (x,) = layouts
    return x.result(replaced(x.shape, axis, count), int64)


# The first `count` positions of each line's sorted order.
ARGSORT = Op("argsort", _infer_argsort, family="sort")
SORT = Op(
    "sort",
    lambda layouts, axis, descending: layouts[0].result(),
    decompose=lambda inputs, axis, descending: take_along_axis(
        inputs[0], argsort(inputs[0], axis, descending=descending), axis
    ),
)


def _sortable_axis(name: str, x: "Tensor", axis: int) -> int:
    axis = axis_of(name, x, axis)
    check_kind(name, x.dtype, BOOL | REAL)
    return axis


def argsort(x: "Tensor", axis: int = -1, *, descending: bool = False, stable: bool = True) -> "Tensor":
    """The positions that put each line in order."""
    axis = _sortable_axis("argsort", x, axis)
    return apply(ARGSORT, (x,), (axis, bool(descending), x.shape[axis]))


def sort(x: "Tensor", axis: int = -1, *, descending: bool = False, stable: bool = True) -> "Tensor":
    """Each line in order."""
    return apply(SORT, (x,), (_sortable_axis("sort", x, axis), bool(descending)))


def topk(x: "Tensor", k: int, axis: int = -1, largest: bool = True, sorted: bool = True) -> Found:
    """The `k` greatest (or least) elements of each line in order, and their positions."""
    axis, k = _sortable_axis("topk", x, axis), integer("topk", "k", k)
    if not 0 <= k <= x.shape[axis]:
        raise ValueError(f"topk: cannot take {k} of the {x.shape[axis]} elements along axis {axis}")
    positions = apply(ARGSORT, (x,), (axis, bool(largest), k))
    return Found((take_along_axis(x, positions, axis), positions))
