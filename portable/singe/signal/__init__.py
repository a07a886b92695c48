"""Short-time Fourier transforms and their windows, with PyTorch's signatures."""

from ..core.lazy import exports

TYPE_CHECKING = False
if TYPE_CHECKING:  # type checkers and editors cannot read the table below
    # ruff: noqa: F403
    from .short_time import *
    from .windows import *

__all__, __getattr__ = exports(
    __name__,
    {
        "signal.short_time": "istft stft",
        "signal.windows": "bartlett_window blackman_window hamming_window hann_window kaiser_window",
    },
)


def __dir__() -> "list[str]":
    return __all__
