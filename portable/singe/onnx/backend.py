"""ONNX's standard backend interface. The module itself is the backend, as in `BackendTest(singe.onnx.backend)`."""

from .model import load
from .session import InferenceSession

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Outputs(tuple):  # type: ignore[type-arg]
    """A tuple that can also be indexed by an output's name."""

    names: "list[str]"

    def __getitem__(self, key: "Any") -> "Any":
        return tuple(self)[self.names.index(key) if isinstance(key, str) else key]


class Prepared:
    """A model that is ready to run many times."""

    def __init__(self, model: "Any") -> None:
        self.session = InferenceSession(_source(model))

    def run(self, inputs: "Any", **options: "Any") -> Outputs:
        """`inputs` is a dict by name, a list in the model's order, or the only array."""
        if not hasattr(inputs, "keys"):
            names = [port.name for port in self.session.get_inputs() + self.session.get_overridable_initializers()]
            inputs = inputs if isinstance(inputs, (list, tuple)) else [inputs]
            if len(inputs) > len(names):
                raise ValueError(f"run: the model expects the inputs {names}, but {len(inputs)} were given")
            inputs = dict(zip(names, inputs))
        outputs = Outputs(self.session.run(None, inputs))
        outputs.names = [port.name for port in self.session.get_outputs()]
        return outputs


def _source(model: "Any") -> "Any":
    return model.SerializeToString() if hasattr(model, "SerializeToString") else model


def supports_device(device: str) -> bool:
    return device.split(":")[0] == "CPU"


def is_compatible(model: "Any", device: str = "CPU", **options: "Any") -> bool:
    return supports_device(device) and not load(_source(model), check=False).unsupported


def prepare(model: "Any", device: str = "CPU", **options: "Any") -> Prepared:
    """Load a ModelProto, a path or bytes."""
    if not supports_device(device):
        raise ValueError(f"prepare: the backend's device is 'CPU', not {device!r}")
    return Prepared(model)


def run_model(model: "Any", inputs: "Any", device: str = "CPU", **options: "Any") -> Outputs:
    return prepare(model, device).run(inputs)


def run_node(node: "Any", inputs: "Any", device: str = "CPU", outputs_info: "Any" = None, **options: "Any") -> Outputs:
    """Run one NodeProto, in the opset `opset_version` or else the latest."""
    from onnx import helper  # whoever has a node has this

    from .operators import OPSETS

    names = [name for name in node.input if name]
    feeds = inputs if hasattr(inputs, "keys") else dict(zip(names, inputs))
    given, made = [
        [helper.make_empty_tensor_value_info(name) for name in each if name] for each in (feeds, node.output)
    ]
    opset = helper.make_opsetid(node.domain, options.get("opset_version", 1 if node.domain else OPSETS[1]))
    return run_model(
        helper.make_model(helper.make_graph([node], "node", given, made), opset_imports=[opset]), feeds, device
    )
