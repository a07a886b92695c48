"""The views that nearly every op is built from. They load without the rest of `views`, to fit a small heap."""

from ..core.arguments import axes_in, axes_of, axis_in, axis_of, dtype_of, integer, integers, spread, tensor_of
from ..core.cache import remember
from ..core.compat import load, product
from ..core.dispatch import View, apply
from ..core.dtypes import BOOL, DType
from ..core.layout import layout_of
from ..core.rules import partials
from ..core.storage import interceptors
from ..core.strides import picked, replaced, reshaped, without
from ..core.tensor import Tensor, view_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Union

    from ..core.arguments import Ints
    from ..core.dispatch import Call, Layouts
    from ..core.layout import Layout
    from ..core.strides import Shape

    Viewed = tuple[Layout, int]
    # For each axis a position or (start, count, step), with None wherever an axis is added.
    Cuts = tuple[Union[int, tuple[int, int, int], None], ...]


# A layout and a shift. Positions vary too much to share the plan cache, which they would keep emptying.
known_views: "dict[tuple[Any, ...], Viewed]" = {}


class _NeedsCopy(ValueError):
    pass


def _infer_reshape(layouts: "Layouts", shape: "Shape") -> "Viewed":
    (x,) = layouts
    known = product([extent for extent in shape if extent != -1])
    if shape.count(-1) > 1 or any(extent < -1 for extent in shape):
        raise ValueError(f"reshape: shape {shape} may have one size of -1 and no other negative size")
    filled = tuple([x.size // known if extent == -1 and known else extent for extent in shape])
    if product(filled) != x.size or -1 in filled:
        raise ValueError(f"reshape: cannot arrange the {x.size} elements of shape {x.shape} as {shape}")
    strides = reshaped(x.shape, x.strides, filled)
    if strides is None:
        raise _NeedsCopy
    return x.restrided(filled, strides), 0


def _infer_permute(layouts: "Layouts", axes: "Shape") -> "Viewed":
    (x,) = layouts
    order = axes_in("permute_dims", axes, x.ndim)
    if len(order) != x.ndim:
        raise ValueError(f"permute_dims: axes {axes} do not name all the axes of shape {x.shape}")
    return x.restrided(picked(x.shape, order), picked(x.strides, order)), 0


def _infer_swap(layouts: "Layouts", first: int, second: int) -> "Viewed":
    order = list(range(layouts[0].ndim))
    first, second = axis_in("swapaxes", first, len(order)), axis_in("swapaxes", second, len(order))
    order[first], order[second] = second, first
    return _infer_permute(layouts, tuple(order))


def _infer_slice(layouts: "Layouts", cuts: "Cuts") -> "Viewed":
    (x,) = layouts
    shape, strides = [], []
    axis = first = 0
    for cut in cuts:
        if cut is None:
            shape.append(1)
            strides.append(0)
            continue
        stride = x.strides[axis]
        axis += 1
        if isinstance(cut, tuple):
            first += cut[0] * stride
            shape.append(cut[1])
            strides.append(cut[2] * stride if cut[1] > 1 else stride)
        else:
            first += cut * stride
    layout = x.restrided(tuple(shape) + x.shape[axis:], tuple(strides) + x.strides[axis:])
    return layout, first * x.dtype.itemsize if layout.size else 0


def _infer_unfold(layouts: "Layouts", axis: int, size: int, step: int) -> "Viewed":
    (x,) = layouts
    axis = axis_in("unfold", axis, x.ndim)
    if step < 1 or not 0 <= size <= x.shape[axis]:
        raise ValueError(f"unfold: cannot take windows of size {size} and step {step} from {x.shape[axis]} elements")
    count = (x.shape[axis] - size) // step + 1
    strides = replaced(x.strides, axis, x.strides[axis] * (step if count > 1 else 1)) + (x.strides[axis],)
    return x.restrided(replaced(x.shape, axis, count) + (size,), strides), 0


def _infer_bitcast(layouts: "Layouts", dtype: "DType") -> "Viewed":
    (x,) = layouts
    if dtype.itemsize != x.dtype.itemsize or BOOL in (dtype.kind, x.dtype.kind):
        raise TypeError(f"bitcast: {x.dtype} and {dtype} are not numbers of the same width")
    return layout_of(x.shape, x.strides, dtype, x.device), 0


def scatter_back(g: Tensor, call: "Call") -> Tensor:
    """The gradient of a view that shows each element at most once: zeros, with `g` in the view's place."""
    x = call.inputs[0]
    total: Tensor = load("ops.creation").zeros(x.shape, dtype=x.dtype, device=x.device)
    apply(call.op, (total,), call.attrs).copy_(g)
    return total


def _fold_back(g: Tensor, call: "Call") -> Tensor:
    """The gradient of `unfold`, whose windows may overlap."""
    x, (axis, size, step) = call.inputs[0], call.attrs
    axis %= x.ndim
    total: Tensor = load("ops.creation").zeros(x.shape, dtype=x.dtype, device=x.device)
    for first in range(0, size, step):  # this much of each window is clear of the next one
        width = min(step, size - first)
        windows = unfold(narrow(total, axis, first, x.shape[axis] - first), axis, width, step)
        narrow(windows, axis, 0, g.shape[axis]).add_(narrow(g, -1, first, width))
    return total


def _unpermute(g: Tensor, call: "Call") -> Tensor:
    order = axes_in("permute_dims", call.attrs[0], g.ndim)
    return permute_dims(g, [order.index(axis) for axis in range(g.ndim)])


RESHAPE = View("reshape", _infer_reshape, gradient=partials(("call", lambda g, call: reshape(g, call.inputs[0].shape))))
PERMUTE = View("permute_dims", _infer_permute, gradient=partials(("call", _unpermute)))
SWAP = View("swapaxes", _infer_swap, gradient=partials(("call", lambda g, call: swapaxes(g, *call.attrs))))
SLICE = View("slice", _infer_slice, gradient=partials(("call", scatter_back)))
UNFOLD = View("unfold", _infer_unfold, gradient=partials(("call", _fold_back)))
BITCAST = View("bitcast", _infer_bitcast)


def sliced(x: Tensor, cuts: "Cuts") -> Tensor:
    """The view that checked `cuts` select. Positions vary too much to be worth a plan each."""
    if x.layout.mode:
        return apply(SLICE, (x,), (cuts,))
    return view_of(x, *_infer_slice((x.layout,), cuts))


def recalled(make: "Callable[..., Tensor]", x: Tensor, *numbers: "Any") -> Tensor:
    """`make(x, *numbers)`. If that is a view and the numbers are plain integers, it is worked out only once."""
    for number in numbers:
        if type(number) is not int and number is not None:
            return make(x, *numbers)
    if interceptors or not isinstance(x, Tensor) or x.layout.mode:
        return make(x, *numbers)
    key = (make, x.layout, numbers)
    known = known_views.get(key)
    if known:
        return view_of(x, known[0], known[1])
    view = make(x, *numbers)
    if view.storage is x.storage and not view.layout.mode:
        remember(known_views, key, (view.layout, view.offset - x.offset))
    return view


def sliced_along(x: Tensor, axis: int, cut: "int | tuple[int, int, int]") -> Tensor:
    return sliced(x, tuple([(0, extent, 1) for extent in x.shape[:axis]]) + (cut,))


def reshape(x: Tensor, shape: "Ints", *, copy: "bool | None" = None) -> Tensor:
    """The same elements in another shape, in which one size may be -1. A view where strides allow."""
    attrs = (integers("reshape", "a size", shape),)
    if not copy:
        try:
            return apply(RESHAPE, (x,), attrs)
        except _NeedsCopy:
            if copy is not None:
                given = f"shape {x.shape} with strides {x.layout.strides}"
                raise ValueError(f"reshape: {given} cannot become {attrs[0]} without a copy")
    return apply(RESHAPE, (load("ops.casting").dense_copy(tensor_of("reshape", x)),), attrs)


def reshape_method(x: Tensor, *sizes: "Any", shape: "Ints" = ()) -> Tensor:
    """`reshape`, with the shape as a tuple or spelled out."""
    return reshape(x, spread(sizes) if sizes else shape)


def view_method(x: Tensor, *shape: "Any") -> Tensor:
    """`reshape`, or `bitcast` if given a dtype."""
    wanted = spread(shape)
    return bitcast(x, wanted) if isinstance(wanted, DType) else reshape(x, wanted)


def flatten(x: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`, both included."""
    return recalled(_flatten, x, start_dim, end_dim)


def _flatten(x: Tensor, start_dim: int, end_dim: int) -> Tensor:
    shape = tensor_of("flatten", x).shape or (1,)
    first, last = axis_in("flatten", start_dim, len(shape)), axis_in("flatten", end_dim, len(shape))
    if first > last:
        raise ValueError(f"flatten: axis {start_dim} comes after axis {end_dim}")
    return reshape(x, shape[:first] + (product(shape[first : last + 1]),) + shape[last + 1 :])


def expand_dims(x: Tensor, axis: "Ints" = 0) -> Tensor:
    """Add an axis of size 1 at each of the given positions of the result."""
    return recalled(_expand_dims, x, axis)


def _expand_dims(x: Tensor, axis: "Ints") -> Tensor:
    shape = list(tensor_of("expand_dims", x).shape)
    added = integers("expand_dims", "an axis", axis)
    for position in sorted(axes_in("expand_dims", added, len(shape) + len(added))):
        shape.insert(position, 1)
    return apply(RESHAPE, (x,), (tuple(shape),))


def permute_dims(x: Tensor, axes: "Ints") -> Tensor:
    """The axes in another order."""
    return apply(PERMUTE, (x,), (integers("permute_dims", "an axis", axes),))


def swapaxes(x: Tensor, axis1: int, axis2: int) -> Tensor:
    """Exchange two axes."""
    return apply(SWAP, (x,), integers("swapaxes", "an axis", (axis1, axis2)))


def transpose_method(x: Tensor, dim0: int, dim1: int) -> Tensor:
    """`swapaxes`, with PyTorch's names."""
    return swapaxes(x, dim0, dim1)


def matrix_transpose(x: Tensor) -> Tensor:
    """Exchange the last two axes."""
    return apply(SWAP, (matrices_of("matrix_transpose", x),), (-2, -1))


def matrices_of(name: str, x: Tensor) -> Tensor:
    if len(tensor_of(name, x).layout.shape) < 2:
        raise ValueError(f"{name}: expected at least two axes, but the shape is {x.shape}")
    return x


def moveaxis(x: Tensor, source: "Ints", destination: "Ints") -> Tensor:
    """Move axes to new positions. The others keep their order."""
    return recalled(_moveaxis, x, source, destination)


def _moveaxis(x: Tensor, source: "Ints", destination: "Ints") -> Tensor:
    sources, destinations = axes_of("moveaxis", x, source), axes_of("moveaxis", x, destination)
    if len(sources) != len(destinations):
        raise ValueError(f"moveaxis: source {source} and destination {destination} differ in length")
    order = list(without(range(x.ndim), sources))
    for position, axis in sorted(zip(destinations, sources)):
        order.insert(position, axis)
    return permute_dims(x, order)


def narrow(x: Tensor, axis: int, start: int, length: int) -> Tensor:
    """`length` elements along one axis, from `start` on."""
    return recalled(_narrow, x, axis, start, length)


def _narrow(x: Tensor, axis: int, start: int, length: int) -> Tensor:
    axis = axis_of("narrow", x, axis)
    extent, first, count = (x.shape[axis], integer("narrow", "start", start), integer("narrow", "length", length))
    first += extent if first < 0 else 0
    if first < 0 or count < 0 or first + count > extent:
        raise IndexError(f"narrow: {length} elements from {start} are out of range for axis {axis} of size {extent}")
    return sliced_along(x, axis, (first, count, 1))


def unfold(x: Tensor, axis: int, size: int, step: int = 1) -> Tensor:
    """Windows of `size` elements, `step` apart. `axis` counts the windows, and a new last axis runs along each."""
    return apply(UNFOLD, (x,), integers("unfold", "each of axis, size and step", (axis, size, step)))


def bitcast(x: Tensor, dtype: "DType") -> Tensor:
    """The same bits, read as another dtype of the same width."""
    return apply(BITCAST, (x,), (dtype_of("bitcast", dtype),))
