"""What every optimizer has: groups of parameters with their settings, and a state for each parameter."""

from ..core.dtypes import widened
from ..core.tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Mapping
    from typing import Any

    Group = dict[str, Any]
    State = dict[str, Any]


class States:
    """Each parameter's state, which starts as an empty dict. Tensors cannot key a dict on every runtime."""

    def __init__(self, pairs: "Iterable[tuple[Tensor, State]]" = ()) -> None:
        self._pairs = {id(pair[0]): pair for pair in pairs}

    def __getitem__(self, parameter: Tensor) -> "State":
        return (self._pairs.get(id(parameter)) or self._pairs.setdefault(id(parameter), (parameter, {})))[1]

    def __setitem__(self, parameter: Tensor, state: "State") -> None:
        self._pairs[id(parameter)] = parameter, state

    def __delitem__(self, parameter: Tensor) -> None:
        del self._pairs[id(parameter)]

    def __contains__(self, parameter: Tensor) -> bool:
        return id(parameter) in self._pairs

    def __len__(self) -> int:
        return len(self._pairs)

    def __iter__(self) -> "Iterator[Tensor]":
        return iter([parameter for parameter, _ in self.items()])

    def __reduce__(self) -> "tuple[Any, ...]":
        return States, (self.items(),)  # copies of the parameters have other ids

    def get(self, parameter: Tensor, default: "State | None" = None) -> "State | None":
        return self._pairs.get(id(parameter), (parameter, default))[1]

    def items(self) -> "list[tuple[Tensor, State]]":
        return list(self._pairs.values())

    def values(self) -> "list[State]":
        return [state for _, state in self.items()]

    def clear(self) -> None:
        self._pairs.clear()


class Optimizer:
    """The base of all optimizers. A subclass passes its default settings here, and defines `step`."""

    def __init__(self, params: "Iterable[Any]", defaults: "Group") -> None:
        self.defaults = defaults
        self.state = States()
        self.param_groups: "list[Group]" = []
        if isinstance(params, Tensor):
            raise TypeError(f"{self._name}: expected an iterable of tensors or of dicts, not one tensor")
        groups = self._listed(params)
        if not groups:
            raise ValueError(f"{self._name}: there are no parameters to optimize")
        for group in groups if isinstance(groups[0], dict) else [{"params": groups}]:
            self.add_param_group(group)

    @property
    def _name(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        lines = [self._name + " ("]
        for index, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {index}")
            lines.extend([f"    {key}: {group[key]}" for key in sorted(group) if key != "params"])
        return "\n".join(lines + [")"])

    def _listed(self, params: "Any") -> "list[Any]":
        if isinstance(params, (set, frozenset)):
            raise TypeError(f"{self._name}: a set has no order that a saved state could rely on; use a list")
        return [params] if isinstance(params, Tensor) else list(params)

    def _parameters(self) -> "list[Tensor]":
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def _check_group(self, group: "Group") -> None:
        """Raise if the settings are not valid."""

    def _check_state(self, group: "Group", parameter: Tensor, state: "State") -> None:
        """Raise if a loaded state does not suit its parameter. May also bring it to the form that `step` wants."""

    def add_param_group(self, param_group: "Group") -> None:
        """Take on more parameters. Settings that the group leaves out get the optimizer's defaults."""
        if not isinstance(param_group, dict) or "params" not in param_group:
            raise TypeError(f"{self._name}: a parameter group must be a dict with 'params', not {param_group!r}")
        group = dict(self.defaults)
        group.update(param_group)
        group["params"] = self._listed(group["params"])
        if group["params"] and all(isinstance(each, tuple) for each in group["params"]):
            group["param_names"] = [name for name, _ in group["params"]]
            group["params"] = [parameter for _, parameter in group["params"]]
        seen = {id(parameter) for parameter in self._parameters()}
        for parameter in group["params"]:
            if not isinstance(parameter, Tensor):
                raise TypeError(f"{self._name}: a parameter must be a tensor, not {type(parameter).__name__}")
            if not parameter.is_leaf:
                raise ValueError(f"{self._name}: a parameter of shape {parameter.shape} is not a leaf")
            if id(parameter) in seen:
                raise ValueError(f"{self._name}: a parameter of shape {parameter.shape} is listed more than once")
            seen.add(id(parameter))
        self._check_group(group)
        self.param_groups.append(group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop every parameter's gradient, or fill it with zeros."""
        for group in self.param_groups:
            for parameter in group["params"]:
                if set_to_none:
                    parameter.grad = None
                elif parameter.grad is not None:
                    parameter.grad = parameter.grad.detach().zero_()

    def step(self, closure: "Callable[[], Any] | None" = None) -> "Any":
        """Update the parameters that have a gradient. A `closure` is called first, and its result returned."""
        raise NotImplementedError(f"{self._name}: step is not defined")

    def state_dict(self) -> "dict[str, Any]":
        """The settings and the states, with numbers in place of the parameters. The tensors are not copied."""
        groups, first = [dict(group) for group in self.param_groups], 0
        for group in groups:
            group["params"] = list(range(first, first + len(group["params"])))
            first += len(group["params"])
        states = {index: dict(self.state[p]) for index, p in enumerate(self._parameters()) if self.state.get(p)}
        return {"state": states, "param_groups": groups}

    def load_state_dict(self, state_dict: "Mapping[str, Any]") -> None:
        """Take a copy of what `state_dict` returned. If it does not fit, nothing changes."""
        if not (hasattr(state_dict, "keys") and "state" in state_dict and "param_groups" in state_dict):
            raise ValueError("load_state_dict: an optimizer's state must be a dict with 'state' and 'param_groups'")
        saved, unclaimed = state_dict["param_groups"], dict(state_dict["state"])
        own_sizes, sizes = [[len(group.get("params", ())) for group in each] for each in (self.param_groups, saved)]
        if sizes != own_sizes:
            raise ValueError(f"load_state_dict: the saved groups have {sizes} parameters, but these have {own_sizes}")
        groups = [self._loaded_group(own, theirs) for own, theirs in zip(self.param_groups, saved)]
        states = States()
        for group, theirs in zip(groups, saved):
            for parameter, index in zip(group["params"], theirs["params"]):
                if index in unclaimed:
                    states[parameter] = _copied(unclaimed.pop(index), parameter)
                    self._check_state(group, parameter, states[parameter])
        if unclaimed:
            raise ValueError(f"load_state_dict: the states {list(unclaimed)} belong to no parameter")
        self.state = states
        for own, group in zip(self.param_groups, groups):
            own.clear()
            own.update(group)

    def _loaded_group(self, own: "Group", saved: "Group") -> "Group":
        # PyTorch has added switches over time, so older states lack some.
        group = {key: value for key, value in self.defaults.items() if value is None or isinstance(value, bool)}
        if "param_names" in own:
            group["param_names"] = own["param_names"]
        group.update(saved)
        missing = sorted([key for key in self.defaults if key not in group])
        if missing:
            raise ValueError(f"load_state_dict: this is not the state of {self._name}: it lacks {missing}")
        group["params"] = own["params"]
        self._check_group(group)
        return group


def _copied(value: "Any", parameter: Tensor) -> "Any":
    """A copy of saved state, on the parameter's device and in the dtype that its steps are computed in."""
    if isinstance(value, dict):
        return {key: _copied(each, parameter) for key, each in value.items()}
    if isinstance(value, list):
        return [_copied(each, parameter) for each in value]
    if not isinstance(value, Tensor):
        return value
    dtype = widened(parameter.dtype) if value.dtype.is_floating_point else value.dtype
    return value.detach().astype(dtype, device=parameter.device)
