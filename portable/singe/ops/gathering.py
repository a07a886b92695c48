"""Reading and writing at computed positions: the `gather` and `scatter` primitives."""

from ..core.arguments import axis_in, integer, tensor_of
from ..core.dispatch import Op, apply, planned
from ..core.dtypes import HALVES, INTEGER, float32, int64, uint64
from ..core.rules import joint, partials
from ..core.strides import broadcast, broadcasts_to, stretched
from ..core.tensor import Tensor
from .creation import iota, zeros, zeros_like
from .elementwise import minimum, where
from .maps import constant
from .reshaping import sliced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.dispatch import Call, Layouts, Tensors
    from ..core.dtypes import DType
    from ..core.layout import Layout
    from ..core.strides import Shape
    from .reshaping import Cuts

    # The op to blame; for each axis of the array, the axis of the selection that runs along it, or INDEXED;
    # the selection's axis at which the indices' own axes begin; whether negative indices count from the end.
    Pattern = tuple[str, Shape, int, bool]

INDEXED = -1
COMBINERS = ("set", "add", "multiply", "maximum", "minimum")


class Selection:
    """The elements of an array that some index tensors pick, as loops for a kernel.

    The element at position `p` of `shape` lies at `p · strides`, plus for each index tensor its value at
    `p · index_strides[i]` times `steps[i]`. That value must be below `extents[i]`.
    """

    def __init__(self, x: "Layout", indices: "Layouts", pattern: "Pattern") -> None:
        self.name, sources, leading, self.wraps = pattern
        block = broadcast(self.name, *[index.shape for index in indices])
        rank = max(leading + len(block), max(sources) + 1)
        after = rank - leading - len(block)
        own, strides = [1] * rank, [0] * rank
        for extent, stride, source in zip(x.shape, x.strides, sources):
            if source != INDEXED:
                own[source], strides[source] = extent, stride if extent != 1 else 0
        self.shape = broadcast(self.name, tuple(own), block + (1,) * after)
        self.strides = tuple(strides)
        self.index_strides = [stretched(i.shape, i.strides, rank - after) + (0,) * after for i in indices]
        self.axes = [axis for axis, source in enumerate(sources) if source == INDEXED]
        self.extents = [x.shape[axis] for axis in self.axes]
        self.steps = [x.strides[axis] for axis in self.axes]
        if 0 in self.extents and 0 not in block:
            raise IndexError(f"{self.name}: cannot index axis {self.axes[self.extents.index(0)]}, which is empty")

    def out_of_range(self, which: int, index: int) -> IndexError:
        return IndexError(
            f"{self.name}: index {index} is out of range for axis {self.axes[which]} of size {self.extents[which]}"
        )


def _infer_gather(layouts: "Layouts", pattern: "Pattern") -> "Layout":
    return layouts[0].result(Selection(layouts[0], layouts[1:], pattern).shape)


def _infer_scatter(layouts: "Layouts", pattern: "Pattern", combine: str) -> "Layout":
    x, values = layouts[:2]
    shape = Selection(x, layouts[2:], pattern).shape
    if not broadcasts_to(values.shape, shape):
        raise ValueError(f"{pattern[0]}: cannot broadcast values of shape {values.shape} to the selection's {shape}")
    if x.dtype.is_complex and combine in ("maximum", "minimum"):
        raise TypeError(f"{pattern[0]}: {x.dtype} numbers have no {combine}")
    return x.result()


def _gather_gradient(g: Tensor, call: "Call", indices: "Tensors") -> Tensor:
    x = call.inputs[0]
    return scatter_at(constant("gather", 0, x.dtype, x.device).expand(x.shape), g, indices, call.attrs[0], "add")


def _set_gradients(g: Tensor, indices: "Tensors", pattern: "Pattern") -> "Tensors":
    """Of several values written to one place, only the last counts."""
    picked = gather_at(g, indices, pattern)
    turns = iota(picked.size, g.device).reshape(picked.shape)
    last = gather_at(scatter_at(zeros_like(g, dtype=int64), turns, indices, pattern, "set"), indices, pattern)
    return scatter_at(g, zeros((), dtype=g.dtype, device=g.device), indices, pattern, "set"), where(
        last == turns, picked, 0
    )


