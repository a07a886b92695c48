"""Between buffers and addresses, through ctypes."""

import ctypes
from typing import Any


class _BufferInfo(ctypes.Structure):
    """C's `Py_buffer`, of which only the address is read."""

    _fields_ = (("address", ctypes.c_void_p), ("rest", ctypes.c_void_p * 15))


def c_api(name: str, result: Any, *arguments: Any) -> Any:
    """A function of CPython's C API, with a prototype that other users of `ctypes.pythonapi` cannot change."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


def memory_at(address: int, size: int, owner: object) -> memoryview:
    """A flat view of raw memory, which keeps `owner` alive."""
    memory: Any = (ctypes.c_ubyte * size).from_address(address)
    memory.owner = owner
    return memoryview(memory).cast("B")


def address_of(view: Any) -> int:
    """Where a contiguous memoryview starts."""
    if hasattr(view, "_pypy_raw_address"):
        return int(view._pypy_raw_address())
    if view.nbytes and not view.readonly:  # as `from_buffer` needs, which takes a quarter of the time
        return ctypes.addressof(ctypes.c_char.from_buffer(view))
    info = _BufferInfo()
    _get_buffer(view, info, 0)
    address = info.address or 0
    _release_buffer(info)
    return address


if hasattr(ctypes, "pythonapi"):
    _get_buffer = c_api("PyObject_GetBuffer", ctypes.c_int, ctypes.py_object, ctypes.POINTER(_BufferInfo), ctypes.c_int)
    _release_buffer = c_api("PyBuffer_Release", None, ctypes.POINTER(_BufferInfo))
