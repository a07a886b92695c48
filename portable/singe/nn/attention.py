"""Multi-head attention."""

import math

from ..core.arguments import check_kind, tensor_of
from ..core.dtypes import BOOL, FLOAT
from ..ops.assembly import concat
from ..ops.creation import iota, zeros
from ..ops.elementwise import masked_fill
from ..ops.views import split
from . import init
from .checks import check_divides, check_shape, count, probability, rank_in
from .dense import Linear
from .module import Module
from .parameter import new_parameter
from .wrapper import F

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.backend import Device
    from ..core.dispatch import Tensors
    from ..core.tensor import Tensor
    from .cache import KeyValueCache


def future_positions(queries: int, keys: int, past: int, device: "Device") -> "Tensor":
    """True where a key comes after its query, when `past` positions precede the first query."""
    return iota(keys, device) > (iota(queries, device) + past).unsqueeze(1)


def additive(mask: "Tensor", like: "Tensor") -> "Tensor":
    """A mask as a bias for the scores. In modules, True hides a key."""
    check_kind("attention mask", mask.dtype, BOOL | FLOAT)
    if mask.dtype.kind == FLOAT:
        return mask
    return masked_fill(zeros(mask.shape, dtype=like.dtype, device=like.device), mask, -math.inf)


class MultiheadAttention(Module):
    """Attention in `num_heads` projections at once. `rotary` is applied to each head's queries and keys."""

    _shown = "embed_dim num_heads dropout batch_first"

    in_proj_weight: "Any"
    in_proj_bias: "Any"
    bias_k: "Any"
    bias_v: "Any"

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: "int | None" = None,
        vdim: "int | None" = None,
        batch_first: bool = False,
        device: "Any" = None,
        dtype: "Any" = None,
        *,
        rotary: "Module | None" = None,
    ) -> None:
        super().__init__()
        self.embed_dim, self.num_heads = count(self, "embed_dim", embed_dim), count(self, "num_heads", num_heads)
        check_divides(self, "embed_dim", embed_dim, "num_heads", num_heads)
        self.head_dim = embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout = probability(self, "dropout", dropout)
        self.add_zero_attn, self.batch_first = add_zero_attn, batch_first
        packed = self.kdim == self.vdim == embed_dim
        for name, shape, present in (
            ("in_proj_weight", (3 * embed_dim, embed_dim), packed),
            ("q_proj_weight", (embed_dim, embed_dim), not packed),
            ("k_proj_weight", (embed_dim, self.kdim), not packed),
            ("v_proj_weight", (embed_dim, self.vdim), not packed),
            ("in_proj_bias", (3 * embed_dim,), bias),
            ("bias_k", (1, 1, embed_dim), add_bias_kv),
            ("bias_v", (1, 1, embed_dim), add_bias_kv),
        ):
            self.register_parameter(name, new_parameter(self, shape, device, dtype) if present else None)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self.rotary = rotary
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Initialize the parameters again."""
        for x in self.parameters(recurse=False):
            (init.zeros_, init.xavier_uniform_, init.xavier_normal_)[x.ndim - 1](x)
        if self.out_proj.bias is not None:
            init.zeros_(self.out_proj.bias)

    def forward(
        self,
        query: "Tensor",
        key: "Tensor",
        value: "Tensor",
        key_padding_mask: "Tensor | None" = None,
        need_weights: bool = True,
        attn_mask: "Tensor | None" = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
        *,
        cache: "KeyValueCache | None" = None,
    ) -> "tuple[Tensor, Tensor | None]":
        """The output, and the attention weights if they are needed, which takes a slower path.

        Masks cover all the keys, the cached ones first. `is_causal` hides later positions on top of any mask.
        """
        batched = self._check_inputs(query, key, value)
        past = 0 if cache is None else cache.length
        q, k, v = self._projections(query, key, value, cache)
        if self.rotary is not None:
            q, k = self.rotary(q, past), self.rotary(k, past)

        keys = past + k.shape[2]
        extras = int(self.bias_k is not None) + int(self.add_zero_attn)
        masks = self._masks(q, keys, attn_mask, key_padding_mask, batched)
        is_causal = is_causal and keys > past + 1
        if is_causal and (past or extras or need_weights):
            masks.append(additive(future_positions(q.shape[2], keys, past, q.device), q))
            is_causal = False
        mask = sum(masks[1:], masks[0]) if masks else None
        if cache is not None and not cache.fixed:
            k, v = cache.extend(k, v)
        if extras:
            k, v = self._with_extras(k, self.bias_k), self._with_extras(v, self.bias_v)
            mask = None if mask is None else F.pad(mask, (0, extras))

        dropout, weights = self.dropout if self.training else 0.0, None
        if need_weights:
            weights = F.dropout(_weights(q, k, mask), dropout)
            heads = weights @ v
            weights = weights.mean(1) if average_attn_weights else weights
            weights = weights if batched else weights.squeeze(0)
        else:
            heads = F.scaled_dot_product_attention(q, k, v, mask, dropout, is_causal)
        merged = heads.permute((0, 2, 1, 3) if self.batch_first else (2, 0, 1, 3)).reshape(query.shape)
        return self.out_proj(merged), weights

    def _check_inputs(self, query: "Tensor", key: "Tensor", value: "Tensor") -> bool:
        rank = rank_in(self, query, (2, 3))
        if query is key is value and query.shape[-1] == self.embed_dim == self.kdim == self.vdim:
            return rank == 3
        rank_in(self, key, (rank,))
        outer = list(query.shape[:-1])
        check_shape(self, "a query", query, tuple(outer + [self.embed_dim]))
        time = 1 if rank == 3 and self.batch_first else 0
        outer[time] = key.shape[time]
        check_shape(self, "a key", key, tuple(outer + [self.kdim]))
        check_shape(self, "a value", value, tuple(outer + [self.vdim]))
        return rank == 3

    def _heads(self, x: "Tensor") -> "Tensor":
        """Projected features as (batch, heads, length, head_dim)."""
        shape = x.shape
        outer = shape[:2] if len(shape) == 3 else (1, shape[0]) if self.batch_first else (shape[0], 1)
        heads = x.reshape(outer + (shape[-1] // self.head_dim, self.head_dim))
        return heads.permute((0, 2, 1, 3) if self.batch_first else (1, 2, 0, 3))

    def _projections(self, query: "Tensor", key: "Tensor", value: "Tensor", cache: "KeyValueCache | None") -> "Tensors":
        if query is key is value and self.in_proj_weight is not None:
            return split(self._heads(F.linear(query, self.in_proj_weight, self.in_proj_bias)), self.num_heads, 1)

        def project(index: int, x: "Tensor") -> "Tensor":
            weight, bias = [
                None if packed is None else packed.narrow(0, index * self.embed_dim, self.embed_dim)
                for packed in (self.in_proj_weight, self.in_proj_bias)
            ]
            weight = getattr(self, "qkv"[index] + "_proj_weight") if weight is None else weight
            return self._heads(F.linear(x, weight, bias))

        def keys_and_values() -> "Tensors":
            return project(1, key), project(2, value)

        k, v = cache.recall((key, value), keys_and_values) if cache and cache.fixed else keys_and_values()
        return project(0, query), k, v

    def _masks(
        self, q: "Tensor", keys: int, attn_mask: "Tensor | None", padding: "Tensor | None", batched: bool
    ) -> "list[Tensor]":
        batch, heads, queries = q.shape[:3]
        masks = []
        if attn_mask is not None:
            each_head = tensor_of("MultiheadAttention", attn_mask).ndim == 3
            check_shape(self, "an attn_mask", attn_mask, (batch * heads,) * each_head + (queries, keys))
            masks.append(additive(attn_mask.reshape(batch, heads, queries, keys) if each_head else attn_mask, q))
        if padding is not None:
            check_shape(self, "a key_padding_mask", padding, (batch,) * batched + (keys,))
            masks.append(additive(padding.reshape(batch, 1, 1, keys), q))
        return masks

    def _with_extras(self, x: "Tensor", learned: "Tensor | None") -> "Tensor":
        """Keys or values, followed by the learned position and the zero one."""
        if learned is not None:
            x = concat((x, self._heads(learned).expand(x.shape[:2] + (1, self.head_dim))), 2)
        return F.pad(x, (0, 0, 0, 1)) if self.add_zero_attn else x


def _weights(q: "Tensor", k: "Tensor", mask: "Tensor | None") -> "Any":
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    if mask is None:
        return scores.softmax(-1)
    blind = (mask == -math.inf).all(-1, keepdims=True)  # such a query gets zeros, as on the fast path
    return masked_fill((scores + masked_fill(mask, blind, 0).to(q.dtype)).softmax(-1), blind, 0)
