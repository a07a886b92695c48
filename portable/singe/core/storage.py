"""Storage: the bytes behind a tensor and all of its views."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Hashable
    from typing import Any

    from .interception import Interceptor

# Counts the events after which a compiled function must look again at what it took for granted.
changes = [0]

interceptors: "dict[int, Interceptor]" = {}  # by thread

# Derived forms may take this many times the storage's own bytes, beyond the first one.
_DERIVED_FACTOR = 4
_DERIVED_ENTRY_BYTES = 256


class Storage:
    """A block of bytes that counts its writes.

    `buffer` is the block as a flat buffer of bytes, and `pointer` is whatever handle a compiled backend
    keeps for it. `shared` says that outsiders can write to the block, so that `version` proves nothing.
    """

    # Most storages are short-lived results that never change these.
    pointer: "Any" = None
    shared = False
    writable = True
    version = 0
    derived: "Derived | None" = None
    witness: "list[Storage] | None" = None  # set by whoever needs the present bytes even if they become shared
    watched = False  # its next write counts among `changes`

    def __init__(self, buffer: "Any", shared: bool = False) -> None:
        self._buffer = buffer
        if shared:
            self.shared = True

    @property
    def buffer(self) -> "Any":
        return self._buffer

    def count_write(self) -> None:
        self.version += 1
        self.derived = self.witness = None
        if self.watched:
            self.watched = False
            changes[0] += 1

    def share(self) -> "Any":
        """The buffer, for someone who may write to it unseen."""
        if self.witness is not None:
            self.witness.append(Storage(bytearray(self.buffer)))
        self.shared = True
        self.count_write()
        return self.buffer

    def forms(self) -> "Derived":
        """Where to keep what is computed from these bytes. What a shared storage puts there is not kept."""
        derived = self.derived or Derived(_DERIVED_FACTOR * len(self.buffer))
        if not self.shared:
            self.derived = derived
        return derived


class ReadOnlyStorage(Storage):
    """Storage over `bytes`, or over any other buffer that must not change."""

    writable = False


class DeferredStorage(Storage):
    """Storage whose bytes are computed on first use, such as a weight that a checkpoint may yet replace."""

    def __init__(self, recipe: "Callable[[], Any]") -> None:
        super().__init__(None)
        self.recipe: "Callable[[], Any] | None" = recipe

    @property
    def buffer(self) -> "Any":
        recipe = self.recipe
        if recipe is not None:
            buffer = recipe()
            if self.recipe is recipe:  # otherwise another thread was quicker, and its buffer is in use
                self._buffer, self.recipe = buffer, None
        return self._buffer


class Derived:
    """Forms of a storage's contents, such as packed weights, that last until its next write."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.spent = 0
        self.entries: "dict[Hashable, Any]" = {}

    def keep(self, key: "Hashable", form: "Any", nbytes: int) -> None:
        nbytes += _DERIVED_ENTRY_BYTES
        if self.spent + nbytes > self.budget:
            self.entries, self.spent = {}, 0
        self.entries[key] = form
        self.spent += nbytes
