"""Tensors from nothing: constants, ranges and random numbers."""

import math

from ...core.dtypes import DEFAULTS, FLOAT
from ...ops.creation import widest_on
from ..types import DTYPES
from . import one, operator, operators, sg, sizes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ...core.backend import Device
    from ...core.dtypes import DType
    from ...core.tensor import Tensor
    from ..host import Host
    from . import Value


def of_numbers(values: "Sequence[Any]", dtype: "DType", device: "Device") -> "Value":
    """A dynamic size becomes a tensor on its own, which keeps it dynamic."""
    if all(type(value) in DEFAULTS for value in values):
        return sg.asarray(list(values), dtype=dtype, device=device)
    return sg.stack([sg.full((), value, dtype=dtype, device=device) for value in values])


@operator("Constant")
def constant(
    *, value_int: "Any" = None, value_ints: "Any" = None, value_float: "Any" = None, value_floats: "Any" = None
) -> "Value":
    """One that holds a tensor never gets here: it is stored like an initializer."""
    if value_float is None and value_floats is None:
        return sg.asarray(value_ints or [] if value_int is None else value_int, dtype=sg.int64)
    return sg.asarray(value_floats if value_float is None else value_float, dtype=sg.float32)


@operator("ConstantOfShape", steered=(0,), wants="device")
def constant_of_shape(shape: "Any", *, value: "Host | None" = None, device: "Device") -> "Value":
    fill, dtype = (0.0, sg.float32) if value is None else (one(value.tolist()), value.dtype)
    return sg.full(tuple(sizes(shape)), fill, dtype=dtype, device=device)


def progression(first: "Any", limit: "Any", delta: "Any") -> "tuple[Any, int, Any]":
    """A Range as its first number, their count, and the step."""
    limit, step = one(limit), one(delta)
    if step == 0 or (isinstance(step, float) and not math.isfinite((limit - first) / step)):
        raise ValueError(f"cannot count from {first} to {limit} in steps of {step}")
    if isinstance(step, float):
        return first, max(math.ceil((limit - first) / step), 0), step
    return first, max(limit - first if step == 1 else -((first - limit) // step), 0), step


@operator("Range", typed=(0,), steered=(1, 2), wants="device")
def arange(start: "Host", limit: "Any", delta: "Any", *, stash_type: int = 1, device: "Device") -> "Value":
    first, count, step = progression(one(start.tolist()), limit, delta)
    x = sg.arange(count, device=device)
    x = x.astype(widest_on(device)) if start.dtype.kind == FLOAT else x
    x = x if step == 1 else x * step
    return (x if type(first) is int and not first else x + first).astype(start.dtype, copy=False)


@operator("EyeLike")
def eye_like(x: "Tensor", *, dtype: int = 0, k: int = 0) -> "Value":
    return sg.eye(x.shape[0], x.shape[1], k=k, dtype=DTYPES.get(dtype, x.dtype), device=x.device)


def _drawn(name: str, shape: "Sequence[int]", dtype: "DType", device: "Device", seed: "float | None") -> "Value":
    """With a seed, every run draws the same numbers."""
    generator = None if seed is None else sg.Generator().manual_seed(int(seed) % 2**64)
    return getattr(sg, name)(tuple(sizes(list(shape))), generator=generator, dtype=dtype, device=device)


def _uniform(
    *, shape: "Any", dtype: int = 1, low: float = 0.0, high: float = 1.0, seed: "Any" = None, device: "Any"
) -> "Value":
    return _drawn("rand", shape, DTYPES[dtype], device, seed) * (high - low) + low


def _normal(
    *, shape: "Any", dtype: int = 1, mean: float = 0.0, scale: float = 1.0, seed: "Any" = None, device: "Any"
) -> "Value":
    return _drawn("randn", shape, DTYPES[dtype], device, seed) * scale + mean


def _like(draw: "Any") -> "Any":
    codes = {dtype: code for code, dtype in DTYPES.items()}
    return lambda x, *, dtype=0, **attrs: draw(shape=x.shape, dtype=dtype or codes[x.dtype], device=x.device, **attrs)


operators({"RandomUniform": _uniform, "RandomNormal": _normal}, eager=True, wants="device")
operators(
    {"RandomUniformLike": _like(_uniform), "RandomNormalLike": _like(_normal)},
    eager=True,
    keywords="low high mean scale seed",
)


@operator("Bernoulli", eager=True)
def bernoulli(x: "Tensor", *, dtype: int = 0, seed: "float | None" = None) -> "Value":
    return (_drawn("rand", x.shape, sg.float32, x.device, seed) < x).astype(DTYPES.get(dtype, x.dtype))


@operator("Multinomial", eager=True)
def multinomial(logits: "Tensor", *, dtype: int = 6, sample_size: int = 1, seed: "float | None" = None) -> "Value":
    sums = sg.cumulative_sum(sg.softmax(logits.float(), 1), 1)
    draws = _drawn("rand", (len(sums), sample_size), sums.dtype, sums.device, seed) * sums[:, -1:]
    return sg.searchsorted(sums[:, :-1], draws, "right").astype(DTYPES[dtype])
