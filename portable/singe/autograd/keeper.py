"""How a checkpoint hears of what its function does: the ops, what they save, and the random draws."""

from ..core.compat import restoring, thread_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.storage import Storage
    from ..core.tensor import Tensor

    Kept = tuple[Tensor, int, list[Storage]]  # an untracked alias, with its storage's version and witness at the time

keepers: "dict[int, Keeper]" = {}  # by thread


def guard(x: "Tensor") -> "Kept":
    """`x` as it is now. Should its memory be shared before it is next written to, the witness gets a copy."""
    storage = x.storage
    if storage.witness is None:
        storage.witness = []
    return x, storage.version, storage.witness


class Keeper:
    """Takes charge in this thread for a `with` block."""

    outer: "Keeper | None" = None

    def note(self, name: str, inputs: "Sequence[Tensor]") -> None:
        """Hear of a call that is being recorded."""
        raise NotImplementedError

    def keep(self, x: "Tensor") -> "Kept | Callable[[], Kept]":
        """What a node is to hold for a tensor that it saves."""
        raise NotImplementedError

    def draw(self, generator: object, advance: "Callable[[], Any]") -> "Any":
        """A place in a generator's stream. `advance` takes the next one."""
        raise NotImplementedError

    def __enter__(self) -> None:
        self.outer = keepers.get(thread_id())
        keepers[thread_id()] = self

    def _leave(self, *exception: object) -> None:
        del keepers[thread_id()]
        if self.outer:
            keepers[thread_id()], self.outer = self.outer, None

    def _restorer(self) -> "Callable[[object], object]":
        thread, present = thread_id(), keepers.get(thread_id())
        return lambda _: keepers.update({thread: present}) if present else keepers.pop(thread, None)

    __exit__ = restoring(_restorer, _leave)


def notify(name: str, inputs: "Sequence[Tensor]") -> None:
    if thread_id() in keepers:
        keepers[thread_id()].note(name, inputs)


def repeatable(generator: object, advance: "Callable[[], Any]") -> "Any":
    """`advance()`, or while a checkpoint recomputes, what it gave the first time."""
    keeper = keepers.get(thread_id())
    return keeper.draw(generator, advance) if keeper else advance()
