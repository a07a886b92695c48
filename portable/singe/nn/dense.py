"""Layers that are one weight tensor: multiplied by, or looked up in."""

from ..core.arguments import integer, tensor_of
from . import init
from .checks import count
from .deferred import amend
from .module import Module
from .parameter import Parameter, new_parameter
from .wrapper import F

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.strides import Shape
    from ..core.tensor import Tensor


class Weighted(Module):
    """A weight and perhaps a bias, both uniform within one over the root of the fan-in."""

    bias: "Parameter | None"

    def __init__(self, shape: "Shape", biases: "int | None", device: "Any", dtype: "Any") -> None:
        super().__init__()
        self.weight = new_parameter(self, shape, device, dtype)
        self.register_parameter("bias", None if biases is None else new_parameter(self, biases, device, dtype))
        self.reset_parameters()

    def _fan_in(self) -> int:
        return init.fans(type(self).__name__, self.weight)[0]

    def reset_parameters(self) -> None:
        """Initialize the parameters again."""
        bound = self._fan_in() ** -0.5 if self._fan_in() else 0.0
        for x in (self.weight, self.bias):
            if x is not None:
                init.uniform_(x, -bound, bound)


class Linear(Weighted):
    """input @ weight.T + bias."""

    _shown = "in_features out_features bias"

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: "Any" = None, dtype: "Any" = None
    ) -> None:
        self.in_features = count(self, "in_features", in_features, 0)
        self.out_features = count(self, "out_features", out_features, 0)
        super().__init__((out_features, in_features), out_features if bias else None, device, dtype)

    def forward(self, input: "Tensor") -> "Tensor":
        return F.linear(input, self.weight, self.bias)


class Bilinear(Weighted):
    """input1 @ weight[k] @ input2 + bias[k], for each output feature k."""

    _shown = "in1_features in2_features out_features bias"

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: "Any" = None,
        dtype: "Any" = None,
    ) -> None:
        self.in1_features, self.in2_features, self.out_features = in1_features, in2_features, out_features
        super().__init__((out_features, in1_features, in2_features), out_features if bias else None, device, dtype)

    def _fan_in(self) -> int:
        return self.in1_features

    def forward(self, input1: "Tensor", input2: "Tensor") -> "Tensor":
        return F.bilinear(input1, input2, self.weight, self.bias)


class Embedding(Module):
    """A table of vectors, looked up by index. The row at `padding_idx` starts as zeros and is not trained."""

    _shown = "num_embeddings embedding_dim padding_idx"

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: "int | None" = None,
        max_norm: "float | None" = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        *,
        device: "Any" = None,
        dtype: "Any" = None,
    ) -> None:
        super().__init__()
        self.num_embeddings = count(self, "num_embeddings", num_embeddings, 0)
        self.embedding_dim = count(self, "embedding_dim", embedding_dim, 0)
        if padding_idx is not None:
            if not -num_embeddings <= integer("Embedding", "padding_idx", padding_idx) < num_embeddings:
                raise IndexError(f"Embedding: padding_idx {padding_idx} is out of range for {num_embeddings} rows")
            padding_idx %= num_embeddings
        self.padding_idx, self.max_norm, self.norm_type = padding_idx, max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self.weight = new_parameter(self, (num_embeddings, embedding_dim), device, dtype)
        self.reset_parameters()

    @classmethod
    def from_pretrained(cls, embeddings: "Tensor", freeze: bool = True, *args: "Any", **kwargs: "Any") -> "Embedding":
        """A layer over the memory of an existing table. Further arguments start from `padding_idx`."""
        if tensor_of("Embedding", embeddings).ndim != 2:
            raise ValueError(f"Embedding: the table must have two axes, but its shape is {embeddings.shape}")
        layer = cls(embeddings.shape[0], embeddings.shape[1], *args, **kwargs)
        layer.weight = Parameter(embeddings, not freeze)
        return layer

    def reset_parameters(self) -> None:
        """Initialize the parameters again."""
        init.normal_(self.weight)
        row = self.padding_idx
        if row is not None:
            amend(self.weight, lambda weight: weight[row].zero_())

    def forward(self, input: "Tensor") -> "Tensor":
        return F.embedding(
            input, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse
        )
