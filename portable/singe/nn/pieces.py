"""Cutting a tensor into equal pieces, with a backward pass that is linear in their number."""

from ..core.dispatch import Op, apply_all
from ..core.layout import dense
from ..core.rules import joint
from ..core.strides import memory_order, replaced
from ..ops.assembly import concat
from ..ops.views import narrow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Layouts, Tensors
    from ..core.tensor import Tensor


def _views(x: "Tensor", count: int, axis: int) -> "Tensors":
    size = x.shape[axis] // count
    return tuple([narrow(x, axis, index * size, size) for index in range(count)])


def _infer_pieces(layouts: "Layouts", count: int, axis: int) -> "Layouts":
    (x,) = layouts
    return (dense(replaced(x.shape, axis, x.shape[axis] // count), x.dtype, x.device, memory_order(x.strides)),) * count


# A view's gradient is as large as its base. These copies share one gradient, which is their own joined together.
PIECES = Op(
    "pieces",
    _infer_pieces,
    decompose=lambda inputs, count, axis: tuple([view.clone() for view in _views(inputs[0], count, axis)]),
    gradient=joint("call", lambda grads, call: (concat(grads, call.attrs[1]),)),
)


def pieces(x: "Tensor", count: int, axis: int) -> "Tensors":
    """`count` equal parts of `x` along an axis counted from the front, to be read only."""
    return apply_all(PIECES, (x,), (count, axis)) if count > 1 and x.requires_grad else _views(x, count, axis)