def _product_gradients(g: Tensor, pattern: "Pattern", x: Tensor, values: Tensor, indices: "Tensors") -> "Tensors":
    """Each factor gets the product of the others, found without dividing by zero."""
    vanishes = values == 0
    safe = where(vanishes, 1, values)
    nonzero_part = gather_at(scatter_at(g * x, safe, indices, pattern, "multiply"), indices, pattern)
    zero_count = scatter_at(zeros_like(x, dtype=int64), vanishes.astype(int64), indices, pattern, "add")
    others_vanish = gather_at(zero_count, indices, pattern) > vanishes
    return scatter_at(g, values, indices, pattern, "multiply"), where(others_vanish, 0, nonzero_part / safe)


def _extreme_gradients(
    g: Tensor, pattern: "Pattern", x: Tensor, values: Tensor, y: Tensor, indices: "Tensors"
) -> "Tensors":
    """The winners share the gradient evenly."""
    kept, won = (x == y).astype(g.dtype), (values == gather_at(y, indices, pattern)).astype(g.dtype)
    share = g / scatter_at(kept, won, indices, pattern, "add")
    return share * kept, gather_at(share, indices, pattern) * won


_SCATTER_GRADIENTS = {
    "set": joint("call x2:", lambda g, call, indices: _set_gradients(g, indices, call.attrs[0])),
    "add": partials(("", lambda g: g), ("call x2:", lambda g, call, indices: gather_at(g, indices, call.attrs[0]))),
    "multiply": joint("call x0 x1 x2:", lambda g, call, *saved: _product_gradients(g, call.attrs[0], *saved)),
    "maximum": joint("call x0 x1 y0 x2:", lambda g, call, *saved: _extreme_gradients(g, call.attrs[0], *saved)),
}
_SCATTER_GRADIENTS["minimum"] = _SCATTER_GRADIENTS["maximum"]


def _scatter_dtypes(dtypes: "Sequence[DType]") -> "list[DType]":
    return [dtypes[0], dtypes[0]] + list(dtypes[2:])


# Inputs: the array, and then int64 indices.
GATHER = Op("gather", _infer_gather, family="gather", gradient=partials(("call x1:", _gather_gradient)))
# Inputs: the array, the values, and then int64 indices. Values meet their places in row-major order.
SCATTER = Op(
    "scatter",
    _infer_scatter,
    family="scatter",
    promote=_scatter_dtypes,
    gradient=lambda call, needed: _SCATTER_GRADIENTS[call.attrs[1]](call, needed),
)


def index_of(name: str, index: "Any") -> Tensor:
    """An integer tensor as int64, which is what kernels take."""
    if isinstance(index, Tensor) and index.layout.dtype is int64:
        return index
    dtype = tensor_of(name, index).layout.dtype
    if not dtype.kind & INTEGER:
        raise TypeError(f"{name}: indices must be integers, not {dtype}")
    return (minimum(index, 2**63 - 1) if dtype is uint64 else index).astype(int64)


def gather_at(x: Tensor, indices: "Tensors", pattern: "Pattern") -> Tensor:
    return apply(GATHER, (x,) + indices, (pattern,))


def scatter_at(x: Tensor, values: Tensor, indices: "Tensors", pattern: "Pattern", combine: str) -> Tensor:
    if x.layout.dtype in HALVES and combine in ("add", "multiply"):  # accumulate in float32, and round once
        return scatter_at(x.astype(float32), values, indices, pattern, combine).astype(x.dtype)
    return apply(SCATTER, (x, values) + indices, (pattern, combine))


def block_pattern(name: str, rank: int, axis: int, index_rank: int, wraps: bool = True) -> "Pattern":
    """One axis is replaced by the axes of one index tensor."""
    after = range(axis + index_rank, rank - 1 + index_rank)
    return name, tuple(range(axis)) + (INDEXED,) + tuple(after), axis, wraps


def along_pattern(
    name: str, x: "Tensor | Layout", indices: "Tensor | Layout", axis: int, wraps: bool = True
) -> "Pattern":
    """An index tensor of the same rank says where to look along one axis."""
    axis = axis_in(name, axis, x.ndim)
    if indices.ndim != x.ndim:
        raise ValueError(f"{name}: indices of shape {indices.shape} and shape {x.shape} differ in rank")
    return name, tuple([INDEXED if each == axis else each for each in range(x.ndim)]), 0, wraps


