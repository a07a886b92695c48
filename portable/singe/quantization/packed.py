"""The storage of a quantized tensor, and how any view of it is read.

The storage stands for a row of floats: value `p` is `(code[p] - zero_point[g]) * scale[g]`, where its group `g` is
`p // group_size`. A tensor's layout strides over that row as over any other. Channels and blocks are only a choice
of strides that makes each of them one group, so every view keeps each value's own scale.
"""

import math
import sys

from ..core.compat import CHUNK, ROOT, SMALL_HEAP, load
from ..core.dispatch import Op, apply
from ..core.dtypes import int8
from ..core.layout import layout_of
from ..core.storage import Storage
from ..core.tensor import Tensor, wrap
from ..ops.maps import following
from ..ops.reshaping import bitcast

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.backend import Device
    from ..core.dispatch import Tensors
    from ..core.dtypes import DType

# Reading 8-bit codes needs few op families, so the others are reached through the package, which loads them on use.
_singe = sys.modules[ROOT]

WIDTHS = (8, 4, 2)

# Decoding a run of values is about this many times cheaper, per value, than picking them out one by one.
_RUN_ADVANTAGE = 4


def _decode(inputs: "Tensors", dtype: "DType") -> Tensor:
    scales = inputs[1]
    steps = inputs[0].astype(scales.dtype)
    return ((steps - inputs[2].astype(scales.dtype) if inputs[2:] else steps) * scales).astype(dtype, copy=False)


def _field(inputs: "Tensors", bits: int) -> Tensor:
    """Shifting a field to the top of its byte and back extends its sign, if the bytes are signed."""
    return (inputs[0] << inputs[1]) >> 8 - bits


# Inputs: unpacked codes, and then their scales and perhaps zero points, which broadcast to them.
DEQUANTIZE = Op(
    "dequantize",
    lambda layouts, dtype: following(layouts, layouts[0].shape, dtype),
    decompose=_decode,
    elementwise=True,
)
# Inputs: bytes, and how many bits lie above the field wanted of each.
BIT_FIELD = Op("bit_field", lambda layouts, bits: layouts[0].result(), decompose=_field, elementwise=True)


