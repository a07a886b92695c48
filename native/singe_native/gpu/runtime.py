"""What the GPU backend asks of a device's API: memory, transfers, kernels, and one queue that runs them in order."""

from __future__ import annotations

import copy
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from singe.core.host import new_lock

from .pool import Pool

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel, Plan
    from singe.core.dtypes import DType
    from singe.core.tensor import Tensor
    from singe.kernel.ir import Program
    from singe.kernel.launches import Machine

    from .sharing import Sharing

    Launch = Callable[[Sequence[Tensor]], None]


class Limits(NamedTuple):
    tensor_bytes: int
    threads: int  # how many it takes to occupy the device
    buffers: int = 64  # of a kernel that fuses ops


@dataclass
class Fault:
    kind: Callable[[str], Exception]
    message: str


class Runtime:
    """Any thread may call any method. `lock` keeps the queue in order."""

    name: str
    description: str  # names the card and its software
    dtypes: Sequence[DType]
    limits: Limits
    machine: Machine
    has_branches = False  # whether the parts of a recording may run side by side
    sharing: Sharing | None = None  # if other libraries can use the device's memory

    def __init__(self) -> None:
        self.lock = new_lock()
        self.pool = Pool(self)
        self.faults: WeakValueDictionary[int, Fault] = WeakValueDictionary()  # by the number that a kernel leaves
        self.recorded: list[Any] | None = None  # while recording: all that a replay needs kept alive
        self.suspects: set[threading.Thread] = set()  # have queued work that may fault, since the last wait
        self._owed: WeakKeyDictionary[threading.Thread, Exception] = WeakKeyDictionary()
        self._recorder: int | None = None
        self._process = os.getpid()

    def reserve(self, nbytes: int) -> Any:
        """The handle of a new block, or a MemoryError."""
        raise NotImplementedError

    def release(self, block: Any) -> None:
        """Gives a block, which no queued work uses, back to the system."""
        raise NotImplementedError

    def write(self, block: Any, data: memoryview) -> None:
        """Queues a copy of `data`, which the caller may change at once, to the start of a block."""
        raise NotImplementedError

    def read(self, block: Any, into: memoryview, start: int = 0) -> int:
        """Waits, and copies any bytes of a block to the host. Returns and clears a kernel's fault, or 0."""
        raise NotImplementedError

    def wait(self) -> None:
        """Waits for all queued work, and leaves any fault in place."""
        raise NotImplementedError

    def wait_for_others(self) -> None:
        """Waits for the work of the libraries to which memory has been lent."""
        raise NotImplementedError

    def submit(self) -> None:
        """Has the device start on what is queued, if it would not by itself."""

    def load(self, program: Program) -> Any:
        """The compiled kernel. It must not refer to the program, which is the weak key of a cache."""
        raise NotImplementedError

    def launcher(self, kernel: Any, blocks: int, integers: Sequence[int]) -> Launch:
        """A function that queues one run of a kernel. The integers are its first fault's number, then its sizes.

        It takes the tensors, and optionally numbers to stand for the first few sizes in that run.
        """
        raise NotImplementedError

    def shortcut(self, launch: Launch, call: Call, kernel: Kernel) -> Plan | None:
        """Optionally, a quicker plan for a call whose kernel does nothing but `launch(inputs + outputs)`."""
        return None

    def record(self, run: Callable[[], object]) -> Callable[[], None]:
        """Notes the launches that `run` makes, in place of making them. Returns a function that queues them as one.

        Each replay works on the same memory, which it keeps alive.
        """
        raise NotImplementedError

    def branch(self, run: Callable[[], object], after: Sequence[Any]) -> object:
        """While recording: notes launches that wait only for some earlier branches, given as this returned them."""
        run()
        return None

    def seconds(self, run: Callable[[], object]) -> float:
        """How long the device takes over the work that `run` queues."""
        raise NotImplementedError

    def synchronize(self) -> None:
        self.download(None, 0, memoryview(bytearray()))

    def download(self, block: Any, start: int, into: memoryview) -> None:
        """Reads, and raises any fault. Each thread that may have caused it gets it too, or would trust its results."""
        with self.direct():
            thread = threading.current_thread()
            if fault := self.read(block, into, start):
                meaning = self.faults.get(fault, Fault(IndexError, f"a kernel on {self.name} has failed"))
                error = meaning.kind(meaning.message)
                self._owed.update({each: copy.copy(error) for each in (*self.suspects, thread)})
            self.suspects.clear()
            if self._owed and thread in self._owed:
                raise self._owed.pop(thread)

    def is_recording(self) -> bool:
        """Whether this thread is. Any other would have to wait for the lock."""
        return self._recorder == threading.get_ident()

    def direct(self) -> AbstractContextManager[object]:
        """Holds the queue, for something that a recording cannot contain."""
        if self.is_recording():
            raise RuntimeError(f"{self.name}: cannot transfer, wait or record while launches are being recorded")
        return self.lock  # type: ignore[no-any-return]

    @contextmanager
    def recording(self) -> Iterator[list[Any]]:
        with self.direct(), uninterrupted():
            self.recorded, self._recorder = [], threading.get_ident()
            try:
                yield self.recorded
            finally:
                self.recorded = self._recorder = None

    def check_process(self) -> None:
        if os.getpid() != self._process:
            raise RuntimeError(f"{self.name}: a device does not survive fork; start processes with 'spawn'")


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Puts off Ctrl-C until the end of some steps that would leave the queue broken if they stopped half way."""
    handler, presses = signal.getsignal(signal.SIGINT), []
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, lambda *press: presses.append(press))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if presses:
            handler(*presses[0])


def needs_extra(device: str, what: str) -> RuntimeError:
    return RuntimeError(f"device {device!r} needs {what}: in singe's source folder, pip install './native[{device}]'")
