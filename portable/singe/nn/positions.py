"""Positional encodings, for inputs of shape (..., length, features). They have no state and no longest length."""

from ..core.arguments import check_kind, real_number, tensor_of
from ..core.dtypes import FLOAT, widest_float
from ..ops.assembly import stack
from ..ops.creation import arange
from ..ops.elementwise import pow
from .checks import check_divides, count
from .module import Module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dispatch import Tensors
    from ..core.tensor import Tensor


class _Positions(Module):
    _shown = "dim base"

    def __init__(self, dim: int, base: float = 10000.0) -> None:
        super().__init__()
        self.dim = count(self, "dim", dim)
        self.base = real_number(type(self).__name__, "base", base)
        if not self.base > 0:
            raise ValueError(f"{type(self).__name__}: base must be positive, not {base}")
        self._last: "tuple[Any, Tensors]" = (None, ())

    def _arranged(self, sines: "Tensor", cosines: "Tensor") -> "Tensors":
        raise NotImplementedError

    def _tables(self, x: "Tensor", offset: int) -> "Tensors":
        name = type(self).__name__
        check_kind(name, tensor_of(name, x).dtype, FLOAT)
        if x.ndim < 2 or x.shape[-1] != self.dim:
            raise ValueError(f"{name}: expected an input of shape (..., length, {self.dim}), not {x.shape}")
        wanted = (count(self, "offset", offset, 0), x.shape[-2], x.dtype, x.device, self.base)
        key, tables = self._last
        if key != wanted:
            # In float32, the angle at position 100,000 would be off by up to 0.004.
            rates = pow(self.base, arange(0, self.dim, 2, dtype=widest_float) / -self.dim)
            angles = arange(offset, offset + x.shape[-2], dtype=widest_float).unsqueeze(1) * rates
            tables = tuple([table.to(x.dtype).to(x.device) for table in self._arranged(angles.sin(), angles.cos())])
            self._last = wanted, tables
        return tables


class SinusoidalEncoding(_Positions):
    """Adds sin(position / base ** (2 i / dim)) to feature 2 i, and the cosine to feature 2 i + 1."""

    def _arranged(self, sines: "Tensor", cosines: "Tensor") -> "Tensors":
        return (stack((sines, cosines), -1).flatten(-2)[:, : self.dim],)

    def forward(self, x: "Tensor", offset: int = 0) -> "Tensor":
        """`offset` is the position of the first row."""
        return x + self._tables(x, offset)[0]


class RotaryEncoding(_Positions):
    """Turns pair i of the features by the angle position / base ** (2 i / dim).

    Pair i is features i and i + dim / 2, as in Hugging Face's Llama, or with `interleaved` 2 i and 2 i + 1.
    """

    _shown = "dim base interleaved"

    def __init__(self, dim: int, base: float = 10000.0, interleaved: bool = False) -> None:
        super().__init__(dim, base)
        check_divides(self, "dim", dim, "the pair size", 2)
        self.interleaved = interleaved

    def _arranged(self, sines: "Tensor", cosines: "Tensor") -> "Tensors":
        axis = -1 if self.interleaved else -2
        return cosines.unsqueeze(axis), stack((-sines, sines), axis)

    def forward(self, x: "Tensor", offset: int = 0) -> "Tensor":
        """`offset` is the position of the first row."""
        cosines, sines = self._tables(x, offset)
        half = self.dim // 2
        pairs = x.reshape(x.shape[:-1] + ((half, 2) if self.interleaved else (2, half)))
        return (pairs * cosines + pairs.flip(-1 if self.interleaved else -2) * sines).reshape(x.shape)
