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
    from typing import Any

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


def _weights(node: "Node") -> "list[Tensor | None]":
    """For each input of a product: None if it belongs to the rows, or a view with a first entry for each column."""
    if node.op.name != "integer_matmul":
        return [None, *node.inputs[1:]]
    roles, columns = ("a", "b") + node.attrs[0], node.inputs[1].shape[-1]
    views = [None if role[0] == "a" else x for role, x in zip(roles, node.inputs)]
    return [x if x is None else x.mT if x is node.inputs[1] else x.expand((1, columns))[0] for x in views]


def _can_merge(node: "Node", other: "Node") -> bool:
    is_alike = (other.op, other.attrs, len(other.inputs)) == (node.op, node.attrs, len(node.inputs))
    if not is_alike or other.inputs[1].ndim != 2 or not is_constant(other.inputs[1]):
        return False
    return all(
        same(x, y) if a is None or b is None else is_constant(a) and (a.shape[1:], a.dtype) == (b.shape[1:], b.dtype)
        for x, y, a, b in zip(other.inputs, node.inputs, _weights(other), _weights(node))
    )


def _joined(parts: "list[Any]") -> "Tensor":
    """Matrices that are stored transposed stay so, which makes joining them a plain copy."""
    if parts[0].ndim == 2 and parts[0].layout.strides[0] == 1 and parts[0].shape[1] > 1:
        return concat([x.mT for x in parts], 1).mT
    return concat(parts)


def _merge(graph: "Rewriter", node: "Node") -> "Tensor | None":
    """Products of one input, such as a transformer's queries, keys and values, become one."""
    readers = graph.readers[node.inputs[0].storage] if graph.is_private(node.outputs[0]) else ()
    others = [other for other in readers if graph.is_waiting(other) and all(map(graph.is_private, other.outputs))]
    if not others or any(x.storage in graph.mutated for x in node.inputs) or not _can_merge(node, node):
        return None
    group = [node] + [other for other in others if _can_merge(node, other)]
    if not group[1:]:
        return None
    inputs = [x if parts[0] is None else _joined(parts) for x, *parts in zip(node.inputs, *map(_weights, group))]
    if node.op.name == "integer_matmul":
        inputs[1] = inputs[1].mT
    merged = apply(node.op, tuple(inputs), node.attrs)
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
MERGING: "Rules" = [("linear quantized_linear integer_matmul", _merge)]
