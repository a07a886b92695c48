"""Tensors whose first values are computed only if somebody reads them.

Drawing 23 million random weights takes minutes in pure Python, and is wasted when a checkpoint replaces them.
So a layer's weights start as a recipe, which initializers, casts and checkpoints exchange for another.
"""

from ..core.arguments import dtype_of, shape_of
from ..core.backend import CPU, device_of
from ..core.dispatch import allocate
from ..core.dtypes import float32
from ..core.layout import dense
from ..core.storage import DeferredStorage
from ..core.tensor import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..core.arguments import Ints
    from ..core.backend import Device
    from ..core.dtypes import DType
    from ..core.layout import Layout
    from ..core.storage import Storage
    from ..core.tensor import Tensor

    # Values to broadcast and cast to a tensor. They must not depend on when they are asked for.
    Values = Callable[[], "Tensor | float"]


class _Pending(DeferredStorage):
    __slots__ = ("layout", "owners", "values")

    def __init__(self, layout: "Layout", values: "Values") -> None:
        super().__init__(self.compute)
        self.layout = layout
        self.values: "Values | None" = values
        self.owners: "list[Storage]" = []  # an allocator may take a block back when its storage dies

    def compute(self) -> object:
        values = self.values
        if values is not None:
            self.owners.append(_computed(self.layout, values).storage)
            self.values = None
        return self.owners[0].buffer


def _computed(layout: "Layout", values: "Values") -> "Tensor":
    return allocate(layout).copy_(values())


def _deferred(layout: "Layout", values: "Values") -> "Tensor":
    return wrap(_Pending(layout, values), layout) if layout.device is CPU else _computed(layout, values)


def _pending_values(x: "Tensor") -> "Values | None":
    """The recipe of `x`, if it has not run yet and `x` is the whole of its result."""
    storage, layout = x.storage, x.layout
    if not isinstance(storage, _Pending) or not layout.contiguous:
        return None
    return storage.values if (layout.shape, layout.dtype) == (storage.layout.shape, storage.layout.dtype) else None


def full(name: str, shape: "Ints", value: float, device: "Device | str | None", dtype: "DType | None") -> "Tensor":
    """A tensor of one value, which takes no memory until it is used."""
    layout = dense(shape_of(name, shape), dtype_of(name, dtype, float32), device_of(name, device))
    return _deferred(layout, lambda: value)


def overwrite(x: "Tensor", values: "Values") -> "Tensor":
    """Fill `x` unseen by autograd: when it is first used if it has not been yet, and otherwise now."""
    if _pending_values(x) is None:
        x.detach().copy_(values())
    else:
        assert isinstance(x.storage, _Pending)
        x.storage.values = values
        x.storage.count_write()
    return x


def amend(x: "Tensor", change: "Callable[[Tensor], object]") -> None:
    """Run `change`, which writes to a part of its argument, on `x`: as late as `overwrite` would."""
    values, layout = _pending_values(x), x.detach().layout
    if values is None:
        change(x.detach())
        return

    def amended() -> "Tensor":
        whole = _computed(layout, values)
        change(whole)
        return whole

    overwrite(x, amended)


def overwrite_now(x: "Tensor", source: "Tensor") -> None:
    """Copy `source` into `x`, without computing what `x` would have held."""
    if isinstance(overwrite(x, lambda: source).storage, _Pending):
        x.storage.buffer  # noqa: B018 (reading it runs the recipe, before `source` can change)


def converted(x: "Tensor", dtype: "DType", device: "Device") -> "Tensor":
    """`x.detach().to(dtype, device)`, still uncomputed if `x` is."""
    values, old = _pending_values(x), x.detach().layout
    if values is None or (dtype is old.dtype and device is old.device):
        return x.detach().to(dtype=dtype, device=device)
    return _deferred(dense(old.shape, dtype, device), lambda: _computed(old, values))


def copied(x: "Tensor") -> "Tensor":
    """`x.detach().clone()`, still uncomputed if `x` is."""
    values, x = _pending_values(x), x.detach()
    return x.clone() if values is None else _deferred(x.layout, values)
