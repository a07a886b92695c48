"""A whole training run in one safetensors file.

The model's tensors are stored as "model.<key>". All other state is a tree in the metadata, as JSON in which
each object has one key, naming the kind of value that it stands for.
"""

import struct

from ..core.arguments import scalar_of
from ..core.compat import load
from ..core.tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_VERSION_KEY, _VERSION = "singe.checkpoint", "1"
_STATE_KEY = "singe.state"
_MODEL = "model."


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


def save_checkpoint(
    path: "Any", *, model: "Any" = None, optimizer: "Any" = None, scheduler: "Any" = None, extra: "Any" = None
) -> None:
    """Save what is given, and the default random generator's state. A failed save leaves the old file whole.

    `extra` is any nest of dicts, lists and tuples of tensors, numbers, strings and None.
    """
    import json

    weights = {} if model is None else model.state_dict()
    tensors = {_MODEL + key: weights[key] for key in weights}
    parts = {"random": load("random").get_rng_state(), "extra": extra}
    for name, owner in (("optimizer", optimizer), ("scheduler", scheduler)):
        if owner is not None:
            parts[name] = owner.state_dict()
    tree = {name: _encoded(part, name, tensors) for name, part in parts.items()}
    if model is not None:
        tree["model"] = None  # says that there is one, even if it has no tensors
    load("formats").save(tensors, path, {_VERSION_KEY: _VERSION, _STATE_KEY: json.dumps(tree)})


def _read(path: "Any") -> "dict[str, Any]":
    import json

    formats = load("formats")
    source = path.read() if hasattr(path, "read") else path  # it is read twice
    metadata = formats.load_metadata(source)
    version = metadata.get(_VERSION_KEY)
    if version is None:
        raise ValueError("load_checkpoint: the file is not a checkpoint; read plain weights with singe.load")
    if version != _VERSION:
        raise ValueError(f"load_checkpoint: the file has format {version!r}, but this singe reads {_VERSION!r}")
    tensors = formats.load(source)
    try:
        parts = {name: _decoded(part, tensors) for name, part in json.loads(metadata[_STATE_KEY]).items()}
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RuntimeError) as error:
        raise ValueError(f"load_checkpoint: the file's state is damaged: {error!r}")
    if "model" in parts:
        parts["model"] = {key[len(_MODEL) :]: tensors[key] for key in tensors if key.startswith(_MODEL)}
    return parts


class _RandomState:
    """The default generator, with the methods of the other things that a checkpoint restores."""

    def state_dict(self) -> "Any":
        return load("random").get_rng_state()

    def load_state_dict(self, state: Tensor) -> None:
        load("random").set_rng_state(state)


def load_checkpoint(
    path: "Any", *, model: "Any" = None, optimizer: "Any" = None, scheduler: "Any" = None, random: bool = True
) -> "Any":
    """Restore what is given, and unless `random` is false the default generator. Returns the saved `extra`.

    If anything does not fit, nothing changes.
    """
    parts = _read(path)
    # The model comes last: its own load is all or nothing, so its weights need no copy to fall back on.
    owners = (
        ("random", _RandomState() if random else None),
        ("scheduler", scheduler),
        ("optimizer", optimizer),
        ("model", model),
    )
    wanted = [(name, owner) for name, owner in owners if owner is not None]
    missing = [name for name, _ in wanted if name not in parts]
    if missing:
        raise ValueError(f"load_checkpoint: the file has no state for {missing}")
    undo = []
    try:
        for name, owner in wanted:
            if owner is not model:
                undo.append((owner, owner.state_dict()))
            owner.load_state_dict(parts[name])
    except BaseException:
        for owner, state in undo:
            owner.load_state_dict(state)
        raise
    return parts.get("extra")