def nd_pattern(name: str, x: Tensor, indices: Tensor) -> "tuple[Tensors, Pattern]":
    """The last axis of an index tensor holds coordinates on the first axes of `x`."""
    indices, rank = index_of(name, indices), tensor_of(name, x).ndim
    if not indices.ndim or not 0 < indices.shape[-1] <= rank:
        raise ValueError(f"{name}: indices of shape {indices.shape} do not end in coordinates for shape {x.shape}")
    depth, block = indices.shape[-1], indices.ndim - 1
    return indices.unbind(-1), (name, (INDEXED,) * depth + tuple(range(block, block + rank - depth)), 0, True)


def analysed(analyse: "Callable[..., Any]", name: str, axis: int, x: Tensor, index: Tensor, src: "Any" = 0) -> "Any":
    """`analyse(GATHER, layouts, (name, axis))`, which is kept like a plan: it would cost more than a small kernel.

    A scatter's values have a third layout there, if they have axes.
    """
    if type(axis) is not int or not isinstance(x, Tensor):
        x, axis = tensor_of(name, x), integer(name, "an axis", axis)
    if isinstance(src, Tensor) and src.layout.shape:
        return planned(analyse, GATHER, (x.layout, index.layout, src.layout), (name, axis))
    return planned(analyse, GATHER, (x.layout, index.layout), (name, axis))


def crop_to(name: str, x: "Layout", shape: "Shape", skip: "int | None") -> "Cuts | None":
    """The corner of `x` that an index tensor of this shape covers, on every axis but `skip`. None if it is all."""
    kept = tuple([x.shape[axis] if axis == skip else extent for axis, extent in enumerate(shape)])
    for axis, extent in enumerate(kept):
        if extent > x.shape[axis]:
            raise ValueError(f"{name}: indices of shape {shape} exceed shape {x.shape} on axis {axis}")
    return None if kept == x.shape else tuple([(0, extent, 1) for extent in kept])


def _in_blocks(op: Op, layouts: "Layouts", attrs: "tuple[str, int]") -> "Pattern":
    (x, index), (name, axis) = layouts, attrs
    return block_pattern(name, x.ndim, axis_in(name, axis, x.ndim), index.ndim)


def _along(op: Op, layouts: "Layouts", attrs: "tuple[str, int]") -> "Pattern":
    return along_pattern(attrs[0], layouts[0], layouts[1], attrs[1])


def _along_a_corner(op: Op, layouts: "Layouts", attrs: "tuple[str, int]") -> "tuple[Pattern, Cuts | None]":
    (x, index), (name, axis) = layouts, attrs
    return along_pattern(name, x, index, axis, wraps=False), crop_to(name, x, index.shape, axis % x.ndim)


def vector_index(name: str, index: Tensor) -> Tensor:
    """Positions of slices, as an int64 vector."""
    index = index_of(name, index)
    rank = len(index.layout.shape)
    if rank > 1:
        raise ValueError(f"{name}: indices of shape {index.shape} have more than one axis")
    return index if rank else index.reshape(1)


def take(x: Tensor, indices: Tensor, axis: "int | None" = None) -> Tensor:
    """The slices at `indices` along an axis, or the elements of the flattened tensor."""
    if axis is None:
        x, axis = tensor_of("take", x).reshape(-1), 0
    indices = index_of("take", indices)
    return apply(GATHER, (x, indices), (analysed(_in_blocks, "take", axis, x, indices),))


def take_along_axis(x: Tensor, indices: Tensor, axis: int = -1) -> Tensor:
    """For each line along `axis`, the elements at that line's indices. The other axes broadcast."""
    indices = index_of("take_along_axis", indices)
    return apply(GATHER, (x, indices), (analysed(_along, "take_along_axis", axis, x, indices),))


def gather(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """PyTorch's `gather`: like `take_along_axis`, but the result has the shape of `index`."""
    index = index_of("gather", index)
    pattern, cuts = analysed(_along_a_corner, "gather", axis, x, index)
    return apply(GATHER, (sliced(x, cuts) if cuts else x, index), (pattern,))


def index_select(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """PyTorch's spelling of `take`."""
    index = vector_index("index_select", index)
    return apply(GATHER, (x, index), (analysed(_in_blocks, "index_select", axis, x, index),))


def gather_nd(x: Tensor, indices: Tensor) -> Tensor:
    """The elements or slices of `x` at the coordinates that lie along the last axis of `indices`."""
    return gather_at(x, *nd_pattern("gather_nd", x, indices))
