"""Nests of containers, numbers, strings and tensors, as a dict of tensors and a text that refers to them.

The text is JSON in which each object below the top has one key, naming the kind of value that it stands for.
"""

import json
import struct

from ..core.arguments import scalar_of
from ..core.tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _encoded(value: "Any", where: str, tensors: "dict[str, Tensor]") -> "Any":
    """`value` in a form that JSON keeps exactly. Its tensors are added to `tensors`."""
    if isinstance(value, Tensor):
        while where in tensors:  # the keys 1 and "1", or keys with dots, can spell the same name
            where += "_"
        tensors[where] = value.detach()
        return {"tensor": where}
    if isinstance(value, dict):
        pairs = [[_encoded(key, where, tensors), _encoded(value[key], f"{where}.{key}", tensors)] for key in value]
        return {"dict": pairs}
    if isinstance(value, (list, tuple)):
        items = [_encoded(item, f"{where}.{index}", tensors) for index, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    if value is None or isinstance(value, str):
        return value
    number = scalar_of(value)
    if number is None or isinstance(number, complex):
        raise TypeError(
            f"save_checkpoint: {where} is a {type(value).__name__}, not a tensor, number, string or container"
        )
    # Not every runtime reads back the float that it printed.
    return {"float": struct.unpack("<Q", struct.pack("<d", number))[0]} if isinstance(number, float) else number


def _decoded(value: "Any", tensors: "dict[str, Tensor]") -> "Any":
    if isinstance(value, list):
        return [_decoded(item, tensors) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "tensor":
        return tensors[content]
    if kind == "float":
        return struct.unpack("<d", int.to_bytes(content, 8, "little"))[0]
    return {"dict": dict, "tuple": tuple}[kind](_decoded(content, tensors))


def encode(parts: "dict[str, Any]", tensors: "dict[str, Tensor]") -> str:
    """The text for some named nests. Their tensors are added to `tensors`, named by where they were."""
    return json.dumps({name: _encoded(part, name, tensors) for name, part in parts.items()})


def decode(text: str, tensors: "dict[str, Tensor]") -> "dict[str, Any]":
    try:
        return {name: _decoded(part, tensors) for name, part in json.loads(text).items()}
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RuntimeError) as error:
        fault = repr(error)
    raise ValueError(f"load_checkpoint: the file's state is damaged: {fault}")
