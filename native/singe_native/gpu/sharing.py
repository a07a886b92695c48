"""A card's memory, lent to other libraries or borrowed from them. DLPack's capsules are singe.exchange's work.

Either side may drop a tensor while its own stream still has work queued on it. So memory that was borrowed goes back
only once our stream has passed that point, and the pool reuses memory that was lent only after a wait for the card.
"""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, Any
from weakref import ref

from singe.core.dtypes import uint8
from singe.core.layout import dense
from singe.core.tensor import Tensor, wrap

from . import vendors
from .pool import DeviceStorage

if TYPE_CHECKING:
    from .streams import StreamRuntime

_ALIGNMENT = 256  # of every allocation on a card, and so of every storage's pointer
_UNORDERED = -1  # the consumer's stream, if it orders its work by itself


class Sharing:
    def __init__(self, runtime: StreamRuntime) -> None:
        self._runtime = runtime
        self.place = (runtime.vendor.dlpack_type, 0)
        # What producers are told to order their work before. The runtime's own may be recording in another thread.
        self.inlet = runtime.make("new_stream", vendors.NON_BLOCKING)
        self._signal = runtime.make("new_event", vendors.NO_TIMING)
        self._owners: dict[object, object] = {}  # by a weak reference to the storage, which then joins `_dropped`
        self._dropped: list[object] = []
        self._returning: deque[tuple[int, list[object]]] = deque()  # each behind an event

    def lend(self, x: Tensor, stream: Any) -> int:
        """The address of `x`, for work that is queued on the consumer's stream from now on."""
        vendor, storage = self._runtime.vendor, x.storage
        assert isinstance(storage, DeviceStorage)
        stream = vendor.default_stream if stream is None else stream
        if type(stream) is not int or stream < _UNORDERED or stream in vendor.barred_streams:
            raise ValueError(f"__dlpack__: {stream!r} is not a stream of {vendor.name}")
        if storage.witness is not None:
            storage.witness.append(wrap(storage, dense((storage.nbytes,), uint8, x.device)).clone().storage)
        address: int = storage.pointer + x.offset
        self._runtime.pool.lend(storage)
        storage.count_write()
        if stream != _UNORDERED:
            self._order(self._runtime.stream, stream)
        return address

    def follow_producer(self, knows_inlet: bool) -> None:
        """One that was not told of a stream has ordered its work before the default one."""
        self._order(self.inlet if knows_inlet else self._runtime.vendor.default_stream, self._runtime.stream)

    def _order(self, first: int, second: int) -> None:
        with self._runtime.direct():
            self._runtime.call("record_event", self._signal, first)
            self._runtime.call("follow_event", second, self._signal, 0)

    def borrow(self, address: int, nbytes: int, owner: object, writable: bool) -> tuple[DeviceStorage, int]:
        """Storage round some bytes that last as long as `owner`, and where they start in it."""
        self.give_back()
        storage, offset = DeviceStorage(), address % _ALIGNMENT
        storage.shared, storage.writable = True, writable
        storage.pointer, storage.nbytes = address - offset, offset + nbytes
        self._owners[ref(storage, self._dropped.append)] = owner
        return storage, offset

    def has_dues(self) -> bool:
        return bool(self._dropped or self._returning)

    def give_back(self, waits: bool = False) -> None:
        """Lets go of the borrowed memory that neither a tensor nor queued work needs."""
        if not self.has_dues():
            return
        runtime = self._runtime
        with runtime.direct():
            if dropped := [self._dropped.pop() for _ in range(len(self._dropped))]:
                self._returning.append((runtime.make("new_event", vendors.NO_TIMING), dropped))
                runtime.call("record_event", self._returning[-1][0], runtime.stream)
            if waits and self._returning:
                runtime.call("wait_for_event", self._returning[-1][0])
            while self._returning and not runtime.driver.query_event(self._returning[0][0]):
                event, dropped = self._returning.popleft()
                runtime.call("destroy_event", event)
                for each in dropped:
                    del self._owners[each]
