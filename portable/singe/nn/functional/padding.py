"""PyTorch's `pad`, whose widths begin at the last axis and may be negative."""

from ...core.arguments import integers, one_of, tensor_of
from ...ops import padding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ...core.tensor import Tensor

    Widths = list[tuple[int, int]]


def _cropped(x: "Tensor", widths: "Widths") -> "Tensor":
    for axis, (before, after) in enumerate(widths):
        if min(before, after) < 0:
            start = max(-before, 0)
            x = x.narrow(axis, start, x.shape[axis] - start - max(-after, 0))
    return x


def pad(input: "Tensor", pad: "Sequence[int]", mode: str = "constant", value: "float | None" = None) -> "Tensor":
    """`input` with a border. `pad` has the widths before and after the last axis, then the axis before it, and so on.

    The modes are "constant", "reflect", "replicate" and "circular". A negative width crops.
    """
    numbers, shape = integers("pad", "a width", pad), tensor_of("pad", input).shape
    one_of("pad", "mode", mode, ("constant", "reflect", "replicate", "circular"))
    if len(numbers) % 2 or len(numbers) > 2 * len(shape):
        raise ValueError(f"pad: expected two widths each for at most {len(shape)} axes, not {numbers}")
    if value and mode != "constant":
        raise ValueError(f"pad: mode {mode!r} takes no value, but was given {value}")
    numbers += (0, 0) * (len(shape) - len(numbers) // 2)
    widths = [(numbers[first], numbers[first + 1]) for first in range(len(numbers) - 2, -1, -2)]
    # Reflection and replication read the uncropped input, and the other modes read what is left of it.
    crop_first = mode in ("constant", "circular")
    for extent, (before, after) in zip(shape, widths):
        if extent + (min(before, 0) + min(after, 0) if crop_first else before + after) < 0:
            raise ValueError(f"pad: widths {tuple(pad)} crop more than all of shape {shape}")
        if max(before, after) > {"reflect": max(extent - 1, 0), "circular": extent}.get(mode, max(before, after)):
            raise ValueError(f"pad: widths {tuple(pad)} are too great for mode {mode!r} on shape {shape}")
    borders = [(max(before, 0), max(after, 0)) for before, after in widths]
    if crop_first:
        return padding.pad(_cropped(input, widths), borders, mode, 0 if value is None else value)
    return _cropped(padding.pad(input, borders, mode), widths)
