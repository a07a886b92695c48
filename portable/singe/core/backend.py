"""What a backend provides, and the devices that backends serve."""

from .compat import SMALL_HEAP, load, thread_id
from .elements import elements
from .storage import Storage, interceptors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..graph.compiling import Options
    from ..graph.ir import Graph
    from ..graph.programs import Program
    from .dispatch import Call, Kernel, Plan
    from .dtypes import DType
    from .elements import Elements
    from .tensor import Tensor


class Backend:
    """Runs ops on one device.

    Calls arrive validated, with their dtypes promoted and at least one output element. A backend must
    cover the primitive families; it may also take over any composite. The memory methods suit a backend
    that computes in ordinary Python buffers.
    """

    def kernel(self, call: "Call") -> "Kernel | None":
        """A function that fills the call's outputs, or None to have the op decomposed."""
        raise NotImplementedError

    def rewrite(self, call: "Call") -> "Plan | None":
        """Optionally, a function that gets the call's results from calls that suit the kernels better."""
        return None

    def shortcut(self, call: "Call", kernel: "Kernel") -> "Plan | None":
        """Optionally, a function that allocates the call's results and runs its kernel with less overhead."""
        return None

    def program(self, graph: "Graph", options: "Options") -> "Program | None":
        """Optionally, a quicker way to run a whole graph than one op at a time."""
        return None

    def allocator(self, nbytes: int) -> "Callable[[], Storage]":
        """A function that returns fresh storage of this size, with any contents."""
        return lambda: Storage(bytearray(nbytes))

    def elements(self, buffer: "Any", dtype: "DType") -> "Elements":
        """How long lists of Python numbers are read from host memory, and written to it."""
        return elements(buffer, dtype)

    def upload(self, storage: Storage) -> Storage:
        """A copy on this device of host storage."""
        return Storage(bytearray(storage.buffer))

    def download(self, storage: Storage) -> Storage:
        """A copy on the host of this device's storage."""
        return Storage(bytearray(storage.buffer))

    def download_values(self, x: "Tensor") -> Storage:
        """Host storage that starts with the elements of a contiguous tensor."""
        return self.download((x if x.base is None and not x.offset else x.clone()).storage)


class Device:
    """A place where tensors live. It compares equal to its name."""

    def __init__(self, name: str, backend: "Callable[[], Backend]") -> None:
        self.name = self.type = name
        self.own_backend = backend

    def backend(self) -> Backend:
        """The backend that runs this thread's ops on the device."""
        interceptor = interceptors.get(thread_id()) if interceptors else None
        return interceptor.backend(self) if interceptor else self.own_backend()

    def synchronize(self) -> None:
        """Wait for all the work queued so far. The CPU queues none."""

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, str) and other == self.name)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> "tuple[Any, ...]":
        return device_of, ("unpickle", self.name)


# A board has no plugin, and so no settings to read.
CPU = Device("cpu", lambda: load("reference").Reference() if SMALL_HEAP else load("settings").cpu_backend())

DEVICES = [CPU]


def register_backend(name: str, backend: Backend) -> Device:
    """Make `backend` available as the device `name`."""
    if not isinstance(backend, Backend):
        raise TypeError(f"register_backend: expected a Backend, not {type(backend).__name__}")
    device = Device(name, lambda: backend)
    if name in [known.name for known in DEVICES]:
        raise ValueError(f"register_backend: there is already a device named {name!r}")
    DEVICES.append(device)
    return device


def device_of(name: str, device: "Device | str | None", default: Device = CPU) -> Device:
    """The device that an op's `device` argument means."""
    if device is None:
        return default
    for known in DEVICES:
        if known == device:
            return known
    return load("gpus").first_mention(name, device)  # type: ignore[no-any-return]
