"""DLPack's C structures, and the capsules that carry them. Needs CPython.

A consumer may call a deleter from any thread, while an exception is propagating, or after the
interpreter has gone. Python code can run in none of those, so no deleter here is a ctypes callback.
Ours is C's `time`, for its one side effect: it overwrites the first word of what it is given. That
marks a loan as ended, and its memory is let go at a later export or garbage collection.
"""

import ctypes
import gc
import sys
from collections import deque
from typing import Any

from .addresses import c_api

VERSION = (1, 0)
READ_ONLY, IS_COPIED = 1, 2

_CHECKS = 16  # loans looked at per export or minor collection, so that many live ones cost no more each
_BYTES_PER_CHECK = 4096  # a large export pays for more, which bounds the memory that ended loans can hold


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Legacy(ctypes.Structure):
    """`DLManagedTensor`."""

    _fields_ = (("tensor", DLTensor), ("context", ctypes.c_void_p), ("deleter", ctypes.c_void_p))
    fresh, used = b"dltensor", b"used_dltensor"


class Versioned(ctypes.Structure):
    """`DLManagedTensorVersioned`."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", DLTensor),
    )
    fresh, used = b"dltensor_versioned", b"used_dltensor_versioned"


_new_capsule = c_api("PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
_is_named = c_api("PyCapsule_IsValid", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
_pointer_in = c_api("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
_rename = c_api("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
_Deleter = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)
_time = ctypes.cdll.ucrtbase._time64 if sys.platform == "win32" else ctypes.CDLL(None).time
_MARK_ENDED = ctypes.cast(_time, ctypes.c_void_p).value


class Borrowing:
    """A producer's managed tensor, taken from its capsule. It is given back when this object goes."""

    def __init__(self, managed: "Legacy | Versioned") -> None:
        self.managed = managed
        self.address = ctypes.addressof(managed)
        self.deleter = _Deleter(managed.deleter) if managed.deleter else None

    def __del__(self) -> None:
        if self.deleter:
            self.deleter(self.address)


def take(name: str, capsule: object) -> Borrowing:
    for kind in (Versioned, Legacy):
        if _is_named(capsule, kind.fresh):
            managed = kind.from_address(_pointer_in(capsule, kind.fresh))
            _rename(capsule, kind.used)
            return Borrowing(managed)
    if type(capsule).__name__ == "PyCapsule":
        raise ValueError(f"{name}: the capsule does not hold a DLPack tensor, or has been consumed already")
    raise TypeError(f"{name}: expected an array that supports DLPack, not {type(capsule).__name__}")


class _Loan:
    """One export: the structure that the consumer reads, and what keeps its memory alive."""

    def __init__(self, managed: "Legacy | Versioned", owner: object) -> None:
        managed.deleter = _MARK_ENDED
        self.managed = managed
        self.owner = owner
        self.first_word = bytes(managed)[:8]
        self.capsule = _new_capsule(ctypes.addressof(managed), managed.fresh, None)
        self.own_references = sys.getrefcount(self.capsule)

    def has_ended(self) -> bool:
        dropped = sys.getrefcount(self.capsule) == self.own_references  # first: then nobody can still rename it
        return dropped if _is_named(self.capsule, self.managed.fresh) else bytes(self.managed)[:8] != self.first_word


_loans: "deque[_Loan]" = deque()


def lend(managed: "Legacy | Versioned", owner: object, nbytes: int) -> Any:
    """A capsule of `managed`. `owner` lives until the deleter is called, or the capsule is dropped unconsumed."""
    _reclaim(_CHECKS + nbytes // _BYTES_PER_CHECK)
    loan = _Loan(managed, owner)
    capsule = loan.capsule  # held before anyone can see the loan, or it would look dropped
    _loans.append(loan)
    return capsule


def _reclaim(checks: int) -> None:
    for _ in range(min(checks, len(_loans))):
        try:
            loan = _loans.popleft()
        except IndexError:  # another thread has the rest
            return
        ended = False
        try:
            ended = loan.has_ended()
        finally:  # even on an interrupt, since the consumer may still be using it
            if not ended:
                _loans.append(loan)


def _after_collection(phase: str, details: dict[str, int]) -> None:
    if _loans and phase == "stop":
        _reclaim(len(_loans) if details["generation"] == 2 else _CHECKS)


gc.callbacks.append(_after_collection)
# Capsules point to these names, and consumers to the loans, even while the interpreter shuts down.
c_api("Py_IncRef", None, ctypes.py_object)((_loans, Legacy.fresh, Legacy.used, Versioned.fresh, Versioned.used))
