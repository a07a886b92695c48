"""The transforms' arguments: axes, lengths and normalization."""

import math

from ..core.arguments import axes_of, check_kind, integer, integers, one_of
from ..core.compat import named
from ..core.dispatch import apply
from ..core.dtypes import ANY, BOOL, REAL
from ..ops.statistics import wide
from .lines import FFT, FFTN, IRFFT, RFFT, in_turn
from .planes import joined, planes_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ..core.tensor import Tensor

    Lengths = list[tuple[int, int]]  # each axis to transform, with the length of its signal


class _Transform:
    """One of the six kinds: forward or `inverse`, and with a `real` input or output, or neither."""

    def __init__(self, inverse: bool, real: "str | None" = None) -> None:
        self.inverse = inverse
        self.real = real

    def __call__(
        self, name: str, x: "Tensor", sizes: "Sequence[int | None]", axes: "Sequence[int]", norm: "str | None"
    ) -> "Tensor":
        check_kind(name, x.dtype, BOOL | REAL if self.real == "input" else ANY)
        lengths = self._lengths(name, x, sizes, axes)
        norm = one_of(name, "norm", "backward" if norm is None else norm, ("backward", "ortho", "forward"))
        x = wide(x)
        if not lengths:
            return joined(planes_of(x))
        # The halved axis is the last one named. It is transformed while the data are real, or to make them so.
        chain = [(FFT, axis, length) for axis, length in lengths]
        if self.real == "input":
            chain = [(RFFT,) + lengths[-1]] + chain[:-1]
        elif self.real == "output":
            chain[-1] = (IRFFT,) + lengths[-1]
        steps = tuple([(op.name, (axis, n, self.inverse, self._divisor(norm, n))) for op, axis, n in chain])
        return apply(FFTN, (x,), (steps,)) if steps[1:] else in_turn((x,), steps)

    def _lengths(self, name: str, x: "Tensor", sizes: "Sequence[int | None]", axes: "Sequence[int]") -> "Lengths":
        if len(sizes) != len(axes):
            raise ValueError(f"{name}: there are {len(sizes)} lengths for {len(axes)} axes")
        if self.real and not axes:
            raise ValueError(f"{name}: there must be an axis to transform")
        lengths = []
        for axis, size in zip(axes, sizes):
            if size is None:
                size = 2 * x.shape[axis] - 2 if self.real == "output" and axis == axes[-1] else x.shape[axis]
            if size < 1:
                raise ValueError(f"{name}: cannot transform {size} points along axis {axis} of shape {x.shape}")
            lengths.append((axis, size))
        return lengths

    def _divisor(self, norm: "str | None", points: int) -> float:
        return math.sqrt(points) if norm == "ortho" else float(points if self.inverse == (norm == "backward") else 1)


def _along_one_axis(name: str, transform: _Transform, doc: str) -> "Callable[..., Tensor]":
    def function(x: "Tensor", n: "int | None" = None, axis: int = -1, norm: "str | None" = "backward") -> "Tensor":
        axes = axes_of(name, x, integer(name, "axis", axis))
        return transform(name, x, [n if n is None else integer(name, "n", n)], axes, norm)

    return named(function, name, doc)


def _along_axes(name: str, transform: _Transform, doc: str) -> "Callable[..., Tensor]":
    def function(
        x: "Tensor",
        s: "Sequence[int] | None" = None,
        axes: "Sequence[int] | None" = None,
        norm: "str | None" = "backward",
    ) -> "Tensor":
        if s is None:
            chosen = axes_of(name, x, axes)
            return transform(name, x, [None] * len(chosen), chosen, norm)
        sizes = list(integers(name, "a length", s))
        chosen = axes_of(name, x, range(-len(sizes), 0) if axes is None else axes)
        for place, axis in enumerate(chosen[: len(sizes)]):
            sizes[place] = x.shape[axis] if sizes[place] == -1 else sizes[place]
        return transform(name, x, sizes, chosen, norm)

    return named(function, name, doc)


_FORWARD, _INVERSE = _Transform(False), _Transform(True)
_FROM_REAL, _TO_REAL = _Transform(False, "input"), _Transform(True, "output")

fft = _along_one_axis("fft", _FORWARD, "The discrete Fourier transform of `x`, cut or padded to `n` points.")
ifft = _along_one_axis("ifft", _INVERSE, "The inverse of `fft`.")
rfft = _along_one_axis("rfft", _FROM_REAL, "The first n // 2 + 1 frequencies of a real signal.")
irfft = _along_one_axis("irfft", _TO_REAL, "The inverse of `rfft`: a real signal of `n` points, by default even.")
hfft = _along_one_axis(
    "hfft", _Transform(False, "output"), "The real spectrum of the Hermitian signal that `x` begins."
)
ihfft = _along_one_axis("ihfft", _Transform(True, "input"), "The inverse of `hfft`.")

fftn = _along_axes("fftn", _FORWARD, "`fft` along several axes, or all, with the lengths `s`.")
ifftn = _along_axes("ifftn", _INVERSE, "The inverse of `fftn`.")
rfftn = _along_axes("rfftn", _FROM_REAL, "`fftn` of a real tensor, with half the frequencies along the last of `axes`.")
irfftn = _along_axes("irfftn", _TO_REAL, "The inverse of `rfftn`.")
