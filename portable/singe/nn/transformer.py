"""Transformer layers and stacks of them."""

from ..core.arguments import one_of
from ..ops.creation import zeros
from . import init
from .attention import MultiheadAttention, additive, future_positions
from .checks import count
from .cloning import cloned
from .containers import ModuleList
from .dense import Linear
from .dropouts import Dropout
from .module import Module
from .norms import LayerNorm
from .wrapper import F

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Optional

    from ..core.tensor import Tensor
    from .cache import KeyValueCache

    Mask = Optional[Tensor]


class _Layer(Module):
    """Attention blocks and then a feed-forward block, each with its own norm, dropout and residual."""

    _attentions: "tuple[str, ...]"

    self_attn: MultiheadAttention
    norm1: Module
    norm2: Module
    dropout1: Module
    dropout2: Module

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: "str | Callable[[Tensor], Tensor]" = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: "Any" = None,
        dtype: "Any" = None,
    ) -> None:
        super().__init__()
        for name in self._attentions:
            attention = MultiheadAttention(
                d_model, nhead, dropout, bias, batch_first=batch_first, device=device, dtype=dtype
            )
            self.add_module(name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, bias, device, dtype)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, bias, device, dtype)
        blocks = range(1, len(self._attentions) + 2)
        for block in blocks:
            self.add_module(f"norm{block}", LayerNorm(d_model, layer_norm_eps, True, bias, device, dtype))
        for block in blocks:
            self.add_module(f"dropout{block}", Dropout(dropout))
        self.norm_first = norm_first
        if isinstance(activation, str):
            activation = getattr(F, one_of(type(self).__name__, "activation", activation, ("relu", "gelu")))
        self.activation: "Any" = activation

    def _block(self, x: "Tensor", norm: Module, dropout: Module, body: "Callable[[Tensor], Any]") -> "Any":
        return x + dropout(body(norm(x))) if self.norm_first else norm(x + dropout(body(x)))

    def _attend_to_self(self, x: "Tensor", mask: "Mask", padding: "Mask", causal: bool, cache: "Any") -> "Any":
        def attend(x: "Tensor") -> "Any":
            return self.self_attn(x, x, x, padding, False, mask, False, causal, cache=cache)[0]

        return self._block(x, self.norm1, self.dropout1, attend)

    def _feed_forward(self, x: "Tensor") -> "Any":
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


class TransformerEncoderLayer(_Layer):
    """Self-attention, then a feed-forward block."""

    _attentions = ("self_attn",)

    def forward(
        self,
        src: "Tensor",
        src_mask: "Mask" = None,
        src_key_padding_mask: "Mask" = None,
        is_causal: bool = False,
        *,
        cache: "KeyValueCache | None" = None,
    ) -> "Any":
        x = self._attend_to_self(src, src_mask, src_key_padding_mask, is_causal, cache)
        return self._block(x, self.norm2, self.dropout2, self._feed_forward)


class TransformerDecoderLayer(_Layer):
    """Self-attention, attention to a memory, then a feed-forward block."""

    _attentions = ("self_attn", "multihead_attn")

    multihead_attn: MultiheadAttention
    norm3: Module
    dropout3: Module

    def forward(
        self,
        tgt: "Tensor",
        memory: "Tensor",
        tgt_mask: "Mask" = None,
        memory_mask: "Mask" = None,
        tgt_key_padding_mask: "Mask" = None,
        memory_key_padding_mask: "Mask" = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
        *,
        cache: "KeyValueCache | None" = None,
    ) -> "Any":
        if cache and memory_is_causal:
            raise ValueError("TransformerDecoderLayer: with a cache, give a memory_mask instead of memory_is_causal")

        def attend(x: "Tensor") -> "Any":
            masks = (memory_key_padding_mask, False, memory_mask, False, memory_is_causal)
            return self.multihead_attn(x, memory, memory, *masks, cache=cache and cache.part("memory", True))[0]

        past = cache.length if cache else 0
        x = self._attend_to_self(tgt, tgt_mask, tgt_key_padding_mask, tgt_is_causal, cache)
        try:
            x = self._block(x, self.norm2, self.dropout2, attend)
        except (TypeError, ValueError):  # a bad memory: the caller may try these positions again
            if cache:
                cache.truncate(past)
            raise
        return self._block(x, self.norm3, self.dropout3, self._feed_forward)


