"""Reading and writing at positions that are data."""

from ...core.arguments import axis_in
from ...core.compat import load
from ...ops.reshaping import sliced_along
from . import along, chosen, like, one, operator, sg

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...core.tensor import Tensor
    from . import Maybe, Value

_REDUCTIONS = {"none": "set", "add": "sum", "mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}


@operator("Gather", literal=(1,))
def gather(x: "Tensor", indices: "Any", *, axis: int = 0) -> "Value":
    if not isinstance(indices, int):
        return sg.take(x, indices, axis)
    axis = axis_in("Gather", axis, x.ndim)
    if not -x.shape[axis] <= indices < x.shape[axis]:
        raise IndexError(f"index {indices} is out of range for axis {axis} of size {x.shape[axis]}")
    return sliced_along(x, axis, indices + x.shape[axis] if indices < 0 else indices)


def _from_start(indices: "Tensor", extent: int) -> "Value":
    indices = indices.astype(sg.int64, copy=False)
    return sg.where((indices < 0) & (indices >= -extent), indices + extent, indices)


@operator("GatherElements")
def gather_elements(x: "Tensor", indices: "Tensor", *, axis: int = 0) -> "Value":
    for other, extent in enumerate(indices.shape):
        x = x if other == axis % x.ndim else x.narrow(other, 0, extent)
    return sg.take_along_axis(x, indices, axis)


@operator("GatherND")
def gather_nd(x: "Tensor", indices: "Tensor", *, batch_dims: int = 0) -> "Value":
    if not batch_dims:
        return sg.gather_nd(x, indices)
    if not 0 < batch_dims < min(x.ndim, indices.ndim):
        raise ValueError(f"batch_dims is {batch_dims}, for data of shape {x.shape} and indices of {indices.shape}")
    batches = [along(sg.arange(x.shape[axis], device=x.device), axis, indices.ndim - 1) for axis in range(batch_dims)]
    return x[tuple(batches) + tuple(indices.unbind(-1))]


@operator("ScatterElements Scatter")
def scatter(x: "Tensor", indices: "Tensor", updates: "Tensor", *, axis: int = 0, reduction: str = "none") -> "Value":
    indices, reduce = _from_start(indices, x.shape[axis]), chosen("reduction", reduction, _REDUCTIONS)
    if reduce == "set":
        return sg.scatter(x, axis, indices, updates)
    return sg.scatter_reduce(x, axis, indices, updates, reduce)


@operator("ScatterND")
def scatter_nd(x: "Tensor", indices: "Tensor", updates: "Tensor", *, reduction: str = "none") -> "Value":
    return sg.scatter_nd(x, indices, updates, chosen("reduction", reduction, _REDUCTIONS))


@operator("TensorScatter")
def write_cache(
    cache: "Tensor", update: "Tensor", starts: "Maybe" = None, *, axis: int = -2, mode: str = "linear"
) -> "Value":
    positions = along(sg.arange(update.shape[axis], device=cache.device), axis, cache.ndim)
    if starts is not None:
        positions = positions + along(starts, 0, cache.ndim)
    if chosen("mode", mode, {"linear": False, "circular": True}):
        positions = positions % cache.shape[axis]
    return sg.scatter(cache, axis, positions.expand(update.shape), update)


@operator("OneHot", steered=(1,), frozen=(2,))
def one_hot(indices: "Tensor", depth: "Any", values: "Tensor", *, axis: int = -1) -> "Value":
    count = int(one(depth))
    classes = along(sg.arange(count, device=indices.device), axis, indices.ndim + 1)
    return sg.where(_from_start(indices, count).unsqueeze(axis) == classes, values[1], values[0])


@operator("ReverseSequence")
def reverse_sequence(x: "Tensor", lengths: "Tensor", *, batch_axis: int = 1, time_axis: int = 0) -> "Value":
    times = along(sg.arange(x.shape[time_axis], device=x.device), time_axis, x.ndim)
    lengths = along(lengths, batch_axis, x.ndim)
    return sg.take_along_axis(x, sg.where(times < lengths, lengths - 1 - times, times), time_axis)


@operator("TopK", steered=(1,))
def top_k(x: "Tensor", k: "Any", *, axis: int = -1, largest: int = 1, sorted: int = 1) -> "Value":
    return tuple(sg.topk(x, one(k), axis, bool(largest)))


@operator("Hardmax", wants="opset")
def hardmax(x: "Tensor", *, axis: "int | None" = None, opset: int) -> "Value":
    def mark(x: "Tensor", axis: int) -> "Tensor":
        places = along(sg.arange(x.shape[axis], device=x.device), axis, x.ndim)
        return like(x.argmax(axis, keepdims=True) == places, x)

    return load("onnx.operators.reductions").across(mark, x, axis, opset) if x.size else x


@operator("NonZero", eager=True)
def nonzero(x: "Tensor") -> "Value":
    return sg.stack(sg.nonzero(x if x.ndim else x.reshape(1)))


@operator("Compress", eager=True)
def compress(x: "Tensor", condition: "Tensor", *, axis: "int | None" = None) -> "Value":
    return sg.take(x, sg.nonzero(condition)[0], axis)
