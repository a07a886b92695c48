"""Elementwise functions that are short formulas over the primitive ones."""

import math

from ..core.arguments import check_kind, real_number, tensor_of
from ..core.dispatch import OPS, Op, apply
from ..core.dtypes import (
    ANY,
    BOOL,
    FLOAT,
    HALVES,
    INEXACT,
    INTEGER,
    NUMERIC,
    REAL,
    promote,
    promote_scalar,
    uint64,
    widened,
)
from ..core.mutation import write
from ..core.strides import broadcast
from ..core.tensor import Tensor
from .creation import widest_on
from .elementwise import abs, atan2, clip, equal, fill_value, isfinite, isnan, make_complex, maximum, minimum, where
from .inspection import finfo
from .maps import checked_operand, common, constant, following, map_op, pair

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Attrs, Layouts, Tensors
    from ..core.layout import Layout
    from .maps import Operand


def deg2rad(x: "Tensor") -> "Tensor":
    """Degrees as radians."""
    return tensor_of("deg2rad", x) * (math.pi / 180)


def rad2deg(x: "Tensor") -> "Tensor":
    """Radians as degrees."""
    return tensor_of("rad2deg", x) * (180 / math.pi)


def angle(x: "Tensor") -> "Tensor":
    """The argument of each complex number, in radians."""
    return atan2(tensor_of("angle", x).imag, x.real)


def polar(abs: "Tensor", angle: "Tensor") -> "Tensor":
    """The complex numbers with these magnitudes and arguments."""
    return make_complex(abs * tensor_of("polar", angle).cos(), abs * angle.sin())


def _infer_lerp(layouts: "Layouts", anchor: "int | None") -> "Layout":
    check_kind("lerp", promote(layouts[0].dtype, layouts[1].dtype), NUMERIC)
    check_kind("lerp", layouts[2].dtype, BOOL | REAL if anchor is None else ANY)
    return following(layouts, broadcast("lerp", *[x.shape for x in layouts]), common([x.dtype for x in layouts])[0])


def _blend(inputs: "Tensors") -> "Tensor":
    start, end, weight = inputs
    span = end - start
    return where(weight.real < 0.5, start + span * weight, end - span * (1 - weight))


_BLEND = map_op("blend", NUMERIC, decompose=_blend)


def _lerp(inputs: "Tensors", anchor: "int | None") -> "Tensor":
    dtype, weight = common([x.dtype for x in inputs])[0], inputs[2]
    start, end = [x.astype(widened(dtype), copy=False) for x in inputs[:2]]  # their own dtype may not hold the span
    if anchor is None:
        point = apply(_BLEND, (start, end, weight))
    else:
        point = (end if anchor else start) + (end - start) * weight
    return point.astype(dtype, copy=False)


# If the weight is known to be nearer to the first input or the second, it is measured from that `anchor`.
LERP = Op("lerp", _infer_lerp, decompose=_lerp, elementwise=True)


def _lerp_call(start: "Tensor", end: "Operand", weight: "Operand") -> "tuple[Tensors, Attrs]":
    start, end = pair(OPS["subtract"], tensor_of("lerp", start), end)
    weight, anchor = checked_operand("lerp", weight, start.device), None
    if not isinstance(weight, Tensor):
        dtype = promote_scalar(promote(start.dtype, end.dtype), weight)
        anchor = 0 if isinstance(weight, complex) or weight < 0.5 else 1
        weight = constant("lerp", weight - anchor, dtype, start.device)
    return (start, end, weight), (anchor,)


def lerp(start: "Tensor", end: "Operand", weight: "Operand") -> "Tensor":
    """start + weight * (end - start), which is exact at both ends."""
    return apply(LERP, *_lerp_call(start, end, weight))


def lerp_(x: "Tensor", end: "Operand", weight: "Operand") -> "Tensor":
    """`lerp`, in place."""
    write(x, LERP, *_lerp_call(x, end, weight))
    return x


def _finite(inputs: "Tensors") -> "Tensor":
    x, nan = inputs[:2]
    if not inputs[2:]:
        return where(isnan(x), nan, clip(x, finfo(x).min, finfo(x).max))
    return where(isnan(x), nan, where(x == math.inf, inputs[2], where(x == -math.inf, inputs[3], x)))


