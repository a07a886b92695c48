"""Copying the memory of many small tensors in few launches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.backend import Device
from singe.core.dtypes import uint8, uint32
from singe.core.layout import Layout, dense
from singe.core.tensor import Tensor

from ...replay.tape import Noted
from ..tuning import COPIES_PER_LAUNCH

if TYPE_CHECKING:
    from ..ops.target import Target


@k.define(checked=False, threads=lambda sources: sum(x.size for x in sources))
def _copy_each(sources: Any, targets: k.Output) -> None:
    place = k.position()
    for source, target in zip(sources, targets):
        if 0 <= place < source.size:
            target[place] = source[place]
        place -= source.size


def words(nbytes: int, device: Device, is_aligned: bool = True) -> Layout:
    """Some memory, in the widest elements that every device has."""
    return dense((nbytes // 4,), uint32, device) if is_aligned and not nbytes % 4 else dense((nbytes,), uint8, device)


def copies(target: Target, sources: Sequence[Tensor], targets: Sequence[Tensor]) -> list[Noted]:
    """Each pair has one layout, with no negative stride. Any gaps between its elements are copied too."""
    most, steps = min(COPIES_PER_LAUNCH, target.runtime.limits.buffers // 2), []
    for first in range(0, len(sources), most):
        part = slice(first, first + most)
        spans = [words(x.layout.high, x.device, x.dtype.itemsize >= 4) for x in sources[part]]
        steps.append(Noted(target.launch(_copy_each, spans, spans), (*sources[part], *targets[part])))
    return steps
