"""DLPack, the array API standard's way to share memory between libraries."""

import ctypes
from functools import lru_cache
from typing import Any

from ..core.backend import CPU, Device, device_of
from ..core.cache import CAPACITY
from ..core.compat import RUNTIME, load
from ..core.dtypes import BOOL, COMPLEX, DTYPES, FLOAT, SIGNED, UNSIGNED, bfloat16
from ..core.layout import MAX_RANK, Layout
from ..core.tensor import Tensor
from .addresses import address_of
from .foreign import described, refuse_copy
from .lending import lendable, may_write

_HOST = (1, 0)
_HOST_MEMORY = (1, 3, 11)  # kDLCPU, and what CUDA and ROCm have pinned
_EXTENSION_DEVICE, _WEBGPU = (12, 0), (15, 0)
_CARDS = {(2, 0): "cuda", (10, 0): "hip"}

_KIND_CODES = {SIGNED: 0, UNSIGNED: 1, FLOAT: 2, COMPLEX: 5, BOOL: 6}
_TYPES = {dtype: (4 if dtype is bfloat16 else _KIND_CODES[dtype.kind], 8 * dtype.itemsize, 1) for dtype in DTYPES}
_DTYPES = {description: dtype for dtype, description in _TYPES.items()}


def _capsules() -> Any:
    if not hasattr(ctypes, "pythonapi"):
        raise BufferError(f"DLPack needs CPython's capsules, which this {RUNTIME} cannot make")
    return load("exchange.capsules")


def dlpack_device(x: Tensor) -> tuple[int, int]:
    sharing = getattr(x.device, "sharing", None)
    if sharing:
        return sharing.place  # type: ignore[no-any-return]
    return _HOST if x.device is CPU else _WEBGPU if x.device == "wgpu" else _EXTENSION_DEVICE


def to_dlpack(
    x: Tensor,
    *,
    stream: Any = None,
    max_version: "tuple[int, int] | None" = None,
    dl_device: "tuple[int, int] | None" = None,
    copy: "bool | None" = None,
) -> Any:
    """A capsule for another library's `from_dlpack`."""
    capsules = _capsules()
    place, sharing = tuple(dl_device or dlpack_device(x)), getattr(x.device, "sharing", None)
    if place == _HOST and stream is not None:
        raise ValueError(f"__dlpack__: host memory has no streams, so stream must be None, not {stream!r}")
    if place != _HOST and not (sharing and place == sharing.place):
        card = f", or its own card, {sharing.place}" if sharing else ""
        raise BufferError(f"__dlpack__: a tensor on {x.device} can be exported only to the CPU, {_HOST}{card}")
    versioned = max_version is not None and max_version[0] >= 1
    obstacle = "" if versioned or may_write(x) else "DLPack before version 1 cannot say that it is read-only"
    if copy is None and x.layout.low:  # PyTorch ends the process on a negative stride
        obstacle = "it has negative strides"
    lent = lendable("__dlpack__", x, copy, BufferError, obstacle, CPU if place == _HOST else x.device)

    managed = capsules.Versioned(*capsules.VERSION) if versioned else capsules.Legacy()
    if versioned:
        managed.flags = (0 if may_write(lent) else capsules.READ_ONLY) | (0 if lent is x else capsules.IS_COPIED)
    if sharing and place != _HOST:
        address, view, nbytes = sharing.lend(lent, stream), None, lent.storage.nbytes  # type: ignore[attr-defined]
    else:
        view = memoryview(lent.storage.share())
        address, nbytes = address_of(view) + lent.offset, len(view)
    managed.tensor = _template(lent.layout, place)
    managed.tensor.data = address if lent.layout.size else None
    return capsules.lend(managed, (lent.storage, view), nbytes)


