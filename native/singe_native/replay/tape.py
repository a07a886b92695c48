"""Finding a node's steps: it is planned and run as an eager op is, but on memory that does not exist yet.

So every planner, rewrite and decomposition serves compiled graphs too. A step that meets such memory is noted
instead of run. A node that needs to look at data in Python cannot be noted, and is left for the host.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from singe.core.backend import Backend, Device
from singe.core.dispatch import Call
from singe.core.interception import Interceptor, intercepted
from singe.core.storage import Derived, Storage
from singe.core.tensor import Tensor, wrap
from singe.graph.ir import BLANK, Node
from singe.graph.programs import Places

from ..memory import NoData

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors


class Virtual(Storage):
    """Memory that will be given a place later."""

    def __init__(self, nbytes: int, is_blank: bool = False) -> None:
        self.nbytes = nbytes
        self.is_blank = is_blank  # just allocated
        self.table: Storage | None = None  # its real memory, if Python has filled it while it was blank

    @property
    def pointer(self) -> Any:
        raise NoData

    @property
    def buffer(self) -> Any:
        if self.is_blank:
            self.is_blank, self.table = False, Storage(bytearray(self.nbytes))
        if self.table is None:
            raise NoData
        return self.table.buffer

    def forms(self) -> Derived:
        return Derived(0)


@dataclass
class Noted:
    """A launch of a step, or of whatever else a backend runs."""

    step: Any
    operands: Tensors


@dataclass
class Stage:
    """Some nodes, and their steps. Without steps, or if one fails, the host runs the nodes as eager ops."""

    nodes: list[Node]
    given: dict[Storage, tuple[Storage, int]]  # the places of the buffers that the nodes find
    made: list[tuple[Tensor, Tensor]]  # the outputs that later stages may want, each with its place
    steps: list[Noted] | None
    blocks: Any = None
    storages: set[Storage] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.storages |= {storage for storage, _ in self.given.values()} | {x.storage for _, x in self.made}
        self.storages |= {x.storage for each in self.steps or () for x in each.operands}


class _Planning(Backend):
    """Plans as the real backend does. What planning itself computes, such as an FFT's tables, is real."""

    def __init__(self, real: Backend) -> None:
        self.real = real

    def kernel(self, call: Call) -> Kernel | None:
        with intercepted(None):
            return self.real.kernel(call)

    def rewrite(self, call: Call) -> Plan | None:
        with intercepted(None):
            return self.real.rewrite(call)

    def allocator(self, nbytes: int) -> Callable[[], Storage]:
        return lambda: Virtual(nbytes, is_blank=True)

    def upload(self, storage: Storage) -> Storage:
        with intercepted(None):
            return self.real.upload(Storage(storage.buffer))

    def download(self, storage: Storage) -> Storage:
        raise NoData


class Tape(Interceptor):
    """`plans` may be shared by all the tapes for one backend."""

    has_values = False

    def __init__(self, device: Device, real: Backend, plans: dict[Any, Any]) -> None:
        self.device, self.real, self.plans = device, _Planning(real), plans
        self.steps: list[Noted] = []
        self.targets: set[Storage] = set()

    def backend(self, device: Device) -> Backend:
        return self.real if device is self.device else _Planning(device.own_backend())

    def readable(self, x: Tensor) -> Tensor:
        if isinstance(x.storage, Virtual) and x.storage.table is None:
            raise NoData
        return x

    def note(self, step: Any, inputs: Tensors, outputs: Tensors) -> None:
        for x in outputs:
            if not isinstance(x.storage, Virtual) or x.storage.table:  # each run would leave its mark on a constant
                raise NoData
            x.storage.is_blank = False
        self.steps.append(Noted(step, tuple(map(_in_real_memory, inputs)) + outputs))

    def stage(self, node: Node, places: Places) -> Stage:
        self.steps = []
        given = {x.storage: places.places[x.storage] for x in node.operands if x.storage in places.places}
        steps: list[Noted] | None = self.steps
        try:
            with intercepted(self):
                places.run(node)
            if node.op is not BLANK and not all(map(_is_computed, places.find(node.outputs))):
                raise NoData
        except NoData:
            steps = None
        fresh = () if node.writes else node.outputs
        if steps is None or node.op is BLANK:
            places.bind(fresh, [wrap(Virtual(x.nbytes), x.layout) for x in fresh])
        return Stage([node], given, list(zip(fresh, places.find(fresh))), steps)


def _in_real_memory(x: Tensor) -> Tensor:
    table = x.storage.table if isinstance(x.storage, Virtual) else None
    return wrap(table, x.layout, x.offset) if table else x


def _is_computed(x: Tensor) -> bool:
    storage = x.storage
    if isinstance(storage, Virtual):
        storage.is_blank = False
    return isinstance(storage, Virtual) and storage.table is None