class _Stack(Module):
    def __init__(self, layer: Module, num_layers: int, norm: "Module | None") -> None:
        super().__init__()
        self.num_layers = count(self, "num_layers", num_layers, 0)
        self.layers = ModuleList([cloned(layer, {}) for _ in range(num_layers)])
        self.norm = norm

    def _through(self, x: "Tensor", cache: "KeyValueCache | None", *args: "Any", **kwargs: "Any") -> "Any":
        for index, layer in enumerate(self.layers):
            if cache:  # and only then, so that users' own layers need not know of caches
                kwargs["cache"] = cache.part(index)
            x = layer(x, *args, **kwargs)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """Copies of a layer, then perhaps a norm. The last two arguments tune PyTorch's kernels, and do nothing here."""

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: "Module | None" = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(
        self,
        src: "Tensor",
        mask: "Mask" = None,
        src_key_padding_mask: "Mask" = None,
        is_causal: "bool | None" = None,
        *,
        cache: "KeyValueCache | None" = None,
    ) -> "Any":
        padding = src_key_padding_mask
        return self._through(src, cache, src_mask=mask, src_key_padding_mask=padding, is_causal=bool(is_causal))


class TransformerDecoder(_Stack):
    """Copies of a decoder layer, then perhaps a norm."""

    def __init__(self, decoder_layer: Module, num_layers: int, norm: "Module | None" = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: "Tensor",
        memory: "Tensor",
        tgt_mask: "Mask" = None,
        memory_mask: "Mask" = None,
        tgt_key_padding_mask: "Mask" = None,
        memory_key_padding_mask: "Mask" = None,
        tgt_is_causal: "bool | None" = None,
        memory_is_causal: bool = False,
        *,
        cache: "KeyValueCache | None" = None,
    ) -> "Any":
        masks = (tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask)
        return self._through(tgt, cache, memory, *masks, bool(tgt_is_causal), memory_is_causal)


class Transformer(Module):
    """An encoder, and a decoder that attends to its output."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: "str | Callable[[Tensor], Tensor]" = "relu",
        custom_encoder: "Module | None" = None,
        custom_decoder: "Module | None" = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: "Any" = None,
        dtype: "Any" = None,
    ) -> None:
        super().__init__()

        def stack(kind: "Any", layer: "Any", depth: int) -> "Any":
            settings = (dim_feedforward, dropout, activation, layer_norm_eps, batch_first, norm_first)
            last = (bias, device, dtype)
            return kind(layer(d_model, nhead, *settings, *last), depth, LayerNorm(d_model, layer_norm_eps, True, *last))

        if custom_encoder is None:
            custom_encoder = stack(TransformerEncoder, TransformerEncoderLayer, num_encoder_layers)
        if custom_decoder is None:
            custom_decoder = stack(TransformerDecoder, TransformerDecoderLayer, num_decoder_layers)
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        for x in self.parameters():
            if x.ndim > 1:
                init.xavier_uniform_(x)

    def forward(
        self,
        src: "Tensor",
        tgt: "Tensor",
        src_mask: "Mask" = None,
        tgt_mask: "Mask" = None,
        memory_mask: "Mask" = None,
        src_key_padding_mask: "Mask" = None,
        tgt_key_padding_mask: "Mask" = None,
        memory_key_padding_mask: "Mask" = None,
        src_is_causal: "bool | None" = None,
        tgt_is_causal: "bool | None" = None,
        memory_is_causal: bool = False,
    ) -> "Any":
        memory = self.encoder(src, src_mask, src_key_padding_mask, src_is_causal)
        masks = (tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask)
        return self.decoder(tgt, memory, *masks, tgt_is_causal, memory_is_causal)

    @staticmethod
    def generate_square_subsequent_mask(sz: int, device: "Any" = None, dtype: "Any" = None) -> "Tensor":
        """A causal mask: minus infinity above the diagonal, and zeros elsewhere."""
        like = zeros((), dtype=dtype, device=device)
        return additive(future_positions(sz, sz, 0, like.device), like)
