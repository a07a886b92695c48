"""Walking several strided arrays together, a bounded run at a time."""

from ..core.compat import CHUNK
from ..core.strides import coalesce, positions, without

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ..core.strides import Shape


class Runs:
    """Splits a loop nest into runs along one axis, on which array `i` advances by `steps[i]`.

    Python's cost is per run, so the runs lie along the longest axis, unless the order must be row-major.
    """

    def __init__(self, shape: "Sequence[int]", strides: "Sequence[Shape]", in_order: bool = False) -> None:
        extents, merged = coalesce(shape, strides)
        axis = len(extents) - 1
        if not in_order and extents[axis] < 64:
            axis = extents.index(max(extents))
        self.length = extents[axis]
        self.steps = [each[axis] for each in merged]
        self.outer_shape = without(extents, (axis,))
        self.outer_strides = [without(each, (axis,)) for each in merged]

    def walk(self, starts: "Sequence[int]", limit: int = CHUNK) -> "Iterator[tuple[Sequence[int], int]]":
        """For each run, where it begins in each array, and its length."""
        length = self.length
        for firsts in zip(*[positions(self.outer_shape, *each) for each in zip(self.outer_strides, starts)]):
            if 0 < length <= limit:
                yield firsts, length
                continue
            for done in range(0, length, limit):
                yield ([first + done * step for first, step in zip(firsts, self.steps)], min(limit, length - done))
