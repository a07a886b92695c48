"""Rules that remove work: constants, common code, needless copies."""

from ..core.cache import remember
from ..core.compat import load, optional
from ..core.dtypes import FLOAT
from ..core.interception import intercepted
from ..core.tensor import Tensor
from .ir import Node, alike, is_constant, same
from .programs import results_of
from .rewriting import view_through
from .symbols import as_key, is_symbolic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dispatch import Tensors
    from .rewriting import Rewriter, Rules

# A result past this size is not folded if it is many times its inputs: reading it would cost more than making it.
_SMALL_BYTES, _GROWTH = 1 << 20, 16


class _Folded:
    def __init__(self, inputs: "Tensors", results: "Tensors") -> None:
        self.inputs, self.results = inputs, results


# Graphs keep their entries alive, so those for several shapes share one set of folded and packed weights.
_folded: "dict[Any, _Folded]" = optional("weakref", "WeakValueDictionary", dict)()


def _identity(node: Node) -> "Any":
    inputs = tuple([(x.storage, x.storage.version, x.layout, x.offset) for x in node.inputs])
    return node.op, node.attrs, inputs, tuple([x.layout for x in node.outputs])


def number(x: Tensor) -> "Any":
    """The value of a constant with one element, or None."""
    if not is_constant(x) or x.size != 1 or is_symbolic(x):
        return None
    with intercepted(None):
        return x.item()


def fold(graph: "Rewriter", node: Node) -> "Tensors | None":
    if node.writes or not all(map(is_constant, node.inputs)) or not all(map(graph.is_private, node.outputs)):
        return None
    if graph.graph.is_generic and is_symbolic((node.inputs, node.attrs, node.outputs)):
        return None
    read = sum([x.layout.high - x.layout.low for x in node.inputs])
    if sum([x.nbytes for x in node.outputs]) > max(_SMALL_BYTES, _GROWTH * read):
        return None
    key = _identity(node)
    folded = _folded.get(key)
    if folded is None:
        with intercepted(None):
            folded = remember(_folded, key, _Folded(node.inputs, results_of(node, node.inputs)))
    graph.graph.kept.append(folded)
    return folded.results


def _reuse(graph: "Rewriter", node: Node) -> "Tensors | None":
    if node.writes or not all(map(graph.is_private, node.outputs)):
        return None
    key = as_key(_identity(node)) if graph.graph.is_generic else _identity(node)
    twin = graph.known.get(key)
    if (
        twin
        and twin is not node
        and all(graph.source(x) is twin and x.storage not in graph.mutated for x in twin.outputs)
    ):
        return twin.outputs
    graph.known[key] = node
    return None


def _keeps_its_layouts(reader: Node, old: Tensor, new: Tensor) -> bool:
    """Otherwise the copy would only move from before the reader to after it."""
    if reader.op.elementwise:
        return True
    views = [view_through(x, old, new) if x.storage is old.storage else x for x in reader.inputs]
    if reader.writes or any(x is None for x in views):
        return False
    inferred = reader.op.infer(tuple([x.layout for x in views if x is not None]), *reader.attrs)
    return all(map(alike, inferred if isinstance(inferred, tuple) else (inferred,), [x.layout for x in reader.outputs]))


def _skip_copy(graph: "Rewriter", node: Node) -> "Tensor | None":
    (x,), (copy,) = node.inputs, node.outputs
    if node.writes or x.dtype is not copy.dtype:
        return None
    x, readers = x.expand(copy.shape), list(graph.readers.get(copy.storage, ()))
    is_idle = alike(x.layout, copy.layout) or (len(readers) == 1 and _keeps_its_layouts(readers[0], copy, x))
    return x if is_idle and graph.can_replace(copy, x) else None


def _make_in_place(graph: "Rewriter", node: Node) -> "list[Node] | None":
    """A result that exists only to be copied is made in the copy's buffer."""
    (x,), (copy,) = node.inputs, node.outputs
    source = None if node.writes else graph.sole_source(x)
    if source is None or not same(x, source.outputs[0]) or not alike(x.layout, copy.layout):
        return None
    return [Node(source.op, source.inputs, source.attrs, (copy,))]


def _drop_unit(graph: "Rewriter", node: Node) -> "Tensor | None":
    for position in (1, 0) if node.op.name == "multiply" else (1,):
        if not node.writes and number(node.inputs[position]) == 1 and node.outputs[0].dtype.kind == FLOAT:
            return node.inputs[1 - position].expand(node.outputs[0].shape)
    return None


def _small_power(graph: "Rewriter", node: Node) -> "Tensor | None":
    x = node.inputs[0]
    exponent = 2 if node.op.name == "square" else number(node.inputs[1])
    if node.writes or x.shape != node.outputs[0].shape or x.dtype.kind != FLOAT:
        return None
    return x * x if exponent == 2 else x * x * x if exponent == 3 and x.dtype.itemsize >= 4 else None


def _as_mean(graph: "Rewriter", node: Node) -> "Tensor | None":
    total, count = node.inputs
    source = None if node.writes else graph.sole_source(total)
    if source is None or source.op.name != "sum" or not same(total, source.outputs[0]) or total.dtype.itemsize < 4:
        return None
    x = source.inputs[0]
    if not total.size or number(count) != x.size // total.size or total.shape != node.outputs[0].shape:
        return None
    return load("ops.statistics").mean(x, *source.attrs) if x.dtype is total.dtype else None


SHARING: "Rules" = [("*", fold), ("*", _reuse)]
RULES: "Rules" = [
    *SHARING,
    ("cast", _skip_copy),
    ("cast", _make_in_place),
    ("multiply divide", _drop_unit),
    ("pow square", _small_power),
    ("divide", _as_mean),
]
