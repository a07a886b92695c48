"""ONNX Runtime's attention operators."""

from . import MICROSOFT, F, one, operator, sg
from .attention import after, attend, bias_of, lags, merge_heads, rotary_embedding, rotated, split_heads
from .shapes import bordered

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...core.tensor import Tensor
    from . import Maybe, Value

COMMON = "num_heads scale unidirectional mask_filter_value"


def _visible(mask: "Tensor", k: "Tensor") -> "Value":
    """A mask of keys comes as lengths, as ends and then starts, or as a flag for each key or each query and key."""
    batch, keys = k.shape[0], sg.arange(k.shape[2], device=k.device)
    if mask.ndim > 3 or (mask.ndim == 1 and len(mask) > 2 * batch):
        raise NotImplementedError(f"a mask of shape {mask.shape} is not supported")
    if mask.ndim > 1:
        return mask.unsqueeze((1, 2) if mask.ndim == 2 else 1) > 0
    bounds = mask.reshape(-1, batch, 1, 1, 1)
    return (keys < bounds[0]) & (keys >= bounds[1]) if len(bounds) > 1 else keys < bounds[0]


def _masked(q: "Tensor", k: "Tensor", v: "Tensor", mask: "Maybe", bias: "Maybe", attrs: "dict[str, Any]") -> "Value":
    masks, causal = [bias], bool(attrs.get("unidirectional"))
    if mask is not None:
        masks.append(sg.where(_visible(mask, k), 0.0, attrs.get("mask_filter_value", -10000.0)))
    if causal and q.shape[2] != k.shape[2]:
        masks, causal = masks + [lags(q, k, k.shape[2] - q.shape[2]) >= 0], False
    return merge_heads(attend(q, k, v, bias_of(masks, q), attrs.get("scale") or None, causal))


PLAIN = {"do_rotary": 0, "past_present_share_buffer": 0, "rotary_embedding_dim": 0}


@operator(MICROSOFT + "Attention", keywords=COMMON + " qkv_hidden_sizes", only=PLAIN, wants="outputs")
def attention(
    x: "Tensor",
    weight: "Tensor",
    bias: "Maybe" = None,
    mask: "Maybe" = None,
    past: "Maybe" = None,
    attention_bias: "Maybe" = None,
    **attrs: "Any",
) -> "Value":
    return attend_projected(F.linear(x, weight.mT, bias), mask, past, attention_bias, attrs)


