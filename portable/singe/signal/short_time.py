"""The short-time Fourier transform and its inverse. Their real forms compute on planes, to be differentiable."""

import math

from ..core.arguments import check_kind, integer, one_of, tensor_of
from ..core.dtypes import FLOAT, INEXACT, promote, real_of
from ..fft.planes import backward, backward_half, each, forward, forward_half, joined, planes_of, resized, times
from ..fft.transforms import irfft, rfft
from ..ops.assembly import stack
from ..ops.creation import iota, ones, zeros
from ..ops.elementwise import conj
from ..ops.gathering import block_pattern, scatter_at
from ..ops.padding import pad
from ..ops.statistics import wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.tensor import Tensor
    from ..fft.planes import Planes

_LEAST_COVER = 1e-11  # PyTorch's limit for the summed squares of the windows over a sample


class _Framing:
    """The checked arguments that both directions take. `window` is centred in `size` points."""

    def __init__(
        self, name: str, x: "Tensor", n_fft: int, hop: "int | None", width: "int | None", window: "Tensor | None"
    ) -> None:
        check_kind(name, tensor_of(name, x).dtype, INEXACT)
        self.size = integer(name, "n_fft", n_fft)
        self.hop = self.size // 4 if hop is None else integer(name, "hop_length", hop)
        self.width = self.size if width is None else integer(name, "win_length", width)
        if self.hop < 1 or not 0 < self.width <= self.size:
            raise ValueError(
                f"{name}: hop_length must be positive and win_length from 1 to n_fft, "
                f"but they are {self.hop} and {self.width}, and n_fft is {self.size}"
            )
        window = ones(self.width, device=x.device) if window is None else tensor_of(name, window)
        if window.shape != (self.width,):
            raise ValueError(f"{name}: the window must have win_length {self.width} points, not shape {window.shape}")
        self.margins = (self.size - self.width) // 2, (self.size - self.width + 1) // 2
        self.window = pad(window.astype(promote(wide(window).dtype, real_of(x.dtype)), copy=False), self.margins)

    def tapered(self, frames: "Planes", scale: float) -> "Planes":
        window = self.window * scale
        return times(frames, planes_of(window)) if window.dtype.is_complex else each(window.mul, frames)

    def overlapped(self, frames: "Tensor") -> "Tensor":
        """Frames along the last two axes, added up at their places in a signal."""
        length = self.size + self.hop * (frames.shape[-2] - 1)
        signal = zeros(frames.shape[:-2] + (length,), dtype=frames.dtype, device=frames.device)
        places = iota(length, frames.device).unfold(0, self.size, self.hop)
        return scatter_at(signal, frames, (places,), block_pattern("istft", signal.ndim, signal.ndim - 1, 2), "add")


def stft(
    input: "Tensor",
    n_fft: int,
    hop_length: "int | None" = None,
    win_length: "int | None" = None,
    window: "Tensor | None" = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: "bool | None" = None,
    return_complex: "bool | None" = None,
    align_to_window: "bool | None" = None,
) -> "Tensor":
    """The spectra of windowed frames of signals along the last axis, shaped (..., frequencies, frames).

    With `return_complex=False` a last axis holds the real and imaginary parts, and the result is differentiable.
    """
    framing = _Framing("stft", input, n_fft, hop_length, win_length, window)
    one_of("stft", "pad_mode", pad_mode, ("reflect", "constant", "replicate", "circular"))
    real = not (input.dtype.is_complex or framing.window.dtype.is_complex)
    if onesided and not real:
        raise ValueError("stft: a complex input or window has no one-sided spectrum")
    if align_to_window and center:
        raise ValueError("stft: align_to_window needs center=False")
    margins = (framing.size // 2,) * 2 if center else framing.margins if align_to_window else (0, 0)
    if not input.ndim or not input.shape[-1] or input.shape[-1] + sum(margins) < framing.size:
        raise ValueError(f"stft: signals of shape {input.shape} are too short for n_fft {framing.size}")
    if any(margins):
        input = pad(input, [(0, 0)] * (input.ndim - 1) + [margins], pad_mode)
    frames, scale = input.unfold(-1, framing.size, framing.hop), 1 / math.sqrt(framing.size) if normalized else 1
    onesided, return_complex = real if onesided is None else onesided, return_complex or return_complex is None
    if onesided and return_complex:  # a real transform is half the work, but has no gradient
        return rfft(wide(frames) * (framing.window * scale)).mT
    spectra = (forward_half if onesided else forward)(framing.tapered(planes_of(frames), scale))
    spectra = each(lambda plane: plane.mT, spectra)
    return joined(spectra) if return_complex else stack(spectra, -1)


def _spectra_of(x: "Tensor") -> "Planes":
    """Planes shaped (..., frames, frequencies)."""
    paired = x.dtype.kind == FLOAT
    if x.ndim < 2 + paired or (paired and x.shape[-1] != 2) or not x.shape[-1 - paired]:
        raise ValueError(
            f"istft: expected complex spectra (..., frequencies, frames), or real ones with a further axis of 2, "
            f"not {x.dtype} of shape {x.shape}"
        )
    return each(lambda plane: plane.mT, wide(x).unbind(-1) if paired else planes_of(x))


def istft(
    input: "Tensor",
    n_fft: int,
    hop_length: "int | None" = None,
    win_length: "int | None" = None,
    window: "Tensor | None" = None,
    center: bool = True,
    normalized: bool = False,
    onesided: "bool | None" = None,
    length: "int | None" = None,
    return_complex: bool = False,
) -> "Tensor":
    """The signals whose `stft` is nearest to `input`, which may be in either of its forms."""
    framing = _Framing("istft", input, n_fft, hop_length, win_length, window)
    spectra, size = _spectra_of(input), framing.size
    count, bins = spectra[0].shape[-2:]
    onesided = bins != size if onesided is None else onesided
    if bins != (size // 2 + 1 if onesided else size):
        raise ValueError(f"istft: {bins} frequencies do not fit n_fft {size} with onesided={onesided}")
    if onesided and return_complex:
        raise ValueError("istft: a one-sided spectrum has no complex signal")
    if framing.window.dtype.is_complex and not return_complex:
        raise ValueError("istft: a complex window needs return_complex=True")
    if length is not None and integer("istft", "length", length) < 0:
        raise ValueError(f"istft: length cannot be negative, but is {length}")

    start = size // 2 if center else 0
    stop = size + framing.hop * (count - 1) - start if length is None else start + length
    cover = framing.overlapped(abs(framing.window).square().expand(count, size))[start:stop]
    if (cover < _LEAST_COVER).any():
        raise ValueError(f"istft: with hop_length {framing.hop}, the windows leave some samples uncovered")

    def signal(frames: "Tensor") -> "Tensor":
        gain = math.sqrt(size) if normalized else size
        return resized(framing.overlapped(frames)[..., start:stop] / cover / gain, stop - start)

    if not return_complex:
        frames = irfft(input.mT, size, norm="forward") if input.dtype.is_complex else backward_half(spectra, size)
        return signal(frames * framing.window)
    return joined(each(signal, times(backward(spectra), planes_of(conj(framing.window)))))
