"""Where the windows of a convolution or a pool lie, inside a kernel."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from singe import kernel as k


@dataclass(frozen=True)
class Sliding:
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]
    dilation: tuple[int, ...]

    @k.plain
    def source(self, window: Any, tap: Any, extents: Any) -> tuple[Any, list[Any]]:
        """Whether a window's tap lies in the image, and the pixel there."""
        inside: Any = True
        pixel = []
        for at, own, extent, step, padding, gap in zip(window, tap, extents, self.stride, self.padding, self.dilation):
            pixel.append(at * step + own * gap - padding[0])
            if any(padding):
                inside &= (pixel[-1] >= 0) & (pixel[-1] < extent)
        return inside, pixel

    @k.plain
    def window(self, pixel: Any, tap: Any, counts: Any) -> tuple[Any, list[Any]]:
        """Whether there is a window that has a pixel at this tap, and which."""
        exists: Any = True
        window = []
        for at, own, count, step, padding, gap in zip(pixel, tap, counts, self.stride, self.padding, self.dilation):
            start = at + padding[0] - own * gap
            window.append(start // step)
            exists &= (start >= 0) & (start % step == 0) & (window[-1] < count)
        return exists, window
