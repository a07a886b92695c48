"""Convolution and its adjoints as products, with the windows of channels-last images gathered as they are read."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..tuning import GATHERED_CHANNELS, TRANSPOSED_PHASES
from .factors import Factor, Patches, strided
from .groups import Axes, View, axes_of, run_width, view
from .matrices import Form, converted
from .sliding import Sliding

if TYPE_CHECKING:
    from singe.core.dispatch import Call
    from singe.core.dtypes import DType
    from singe.core.layout import Layout
    from singe.core.tensor import Tensor

    Convert = Callable[[Tensor], Tensor]


def _by_group(axis: tuple[int, int], groups: int) -> tuple[Axes, Axes]:
    extent, stride = axis[0] // groups, axis[1]
    return [(groups, extent * stride)], [(extent, stride)]


def _pixels(x: Layout, shape: tuple[int, ...], groups: int) -> tuple[Layout, Axes, Axes, Axes]:
    """An image by group, pixel and channel."""
    samples, channels, *spatial = axes_of(x, shape)
    stack, own = _by_group(channels, groups)
    return x, stack, [samples, *spatial], own


def _image(x: Layout, rounding: DType | None) -> tuple[Layout, Convert]:
    return converted(x, rounding, (0, *range(2, x.ndim), 1) if x.shape[1] >= GATHERED_CHANNELS else None)


def _filters(weight: Layout, rounding: DType | None) -> tuple[Layout, Convert]:
    """Depthwise, neighbouring threads take neighbouring filters."""
    taps = range(2, weight.ndim)
    return converted(weight, rounding, (0, *taps, 1) if weight.shape[1] > 1 else (1, *taps, 0), True)


def _windows(x: Layout, other: Layout, kernel: tuple[int, ...], attrs: Any, role: str) -> Factor:
    """Of the image `x`, one for each pixel of `other`."""
    sliding, (_, stack, pixels, channels) = Sliding(kernel, *attrs[:3]), _pixels(x, x.shape, attrs[3])
    if math.prod(kernel + sliding.stride) == 1 and not any(map(any, sliding.padding)):
        return strided(x, stack, channels, pixels) if role == "weight" else strided(x, stack, pixels, channels)
    image = x.restrided(*zip(*stack, *pixels, *channels))
    shape = (other.shape[0], *other.shape[2:])
    reader = Patches(role != "weight", run_width(image), sliding, channels[0][0], role == "input")
    return reader, (image, ()), (x.restrided(shape, (0,) * len(shape)), ())


def _correlation(call: Call, rounding: DType | None, role: str) -> Form | None:
    if any(x.dtype.is_complex or not x.size for x in call.inputs):
        return None
    (x, image), (weight, filters) = _image(call.inputs[0], rounding), _filters(call.inputs[1], rounding)
    (out,), groups, count = call.outputs, call.attrs[3], len(call.inputs)
    a = _windows(x, out, weight.shape[2:], call.attrs, role)
    outputs, inputs, *taps = axes_of(weight)
    stack, own = _by_group(outputs, groups)
    lines, depth = (own, [inputs]) if role == "forward" else ([inputs], own)
    ones = (1,) * len(taps)
    return Form(
        a,
        strided(weight, stack, lines, [*taps, *depth]),
        x.dtype,
        [bias.restrided(bias.shape + ones, bias.strides + ones) for bias in call.inputs[2:]],
        lambda y: view(*_pixels(y, out.shape, groups)),
        lambda given: (*[image(given[0])] * len(a[1:]), filters(given[1]), *given[2:count]),
    )


def forward(call: Call, rounding: DType | None) -> Form | None:
    return _correlation(call, rounding, "forward")


def backward_input(call: Call, rounding: DType | None) -> Form | None:
    """Most taps of a long stride would meet no window."""
    return _correlation(call, rounding, "input") if math.prod(call.attrs[0]) <= TRANSPOSED_PHASES else None


def backward_weight(call: Call, rounding: DType | None) -> Form | None:
    if any(not x.size for x in call.inputs):
        return None
    (g, gradient), (x, image) = [_image(x, rounding) for x in call.inputs]
    (out,), groups = call.outputs, call.attrs[3]
    _, stack, pixels, channels = _pixels(g, g.shape, groups)
    b = _windows(x, g, out.shape[2:], call.attrs, "weight")

    def arranged(y: Layout) -> View:
        outputs, inputs, *taps = axes_of(y, out.shape)
        return view(y, *_by_group(outputs, groups), [*taps, inputs])

    a = strided(g, stack, channels, pixels)
    return Form(a, b, x.dtype, (), arranged, lambda given: (gradient(given[0]), *[image(given[1])] * len(b[1:])))
