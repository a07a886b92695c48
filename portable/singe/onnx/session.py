"""ONNX Runtime's interface, so that a program switches by changing its import."""

from ..core.tensor import Tensor
from .model import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    from .types import Port


class SessionOptions:
    """Takes any attribute, and ignores it. Threads are set with `singe.configure`."""

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Accepted, and ignored."""


class RunOptions:
    """Takes any attribute, and ignores it."""


class GraphOptimizationLevel:
    """ONNX Runtime's levels, which are accepted and ignored."""

    ORT_DISABLE_ALL, ORT_ENABLE_BASIC, ORT_ENABLE_EXTENDED, ORT_ENABLE_LAYOUT, ORT_ENABLE_ALL = 0, 1, 2, 3, 99


class ExecutionMode:
    """ONNX Runtime's modes, which are accepted and ignored."""

    ORT_SEQUENTIAL, ORT_PARALLEL = 0, 1


class ModelMetadata:
    def __init__(self, producer_name: str, custom_metadata_map: "dict[str, str]") -> None:
        self.producer_name, self.custom_metadata_map = producer_name, custom_metadata_map


def get_available_providers() -> "list[str]":
    """Only the CPU's provider."""
    return ["CPUExecutionProvider"]


class InferenceSession:
    """Runs `model` on the CPU, from NumPy arrays to NumPy arrays. The options and the providers are ignored."""

    def __init__(
        self,
        path_or_bytes: "Any",
        sess_options: "Any" = None,
        providers: "Any" = None,
        provider_options: "Any" = None,
        **options: "Any",
    ) -> None:
        self.model = load(path_or_bytes)

    def run(
        self, output_names: "Sequence[str] | None", input_feed: "Mapping[str, Any]", run_options: "Any" = None
    ) -> "list[Any]":
        """The named outputs in that order, or all of them for None."""
        results = self.model.run(input_feed, output_names)
        return [_as_numpy(results[name]) for name in output_names or [port.name for port in self.model.outputs]]

    def get_inputs(self) -> "list[Port]":
        """The name, type and shape of each input."""
        return list(self.model.inputs)

    def get_outputs(self) -> "list[Port]":
        """The name, type and shape of each output."""
        return list(self.model.outputs)

    def get_overridable_initializers(self) -> "list[Port]":
        """The inputs that have a stored default."""
        return list(self.model.overridable)

    def get_modelmeta(self) -> ModelMetadata:
        """The model's producer and its properties."""
        return ModelMetadata(self.model.producer, dict(self.model.metadata))

    def get_providers(self) -> "list[str]":
        """Only the CPU's provider."""
        return get_available_providers()


def _as_numpy(value: "Any") -> "Any":
    if not isinstance(value, Tensor):
        return value and [_as_numpy(item) for item in value]
    x = (value.detach() if value.requires_grad else value).contiguous()
    if x.dtype.name == "bfloat16":  # NumPy knows it by name once ml_dtypes is imported, as `onnx` does
        return x.float().numpy().astype("bfloat16")
    return x.numpy()
