"""Batches of sequences whose lengths differ."""

from ...core.arguments import one_of, tensor_of
from ...ops.assembly import stack
from ...ops.padding import pad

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
    longest, rest = max(map(len, items)), [(0, 0)] * (first.ndim - 1)
    for place, x in enumerate(items):
        if len(x) < longest:
            widths = (longest - len(x), 0) if left else (0, longest - len(x))
            items[place] = pad(x, [widths] + rest, "constant", padding_value)
    return stack(items, 0 if batch_first else 1)
