"""Which frequency each bin of a transform holds."""

from ..core.arguments import axes_of, check_kind, dtype_of, integer, real_number
from ..core.backend import CPU
from ..core.dispatch import Op, apply
from ..core.dtypes import FLOAT, float32, int32, int64, widest_float
from ..ops.assembly import roll
from ..ops.creation import arange
from ..ops.elementwise import where
from ..ops.maps import constant

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.arguments import Ints
    from ..core.dispatch import Tensors
    from ..core.dtypes import DType
    from ..core.tensor import Tensor
    from ..ops.creation import Where


def _of_bins(inputs: "Tensors", dtype: "DType") -> "Tensor":
    bins, duration = inputs[:2]
    if inputs[2:]:
        first_negative, count = inputs[2:]
        bins = where(bins < first_negative, bins, bins - count)
    return (bins.astype(widest_float) / duration).astype(dtype, copy=False)


FREQUENCIES = Op(
    "frequencies", lambda layouts, dtype: layouts[0].result(dtype=dtype), decompose=_of_bins, elementwise=True
)


def _frequencies(name: str, n: int, d: float, dtype: "DType | None", device: "Where", signed: bool) -> "Tensor":
    n, d, dtype = integer(name, "n", n), real_number(name, "d", d), dtype_of(name, dtype, float32)
    check_kind(name, dtype, FLOAT)
    if n < 1 or d == 0:
        raise ValueError(f"{name}: n must be positive and d not zero, but they are {n} and {d}")
    bins = arange(n if signed else n // 2 + 1, dtype=int32 if n < 2**31 else int64)
    turn = tuple([constant(name, x, bins.dtype, CPU) for x in ((n + 1) // 2, n) if signed])
    return apply(FREQUENCIES, (bins, constant(name, n * d, widest_float, CPU)) + turn, (dtype,)).to(device=device)


def fftfreq(n: int, d: float = 1.0, *, dtype: "DType | None" = None, device: "Where" = None) -> "Tensor":
    """The frequencies of the bins of `fft`, for `n` samples that are `d` apart."""
    return _frequencies("fftfreq", n, d, dtype, device, signed=True)


def rfftfreq(n: int, d: float = 1.0, *, dtype: "DType | None" = None, device: "Where" = None) -> "Tensor":
    """The frequencies of the bins of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies("rfftfreq", n, d, dtype, device, signed=False)


def _shifted(name: str, x: "Tensor", axes: "Ints | None", sense: int) -> "Tensor":
    chosen = axes_of(name, x, axes)
    return roll(x, [sense * (x.shape[axis] // 2) for axis in chosen], chosen) if chosen else x.clone()


def fftshift(x: "Tensor", axes: "Ints | None" = None) -> "Tensor":
    """Move frequency zero to the middle of the given axes, or of all."""
    return _shifted("fftshift", x, axes, 1)


def ifftshift(x: "Tensor", axes: "Ints | None" = None) -> "Tensor":
    """The inverse of `fftshift`."""
    return _shifted("ifftshift", x, axes, -1)
