"""Tensors whose elements depend on their own coordinates."""

from ..core.arguments import check_kind, dtype_of, integer, one_of, scalar_of, shape_of, tensor_of
from ..core.backend import device_of
from ..core.dtypes import COMPLEX, FLOAT, INTEGER, complex64, float32, int64, widest_float
from .casting import dense_copy
from .creation import iota, zeros
from .elementwise import floor, make_complex, where
from .gathering import along_pattern, block_pattern, index_of, scatter_at
from .maps import constant, fitted
from .progressions import spaced
from .views import broadcast_to, diagonal, matrices_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dtypes import DType
    from ..core.tensor import Tensor
    from .creation import Where


def eye(
    n_rows: int, n_cols: "int | None" = None, *, k: int = 0, dtype: "DType | None" = None, device: "Where" = None
) -> "Tensor":
    """A matrix with ones on the diagonal `k` places above the main one, and zeros elsewhere."""
    shape = shape_of("eye", (n_rows, n_rows if n_cols is None else n_cols))
    matrix = zeros(shape, dtype=dtype_of("eye", dtype, float32), device=device_of("eye", device))
    diagonal(matrix, offset=integer("eye", "k", k)).fill_(1)
    return matrix


def triangle_mask(name: str, x: "Tensor", k: int, upper: bool) -> "Tensor":
    """Each row is the one above it moved along, so they are all windows on one vector."""
    rows, columns = matrices_of(name, x).shape[-2:]
    diagonals, edge = iota(rows + columns, x.device), rows + max(-rows, min(integer(name, "k", k), columns))
    return (diagonals >= edge if upper else diagonals <= edge).unfold(0, columns)[:0:-1]


def _triangle(name: str, x: "Tensor", k: int, upper: bool) -> "Tensor":
    return where(triangle_mask(name, x, k, upper), x, constant(name, 0, x.dtype, x.device))


def tril(x: "Tensor", k: int = 0, *, diagonal: "int | None" = None) -> "Tensor":
    """Each matrix with zeros above diagonal `k`. `diagonal` is another name for `k`."""
    return _triangle("tril", x, k if diagonal is None else diagonal, upper=False)


def triu(x: "Tensor", k: int = 0, *, diagonal: "int | None" = None) -> "Tensor":
    """Each matrix with zeros below diagonal `k`. `diagonal` is another name for `k`."""
    return _triangle("triu", x, k if diagonal is None else diagonal, upper=True)


def diag(x: "Tensor", k: int = 0) -> "Tensor":
    """The matrix with a vector on diagonal `k`, or that diagonal of a matrix."""
    k = integer("diag", "k", k)
    if tensor_of("diag", x).ndim not in (1, 2):
        raise ValueError(f"diag: expected a vector or a matrix, but the shape is {x.shape}")
    if x.ndim == 2:
        return diagonal(x, offset=k).clone()
    side = x.size + abs(k)
    places = iota(x.size, x.device) * (side + 1) + (k if k > 0 else -k * side)
    flat = broadcast_to(constant("diag", 0, x.dtype, x.device), side * side)
    return scatter_at(flat, x, (places,), block_pattern("diag", 1, 0, 1), "set").reshape(side, side)


def linspace(
    start: complex,
    stop: complex,
    num: "int | None" = None,
    *,
    dtype: "DType | None" = None,
    device: "Where" = None,
    endpoint: bool = True,
    steps: "int | None" = None,
) -> "Tensor":
    """`num` (or `steps`) evenly spaced numbers from `start` to `stop`. An integer dtype rounds them down."""
    if (num is None) == (steps is None):
        raise TypeError("linspace: give the number of points once, as num or as steps")
    first, last = scalar_of(start), scalar_of(stop)
    if first is None or last is None:
        raise TypeError(f"linspace: start and stop must be numbers, not {start!r} and {stop!r}")
    (count,) = shape_of("linspace", integer("linspace", "a size", steps if num is None else num))
    ends_are_complex = isinstance(first, complex) or isinstance(last, complex)
    dtype = dtype_of("linspace", dtype, complex64 if ends_are_complex else float32)
    if ends_are_complex:
        check_kind("linspace", dtype, COMPLEX)
    first, last, device = complex(first), complex(last), device_of("linspace", device)
    spacing = (count, count - 1 if endpoint else count, dtype if dtype.kind == FLOAT else widest_float, device)
    points = spaced(first.real, last.real, *spacing)
    if ends_are_complex:
        points = make_complex(points, spaced(first.imag, last.imag, *spacing))
    if count and dtype.kind & INTEGER:
        points = floor(points)
        fitted("linspace", points[0].item(), dtype)
        fitted("linspace", points[-1].item(), dtype)
    return points.astype(dtype, copy=False).to_device(device)


def meshgrid(*arrays: "Tensor", indexing: str = "xy") -> "tuple[Tensor, ...]":
    """The coordinates of each point of a grid, from those along each axis. "xy" swaps the first two axes."""
    axes = list(range(len(arrays)))
    if one_of("meshgrid", "indexing", indexing, ("xy", "ij")) == "xy" and len(axes) > 1:
        axes[0], axes[1] = 1, 0
    shape = [tensor_of("meshgrid", arrays[axis]).size for axis in axes]
    lines = [x.reshape((x.size,) + (1,) * (len(axes) - 1 - axis)) for x, axis in zip(arrays, axes)]
    return tuple([dense_copy(broadcast_to(line, shape)) for line in lines])


def one_hot(indices: "Tensor", num_classes: int = -1, *, dtype: "DType | None" = None) -> "Tensor":
    """A new last axis with 1 at each index, as int64 by default. -1 classes means one more than the greatest index."""
    indices, count = index_of("one_hot", indices), integer("one_hot", "num_classes", num_classes)
    if count == -1:
        if not indices.size:
            raise ValueError("one_hot: num_classes must be given when there are no indices")
        count = max(int(indices.max()), 0) + 1
    dtype, device = dtype_of("one_hot", dtype, int64), indices.device
    zero, one = [constant("one_hot", value, dtype, device) for value in (0, 1)]
    rows, places = broadcast_to(zero, indices.shape + shape_of("one_hot", count)), indices.unsqueeze(-1)
    return scatter_at(rows, one, (places,), along_pattern("one_hot", rows, places, -1, wraps=False), "set")
