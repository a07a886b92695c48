"""Python numbers as operands. They stay on the host, and go to the device with each launch that takes them."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from singe.core.backend import CPU
from singe.core.dtypes import FLOAT, HALVES, DType, bfloat16, float16, float32, float64
from singe.core.elements import elements, flat_values
from singe.core.interception import intercepted
from singe.core.layout import Layout, layout_of
from singe.core.storage import interceptors
from singe.core.tensor import Tensor, wrap
from singe.kernel.values import rounded

from ..pool import DeviceStorage
from .by_value import passing
from .target import Target, only

if TYPE_CHECKING:
    from singe.core.backend import Device
    from singe.core.dispatch import Call, Kernel, Plan, Tensors
    from singe.kernel.launches import Launch

    from ..runtime import Runtime

_HALF, _SINGLE, _DOUBLE, _INT, _LONG = [struct.Struct("<" + code) for code in "efdiq"]
_ROOMY = 1e38  # a smaller float32 or bfloat16 does not round to infinity, which `struct` would refuse to do


class NumberStorage(DeviceStorage):
    """One element that never changes, as the word that `passing` takes. It gets memory when first asked where it is."""

    writable = False
    word: int
    layout: Layout
    _home: Tensor | None = None

    @property
    def nbytes(self) -> int:  # type: ignore[override]
        return self.layout.nbytes

    @property
    def data(self) -> bytes:
        data = bytearray(_LONG.pack(self.word))
        if self.layout.dtype in HALVES:
            elements(data, self.layout.dtype).write(0, 1, _SINGLE.unpack_from(data))
        return bytes(data[: self.nbytes])

    @property
    def pointer(self) -> Any:
        runtime: Runtime = self.layout.device.runtime  # type: ignore[attr-defined]
        with runtime.lock:
            home = self._home
            if home is None:
                with intercepted(None):
                    home = wrap(self, self.layout).clone()
                if runtime.recorded is None:  # otherwise only the recording fills it, and keeps it alive
                    self._home = home
            return home.storage.pointer


def _word(value: Any, dtype: DType) -> int:
    if dtype.kind != FLOAT:
        return int(value) if value < 2**63 else int(value) - 2**64
    if dtype is float16 and abs(value) <= 65504:
        return int(_INT.unpack(_SINGLE.pack(*_HALF.unpack(_HALF.pack(value))))[0])
    if dtype is bfloat16 and abs(value) < _ROOMY:
        bits: int = _INT.unpack(_SINGLE.pack(value))[0]
        return bits + 0x7FFF + (bits >> 16 & 1) & -0x10000
    real, whole = (_DOUBLE, _LONG) if dtype is float64 else (_SINGLE, _INT)
    return int(whole.unpack(real.pack(rounded(float(value), dtype)))[0])


def _maker(layout: Layout) -> Callable[[Any], Tensor]:
    dtype, pack, unpack = layout.dtype, _SINGLE.pack, _INT.unpack

    def make(value: Any) -> Tensor:
        storage = NumberStorage()
        storage.word = unpack(pack(value))[0] if dtype is float32 and abs(value) < _ROOMY else _word(value, dtype)
        storage.layout = layout
        return wrap(storage, layout)

    return make


def makers(runtime: Runtime, device: Device) -> dict[DType, Callable[[Any], Tensor]]:
    """For each real dtype, what makes a constant of a Python number that fits it."""
    return {dtype: _maker(layout_of((), (), dtype, device)) for dtype in runtime.dtypes if not dtype.is_complex}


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

    return _with_shortcut(target.runtime, call, backwards, prepared, run) if len(call.outputs) == 1 else run


def _with_shortcut(runtime: Runtime, call: Call, numbers: list[Any], prepared: Any, kernel: Kernel) -> Kernel:
    """The cost of a small op is nearly all Python's. So the usual call fills in its launch's parameters by itself."""
    tensors = [*enumerate([place for place in range(len(call.inputs)) if place not in dict(numbers)])]
    result, lock = len(tensors), runtime.lock
    words = [(result + 3 + at, *each) for at, each in enumerate(numbers)]  # two slots about faults come first
    start: Any = None
    slots: Any = None

    def run(inputs: Tensors, outputs: Tensors) -> None:
        nonlocal start, slots
        if start and not interceptors:
            with lock:
                for slot, place, dtype in words:
                    number = inputs[place].storage
                    if type(number) is not NumberStorage or number.layout.dtype is not dtype:
                        break
                    slots[slot] = number.word
                else:
                    for slot, place in tensors:
                        x = inputs[place]
                        slots[slot] = x.storage.pointer + x.offset
                    x = outputs[0]
                    slots[result] = x.storage.pointer + x.offset
                    if runtime.recorded is None and not start():
                        return
        kernel(inputs, outputs)
        if start is None and all(type(inputs[place].storage) is NumberStorage for place, _ in numbers):
            parts = getattr(prepared(tuple(dict(numbers))), "parts", None)
            slots, start = (parts[1].cast("B").cast("q"), parts[0]) if parts else (None, False)

    return run


def rewrite(target: Target, call: Call) -> Plan | None:
    """Of the tensors that move to a device, singe's own constants are those over a bytearray that is read-only."""
    (x,), (out,), transfer = call.inputs, call.outputs, call.op.decompose
    if x.device is not CPU or x.shape or x.dtype.is_complex or transfer is None:
        return None
    make = _maker(out)

    def plan(inputs: Tensors) -> Any:
        (number,) = inputs
        if number.storage.writable or type(number.storage.buffer) is not bytearray:
            return transfer(inputs, *call.attrs)
        return make(*flat_values(number))

    return plan
