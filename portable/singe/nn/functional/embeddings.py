"""Looking up the rows of a weight."""

from ...core.arguments import integer, tensor_of
from ...core.compat import load
from ...core.dispatch import apply
from ...core.rules import partials
from ...ops.creation import ones, zeros
from ...ops.elementwise import where
from ...ops.fusable import adjustment
from ...ops.gathering import block_pattern, gather_at, index_of, scatter_at
from ...ops.statistics import wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.tensor import Tensor


def _shorten_rows(table: "Tensor", indices: "Tensor", rows: "Tensor", max_norm: float, p: float) -> None:
    norms = load("nn.functional.distances").length("embedding", wide(rows), p, -1, True)
    table[indices] = (rows * where(norms > max_norm, max_norm / (norms + 1e-7), 1)).astype(table.dtype, copy=False)


def _frequencies(indices: "Tensor", weight: "Tensor") -> "Tensor":
    """How often each index occurs among them all."""
    pattern, tally = block_pattern("embedding", 1, 0, indices.ndim), zeros(weight.shape[0], device=weight.device)
    return gather_at(scatter_at(tally, ones((), device=weight.device), (indices,), pattern, "add"), (indices,), pattern)


_SCALE_GRADIENT = adjustment(
    "scale_gradient", lambda x, factor: x.clone(), partials(("x1", lambda g, factor: g * factor))
)


def embedding(
    input: "Tensor",
    weight: "Tensor",
    padding_idx: "int | None" = None,
    max_norm: "float | None" = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> "Tensor":
    """The rows of `weight` at the given indices. The row at `padding_idx` gets no gradient.

    With `max_norm`, rows that are looked up and longer than it are first shortened in place. The gradient is
    dense whatever `sparse` says.
    """
    indices = index_of("embedding", input)
    if tensor_of("embedding", weight).ndim != 2:
        raise ValueError(f"embedding: the weight must have two axes, but its shape is {weight.shape}")
    count, pattern = weight.shape[0], block_pattern("embedding", 2, 0, indices.ndim, wraps=False)
    if padding_idx is not None and not -count <= integer("embedding", "padding_idx", padding_idx) < count:
        raise IndexError(f"embedding: padding_idx {padding_idx} is out of range for {count} rows")
    if max_norm is not None:
        table = weight.detach()
        _shorten_rows(table, indices, gather_at(table, (indices,), pattern), max_norm, norm_type)
    rows = gather_at(weight, (indices,), pattern)
    if scale_grad_by_freq and rows.requires_grad:
        rows = apply(_SCALE_GRADIENT, (rows, 1 / _frequencies(indices, weight).unsqueeze(-1)))
    if padding_idx is not None and rows.requires_grad:
        rows = where((indices == padding_idx % count).unsqueeze(-1), rows.detach(), rows)
    return rows
