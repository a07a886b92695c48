"""Someone else's memory as a tensor: shared if kernels can work on it as it is, and otherwise copied."""

from ..core.backend import CPU
from ..core.cache import remember
from ..core.compat import MICROPYTHON, load
from ..core.dispatch import allocate
from ..core.dtypes import bool_, uint8
from ..core.layout import dense, layout_of
from ..core.storage import ReadOnlyStorage, Storage
from ..core.strides import dense_strides
from ..core.tensor import wrap
from .raw import as_bytes, byte_swapped, with_valid_bools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dtypes import DType
    from ..core.strides import Shape
    from ..core.tensor import Tensor


class Foreign:
    """How another library lays out an array. Its strides count bytes, and None means row-major."""

    def __init__(self, dtype: "DType", shape: "Shape", strides: "Shape | None", swapped: bool) -> None:
        if min(shape, default=0) < 0 or (strides is not None and len(strides) != len(shape)):
            raise ValueError(f"an array cannot have shape {shape} and strides {strides}")
        self.dtype = dtype
        self.shape = shape
        self.swapped = swapped and dtype.itemsize > 1
        usual = [stride * dtype.itemsize for stride in dense_strides(shape)]
        # The stride of an axis with one element means nothing, and producers leave anything there.
        self.strides = tuple(
            [usual[axis] if strides is None or n < 2 else strides[axis] for axis, n in enumerate(shape)]
        )
        reaches = [] if 0 in shape else [(extent - 1) * stride for extent, stride in zip(shape, self.strides)]
        self.before = -sum([reach for reach in reaches if reach < 0])  # bytes, in front of the first element
        self.span = 0 if 0 in shape else sum([abs(reach) for reach in reaches]) + dtype.itemsize
        self.layout = None  # unless the strides are whole elements
        if not any(stride % dtype.itemsize for stride in self.strides):
            self.layout = layout_of(shape, tuple([stride // dtype.itemsize for stride in self.strides]), dtype, CPU)

    def at(self, name: str, address: int, owner: object, writable: bool, copy: "bool | None") -> "Tensor":
        """The array whose first element is at `address`, in memory that lasts as long as `owner`."""
        if not self.span:
            return allocate(dense(self.shape, self.dtype, CPU))
        if not address:
            raise ValueError(f"{name}: an array of shape {self.shape} has a null address")
        view = load("exchange.addresses").memory_at(address - self.before, self.span, owner)
        return self.over(name, view if writable else view.toreadonly(), address, copy)

    def on_card(self, name: str, address: int, owner: object, writable: bool, device: "Any") -> "Tensor":
        """Like `at`, for an address in a GPU's memory."""
        size = self.dtype.itemsize
        if not self.span:
            return allocate(dense(self.shape, self.dtype, device))
        if not address or address % size:
            raise BufferError(f"{name}: an array of {self.dtype} on {device} cannot start at address {address:#x}")
        storage, offset = device.sharing.borrow(address - self.before, self.span, owner, writable)
        steps = tuple([stride // size for stride in self.strides])
        return wrap(storage, layout_of(self.shape, steps, self.dtype, device), offset + self.before)

    def over(self, name: str, view: memoryview, address: "int | None", copy: "bool | None") -> "Tensor":
        """The array that spans `view`, a flat buffer of bytes. An unknown address counts as misaligned."""
        dtype, size = self.dtype, self.dtype.itemsize
        if not self.span:
            return allocate(dense(self.shape, dtype, CPU))
        storage = storage_over(view)
        if self.layout is None or (size > 1 and (address is None or address % size)):
            refuse_copy(name, copy, "its elements are not aligned")
            loose = wrap(storage, layout_of(self.shape + (size,), self.strides + (1,), uint8, CPU), self.before)
            x = wrap(allocate(loose.layout.result()).copy_(loose).storage, dense(self.shape, dtype, CPU))
        else:
            x = wrap(storage, self.layout, self.before)
        if self.swapped:
            refuse_copy(name, copy, "its byte order is not this machine's")
            return byte_swapped(x)
        if dtype is bool_ and _greatest_byte(x) > 1:
            refuse_copy(name, copy, "its bools are not all 0 or 1")
            return with_valid_bools(x)
        return x


_described: "dict[Any, Foreign]" = {}


def described(dtype: "DType", shape: "Shape", strides: "Shape | None" = None, swapped: bool = False) -> Foreign:
    key = dtype, shape, None if strides is None else tuple(strides), swapped
    return _described.get(key) or remember(_described, key, Foreign(*key))


def refuse_copy(name: str, copy: "bool | None", reason: str) -> None:
    if copy is False:
        raise ValueError(f"{name}: the array cannot be shared without a copy: {reason}")


def storage_over(view: memoryview) -> Storage:
    if MICROPYTHON:  # whose views do not say whether they can be written to
        try:
            view[:0] = b""
        except TypeError:
            return ReadOnlyStorage(view)
    elif view.readonly:  # which binds us, but not its owner
        return ReadOnlyStorage(view, shared=type(getattr(view, "obj", None)) is not bytes)
    return Storage(view, shared=True)


def _greatest_byte(x: "Tensor") -> int:
    distinct = tuple([extent if stride else 1 for extent, stride in zip(x.shape, x.layout.strides)])
    greatest: int = as_bytes(wrap(x.storage, x.layout.restrided(distinct, x.layout.strides), x.offset)).max().item()
    return greatest
