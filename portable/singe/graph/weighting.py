"""Rules that move work into weights: batch norms, scales and biases, and products that share an input."""

from ..core.dispatch import apply
from ..core.dtypes import FLOAT
from ..nn.functional.dense import linear
from ..ops.assembly import concat
from .ir import is_constant, same, steps, through
from .rewriting import view_through
from .simplifying import number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.tensor import Tensor
    from .ir import Node
    from .rewriting import Rewriter, Rules

# The axis of the result along which each has a weight and a bias.
_CHANNELS = {"conv": 1, "linear": -1, "layer_norm": -1, "rms_norm": -1}


def _as_linear(graph: "Rewriter", node: "Node") -> "Tensor | None":
    x, weight = node.inputs
    return linear(x, weight.mT) if weight.ndim == 2 and is_constant(weight) and x.dtype.kind == FLOAT else None


def _open_batch_norm(graph: "Rewriter", node: "Node") -> "Tensor | None":
    x, weight, bias, mean, variance = node.inputs
    if not all(map(is_constant, node.inputs[1:])) or node.op.decompose is None:
        return None
    source = graph.sole_source(x)
    if source is None or source.op.name != "conv" or not is_constant(source.inputs[1]) or not _is_precise(node):
        return node.op.decompose(node.inputs, *node.attrs)  # type: ignore[no-any-return]  # so that it fuses
    scale, shape = weight * (variance + node.attrs[0]).rsqrt(), (-1,) + (1,) * (x.ndim - 2)
    folded: "Tensor" = x * scale.reshape(shape) + (bias - mean * scale).reshape(shape)
    return folded


def _is_precise(node: "Node") -> bool:
    """Half floats would round a folded weight too coarsely."""
    dtype = node.outputs[0].dtype
    return dtype.kind == FLOAT and dtype.itemsize >= 4 and all(x.dtype is dtype for x in node.inputs)


def _by_channel(other: "Tensor", x: "Tensor", source: "Node") -> "Tensor | None":
    """`other` as a vector, if it broadcasts against `x` as one value for each of the source's channels."""
    made = source.outputs[0]
    if x.size != made.size or x.layout.overlaps or x.layout.low:
        return None
    view, axis = through(made, x, other), _CHANNELS[source.op.name] % made.ndim
    if view is None:
        return None
    moves = steps(view.layout, made.ndim)
    if any(moves[:axis] + moves[axis + 1 :]):
        return None
    return view.expand(made.shape)[(0,) * axis + (slice(None),) + (0,) * (made.ndim - axis - 1)]


def _absorb(graph: "Rewriter", node: "Node") -> "Tensor | None":
    """A scale or a shift of each channel becomes part of the layer before it."""
    if node.writes or not _is_precise(node) or not node.outputs[0].size:
        return None
    for x, other in (node.inputs, node.inputs[::-1]):
        source = graph.sole_source(x)
        if source is None or source.op.name not in _CHANNELS or x.shape != node.outputs[0].shape:
            continue
        name, (first, weight), bias = source.op.name, source.inputs[:2], source.inputs[2:]
        is_vector = other.storage is not x.storage and (name in ("conv", "linear") or weight.ndim == 1)
        vector = _by_channel(other, x, source) if is_vector else None
        if vector is None:
            continue
        constants = all(map(is_constant, (vector,) + bias))
        if node.op.name == "add" and name != "rms_norm" and (constants or not bias):
            bias = (bias[0] + vector if bias else vector,)
        elif node.op.name == "multiply" and name != "linear" and constants and is_constant(weight):
            weight = weight * vector.reshape((-1,) + (1,) * (weight.ndim - 1))
            bias = tuple([each * vector for each in bias])
        else:
            continue
        return view_through(x, source.outputs[0], apply(source.op, (first, weight) + bias, source.attrs))
    return None


def _absorb_padding(graph: "Rewriter", node: "Node") -> "Tensor | None":
    source = graph.source(node.inputs[0])
    if source is None or source.op.name != "pad" or not same(source.outputs[0], node.inputs[0]):
        return None
    (image, filler), (widths,), (stride, padding, dilation, groups) = source.inputs, source.attrs, node.attrs
    if number(filler) != 0 or any(widths[0] + widths[1]) or min(map(min, widths)) < 0 or not image.size:
        return None
    padding = tuple([(own[0] + more[0], own[1] + more[1]) for own, more in zip(padding, widths[2:])])
    return apply(node.op, (image,) + node.inputs[1:], (stride, padding, dilation, groups))


def _can_merge(node: "Node", other: "Node") -> bool:
    return (
        (other.op, other.attrs, len(other.inputs)) == (node.op, node.attrs, len(node.inputs))
        and same(other.inputs[0], node.inputs[0])
        and all(is_constant(a) and a.shape[1:] == b.shape[1:] for a, b in zip(other.inputs[1:], node.inputs[1:]))
    )


def _merge(graph: "Rewriter", node: "Node") -> "Tensor | None":
    """Products of one input, such as a transformer's queries, keys and values, become one."""
    x = node.inputs[0]
    group = [other for other in graph.readers[x.storage] if _can_merge(node, other) and graph.is_waiting(other)]
    if x.storage in graph.mutated or not group or not _can_merge(node, node):
        return None
    group = [node] + group
    weights = [concat([each.inputs[position] for each in group]) for position in range(1, len(node.inputs))]
    merged = apply(node.op, (x,) + tuple(weights), node.attrs)
    parts = merged.split([each.outputs[0].shape[-1] for each in group], -1)
    if not all(graph.can_replace(each.outputs[0], part) for each, part in zip(group, parts)):
        return None
    for each, part in zip(group[1:], parts[1:]):
        graph.replace(each.outputs[0], part)
    return parts[0]


RULES: "Rules" = [
    ("matmul", _as_linear),
    ("batch_norm", _open_batch_norm),
    ("add multiply", _absorb),
    ("conv", _absorb_padding),
]
MERGING: "Rules" = [("linear quantized_linear", _merge)]
