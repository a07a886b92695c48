"""Short-time Fourier transforms and their windows, with PyTorch's signatures."""

from ..core.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "signal.short_time": "istft stft",
        "signal.windows": "bartlett_window blackman_window hamming_window hann_window kaiser_window",
    },
)
