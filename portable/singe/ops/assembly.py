"""Tensors put together from others."""

from ..core.arguments import axis_in, axis_of, integers, shape_of, spread, tensor_of
from ..core.compat import load
from ..core.dispatch import Op, allocate, apply
from ..core.rules import joint, partials
from ..core.strides import replaced
from ..core.tensor import Tensor
from .casting import dense_copy
from .maps import common
from .reshaping import RESHAPE
from .views import broadcast_to, narrow, reshape, split

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ..core.arguments import Ints
    from ..core.dispatch import Call, Layouts, Tensors
    from ..core.layout import Layout
    from ..core.strides import Shape

    Moves = tuple[tuple[int, int], ...]  # different axes, each with its shift

_BLOCKS_FROM = 1 << 18  # elements, from which 4 or 8 copies of blocks roll them sooner than a pass for each axis
_MANY = 16  # tensors to stack, past which a view of each costs more than the copying


def _infer_concat(layouts: "Layouts", axis: int) -> "Layout":
    first = layouts[0]
    for x in layouts:
        if x.ndim != first.ndim or replaced(x.shape, axis, 0) != replaced(first.shape, axis, 0):
            raise ValueError(f"concat: shapes {first.shape} and {x.shape} differ outside axis {axis}")
    return first.result(replaced(first.shape, axis, sum([x.shape[axis] for x in layouts])))


def _concat(inputs: "Tensors", axis: int) -> Tensor:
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
    tensors = tuple(arrays)
    if not tensors:
        raise ValueError(f"{name}: there are no tensors to join")
    return tensors


def concat(arrays: "Sequence[Tensor]", axis: "int | None" = 0, *, dim: "int | None" = None) -> Tensor:
    """Join tensors along an existing axis, or flattened if `axis` is None. `dim` is another name for `axis`."""
    tensors = _tensors("concat", arrays)
    if axis is None:
        tensors, axis = tuple([tensor_of("concat", x).reshape(-1) for x in tensors]), 0
    return apply(CONCAT, tensors, (axis_of("concat", tensors[0], axis if dim is None else dim),))


def stack(arrays: "Sequence[Tensor]", axis: int = 0, *, dim: "int | None" = None) -> Tensor:
    """Join tensors of one shape along a new axis. `dim` is another name for `axis`."""
    tensors = _tensors("stack", arrays)
    shape = tensor_of("stack", tensors[0]).shape
    for x in tensors:
        if not isinstance(x, Tensor) or x.layout.shape != shape:
            raise ValueError(f"stack: shapes {shape} and {tensor_of('stack', x).shape} differ")
    axis = axis_in("stack", axis if dim is None else dim, len(shape) + 1)
    if len(tensors) > _MANY and shape and axis == len(shape):  # one transposition, in place of many strided copies
        return stack(tensors).movedim(0, -1).contiguous()
    if len(tensors) > _MANY and shape:  # which spares a view of each
        return concat(tensors, axis).reshape(shape[:axis] + (len(tensors),) + shape[axis:])
    widened = (shape[:axis] + (1,) + shape[axis:],)
    return concat([apply(RESHAPE, (x,), widened) for x in tensors], axis)


def _swapped(x: Tensor, axis: int, shift: int) -> "Tensors":
    """The end that a shift brings round to the front, and then the rest."""
    extent = x.shape[axis]
    cut = -shift % extent
    return narrow(x, axis, cut, extent - cut), narrow(x, axis, 0, cut)


def _roll(inputs: "Tensors", moves: "Moves") -> Tensor:
    """Each axis cuts every block in two, and each block is then copied to its place."""
    whole = allocate(inputs[0].layout.result())
    blocks = [(whole, inputs[0])]
    for axis, shift in moves:
        sizes = [piece.shape[axis] for piece in _swapped(whole, axis, shift)]
        blocks = [pair for to, x in blocks for pair in zip(split(to, sizes, axis), _swapped(x, axis, shift))]
    for to, x in blocks:
        to.copy_(x)
    return whole


