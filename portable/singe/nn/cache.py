"""The keys and values that attention has seen, so that decoding projects each position once."""

from ..core.compat import thread_id
from ..core.storage import interceptors
from ..ops.assembly import concat
from ..ops.creation import empty
from .checks import count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.dispatch import Tensors
    from ..core.tensor import Tensor


class KeyValueCache:
    """Pass one as `cache=` to an attention or transformer module, and then give that module only new positions.

    A cache serves one module and one batch of sequences. A `fixed` one is for attending to a memory: instead of
    growing, it keeps that memory's keys and values for as long as the same tensor is passed unchanged.
    """

    def __init__(self, fixed: bool = False) -> None:
        self.fixed = fixed
        self._length = 0
        self._stores: "Tensors" = ()  # keys and values as (batch, heads, capacity, features)
        self._sources: "list[tuple[Any, ...]]" = []
        self._parts: "dict[Any, KeyValueCache]" = {}

    @property
    def length(self) -> int:
        """How many positions have been seen, which is the position of the next one."""
        return max([self._length] + [part.length for part in self._parts.values()])

    def truncate(self, length: int) -> None:
        """Forget the positions from `length` on."""
        self._length = min(self._length, count(self, "length", length, 0))
        for part in self._parts.values():
            part.truncate(length)

    def part(self, name: "Any", fixed: bool = False) -> "KeyValueCache":
        """The cache of one of the module's children."""
        if name not in self._parts:
            self._parts[name] = KeyValueCache(fixed)
        return self._parts[name]

    def recall(self, sources: "Tensors", project: "Callable[[], Tensors]") -> "Tensors":
        """What `project` gives, which is only called if `sources` are not what they were last time."""
        interceptor = interceptors.get(thread_id())
        if interceptor and not interceptor.has_values:  # a compiled function would not compare the versions again
            return project()
        states = [(x.storage, x.storage.version, x.layout, x.offset) for x in sources]
        if states != self._sources or any(x.storage.shared for x in sources):
            self._stores, self._sources = project(), states
        return self._stores

    def extend(self, keys: "Tensor", values: "Tensor") -> "Tensors":
        """Append positions along the last axis but one, and return all the keys and values so far."""
        start, added = self._length, keys.shape[-2]
        if start:
            stores = [self._appended(store, new, start) for store, new in zip(self._stores, (keys, values))]
        else:
            stores = [keys.clone(), values.clone()]
        self._stores, self._length = tuple(stores), start + added
        return tuple([store.narrow(-2, 0, self._length) for store in stores])

    @staticmethod
    def _appended(store: "Tensor", new: "Tensor", start: int) -> "Tensor":
        if (store.shape[:-2], store.shape[-1], store.dtype) != (new.shape[:-2], new.shape[-1], new.dtype):
            held = store.shape[:-2] + (start, store.shape[-1])
            raise ValueError(f"KeyValueCache: cannot append {new.dtype} {new.shape} to {store.dtype} {held}")
        # Backward needs the earlier steps' keys untouched, also where only the queries are trained.
        if store.requires_grad or new.requires_grad or store.storage.witness is not None:
            return concat((store.narrow(-2, 0, start), new), -2)
        end = start + new.shape[-2]
        if end > store.shape[-2]:  # doubling keeps the copying linear in the length
            room = empty(new.shape[:-2] + (2 * end, new.shape[-1]), dtype=new.dtype, device=new.device)
            room.narrow(-2, 0, start).copy_(store.narrow(-2, 0, start))
            store = room
        store.narrow(-2, start, end - start).copy_(new)
        return store
