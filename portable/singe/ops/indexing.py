"""`x[key]` and `x[key] = value`, with NumPy's rules."""

from ..core.arguments import scalar_of
from ..core.cache import remember
from ..core.compat import load
from ..core.dtypes import BOOL, DEFAULTS, INTEGER, int64
from ..core.mutation import write
from ..core.storage import interceptors
from ..core.tensor import Tensor, view_of
from .reshaping import known_views, sliced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dispatch import Tensors
    from ..core.layout import Layout
    from .gathering import Pattern


_PLAIN = {int, type(None)}
_BASIC = _PLAIN | {slice, type(Ellipsis)}


_rows: "dict[Layout, tuple[int, int, Layout]]" = {}


def _rows_of(layout: "Layout") -> "tuple[int, int, Layout]":
    """How many rows can be reached by arithmetic alone, the bytes from one to the next, and their layout."""
    if interceptors or layout.mode or not (layout.shape and layout.size):
        return 0, 0, layout
    row = layout.restrided(layout.shape[1:], layout.strides[1:])
    return remember(_rows, layout, (layout.shape[0], layout.strides[0] * layout.dtype.itemsize, row))


def getitem(x: Tensor, key: "Any") -> Tensor:
    # Leading integers only move the offset. Any further integers, slices, None and ... are looked up, by their types
    # too, since 1 == 1.0 == True.
    layout, shift = x.layout, 0
    rest: "Any" = ()
    for term in key if type(key) is tuple else (key,):
        if type(term) is int:
            if not rest:
                count, step, row = _rows.get(layout) or _rows_of(layout)
                if -count <= term < count:
                    layout, shift = row, shift + term % count * step
                    continue
        elif type(term) is slice:
            term = start, stop, step = term.start, term.stop, term.step
            if type(start) not in _PLAIN or type(stop) not in _PLAIN or type(step) not in _PLAIN:
                break
        elif term is not None and term is not Ellipsis:
            break
        rest += (term,)
    else:
        if not (rest or layout.mode):
            return view_of(x, layout, shift)
        known = known_views.get((layout, rest))
        if known:
            return view_of(x, known[0], shift + known[1])
        view = _locate(x, key)[0]
        if not x.layout.mode and (view.layout.size or layout is x.layout):  # an empty view stays at the offset of `x`
            remember(known_views, (layout, rest), (view.layout, view.offset - x.offset - shift))
        return view
    if _is_mask_of(x, key) and x.ndim:
        return load("ops.searching").compress(x, key)  # type: ignore[no-any-return]
    view, indices, pattern = _locate(x, key)
    return load("ops.gathering").gather_at(view, indices, pattern) if pattern else view


def _is_mask_of(x: Tensor, key: "Any") -> bool:
    if not isinstance(key, Tensor) or key.layout.dtype.kind != BOOL:
        return False
    return key.shape == x.shape and key.device is x.device


def setitem(x: Tensor, key: "Any", value: "Any") -> None:
    try:
        _assign(x, key, value)
    except (TypeError, ValueError) as error:
        blamed, _, cause = str(error).partition(": ")
        if blamed not in ("astype", "cast", "copy", "scatter", "where"):  # the ops that an assignment is made of
            raise
        refusal = type(error)("assignment: " + cause)
    else:
        return
    raise refusal


def _assign(x: Tensor, key: "Any", value: "Any") -> None:
    is_basic = _BASIC.issuperset(map(type, key)) if type(key) is tuple else type(key) in _BASIC
    if is_basic:
        x = getitem(x, key)
        if x.layout.size == 1 and load("ops.values").try_to_store(x, value):
            return
    if value.__class__ in DEFAULTS:
        value = load("ops.maps").constant("asarray", value, x.layout.dtype, x.layout.device)
    elif not isinstance(value, Tensor):
        value = load("ops.creation").asarray(value, dtype=x.dtype, device=x.device)
    elif value.layout.device is not x.layout.device:
        value = value.to(x)
    while value.layout.shape[:1] == (1,):
        value = sliced(value, (0,))
    if not (is_basic or value.ndim) and _is_mask_of(x, key):
        write(x, load("ops.elementwise").WHERE, (key, value.astype(x.dtype, copy=False), x))
        return
    view, indices, pattern = (x, (), None) if is_basic else _locate(x, key)
    if pattern:
        write(view, load("ops.gathering").SCATTER, (view, value) + indices, (pattern, "set"))
    else:
        view.copy_(value)


