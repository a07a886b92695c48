"""What the GPU backend asks of a device's API: memory, transfers, kernels, and one queue that runs them in order."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakValueDictionary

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
        self.lock = threading.RLock()
        self.pool = Pool(self)
        self.faults: WeakValueDictionary[int, Fault] = WeakValueDictionary()  # by the number that a kernel leaves
        self.recorded: list[Any] | None = None  # while recording: all that a replay needs kept alive

    def reserve(self, nbytes: int) -> Any:
        """The handle of a new block, or None if memory is short."""
        raise NotImplementedError

    def release(self, blocks: list[Any]) -> None:
        """Gives blocks back to the system, once the work queued on them is done."""
        raise NotImplementedError

    def write(self, block: Any, data: memoryview) -> None:
        """Queues a copy of `data`, which the caller may change at once, to the start of a block."""
        raise NotImplementedError

    def read(self, block: Any, into: memoryview) -> int:
        """Copies the start of a block to the host, and returns what `wait` does."""
        raise NotImplementedError

    def wait(self) -> int:
        """Waits for all queued work. Returns and clears the fault that a kernel has left, or 0."""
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
        self.report(self.wait())

    def report(self, fault: int) -> None:
        if fault:
            meaning = self.faults.get(fault, Fault(IndexError, f"a kernel on {self.name} has failed"))
            raise meaning.kind(meaning.message)

    @contextmanager
    def direct(self) -> Iterator[None]:
        """Holds the queue, for something that a recording cannot contain."""
        with self.lock:
            if self.recorded is not None:
                raise RuntimeError(f"{self.name}: cannot transfer, wait or record while launches are being recorded")
            yield

    @contextmanager
    def recording(self) -> Iterator[list[Any]]:
        with self.direct():
            self.recorded = []
            try:
                yield self.recorded
            finally:
                self.recorded = None


def needs_extra(device: str, what: str) -> RuntimeError:
    return RuntimeError(f"device {device!r} needs {what}: in singe's source folder, pip install './native[{device}]'")
