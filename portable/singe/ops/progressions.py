"""Evenly spaced numbers, each worked out in 64 bits from its own position."""

from ..core.backend import CPU
from ..core.dispatch import Op, apply
from ..core.dtypes import FLOAT, int64, integer_range, widest_float
from .creation import iota, precise
from .elementwise import where
from .maps import constant

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.backend import Device
    from ..core.dispatch import Tensors
    from ..core.dtypes import DType
    from ..core.tensor import Tensor

_LONG = 4096  # from here on, a pass over memory costs more than a call


def _progression(inputs: "Tensors", count: int, dtype: "DType", intervals: int) -> "Tensor":
    first, step = inputs[:2]
    steps = iota(count, first.device).astype(first.dtype, copy=False)
    points = steps * step + first
    if inputs[2:]:
        points = where(steps * 2 <= intervals, points, (steps - intervals) * step + inputs[2])
    return points.astype(dtype, copy=False)


# Inputs: the first number and the step; and perhaps where `intervals` steps end, to measure the later half from.
PROGRESSION = Op(
    "progression", lambda layouts, count, dtype, intervals: layouts[0].result((count,), dtype), decompose=_progression
)


def stepped(first: float, step: float, count: int, dtype: "DType", device: "Device") -> "Tensor":
    if (first, step) == (0, 1) and (dtype is int64 or device is not CPU or count < _LONG):
        return iota(count, device).astype(dtype, copy=False)
    if dtype.kind == FLOAT or isinstance(first + step, float):
        inputs = [constant("arange", number, widest_float, precise(device)) for number in (first, step)]
    else:
        low = integer_range(int64)[0]  # arithmetic modulo 2**64 is exact for every integer dtype
        inputs = [constant("arange", (number - low) % 2**64 + low, int64, device) for number in (first, step)]
    return apply(PROGRESSION, tuple(inputs), (count, dtype, 0)).to_device(device)


def spaced(start: float, stop: float, count: int, intervals: int, dtype: "DType", device: "Device") -> "Tensor":
    """Each point is measured from the nearer end, so both ends are exact and no distance overflows."""
    step = (stop / 2 - start / 2) / (intervals / 2) if intervals > 1 else 0.0
    inputs = [constant("linspace", number, widest_float, precise(device)) for number in (start, step, stop)]
    return apply(PROGRESSION, tuple(inputs), (count, dtype, intervals))
