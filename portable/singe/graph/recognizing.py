"""Rules that find norms, GELU and attention where they were spelled out, as they are in exported models."""

import math

from ..core.arguments import axes_in
from ..core.dispatch import apply
from ..core.dtypes import FLOAT
from ..core.interception import intercepted
from ..nn.functional.activations import gelu
from ..nn.functional.attention import scaled_dot_product_attention
from ..nn.functional.norms import layer_norm, rms_norm
from ..ops.elementwise import where
from .ir import is_constant, same, through
from .rewriting import view_through
from .simplifying import number
from .symbols import is_symbolic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Tensors
    from ..core.tensor import Tensor
    from .ir import Node
    from .rewriting import Rewriter, Rules

_SWAMPING = -1e30  # adding this to a score is the same as replacing the score with it
_MOST_FACTORS, _MOST_MASKS = 6, 4


def _operands(graph: "Rewriter", x: "Tensor", name: str) -> "Tensors":
    """If `x` shows results of the elementwise op `name`, the operands of just those. Otherwise nothing."""
    node = graph.source(x)
    if node is None or node.op.name != name:
        return ()
    views = [through(x, node.outputs[0], each) for each in node.inputs]
    return () if any(view is None for view in views) else tuple([view for view in views if view is not None])


def _either_way(operands: "Tensors") -> "list[Tensors]":
    return [operands, operands[::-1]] if operands else []


def _is_near(value: "float | None", wanted: float) -> bool:
    return value is not None and abs(value - wanted) <= 3e-7 * wanted


def _factors(graph: "Rewriter", name: str, operands: "Tensors") -> "tuple[float, list[Tensor]]":
    """A product, however it is bracketed, as one number and its other factors."""
    factors: "list[Tensor]" = []
    scale, pending = 1.0, [(name, operands)]
    while pending:
        name, operands = pending.pop()
        if name == "divide":
            scale /= number(operands[1])
        for x in operands[: 1 if name == "divide" else 2]:
            inner = _product(graph, x) if len(factors) + len(pending) < _MOST_FACTORS else None
            if number(x) is not None:
                scale *= number(x)
            elif inner:
                pending.append(inner)
            else:
                factors.append(x)
    return scale, factors


def _product(graph: "Rewriter", x: "Tensor") -> "tuple[str, Tensors] | None":
    product, quotient = _operands(graph, x, "multiply"), _operands(graph, x, "divide")
    return ("multiply", product) if product else ("divide", quotient) if quotient and number(quotient[1]) else None


def _is_multiple(graph: "Rewriter", y: "Tensor", scale: float, factors: "list[Tensor]") -> bool:
    product = _product(graph, y)
    found_scale, found = _factors(graph, *product) if product else (1.0, [y])
    return _is_near(found_scale, scale) and len(found) == len(factors) and all(map(same, found, factors))


def _is_plain_float(node: "Node") -> bool:
    dtype = node.outputs[0].dtype
    return not node.writes and dtype.kind == FLOAT and node.outputs[0].size > 0


def _gelu(graph: "Rewriter", node: "Node") -> "Tensor | None":
    if not _is_plain_float(node) or (node.op.name == "divide" and not number(node.inputs[1])):
        return None
    scale, factors = _factors(graph, node.op.name, node.inputs)
    if not _is_near(scale, 0.5) or len(factors) != 2:
        return None
    for x, gate in _either_way(tuple(factors)):
        for curve, one in _either_way(_operands(graph, gate, "add")):
            if number(one) != 1 or x.shape != node.outputs[0].shape:
                continue
            for argument in _operands(graph, curve, "erf"):
                if _is_multiple(graph, argument, math.sqrt(0.5), [x]):
                    return gelu(x)
            for argument in _operands(graph, curve, "tanh"):
                if _is_cubic(graph, argument, x):
                    return gelu(x, "tanh")
    return None


