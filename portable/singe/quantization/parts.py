"""A quantized tensor from plain tensors and a description, which is how files and pickles hold it."""

from ..core.compat import product
from ..core.dtypes import DTYPES, FLOAT, uint8, widened
from ..core.layout import MAX_BYTES, MAX_RANK
from ..core.tensor import Tensor, plain, wrap
from .mode import quantized
from .packed import WIDTHS, Packed, check_tables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.dtypes import DType

VERSION = 1

_FLOATS = {dtype.name: dtype for dtype in DTYPES if dtype.kind == FLOAT}


def _is_index(value: "Any", least: int = 0) -> bool:
    return type(value) is int and least <= value <= MAX_BYTES // 8


def _are_indices(values: "Any", least: int = 0) -> bool:
    return isinstance(values, (list, tuple)) and len(values) <= MAX_RANK and all(_is_index(n, least) for n in values)


def _field(description: "Any", key: str, valid: "Callable[[Any], bool]") -> "Any":
    if not isinstance(description, dict) or key not in description:
        raise ValueError(f"from_parts: the description has no {key!r}")
    if not valid(description[key]):
        raise ValueError(f"from_parts: the description's {key!r} cannot be {repr(description[key])[:80]}")
    return description[key]


def _part(tensors: "dict[str, Tensor]", key: str, dtype: "DType", count: "int | None" = None) -> Tensor:
    x = tensors.get(key)
    if not isinstance(x, Tensor):
        raise ValueError(f"from_parts: there is no tensor {key!r}")
    if x.dtype is not dtype or x.ndim != 1 or count not in (None, x.size):
        wanted = "a row of" if count is None else count
        raise ValueError(f"from_parts: {key!r} must be {wanted} {dtype} values, not {x.dtype} of shape {x.shape}")
    x = plain(x)
    return wrap(x.storage, x.layout, x.offset)


def from_parts(tensors: "dict[str, Tensor]", description: "dict[str, Any]") -> Tensor:
    """The inverse of `to_parts`. The result reads the given tensors, without copying them."""
    _field(description, "version", lambda value: _is_index(value) and value == VERSION)
    bits = _field(description, "bits", lambda value: _is_index(value) and value in WIDTHS)
    group_size = _field(description, "group_size", lambda value: _is_index(value, 1))
    dtype = _FLOATS[_field(description, "dtype", lambda value: isinstance(value, str) and value in _FLOATS)]
    shape = tuple(_field(description, "shape", _are_indices))
    strides = _field(description, "strides", lambda steps: _are_indices(steps, -MAX_BYTES) and len(steps) == len(shape))
    first = _field(description, "offset", _is_index)
    unknown = [key for key in tensors if key not in ("codes", "scales", "zero_points")]
    if unknown:
        raise ValueError(f"from_parts: {unknown} are not parts of a quantized tensor")

    scales = _part(tensors, "scales", widened(dtype))
    capacity = scales.size * group_size
    data = _part(tensors, "codes", uint8, -(-capacity * bits // 8))
    zero_points = _part(tensors, "zero_points", uint8, scales.size) if "zero_points" in tensors else None
    check_tables("from_parts", scales, zero_points, bits)
    packed = Packed(data, scales, zero_points, bits, group_size, product(shape)).to_device(data.device)
    if packed.count <= capacity and product([extent or 1 for extent in shape]) <= MAX_BYTES // 8:
        x = quantized(packed, shape, tuple(strides), dtype, first)
        low, high = x.offset + x.layout.low, x.offset + x.layout.high
        if not x.size or (low >= 0 and high <= capacity * dtype.itemsize and not x.layout.overlaps):
            return x
    raise ValueError(f"from_parts: shape {shape} with strides {strides} from {first} does not fit {capacity} codes")