@lru_cache(CAPACITY)
def _template(layout: Layout, place: tuple[int, int]) -> Any:
    """A `DLTensor` without its address. Copies of it share the arrays of sizes and strides, and keep them alive."""
    strides = layout.result().strides if layout.contiguous else layout.strides
    strides = tuple([abs(stride) if extent == 1 else stride for extent, stride in zip(layout.shape, strides)])
    axes = ctypes.c_int64 * layout.ndim
    return _capsules().DLTensor(None, *place, layout.ndim, *_TYPES[layout.dtype], axes(*layout.shape), axes(*strides))


def from_dlpack(x: Any, *, device: "Device | str | None" = None, copy: "bool | None" = None) -> Tensor:
    """A tensor over the memory of another library's array, or of a DLPack capsule.

    Memory is shared where it can be. `copy=True` always copies, and `copy=False` refuses to.
    """
    borrowed = x if isinstance(x, Tensor) else consume("from_dlpack", x, copy, to_host=device == CPU)
    if device is None and not copy:
        return borrowed
    target = device_of("from_dlpack", device, borrowed.device)
    if copy is False and target is not borrowed.device:
        raise ValueError(f"from_dlpack: an array on {borrowed.device} cannot move to {target} without a copy")
    return borrowed.astype(borrowed.dtype, copy=bool(copy), device=target)


def consume(name: str, x: Any, copy: "bool | None", to_host: bool = False) -> Tensor:
    capsules, is_bare = _capsules(), not hasattr(x, "__dlpack__")
    borrowing = capsules.take(name, x if is_bare else _ask(name, x, copy, to_host))
    managed = borrowing.managed
    major = getattr(managed, "major", 0)
    if major > capsules.VERSION[0]:
        raise BufferError(f"{name}: DLPack version {major} is not supported")
    tensor = managed.tensor
    card = _card_at(name, (tensor.device_type, tensor.device_id))
    if not card and tensor.device_type not in _HOST_MEMORY:
        where = f"DLPack device type {tensor.device_type}, number {tensor.device_id}"
        raise BufferError(f"{name}: the array is on {where}; move it to the CPU")
    dtype = _DTYPES.get((tensor.code, tensor.bits, tensor.lanes))
    if dtype is None:
        lanes = "" if tensor.lanes == 1 else f" in {tensor.lanes} lanes"
        raise BufferError(f"{name}: there is no dtype for DLPack type {tensor.code} of {tensor.bits} bits{lanes}")
    if not 0 <= tensor.ndim <= MAX_RANK:
        raise BufferError(f"{name}: a tensor has at most {MAX_RANK} axes, not {tensor.ndim}")
    strides = tuple([stride * dtype.itemsize for stride in tensor.strides[: tensor.ndim]]) if tensor.strides else None
    array = described(dtype, tuple(tensor.shape[: tensor.ndim]), strides)
    writable = not getattr(managed, "flags", 0) & capsules.READ_ONLY
    address = (tensor.data or 0) + tensor.byte_offset
    if not card:
        return array.at(name, address, borrowing, writable, copy)
    card.sharing.follow_producer(knows_inlet=not (is_bare or to_host))
    return array.on_card(name, address, borrowing, writable, card)


def _card_at(name: str, place: Any) -> Any:
    return device_of(name, _CARDS[place]) if place in _CARDS else None


def _ask(name: str, x: Any, copy: "bool | None", to_host: bool) -> object:
    # PyTorch defers conjugation and negation, and its capsules say nothing of a negation.
    if hasattr(x, "resolve_neg") and (x.is_neg() or x.is_conj()):
        refuse_copy(name, copy, "its values have yet to be negated or conjugated")
        x = x.resolve_neg().resolve_conj()
    options: dict[str, Any] = {"copy": False} if copy is False else {}
    place = tuple(x.__dlpack_device__())
    card = None if to_host else _card_at(name, place)
    ordering = {"stream": card.sharing.inlet} if card else {}
    if not card and place[0] not in _HOST_MEMORY:
        options["dl_device"] = _HOST
    try:
        return x.__dlpack__(max_version=_capsules().VERSION, **ordering, **options)
    except TypeError:  # a producer from before version 1
        return x.__dlpack__(**ordering)
