"""Products of matrices as pairs of factors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from singe.core.dispatch import allocate
from singe.core.dtypes import DType, int32
from singe.core.layout import Layout, dense
from singe.core.strides import memory_order
from singe.core.tensor import Tensor

from ...weights import kept
from .factors import Codes, Factor, Packed, strided
from .groups import Axes, View, axes_of, run_width, view

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Tensors


class Form(NamedTuple):
    """An op as a product."""

    a: Factor
    b: Factor
    dtype: DType
    extras: Sequence[Layout]  # any two scales, and any bias
    arranged: Callable[[Layout], View]  # whatever broadcasts to the result, as a stack of matrices
    operands: Callable[[Tensors], Sequence[Tensor]]  # from the op's inputs, one for each view of those


def converted(
    x: Layout, dtype: DType | None, order: Sequence[int] | None = None, is_weight: bool = False
) -> tuple[Layout, Callable[[Tensor], Tensor]]:
    """The layout in a dtype and with its axes nested in an order, where those are given, and what copies to it."""
    dtype = dtype or x.dtype
    wanted = dense(x.shape, dtype, x.device, memory_order(x.strides) if order is None else order)
    if dtype is x.dtype and (order is None or axes_of(wanted) == axes_of(x)):
        return x, lambda tensor: tensor

    def copy(tensor: Tensor) -> Tensor:
        return allocate(wanted).copy_(tensor)

    return wanted, kept(copy, f"{x} as {wanted}") if is_weight else copy


def _stacked(b: Layout, out: Layout) -> tuple[int, Callable[[Layout], View]]:
    """How many axes make the stack. The last ones that one right factor serves count as rows."""
    rank = out.ndim - 2
    while rank and axes_of(b, (*out.shape[:-2], *b.shape[-2:]))[rank - 1][1] == 0:
        rank -= 1

    def arranged(x: Layout) -> View:
        axes = axes_of(x, out.shape)
        return view(x, axes[:rank], axes[rank:-1], axes[-1:])

    return rank, arranged


def _left(x: Layout, a: Layout, out: Layout, rank: int) -> tuple[Layout, Axes, Axes, Axes]:
    axes = axes_of(x, (*out.shape[:-1], a.shape[-1]))
    return x, axes[:rank], axes[rank:-1], axes[-1:]


def _right(x: Layout, b: Layout, out: Layout, rank: int) -> tuple[Layout, Axes, Axes, Axes]:
    axes = axes_of(x, (*out.shape[:-2], *b.shape[-2:]))
    return x, axes[:rank], axes[-1:], axes[-2:-1]


def matmul(call: Call, rounding: DType | None) -> Form:
    (a, left), (b, right), (out,) = *[converted(x, rounding) for x in call.inputs], call.outputs
    rank, arranged = _stacked(b, out)
    factors = strided(*_left(a, a, out, rank)), strided(*_right(b, b, out, rank))
    return Form(*factors, a.dtype, (), arranged, lambda inputs: (left(inputs[0]), right(inputs[1])))


def integer_matmul(call: Call, rounding: DType | None) -> Form:
    (a, b, *tables), (roles,), (out,) = call.inputs, call.attrs, call.outputs
    rank, arranged = _stacked(b, out)
    of_a, of_b = [[2 + roles.index(role)] if role in roles else [] for role in ("a_zero_point", "b_zero_point")]
    points = len(of_a + of_b)
    left = strided(*_left(a, a, out, rank), *[_left(call.inputs[at], a, out, rank) for at in of_a], kind=Codes)
    right = strided(*_right(b, b, out, rank), *[_right(call.inputs[at], b, out, rank) for at in of_b], kind=Codes)
    order = [0, *of_a, 1, *of_b, *range(2 + points, len(call.inputs))]
    return Form(left, right, int32, tables[points:], arranged, lambda inputs: [inputs[at] for at in order])


def _dense_layer(call: Call, x: Layout) -> tuple[Factor, Callable[[Layout], View]]:
    def arranged(y: Layout) -> View:
        *rows, columns = axes_of(y, call.outputs[0].shape)
        return view(y, [], rows, [columns])

    return strided(x, [], axes_of(x)[:-1], axes_of(x)[-1:]), arranged


def linear(call: Call, rounding: DType | None) -> Form:
    (x, left), (weight, right) = converted(call.inputs[0], rounding), converted(call.inputs[1], rounding, None, True)
    (a, arranged), count = _dense_layer(call, x), len(call.inputs)
    b = strided(weight, [], *[[axis] for axis in axes_of(weight)])
    return Form(
        a, b, x.dtype, call.inputs[2:], arranged, lambda inputs: (left(inputs[0]), right(inputs[1]), *inputs[2:count])
    )


def quantized_linear(call: Call, rounding: DType | None) -> Form:
    (x, data, scales, *_), (bits, has_zero_points), count = call.inputs, call.attrs, len(call.inputs)
    views = [view(part, [], *[[axis] for axis in axes_of(part)]) for part in call.inputs[1 : 3 + has_zero_points]]
    group, depth = data.shape[1] * 8 // bits // scales.shape[1], x.shape[-1]
    width = math.gcd(8, group, depth, run_width(views[0][0]) * 8 // bits)
    a, arranged = _dense_layer(call, x)
    b = Packed(True, width, bits, group, depth), *views
    return Form(a, b, x.dtype, call.inputs[3 + has_zero_points :], arranged, lambda inputs: inputs[:count])
