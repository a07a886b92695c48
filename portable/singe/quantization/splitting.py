"""Taking a quantized tensor apart, for files and pickles."""

from ..core.arguments import tensor_of
from ..core.strides import dense_strides, memory_order
from ..core.tensor import Tensor
from ..ops.reshaping import permute_dims
from .groups import pack
from .integers import gcd
from .mode import quantized
from .packed import Packed, first_position, is_quantized, packed_of, positions_of
from .parts import VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _compacted(x: Tensor) -> Tensor:
    """The same values over a storage that holds no others, in the longest groups that keep their scales."""
    packed, order = packed_of(x), memory_order(x.layout.strides)
    positions = positions_of(permute_dims(x, order)).reshape(-1)
    groups, size = positions // packed.group_size, x.size or 1
    for boundary in (groups[1:] != groups[:-1]).nonzero()[0].tolist():
        size = gcd(size, boundary + 1)
    parts = packed.at(positions)
    tables = [table[::size].clone() for table in parts[1:]]
    zero_points = tables[1] if tables[1:] else None
    own = Packed(pack(parts[0], packed.bits), tables[0], zero_points, packed.bits, size, x.size)
    return quantized(own, x.shape, dense_strides(x.shape, order), x.dtype)


def to_parts(x: Tensor) -> "tuple[dict[str, Tensor], dict[str, Any]]":
    """The tensors that hold `x`, and a description that suits JSON. Of a view, only what it shows is included."""
    if not is_quantized(tensor_of("to_parts", x)):
        raise TypeError("to_parts: the tensor is not quantized")
    if x.size != packed_of(x).count or x.layout.overlaps:
        x = _compacted(x)
    packed = packed_of(x)
    tensors = {"codes": packed.data.detach(), "scales": packed.scales.detach()}
    if packed.zero_points is not None:
        tensors["zero_points"] = packed.zero_points.detach()
    return tensors, {
        "version": VERSION,
        "bits": packed.bits,
        "group_size": packed.group_size,
        "dtype": x.dtype.name,
        "shape": list(x.shape),
        "strides": list(x.layout.strides),
        "offset": first_position(x),
    }
