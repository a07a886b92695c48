"""Uniform and normal floats."""

import math

from ..core.arguments import check_kind, dtype_of, real_number, shape_of, spread, tensor_of
from ..core.backend import CPU, device_of
from ..core.compat import named, product
from ..core.dispatch import Op, apply, apply_all
from ..core.dtypes import FLOAT, INEXACT, bfloat16, float16, float32, float64, inexact_of, real_of, widened
from ..core.strides import broadcast, broadcasts_to
from ..core.tensor import Tensor
from ..ops.assembly import stack
from ..ops.elementwise import cos, log, make_complex, sin, sqrt, where
from ..ops.maps import common, constant
from .bits import draw, draw_wide, first_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Optional

    from ..core.arguments import Ints
    from ..core.backend import Device
    from ..core.dispatch import Tensors
    from ..core.dtypes import DType
    from ..core.strides import Shape
    from ..ops.creation import Where
    from .generator import Generator

    Sampler = Callable[[str, Shape, DType, Device, Optional[Generator]], Tensor]

DIGITS = {bfloat16: 8, float16: 11, float32: 24, float64: 53}


def _unit_interval(inputs: "Tensors", dtype: "DType") -> Tensor:
    """Only as many bits as the dtype holds, so that nothing rounds up to 1."""
    (bits,), digits = inputs, DIGITS[dtype]
    steps = (bits >> 8 * bits.dtype.itemsize - digits).astype(widened(dtype))
    return (steps * 2.0**-digits).astype(dtype, copy=False)


def _box_muller(inputs: "Tensors", dtype: "DType") -> "Tensors":
    """The radius takes all its bits, which reach further into the tails, and never takes the logarithm of 0."""
    first, second = inputs
    radius = sqrt(-2 * log((first.astype(dtype) + 0.5) * 2.0 ** (-8 * first.dtype.itemsize)))
    angle = _unit_interval((second,), dtype) * (2 * math.pi)
    return radius * cos(angle), radius * sin(angle)


UNIT_INTERVAL = Op(
    "unit_interval", lambda layouts, dtype: layouts[0].result(dtype=dtype), decompose=_unit_interval, elementwise=True
)
BOX_MULLER = Op(
    "box_muller", lambda layouts, dtype: (layouts[0].result(dtype=dtype),) * 2, decompose=_box_muller, elementwise=True
)


def uniforms(name: str, shape: "Shape", dtype: "DType", device: "Device", generator: "Generator | None") -> Tensor:
    """One draw of floats in [0, 1)."""
    if dtype.is_complex:
        parts = uniforms(name, shape + (2,), real_of(dtype), device, generator)
        return make_complex(parts[..., 0], parts[..., 1])
    return apply(UNIT_INTERVAL, ((draw_wide if dtype is float64 else draw)(name, shape, device, generator),), (dtype,))


def _normals(name: str, shape: "Shape", dtype: "DType", device: "Device", generator: "Generator | None") -> Tensor:
    count, real = product(shape), widened(real_of(dtype))
    pairs = count if dtype.is_complex else (count + 1) // 2
    bits = (draw_wide if real is float64 else draw)(name, (pairs, 2), device, generator)
    x, y = apply_all(BOX_MULLER, (bits[:, 0], bits[:, 1]), (real,))
    if dtype.is_complex:
        return make_complex(x * math.sqrt(0.5), y * math.sqrt(0.5)).reshape(shape).detach()
    return first_of(stack((x, y), -1), shape).astype(dtype, copy=False).detach()


def _sample(
    name: str,
    sampler: "Sampler",
    size: "Ints",
    dtype: "DType | None",
    device: "Where",
    generator: "Generator | None",
    requires_grad: bool = False,
) -> Tensor:
    dtype = dtype_of(name, dtype, float32)
    check_kind(name, dtype, INEXACT)
    x = sampler(name, shape_of(name, size), dtype, device_of(name, device), generator)
    return x.requires_grad_() if requires_grad else x


def rand(
    size: "Ints",
    *more: int,
    generator: "Generator | None" = None,
    dtype: "DType | None" = None,
    device: "Where" = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uniform in [0, 1). The shape may also be spelled out, as in `rand(2, 3)`."""
    return _sample("rand", uniforms, spread((size,) + more), dtype, device, generator, requires_grad)


def randn(
    size: "Ints",
    *more: int,
    generator: "Generator | None" = None,
    dtype: "DType | None" = None,
    device: "Where" = None,
    requires_grad: bool = False,
) -> Tensor:
    """Normal with mean 0 and variance 1. The shape may also be spelled out, as in `randn(2, 3)`."""
    return _sample("randn", _normals, spread((size,) + more), dtype, device, generator, requires_grad)


def _like(name: str, sampler: "Sampler", doc: str) -> "Callable[..., Tensor]":
    def function(
        input: Tensor,
        *,
        generator: "Generator | None" = None,
        dtype: "DType | None" = None,
        device: "Where" = None,
        requires_grad: bool = False,
    ) -> Tensor:
        x = tensor_of(name, input)
        return _sample(name, sampler, x.shape, dtype or x.dtype, device or x.device, generator, requires_grad)

    return named(function, name, doc)


rand_like = _like("rand_like", uniforms, "`rand` with the shape, dtype and device of `input`.")
randn_like = _like("randn_like", _normals, "`randn` with the shape, dtype and device of `input`.")


def uniform(
    low: float = 0.0,
    high: float = 1.0,
    size: "Ints" = (),
    *,
    generator: "Generator | None" = None,
    dtype: "DType | None" = None,
    device: "Where" = None,
) -> Tensor:
    """Uniform in [low, high)."""
    dtype = dtype_of("uniform", dtype, float32)
    check_kind("uniform", dtype, FLOAT)
    low, high = [constant("uniform", real_number("uniform", "a bound", n), dtype, CPU).item() for n in (low, high)]
    if not -math.inf < low <= high < math.inf:
        raise ValueError(f"uniform: the bounds must be in order and finite in {dtype}, but are {low} and {high}")
    unit = _sample("uniform", uniforms, size, widened(dtype), device, generator)
    half = unit * (high / 2 - low / 2)  # the whole range might overflow
    x = (half + low + half).astype(dtype, copy=False)
    return where(x < high, x, low)  # rounding can reach `high`


def normal(
    mean: "Tensor | float" = 0.0,
    std: "Tensor | float" = 1.0,
    size: "Ints | None" = None,
    *,
    generator: "Generator | None" = None,
    dtype: "DType | None" = None,
    device: "Where" = None,
) -> Tensor:
    """Normal with the given mean and standard deviation, each a number or a tensor that broadcasts to `size`."""
    mean, std = [x if isinstance(x, Tensor) else real_number("normal", "mean or std", x) for x in (mean, std)]
    given = [x for x in (mean, std) if isinstance(x, Tensor)]
    joint = broadcast("normal", *[x.shape for x in given])
    shape = joint if size is None else shape_of("normal", size)
    if not broadcasts_to(joint, shape):
        raise ValueError(f"normal: cannot broadcast a mean and std of shape {joint} to {shape}")
    if not ((std >= 0).all() if isinstance(std, Tensor) else std >= 0):
        raise ValueError(f"normal: std cannot be negative or NaN, but is {std}")
    dtype = dtype_of("normal", dtype, inexact_of(common([x.dtype for x in given] or [float32])[0]))
    noise = _sample(
        "normal", _normals, shape, widened(dtype), device or (given[0].device if given else None), generator
    )
    return (noise * std + mean).astype(dtype, copy=False)