def _roll_gradient(g: Tensor, call: "Call") -> Tensor:
    return apply(ROLL, (g,), (tuple([(axis, -shift) for axis, shift in call.attrs[0]]),))


ROLL = Op(
    "roll", lambda layouts, moves: layouts[0].result(), decompose=_roll, gradient=partials(("call", _roll_gradient))
)


def roll(x: Tensor, shift: "Ints", axis: "Ints | None" = None) -> Tensor:
    """Shift the elements along axes, or in row-major order. Those that leave at one end return at the other."""
    shifts = integers("roll", "a shift", shift)
    if axis is None:
        return roll(tensor_of("roll", x).reshape(-1), sum(shifts), 0).reshape(x.shape)
    axes = [axis_of("roll", x, each) for each in integers("roll", "an axis", axis)]
    if len(shifts) not in (1, len(axes)):
        raise ValueError(f"roll: shift {shift} and axis {axis} differ in length")
    totals = [0] * tensor_of("roll", x).ndim
    for each, count in zip(axes, shifts * len(axes)):
        totals[each] = (totals[each] + count) % (x.shape[each] or 1)
    moves = tuple([move for move in enumerate(totals) if move[1]])
    if len(moves) in (2, 3) and x.size >= _BLOCKS_FROM:
        return apply(ROLL, (x,), (moves,))
    for each, count in moves:
        x = concat(_swapped(x, each, count), each)
    return x if moves else dense_copy(x)


def _duplicated(x: Tensor, blocks: "Shape", elements: "Shape") -> Tensor:
    """Along each axis, the whole repeated as often as `blocks` says and each element as often as `elements` does."""
    own: "list[int]" = []
    grown: "list[int]" = []
    for before, extent, after in zip(blocks, x.shape, elements):
        for size, count in ((1, before), (extent, extent), (1, after)):
            if count != 1:
                own.append(size)
                grown.append(count)
    shape = [before * extent * after for before, extent, after in zip(blocks, x.shape, elements)]
    return reshape(broadcast_to(reshape(x, own), grown), shape, copy=True)


def tile(x: Tensor, repetitions: "Ints") -> Tensor:
    """Copies of `x` side by side. The counts and the axes are matched from the end."""
    counts = shape_of("tile", repetitions)
    rank = max(len(counts), tensor_of("tile", x).ndim)
    x = reshape(x, (1,) * (rank - x.ndim) + x.shape)
    return _duplicated(x, (1,) * (rank - len(counts)) + counts, (1,) * rank)


def tile_method(x: Tensor, *repetitions: "Any") -> Tensor:
    """`tile`, with the counts as a tuple or spelled out."""
    return tile(x, spread(repetitions))


def repeat(x: Tensor, repeats: "int | Sequence[int] | Tensor", axis: "int | None" = None) -> Tensor:
    """Each slice along an axis, or each element, several times in a row. There is one count, or one for each."""
    if axis is None:
        x, axis = tensor_of("repeat", x).reshape(-1), 0
    axis, ones = axis_of("repeat", x, axis), (1,) * x.ndim
    if isinstance(repeats, Tensor) and repeats.shape in ((), (1,)):
        repeats = repeats.item()
    if not isinstance(repeats, Tensor):
        counts = shape_of("repeat", repeats)
        if len(counts) == 1:
            return _duplicated(x, ones, replaced(ones, axis, counts[0]))
        repeats = load("ops.creation").asarray(counts, dtype=int, device=x.device)
    assert isinstance(repeats, Tensor)
    if repeats.shape != (x.shape[axis],):
        raise ValueError(f"repeat: counts of shape {repeats.shape} do not fit axis {axis} of shape {x.shape}")
    repeated: Tensor = load("ops.gathering").take(x, load("ops.searching").run_numbers("repeat", repeats), axis)
    return repeated
