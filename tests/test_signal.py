"""Short-time transforms and windows against PyTorch."""

import numpy as np
import pytest
import torch
from scipy import special

import singe as sg
from singe import signal

from .oracles import check, normal, tensor

pytestmark = [pytest.mark.usefixtures("backend"), pytest.mark.filterwarnings("ignore::UserWarning")]

FRAMINGS = [
    {"n_fft": 8},
    {"n_fft": 9, "hop_length": 3, "normalized": True},
    {"n_fft": 12, "hop_length": 2, "win_length": 7, "onesided": False},
    {"n_fft": 40, "hop_length": 17, "center": False},
]


def window_for(options, dtype=torch.float64):
    return torch.hamming_window(options.get("win_length", options["n_fft"]), dtype=dtype)


@pytest.mark.parametrize("name", ["hann", "hamming", "blackman", "bartlett", "kaiser"])
@pytest.mark.parametrize("periodic", [True, False])
def test_windows(name, periodic):
    ours, theirs = getattr(signal, name + "_window"), getattr(torch, name + "_window")
    for length in (0, 1, 2, 7, 16):
        check(ours(length, periodic), theirs(length, periodic), atol=1e-6)
        check(ours(length, periodic, dtype=sg.float64), theirs(length, periodic, dtype=torch.float64), atol=1e-15)


@pytest.mark.parametrize("beta", [0, 0.01, 5, 900])
def test_kaiser_where_the_bessel_function_overflows(beta):
    argument = beta * np.sqrt(1 - np.linspace(-1, 1, 21) ** 2)
    expected = special.i0e(argument) / special.i0e(beta) * np.exp(argument - beta)
    check(signal.kaiser_window(21, False, beta), expected.astype("float32"), atol=1e-40)


@pytest.mark.parametrize(
    "options",
    FRAMINGS
    + [{"n_fft": 8, "pad_mode": mode} for mode in ("constant", "replicate", "circular")]
    + [{"n_fft": 11, "win_length": 7, "center": False, "align_to_window": True}],
    ids=str,
)
def test_stft(options):
    x, window = torch.tensor(normal(2, 75)), window_for(options, torch.float32)
    expected = torch.stft(x, window=window, return_complex=True, **options)
    check(sg.stft(tensor(x, "transposed"), window=tensor(window), **options), expected, atol=1e-5)
    check(
        sg.stft(tensor(x[0]), return_complex=False, **options),
        torch.stft(x[0], return_complex=False, **options),
        atol=1e-5,
    )


def test_frames_aligned_to_a_window_that_is_off_centre():
    spectra = sg.stft(sg.arange(6.0), 4, 1, 3, center=False, align_to_window=True)
    assert spectra[0].tolist() == [3, 6, 9, 12]


@pytest.mark.parametrize("options", FRAMINGS, ids=str)
@pytest.mark.parametrize("length", [None, 30, 75])
def test_istft(options, length):
    window = window_for(options)
    spectra = torch.stft(torch.tensor(normal(2, 75, dtype="float64")), window=window, return_complex=True, **options)
    spectra = spectra * torch.tensor(normal(*spectra.shape))  # no longer the transform of any signal
    expected = torch.istft(spectra, window=window, length=length, **options)
    for form in (spectra, torch.view_as_real(spectra)):
        check(sg.istft(tensor(form), window=tensor(window), length=length, **options), expected, atol=1e-12)


@pytest.mark.parametrize("twist", [1, np.exp(1j * np.arange(8))])
def test_complex_signals_and_windows(twist):
    x, window = torch.tensor(normal(30) + 1j * normal(30, seed=1)), torch.hamming_window(8) * torch.tensor(twist)
    x = x.to(torch.promote_types(x.dtype, window.dtype))
    spectra = sg.stft(tensor(x), 8, window=tensor(window))
    check(spectra, torch.stft(x, 8, window=window), atol=1e-5)
    check(sg.istft(spectra, 8, window=tensor(window), length=30, return_complex=True), x, atol=1e-5)


@pytest.mark.parametrize("options", FRAMINGS, ids=str)
def test_gradients_reach_the_signal_and_the_window(options):
    theirs = [torch.tensor(normal(75, dtype="float64")).requires_grad_(), window_for(options).requires_grad_()]
    ours = [tensor(x).requires_grad_() for x in theirs]
    spectra = torch.stft(theirs[0], window=theirs[1], return_complex=False, **options)
    (torch.istft(torch.view_as_complex((spectra**2).contiguous()), window=theirs[1], **options) ** 2).sum().backward()
    spectra = sg.stft(ours[0], window=ours[1], return_complex=False, **options)
    (sg.istft(spectra**2, window=ours[1], **options) ** 2).sum().backward()
    for mine, expected in zip(ours, theirs, strict=True):
        check(mine.grad, expected.grad, rtol=1e-9)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x, z: sg.stft(x, 8, 0), ValueError, "hop_length"),
        (lambda x, z: sg.stft(x, 8, 2, 9), ValueError, "win_length"),
        (lambda x, z: sg.stft(x, 8, window=x), ValueError, "the window"),
        (lambda x, z: sg.stft(x, 32, center=False), ValueError, "too short"),
        (lambda x, z: sg.stft(x.long(), 8), TypeError, "stft: int64"),
        (lambda x, z: sg.stft(z, 4, onesided=True), ValueError, "one-sided"),
        (lambda x, z: sg.istft(z, 16), ValueError, "5 frequencies"),
        (lambda x, z: sg.istft(x, 8), ValueError, "expected complex spectra"),
        (lambda x, z: sg.istft(z, 8, 9), ValueError, "uncovered"),
        (lambda x, z: sg.istft(z, 8, window=signal.hann_window(8), center=False), ValueError, "uncovered"),
        (lambda x, z: signal.hann_window(-1), ValueError, "negative"),
        (lambda x, z: signal.kaiser_window(4, beta=float("nan")), ValueError, "beta"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call(sg.ones(16), sg.ones(5, 4, dtype=sg.complex64))
