"""Tensors put together from others."""

from ..core.arguments import axis_in, axis_of, tensor_of
from ..core.dispatch import Op, allocate, apply
from ..core.rules import joint
from ..core.strides import replaced
from .maps import common
from .views import expand_dims, split

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..core.dispatch import Layouts, Tensors
    from ..core.layout import Layout
    from ..core.tensor import Tensor


def _infer_concat(layouts: "Layouts", axis: int) -> "Layout":
    first = layouts[0]
    for x in layouts:
        if x.ndim != first.ndim or replaced(x.shape, axis, 0) != replaced(first.shape, axis, 0):
            raise ValueError(f"concat: shapes {first.shape} and {x.shape} differ outside axis {axis}")
    return first.result(replaced(first.shape, axis, sum([x.shape[axis] for x in layouts])))


def _concat(inputs: "Tensors", axis: int) -> "Tensor":
    whole = allocate(_infer_concat(tuple([x.layout for x in inputs]), axis))
    for piece, x in zip(split(whole, [x.shape[axis] for x in inputs], axis), inputs):
        piece.copy_(x)
    return whole


CONCAT = Op(
    "concat",
    _infer_concat,
    promote=common,
    decompose=_concat,
    gradient=joint("call", lambda g, call: split(g, [x.shape[call.attrs[0]] for x in call.inputs], call.attrs[0])),
)


def _tensors(name: str, arrays: "Sequence[Tensor]") -> "Tensors":
    tensors = tuple([tensor_of(name, x) for x in arrays])
    if not tensors:
        raise ValueError(f"{name}: there are no tensors to join")
    return tensors


def concat(arrays: "Sequence[Tensor]", axis: "int | None" = 0, *, dim: "int | None" = None) -> "Tensor":
    """Join tensors along an existing axis, or flattened if `axis` is None. `dim` is another name for `axis`."""
    tensors = _tensors("concat", arrays)
    if axis is None:
        tensors, axis = tuple([x.reshape(-1) for x in tensors]), 0
    return apply(CONCAT, tensors, (axis_of("concat", tensors[0], axis if dim is None else dim),))


def stack(arrays: "Sequence[Tensor]", axis: int = 0, *, dim: "int | None" = None) -> "Tensor":
    """Join tensors of one shape along a new axis. `dim` is another name for `axis`."""
    tensors = _tensors("stack", arrays)
    for x in tensors:
        if x.shape != tensors[0].shape:
            raise ValueError(f"stack: shapes {tensors[0].shape} and {x.shape} differ")
    axis = axis_in("stack", axis if dim is None else dim, tensors[0].ndim + 1)
    return concat([expand_dims(x, axis) for x in tensors], axis)
