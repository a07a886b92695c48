"""The functions behind the modules, with PyTorch's names, signatures and defaults."""

from ...core.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "nn.functional.activations": "gelu",
        "nn.functional.attention": "scaled_dot_product_attention",
        "nn.functional.dense": "embedding linear",
        "nn.functional.norms": "layer_norm",
        "nn.functional.softmaxes": "log_softmax softmax",
        "ops.elementwise": "sigmoid tanh",
    },
)
