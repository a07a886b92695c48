"""Ops on a quantized tensor that is stored row by row, each as one call on its plain codes and scales."""

from ..core.arguments import check_kind, integer, one_of, tensor_of
from ..core.dispatch import Op, apply
from ..core.dtypes import FLOAT, float32, int8, uint8, widened
from ..core.strides import dense_strides
from ..ops.gathering import INDEXED, gather_at
from ..ops.reshaping import bitcast
from . import blockwise
from .groups import DECODE, packed_from
from .integers import INTEGER_MATMUL, LONGEST_SUM, with_roles
from .mode import quantized
from .packed import WIDTHS, Packed, first_position, packed_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.dispatch import Attrs, Layouts, Plan, Tensors
    from ..core.layout import Layout
    from ..core.tensor import Tensor
    from ..ops.gathering import Pattern

_KEPT_VIEWS = 16


def _infer_linear(layouts: "Layouts", bits: int, has_zero_points: bool) -> "Layout":
    return layouts[0].result(layouts[0].shape[:-1] + layouts[1].shape[:1])


def _linear(inputs: "Tensors", bits: int, has_zero_points: bool) -> "Tensor":
    x, (rows, width), end = inputs[0], inputs[1].shape, 3 + has_zero_points
    weight = quantized(packed_from(inputs[1:end], bits), (rows, x.shape[-1]), (width * 8 // bits, 1), x.dtype)
    return blockwise.linear(x.layout.result(x.shape[:-1] + (rows,)), (x, weight) + inputs[end:])


# x @ weight.T + bias. Inputs: x; the weight's bytes, scales and any zero points, each with a row for every output;
# and any bias. A row of bytes may end in padding, which is less than a group.
QUANTIZED_LINEAR = Op("quantized_linear", _infer_linear, decompose=_linear)


def _kept(derive: "Callable[[Tensor], Any]") -> "Callable[[Tensor], Any]":
    """`derive` makes views of a quantized tensor's parts, which would take longer than a small op does."""

    def cached(x: "Tensor") -> "Any":
        storage: "Any" = x.storage
        key = derive, x.layout, x.offset
        try:
            return storage.views[key]
        except (AttributeError, KeyError):
            views = getattr(storage, "views", {})
            storage.views = views = views if len(views) < _KEPT_VIEWS else {}
            views[key] = found = derive(x)
            return found

    return cached


def _parts(x: "Tensor") -> "Tensors":
    """The bytes, scales and any zero points of each row. There are none unless the rows lie one after another."""
    packed, first, leading = packed_of(x), first_position(x), x.shape[:-1]
    size, rows = packed.group_size, x.size // x.shape[-1]
    one_group = first // size == (first + x.size - 1) // size and x.layout.contiguous
    groups = 1 if one_group else -(-x.shape[-1] // size)
    pitch = x.shape[-1] if one_group else groups * size
    wanted = dense_strides(leading + (pitch,))
    if any(n > 1 and have != want for n, have, want in zip(x.shape, x.layout.strides, wanted)):
        return ()
    if (first % size and not one_group) or first * packed.bits % 8 or pitch * packed.bits % 8:
        return ()
    parts = [packed.data.narrow(0, first * packed.bits // 8, rows * pitch * packed.bits // 8).reshape(leading + (-1,))]
    for table in (packed.scales, packed.zero_points):
        if table is not None:
            own = table.narrow(0, first // size, 1 if one_group else rows * groups)
            parts.append(own.expand(leading + (1,)) if one_group else own.reshape(leading + (groups,)))
    return tuple(parts)


def _byte_parts(x: "Tensor", transposed: bool) -> "tuple[Tensor | None, ...]":
    """The codes, zero points and scales, if each row has one scale and a byte for each value."""
    parts = _parts(x)
    if not parts or packed_of(x).bits != 8 or parts[1].shape[-1] != 1 or x.shape[-1] > LONGEST_SUM:
        return ()
    parts = (bitcast(parts[0].narrow(-1, 0, x.shape[-1]), uint8 if parts[2:] else int8),) + parts[1:]
    parts = tuple([part.mT for part in parts]) if transposed else parts
    return parts[0], parts[2] if parts[2:] else None, parts[1]


_rows, _columns = _kept(_parts), _kept(lambda x: _parts(x.mT))
_left_bytes = _kept(lambda x: _byte_parts(x, False))
_right_bytes = _kept(lambda x: _byte_parts(x, True)), _kept(lambda x: _byte_parts(x.mT, True))


def _plan_product(result: "Layout", inputs: "Layouts", general: "Plan", is_matmul: bool) -> "Plan":
    a, b, dtype = inputs[0], inputs[1], result.dtype
    if not b.mode or b.ndim != 2 or any(x.dtype is not dtype for x in inputs) or any(x.mode for x in inputs[2:]):
        return general
    rows, right_bytes = _columns if is_matmul else _rows, _right_bytes[is_matmul]

    def of_floats(tensors: "Tensors") -> "Any":
        parts, storage = rows(tensors[1]), tensors[1].storage
        if not parts:
            return general(tensors)
        attrs = storage.bits, len(parts) == 3  # type: ignore[attr-defined]
        return apply(QUANTIZED_LINEAR, tensors[:1] + parts + tensors[2:], attrs)

    def of_codes(tensors: "Tensors") -> "Any":
        left, right = _left_bytes(tensors[0]), right_bytes(tensors[1])
        if not (left and right):
            return general(tensors)
        tables, roles = with_roles((left[1], right[1], left[2], right[2]) + tensors[2:])
        return apply(INTEGER_MATMUL, (left[0], right[0]) + tables, (roles,))

    def in_float32(tensors: "Tensors") -> "Any":
        if not rows(tensors[1]):
            return general(tensors)
        return of_floats(tuple([x if x.layout.mode else x.astype(float32) for x in tensors])).astype(dtype)

    if dtype is not widened(dtype):
        return general if a.mode else in_float32
    return of_floats if not a.mode else of_codes if a.ndim > 1 else general


def _plan_gather(result: "Layout", inputs: "Layouts", pattern: "Pattern", general: "Plan") -> "Plan":
    """Whole rows, as in an embedding, are picked while they are still packed."""
    if inputs[0].ndim != 2 or pattern[1:3] != ((INDEXED, inputs[1].ndim), 0):
        return general

    def pick(tensors: "Tensors") -> "Any":
        parts = _rows(tensors[0])
        if not parts:
            return general(tensors)
        picked = tuple([gather_at(part, tensors[1:], pattern) for part in parts])
        values = apply(DECODE, picked, (packed_of(tensors[0]).bits,))
        if values.shape != result.shape:
            values = values.narrow(-1, 0, result.shape[-1]).clone()
        return values.astype(result.dtype, copy=False)

    return pick


def plan_by_rows(op: Op, result: "Layout", inputs: "Layouts", attrs: "Attrs", general: "Plan") -> "Plan":
    """`general` serves any storage. How one is grouped is not in its layout, so each call has to look."""
    if op.name == "gather":
        return _plan_gather(result, inputs, attrs[0], general)
    return _plan_product(result, inputs, general, op.name == "matmul") if op.name in ("linear", "matmul") else general


def from_blocks(codes: "Tensor", scales: "Tensor", zero_points: "Tensor | None", bits: int, columns: int) -> "Tensor":
    """A quantized matrix over unsigned `codes` of shape (rows, blocks, bytes), which are not copied.

    Each row's zero points are packed as codes are, and by default lie in the middle of their range.
    """
    name = "from_blocks"
    per_byte = 8 // one_of(name, "bits", bits, WIDTHS)
    if tensor_of(name, codes).dtype is not uint8 or codes.ndim != 3 or not codes.size:
        raise ValueError(f"{name}: codes must be (rows, blocks, bytes) of uint8, not {codes.shape} of {codes.dtype}")
    rows, blocks, width = codes.shape
    check_kind(name, tensor_of(name, scales).dtype, FLOAT)
    if scales.size != rows * blocks or not 0 <= integer(name, "columns", columns) <= blocks * width * per_byte:
        raise ValueError(f"{name}: {scales.size} scales and {columns} columns do not fit codes of shape {codes.shape}")
    if zero_points is None:
        points = codes.new_full((rows, blocks), 1 << bits - 1)
    elif tensor_of(name, zero_points).dtype is not uint8 or zero_points.size != rows * -(-blocks // per_byte):
        raise ValueError(f"{name}: there must be {-(-blocks // per_byte)} uint8 of zero points for each of {rows} rows")
    else:
        count = zero_points.size * per_byte
        fields = Packed(zero_points.reshape(-1), scales, zero_points.reshape(-1), bits, count, count).run(0, count)[0]
        points = fields.reshape(rows, -1)[:, :blocks]
    packed = packed_from((codes, scales.detach().astype(widened(scales.dtype), copy=False), points), bits)
    packed.count = rows * columns
    return quantized(packed, (rows, columns), (blocks * width * per_byte, 1), scales.dtype)
