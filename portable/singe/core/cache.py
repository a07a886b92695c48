"""The one eviction policy, shared by every table that would otherwise grow with use."""

from .compat import MICROPYTHON, SMALL_HEAP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    Key = TypeVar("Key")
    Value = TypeVar("Value")

CAPACITY = 2 if SMALL_HEAP else 128 if MICROPYTHON else 4096


def remember(cache: "dict[Key, Value]", key: "Key", value: "Value") -> "Value":
    """Store and return `value`, first emptying a full cache.

    Entries are cheap to rebuild, and starting over keeps a hit down to one dict look-up, with no
    recency to record and no lock to take.
    """
    if len(cache) >= CAPACITY:
        cache.clear()
    cache[key] = value
    return value
