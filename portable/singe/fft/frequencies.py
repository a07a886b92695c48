"""Which frequency each bin of a transform holds."""

from ..core.arguments import axes_of, check_kind, dtype_of, integer, real_number
from ..core.dtypes import FLOAT, float32, widest_float
from ..ops.assembly import roll
from ..ops.creation import arange

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.arguments import Ints
    from ..core.dtypes import DType
    from ..core.tensor import Tensor
    from ..ops.creation import Where


def _frequencies(name: str, n: int, d: float, dtype: "DType | None", device: "Where", signed: bool) -> "Tensor":
    n, d, dtype = integer(name, "n", n), real_number(name, "d", d), dtype_of(name, dtype, float32)
    check_kind(name, dtype, FLOAT)
    if n < 1 or d == 0:
        raise ValueError(f"{name}: n must be positive and d not zero, but they are {n} and {d}")
    cycles = (arange(n) + n // 2) % n - n // 2 if signed else arange(n // 2 + 1)
    return (cycles.astype(widest_float) / (n * d)).astype(dtype, copy=False).to(device=device)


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
