"""Layers that are one weight matrix: multiplied by, or looked up in."""

from ...core.arguments import integer, tensor_of
from ...core.dispatch import Op, apply
from ...core.rules import partials
from ...ops.elementwise import where
from ...ops.gathering import block_pattern, gather_at, index_of
from ...ops.maps import common
from ...ops.products import as_rows, matmul

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.dispatch import Layouts, Tensors
    from ...core.layout import Layout
    from ...core.tensor import Tensor


def _infer_linear(layouts: "Layouts") -> "Layout":
    x, weight = layouts[:2]
    if weight.ndim != 2 or x.shape[-1:] != weight.shape[1:]:
        raise ValueError(f"linear: an input of shape {x.shape} does not fit a weight of shape {weight.shape}")
    if layouts[2:] and layouts[2].shape != weight.shape[:1]:
        raise ValueError(f"linear: a bias of shape {layouts[2].shape} does not fit a weight of shape {weight.shape}")
    return x.result(x.shape[:-1] + weight.shape[:1])


def _linear(inputs: "Tensors") -> "Tensor":
    y = matmul(inputs[0], inputs[1].mT)
    return y + inputs[2] if inputs[2:] else y


LINEAR = Op(
    "linear",
    _infer_linear,
    promote=common,
    decompose=_linear,
    gradient=partials(
        ("x1", lambda g, weight: matmul(g, weight)),
        ("x0", lambda g, x: matmul(as_rows(g).mT, as_rows(x))),
        ("", lambda g: g),
    ),
)


def linear(input: "Tensor", weight: "Tensor", bias: "Tensor | None" = None) -> "Tensor":
    """input @ weight.T + bias."""
    return apply(LINEAR, (input, weight) if bias is None else (input, weight, bias))


def embedding(input: "Tensor", weight: "Tensor", padding_idx: "int | None" = None) -> "Tensor":
    """The rows of `weight` at the given indices. The row at `padding_idx` gets no gradient."""
    indices = index_of("embedding", input)
    if tensor_of("embedding", weight).ndim != 2:
        raise ValueError(f"embedding: the weight must have two axes, but its shape is {weight.shape}")
    rows = gather_at(weight, (indices,), block_pattern("embedding", 2, 0, indices.ndim, wraps=False))
    if padding_idx is None:
        return rows
    count = weight.shape[0]
    if not -count <= integer("embedding", "padding_idx", padding_idx) < count:
        raise IndexError(f"embedding: padding_idx {padding_idx} is out of range for {count} rows")
    return where((indices == padding_idx % count).unsqueeze(-1), rows.detach(), rows) if rows.requires_grad else rows
