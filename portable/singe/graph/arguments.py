"""What a call is given, taken apart: tensors and numbers, which may vary, and a description of the rest."""

from ..autograd.graph import leaf
from ..autograd.tape import TRACKED, attach
from ..core.arguments import scalar_of
from ..core.interception import intercepted
from ..core.layout import layout_of
from ..core.strides import dense_strides
from ..core.tensor import Tensor
from ..ops.creation import asarray

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ..core.layout import Layout
    from ..core.strides import Shape
    from .recorder import Recorder

PLAIN = (type(None), bool, str, bytes, range, frozenset, type(Ellipsis))


def is_operand(value: "Any") -> bool:
    """Tensors in other modes, such as quantized ones, are more than their storage, so they count as objects."""
    return isinstance(value, Tensor) and value.layout.mode in (None, TRACKED)


def _borrowed(array: "Any") -> Tensor:
    with intercepted(None):
        return asarray(array)


def rebuilt(like: "Any", items: "Iterable[Any]") -> "Any":
    """A container of the same kind, and for a dict with the same keys."""
    if isinstance(like, dict):
        other = like.copy()
        other.update(zip(like, items))
        return other
    return type(like)(*items) if hasattr(like, "_fields") else type(like)(items)


def members(container: "Any") -> "list[Any]":
    return list(container.values() if isinstance(container, dict) else container)


class Arguments:
    """`take` returns equal descriptions for the values that one capture can serve."""

    def __init__(self, dynamic: "bool | Shape") -> None:
        self.dynamic = dynamic
        self.tensors: "list[Tensor]" = []
        self.numbers: "list[Any]" = []  # scalars and dynamic sizes
        self.containers: "list[Any]" = []
        self.objects: "list[Any]" = []  # described by identity, so a capture must keep them alive
        self._positions: "dict[int, int]" = {}

    def copy(self) -> "Arguments":
        other = Arguments(self.dynamic)
        other.tensors, other.numbers, other.containers = self.tensors[:], self.numbers[:], self.containers[:]
        other._positions = dict(self._positions)
        return other

    def take(self, value: "Any") -> "Any":
        kind = type(value)
        if kind is int or kind is float:
            self.numbers.append(value)
            return kind
        if is_operand(value):
            return self._take_tensor(value, value)
        if kind in PLAIN:
            return (value,)
        if isinstance(value, (list, tuple, dict)):
            described = tuple([self.take(each) for each in members(value)])
            if not isinstance(value, tuple):
                self.containers.append(value)
            return kind, tuple(value) if isinstance(value, dict) else None, described
        if kind is complex or kind is slice:
            return repr(value)
        if hasattr(value, "__array_interface__"):
            return self._take_tensor(value, _borrowed(value)) if value.ndim else self.take(scalar_of(value))
        self.objects.append(value)
        return kind, (id(value.__self__), id(value.__func__)) if hasattr(value, "__func__") else id(value)

    def _take_tensor(self, value: "Any", x: Tensor) -> "Any":
        position = self._positions.setdefault(id(value), len(self.tensors))
        if position < len(self.tensors):
            return position
        self.tensors.append(x)
        layout = x.layout
        axes = dynamic_axes(self.dynamic, layout)
        if not axes:
            return layout
        self.numbers += [layout.shape[axis] for axis in axes] + ([] if layout.contiguous else list(layout.strides))
        static = tuple([None if axis in axes else extent for axis, extent in enumerate(layout.shape)])
        return static, layout.contiguous, layout.dtype, id(layout.device), layout.mode


def dynamic_axes(dynamic: "bool | Shape", layout: "Layout") -> "list[int]":
    if isinstance(dynamic, bool):
        return list(range(layout.ndim)) if dynamic else []
    return [axis for axis in range(layout.ndim) if axis in dynamic or axis - layout.ndim in dynamic]


class StandIns:
    """Makes what a function is given while it is captured, in the order in which `Arguments` takes things."""

    def __init__(self, recorder: "Recorder", dynamic: "bool | Shape") -> None:
        self.recorder, self.dynamic = recorder, dynamic
        self.tensors: "list[Tensor]" = []
        self.containers: "list[Any]" = []
        self._made: "dict[int, Tensor]" = {}

    def make(self, value: "Any") -> "Any":
        if type(value) in (int, float):
            return self.recorder.symbol(value)
        if isinstance(value, (list, tuple, dict)):
            copy = rebuilt(value, [self.make(each) for each in members(value)])
            if not isinstance(value, tuple):
                self.containers.append(copy)
            return copy
        if is_operand(value):
            return self._tensor(value, value.layout)
        if isinstance(value, Tensor) or not hasattr(value, "__array_interface__"):
            return value
        return self._tensor(value, _borrowed(value).layout) if value.ndim else self.make(scalar_of(value))

    def _tensor(self, value: "Any", layout: "Layout") -> Tensor:
        if id(value) not in self._made:
            axes, symbol = dynamic_axes(self.dynamic, layout), self.recorder.symbol
            shape = tuple([symbol(extent) if axis in axes else extent for axis, extent in enumerate(layout.shape)])
            strides = layout.strides
            if axes:
                strides = dense_strides(shape) if layout.contiguous else tuple(map(symbol, strides))
            x = self.recorder.stand_in(layout_of(shape, strides, layout.dtype, layout.device))
            self.tensors.append(attach(x, leaf(x)) if layout.mode else x)
            self._made[id(value)] = x
        return self._made[id(value)]
