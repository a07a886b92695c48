"""A whole training run in one safetensors file.

The model's tensors are stored as "model.<key>". The metadata describes all other state, as `formats.nests` does.
"""

from ..core.compat import load
from ..core.tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_VERSION_KEY, _VERSION = "singe.checkpoint", "1"
_STATE_KEY = "singe.state"
_MODEL = "model."


def save_checkpoint(
    path: "Any", *, model: "Any" = None, optimizer: "Any" = None, scheduler: "Any" = None, extra: "Any" = None
) -> None:
    """Save what is given, and the default random generator's state. A failed save leaves the old file whole.

    `extra` is any nest of dicts, lists and tuples of tensors, numbers, strings and None.
    """
    weights = {} if model is None else model.state_dict()
    tensors = {_MODEL + key: weights[key] for key in weights}
    parts = {"random": load("random").get_rng_state(), "extra": extra}
    for name, owner in (("optimizer", optimizer), ("scheduler", scheduler)):
        if owner is not None:
            parts[name] = owner.state_dict()
    if model is not None:
        parts["model"] = None  # says that there is one, even if it has no tensors
    state = load("formats.nests").encode(parts, tensors)
    load("formats").save(tensors, path, {_VERSION_KEY: _VERSION, _STATE_KEY: state})


def _read(path: "Any") -> "dict[str, Any]":
    tensors, metadata = load("formats.choice").load_contents("load_checkpoint", path)
    version = metadata.get(_VERSION_KEY)
    if version is None:
        raise ValueError("load_checkpoint: the file is not a checkpoint; read plain weights with singe.load")
    if version != _VERSION:
        raise ValueError(f"load_checkpoint: the file has format {version!r}, but this singe reads {_VERSION!r}")
    parts: "dict[str, Any]" = load("formats.nests").decode(metadata.get(_STATE_KEY, ""), tensors)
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
