"""Deformable convolution, in which each tap of each window is moved by an offset of its own."""

from ...core.arguments import check_kind, tensor_of
from ...core.compat import product
from ...core.dtypes import FLOAT, widened
from ...ops.assembly import concat
from ...ops.creation import iota
from ...ops.maps import common
from .convolution import check_bias, check_filters, grouped_filters
from .sampling import sample
from .windows import Windows, along, blocks, on_both_sides, part, per_axis

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.arguments import Ints
    from ...core.strides import Shape
    from ...core.tensor import Tensor
    from .windows import Block

_NAME = "deform_conv2d"


def _check_offsets(x: "Shape", offset: "Shape", mask: "Tensor | None", sliding: Windows) -> None:
    taps = product(sliding.kernel)
    if offset[:1] + offset[2:] != x[:1] + sliding.counts or not offset[1] or offset[1] % (2 * taps):
        raise ValueError(
            f"{_NAME}: offsets must have shape ({x[0]}, a multiple of {2 * taps}, "
            f"{sliding.counts[0]}, {sliding.counts[1]}), not {offset}"
        )
    if x[1] % (offset[1] // (2 * taps)):
        raise ValueError(f"{_NAME}: {x[1]} channels cannot be split among {offset[1] // (2 * taps)} groups of offsets")
    if mask is not None and mask.shape != (x[0], offset[1] // 2) + sliding.counts:
        raise ValueError(f"{_NAME}: a mask of shape {mask.shape} does not fit offsets of shape {offset}")


def _patches(x: "Tensor", offset: "Tensor", mask: "Tensor | None", sliding: Windows, block: "Block") -> "Tensor":
    """The moved windows of one block, as (N, C * kernel elements, windows)."""
    x, offset = part(x, block[:1]), part(offset, block)
    taps, windows = product(sliding.kernel), product(offset.shape[2:])
    shares = x.shape[0] * offset.shape[1] // (2 * taps)  # a group of offsets and its channels are a sample apart
    shifts = offset.reshape((shares,) + sliding.kernel + (2,) + offset.shape[2:]).unbind(3)
    coordinates = []
    for axis, (first, count, _) in enumerate(block[1:]):
        starts = (iota(count, x.device) + first) * sliding.stride[axis] - sliding.padding[axis][0]
        unmoved = (
            along(starts, 2 - axis) + along(iota(sliding.kernel[axis], x.device), 4 - axis) * sliding.dilation[axis]
        )
        coordinates.append((shifts[axis] + unmoved).reshape(shares, 1, taps * windows))
    values = sample(x.reshape((shares, -1) + x.shape[2:]), coordinates)
    if mask is not None:
        values = values * part(mask, block).reshape(shares, 1, taps * windows)
    return values.reshape(x.shape[0], x.shape[1] * taps, windows)


def deform_conv2d(
    input: "Tensor",
    offset: "Tensor",
    weight: "Tensor",
    bias: "Tensor | None" = None,
    stride: "Ints" = (1, 1),
    padding: "Ints" = (0, 0),
    dilation: "Ints" = (1, 1),
    mask: "Tensor | None" = None,
) -> "Tensor":
    """Convolution whose taps are moved by `offset` and scaled by `mask`, as in torchvision.

    The channels of `offset` run over its groups, then the kernel's rows and columns, and then (down, right).
    """
    given = [input, offset, weight] + [x for x in (bias, mask) if x is not None]
    dtype = common([tensor_of(_NAME, x).dtype for x in given])[0]
    check_kind(_NAME, dtype, FLOAT)
    if input.ndim != 4 or weight.ndim != 4 or not weight.shape[1]:
        raise ValueError(f"{_NAME}: expected an input and a weight of four axes, not {input.shape} and {weight.shape}")
    groups = max(1, input.shape[1] // weight.shape[1])
    check_filters(_NAME, input.shape, weight.shape, groups)
    if bias is not None:
        check_bias(_NAME, bias.shape, weight.shape[0])
    steps, gaps = per_axis(_NAME, "stride", stride, 2), per_axis(_NAME, "dilation", dilation, 2)
    sliding = Windows(_NAME, input.shape[2:], weight.shape[2:], steps, on_both_sides(_NAME, padding, 2), gaps)
    _check_offsets(input.shape, offset.shape, mask, sliding)

    # Row-major, so that no block has to copy the image in order to flatten it.
    x, offset, weight = [each.astype(widened(dtype), copy=False).contiguous() for each in given[:3]]
    filters = grouped_filters(weight, groups)
    rows = []
    for block in blocks(offset.shape, groups * filters.shape[2]):
        patches = _patches(x, offset, mask, sliding, block)
        columns = filters @ patches.reshape(patches.shape[0], groups, filters.shape[2], -1)
        rows.append(columns.permute(0, 3, 1, 2).flatten(2).flatten(0, 1))
    y = (concat(rows) if rows else x.flatten()).reshape(x.shape[:1] + sliding.counts + weight.shape[:1])
    return (y if bias is None else y + bias).permute(0, 3, 1, 2).astype(dtype, copy=False)
