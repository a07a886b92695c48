"""What earlier captures of a function have learnt. A slot that is seen to vary becomes one more argument."""

from ..core.tensor import Tensor
from .arguments import is_operand
from .state import Names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .guards import Guards
    from .holders import Holder, Slot

_MOST_SLOTS = 1 << 16
_VARYING = 2  # changes. A weight that is replaced once had better stay a constant.


def is_numeric(value: "Any") -> bool:
    return type(value) in (int, float) or (type(value) is tuple and all(map(is_numeric, value)))


def is_data(value: "Any") -> bool:
    """Whether a slot with this value could become an argument."""
    if type(value) is tuple:
        return all(map(is_data, value))
    return value is None or is_numeric(value) or (type(value) is Tensor and is_operand(value))


class History:
    """It keeps no owner alive. If another takes its id, a slot becomes an argument needlessly, which does no harm."""

    def __init__(self) -> None:
        self.names = Names()
        self._changes: "dict[tuple[int, Any], int]" = {}

    def varying(self, holders: "list[Holder]") -> "list[Slot]":
        return [
            (holder, key)
            for holder in (holders if self._changes else ())
            for key, value in holder.before.items()
            if self._changes.get((id(holder.owner), key), 0) >= _VARYING and is_data(value)
        ]

    def note(self, holder: "Holder", key: "Any", is_routine: bool) -> None:
        if len(self._changes) > _MOST_SLOTS:
            self._changes.clear()
        slot = id(holder.owner), key
        self._changes[slot] = _VARYING if is_routine else self._changes.get(slot, 0) + 1

    def learn(self, guards: "Guards") -> bool:
        """Note why the guards fail, and say whether they may well hold again, as after a module's mode is toggled."""
        broken = guards.broken()
        for holder, key, value in broken:
            if is_data(value):
                self.note(holder, key, is_numeric(value))
        return bool(broken) and all(type(value) in (bool, str) for _, _, value in broken)
