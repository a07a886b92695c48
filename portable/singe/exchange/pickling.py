"""`pickle` and `copy`. Both keep a tensor's class and `requires_grad`, and only the elements that it shows."""

import copy
import pickle
from typing import Any

from ..core.backend import CPU, Device
from ..core.compat import load
from ..core.dispatch import allocate
from ..core.dtypes import DType
from ..core.layout import Layout, dense
from ..core.strides import memory_order
from ..core.tensor import Tensor, plain
from .buffers import flat_bytes
from .raw import is_quantized, row_major_bytes, with_valid_bools


def _dense_order(layout: Layout) -> "tuple[int, ...] | None":
    """How the axes nest, if only that keeps a host tensor from being contiguous. Its bytes then go as they lie."""
    if (
        layout.contiguous
        or layout.device is not CPU
        or layout.overlaps
        or (layout.low, layout.high) != (0, layout.nbytes)
    ):
        return None
    return tuple(memory_order(layout.strides))


def reduce_for_pickle(x: Tensor, protocol: Any) -> tuple[Any, ...]:
    if is_quantized(x):
        values: tuple[Any, ...] = (rebuild_quantized, load("quantization").to_parts(x))
    else:
        order = _dense_order(x.layout)
        # Read-only, so that a receiver in this process cannot write to `x` unseen.
        data = row_major_bytes(plain(x).permute(order) if order else x).toreadonly()
        payload = pickle.PickleBuffer(data) if protocol >= 5 else bytes(data)
        values = (rebuild_plain, (payload, x.dtype, x.shape, x.device, order))
    return rebuild, (type(x),) + values + (x.requires_grad,), getattr(x, "__dict__", None) or None


def shallow_copy(x: Tensor) -> Tensor:
    twin = _twin("copy", x)
    getattr(twin, "__dict__", {}).update(getattr(x, "__dict__", {}))
    return twin


def deep_copy(x: Tensor, memo: dict[int, Any]) -> Tensor:
    twin = memo[id(x)] = _twin("deepcopy", x)
    if hasattr(x, "__dict__"):
        twin.__dict__.update(copy.deepcopy(x.__dict__, memo))
    return twin


def _twin(name: str, x: Tensor) -> Tensor:
    if not x.is_leaf:
        raise RuntimeError(f"{name}: the copy would lose the tensor's history; use clone(), or detach() first")
    if is_quantized(x):
        return rebuild(type(x), rebuild_quantized, copy.deepcopy(load("quantization").to_parts(x)), x.requires_grad)
    return rebuild(type(x), Tensor.clone, (x.detach(),), x.requires_grad)


# Pickles name the functions below, so their names and arguments are a file format.


def rebuild(kind: type[Tensor], make: Any, arguments: tuple[Any, ...], requires_grad: bool) -> Tensor:
    values: Tensor = make(*arguments)
    x = object.__new__(kind)
    x.storage, x.layout, x.offset, x.base = values.storage, values.layout, values.offset, None
    x.context = values.context if values.layout.mode else None
    return x.requires_grad_() if requires_grad else x


def rebuild_plain(
    payload: Any, dtype: DType, shape: tuple[int, ...], device: Device, order: "tuple[int, ...] | None" = None
) -> Tensor:
    if order is not None and sorted(order) != list(range(len(shape))):
        raise ValueError(f"unpickle: {order} is not an order of the axes of shape {shape}")
    data, layout = flat_bytes(memoryview(payload)), dense(shape, dtype, CPU, order)
    if len(data) != layout.nbytes or min(shape, default=0) < 0:
        raise ValueError(f"unpickle: {dtype} of shape {shape} takes {layout.nbytes} bytes, not {len(data)}")
    x = allocate(layout)
    if x.size:
        memoryview(x.storage.buffer)[: len(data)] = data
    return with_valid_bools(x).to_device(device)


def rebuild_quantized(parts: dict[str, Tensor], description: Any) -> Tensor:
    x: Tensor = load("quantization").from_parts(parts, description)
    return x
