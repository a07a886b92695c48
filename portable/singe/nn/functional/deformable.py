"""Deformable convolution, in which each tap of each window is moved by an offset of its own."""

from ...core.arguments import check_kind, tensor_of
from ...core.compat import product
from ...core.dispatch import apply
from ...core.dtypes import FLOAT, widened
from ...core.tables import kept_tables
from ...ops.assembly import concat
from ...ops.creation import asarray, ones
from ...ops.maps import common
from .convolution import check_bias, check_filters
from .sampling import SAMPLE_BILINEAR
from .windows import Windows, blocks, on_both_sides, part, per_axis

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.arguments import Ints
    from ...core.dispatch import Tensors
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


def _unmoved(sliding: Windows, block: "Block", like: "Tensor") -> "Tensor":
    """Where the taps of a block's windows lie before they are moved, in the shape of one group of offsets."""

    def by_axis() -> "Tensors":
        taps = [(row, column) for row in range(sliding.kernel[0]) for column in range(sliding.kernel[1])]
        parts = []
        for axis, (first, count, _) in enumerate(block[1:]):
            step, gap, before = sliding.stride[axis], sliding.dilation[axis], sliding.padding[axis][0]
            lines = [[(first + i) * step - before + tap[axis] * gap for i in range(count)] for tap in taps]
            pairs = [[[0] * count, line] if axis else [line, [0] * count] for line in lines]
            parts.append(asarray(pairs, dtype=like.dtype, device=like.device).unsqueeze(3 - axis))
        return tuple(parts)

    geometry = sliding.kernel, sliding.stride, sliding.padding, sliding.dilation, block[1:]
    rows, columns = kept_tables((_unmoved, like.dtype, like.device, geometry), by_axis)
    return rows + columns


def _patches(x: "Tensor", offset: "Tensor", mask: "Tensor | None", sliding: Windows, block: "Block") -> "Tensor":
    """The moved windows of one block, as (N * groups of offsets, windows, taps, a group's channels)."""
    shares = len(x) // len(offset)  # a group of offsets and its channels are an image apart
    if tuple([count for _, count, _ in block]) != offset.shape[:1] + offset.shape[2:]:
        x = x.narrow(0, block[0][0] * shares, block[0][1] * shares)
        offset, mask = part(offset, block), None if mask is None else part(mask, block)
    shape = len(x), product(sliding.kernel), product(offset.shape[2:])
    points = offset.reshape(shape[:2] + (2,) + offset.shape[2:]) + _unmoved(sliding, block, x)
    scales = ones(shape, dtype=x.dtype, device=x.device) if mask is None else mask.reshape(shape)
    return apply(SAMPLE_BILINEAR, (x, points.reshape(shape[:2] + (2,) + shape[2:]), scales))


def _convolved(patches: "Tensor", filters: "Tensor", shares: int) -> "Tensor":
    """A row of results for each window, from filters as (groups, taps * a group's channels, a group's filters)."""
    groups, (images, windows, taps, channels) = len(filters), patches.shape
    if shares > 1:
        patches = patches.reshape(images // shares, shares, windows, taps, channels).permute(0, 2, 3, 1, 4)
    count = images // shares * windows
    if groups == 1:
        return (patches.reshape(1, count, filters.shape[1]) @ filters).squeeze(0)
    rows = patches.reshape(count, taps, groups, -1).permute(2, 0, 1, 3).flatten(2)
    return (rows @ filters).swapaxes(0, 1).flatten(1)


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

    x, offset, weight = [each.astype(widened(dtype), copy=False) for each in given[:3]]
    mask = None if mask is None else mask.astype(x.dtype, copy=False)
    taps = product(sliding.kernel)
    shares = offset.shape[1] // (2 * taps)
    x = x.reshape((len(x) * shares, x.shape[1] // shares) + x.shape[2:]).permute(0, 2, 3, 1).contiguous()
    filters = weight.reshape(groups, len(weight) // groups, weight.shape[1], taps).permute(0, 3, 2, 1).flatten(1, 2)
    rows = [
        _convolved(_patches(x, offset, mask, sliding, block), filters, shares)
        for block in blocks(offset.shape, input.shape[1] * taps)
    ]
    y = concat(rows) if rows[1:] else rows[0] if rows else x.flatten()
    y = y.reshape(input.shape[:1] + sliding.counts + weight.shape[:1])
    return (y if bias is None else y + bias).permute(0, 3, 1, 2).astype(dtype, copy=False)
