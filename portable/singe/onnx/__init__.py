"""ONNX models, read and run with neither the `onnx` package nor `protobuf`."""

from ..core.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "onnx.backend": ".",
        "onnx.model": "Model load",
        "onnx.session": """ExecutionMode GraphOptimizationLevel InferenceSession RunOptions SessionOptions
            get_available_providers""",
    },
)
