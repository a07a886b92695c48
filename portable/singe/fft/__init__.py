"""The array API standard's Fourier transforms."""

from ..core.lazy import exports

TYPE_CHECKING = False
if TYPE_CHECKING:  # type checkers and editors cannot read the table below
    # ruff: noqa: F403
    from .frequencies import *
    from .transforms import *

__all__, __getattr__ = exports(
    __name__,
    {
        "fft.frequencies": "fftfreq fftshift ifftshift rfftfreq",
        "fft.transforms": "fft fftn hfft ifft ifftn ihfft irfft irfftn rfft rfftn",
    },
)


def __dir__() -> "list[str]":
    return __all__
