"""Integers, permutations, coin flips and choices among categories."""

import math

from ..core.arguments import check_kind, dtype_of, integer, real_number, shape_of, tensor_of
from ..core.backend import CPU, device_of
from ..core.compat import product
from ..core.dispatch import Op, apply
from ..core.dtypes import BOOL, FLOAT, INTEGER, REAL, inexact_of, int64, integer_range, uint64, widened, widest_float
from ..ops import reduction
from ..ops.creation import widest_on
from ..ops.elementwise import exp, log, where
from ..ops.maps import constant
from ..ops.scan import cumulative_max, cumulative_sum
from ..ops.searching import searchsorted
from ..ops.sorting import argsort, topk
from ..ops.views import moveaxis
from .bits import LOW_WORD, draw, draw_wide
from .continuous import DIGITS, UNIT_INTERVAL, uniforms

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.arguments import Ints
    from ..core.dispatch import Tensors
    from ..core.dtypes import DType
    from ..core.strides import Shape
    from ..core.tensor import Tensor
    from ..ops.creation import Where
    from .generator import Generator


def _scale_to_range(inputs: "Tensors", is_wide: bool, dtype: "DType") -> "Tensor":
    """low + floor(span * fraction), where the words are a fraction's 128 bits, least significant first."""
    span_low, span_high, low = inputs[-3:]
    carry = inputs[0] * span_low >> 32
    if is_wide:
        carry = carry + inputs[0] * span_high
    for word in inputs[1:-3]:
        if is_wide:
            carry = word * span_high + ((word * span_low + (carry & LOW_WORD)) >> 32) + (carry >> 32)
        else:
            carry = (word * span_low + carry) >> 32
    return (low + carry).astype(int64).astype(dtype, copy=False)


# With 128 bits, no value's probability is off by more than one part in 2**64, and nothing needs to be rejected.
SCALE_TO_RANGE = Op(
    "scale_to_range",
    lambda layouts, is_wide, dtype: layouts[0].result(dtype=dtype),
    decompose=_scale_to_range,
    elementwise=True,
)
# The argsort of a vector of uniform uint64, which a backend can deal nearly into place by their leading bits.
RANDOM_ORDER = Op(
    "random_order", lambda layouts: layouts[0].result(dtype=int64), decompose=lambda keys: argsort(keys[0])
)


def _check_holds(name: str, dtype: "DType", low: int, high: int) -> None:
    """Every integer in [low, high) must be a value of the dtype."""
    check_kind(name, dtype, BOOL | REAL)
    if dtype.kind & INTEGER:
        least, greatest = integer_range(dtype)
    else:
        least, greatest = (-(2 ** DIGITS[dtype]), 2 ** DIGITS[dtype]) if dtype.kind == FLOAT else (0, 1)
    if low < least or high - 1 > greatest:
        raise ValueError(f"{name}: {dtype} cannot hold all the integers from {low} to {high - 1}")


def randint(
    low: int = 0,
    high: "Any" = None,
    size: "Ints | None" = None,
    *,
    generator: "Generator | None" = None,
    dtype: "DType | None" = None,
    device: "Where" = None,
) -> "Tensor":
    """Uniform integers in [low, high). `randint(high, size)` starts from 0."""
    if size is None and isinstance(high, (tuple, list)):
        high, size = None, high
    if size is None:
        raise TypeError("randint: the size is missing; call randint(high, size) or randint(low, high, size)")
    low, high = [integer("randint", "a bound", bound) for bound in ((0, low) if high is None else (low, high))]
    if low >= high:
        raise ValueError(f"randint: low must be less than high, but they are {low} and {high}")
    dtype, device = dtype_of("randint", dtype, int64), device_of("randint", device)
    _check_holds("randint", dtype, low, high)
    words = draw("randint", shape_of("randint", size) + (4,), device, generator).unbind(-1)
    span = high - low
    bounds = tuple([constant("randint", n, uint64, device) for n in (span & LOW_WORD, span >> 32, low % 2**64)])
    return apply(SCALE_TO_RANGE, words + bounds, (span > LOW_WORD, dtype))


def randint_like(
    input: "Tensor",
    low: int = 0,
    high: "int | None" = None,
    *,
    generator: "Generator | None" = None,
    dtype: "DType | None" = None,
    device: "Where" = None,
) -> "Tensor":
    """`randint` with the shape, dtype and device of `input`."""
    x = tensor_of("randint_like", input)
    return randint(low, high, x.shape, generator=generator, dtype=dtype or x.dtype, device=device or x.device)


