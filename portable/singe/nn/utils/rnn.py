"""Batches of sequences whose lengths differ."""

from ...core.arguments import one_of, tensor_of
from ...ops.assembly import concat
from ...ops.creation import full

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from ...core.tensor import Tensor

__all__ = ["pad_sequence"]


def pad_sequence(
    sequences: "Iterable[Tensor]", batch_first: bool = False, padding_value: float = 0.0, padding_side: str = "right"
) -> "Tensor":
    """The sequences, padded to the longest and stacked as (time, batch, ...), or else with the batch first."""
    name = "pad_sequence"
    left = one_of(name, "padding_side", padding_side, ("left", "right")) == "left"
    items = [tensor_of(name, x) for x in sequences]
    if not items:
        raise ValueError(f"{name}: there are no sequences")
    first = items[0]
    for x in items:
        if not x.ndim or x.shape[1:] != first.shape[1:]:
            raise ValueError(f"{name}: expected sequences that differ only in length, not {first.shape} and {x.shape}")
    shape = (max(map(len, items)),) + first.shape[1:]
    filler = full((), padding_value, dtype=first.dtype, device=first.device).expand(shape)
    pieces: "list[Tensor]" = []
    for x in items:
        pieces += (filler[len(x) :], x) if left else (x, filler[len(x) :])
    batch = concat(pieces).reshape((len(items),) + shape)
    return batch if batch_first else batch.swapaxes(0, 1).contiguous()