def _is_cubic(graph: "Rewriter", y: "Tensor", x: "Tensor") -> bool:
    """Whether y = sqrt(2 / pi) (x + 0.044715 x^3)."""
    product = _product(graph, y)
    scale, factors = _factors(graph, *product) if product else (1.0, [])
    terms = _operands(graph, factors[0], "add") if len(factors) == 1 and _is_near(scale, math.sqrt(2 / math.pi)) else ()
    return any(same(first, x) and _is_multiple(graph, cube, 0.044715, [x] * 3) for first, cube in _either_way(terms))


def _row_mean_of(graph: "Rewriter", mean: "Tensor", rows: "Tensor") -> "Tensor | None":
    """What `mean` is the mean of, if that is along the last axis of something shaped like `rows`."""
    node = graph.source(mean)
    if node is None or node.op.name != "mean" or mean.offset or not mean.layout.contiguous:
        return None
    (x,) = node.inputs
    is_last = axes_in("mean", node.attrs[0], x.ndim) == (x.ndim - 1,)
    return x if is_last and x.shape == rows.shape and mean.shape == rows.shape[:-1] + (1,) else None


def _spell_variance(graph: "Rewriter", node: "Node") -> "Tensor | None":
    (x,), (axes, keepdims, correction) = node.inputs, node.attrs
    if correction or axes != (x.ndim - 1,) or x.dtype.kind != FLOAT:
        return None
    centered = x - x.mean(-1, keepdims=True)
    return (centered * centered).mean(-1, keepdims=keepdims)


def _inverse_root_of(graph: "Rewriter", x: "Tensor") -> "Tensors":
    quotient = _operands(graph, x, "divide")
    roots = quotient[1:] if quotient and number(quotient[0]) == 1 else _operands(graph, x, "reciprocal")
    return _operands(graph, roots[0], "sqrt") if roots else _operands(graph, x, "rsqrt")


def _rms_norm(graph: "Rewriter", node: "Node") -> "Tensor | None":
    if not _is_plain_float(node):
        return None
    for x, other in [node.inputs] if node.op.name == "divide" else _either_way(node.inputs):
        radicands = _operands(graph, other, "sqrt") if node.op.name == "divide" else _inverse_root_of(graph, other)
        for power, eps in _either_way(_operands(graph, radicands[0], "add")) if radicands else ():
            squares = _row_mean_of(graph, power, x)
            factors = () if squares is None else _operands(graph, squares, "multiply")
            if factors and number(eps) is not None and all(same(x, factor) for factor in factors):
                return rms_norm(x, x.shape[-1:], eps=number(eps)) if x.shape == node.outputs[0].shape else None
    return None


def _layer_norm(graph: "Rewriter", node: "Node") -> "Tensor | None":
    centered, weight = node.inputs
    difference = _operands(graph, centered, "subtract")
    if not difference or len(node.attrs[0]) != 1:
        return None
    averaged = _row_mean_of(graph, difference[1], centered)
    if averaged is None or not same(averaged, difference[0]):
        return None
    return layer_norm(difference[0], node.attrs[0], weight, eps=node.attrs[1])


def _stack_source(graph: "Rewriter", x: "Tensor", name: str) -> "Node | None":
    """The node of op `name` that made the matrices `x`, however they have since been stacked."""
    node = graph.source(x)
    if node is None or node.op.name != name or not graph.is_private(x):
        return None
    made = node.outputs[0]
    is_whole = x.layout.contiguous and made.layout.contiguous and x.size == made.size
    return node if is_whole and x.ndim > 1 and x.shape[-2:] == made.shape[-2:] else None


def _restacked(x: "Tensor", old: "tuple[int, ...]", new: "tuple[int, ...]") -> "Tensor":
    return x if old == new else x.expand(old + x.shape[-2:]).reshape(new + x.shape[-2:])