class Packed(Storage):
    """Packed codes, with a scale for each group. They are unsigned if there are zero points, and otherwise signed."""

    def __init__(
        self, data: Tensor, scales: Tensor, zero_points: "Tensor | None", bits: int, group_size: int, count: int
    ) -> None:
        self.data = data
        self.scales = scales
        self.zero_points = zero_points
        self.bits = bits
        self.group_size = group_size
        self.count = count  # of the values that are the tensor's own, and not padding

    @property
    def buffer(self) -> "Any":
        raise TypeError("a quantized tensor has no buffer of floats; dequantize it first")

    def to_device(self, device: "Device") -> "Packed":
        data, scales = self.data.to_device(device), self.scales.to_device(device)
        zero_points = None if self.zero_points is None else self.zero_points.to_device(device)
        return Packed(data, scales, zero_points, self.bits, self.group_size, self.count)

    def _bytes(self) -> Tensor:
        return bitcast(self.data, int8) if self.zero_points is None else self.data

    def _per_group(self, pick: "Callable[[Tensor], Tensor]") -> "Tensors":
        return tuple([pick(table) for table in (self.scales, self.zero_points) if table is not None])

    def at(self, positions: Tensor) -> "Tensors":
        """The codes, scales and any zero points at scattered positions."""
        per_byte, groups = 8 // self.bits, positions // self.group_size
        if per_byte == 1:
            codes = _singe.take(self._bytes(), positions)
        else:
            holders = _singe.take(self._bytes(), positions // per_byte)
            above = (~positions & per_byte - 1) * self.bits
            codes = apply(BIT_FIELD, (holders, above.astype(holders.dtype)), (self.bits,))
        return (codes,) + self._per_group(lambda table: _singe.take(table, groups))

    def covering(self, start: int, stop: int) -> "tuple[int, int]":
        """The least run around this one that is either whole groups or a part of one."""
        size = self.group_size
        return (start, stop) if start // size == (stop - 1) // size else (start - start % size, stop + -stop % size)

    def run(self, start: int, stop: int) -> "Tensors":
        """The codes of a covering run, with a row for each group, and then columns of scales and any zero points."""
        per_byte, first, last = 8 // self.bits, start // self.group_size, -(-stop // self.group_size)
        codes = self._bytes().narrow(0, start // per_byte, -(-stop // per_byte) - start // per_byte)
        if per_byte > 1:
            shifts = _singe.asarray(range(8 - self.bits, -1, -self.bits), dtype=codes.dtype, device=codes.device)
            codes = _singe.stack([apply(BIT_FIELD, (codes, above), (self.bits,)) for above in shifts], -1).reshape(-1)
        codes = codes.narrow(0, start % per_byte, stop - start).reshape(last - first, -1)
        return (codes,) + self._per_group(lambda table: table.narrow(0, first, last - first).reshape(-1, 1))


def check_tables(name: str, scales: Tensor, zero_points: "Tensor | None", bits: int) -> None:
    few = scales.size <= CHUNK  # then no reduction has to be loaded
    checked = scales.reshape(-1).tolist() if few else [scales.min().item(), scales.max().item()]
    if not all(0 < scale < math.inf for scale in checked):
        raise ValueError(f"{name}: scales must be positive and finite")
    if zero_points is not None and not ((zero_points >= 0) & (zero_points < 1 << bits)).all():
        raise ValueError(f"{name}: zero points must be from 0 to {(1 << bits) - 1}")


def is_quantized(x: object) -> bool:
    """Whether `x` is a quantized tensor."""
    return isinstance(x, Tensor) and isinstance(x.storage, Packed)


def packed_of(x: Tensor) -> Packed:
    assert isinstance(x.storage, Packed)
    return x.storage


def first_position(x: Tensor) -> int:
    return x.offset // x.dtype.itemsize


def axis_distances(x: Tensor) -> "list[Tensor]":
    """For each axis, how far along the storage its elements lie from the first, shaped to broadcast to `x`."""
    return [
        (_singe.arange(extent, device=x.device) * stride).reshape((extent,) + (1,) * (x.ndim - 1 - axis))
        for axis, (extent, stride) in enumerate(zip(x.shape, x.layout.strides))
    ]


def positions_of(x: Tensor) -> Tensor:
    """Where in its storage each element lies."""
    return sum(axis_distances(x), _singe.asarray(first_position(x), device=x.device))


def read_codes(x: Tensor, convert: "Callable[[Tensors], Tensor]", decodes: bool = False) -> Tensor:
    """An elementwise function of the codes, scales and zero points of `x`, at a cost in proportion to its size.

    If it only `decodes` them, a run of whole bytes is left to the one op that does so.
    """
    packed, layout, width = packed_of(x), x.layout, x.dtype.itemsize
    start, stop = packed.covering((x.offset + layout.low) // width, (x.offset + layout.high) // width)
    if stop - start > _RUN_ADVANTAGE * layout.size:
        return convert(packed.at(positions_of(x)))
    if decodes and not (start | stop) * packed.bits % 8:
        run: Tensor = load("quantization.groups").decoded(packed, start, stop).astype(x.dtype, copy=False)
    else:
        run = convert(packed.run(start, stop)).contiguous()
    shift = (first_position(x) - start) * run.dtype.itemsize
    return wrap(run.storage, layout_of(x.shape, layout.strides, run.dtype, x.device), run.offset + shift)


def values_of(x: Tensor) -> Tensor:
    """The floats that `x` stands for, or `x` itself if it is not quantized."""
    if not is_quantized(x):
        return x
    if not x.size:
        return x.new_zeros(x.shape)
    return read_codes(x, lambda parts: apply(DEQUANTIZE, parts, (x.dtype,)), not SMALL_HEAP)
