# Written by `python -m tools.stubs`. Do not edit.
from collections.abc import Sequence

from ..core.arguments import Ints
from ..core.tensor import Tensor
from .frequencies import fftfreq as fftfreq
from .frequencies import rfftfreq as rfftfreq

def fftshift(x: Tensor, axes: Ints | None = None, *, dim: Ints | None = ...) -> Tensor:
    """Move frequency zero to the middle of the given axes, or of all."""

def ifftshift(x: Tensor, axes: Ints | None = None, *, dim: Ints | None = ...) -> Tensor:
    """The inverse of `fftshift`."""

def fft(x: Tensor, n: int | None = None, axis: int = -1, norm: str | None = "backward", *, dim: int = ...) -> Tensor:
    """The discrete Fourier transform of `x`, cut or padded to `n` points."""

def fftn(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = "backward",
    *,
    dim: Sequence[int] | None = ...,
) -> Tensor:
    """`fft` along several axes, or all, with the lengths `s`."""

def hfft(x: Tensor, n: int | None = None, axis: int = -1, norm: str | None = "backward", *, dim: int = ...) -> Tensor:
    """The real spectrum of the Hermitian signal that `x` begins."""

def ifft(x: Tensor, n: int | None = None, axis: int = -1, norm: str | None = "backward", *, dim: int = ...) -> Tensor:
    """The inverse of `fft`."""

def ifftn(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = "backward",
    *,
    dim: Sequence[int] | None = ...,
) -> Tensor:
    """The inverse of `fftn`."""

def ihfft(x: Tensor, n: int | None = None, axis: int = -1, norm: str | None = "backward", *, dim: int = ...) -> Tensor:
    """The inverse of `hfft`."""

def irfft(x: Tensor, n: int | None = None, axis: int = -1, norm: str | None = "backward", *, dim: int = ...) -> Tensor:
    """The inverse of `rfft`: a real signal of `n` points, by default even."""

def irfftn(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = "backward",
    *,
    dim: Sequence[int] | None = ...,
) -> Tensor:
    """The inverse of `rfftn`."""

def rfft(x: Tensor, n: int | None = None, axis: int = -1, norm: str | None = "backward", *, dim: int = ...) -> Tensor:
    """The first n // 2 + 1 frequencies of a real signal."""

def rfftn(
    x: Tensor,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = "backward",
    *,
    dim: Sequence[int] | None = ...,
) -> Tensor:
    """`fftn` of a real tensor, with half the frequencies along the last of `axes`."""
