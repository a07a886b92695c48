"""Scaled dot-product attention, in memory that is linear in the sequence length."""

import math

from ...core.arguments import check_kind, real_number, tensor_of
from ...core.compat import load, product
from ...core.dispatch import Op, apply, apply_all
from ...core.dtypes import BOOL, FLOAT, float32
from ...core.layout import dense
from ...core.rules import joint
from ...core.strides import broadcast, broadcasts_to, memory_order
from ...ops.assembly import concat
from ...ops.creation import iota, zeros
from ...ops.elementwise import exp, isfinite, tanh, where
from ...ops.maps import common_inexact, constant
from ...ops.scan import cumulative_sum
from ...ops.statistics import wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...core.dispatch import Call, Layouts, Tensors
    from ...core.layout import Layout
    from ...core.tensor import Tensor

_NAME = "scaled_dot_product_attention"
_SCORES_AT_ONCE = 1 << 18  # queries are taken in blocks with about this many scores


def _infer_attention(layouts: "Layouts", scale: float, causal: bool, softcap: float) -> "Layout":
    q, k, v = layouts[:3]
    check_kind(_NAME, q.dtype, FLOAT)
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise ValueError(f"{_NAME}: query {q.shape}, key {k.shape} and value {v.shape} do not fit together")
    batch = broadcast(_NAME, q.shape[:-2], k.shape[:-2], v.shape[:-2])
    scores = batch + (q.shape[-2], k.shape[-2])
    if layouts[3:] and not broadcasts_to(layouts[3].shape, scores):
        raise ValueError(f"{_NAME}: a mask of shape {layouts[3].shape} does not fit scores of shape {scores}")
    return _nested_like(q, batch + (q.shape[-2], v.shape[-1]))


def _nested_like(x: "Layout", shape: "tuple[int, ...]") -> "Layout":
    """Heads that were split off by a transpose can then be merged again without a copy."""
    if len(shape) != x.ndim or x.contiguous or x.overlaps:
        return x.result(shape)
    return dense(shape, x.dtype, x.device, memory_order(x.strides[:-1]) + [x.ndim - 1])