def randperm(
    n: int, *, generator: "Generator | None" = None, dtype: "DType | None" = None, device: "Where" = None
) -> "Tensor":
    """The integers below `n`, shuffled."""
    shape, dtype = shape_of("randperm", integer("randperm", "n", n)), dtype_of("randperm", dtype, int64)
    _check_holds("randperm", dtype, 0, shape[0])
    keys = draw_wide("randperm", shape, device_of("randperm", device), generator)
    return apply(RANDOM_ORDER, (keys,)).astype(dtype, copy=False)


def bernoulli(input: "Tensor", p: "float | None" = None, *, generator: "Generator | None" = None) -> "Tensor":
    """Ones with the probabilities in `input`, and otherwise zeros. With `p`, `input` gives only shape and dtype."""
    x = tensor_of("bernoulli", input).detach()
    check_kind("bernoulli", x.dtype, FLOAT if p is None else BOOL | REAL)
    if p is None and not ((x >= 0) & (x <= 1)).all():
        raise ValueError(
            f"bernoulli: probabilities must be in [0, 1], but go from {x.min().item()} to {x.max().item()}"
        )
    if p is not None and not 0 <= real_number("bernoulli", "p", p) <= 1:
        raise ValueError(f"bernoulli: p must be in [0, 1], not {p}")
    unit = uniforms("bernoulli", x.shape, widened(inexact_of(x.dtype)), x.device, generator)
    return (unit < (x if p is None else p)).astype(x.dtype, copy=False)


def _rows(name: str, x: "Tensor") -> "Tensor":
    check_kind(name, tensor_of(name, x).dtype, BOOL | REAL)
    if not x.shape or not x.shape[-1]:
        raise ValueError(f"{name}: the last axis must hold at least one category, but the shape is {x.shape}")
    return x.detach().astype(widest_on(x.device), copy=False)


def _checked_weights(name: str, x: "Tensor") -> "Tensor":
    """Rows of wide weights whose greatest is 1, so that their sums neither overflow nor vanish."""
    weights = _rows(name, x)
    peaks = reduction.max(weights, -1, keepdims=True)
    if not ((peaks > 0) & (peaks < math.inf) & (reduction.min(weights, -1, keepdims=True) >= 0)).all():
        raise ValueError(f"{name}: probabilities must be finite and not negative, and a row cannot be all zeros")
    return weights / peaks


def _fractions(name: str, shape: "Shape", like: "Tensor", generator: "Generator | None") -> "Tensor":
    """The stream of the widest floats, cut short on a device that has none."""
    if like.dtype is widest_float:
        return uniforms(name, shape, like.dtype, like.device, generator)
    return apply(UNIT_INTERVAL, (draw_wide(name, shape, like.device, generator),), (like.dtype,))


def _with_replacement(name: str, weights: "Tensor", count: int, generator: "Generator | None") -> "Tensor":
    sums = cumulative_sum(weights, axis=-1)
    if weights.device is not CPU:  # sums that are taken in parallel may move by a rounding where a weight is zero
        sums = cumulative_max(where(weights > 0, sums, 0), axis=-1)
    targets = _fractions(name, weights.shape[:-1] + (count,), weights, generator) * sums[..., -1:]
    return searchsorted(sums, targets, "right")


def multinomial(
    input: "Tensor", num_samples: int, replacement: bool = False, *, generator: "Generator | None" = None
) -> "Tensor":
    """For each row of weights along the last axis, `num_samples` indices chosen in proportion to them."""
    weights, count = _checked_weights("multinomial", input), integer("multinomial", "num_samples", num_samples)
    if count < 0:
        raise ValueError(f"multinomial: num_samples cannot be negative, but is {count}")
    if replacement or count == 1:
        return _with_replacement("multinomial", weights, count, generator)
    possible = input.detach() > 0
    if count > weights.shape[-1] or (reduction.sum(possible, -1) < count).any():
        raise ValueError(f"multinomial: a row has fewer than {count} possible categories, and replacement is off")
    # A race: each category arrives after an exponential time whose rate is its weight.
    times = -log(1 - _fractions("multinomial", weights.shape, weights, generator))
    return topk(where(possible, log(_rows("multinomial", input)) - log(times), -math.inf), count)[1]


def categorical(
    probs: "Tensor | None" = None,
    logits: "Tensor | None" = None,
    sample_shape: "Ints" = (),
    *,
    generator: "Generator | None" = None,
) -> "Tensor":
    """An index into the last axis for each row of `probs` or of `logits`. The axes of `sample_shape` come first."""
    if probs is None and logits is not None:
        scores = _rows("categorical", logits)
        probs = exp(scores - reduction.max(scores, -1, keepdims=True))
    elif probs is None or logits is not None:
        raise TypeError("categorical: give either probs or logits")
    weights, shape = _checked_weights("categorical", probs), shape_of("categorical", sample_shape)
    chosen = _with_replacement("categorical", weights, product(shape), generator)
    return moveaxis(chosen, -1, 0).reshape(shape + weights.shape[:-1])
