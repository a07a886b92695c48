"""Python numbers as operands. They stay on the host, and go to the device with each launch that takes them."""

from __future__ import annotations

import struct
from functools import cache
from typing import TYPE_CHECKING, Any

from singe.core.backend import CPU
from singe.core.dtypes import HALVES
from singe.core.elements import flat_values
from singe.core.interception import intercepted
from singe.core.tensor import Tensor, wrap

from ..pool import DeviceStorage
from .by_value import passing
from .target import Target, only

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel, Plan, Tensors
    from singe.core.layout import Layout
    from singe.kernel.launches import Launch

    from ..runtime import Runtime


class NumberStorage(DeviceStorage):
    """One element that never changes. It gets memory when something first asks where it is."""

    writable = False
    _home: Tensor | None = None

    def __init__(self, runtime: Runtime, layout: Layout, data: bytes, word: int) -> None:
        self._runtime, self.layout, self.data, self.word, self.nbytes = runtime, layout, data, word, len(data)

    @property
    def pointer(self) -> Any:
        with self._runtime.lock:
            home = self._home
            if home is None:
                with intercepted(None):
                    home = wrap(self, self.layout).clone()
                if self._runtime.recorded is None:  # otherwise only the recording fills it, and keeps it alive
                    self._home = home
            return home.storage.pointer


def rewrite(target: Target, call: Call) -> Plan | None:
    """Of the tensors that move to a device, singe's own constants are those over a bytearray that is read-only."""
    (x,), (out,), transfer = call.inputs, call.outputs, call.op.decompose
    if x.device is not CPU or x.shape or x.dtype.is_complex or transfer is None:
        return None
    runtime, size = target.runtime, x.dtype.itemsize

    def plan(inputs: Tensors) -> Any:
        (number,) = inputs
        if number.storage.writable or type(number.storage.buffer) is not bytearray:
            return transfer(inputs, *call.attrs)
        data = bytes(number.storage.buffer[number.offset : number.offset + size])
        word = struct.pack("<f", *flat_values(number)) if x.dtype in HALVES else data
        return wrap(NumberStorage(runtime, out, data, int.from_bytes(word, "little", signed=True)), out)

    return plan


def taking_numbers(target: Target, call: Call, launch: Launch) -> Kernel:
    """The kernel that is one launch on the call's inputs and outputs. It must read those with no axes as they are."""
    dtypes = {place: x.dtype for place, x in enumerate(call.inputs) if not x.shape and not x.dtype.is_complex}
    if not dtypes:
        return only(target.launcher.prepare(launch))

    @cache
    def prepared(places: tuple[int, ...]) -> Any:
        return target.launcher.prepare(passing(launch, dict.fromkeys(places, 0)))

    backwards = [*dtypes.items()][::-1]

    def run(inputs: Tensors, outputs: Tensors) -> None:
        tensors = [*inputs, *outputs]
        places: tuple[int, ...] = ()
        words = []
        for place, dtype in backwards:
            storage = inputs[place].storage
            if type(storage) is NumberStorage and storage.layout.dtype is dtype:
                del tensors[place]
                places += (place,)
                words.append(storage.word)
        prepared(places)(tensors, words)

    return run
