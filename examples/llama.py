"""A Llama decoder. Its attributes are named after the keys of Hugging Face's checkpoints, which load as they are.

Positions are a tensor and the cache never grows, so every decoding step has the same shapes and compiles once.
"""

import functools
from pathlib import Path

import singe as sg
from pretrained import from_config, require
from singe import nn
from singe.nn import functional as F

PROMPT_CHUNK = 512  # tokens read at once, which bounds the size of the mask


def rotate(x, cosines, sines):
    """Turn features i and i + half of each head by an angle that depends on the position."""
    pairs = x.reshape(*x.shape[:-1], 2, -1)
    return (pairs * cosines + pairs.flip(-2) * sines).reshape(x.shape)


class Attention(nn.Module):
    def __init__(self, config):
        super().__init__()
        width, bias = config["hidden_size"], config.get("attention_bias", False)
        self.head_dim = config["head_dim"]
        self.q_proj = nn.Linear(width, config["num_attention_heads"] * self.head_dim, bias)
        self.k_proj = nn.Linear(width, config["num_key_value_heads"] * self.head_dim, bias)
        self.v_proj = nn.Linear(width, config["num_key_value_heads"] * self.head_dim, bias)
        self.o_proj = nn.Linear(config["num_attention_heads"] * self.head_dim, width, bias)

    def by_head(self, x):
        return x.reshape(*x.shape[:2], -1, self.head_dim).transpose(1, 2)

    def forward(self, x, positions, turn, mask, keys, values):
        query, key, value = self.by_head(self.q_proj(x)), self.by_head(self.k_proj(x)), self.by_head(self.v_proj(x))
        keys.index_copy_(2, positions, rotate(key, *turn))
        values.index_copy_(2, positions, value)
        mixed = F.scaled_dot_product_attention(rotate(query, *turn), keys, values, mask, enable_gqa=True)
        return self.o_proj(mixed.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, config):
        super().__init__()
        width, inner, bias = config["hidden_size"], config["intermediate_size"], config.get("mlp_bias", False)
        self.gate_proj = nn.Linear(width, inner, bias)
        self.up_proj = nn.Linear(width, inner, bias)
        self.down_proj = nn.Linear(inner, width, bias)

    def forward(self, x):
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


def norm(config):
    return nn.RMSNorm(config["hidden_size"], eps=config["rms_norm_eps"])


class Layer(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.input_layernorm = norm(config)
        self.self_attn = Attention(config)
        self.post_attention_layernorm = norm(config)
        self.mlp = FeedForward(config)

    def forward(self, x, *context):
        x = x + self.self_attn(self.input_layernorm(x), *context)
        return x + self.mlp(self.post_attention_layernorm(x))


class Cache:
    """Each layer's keys and values for up to `capacity` positions, and the rotary tables for those positions."""

    def __init__(self, config, capacity, batch=1, device="cpu"):
        if capacity > config["max_position_embeddings"]:
            raise ValueError(f"the model reads at most {config['max_position_embeddings']} tokens, not {capacity}")
        head_dim = config["head_dim"]
        shape = (batch, config["num_key_value_heads"], capacity, head_dim)
        zeros = functools.partial(sg.zeros, shape, device=device)
        self.layers = [(zeros(), zeros()) for _ in range(config["num_hidden_layers"])]
        self.slots = sg.arange(capacity, device=device)
        rates = 1 / config["rope_theta"] ** (sg.arange(0, head_dim, 2, device=device).float() / head_dim)
        angles = self.slots.float()[:, None, None] * rates
        self.cosines, self.sines = angles.cos(), sg.cat([-angles.sin(), angles.sin()], 1)


def completed(config):
    """With the defaults that older checkpoints leave out, and the rotary settings from wherever they are kept."""
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    require(config, model_type="llama", hidden_act="silu")
    require(rope, rope_type="default", type="default")
    heads = config["num_attention_heads"]
    return config | {
        "head_dim": config.get("head_dim") or config["hidden_size"] // heads,
        "num_key_value_heads": config.get("num_key_value_heads") or heads,
        "rope_theta": rope.get("rope_theta") or config.get("rope_theta", 10000),
    }


class Llama(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config = completed(config)
        vocabulary, width = config["vocab_size"], config["hidden_size"]
        layers = nn.ModuleList([Layer(config) for _ in range(config["num_hidden_layers"])])
        parts = {"embed_tokens": nn.Embedding(vocabulary, width), "layers": layers, "norm": norm(config)}
        self.model = nn.ModuleDict(parts)
        self.lm_head = None if config.get("tie_word_embeddings") else nn.Linear(width, vocabulary, bias=False)

    def forward(self, tokens, positions, cache):
        """The states of tokens of shape (batch, count) at `count` positions, whose keys and values join the cache."""
        turn = cache.cosines.index_select(0, positions), cache.sines.index_select(0, positions)
        mask = cache.slots <= positions[:, None]
        x = self.model["embed_tokens"](tokens)
        for layer, (keys, values) in zip(self.model["layers"], cache.layers):
            x = layer(x, positions, turn, mask, keys, values)
        return self.model["norm"](x)

    def logits(self, states):
        return F.linear(states, (self.model["embed_tokens"] if self.lm_head is None else self.lm_head).weight)


class Decoder:
    """Continues one sequence at a time, of up to `capacity` tokens with its prompt."""

    def __init__(self, model, capacity):
        self.model, self.capacity, self.device = model, capacity, model.model["norm"].weight.device
        self.cache = Cache(model.config, capacity, device=self.device)
        self.step = sg.compile(self.next_logits)

    def next_logits(self, tokens, positions):
        return self.model.logits(self.model(tokens, positions, self.cache)[0, -1])

    def generate(self, prompt, choose=sg.argmax):
        """Yields the tokens that `choose` picks from the logits, until there is no more room."""
        if not 0 < len(prompt) < self.capacity:
            raise ValueError(f"the prompt must have from 1 to {self.capacity - 1} tokens, not {len(prompt)}")
        for first in range(0, len(prompt), PROMPT_CHUNK):
            chunk = sg.asarray([prompt[first : first + PROMPT_CHUNK]], device=self.device)
            logits = self.next_logits(chunk, sg.arange(first, first + chunk.size, device=self.device))
        token = choose(logits)
        for position in range(len(prompt), self.capacity - 1):
            yield token.item()
            token = choose(self.step(token.reshape(1, 1), sg.asarray([position], device=self.device)))
        yield token.item()


def load_llama(folder, bits=None):
    """The model in a folder with config.json and model.safetensors, in float32 or with weights of 8 or 4 bits."""
    model = from_config(Llama, Path(folder))
    stored = sg.load(Path(folder, "model.safetensors"))
    model.load_state_dict({key: stored[key].float() for key in model.state_dict() if key in stored}, assign=True)
    model.eval().requires_grad_(False)
    if bits:  # In 4 bits, the weights that give the logits would lose half as much again as all the others together.
        nn.quantize(model.model["embed_tokens"] if model.lm_head is None else model.lm_head, 8)
        nn.quantize(model, bits)
    return model
