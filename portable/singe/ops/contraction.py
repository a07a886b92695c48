"""Sums of products of two tensors, each as one matrix product."""

from ..core.arguments import axes_of, axis_in, integer, tensor_of
from ..core.compat import product
from ..core.dispatch import apply, planned
from ..core.dtypes import HALVES, INEXACT
from ..core.strides import broadcast, picked, without
from .elementwise import conj, multiply
from .products import MATMUL
from .views import moveaxis, permute_dims, reshape

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..core.arguments import Ints
    from ..core.dispatch import Layouts, Op
    from ..core.layout import Layout
    from ..core.strides import Shape
    from ..core.tensor import Tensor

    AxisPairs = tuple[Shape, Shape]  # axes of the first tensor, and their partners in the second

_SHORT, _MANY = 32, 2048  # terms: in one dot product, and in all


class Rearrangement:
    """Axes put in an order and then given a shape. Whichever step would change nothing is left out."""

    def __init__(self, shape: "Shape", order: "Shape", result: "Shape") -> None:
        self.order = None if order == tuple(range(len(shape))) else order
        self.shape = None if picked(shape, order) == result else result

    def __call__(self, x: "Tensor") -> "Tensor":
        x = x if self.order is None else permute_dims(x, self.order)
        return x if self.shape is None else reshape(x, self.shape)


def _grouping(shape: "Shape", stacked: "Shape", rows: "Shape", columns: "Shape") -> Rearrangement:
    """To a matrix, or a stack of them, with one axis for each group."""
    groups = (stacked, rows, columns) if stacked else (rows, columns)
    return Rearrangement(shape, stacked + rows + columns, tuple([product(picked(shape, group)) for group in groups]))


def _multiplied(a: "Tensor", b: "Tensor") -> "Tensor":
    """a @ b. A product's kernel would spend longer on finding each of many short or strided dots than on the sum."""
    are_dots = a.shape[-2] == 1 and a.ndim > 2 and b.shape == a.shape[:-2] + (a.shape[-1], 1)
    are_awkward = a.shape[-1] <= _SHORT or a.layout.strides[-1] > 1
    if are_dots and a.dtype.kind & INEXACT and a.dtype not in HALVES and are_awkward and a.size > _MANY:
        return (a * b.mT).sum(-1, keepdims=True)
    return apply(MATMUL, (a, b))


class Contraction:
    """Multiplies, and sums over some pairs of axes. The result has the shared axes, then the rest of each factor."""

    def __init__(self, a: "Shape", b: "Shape", summed: "AxisPairs", shared: "AxisPairs" = ((), ())) -> None:
        rows, columns = without(range(len(a)), shared[0] + summed[0]), without(range(len(b)), shared[1] + summed[1])
        self.left, self.right = _grouping(a, shared[0], rows, summed[0]), _grouping(b, shared[1], summed[1], columns)
        self.multiply = _multiplied if summed[0] else multiply
        self.shape = picked(a, shared[0] + rows) + picked(b, columns)
        self.regroups = len(shared[0]) > 1 or len(rows) != 1 or len(columns) != 1

    def __call__(self, a: "Tensor", b: "Tensor") -> "Tensor":
        result = self.multiply(self.left(a), self.right(b))
        return reshape(result, self.shape) if self.regroups else result


def _plan_contraction(op: "Op", layouts: "Layouts", summed: "AxisPairs") -> Contraction:
    return Contraction(layouts[0].shape, layouts[1].shape, summed)


def tensordot(x1: "Tensor", x2: "Tensor", axes: "int | Sequence[Ints]" = 2) -> "Tensor":
    """Sum products over the last `axes` axes of `x1` and the first of `x2`, or over two lists of axes."""
    shapes = f"shapes {tensor_of('tensordot', x1).shape} and {tensor_of('tensordot', x2).shape}"
    if not isinstance(axes, (tuple, list)):
        count = integer("tensordot", "axes", axes)
        if not 0 <= count <= min(x1.ndim, x2.ndim):
            raise ValueError(f"tensordot: cannot contract {count} axes of {shapes}")
        axes = (range(-count, 0), range(count))
    if len(axes) != 2:
        raise ValueError(f"tensordot: axes must be a count or two lists of axes, not {axes}")
    summed = axes_of("tensordot", x1, axes[0]), axes_of("tensordot", x2, axes[1])
    first, second = picked(x1.shape, summed[0]), picked(x2.shape, summed[1])
    if first != second:
        raise ValueError(f"tensordot: cannot contract {shapes}: sizes {first} and {second} differ")
    contract: Contraction = planned(_plan_contraction, MATMUL, (x1.layout, x2.layout), summed)
    return contract(x1, x2)


def paired_axes(name: str, x1: "Tensor | Layout", x2: "Tensor | Layout", axis: int) -> "tuple[int, int, Shape]":
    """Where `axis` is in each tensor, in which it must have one size; and the shape that the others broadcast to."""
    first, second = axis_in(name, axis, x1.ndim), axis_in(name, axis, x2.ndim)
    if x1.shape[first] != x2.shape[second]:
        raise ValueError(f"{name}: shapes {x1.shape} and {x2.shape} differ along axis {axis}")
    size = (x1.shape[first],)
    return first, second, broadcast(name, without(x1.shape, (first,)) + size, without(x2.shape, (second,)) + size)[:-1]


def vecdot(x1: "Tensor", x2: "Tensor", *, axis: int = -1) -> "Tensor":
    """The dot products of the vectors along an axis, with those of `x1` conjugated. The other axes broadcast."""
    first, second, _ = paired_axes("vecdot", tensor_of("vecdot", x1), tensor_of("vecdot", x2), axis)
    a, b = moveaxis(x1, first, -1), moveaxis(x2, second, -1)
    return _multiplied((conj(a) if a.dtype.is_complex else a).unsqueeze(-2), b.unsqueeze(-1)).squeeze((-2, -1))
