"""Layouts: all that a plan may know about a tensor, as one interned object."""

from .cache import remember
from .compat import product
from .storage import interceptors
from .strides import dense_strides, memory_order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .backend import Device
    from .dispatch import Mode
    from .dtypes import DType
    from .strides import Shape

MAX_RANK = 64
MAX_BYTES = 2**62  # so that kernels can hold any extent or distance in an int64

_interned: "dict[tuple[Any, ...], Layout]" = {}


class Layout:
    """Shape, strides, dtype, device and mode. Make one with `layout_of` or `dense`.

    Equal layouts are nearly always the same object, which makes them quick dict keys. The table that
    ensures it is bounded, so identity is only ever a shortcut and never decides a result.
    """

    __slots__ = (
        "contiguous",
        "device",
        "dtype",
        "high",
        "low",
        "mode",
        "nbytes",
        "overlaps",
        "shape",
        "size",
        "strides",
    )

    def __init__(self, shape: "Shape", strides: "Shape", dtype: "DType", device: "Device", mode: "Mode | None") -> None:
        self.shape = shape
        self.strides = strides
        self.dtype = dtype
        self.device = device
        self.mode = mode
        self.size: int = product(shape)
        self.nbytes = self.size * dtype.itemsize
        if len(shape) > MAX_RANK:
            raise ValueError(f"a tensor has at most {MAX_RANK} axes, not {len(shape)}")
        if product([extent for extent in shape if extent]) * dtype.itemsize > MAX_BYTES:
            raise MemoryError(f"a {dtype} tensor of shape {shape} is larger than any address space")

        self.contiguous = True  # row-major without gaps
        self.overlaps = False  # some elements may share their memory, as in a broadcast view
        self.low = self.high = 0  # the bytes spanned, relative to the first element
        if self.size:
            self._measure()

    def _measure(self) -> None:
        row_major = dense_strides(self.shape)
        below = above = 0
        for axis in reversed(memory_order(self.strides)):
            extent, stride = self.shape[axis], self.strides[axis]
            if extent == 1:
                continue
            self.contiguous = self.contiguous and stride == row_major[axis]
            self.overlaps = self.overlaps or abs(stride) <= above - below
            below += (extent - 1) * min(stride, 0)
            above += (extent - 1) * max(stride, 0)
        self.low, self.high = below * self.dtype.itemsize, (above + 1) * self.dtype.itemsize

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def restrided(self, shape: "Shape", strides: "Shape") -> "Layout":
        """The layout of another view of the same elements."""
        return layout_of(shape, strides, self.dtype, self.device, self.mode)

    def in_mode(self, mode: "Mode | None") -> "Layout":
        return layout_of(self.shape, self.strides, self.dtype, self.device, mode)

    def result(self, shape: "Shape | None" = None, dtype: "DType | None" = None) -> "Layout":
        """A row-major layout on the same device, by default of the same shape and dtype."""
        return dense(self.shape if shape is None else shape, dtype or self.dtype, self.device)

    def __repr__(self) -> str:
        return f"Layout({self.shape}, strides={self.strides}, {self.dtype}, {self.device})"


def layout_of(shape: "Shape", strides: "Shape", dtype: "DType", device: "Device", mode: "Mode | None" = None) -> Layout:
    key: "Any" = (shape, strides, dtype, id(device), mode)  # a device's own hash runs Python
    if interceptors:  # a size may be symbolic, and hashing it would fix its value
        key = tuple([tuple([n if type(n) is int else (id(n),) for n in each]) for each in key[:2]]) + key[2:]
    return _interned.get(key) or remember(_interned, key, Layout(shape, strides, dtype, device, mode))


def dense(shape: "Shape", dtype: "DType", device: "Device", order: "Sequence[int] | None" = None) -> Layout:
    """The layout of a fresh tensor: row-major, unless `order` nests the axes otherwise."""
    return layout_of(shape, dense_strides(shape, order), dtype, device)
