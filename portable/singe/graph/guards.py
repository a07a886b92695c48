"""Checking, on each call, that the state which a capture took for granted is still there."""

from ..core.storage import changes
from .state import ABSENT, Holder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .state import Snapshot

    Slot = tuple[Holder, Any]


class Guards:
    """Modules and tensors announce their changes, so they are looked at only after one. The rest is polled."""

    def __init__(self, snapshot: "Snapshot", holders: "list[Holder]", exempt: "set[Slot]", logs: "set[Holder]") -> None:
        self.holders, self.tensors = holders, snapshot.tensors
        self.slots: "tuple[list[Any], list[Any]]" = [], []  # polled, and quiet
        self.sizes: "tuple[list[Any], list[Any]]" = [], []
        for holder in holders:
            get = holder.owner.get if type(holder.owner) is dict else lambda key, _, get=holder.get: get(key)
            self.slots[holder.quiet].extend(
                [(get, key, value, holder) for key, value in holder.before.items() if (holder, key) not in exempt]
            )
            if holder.keys is None and holder not in logs:
                self.sizes[holder.quiet].append((holder.owner, len(holder.owner)))
        self.is_polled = bool(self.slots[0] or self.sizes[0])
        self.checked = -1

    def poll(self, quiet: bool = False) -> bool:
        for get, key, value, _ in self.slots[quiet]:
            if get(key, ABSENT) is not value:
                return False
        for owner, size in self.sizes[quiet]:  # noqa: SIM110 (`all` would cost more than a small model)
            if len(owner) != size:
                return False
        return True

    def hold(self) -> bool:
        count = changes[0]
        if count != self.checked:
            if not self.poll(quiet=True) or self.moved_tensors():
                return False
            self.checked = count
        return self.poll()

    def moved_tensors(self) -> bool:
        return any(
            x.storage is not storage or x.layout is not layout or x.offset != offset
            for x, storage, layout, offset in self.tensors
        )

    def broken(self) -> "list[tuple[Holder, Any, Any]]":
        """Each slot that has changed, with what it used to hold."""
        slots = self.slots[0] + self.slots[1]
        return [(holder, key, value) for get, key, value, holder in slots if get(key, ABSENT) is not value]
