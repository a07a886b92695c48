"""The array API standard's Fourier transforms."""

from ..core.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "fft.frequencies": "fftfreq fftshift ifftshift rfftfreq",
        "fft.transforms": "fft fftn hfft ifft ifftn ihfft irfft irfftn rfft rfftn",
    },
    with_axes="""fft hfft ifft ihfft irfft rfft fftn=axes ifftn=axes irfftn=axes rfftn=axes fftshift=axes
        ifftshift=axes""",
)
