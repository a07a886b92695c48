"""Checking, on each call, that the state which a capture took for granted is still there."""

import sys

from ..core.storage import changes
from .holders import ABSENT, Attributes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .holders import Filled, Holder, Slot
    from .state import Snapshot


def _checker(slots: "list[Filled]", holders: "list[Holder]", arrays: "list[Any]") -> "Callable[[], bool]":
    """The common kinds of slot are read without a call, which for a tiny model would cost more than its layers."""
    items, attributes, others = [], [], []
    tables = {holder: holder.table() for holder in holders}
    for holder, key, value in slots:
        if value is not ABSENT and tables[holder] is not None:
            items.append((tables[holder], key, value))
        elif value is not ABSENT and type(holder) is Attributes:
            attributes.append((holder.owner, key, value))
        else:
            others.append((holder, key, value))
    sized = [holder.owner if table is None else table for holder, table in tables.items() if holder.is_sized]
    sizes = [(owner, len(owner)) for owner in sized]
    ordered = [holder.order() or () for holder in holders]
    orders = [(owner, list(map(id, owner))) for owner in ordered if len(owner) > 1]
    has_rare_kinds = bool(others or orders or arrays)

    def are_unchanged() -> bool:
        try:
            for owner, key, value in items:
                if owner[key] is not value:
                    return False
            for owner, key, value in attributes:
                if getattr(owner, key) is not value:
                    return False
        except (AttributeError, LookupError, ValueError):
            return False
        for owner, size in sizes:
            if len(owner) != size:
                return False
        return not has_rare_kinds or are_rare_kinds_unchanged()

    def are_rare_kinds_unchanged() -> bool:
        return (
            all(holder.get(key) is value for holder, key, value in others)
            and all(list(map(id, owner)) == keys for owner, keys in orders)
            and all(read() == contents for _, read, contents in arrays)
        )

    return are_unchanged


def is_borrowed(array: "Any", buffers: "list[Any]") -> bool:
    """A graph reads such an array on every call, so it is free to change."""
    numpy = sys.modules.get("numpy")
    return any(numpy.may_share_memory(array, each) if numpy else memoryview(each).obj is array for each in buffers)


class Guards:
    """Modules and tensors announce their changes, so they are looked at only after one. The rest is polled."""

    def __init__(
        self, snapshot: "Snapshot", holders: "list[Holder]", exempt: "set[Slot]", borrowed: "list[Any]"
    ) -> None:
        self.tensors = snapshot.tensors
        self.slots = [
            (holder, key, value)
            for holder in holders
            for key, value in holder.before.items()
            if not exempt or (holder, key) not in exempt
        ]
        arrays = [each for each in snapshot.arrays if not is_borrowed(each[0], borrowed)]
        self.is_polled = bool(arrays) or not all(holder.is_quiet for holder in holders)
        self.poll, self._look = [
            _checker(
                [slot for slot in self.slots if slot[0].is_quiet is quiet],
                [holder for holder in holders if holder.is_quiet is quiet],
                [] if quiet else arrays,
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