def attend_projected(qkv: "Tensor", mask: "Maybe", past: "Maybe", bias: "Maybe", attrs: "dict[str, Any]") -> "Value":
    parts = sg.split(qkv, attrs.get("qkv_hidden_sizes") or qkv.shape[2] // 3, 2)
    q, k, v = [split_heads(each, attrs["num_heads"]) for each in parts]
    k, v = (k, v) if past is None else (after(past[0], k), after(past[1], v))
    return _masked(q, k, v, mask, bias, attrs), sg.stack([k, v]) if attrs["outputs"] > 1 else None


@operator(MICROSOFT + "MultiHeadAttention", keywords=COMMON)
def multi_head_attention(
    query: "Tensor",
    key: "Any" = None,
    value: "Any" = None,
    bias: "Maybe" = None,
    mask: "Maybe" = None,
    attention_bias: "Maybe" = None,
    past_key: "Maybe" = None,
    past_value: "Maybe" = None,
    **attrs: "Any",
) -> "Value":
    parts = [query, key, value]
    if value is None:  # packed as (batch, length, heads, 2 or 3, width)
        packed = [each.flatten(2) for each in (query if key is None else key).unbind(3)]
        parts = parts[: 3 - len(packed)] + packed
    if bias is not None:
        width = parts[0].shape[2]
        biases = sg.split(bias, [width, width, len(bias) - 2 * width])
        parts = [x if x.ndim == 4 else x + each for x, each in zip(parts, biases)]
    q, k, v = [split_heads(x, attrs["num_heads"]) for x in parts]
    k, v = after(past_key, k), after(past_value, v)
    return _masked(q, k, v, mask, attention_bias, attrs), k, v


def _cached(past: "Maybe", x: "Tensor", positions: "Tensor", total: int) -> "Value":
    """A cache with room for `total` positions or more, with each sample's new ones written after its own past."""
    if past is None:
        return x
    room = bordered(past, [(0, 0), (0, 0), (0, max(total - past.shape[2], 0)), (0, 0)])
    return sg.scatter(room, 2, positions[:, None, :, None].expand(x.shape), x)


_UNQUANTIZED = {"k_quant_type": "NONE", "v_quant_type": "NONE", "kv_cache_bit_width": 0}
_UNQUANTIZED.update({"qk_output": 0, "causal": 1, "sliding_window_cache": 0})


@operator(MICROSOFT + "GroupQueryAttention", steered=(6,), frozen=(7, 8), only=_UNQUANTIZED)
def group_query_attention(
    query: "Tensor",
    key: "Any",
    value: "Any",
    past_key: "Maybe",
    past_value: "Maybe",
    last: "Tensor",
    total: "Any",
    cos: "Maybe" = None,
    sin: "Maybe" = None,
    position_ids: "Maybe" = None,
    attention_bias: "Maybe" = None,
    sinks: "Maybe" = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0.0,
    softcap: float = 0.0,
    local_window_size: int = -1,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    smooth_softmax: int = 0,
) -> "Value":
    """`last` is each sample's last position. A first prompt starts at 0 however short, and is padded at its end."""
    if key is None:
        q, k, v = sg.split(split_heads(query, num_heads + 2 * kv_num_heads), [num_heads, kv_num_heads, kv_num_heads], 1)
    else:
        q, k, v = split_heads(query, num_heads), split_heads(key, kv_num_heads), split_heads(value, kv_num_heads)
    last, length = last.reshape(-1, 1).long(), q.shape[2]
    first = sg.clip(last + 1 - length, 0)
    positions = first + sg.arange(length, device=q.device)
    if do_rotary and cos is not None:
        angles = [sg.take(each, positions if position_ids is None else position_ids, 0) for each in (cos, sin)]
        q, k = [rotated(x, angles[0], angles[1], rotary_interleaved, 2 * cos.shape[1]) for x in (q, k)]
    keys, values = k, v = _cached(past_key, k, positions, one(total)), _cached(past_value, v, positions, one(total))
    k, v = k.narrow(2, 0, one(total)), v.narrow(2, 0, one(total))
    behind = lags(q, k, first[..., None, None])
    visible = (behind >= 0) & (behind < local_window_size) if local_window_size > 0 else behind >= 0
    bias: "Any" = bias_of([visible, None if attention_bias is None else attention_bias[..., : one(total)]], q)
    if sinks is not None or smooth_softmax == 1:  # as if there were one more key and value, of zeros
        k, v = [bordered(x, [(0, 0), (0, 0), (0, 1), (0, 0)]) for x in (k, v)]
        bias = bordered(bias, [(0, 0)] * 3 + [(0, 1)])
        if sinks is not None:
            bias = bias + sg.where(sg.arange(k.shape[2], device=q.device) == one(total), sinks[:, None, None], 0)
    return merge_heads(attend(q, k, v, bias, scale or None, softcap=softcap)), keys, values


@operator(MICROSOFT + "RotaryEmbedding", frozen=(2, 3), only={"scale": 1.0, "is_packed_batching": 0})
def rotary(
    x: "Tensor",
    positions: "Tensor",
    cos: "Tensor",
    sin: "Tensor",
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> "Value":
    if positions.size == 1:  # only the first
        positions = positions.reshape(1, 1) + sg.arange(x.shape[-2], device=x.device)
    width = rotary_embedding_dim or 2 * cos.shape[1]
    heads = num_heads or x.shape[-1] // width
    return rotary_embedding(
        x, cos, sin, positions, interleaved=interleaved, num_heads=heads, rotary_embedding_dim=width
    )
