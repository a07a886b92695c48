"""Optimizers whose step is one elementwise op for each parameter, which a backend can run as one kernel."""

from array import array

from ..autograd.switch import enable_grad
from ..autograd.tape import detached
from ..core.arguments import real_number
from ..core.backend import CPU
from ..core.dtypes import float32, widened
from ..core.layout import dense
from ..core.mutation import update
from ..core.storage import ReadOnlyStorage, interceptors
from ..core.tensor import Tensor, wrap
from ..ops.maps import constant
from .optimizer import Optimizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.backend import Device
    from ..core.dispatch import Op, Tensors
    from ..core.dtypes import DType
    from .optimizer import Group, State


def descent_gradient(p: Tensor, g: Tensor, weight_decay: Tensor, maximize: bool, decays: bool) -> Tensor:
    """The gradient of what is minimized, with any L2 penalty."""
    g = -g if maximize else g
    return g + weight_decay * p if decays else g


class FusedOptimizer(Optimizer):
    """A subclass describes its op, whose inputs are the parameter, the buffers, the gradient and the numbers.

    The numbers are tensors, so that a new learning rate needs no new plan. Buffers of half-precision
    parameters are float32, where small squared gradients do not vanish.
    """

    _op: "Op"
    _nonnegative: "tuple[str, ...]"  # the settings that are numbers
    _counts_steps = True

    def _buffers(self, group: "Group") -> "tuple[str, ...]":
        """The keys of the buffers in a parameter's state."""
        raise NotImplementedError

    def _flags(self, group: "Group") -> "tuple[bool, ...]":
        raise NotImplementedError

    def _numbers(self, group: "Group", step: int) -> "tuple[float, ...]":
        """`step` counts from 1. An optimizer that keeps no count sees 1 for new buffers, and then 2."""
        raise NotImplementedError

    def _check_group(self, group: "Group") -> None:
        for key in self._nonnegative:
            if not real_number(self._name, key, group[key]) >= 0:
                raise ValueError(f"{self._name}: {key} must be zero or more, not {group[key]}")
        if group["differentiable"]:
            raise NotImplementedError(f"{self._name}: steps cannot be differentiated")

    def _check_state(self, group: "Group", parameter: Tensor, state: "State") -> None:
        if not isinstance(state, dict):
            raise ValueError(f"load_state_dict: a parameter's state must be a dict, not {type(state).__name__}")
        for key in [key for key in state if state[key] is None]:
            del state[key]
        missing = [key for key in self._buffers(group) + ("step",) * self._counts_steps if key not in state]
        if state and missing:
            raise ValueError(f"load_state_dict: the state of a parameter of shape {parameter.shape} lacks {missing}")
        for key, value in state.items():
            if key in self._buffers(group) and not _fits(value, parameter):
                found = f"{value.dtype} of shape {value.shape}" if isinstance(value, Tensor) else repr(value)
                raise ValueError(f"load_state_dict: {key} is {found}, but its parameter has shape {parameter.shape}")
        if "step" in state:
            step = real_number("load_state_dict", "step", state["step"])
            if not step >= 0 or step % 1 != 0:
                raise ValueError(f"load_state_dict: step must be a count, not {step}")
            state["step"] = int(step)

    def _add_buffers(self, group: "Group", parameter: Tensor, state: "State") -> None:
        for key in self._buffers(group):
            if key not in state:
                buffer = parameter.detach().astype(widened(parameter.dtype))  # laid out as the parameter is
                state[key] = buffer.fill_(group.get("initial_accumulator_value", 0))

    def step(self, closure: "Callable[[], Any] | None" = None) -> "Any":
        """Update the parameters that have a gradient. A `closure` is called first, and its result returned."""
        loss = None if closure is None else enable_grad()(closure)()
        for group in self.param_groups:
            self._step_group(group)
        return loss

    def _step_group(self, group: "Group") -> None:
        op, states, keys, counts_steps = self._op, self.state, self._buffers(group), self._counts_steps
        attrs = (1 + len(keys),) + self._flags(group)
        numbers: "Tensors" = ()
        made_for = None  # the parameters of a group nearly always share their numbers
        for parameter in group["params"]:
            grad = parameter.grad
            if grad is None:
                continue
            state = states[parameter]
            try:
                inputs, step = [state[key] for key in keys], 2
            except KeyError:
                self._add_buffers(group, parameter, state)
                inputs, step = [state[key] for key in keys], 1
            if counts_steps:
                step = state.get("step", 0) + 1
            layout = parameter.layout
            if inputs and inputs[0].layout.device is not layout.device:  # the model has moved since the last step
                inputs = [buffer.to_device(layout.device) for buffer in inputs]
                state.update(zip(keys, inputs))
            if made_for != (step, layout.dtype, layout.device):
                made_for = (step, layout.dtype, layout.device)
                numbers = _as_tensors(self._numbers(group, step), widened(layout.dtype), layout.device)
            update(op, tuple([detached(parameter)] + inputs + [grad]) + numbers, attrs)
            if counts_steps:
                state["step"] = step


def _fits(buffer: "Any", parameter: Tensor) -> bool:
    return isinstance(buffer, Tensor) and buffer.shape == parameter.shape and buffer.dtype.is_floating_point


def _as_tensors(numbers: "tuple[Any, ...]", dtype: "DType", device: "Device") -> "Tensors":
    """Tensors with no axes, in one block. They change at each step, so they would only crowd out shared constants."""
    floats = [x if x.__class__ is float else real_number("step", "a setting", x) for x in numbers]
    if interceptors and any(type(x) is not float for x in floats):  # symbolic, in a step that is being compiled
        return tuple([constant("step", x, dtype, device) for x in floats])
    storage = ReadOnlyStorage(bytearray(array("f" if dtype is float32 else "d", floats)))
    layout = dense((), dtype, CPU)
    tensors = [wrap(storage, layout, index * dtype.itemsize) for index in range(len(floats))]
    return tuple(tensors if device is CPU else [x.to_device(device) for x in tensors])
