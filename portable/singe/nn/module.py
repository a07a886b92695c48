"""The base class of layers and models.

Parameters, buffers and children are ordinary instance attributes, so reading one costs nothing extra.
Assignment notes their names in lists, which keep their order on runtimes whose dicts do not.
"""

from ..core import dtypes
from ..core.arguments import dtype_of
from ..core.backend import device_of
from ..core.compat import load
from ..core.storage import changes
from ..core.tensor import Tensor
from .deferred import converted
from .parameter import Parameter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from typing import Any, Protocol, TypeVar

    from ..core.backend import Device
    from ..core.dtypes import DType
    from .state import IncompatibleKeys

    M = TypeVar("M", bound="Module")
    Output = TypeVar("Output", covariant=True)

    class Forwarding(Protocol[Output]):
        """Lets a type checker see that calling a module gives what its `forward` does."""

        _forward_hooks: "list[Hook]"

        def forward(self, *args: Any, **kwargs: Any) -> Output: ...
        def _call_with_hooks(self, args: Any, kwargs: Any) -> Any: ...


PARAMETER, BUFFER, CHILD = "parameter", "buffer", "module"


def _set(module: "Module", name: str, value: "Any") -> None:
    object.__setattr__(module, name, value)
    changes[0] += 1


class Hook:
    """A function that runs around a module's `forward`, until `remove` or the end of a `with` block."""

    def __init__(self, hooks: "list[Hook]", function: "Callable[..., Any]", before: bool, with_kwargs: bool) -> None:
        self.hooks = hooks
        self.function = function
        self.before = before
        self.with_kwargs = with_kwargs

    def remove(self) -> None:
        """Stop running the function."""
        if self in self.hooks:
            self.hooks.remove(self)
            changes[0] += 1

    def __enter__(self) -> "Hook":
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class Module:
    """A function with parameters. Subclasses assign their parts in `__init__` and define `forward`."""

    _shown = ""  # the attributes that `repr` shows, separated by spaces
    _optional_state: "tuple[str, ...]" = ()  # entries that a state dict may lack

    _member_roles: "dict[str, str]"

    def __init__(self) -> None:
        _set(self, "_member_roles", {})
        self._member_names: "dict[str, list[str]]" = {PARAMETER: [], BUFFER: [], CHILD: []}
        self._transient: "set[str]" = set()  # the buffers that are left out of the state dict
        self._forward_hooks: "list[Hook]" = []
        self.training = True

    def forward(self, *args: "Any", **kwargs: "Any") -> "Any":
        """Compute the output. Subclasses define this, and callers call the module itself."""
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    def __call__(self: "Forwarding[Output]", *args: "Any", **kwargs: "Any") -> "Output":
        if self._forward_hooks:
            return self._call_with_hooks(args, kwargs)  # type: ignore[no-any-return]
        return self.forward(*args, **kwargs)

    # Registration

    def __setattr__(self, name: str, value: "Any") -> None:
        role = PARAMETER if isinstance(value, Parameter) else CHILD if isinstance(value, Module) else None
        roles = getattr(self, "_member_roles", None)
        if roles is not None:
            role = role or roles.get(name)
        elif role:
            raise AttributeError(f"{type(self).__name__}: call super().__init__() before assigning {name!r}")
        if role:
            self._assign(role, name, value)
        else:
            _set(self, name, value)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        changes[0] += 1
        self._forget(name)

    def _assign(self, role: str, name: str, value: "Any") -> None:
        kind = Parameter if role == PARAMETER else Tensor if role == BUFFER else Module
        if value is not None and not isinstance(value, kind):
            raise TypeError(
                f"{type(self).__name__}: {role} {name!r} must be a {kind.__name__} or None, not {type(value).__name__}"
            )
        _set(self, name, value)
        if self._member_roles.get(name) != role:
            self._forget(name)
            self._member_roles[name] = role
            self._member_names[role].append(name)

    def _forget(self, name: str) -> None:
        if name in self._member_roles:
            self._member_names[self._member_roles.pop(name)].remove(name)
            self._transient.discard(name)

    def _register(self, role: str, name: str, value: "Any") -> None:
        if not isinstance(name, str):
            raise TypeError(f"{type(self).__name__}: the name of a {role} must be a string, not {name!r}")
        if not name or "." in name:
            raise KeyError(f"{type(self).__name__}: the name of a {role} cannot be empty or have dots: {name!r}")
        if hasattr(self, name) and self._member_roles.get(name) != role:
            raise KeyError(f"{type(self).__name__}: attribute {name!r} already exists")
        self._assign(role, name, value)

    def register_parameter(self, name: str, param: "Parameter | None") -> None:
        """Add a parameter, or keep its name with None."""
        self._register(PARAMETER, name, param)

    def register_buffer(self, name: str, tensor: "Tensor | None", persistent: bool = True) -> None:
        """Keep a tensor that is cast and moved with the module but not trained, and saved only if `persistent`."""
        self._register(BUFFER, name, tensor)
        (self._transient.discard if persistent else self._transient.add)(name)

    def add_module(self, name: str, module: "Module | None") -> None:
        """Add a child, or keep its name with None."""
        self._register(CHILD, name, module)

    register_module = add_module

    # Traversal

    def _members(self, role: str) -> "list[tuple[str, Any]]":
        return [(name, getattr(self, name)) for name in self._member_names[role] if getattr(self, name) is not None]

    def _walk(self, path: str, seen: "set[int] | None") -> "Iterator[tuple[str, Module]]":
        if seen is not None:
            if id(self) in seen:
                return
            seen.add(id(self))
        yield path, self
        for name, child in self._members(CHILD):
            yield from child._walk(_joined(path, name), seen)

    def _tensors(self, role: str, prefix: str, recurse: bool, distinct: bool) -> "Iterator[tuple[str, Any]]":
        owners = self.named_modules(prefix, distinct) if recurse else [(prefix, self)]
        found = ((_joined(path, name), x) for path, owner in owners for name, x in owner._members(role))
        return _distinct(found) if distinct else found

    def named_modules(self, prefix: str = "", remove_duplicate: bool = True) -> "Iterator[tuple[str, Module]]":
        """This module and all below it, parents first, with their dotted paths."""
        return self._walk(prefix, set() if remove_duplicate else None)

    def named_children(self) -> "Iterator[tuple[str, Module]]":
        """Each direct child once, with its name."""
        return _distinct(iter(self._members(CHILD)))

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> "Iterator[tuple[str, Parameter]]":
        """The parameters, with their dotted names."""
        return self._tensors(PARAMETER, prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> "Iterator[tuple[str, Tensor]]":
        """The buffers, with their dotted names."""
        return self._tensors(BUFFER, prefix, recurse, remove_duplicate)

    def modules(self) -> "Iterator[Module]":
        """This module and all below it, parents first."""
        return (module for _, module in self.named_modules())

    def children(self) -> "Iterator[Module]":
        """Each direct child once."""
        return (child for _, child in self.named_children())

    def parameters(self, recurse: bool = True) -> "Iterator[Parameter]":
        """Each parameter once, however many modules share it."""
        return (x for _, x in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> "Iterator[Tensor]":
        """Each buffer once."""
        return (x for _, x in self.named_buffers(recurse=recurse))

    def _member_at(self, role: str, target: str) -> "Any":
        found, names = self, target.split(".")
        for depth, name in enumerate(names):
            wanted = role if depth == len(names) - 1 else CHILD
            if found._member_roles.get(name) != wanted or getattr(found, name) is None:
                raise AttributeError(f"{type(found).__name__} has no {wanted} {name!r}, looking for {target!r}")
            found = getattr(found, name)
        return found

    def get_submodule(self, target: str) -> "Module":
        """The module at a dotted path."""
        return self._member_at(CHILD, target) if target else self

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path."""
        return self._member_at(PARAMETER, target)  # type: ignore[no-any-return]

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path."""
        return self._member_at(BUFFER, target)  # type: ignore[no-any-return]

    def apply(self: "M", fn: "Callable[[Module], Any]") -> "M":
        """Call `fn` on every module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # State

    def _state_slots(self, prefix: str) -> "Iterator[tuple[str, Module, str]]":
        """The key, owner and attribute name of each entry of the state dict."""
        for path, owner in self.named_modules(remove_duplicate=False):
            for name, _ in owner._members(PARAMETER) + owner._members(BUFFER):
                if name not in owner._transient:
                    yield prefix + _joined(path, name), owner, name

    def state_dict(self, *, prefix: str = "", keep_vars: bool = False) -> "dict[str, Tensor]":
        """The parameters and persistent buffers by dotted name. They share memory with the module."""
        state = {key: getattr(owner, name) for key, owner, name in self._state_slots(prefix)}
        return state if keep_vars else {key: x.detach() for key, x in state.items()}

    def load_state_dict(
        self, state_dict: "Mapping[str, Any]", strict: bool = True, assign: bool = False
    ) -> "IncompatibleKeys":
        """Copy a state in, or raise a RuntimeError that lists everything wrong with it and change nothing.

        With `assign`, the module takes the tensors' own memory, dtypes and devices instead. It still copies
        memory that is read-only or that another library can write to.
        """
        return load("nn.state").load_state(self, state_dict, strict, assign)  # type: ignore[no-any-return]

    # Training

    def train(self: "M", mode: bool = True) -> "M":
        """Set `training` here and in every module below. Dropout and batch norm go by it."""
        if type(mode) is not bool:
            raise ValueError(f"train: mode must be True or False, not {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self: "M") -> "M":
        """`train(False)`."""
        return self.train(False)

    def requires_grad_(self: "M", requires_grad: bool = True) -> "M":
        """Freeze or thaw every parameter."""
        for x in self.parameters():
            x.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop every parameter's gradient, or make it zeros."""
        for x in self.parameters():
            grad = x.grad
            if grad is not None:
                x.grad = None if set_to_none else load("ops.creation").zeros_like(grad)

    # Hooks

    def _add_hook(self, function: "Callable[..., Any]", before: bool, prepend: bool, with_kwargs: bool) -> Hook:
        hook = Hook(self._forward_hooks, function, before, with_kwargs)
        self._forward_hooks.insert(0 if prepend else len(self._forward_hooks), hook)
        changes[0] += 1
        return hook

    def register_forward_pre_hook(
        self, hook: "Callable[..., Any]", *, prepend: bool = False, with_kwargs: bool = False
    ) -> Hook:
        """Run `hook(module, args)` before `forward`. What it returns, unless None, replaces the arguments."""
        return self._add_hook(hook, True, prepend, with_kwargs)

    def register_forward_hook(
        self, hook: "Callable[..., Any]", *, prepend: bool = False, with_kwargs: bool = False
    ) -> Hook:
        """Run `hook(module, args, output)` after `forward`. What it returns, unless None, replaces the output."""
        return self._add_hook(hook, False, prepend, with_kwargs)

    def _call_with_hooks(self, args: "tuple[Any, ...]", kwargs: "dict[str, Any]") -> "Any":
        for hook in [hook for hook in self._forward_hooks if hook.before]:
            result = hook.function(self, args, kwargs) if hook.with_kwargs else hook.function(self, args)
            if result is not None and hook.with_kwargs:
                args, kwargs = result
            elif result is not None:
                args = result if isinstance(result, tuple) else (result,)
        output = self.forward(*args, **kwargs)
        for hook in [hook for hook in self._forward_hooks if not hook.before]:
            given = (args, kwargs, output) if hook.with_kwargs else (args, output)
            result = hook.function(self, *given)
            output = output if result is None else result
        return output

    # Printing

    def extra_repr(self) -> str:
        """The settings that `repr` shows. A tensor that is a setting, such as a bias, shows as present or not."""
        settings = [(name, getattr(self, name)) for name in self._shown.split()]
        return ", ".join(
            [name + "=" + repr(x is not None if name in self._member_roles else x) for name, x in settings]
        )

    def __repr__(self) -> str:
        settings = self.extra_repr()
        lines = [f"({name}): " + repr(getattr(self, name)) for name in self._member_names[CHILD]]
        if not lines:
            return f"{type(self).__name__}({settings})"
        body = "\n".join(([settings] if settings else []) + lines).replace("\n", "\n  ")
        return type(self).__name__ + "(\n  " + body + "\n)"

    # Casting

    def to(self: "M", *targets: "Any", dtype: "DType | None" = None, device: "Device | str | None" = None) -> "M":
        """Cast the floating-point tensors and move all of them. Parameters keep their identity."""
        for target in targets:
            if isinstance(target, Tensor):
                dtype, device = target.dtype, target.device
            elif isinstance(target, (dtypes.DType, type)):
                dtype = dtype_of("to", target)
            else:
                device = target
        if dtype is not None and not dtype_of("to", dtype).is_floating_point:
            raise TypeError(f"to: a module can only be cast to a real floating-point dtype, not {dtype}")

        def convert(x: Tensor) -> Tensor:
            wanted = dtype_of("to", dtype, x.dtype) if x.dtype.is_floating_point else x.dtype
            return converted(x, wanted, device_of("to", device, x.device))

        buffers = {id(x): (x, convert(x)) for x in self.buffers()}  # by identity, so that shared ones stay shared
        for parameter in self.parameters():
            parameter.data = convert(parameter)
        for module in self.modules():
            for name, x in module._members(BUFFER):
                setattr(module, name, buffers[id(x)][1])
        return self

    def cpu(self: "M") -> "M":
        """Move to the CPU."""
        return self.to("cpu")

    def cuda(self: "M") -> "M":
        """Move to the CUDA device."""
        return self.to("cuda")

    def half(self: "M") -> "M":
        """Cast to float16."""
        return self.to(dtypes.float16)

    def bfloat16(self: "M") -> "M":
        """Cast to bfloat16."""
        return self.to(dtypes.bfloat16)

    def float(self: "M") -> "M":
        """Cast to float32."""
        return self.to(dtypes.float32)

    def double(self: "M") -> "M":
        """Cast to float64."""
        return self.to(dtypes.float64)


def _joined(path: str, name: str) -> str:
    return path + "." + name if path else name


def _distinct(pairs: "Iterator[tuple[str, Any]]") -> "Iterator[tuple[str, Any]]":
    seen = set()
    for name, value in pairs:
        if id(value) not in seen:
            seen.add(id(value))
            yield name, value
