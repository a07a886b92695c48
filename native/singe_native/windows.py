"""How the planners of convolutions describe one to each other."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from singe.core.dispatch import allocate
from singe.core.layout import Layout
from singe.core.tensor import Tensor

from .finishes import Finish
from .gemm import Multiply
from .rewrites import channels_last
from .steps import Step


class Windows(NamedTuple):
    """How a kernel slides over each spatial axis. The padding before an axis may be negative."""

    counts: Sequence[int]
    taps: Sequence[int]
    stride: Sequence[int]
    before: Sequence[int]
    dilation: Sequence[int]


class Filters(NamedTuple):
    """A convolution's weights, as the right operand of products."""

    channels: int  # of the result
    groups: int
    finish: Finish
    arrange: Callable[[Tensor], Tensor]  # to (group, tap..., input channel, output channel)
    identity: Hashable  # tells this arrangement from any other of the same storage


def _image(images: int, spatial: Sequence[int], channels: int) -> dict[str, int]:
    height, width = (1, *spatial)[-2:]
    return {"images": images, "height": height, "width": width, "channels": channels}


def plane_fields(x: Layout, windows: Windows, filters: Filters) -> dict[str, Any]:
    """For a kernel that does its own padding. A line counts as a plane of height one."""
    top, left = (0, *windows.before)[-2:]
    return {
        "input": _image(x.shape[0], x.shape[2:], x.shape[1]),
        "output": _image(x.shape[0], windows.counts, filters.channels),
        "top": top,
        "left": left,
        "finish": filters.finish.fields,
    }


def on_planes(step: Step, x: Layout, finish: Finish, prepared: Callable[[Tensor], Tensor]) -> Multiply:
    """Runs such a kernel on a dense channels-last image and the `prepared` form of the weights."""
    run, dense_x = step.kernel(finish.operands), channels_last(x)
    return lambda image, weight, others, out: run(
        (allocate(dense_x).copy_(image) if dense_x else image, prepared(weight), *others), (out,)
    )
