"""Products of codes, summed exactly in integers."""

from ..core.arguments import check_kind, tensor_of
from ..core.dispatch import Op, apply
from ..core.dtypes import FLOAT, int8, int32, uint8, widened
from ..core.strides import broadcasts_to
from ..ops.assembly import concat
from ..ops.gathering import take
from ..ops.products import MATMUL
from ..ops.views import split
from . import blockwise
from .packed import first_position, packed_of, positions_of, read_codes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Layouts, Tensors
    from ..core.layout import Layout
    from ..core.tensor import Tensor

LONGEST_SUM = 1 << 15  # this many products of at most 255 * 255 fit in int32

ROLES = ("a_zero_point", "b_zero_point", "a_scale", "b_scale", "bias")


def _infer_product(layouts: "Layouts", roles: "tuple[str, ...]") -> "Layout":
    a, b = layouts[:2]
    if a.dtype not in (int8, uint8) or b.dtype not in (int8, uint8):
        raise TypeError(f"integer_matmul: codes must be int8 or uint8, not {a.dtype} and {b.dtype}")
    shape, given = MATMUL.infer((a, b)).shape, dict(zip(roles, layouts[2:]))
    dtype = given["a_scale"].dtype if "a_scale" in given else int32
    for role, x in given.items():
        owner = a if role[0] == "a" else b
        wanted = owner.dtype if role.endswith("point") else dtype
        room = a.shape[:-1] + (1,) if role[0] == "a" else b.shape[:-2] + (1, b.shape[-1])
        if x.dtype is not wanted:
            raise TypeError(f"integer_matmul: {role} must be {wanted}, not {x.dtype}")
        if not broadcasts_to(x.shape, room):
            raise ValueError(f"integer_matmul: {role} of shape {x.shape} does not fit codes of shape {owner.shape}")
    return a.result(shape, dtype)


def _product(inputs: "Tensors", roles: "tuple[str, ...]") -> "Tensor":
    a, b, given = inputs[0].astype(int32), inputs[1], dict(zip(roles, inputs[2:]))
    if "a_zero_point" in given:
        a = a - given["a_zero_point"]
    width = max(1, blockwise.BLOCK_ELEMENTS * b.shape[-1] // (b.size or 1))
    y = concat([a @ block.astype(int32) for block in split(b, width, -1)], axis=-1)
    if "b_zero_point" in given:
        y = y - a.sum(-1, keepdims=True).astype(int32) * given["b_zero_point"]
    if "a_scale" in given:
        y = y.astype(given["a_scale"].dtype) * (given["a_scale"] * given["b_scale"])
    return y + given["bias"] if "bias" in given else y


# Inputs: the codes `a` and `b`, and then a tensor for each of `roles`, which are in the order of ROLES.
INTEGER_MATMUL = Op("integer_matmul", _infer_product, decompose=_product)


def with_roles(tensors: "tuple[Tensor | None, ...]") -> "tuple[Tensors, tuple[str, ...]]":
    """Of a tensor or None for each of ROLES, those that are there, and their roles."""
    return tuple([x for x in tensors if x is not None]), tuple([r for r, x in zip(ROLES, tensors) if x is not None])


def integer_matmul(
    a: "Tensor",
    b: "Tensor",
    a_zero_point: "Tensor | None" = None,
    b_zero_point: "Tensor | None" = None,
    *,
    scales: "tuple[Tensor, Tensor] | None" = None,
    bias: "Tensor | None" = None,
) -> "Tensor":
    """(a - a_zero_point) @ (b - b_zero_point) + bias, of int8 or uint8 matrices, exactly in int32.

    With `scales`, the sums become floats and are multiplied by `scales[0] * scales[1]` before the bias is added.
    A zero point or scale is one number, or one for each row of `a` or column of `b`.
    """
    name = "integer_matmul"
    if tensor_of(name, a).ndim == 1:
        return integer_matmul(a.unsqueeze(0), b, a_zero_point, b_zero_point, scales=scales, bias=bias).squeeze(-2)
    if tensor_of(name, b).ndim == 1:
        return integer_matmul(a, b.unsqueeze(1), a_zero_point, b_zero_point, scales=scales, bias=bias).squeeze(-1)
    a_scale, b_scale = scales or (None, None)
    if scales:
        dtype = tensor_of(name, scales[0]).dtype
        check_kind(name, dtype, FLOAT)
        a_scale, b_scale = [tensor_of(name, x).astype(widened(dtype), copy=False) for x in scales]
        bias = None if bias is None else tensor_of(name, bias).astype(widened(dtype), copy=False)
    a_zero_point, a_scale = [
        x.unsqueeze(1) if x is not None and tensor_of(name, x).ndim == 1 else x for x in (a_zero_point, a_scale)
    ]
    tensors, roles = with_roles((a_zero_point, b_zero_point, a_scale, b_scale, bias))
    y = apply(INTEGER_MATMUL, (a, b) + tensors, (roles,))
    return y.astype(dtype, copy=False) if scales else y


def _steps_of(x: "Tensor") -> "Tensor":
    """Each code less its zero point, as int32."""
    return read_codes(x, lambda parts: parts[0].astype(int32) - parts[2] if parts[2:] else parts[0].astype(int32))


def _scales_of(x: "Tensor") -> "Tensor":
    """Each element's scale."""
    packed = packed_of(x)
    return take(packed.scales, positions_of(x) // packed.group_size)


def gcd(a: int, b: int) -> int:
    while b:
        a, b = b, a % b
    return abs(a)


def _shared_scale_length(x: "Tensor") -> int:
    """A length such that each consecutive stretch of it along the last axis has one scale."""
    size, first, extent, stride = packed_of(x).group_size, first_position(x), x.shape[-1], x.layout.strides[-1]
    # An axis that steps by whole groups leaves every element at its place within a group.
    shifting = [(n, step) for n, step in zip(x.shape, x.layout.strides) if n > 1 and step % size]
    reaches = [(n - 1) * step for n, step in shifting]
    low, high = first + sum([min(reach, 0) for reach in reaches]), first + sum([max(reach, 0) for reach in reaches])
    if extent == 1 or not stride or (stride % size and low // size == high // size):
        return extent
    if stride != 1:
        return 1
    length = gcd(size, first)
    for _, step in shifting[:-1]:
        length = gcd(length, step)
    return min(length, extent)


def sum_length(a: "Tensor", b: "Tensor") -> int:
    """How many terms of a @ b at a time can be summed before they are scaled, or 0 if no two can."""
    depth, length = a.shape[-1], 0
    for shared in (_shared_scale_length(a), _shared_scale_length(b.mT)):
        length = length if shared == depth else gcd(length, shared)
    if length > LONGEST_SUM:
        length = gcd(length, LONGEST_SUM)
    return 0 if length == 1 else length or min(depth, LONGEST_SUM)


def add_product(total: "Tensor", a: "Tensor", b: "Tensor", length: int) -> None:
    left, right = split(_steps_of(a), length, -1), split(_steps_of(b), length, -2)
    rows, columns = split(_scales_of(a[..., ::length]), 1, -1), split(_scales_of(b[..., ::length, :]), 1, -2)
    for first, second, row_scales, column_scales in zip(left, right, rows, columns):
        total.add_((first @ second).astype(total.dtype) * row_scales * column_scales)
