"""3x3 convolution with fewer multiplications: 2.25 times fewer with tiles of 2, and 4 times with tiles of 4."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

from singe.core.dispatch import allocate
from singe.core.layout import Layout
from singe.core.tensor import Tensor, wrap
from singe.ops.creation import asarray

from . import tuning
from ._kernels import ffi
from .gemm import Axes, Filters, Multiply, Product, plan_product
from .rewrites import channels_last
from .steps import Target


def tile_size(target: Target, x: Layout, counts: Sequence[int], channels: int) -> int | None:
    """The size with the least estimated time, or None if that is the direct method's. It goes by shapes alone."""
    if not target.find(x.dtype, "winograd_input") or min(x.shape[1], channels) < tuning.WINOGRAD_LEAST_CHANNELS:
        return None

    def cost(size: int | None) -> float:
        """In multiply-adds. Larger tiles mean more weights to read, and more to move through the transforms."""
        rows = x.shape[0] * math.prod(-(-count // (size or 1)) for count in counts)
        points = (size + 2) ** 2 if size else 9
        moved = rows * (x.shape[1] + channels) * tuning.WINOGRAD_TRANSFORM_COST if size else 0
        return points * (max(rows, tuning.WEIGHT_READ_COST) * x.shape[1] * channels + moved)

    return min((None, 2, 4), key=cost)


@cache
def _filter_transform(finite: tuple[float, ...]) -> Tensor:
    """From a filter's 9 taps to its values at each pair of points, divided by the points' Lagrange weights."""
    weights = [math.prod(point - other for other in finite if other != point) for point in finite]
    line = [[point**power / weight for power in range(3)] for point, weight in zip(finite, weights)] + [[0, 0, 1]]
    return asarray([[float(a * b) for a in down for b in across] for down in line for across in line])


def plan_winograd(
    target: Target, x: Layout, size: int, counts: Sequence[int], before: Sequence[int], filters: Filters
) -> Multiply:
    """The plan may raise NotFinite."""
    channels, _, has_bias, arrange, identity = filters
    near, far = ffi.cast("double *", target.find(x.dtype, "winograd_points"))[0:2]
    transform = _filter_transform((0, 1, -1) if size == 2 else (0, near, -near, far, -far))
    points, (images, depth), itemsize = (size + 2) ** 2, x.shape[:2], x.dtype.itemsize
    down, across = [-(-count // size) for count in counts]
    dense_x = channels_last(x)

    def plan_images(count: int) -> Multiply:
        tiles = count * down * across
        # The points lie an odd number of cache lines apart, so that they fall in different sets.
        strides = [(-(-tiles * width // 16) | 1) * 16 for width in (depth, channels)]
        evaluated, multiplied = [x.result((points, stride)) for stride in strides]
        shared = {"images": count, "tiles_down": down, "tiles_across": across, "size": size, "has_bias": has_bias}
        geometry = {"height": x.shape[2], "width": x.shape[3], "top": before[0], "left": before[1], "channels": depth}
        evaluate = target.step(
            target.find(x.dtype, "winograd_input"),
            "sg_winograd",
            2 * evaluated.size,
            point_stride=strides[0],
            **shared,
            **geometry,
        ).kernel(2)
        geometry = {"height": counts[0], "width": counts[1], "channels": channels}
        interpolate = target.step(
            target.find(x.dtype, "winograd_output"),
            "sg_winograd",
            2 * multiplied.size,
            point_stride=strides[1],
            **shared,
            **geometry,
        ).kernel(3)
        batch = Axes((points,), [(strides[0],), (depth * channels,), (0,), (strides[1],)])
        p = Product(x.dtype, batch, Axes((tiles,), [(depth,)]), Axes((depth,), [(1,)]), channels, channels, 1, channels)
        multiply = plan_product(target, p, lambda w: transform @ arrange(w).reshape(9, -1), (identity, size))

        def run(image: Tensor, weight: Tensor, bias: Tensor, out: Tensor) -> None:
            values, products = allocate(evaluated), allocate(multiplied)
            evaluate((image,), (values,))
            multiply(values, weight, values, products)
            interpolate((products, bias), (out,))

        return run

    # A few images at a time, so that the transformed ones stay in cache.
    fitting = max(1, tuning.WINOGRAD_BYTES // (points * down * across * (depth + channels) * itemsize))
    at_once = -(-images // -(-images // max(fitting, -(-tuning.WINOGRAD_LEAST_TILES // (down * across)))))
    plans = {count: plan_images(count) for count in {at_once, images % at_once} if count}
    image_bytes, result_bytes = math.prod(x.shape[1:]) * itemsize, math.prod(counts) * channels * itemsize

    def convolve(image: Tensor, weight: Tensor, bias: Tensor, out: Tensor) -> None:
        if dense_x:
            image = allocate(dense_x).copy_(image)
        for first in range(0, images, at_once):
            source = wrap(image.storage, image.layout, image.offset + first * image_bytes)
            result = wrap(out.storage, out.layout, out.offset + first * result_bytes)
            plans[min(at_once, images - first)](source, weight, bias, result)

    return convolve
