"""Random choices for tests, which depend on no kernel and disturb no generator."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import TypeVar

    Item = TypeVar("Item")

_MASK = 2**64 - 1


class Chance:
    """A linear congruential generator with Knuth's MMIX constants, seeded by a text."""

    def __init__(self, seed: str) -> None:
        self.state = 0
        for byte in seed.encode():
            self.state += byte
            self.unit()

    def unit(self) -> float:
        self.state = (self.state * 6364136223846793005 + 1442695040888963407) & _MASK
        return (self.state >> 11) / 2.0**53

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.unit()

    def below(self, count: int) -> int:
        return int(self.unit() * count)

    def pick(self, items: "Sequence[Item]") -> "Item":
        return items[self.below(len(items))]

    def some(self, items: "Sequence[Item]", count: int) -> "list[Item]":
        """Up to `count` of the items, none twice."""
        left = list(items)
        return [left.pop(self.below(len(left))) for _ in range(min(count, len(left)))]