def _spans(inputs: "Tensors") -> "list[tuple[int, int]]":
    """The start and the length of each block of queries."""
    q, k, v = inputs[:3]
    batch, length = broadcast(_NAME, q.shape[:-2], k.shape[:-2], v.shape[:-2]), q.shape[-2]
    rows = max(1, _SCORES_AT_ONCE // max(1, product(batch) * k.shape[-2]))
    return [(first, min(rows, length - first)) for first in range(0, length or 1, rows)]


def _varies_by_query(mask: "Tensor") -> bool:
    return mask.shape[-2:-1] not in ((), (1,))


def _rows_of(mask: "Tensor", span: "tuple[int, int]") -> "Tensor":
    return mask.narrow(-2, *span) if _varies_by_query(mask) else mask


def _hidden(inputs: "Tensors", span: "tuple[int, int]", causal: bool) -> "Tensor":
    """Which keys each query of a block may not see."""
    device = inputs[0].device
    keys = iota(inputs[1].shape[-2], device).unsqueeze(0)
    hidden = keys > (iota(span[1], device) + span[0]).unsqueeze(1) if causal else keys < 0
    return hidden | (_rows_of(inputs[3], span) == -math.inf) if inputs[3:] else hidden


def _scores(inputs: "Tensors", span: "tuple[int, int]", scale: float, softcap: float) -> "tuple[Tensor, Tensor, Any]":
    """For one block: its scaled queries, its scores with any bias, and the soft cap's slope."""
    queries = inputs[0].narrow(-2, *span) * scale
    scores, slope = queries @ inputs[1].mT, None
    if softcap:
        squashed = tanh(scores / softcap)
        scores, slope = squashed * softcap, 1 - squashed * squashed
    for mask in inputs[3:]:
        scores = scores + _rows_of(mask, span)
    return queries, scores, slope


def _block(
    inputs: "Tensors", span: "tuple[int, int]", scale: float, causal: bool, softcap: float
) -> "tuple[Tensor, Tensor, Any]":
    """Like `_scores`, but with the weights that they become."""
    queries, scores, slope = _scores(inputs, span, scale, softcap)
    if causal or inputs[3:]:
        scores = where(_hidden(inputs, span, causal), -math.inf, scores)
    return queries, _weights(scores) if inputs[1].shape[-2] else scores, slope


def _mixer(inputs: "Tensors", causal: bool) -> "Callable[[Tensor, tuple[int, int]], Tensor]":
    """A function for a block's weights times the values. A weight of zero would not hide one that is not finite."""
    v, keys = inputs[2], inputs[2].shape[-2]
    by_query = any(map(_varies_by_query, inputs[3:]))
    if inputs[3:] and not by_query:
        v = where(_hidden(inputs, (0, 1), False).mT, 0, v)
    if not v.size or not (causal or by_query):
        return lambda weights, span: weights @ v

    # What is not finite is kept out of the product, and added for the queries that see it.
    finite, rest = where(isfinite(v), v, 0), where(isfinite(v), 0, v.detach())
    if not by_query:
        so_far, last = cumulative_sum(rest, axis=-2), iota(inputs[0].shape[-2], v.device).clip(0, keys - 1)
        return lambda weights, span: weights @ finite + so_far[..., last.narrow(0, *span), :]
    signs = concat([~(rest <= 0), ~(rest >= 0)], -1).astype(v.dtype)  # NaN counts as both infinities

    def mix(weights: "Tensor", span: "tuple[int, int]") -> "Tensor":
        rises, falls = ((~_hidden(inputs, span, causal)).astype(v.dtype) @ signs > 0).chunk(2, -1)
        mixed = weights @ finite
        mixed = where(rises, mixed + math.inf, mixed)
        return where(falls, mixed - math.inf, mixed)

    return mix


def _weights(scores: "Tensor") -> "Tensor":
    """Softmax, except that a query whose keys are all masked gets zeros."""
    peak = scores.detach().max(-1, keepdims=True)
    masked = peak == -math.inf
    weights = exp(scores - where(masked, 0, peak))
    return weights / where(masked, 1, weights.sum(-1, keepdims=True))


def _joined(pieces: "list[Tensor]", like: "Tensor") -> "Tensor":
    return (concat(pieces, -2) if len(pieces) > 1 else pieces[0]).astype(like.dtype, copy=False)


def _attention(inputs: "Tensors", *attrs: "Any") -> "Tensor":
    widened = tuple(map(wide, inputs))
    mix = _mixer(widened, attrs[1])
    return _joined([mix(_block(widened, span, *attrs)[1], span) for span in _spans(inputs)], inputs[0])


def _with_dropout(inputs: "Tensors", p: float, scale: float, causal: bool, softcap: float) -> "Tensor":
    """With several blocks, backward draws each one's weights again, so that they are never all in memory."""
    _infer_attention(tuple([x.layout for x in inputs]), scale, causal, softcap)
    dropout, spans = load("nn.functional.dropouts").dropout, _spans(inputs)

    def attend(span: "tuple[int, int]", *widened: "Tensor") -> "Tensor":
        scores = _scores(widened, span, scale, softcap)[1]
        if not (causal or widened[3:]):
            return dropout(scores.softmax(-1), p) @ widened[2]  # type: ignore[no-any-return]
        hidden = _hidden(widened, span, causal)
        blind = hidden.all(-1, keepdims=True)  # such a query is given any weights, and then zeros
        weights = where(hidden, where(blind, 0.0, -math.inf), scores).softmax(-1)
        return where(blind, 0, _mixer(widened, causal)(dropout(weights, p), span))

    widened = tuple(map(wide, inputs))
    if len(spans) == 1:
        return _joined([attend(spans[0], *widened)], inputs[0])
    return _joined([load("autograd").checkpoint(attend, span, *widened) for span in spans], inputs[0])


def _infer_backward(layouts: "Layouts", scale: float, causal: bool, softcap: float, for_mask: bool) -> "Layouts":
    batch = layouts[0].shape[:-2]
    grads = tuple([_nested_like(x, batch + x.shape[-2:]) for x in layouts[1:4]])
    return grads + (layouts[0].result(batch + (layouts[1].shape[-2], layouts[2].shape[-2])),) * for_mask


def _attention_backward(inputs: "Tensors", scale: float, causal: bool, softcap: float, for_mask: bool) -> "Tensors":
    widened = tuple(map(wide, inputs))
    g, _, k, v = widened[:4]
    to_queries, to_mask = [], []
    to_keys = to_values = zeros((), dtype=g.dtype, device=g.device)
    for span in _spans(inputs[1:]):
        queries, weights, slope = _block(widened[1:], span, scale, causal, softcap)
        rows = g.narrow(-2, *span)
        to_weights = rows @ v.mT
        to_scores = weights * (to_weights - (weights * to_weights).sum(-1, keepdims=True))
        if for_mask:
            to_mask.append(to_scores)
        if softcap:
            to_scores = to_scores * slope
        to_queries.append(to_scores @ k * scale)
        to_keys = to_keys + to_scores.mT @ queries
        to_values = to_values + weights.mT @ rows
    grads = [concat(to_queries, -2), to_keys, to_values] + ([concat(to_mask, -2)] if for_mask else [])
    return tuple([grad.astype(inputs[0].dtype, copy=False) for grad in grads])


def _gradient(g: "Tensor", inputs: "Tensors", call: "Call", needed: "tuple[bool, ...]") -> "Tensors":
    return apply_all(ATTENTION_BACKWARD, (g,) + inputs, call.attrs + (any(needed[3:]),))


# Inputs: query, key, value, and perhaps an additive mask. Attributes: scale, causal, and a soft cap or 0.
ATTENTION = Op(
    "attention",
    _infer_attention,
    promote=common_inexact,
    decompose=_attention,
    gradient=joint("x0: call needed", _gradient),
)
# The weights are computed again, a block at a time, instead of being saved.
ATTENTION_BACKWARD = Op("attention_backward", _infer_backward, decompose=_attention_backward)


def _additive(mask: "Tensor", query: "Tensor") -> "Tensor":
    check_kind(_NAME + " mask", tensor_of(_NAME, mask).dtype, BOOL | FLOAT)
    if mask.dtype.kind == FLOAT:
        return mask.astype(query.dtype, copy=False) if query.dtype.kind == FLOAT else mask
    return where(
        mask, constant(_NAME, 0.0, query.dtype if query.dtype.kind == FLOAT else float32, mask.device), -math.inf
    )


def _grouped(inputs: "Tensors") -> "Tensors":
    """Split the head axis into (key heads, queries to each), so that grouping becomes broadcasting."""
    q, k, v = inputs[:3]
    heads = [x.shape[-3] if x.ndim > 2 else 0 for x in inputs]
    if not heads[1] or heads[0] % heads[1] or heads[1] != heads[2] or heads[3:] not in ([], [0], [1], heads[:1]):
        raise ValueError(
            f"{_NAME}: the heads of query {q.shape} cannot be grouped over key {k.shape} and value {v.shape}"
        )
    split = (heads[1], heads[0] // heads[1])
    return tuple(
        [
            x.reshape(x.shape[:-3] + (split if count == heads[0] else (count, 1)) + x.shape[-2:]) if count else x
            for x, count in zip(inputs, heads)
        ]
    )


def scaled_dot_product_attention(
    query: "Tensor",
    key: "Tensor",
    value: "Tensor",
    attn_mask: "Tensor | None" = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: "float | None" = None,
    enable_gqa: bool = False,
    *,
    softcap: "float | None" = None,
) -> "Tensor":
    """softmax(query @ key.mT * scale + mask) @ value.

    A boolean mask is True where a query may look, and a floating-point one is added as a bias. `softcap`
    squashes the scores to `softcap * tanh(scores / softcap)` before the mask. A query whose keys are all
    masked gets zeros. A key that is hidden from a query (by False, minus infinity or `is_causal`) has no effect on
    its result, even if it or its value is NaN. With `enable_gqa`, consecutive query heads share a key and value head.
    """
    inputs: "Tensors" = (tensor_of(_NAME, query), tensor_of(_NAME, key), tensor_of(_NAME, value))
    if attn_mask is not None:
        inputs += (_additive(attn_mask, query),)
    if scale is None:
        scale = (query.shape[-1] or 1) ** -0.5 if query.shape else 1.0
    if softcap is not None and not real_number(_NAME, "softcap", softcap) > 0:
        raise ValueError(f"{_NAME}: softcap must be positive, not {softcap}")
    attrs = (real_number(_NAME, "scale", scale), bool(is_causal), float(softcap or 0))
    if enable_gqa:
        inputs = _grouped(inputs)
    result = _with_dropout(inputs, dropout_p, *attrs) if dropout_p else apply(ATTENTION, inputs, attrs)
    return result.flatten(-4, -3) if enable_gqa else result
