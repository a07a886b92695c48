"""Loading a state dict into a module: all of it, or nothing."""

from ..core.compat import load
from ..core.tensor import Tensor
from ..exchange.raw import is_quantized
from .deferred import overwrite_now
from .parameter import Parameter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

    from .module import Module


class IncompatibleKeys:
    """What `load_state_dict` left out. It unpacks as `missing_keys, unexpected_keys`."""

    def __init__(self, missing_keys: "list[str]", unexpected_keys: "list[str]") -> None:
        self.missing_keys = missing_keys
        self.unexpected_keys = unexpected_keys

    def __iter__(self) -> "Iterator[list[str]]":
        return iter((self.missing_keys, self.unexpected_keys))

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


def load_state(root: "Module", state: "Mapping[str, Any]", strict: bool, assign: bool) -> IncompatibleKeys:
    if not hasattr(state, "keys"):
        raise TypeError(f"load_state_dict: expected a dict of tensors, not {type(state).__name__}")
    missing, faults, loads, known = [], [], [], set()
    for key, owner, name in root._state_slots(""):
        known.add(key)
        if key in state:
            source = _as_tensor(state[key])
            target = getattr(owner, name)
            fault = _misfit(target, source, assign or _both_quantized(target, source))
            if fault:
                faults.append(f"{key}: {fault}")
            loads.append((owner, name, source))
        elif name not in owner._optional_state:
            missing.append(key)
    unexpected = [key for key in state if key not in known]
    if strict:
        for kind, keys in (("unexpected", unexpected), ("missing", missing)):
            if keys:
                faults.insert(0, kind + " keys: " + ", ".join(map(str, keys)))
    if faults:
        raise RuntimeError("\n  ".join([f"load_state_dict: the state does not fit {type(root).__name__}"] + faults))

    # A source may be one of the module's own tensors, which must be read before it is overwritten.
    written = set() if assign else {id(getattr(owner, name).storage) for owner, name, _ in loads}
    sources = [x.clone() if id(x.storage) in written and not is_quantized(x) else x for _, _, x in loads]
    for (owner, name, _), source in zip(loads, sources):
        target = getattr(owner, name)
        if assign or _both_quantized(target, source):
            _adopt(owner, name, source if assign else source.to_device(target.device))
        else:
            overwrite_now(target, source)
    return IncompatibleKeys(missing, unexpected)


def _as_tensor(value: "Any") -> "Any":
    """Other libraries' arrays are welcome. Anything else comes back as it is, to be reported."""
    if not isinstance(value, Tensor) and hasattr(value, "shape"):
        value = load("ops.creation").asarray(value)
    return value.detach() if isinstance(value, Tensor) else value


def _both_quantized(target: Tensor, source: "Any") -> bool:
    """Quantized tensors never change, so taking one over is as good as copying it."""
    return isinstance(source, Tensor) and is_quantized(target) and is_quantized(source)


def _misfit(target: Tensor, source: "Any", assign: bool) -> "str | None":
    if not isinstance(source, Tensor):
        return f"expected a tensor, not {type(source).__name__}"
    if source.shape != target.shape:
        return f"expected shape {target.shape}, not {source.shape}"
    if source.dtype.is_complex and not target.dtype.is_complex:
        return f"expected real numbers, not {source.dtype}"
    if assign:
        if target.requires_grad and not source.dtype.is_floating_point:
            return f"a parameter that requires gradients cannot become {source.dtype}"
    elif not target.storage.writable or target.layout.overlaps or target.detach().layout.mode:
        return "the module's tensor cannot be written to; replace it with assign=True"
    return None


def _adopt(owner: "Module", name: str, source: Tensor) -> None:
    if source.storage.shared or not source.storage.writable or source.layout.overlaps:
        source = source.clone()
    target = getattr(owner, name)
    if not isinstance(target, Parameter):
        setattr(owner, name, source)
        return
    if source.layout.mode:  # such as a quantized weight, which cannot be trained
        target.requires_grad_(False)
    target.data = source
