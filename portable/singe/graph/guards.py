"""Checking, on each call, that the state which a capture took for granted is still there."""

from ..core.storage import changes
from .state import ABSENT, Attributes, Holder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .state import Snapshot

    Slot = tuple[Holder, Any]
    Filled = tuple[Holder, Any, Any]  # a slot and its value


def _checker(slots: "list[Filled]", sized: "list[Any]") -> "Callable[[], bool]":
    """The common kinds of slot are read without a call, which for a tiny model would cost more than its layers."""
    items, cells, others = [], [], []
    for holder, key, value in slots:
        if type(holder.owner) in (dict, list) and value is not ABSENT:
            items.append((holder.owner, key, value))
        elif type(holder) is Attributes and key == "cell_contents" and value is not ABSENT:
            cells.append((holder.owner, value))
        else:
            others.append((holder, key, value))
    sizes = [(owner, len(owner)) for owner in sized]

    def are_unchanged() -> bool:
        try:
            for owner, key, value in items:
                if owner[key] is not value:
                    return False
            for cell, value in cells:
                if cell.cell_contents is not value:
                    return False
        except (LookupError, ValueError):
            return False
        for owner, size in sizes:
            if len(owner) != size:
                return False
        return not others or all(holder.get(key) is value for holder, key, value in others)

    return are_unchanged


class Guards:
    """Modules and tensors announce their changes, so they are looked at only after one. The rest is polled."""

    def __init__(self, snapshot: "Snapshot", holders: "list[Holder]", exempt: "set[Slot]", logs: "set[Holder]") -> None:
        self.tensors = snapshot.tensors
        self.slots = [
            (holder, key, value)
            for holder in holders
            for key, value in holder.before.items()
            if not exempt or (holder, key) not in exempt
        ]
        sized = [holder for holder in holders if holder.keys is None and holder not in logs]
        self.is_polled = not all(holder.quiet for holder in holders)
        self.poll, self._look = [
            _checker(
                [slot for slot in self.slots if slot[0].quiet is quiet],
                [holder.owner for holder in sized if holder.quiet is quiet],
            )
            for quiet in (False, True)
        ]
        self._checked = -1

    def hold(self) -> bool:
        count = changes[0]
        if count != self._checked:
            if not self._look() or any(
                x.storage is not storage or x.layout is not layout or x.offset != offset
                for x, storage, layout, offset in self.tensors
            ):
                return False
            self._checked = count
        return self.poll()

    def broken(self) -> "list[Filled]":
        """Each slot that has changed, with what it used to hold."""
        return [(holder, key, value) for holder, key, value in self.slots if holder.get(key) is not value]