def _term(x: Tensor, term: "Any") -> "Any":
    """A part of a key as None, Ellipsis, a slice, an int or a tensor."""
    if term.__class__ is int or term is None or term is Ellipsis or isinstance(term, slice):
        return term
    if not isinstance(term, (Tensor, list, tuple, range, bool)) and not getattr(term, "ndim", 0):
        number = scalar_of(term)
        if type(number) not in (int, bool):
            raise IndexError(f"index: cannot index with {term!r}; use integers, slices, None, ... or tensors")
        return _term(x, number)
    index = load("ops.creation").asarray(term, device=x.device)
    if not index.size and isinstance(term, (list, tuple, range)):
        return index.astype(int64)
    if not index.dtype.kind & (BOOL | INTEGER):
        raise IndexError(f"index: an index tensor must hold integers or booleans, not {index.dtype}")
    return index


def _axes_taken(term: "Any") -> int:
    if isinstance(term, Tensor):
        return term.ndim if term.dtype.kind == BOOL else 1
    return 0 if term is None or term is Ellipsis else 1


def _cut(term: slice, extent: int) -> "tuple[int, int, int]":
    try:
        start, stop, step = load("graph.symbols").indices(term, extent) if interceptors else term.indices(extent)
    except TypeError:
        raise TypeError(f"index: a slice takes integers or None, not {term}")
    except ValueError:
        raise ValueError("index: a slice's step cannot be zero")
    return start, max(0, -((start - stop) // step)), step


def _locate(x: Tensor, key: "Any") -> "tuple[Tensor, Tensors, Pattern | None]":
    """The view that a key's basic terms select, and how its tensors then index that view."""
    shape = x.layout.shape
    if isinstance(key, Tensor) and key.layout.dtype is int64 and shape and key.layout.device is x.layout.device:
        return x, (key,), load("ops.gathering").block_pattern("index", len(shape), 0, len(key.layout.shape))
    terms = [_term(x, term) for term in key] if isinstance(key, tuple) else [_term(x, key)]
    spare = len(shape) - sum(map(_axes_taken, terms))
    if spare < 0:
        raise IndexError(f"index: too many indices ({len(shape) - spare}) for shape {shape}")
    if len([term for term in terms if term is Ellipsis]) > 1:
        raise IndexError("index: a key can have only one ellipsis")

    cuts: "list[Any]" = []
    indexed: "list[tuple[int, Tensor]]" = []  # an axis of the view, and its indices
    axis = dropped = 0
    for term in terms:
        if term.__class__ is int:
            if not -shape[axis] <= term < shape[axis]:
                raise IndexError(f"index: index {term} is out of range for axis {axis} of size {shape[axis]}")
            cuts.append(term % shape[axis])
            dropped += 1
        elif isinstance(term, slice):
            cuts.append(_cut(term, shape[axis]))
        elif term is None:
            cuts.append(None)
        elif term is Ellipsis:
            cuts += [(0, extent, 1) for extent in shape[axis : axis + spare]]
            axis += spare
        else:
            covered = shape[axis : axis + _axes_taken(term)]
            indexed += enumerate(_indices(term, covered, axis), len(cuts) - dropped)
            cuts += [(0, extent, 1) for extent in covered] or [None]
        axis += _axes_taken(term)
    view = sliced(x, tuple(cuts))
    if not indexed:
        return view, (), None
    return view, tuple([index for _, index in indexed]), _pattern(terms, indexed, view.ndim)


def _indices(term: Tensor, covered: "tuple[int, ...]", axis: int) -> "Any":
    if term.dtype.kind != BOOL:
        return [load("ops.gathering").index_of("index", term)]
    if any(size not in (0, extent) for size, extent in zip(term.shape, covered)):
        raise IndexError(f"index: a mask of shape {term.shape} does not match sizes {covered} from axis {axis}")
    return (term if term.ndim else term.reshape(1)).nonzero()


def _pattern(terms: "list[Any]", indexed: "list[tuple[int, Tensor]]", rank: int) -> "Pattern":
    """The indices' axes take the place of the axes they index, or go first if other terms come between."""
    places = [place for place, term in enumerate(terms) if term.__class__ is int or isinstance(term, Tensor)]
    axes = [axis for axis, _ in indexed]
    leading = axes[0] if places[-1] - places[0] < len(places) else 0
    block = max([index.ndim for _, index in indexed])
    sources = [load("ops.gathering").INDEXED] * rank
    for position, axis in enumerate([axis for axis in range(rank) if axis not in axes]):
        sources[axis] = position if position < leading else position + block
    return "index", tuple(sources), leading, True
