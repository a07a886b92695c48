"""Cross and outer products, powers and traces."""

from ..core.arguments import integer, tensor_of
from ..core.dispatch import Op, apply
from ..core.dtypes import HALVES
from ..ops.assembly import stack
from ..ops.contraction import paired_axes
from ..ops.maps import common, following
from ..ops.statistics import wide
from ..ops.views import diagonal, matrices_of, unstack
from .common import check_square, identities, rounded
from .elimination import inverse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Layouts, Tensors
    from ..core.dtypes import DType
    from ..core.layout import Layout
    from ..core.tensor import Tensor


def _infer_cross(layouts: "Layouts", axis: int) -> "Layout":
    a, b = layouts
    first, _, others = paired_axes("cross", a, b, axis)
    if a.shape[first] != 3:
        raise ValueError(f"cross: axis {axis} of shapes {a.shape} and {b.shape} must have size 3")
    place = axis % (len(others) + 1)
    return following(layouts, others[:place] + (3,) + others[place:], a.dtype)


def _cross(inputs: "Tensors", axis: int) -> "Tensor":
    a, b = [unstack(wide(x) if x.dtype in HALVES else x, axis) for x in inputs]
    return rounded(stack([a[k - 2] * b[k - 1] - a[k - 1] * b[k - 2] for k in range(3)], axis), *inputs)


CROSS = Op("cross", _infer_cross, promote=common, decompose=_cross)


def cross(x1: "Tensor", x2: "Tensor", *, axis: int = -1) -> "Tensor":
    """The cross products of the 3-vectors along an axis. The other axes broadcast."""
    return apply(CROSS, (x1, x2), (integer("cross", "an axis", axis),))


def outer(x1: "Tensor", x2: "Tensor") -> "Tensor":
    """The matrix of each element of one vector times each element of another."""
    if tensor_of("outer", x1).ndim != 1 or tensor_of("outer", x2).ndim != 1:
        raise ValueError(f"outer: expected two vectors, but the shapes are {x1.shape} and {x2.shape}")
    return x1.unsqueeze(1) * x2


def matrix_power(x: "Tensor", n: int) -> "Tensor":
    """Each matrix to an integer power, by repeated squaring. A negative power is one of the inverse."""
    check_square("matrix_power", x)
    n = integer("matrix_power", "n", n)
    if n == 0:
        return identities(x, x.shape[-1], x.shape[-1])
    base = inverse("matrix_power", wide(x)) if n < 0 else wide(x) if x.dtype in HALVES else x.clone()
    power = base
    for bit in bin(abs(n))[3:]:
        power = power @ power @ base if bit == "1" else power @ power
    return rounded(power, x)


def trace(x: "Tensor", *, offset: int = 0, dtype: "DType | None" = None) -> "Tensor":
    """The sum of each matrix's main diagonal, or of the one `offset` places above it."""
    return diagonal(matrices_of("trace", x), offset=offset).sum(-1, dtype=dtype)
