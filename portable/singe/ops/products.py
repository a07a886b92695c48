"""Matrix products."""

from ..core.arguments import tensor_of
from ..core.dispatch import Op, apply
from ..core.rules import partials
from ..core.strides import broadcast
from .maps import common

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Call, Layouts
    from ..core.layout import Layout
    from ..core.strides import Shape
    from ..core.tensor import Tensor


def _check_sizes(first: "Shape", second: "Shape") -> None:
    if not first or not second:
        raise ValueError(f"matmul: cannot multiply {first} by {second}: both need at least one axis")
    inner = second[-2] if len(second) > 1 else second[0]
    if first[-1] != inner:
        raise ValueError(f"matmul: cannot multiply {first} by {second}: inner sizes {first[-1]} and {inner} differ")


def _infer_matmul(layouts: "Layouts") -> "Layout":
    a, b = layouts
    _check_sizes(a.shape, b.shape)
    return a.result(broadcast("matmul", a.shape[:-2], b.shape[:-2]) + (a.shape[-2], b.shape[-1]))


def as_rows(x: "Tensor") -> "Tensor":
    """A stack of matrices as one tall matrix."""
    return x if x.ndim == 2 else x.flatten(0, -2) if x.ndim > 2 else x.reshape(1, x.size)


def _right_gradient(g: "Tensor", call: "Call", a: "Tensor") -> "Tensor":
    if call.inputs[1].ndim == 2:  # one matrix served the whole batch, so one product sums over it
        a, g = as_rows(a), as_rows(g)
    return a.mT @ g


# Both inputs have at least two axes. The leading ones broadcast.
MATMUL = Op(
    "matmul",
    _infer_matmul,
    family="matmul",
    promote=common,
    gradient=partials(("x1", lambda g, b: g @ b.mT), ("call x0", _right_gradient)),
)


def matmul(x1: "Tensor", x2: "Tensor") -> "Tensor":
    """The matrix product. Leading axes broadcast, and a vector counts as a row on the left or a column on the right."""
    first, second = tensor_of("matmul", x1).layout.shape, tensor_of("matmul", x2).layout.shape
    if len(first) > 1 and len(second) > 1:
        return apply(MATMUL, (x1, x2))
    _check_sizes(first, second)
    if len(second) == 1:
        return matmul(x1, x2.unsqueeze(1)).squeeze(-1)
    return matmul(x1.unsqueeze(0), x2).squeeze(-2)
