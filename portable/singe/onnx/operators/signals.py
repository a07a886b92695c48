"""Fourier transforms, and the windows and filters that go with them. A complex number is a last axis of two."""

import math

from ...core.dtypes import widest_float
from ...ops.creation import precise
from ..types import DTYPES
from . import like, one, operator, operators, sg, wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...core.backend import Device
    from ...core.tensor import Tensor
    from . import Maybe, Value


@operator("DFT", steered=(1, 2), wants="opset")
def dft(
    x: "Tensor", length: "Any" = None, axis: "Any" = None, *, inverse: int = 0, onesided: int = 0, opset: int
) -> "Value":
    axis = ((1 if opset < 20 else -2) if axis is None else one(axis)) % x.ndim
    parts = wide(x).unbind(-1)
    signal = sg.complex(*parts) if parts[1:] else parts[0] if onesided and not inverse else parts[0] + 0j
    transform = getattr(sg.fft, ("i" if inverse else "") + ("rfft" if onesided else "fft"))
    y = transform(signal, n=None if length is None else one(length), axis=axis)
    return like(sg.stack([y.real, y.imag] if y.dtype.is_complex else [y], -1), x)


@operator("STFT", steered=(1, 3), frozen=(2,))
def stft(x: "Tensor", step: "Any", window: "Maybe" = None, length: "Any" = None, *, onesided: int = 1) -> "Value":
    size = one(length) if length is not None else x.shape[1] if window is None else len(window)
    frames = sg.unfold(x if x.ndim == 3 else x.unsqueeze(2), 1, size, one(step)).mT
    return dft(frames if window is None else frames * window.unsqueeze(1), onesided=onesided, opset=20)


def _cosines(
    size: "Any", weights: "list[float]", periodic: int = 1, output_datatype: int = 1, *, device: "Device"
) -> "Value":
    count = one(size)
    angles = sg.arange(count, dtype=widest_float, device=precise(device)) * (
        2 * math.pi / max(count - (not periodic), 1)
    )
    window = sum([sg.cos(angles * i) * weight for i, weight in enumerate(weights)])
    return sg.astype(window, DTYPES[output_datatype], device=device)


operators(
    {
        "HannWindow": lambda size, **attrs: _cosines(size, [0.5, -0.5], **attrs),
        "BlackmanWindow": lambda size, **attrs: _cosines(size, [0.42, -0.5, 0.08], **attrs),
    },
    steered=(0,),
    wants="device",
    keywords="periodic output_datatype",
)


@operator("HammingWindow", steered=(0,), wants="opset device", keywords="periodic output_datatype")
def hamming(size: "Any", *, alpha: float = 0.54, beta: float = 0.46, opset: int, **attrs: "Any") -> "Value":
    return _cosines(size, [alpha, -beta] if opset >= 29 else [25 / 46, -21 / 46], **attrs)


@operator("MelWeightMatrix", steered=range(5), wants="device")
def mel_weights(*settings: "Any", output_datatype: int = 1, device: "Device") -> "Value":
    count, length, rate, low, high = map(one, settings)
    low, high = [math.log(1 + hertz / 700) for hertz in (low, high)]
    home = precise(device)
    hertz = 700 * sg.expm1(sg.arange(count + 2, dtype=widest_float, device=home) * ((high - low) / (count + 2)) + low)
    edges, bins = sg.floor((length + 1) * hertz / rate), sg.arange(length // 2 + 1, device=home).unsqueeze(1)
    rising, falling = (bins - edges[:-2]) / (edges[1:-1] - edges[:-2]), (edges[2:] - bins) / (edges[2:] - edges[1:-1])
    weights = sg.where(bins == edges[1:-1], 1, sg.where(bins < edges[1:-1], rising, falling))
    return sg.clip(weights, 0).to(device, DTYPES[output_datatype])
