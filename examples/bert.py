"""A BERT encoder. Its attributes are named after the keys of Hugging Face's checkpoints, which load as they are."""

from pathlib import Path

import singe as sg
from pretrained import from_config, require
from singe import nn
from singe.nn import functional as F


class Embeddings(nn.Module):
    def __init__(self, config):
        super().__init__()
        width = config["hidden_size"]
        self.word_embeddings = nn.Embedding(config["vocab_size"], width, padding_idx=config.get("pad_token_id"))
        self.position_embeddings = nn.Embedding(config["max_position_embeddings"], width)
        self.token_type_embeddings = nn.Embedding(config["type_vocab_size"], width)
        self.LayerNorm = nn.LayerNorm(width, eps=config["layer_norm_eps"])
        self.dropout = nn.Dropout(config["hidden_dropout_prob"])

    def forward(self, tokens, token_types):
        length, longest = tokens.shape[1], self.position_embeddings.num_embeddings
        if length > longest:
            raise ValueError(f"the model reads at most {longest} tokens, not {length}")
        types = self.token_type_embeddings.weight[0] if token_types is None else self.token_type_embeddings(token_types)
        x = self.word_embeddings(tokens) + (self.position_embeddings.weight[:length] + types)
        return self.dropout(self.LayerNorm(x))


class SelfAttention(nn.Module):
    def __init__(self, config):
        super().__init__()
        width = config["hidden_size"]
        self.heads = config["num_attention_heads"]
        self.dropout_p = config["attention_probs_dropout_prob"]
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)

    def forward(self, x, mask):
        batch, length, width = x.shape
        by_head = (batch, length, self.heads, width // self.heads)
        query = self.query(x).reshape(by_head).transpose(1, 2)
        key = self.key(x).reshape(by_head).transpose(1, 2)
        value = self.value(x).reshape(by_head).transpose(1, 2)
        mixed = F.scaled_dot_product_attention(query, key, value, mask, self.dropout_p if self.training else 0.0)
        return mixed.transpose(1, 2).reshape(x.shape)


class Output(nn.Module):
    """Ends each half of a layer: project, add the half's input, normalize."""

    def __init__(self, config, features):
        super().__init__()
        self.dense = nn.Linear(features, config["hidden_size"])
        self.dropout = nn.Dropout(config["hidden_dropout_prob"])
        self.LayerNorm = nn.LayerNorm(config["hidden_size"], eps=config["layer_norm_eps"])

    def forward(self, x, residual):
        return self.LayerNorm(self.dropout(self.dense(x)) + residual)


class Layer(nn.Module):
    def __init__(self, config):
        super().__init__()
        width, inner = config["hidden_size"], config["intermediate_size"]
        self.attention = nn.ModuleDict({"self": SelfAttention(config), "output": Output(config, width)})
        self.intermediate = nn.ModuleDict({"dense": nn.Linear(width, inner)})
        self.output = Output(config, inner)

    def forward(self, x, mask):
        x = self.attention["output"](self.attention["self"](x, mask), x)
        return self.output(F.gelu(self.intermediate["dense"](x)), x)


class Bert(nn.Module):
    """Token ids of shape (batch, length) to vectors of shape (batch, length, width)."""

    def __init__(self, config):
        super().__init__()
        require(config, model_type="bert", hidden_act="gelu", position_embedding_type="absolute")
        self.config = config
        self.embeddings = Embeddings(config)
        layers = nn.ModuleList([Layer(config) for _ in range(config["num_hidden_layers"])])
        self.encoder = nn.ModuleDict({"layer": layers})

    def forward(self, input_ids, attention_mask=None, token_type_ids=None):
        """`attention_mask` is 1 for a token and 0 for padding."""
        x = self.embeddings(input_ids, token_type_ids)
        bias = None
        if attention_mask is not None:
            bias = sg.where(attention_mask[:, None, None, :] != 0, 0.0, -float("inf")).to(x.dtype)
        for layer in self.encoder["layer"]:
            x = layer(x, bias)
        return x


def sentence_vectors(bert, tokens, mask, first_token_only=False):
    """A vector of length one for each row of tokens, so that a dot product is a cosine."""
    vectors = bert(tokens, mask)
    pooled = vectors[:, 0] if first_token_only else sg.sum(vectors * mask[:, :, None], axis=1)
    return pooled * sg.rsqrt(sg.sum(pooled * pooled, axis=1, keepdims=True))


def load_bert(folder):
    """The encoder in a folder with config.json and model.safetensors, in evaluation mode."""
    folder = Path(folder)
    model = from_config(Bert, folder)
    # A checkpoint with a task's head has the encoder under "bert.". Heads and the pooler are not needed.
    stored = {key.removeprefix("bert."): value for key, value in sg.load(folder / "model.safetensors").items()}
    model.load_state_dict({key: stored[key] for key in model.state_dict() if key in stored}, assign=True)
    return model.eval()