def _unscaled(graph: "Rewriter", x: "Tensor") -> "tuple[float, Tensor]":
    """`x` as a positive number times a tensor, looking through copies."""
    scale = 1.0
    while True:
        node = graph.source(x)
        name = node.op.name if node else ""
        if node is None or name not in ("multiply", "divide", "cast") or node.inputs[0].dtype is not x.dtype:
            return scale, x
        values = [1.0] if name == "cast" else [number(each) for each in node.inputs]
        position = 0 if name == "cast" or values[1] is not None else 1
        factor = values[-1 - position] if name != "divide" or not position else None
        inner = view_through(x, node.outputs[0], node.inputs[position])
        if inner is None or factor is None or not 0 < factor < math.inf or inner.layout.overlaps:
            return scale, x
        scale, x = scale / factor if name == "divide" else scale * factor, inner


def _unmasked(graph: "Rewriter", scores: "Tensor", most: int = _MOST_MASKS) -> "tuple[Tensor, list[Tensor]] | None":
    """Scores that lead back to a product, and what was then added to them."""
    if _stack_source(graph, _unscaled(graph, scores)[1], "matmul"):
        return scores, []
    if not most:
        return None
    for inner, mask in _either_way(_operands(graph, scores, "add")):
        found = graph.sole_source(inner) and inner.shape == scores.shape and _unmasked(graph, inner, most - 1)
        if found:
            return found[0], found[1] + [mask]
    chosen = _operands(graph, scores, "where")
    for position in (1, 2) if chosen else ():
        inner, filler = chosen[position], number(chosen[3 - position])
        found = filler is not None and filler <= _SWAMPING and _unmasked(graph, inner, most - 1)
        if found and inner.shape == scores.shape:
            zero, low = inner.new_zeros(()), chosen[3 - position]
            return found[0], found[1] + [where(chosen[0], *((zero, low) if position == 1 else (low, zero)))]
    return None


def _is_zero(mask: "Tensor") -> bool:
    with intercepted(None):
        return is_constant(mask) and mask.dtype.kind == FLOAT and not is_symbolic(mask) and not mask.any().item()


def _drop_mask(graph: "Rewriter", node: "Node") -> "Tensor | None":
    return apply(node.op, node.inputs[:3], node.attrs) if len(node.inputs) == 4 and _is_zero(node.inputs[3]) else None


def _attention(graph: "Rewriter", node: "Node") -> "Tensor | None":
    weights, v = node.inputs
    guarded = _operands(graph, weights, "where")
    if guarded and number(guarded[1]) == 0 and any(same(x, guarded[2]) for x in _operands(graph, guarded[0], "isnan")):
        weights = guarded[2]  # exporters zero the rows whose keys are all masked, as the fused op does
    elif not graph.sole_source(weights):
        return None
    softmax = _stack_source(graph, weights, "softmax")
    if softmax is None or softmax.attrs[0] not in (-1, softmax.inputs[0].ndim - 1) or not _is_plain_float(node):
        return None
    found = _unmasked(graph, softmax.inputs[0])
    if found is None or weights.shape[:-2] != node.outputs[0].shape[:-2]:
        return None
    scale, scores = _unscaled(graph, found[0])
    product = _stack_source(graph, scores, "matmul")
    assert product is not None
    stack, old = scores.shape[:-2], product.outputs[0].shape[:-2]
    (q_scale, q), (k_scale, k) = [_unscaled(graph, x) for x in product.inputs]
    masks = [mask for mask in found[1] if not _is_zero(mask)]
    mask = sum(masks[1:], masks[0]) if masks else None
    q, k, v = _restacked(q, old, stack), _restacked(k.mT, old, stack), _restacked(v, weights.shape[:-2], stack)
    attended = scaled_dot_product_attention(q, k, v, mask, scale=scale * q_scale * k_scale)
    return attended.reshape(node.outputs[0].shape) if attended.size == node.outputs[0].size else None


UNMASKING: "Rules" = [("attention", _drop_mask)]
RULES: "Rules" = [
    *UNMASKING,
    ("multiply divide", _gelu),
    ("multiply divide", _rms_norm),
    ("variance", _spell_variance),
    ("rms_norm", _layer_norm),
    ("matmul", _attention),
]
