"""The kernels that make tensors and move them about: casts, fills and counting."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dtypes import real_of
from singe.core.layout import Layout, layout_of
from singe.core.strides import coalesce, memory_order, picked, stretched

if TYPE_CHECKING:
    from singe.kernel.launches import Launch, Machine


@k.define(checked=False)  # type: ignore[untyped-decorator]
def _cast(x: Any, out: k.Output) -> None:
    target: Any = out
    target.flat[k.position()] = k.cast(x.flat[k.position()], target.dtype)


@k.define(checked=False)  # type: ignore[untyped-decorator]
def _count(step: k.Const, out: k.Output) -> None:
    target: Any = out
    target.flat[k.position()] = k.cast(k.position() * step, target.dtype)


def cast(machine: Machine, x: Layout, out: Layout) -> Launch | None:
    if x.dtype.is_complex != out.dtype.is_complex:
        return None
    order = memory_order(out.strides)
    shape, strides = picked(out.shape, order), [stretched(x.shape, x.strides, out.ndim), out.strides]
    strides = [picked(each, order) for each in strides]
    if x.dtype.is_complex:  # each number is two reals
        shape, strides = (*shape, 2), [(*[2 * stride for stride in each], 1) for each in strides]
    shape, strides = coalesce(shape, strides)
    source, target = [layout_of(shape, steps, real_of(y.dtype), y.device) for y, steps in zip((x, out), strides)]
    return _cast.plan(machine, source, target)  # type: ignore[no-any-return]


def count(machine: Machine, out: Layout, step: int = 1) -> Launch:
    """0, step, 2 * step, ..."""
    return _count.plan(machine, step, out)  # type: ignore[no-any-return]
