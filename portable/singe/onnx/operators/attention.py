"""Attention, linear attention, and rotary positions. Heads are laid out as (batch, heads, length, width)."""

import math

from . import F, chosen, like, operator, plus, sg, wide
from .shapes import bordered

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ...core.tensor import Tensor
    from . import Maybe, Value


def split_heads(x: "Tensor", heads: int) -> "Tensor":
    """From (batch, length, heads * width), unless the heads are split already."""
    if x.ndim == 4:
        return x
    if x.ndim != 3 or heads < 1 or x.shape[2] % heads:
        raise ValueError(f"cannot split shape {x.shape} into {heads} heads")
    return x.reshape(x.shape[:2] + (heads, x.shape[2] // heads)).swapaxes(1, 2)


def merge_heads(x: "Tensor") -> "Tensor":
    return x.swapaxes(1, 2).flatten(2)


def after(past: "Maybe", x: "Tensor") -> "Value":
    return x if past is None else sg.concat([past, x], 2)


def repeated(x: "Tensor", heads: int) -> "Tensor":
    """Each head several times in a row, so that there are this many."""
    shape = x.shape
    return x.unsqueeze(2).expand(shape[:2] + (heads // shape[1],) + shape[2:]).flatten(1, 2)


def lags(q: "Tensor", k: "Tensor", offset: "Any") -> "Value":
    """How far each key lies behind each query, the first of which is at `offset`."""
    return sg.arange(q.shape[2], device=q.device).unsqueeze(1) + offset - sg.arange(k.shape[2], device=q.device)


def bias_of(masks: "Sequence[Maybe]", q: "Tensor") -> "Maybe":
    """One additive mask from several, of which the boolean ones say where a query may look."""
    total = None
    for mask in masks:
        if mask is not None:
            if mask.dtype is sg.bool:
                mask = sg.where(mask, 0.0, -math.inf)
            total = plus(like(mask, q), total)
    return total


def attend(
    q: "Tensor", k: "Tensor", v: "Tensor", bias: "Maybe", scale: "Any", causal: bool = False, softcap: float = 0.0
) -> "Value":
    grouped = q.shape[1] != k.shape[1]
    return F.scaled_dot_product_attention(q, k, v, bias, 0.0, causal, scale, grouped, softcap=softcap or None)


def scores_of(q: "Tensor", k: "Tensor", bias: "Maybe", scale: "Any", softcap: float, stage: int) -> "Value":
    """The scores as they are when scaled (0), capped (1), masked (2), or normalized (3)."""
    scores = wide(q) @ wide(repeated(k, q.shape[1])).mT * (q.shape[3] ** -0.5 if scale is None else scale)
    if softcap > 0 and stage > 0:
        scores = sg.tanh(scores / softcap) * softcap
    scores = plus(scores, bias) if stage > 1 else scores
    if stage > 2:
        scores = sg.where((scores == -math.inf).all(-1, True), 0, F.softmax(scores, -1))
    return like(scores, q)


@operator("Attention", wants="outputs")
def attention(
    query: "Tensor",
    key: "Tensor",
    value: "Tensor",
    mask: "Maybe" = None,
    past_key: "Maybe" = None,
    past_value: "Maybe" = None,
    lengths: "Maybe" = None,
    *,
    is_causal: int = 0,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    scale: "float | None" = None,
    softcap: float = 0.0,
    softmax_precision: int = 0,
    qk_matmul_output_mode: int = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
    outputs: int,
) -> "Value":
    q = split_heads(query, q_num_heads)
    k, v = after(past_key, split_heads(key, kv_num_heads)), after(past_value, split_heads(value, kv_num_heads))
    if mask is not None and mask.ndim and mask.shape[-1] < k.shape[2]:
        widths = [(0, 0)] * (mask.ndim - 1) + [(0, k.shape[2] - mask.shape[-1])]
        mask = bordered(mask, widths, value=False if mask.dtype is sg.bool else -math.inf)
    masks, offset = [mask], 0 if past_key is None else past_key.shape[2]
    if lengths is not None:
        lengths = lengths.reshape(-1, 1, 1, 1)
        masks.append(sg.arange(k.shape[2], device=q.device) < lengths)
        offset = lengths - q.shape[2]  # type: ignore[assignment]
    triangular = bool(is_causal) and past_key is None and lengths is None and outputs < 4
    ahead = 0 if is_causal and not triangular else right_window_size
    if ahead >= 0:
        masks.append(lags(q, k, offset) >= -ahead)
    if left_window_size >= 0:
        masks.append(lags(q, k, offset) <= left_window_size)
    bias = bias_of(masks, q)
    y = like(attend(q, k, v, bias, scale, triangular, max(softcap, 0)), q)
    scores = scores_of(q, k, bias, scale, softcap, qk_matmul_output_mode) if outputs > 3 else None
    return merge_heads(y) if query.ndim == 3 else y, k, v, scores


def rotated(x: "Tensor", cos: "Tensor", sin: "Tensor", interleaved: int, width: int = 0) -> "Value":
    """Heads whose first `width` features are turned in pairs, by angles of shape (batch, length, pairs)."""
    half = (width or x.shape[3]) // 2
    cos, sin, turning = cos[..., :half].unsqueeze(-3), sin[..., :half].unsqueeze(-3), wide(x[..., : 2 * half])
    a, b = (turning[..., ::2], turning[..., 1::2]) if interleaved else (turning[..., :half], turning[..., half:])
    parts = [like(a * cos - b * sin, x), like(a * sin + b * cos, x)]
    parts = [sg.stack(parts, -1).flatten(3)] if interleaved else parts
    return sg.concat(parts + [x[..., 2 * half :]] * (2 * half < x.shape[3]), -1)


@operator("RotaryEmbedding", frozen=(1, 2))
def rotary_embedding(
    x: "Tensor",
    cos: "Tensor",
    sin: "Tensor",
    positions: "Maybe" = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> "Value":
    if positions is not None:
        cos, sin = sg.take(cos, positions, 0), sg.take(sin, positions, 0)
    y = rotated(split_heads(x, num_heads), cos, sin, interleaved, rotary_embedding_dim)
    return merge_heads(y) if x.ndim == 3 else y


@operator("LinearAttention", wants="outputs")
def linear_attention(
    query: "Tensor",
    key: "Tensor",
    value: "Tensor",
    past: "Maybe" = None,
    decay: "Maybe" = None,
    beta: "Maybe" = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    v_num_heads: int = 0,
    scale: float = 0.0,
    update_rule: str = "gated_delta",
    chunk_size: int = 64,
    outputs: int,
) -> "Value":
    needs = chosen(
        "update_rule", update_rule, {"linear": (0, 0), "gated": (1, 0), "delta": (0, 1), "gated_delta": (1, 1)}
    )
    if needs != (decay is not None, beta is not None):
        raise ValueError(f"the inputs decay and beta do not fit the update rule {update_rule!r}")
    heads = v_num_heads or kv_num_heads
    q = repeated(split_heads(wide(query), q_num_heads), v_num_heads or q_num_heads)
    k, v = repeated(split_heads(wide(key), kv_num_heads), heads), split_heads(wide(value), heads)
    q = q.unflatten(1, (heads, q.shape[1] // heads)) * (scale or q.shape[3] ** -0.5)
    gates = None if decay is None else sg.exp(split_heads(wide(decay), heads))
    state = (
        sg.zeros(k.shape[:2] + (k.shape[3], v.shape[3]), dtype=q.dtype, device=q.device) if past is None else wide(past)
    )
    reads, states = [q[..., :0, :] @ state.unsqueeze(2)], [state.unsqueeze(1)[:, :0]]
    for t in range(k.shape[2]):
        state = state if gates is None else state * gates[:, :, t, :, None]
        row, update = k[:, :, t, None], v[:, :, t, None]
        if beta is not None:
            update = (update - row @ state) * beta[:, t, :, None, None]
        state = state + row.mT * update
        reads.append((q[:, :, :, t] @ state).unsqueeze(3))
        states += [state.unsqueeze(1)] * (outputs > 2)
    y, stored = merge_heads(sg.concat(reads, 3).flatten(1, 2)), query if past is None else past
    return like(y, query), like(state, stored), like(sg.concat(states, 1), stored)