# The first goes to the ends of the range in which it computes, which for a half float would be too far.
NAN_TO_NUM, NAN_TO_GIVEN = [map_op(name, FLOAT, decompose=_finite) for name in ("nan_to_num", "nan_to_given")]


def nan_to_num(x: "Tensor", nan: float = 0.0, posinf: "float | None" = None, neginf: "float | None" = None) -> "Tensor":
    """`x` with numbers in place of NaNs and infinities: by default 0 and the ends of the dtype's range."""
    if not tensor_of("nan_to_num", x).dtype.kind & INEXACT:
        return x.clone()
    if x.dtype.is_complex:
        return make_complex(nan_to_num(x.real, nan, posinf, neginf), nan_to_num(x.imag, nan, posinf, neginf))
    values = [nan]
    if posinf is not None or neginf is not None:
        values += [finfo(x).max if posinf is None else posinf, finfo(x).min if neginf is None else neginf]
    op = NAN_TO_GIVEN if values[1:] or x.dtype in HALVES else NAN_TO_NUM
    return apply(op, (x,) + tuple([fill_value("nan_to_num", value, x) for value in values]))


def _to_places(inputs: "Tensors", places: int) -> "Tensor":
    (x,) = inputs
    wide = x.astype(widened(x.dtype), copy=False)
    scale = 10.0 ** max(places, -places) if -308 <= places <= 308 else math.inf
    count = (wide * scale if places > 0 else wide / scale).round()
    rounded = count / scale if places > 0 else count * scale
    if places < -38:  # where the scale may be infinite
        rounded = where(count == 0, count, rounded)
    # A number whose count overflows has no digits that far down.
    return where(isfinite(count), rounded, wide).astype(x.dtype, copy=False)


ROUND_TO_PLACES = map_op("round_to_places", FLOAT, decompose=_to_places)


def to_places(x: "Tensor", places: int) -> "Tensor":
    """`x` rounded to a multiple of 10 ** -places."""
    if x.dtype.is_complex:
        return make_complex(to_places(x.real, places), to_places(x.imag, places))
    if not x.dtype.kind & INEXACT:
        return x.clone() if places > 0 or x.dtype.kind == BOOL else _to_multiple(x, 10**-places)
    return apply(ROUND_TO_PLACES, (x,), (places,))


def _to_multiple(x: "Tensor", step: int) -> "Tensor":
    """Integers rounded exactly, which they would not be by way of floats."""
    count, rest = x // step, x % step
    return (count + (rest + count % 2 > step // 2)) * step


def _roomy(x: "Tensor") -> "Tensor":
    """`x` in a dtype in which differences do not wrap around, and small tolerances do not vanish."""
    return x.astype(widened(x.dtype) if x.dtype.kind & INEXACT else widest_on(x.device), copy=False)


def isclose(x1: "Tensor", x2: "Operand", rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> "Tensor":
    """Whether |x1 - x2| <= atol + rtol * |x2|. An infinity is close only to itself."""
    rtol, atol = real_number("isclose", "rtol", rtol), real_number("isclose", "atol", atol)
    if tensor_of("isclose", x1).dtype.kind & INTEGER:
        a, b = pair(OPS["equal"], x1, x2)
        if promote(a.dtype, b.dtype).kind & INTEGER:  # whose gap is exact, however few bits a device's floats have
            gap = maximum(a, b).astype(uint64) - minimum(a, b).astype(uint64)
            return (gap == 0) | (_roomy(gap) <= atol + rtol * abs(_roomy(b)))
    a, b = map(_roomy, pair(OPS["equal"], _roomy(x1), x2))
    close = equal(a, b) | (isfinite(a) & isfinite(b) & (abs(a - b) <= atol + rtol * abs(b)))
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def allclose(x1: "Tensor", x2: "Operand", rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(x1, x2, rtol, atol, equal_nan).all())


def array_equal(x1: "Tensor", x2: "Tensor") -> bool:
    """Whether the shapes and all the elements are equal."""
    return tensor_of("array_equal", x1).shape == tensor_of("array_equal", x2).shape and bool(equal(x1, x2).all())
