"""Sums of products of two tensors, each as one matrix product."""

from ..core.arguments import axes_of, axis_of, integer, tensor_of
from ..core.compat import product
from ..core.strides import broadcast, picked, without
from .elementwise import conj
from .views import moveaxis, permute_dims

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..core.arguments import Ints
    from ..core.strides import Shape
    from ..core.tensor import Tensor

    AxisPairs = tuple[Shape, Shape]  # axes of the first tensor, and their partners in the second


def _grouped(x: "Tensor", *groups: "Shape") -> "Tensor":
    """`x` with one axis for each group of its own."""
    order = [axis for group in groups for axis in group]
    return permute_dims(x, order).reshape([product(picked(x.shape, group)) for group in groups])


def contract(a: "Tensor", b: "Tensor", summed: "AxisPairs", shared: "AxisPairs" = ((), ())) -> "Tensor":
    """Multiply, and sum over some pairs of axes. The result has the shared axes, then the rest of `a` and of `b`."""
    rows, columns = without(range(a.ndim), shared[0] + summed[0]), without(range(b.ndim), shared[1] + summed[1])
    left, right = _grouped(a, shared[0], rows, summed[0]), _grouped(b, shared[1], summed[1], columns)
    result = left @ right if summed[0] else left * right
    return result.reshape(picked(a.shape, shared[0] + rows) + picked(b.shape, columns))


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
    return contract(x1, x2, summed)


def paired_vectors(name: str, x1: "Tensor", x2: "Tensor", axis: int) -> "tuple[Tensor, Tensor]":
    """Both tensors with `axis` last. It must have one size in both, and the other axes must broadcast."""
    a, b = [moveaxis(x, axis_of(name, x, axis), -1) for x in (x1, x2)]
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"{name}: shapes {x1.shape} and {x2.shape} differ along axis {axis}")
    broadcast(name, a.shape, b.shape)
    return a, b


def vecdot(x1: "Tensor", x2: "Tensor", *, axis: int = -1) -> "Tensor":
    """The dot products of the vectors along an axis, with those of `x1` conjugated. The other axes broadcast."""
    a, b = paired_vectors("vecdot", x1, x2, axis)
    return ((conj(a) if a.dtype.is_complex else a).unsqueeze(-2) @ b.unsqueeze(-1)).squeeze((-2, -1))
