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

_PLAIN = (type(None), bool, str, bytes, range, frozenset, type(Ellipsis))
# Where methods, properties, partials and decorators keep what they wrap.
WRAPPED = ("__wrapped__", "__self__", "__func__", "fget", "func", "args", "keywords")


def is_operand(value: "Any") -> bool:
    """Tensors in other modes, such as quantized ones, are more than their storage, so they count as objects."""
    return isinstance(value, Tensor) and value.layout.mode in (None, TRACKED)


def _borrowed(array: "Any") -> Tensor:
    with intercepted(None):
        return asarray(array)


def is_array(value: "Any") -> bool:
    return hasattr(type(value), "__array_interface__") and hasattr(value, "ndim")


def is_container(value: "Any") -> bool:
    """Whether it is nothing but its members. That includes a frozen dataclass, but not a list with attributes."""
    kind = type(value)
    if kind is tuple or kind is list or kind is dict:
        return True
    has_attributes = bool(getattr(value, "__dict__", None))
    if isinstance(value, (list, tuple, dict)):
        return not has_attributes
    return has_attributes and getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)


def _entries(container: "Any") -> "Any":
    return container if isinstance(container, (list, tuple, dict, set)) else vars(container)


def members(container: "Any") -> "list[Any]":
    entries = _entries(container)
    return list(entries.values() if isinstance(entries, dict) else entries)


def instance(kind: "Any", attributes: "Iterable[tuple[str, Any]]") -> "Any":
    made = kind.__new__(kind)
    for name, value in attributes:
        object.__setattr__(made, name, value)
    return made


def rebuilt(like: "Any", items: "Iterable[Any]") -> "Any":
    """A container of the same kind, and with the same keys if it has any."""
    kind = type(like)
    if kind is dict:
        return dict(zip(like, items))
    if isinstance(like, (list, tuple, set)):
        return kind(*items) if hasattr(kind, "_fields") else kind(items)
    if not isinstance(like, dict):
        return instance(kind, zip(vars(like), items))
    other = like.copy()  # which keeps a defaultdict's factory, but forgets a class that does not define it
    other = other if type(other) is kind else instance(kind, ())
    for key, item in zip(like, items):
        other[key] = item
    return other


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
        if kind in _PLAIN:
            return (value,)
        if kind is tuple:
            return kind, tuple([self.take(each) for each in value])
        if is_container(value):
            return self._take_container(value)
        if kind is complex or kind is slice:
            return repr(value)
        if is_array(value):
            return self._take_tensor(value, _borrowed(value)) if value.ndim else self.take(scalar_of(value))
        objects = (value.__self__, value.__func__) if hasattr(kind, "__func__") else (value,)  # a method is made anew
        self.objects += objects
        return kind, tuple(map(id, objects))

    def _take_container(self, value: "Any") -> "Any":
        kind, entries = type(value), _entries(value)
        described = tuple([self.take(each) for each in members(entries)])
        if isinstance(value, (list, dict)):
            self.containers.append(value)
        if kind is not list and kind is not dict:
            self.objects.append(kind)  # its methods may reach state
        return kind, tuple(entries) if isinstance(entries, dict) else None, described

    def _take_tensor(self, value: "Any", x: Tensor) -> "Any":
        position = self._positions.setdefault(id(value), len(self.tensors))
        if position < len(self.tensors):
            return position
        self.tensors.append(x)
        layout = x.layout
        axes = dynamic_axes(self.dynamic, layout) if self.dynamic else ()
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

    def __init__(self, recorder: "Recorder", dynamic: "bool | Shape", has_symbols: bool) -> None:
        self.recorder, self.dynamic, self.has_symbols = recorder, dynamic, has_symbols
        self.tensors: "list[Tensor]" = []
        self.containers: "list[Any]" = []
        self._made: "dict[int, Tensor]" = {}

    def make(self, value: "Any") -> "Any":
        if type(value) in (int, float):
            return self._number(value)
        if is_container(value):
            copy = rebuilt(value, [self.make(each) for each in members(value)])
            if isinstance(value, (list, dict)):
                self.containers.append(copy)
            return copy
        if is_operand(value):
            return self._tensor(value, value.layout)
        if not is_array(value):
            return value
        return self._tensor(value, _borrowed(value).layout) if value.ndim else self.make(scalar_of(value))

    def _number(self, value: float) -> "Any":
        symbol = self.recorder.symbol(value)
        return symbol if self.has_symbols else symbol.fixed()

    def _tensor(self, value: "Any", layout: "Layout") -> Tensor:
        if id(value) not in self._made:
            axes, symbol = dynamic_axes(self.dynamic, layout), self._number
            shape = tuple([symbol(extent) if axis in axes else extent for axis, extent in enumerate(layout.shape)])
            strides = layout.strides
            if axes:
                strides = dense_strides(shape) if layout.contiguous else tuple(map(symbol, strides))
            x = self.recorder.stand_in(layout_of(shape, strides, layout.dtype, layout.device))
            self.tensors.append(attach(x, leaf(x)) if layout.mode else x)
            self._made[id(value)] = x
        return self._made[id(value)]
