"""An ONNX model as a module."""

from ..core.backend import CPU
from ..core.dtypes import float32
from ..core.layout import dense
from ..core.storage import Storage
from ..core.tensor import Tensor, wrap
from ..formats.decoding import Malformed
from ..formats.files import name_of
from ..nn.module import Module
from .functions import opsets_of
from .importing import Importer
from .operators import sg
from .sources import Source
from .types import Port
from .weights import Weights
from .wire import decode_model

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any


def load(source: "Any", check: bool = True) -> "Model":
    """Read an ONNX model from a path, bytes or a binary file.

    With `check=False`, a model that cannot run loads too, so that it can be looked at.
    """
    try:
        model = Model(Source(source))
    except Malformed as error:
        fault = str(error)
    else:
        if check:
            model.check(f"onnx.load: {name_of(source)}")
        return model
    raise ValueError(f"onnx.load: {name_of(source)}: {fault}")


class Model(Module):
    """What `load` returns. Its weights are parameters under their ONNX names, and need no gradients until asked to."""

    _anchor: Tensor

    def __init__(self, source: Source) -> None:
        super().__init__()
        message = decode_model(source.data)
        if "graph" not in message:
            raise Malformed("truncated, or not an ONNX model: it has no graph" if source.data else "it is empty")
        self.opsets = opsets_of(message)
        if not self.opsets:
            raise Malformed("truncated, or older than ONNX 1.0: it names no opset")
        found = Importer(source, message)
        ports = [Port(each) for each in message["graph"].get("inputs", ())]
        fed = set(found.graph.inputs)
        self.inputs = [port for port in ports if port.name in fed]
        self.outputs = list(found.graph.ports)
        self.overridable = [port for port in ports if port.name in found.constants]
        self.producer: str = message.get("producer", "")
        self.metadata = {each.get("key", ""): each.get("value", "") for each in message.get("metadata", ())}
        self.operators, self.external_files = found.operators, sorted(source.files)
        found.unsupported.update(["type " + port.type for port in ports + self.outputs if not port.supported])
        self.unsupported = sorted(found.unsupported)
        self.training = False

        self._weights, self._ports = Weights(found), {port.name: port for port in ports}
        # This buffer goes wherever the module is moved, even if there are no weights to tell by.
        self.register_buffer("_anchor", wrap(Storage(bytearray()), dense((0,), float32, CPU)), persistent=False)
        self._weights.give_to(self, not self.unsupported)

    def _assign(self, role: str, name: str, value: "Any") -> None:
        super()._assign(role, name, value)
        self._weights.plans.clear()

    def _member_at(self, role: str, target: str) -> "Any":
        return getattr(self, target) if self._member_roles.get(target) == role else super()._member_at(role, target)

    @property
    def initializers(self) -> "dict[str, Tensor]":
        """The stored tensors, by name."""
        """The stored tensors by name."""
        return {name: self._weights.current(self, name) for name in self._weights.initializers}

    def check(self, name: str = "run") -> None:
        """Raise an error that lists all that the model needs and singe lacks, if there is any."""
        if self.unsupported:
            raise NotImplementedError(f"{name}: the model needs what is not supported: " + ", ".join(self.unsupported))

    def run(self, feeds: "Mapping[str, Any]", outputs: "Sequence[str] | None" = None) -> "dict[str, Any]":
        """The outputs by name, or only the named ones. The inputs are tensors, NumPy arrays or lists, by name."""
        if not hasattr(feeds, "keys"):
            raise TypeError(f"run: expected a dict with the inputs {_names(self.inputs)}, not {type(feeds).__name__}")
        names = _names(self.outputs)
        known = set(names if outputs else ())
        for name in outputs or ():
            if name not in known:
                raise ValueError(f"run: the model has no output {name!r}; its outputs are {names}")
        results = dict(zip(names, self._results(feeds)))
        return {name: results[name] for name in outputs} if outputs else results

    def forward(self, *inputs: "Any", **named: "Any") -> "Any":
        """The only output, or a tuple of them, from inputs in the model's order or by name."""
        names = _names(self.inputs)
        if len(inputs) > len(names) or any(name in named for name in names[: len(inputs)]):
            raise TypeError(f"run: the model takes each of the inputs {names} once")
        named.update(zip(names, inputs))
        results = self._results(named)
        return results[0] if len(results) == 1 else tuple(results)

    def _results(self, feeds: "Mapping[str, Any]") -> "list[Any]":
        self.check()
        overridden = tuple([port.name for port in self.overridable if port.name in feeds])
        bound = self._weights.plans.get(overridden) or self._weights.bind(self, overridden, self._anchor.device)
        missing = [port for port in self.inputs if port.name not in feeds]
        faults = [f"there is no input {name!r}" for name in feeds if name not in self._ports]
        faults += [f"input {port.name!r} is missing" for port in missing if port.containers[:1] != ["optional"]]
        if faults:
            raise ValueError("run: " + " and ".join(faults) + f"; the model expects {_names(self.inputs)}")
        values = {name: self._ports[name].accept(feeds.get(name), self._anchor.device) for name in bound.plan.inputs}
        given = _leaves(list(values.values()))
        training = any(x.requires_grad for x in bound.members + given if x.layout.mode) and sg.is_grad_enabled()
        taken = {id(x.storage) for x in given}
        return [_owned(result, bound.storages, taken) for result in bound.plan.run(values, {}, not training)]

    def extra_repr(self) -> str:
        return f"inputs={_names(self.inputs)}, outputs={_names(self.outputs)}"


def _names(ports: "list[Port]") -> "list[str]":
    return [port.name for port in ports]


def _leaves(value: "Any") -> "list[Tensor]":
    if isinstance(value, list):
        return [x for item in value for x in _leaves(item)]
    return [] if value is None else [value]


def _owned(value: "Any", weights: "set[int]", taken: "set[int]") -> "Any":
    """A result that can be written to without changing a weight, an input or another result."""
    if not isinstance(value, Tensor):
        return value and [_owned(item, weights, taken) for item in value]
    storage = id(value.storage)
    if storage in weights or storage in taken or value.layout.overlaps:
        return value.clone()
    taken.add(storage)
    return value
