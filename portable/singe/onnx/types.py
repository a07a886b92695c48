"""ONNX's element types, and what a model declares about its inputs and outputs."""

from ..core.compat import load
from ..core.dtypes import DEFAULTS, dtype_named
from ..core.layout import MAX_RANK
from ..core.tensor import Tensor
from ..formats.decoding import Malformed, brief

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.backend import Device
    from ..core.dtypes import DType
    from .wire import Message

_NAMES = (  # noqa: SIM905
    """undefined float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 complex64 complex128
    bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4 float4e2m1 float8e8m0 uint2 int2
    float6e2m3 float6e3m2"""
).split()

DTYPES = {
    code: dtype_named({"float": "float32", "double": "float64"}.get(name, name))
    for code, name in enumerate(_NAMES[:17])
    if name not in ("undefined", "string")
}
# Integers of fewer than eight bits: how many they have, and the code of the type that holds one.
NARROW = {21: (4, 2), 22: (4, 3), 25: (2, 2), 26: (2, 3)}


def type_name(code: "Any") -> str:
    return _NAMES[code] if type(code) is int and 0 <= code < len(_NAMES) else f"number {code}"


class Port:
    """An input or an output. Each size in `shape` is a number, a name, or None. `shape` is None if the rank is open.

    `type` is spelled as in ONNX Runtime. `dtype` and `shape` describe the tensors within a sequence or an optional.
    """

    def __init__(self, value: "Message") -> None:
        self.name: str = value.get("name", "")
        self.containers: "list[str]" = []
        declared = value.get("type", {})
        while "seq" in declared or "optional" in declared:
            self.containers.append("seq" if "seq" in declared else "optional")
            declared = declared[self.containers[-1]].get("type", {})
        array = declared.get("tensor", {})
        self.dtype = DTYPES.get(array.get("type"))
        axes = array.get("shape", {}).get("axes", ())
        if len(axes) > MAX_RANK:
            raise Malformed(f"the value {brief(self.name)} has {len(axes)} axes, and the limit is {MAX_RANK}")
        self.shape = [_size(axis) for axis in axes] if "shape" in array else None
        element = f"tensor({type_name(array.get('type', 0))})" if array or not declared else min(declared)
        self.type = "".join([each + "(" for each in self.containers]) + element + ")" * len(self.containers)
        self.supported = self.dtype is not None or element in ("tensor", "tensor(undefined)")

    def __repr__(self) -> str:
        return f"Port(name={self.name!r}, type={self.type!r}, shape={self.shape})"

    def accept(self, value: "Any", device: "Device", depth: int = 0) -> "Any":
        """A value that is fed to this input, as tensors."""
        if depth < len(self.containers):
            if self.containers[depth] == "optional":
                return None if value is None else self.accept(value, device, depth + 1)
            if not isinstance(value, (list, tuple)):
                raise TypeError(self._refusal(type(value).__name__))
            return [self.accept(item, device, depth + 1) for item in value]
        x = value if isinstance(value, Tensor) else self._converted(value)
        if x.dtype is not (self.dtype or x.dtype):
            raise TypeError(self._refusal(x.dtype))
        if self.shape is not None and "seq" not in self.containers and not _fits(x.shape, self.shape):
            raise ValueError(self._refusal(f"shape {list(x.shape)}"))
        return x if x.device is device else x.to_device(device)

    def _converted(self, value: "Any") -> Tensor:
        if value is None or isinstance(value, (str, dict)):
            raise TypeError(self._refusal(type(value).__name__))
        asarray = load("ops.creation").asarray
        try:
            x: Tensor = asarray(value)
        except (TypeError, ValueError) as error:
            raise type(error)(self._refusal(f"this {type(value).__name__}: {error}"))
        untyped = type(value) in DEFAULTS or isinstance(value, (list, tuple))
        if untyped and self.dtype not in (None, x.dtype) and (not x.size or x.dtype.level <= self.dtype.level):
            x = asarray(value, dtype=self.dtype)
        return x

    def _refusal(self, given: "DType | str") -> str:
        expected = self.type if self.containers or not self.dtype else self.dtype.name
        shape = "" if self.shape is None else f" of shape {self.shape}"
        return f"run: the model expects input {self.name!r} to be {expected}{shape}, not {given}"


def _size(axis: "Message") -> "int | str | None":
    size: "int | str | None" = axis["size"] if axis.get("size", -1) >= 0 else axis.get("name") or None
    return size


def _fits(shape: "tuple[int, ...]", declared: "list[Any]") -> bool:
    return len(shape) == len(declared) and all(type(want) is not int or want == n for n, want in zip(shape, declared))
