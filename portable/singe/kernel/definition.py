"""Kernels as their callers see them: from the arguments of a call to an op."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import update_wrapper
from typing import TYPE_CHECKING, Any

from ..core.arguments import scalar_of
from ..core.cache import remember
from ..core.compat import load
from ..core.dispatch import OPS, Call, Op, apply, check_devices, planned, ruling_mode
from ..core.dtypes import DTYPES, DType, int32, int64
from ..core.layout import Layout
from ..core.mutation import check_write, overwrite, plan_overwrite
from ..core.rules import joint
from ..core.storage import changes, interceptors
from ..core.tensor import Tensor, plain
from ..ops.maps import constant
from .assumptions import Assumptions, assumed_by
from .launches import Binding, Launch, Machine, Operand, completed, distinct, launch_of, setting, substituted
from .values import real_beside

if TYPE_CHECKING:
    from ..core.dispatch import Layouts, Tensors

    Runner = Callable[[Tensors], Any]

_DTYPES = {dtype.name: dtype for dtype in DTYPES}


# Annotations. A Const number is fixed when the kernel is compiled, as all but tensors and numbers always are.
# An Output is a tensor that the kernel writes to. A call that leaves it out gets a new one as its result.
if TYPE_CHECKING:
    Const = Any
    Output = Any
else:
    Const, Output = type("Const", (), {}), type("Output", (), {})


@dataclass(frozen=True)
class Options:
    """docs/kernels.md describes them."""

    threads: Any = None
    grid: Any = None
    block: Any = None
    result: Any = None
    gradient: Callable[..., Any] | None = None
    derive: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    tune: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    source: Mapping[str, str] = field(default_factory=dict)
    checked: bool = True
    aligned: bool = False
    overlaps: bool = False
    static: bool = False
    index: DType | None = None
    interpret: bool = False


def _role(parameter: inspect.Parameter) -> str:
    """The last word of its annotation, which may be an object or text."""
    annotation = parameter.annotation
    return str(getattr(annotation, "__name__", annotation)).strip("'\"").rpartition(".")[2]


class Kernel:
    """A function that runs once for each thread of a launch."""

    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        if not inspect.isfunction(function):
            raise TypeError(f"kernel: expected a Python function, not {type(function).__name__}")
        update_wrapper(self, function)
        self.function, self.name, self.options = function, function.__name__, options
        self.signature = inspect.signature(function, follow_wrapped=False)
        self._roles = {name: _role(parameter) for name, parameter in self.signature.parameters.items()}
        self._positional = function.__code__.co_varnames[: function.__code__.co_argcount]
        self.outputs = [name for name, role in self._roles.items() if role == "Output"]
        self._consts = [name for name, role in self._roles.items() if role == "Const"]
        self._check_options()
        self.op = Op(f"kernel {self.name}", self._infer, family="kernel", gradient=options.gradient and self._gradient)
        del OPS[self.op.name]  # that table is of singe's own ops
        self._runners: dict[Any, tuple[Runner, Assumptions | None]] = {}
        self._bindings: dict[Any, Binding] = {}
        self._choices: dict[Any, tuple[dict[str, Any], bool]] = {}

    def _check_options(self) -> None:
        options = self.options
        if not self.outputs:
            raise TypeError(f"{self.name}: a kernel needs a parameter that is annotated as an Output")
        if options.threads is not None and options.grid is not None:
            raise TypeError(f"{self.name}: give either threads or grid, not both")
        if options.index not in (None, int32, int64):
            raise TypeError(f"{self.name}: index must be int32 or int64, not {options.index}")
        for name in (*options.derive, *options.tune):
            if self._roles.get(name) != "Const":
                raise TypeError(f"{self.name}: only a Const parameter can be derived or tuned, and {name!r} is none")

    def __repr__(self) -> str:
        return f"<kernel {self.name}>"

    @property
    def func(self) -> Callable[..., Any]:
        """As a partial's. It leads `compile` to the globals that the kernel reads."""
        return self.function

    def using(self, **options: Any) -> Kernel:
        """The same function with other options. Keep it: each has its own compiled forms."""
        sizes: dict[str, Any] = {"threads": None, "grid": None} if "threads" in options or "grid" in options else {}
        return Kernel(self.function, replace(self.options, **{**sizes, **options}))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        given = (*arguments, *keywords.values()) if keywords else arguments
        key: Any = ()
        for x in given:  # for so few, a comprehension's own call would cost more than the loop
            key += (x.layout if isinstance(x, Tensor) else float if type(x) is float else _pattern(x),)
        if keywords:
            key = (key, *keywords)
        if self._consts:
            named = dict(zip(self._positional, arguments), **keywords)
            key = (key, *[distinct(named[name]) for name in self._consts if name in named])
        try:
            run, assumed = self._runners[key]
        except KeyError:
            pass
        except TypeError:  # a list
            key = None
        else:
            if assumed is None or assumed.hold():
                return run(given)
        return self._first_call(key, arguments, keywords)

    def _first_call(self, key: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        values, operands = self._sorted(arguments, keywords)
        layouts = tuple([x.layout for x in operands])
        chosen, final = self._tuned(values, operands, layouts)
        run = self.runner({**values, **chosen}, layouts)
        sources = {value.number: name for name, value in values.items() if isinstance(value, Operand)}
        if key and final and len(sources) == len(operands) and len(arguments) <= len(self._positional):
            given, names = (*arguments, *keywords.values()), (*self._positional[: len(arguments)], *keywords)
            places = [names.index(name) if name in names else None for _, name in sorted(sources.items())]
            as_given = places == list(range(len(given))) and all(isinstance(x, Tensor) for x in given)
            assumed = self._binding({**values, **chosen}, len(layouts)).assumed
            remember(self._runners, key, (run if as_given else self._rearranging(run, places, operands), assumed))
        return run(operands)

    def _tuned(self, values: dict[str, Any], operands: Tensors, layouts: Layouts) -> tuple[dict[str, Any], bool]:
        """The tuned parameters that a call leaves open, and whether the choice is final."""
        names = [name for name in self.options.tune if name not in values]
        if not names:
            return {}, True
        key = (self._binding(values, len(layouts)), layouts)
        chosen, final = self._choices.get(key) or load("kernel.autotuning").choose(self, values, operands, names)
        return remember(self._choices, key, (chosen, final)) if final else (chosen, final)

    def _rearranging(self, run: Runner, places: list[int | None], operands: Tensors) -> Runner:
        """Takes the arguments of a like call, among which each operand has its place, unless it has a default."""
        name, device = self.name, operands[0].device
        recipe = [(i, places[i], x if places[i] is None else None, x.dtype) for i, x in enumerate(operands)]
        latest: list[Any] = [(None, None)] * len(recipe)  # each operand's last number, and that as a tensor

        def rearranged(given: Any) -> Any:
            tensors = []
            for operand, place, default, dtype in recipe:
                x: Any = default if place is None else given[place]
                if not isinstance(x, Tensor):
                    known = latest[operand]
                    if known[0] is not x or interceptors:
                        known = x, constant(name, x, dtype, device)
                        if not interceptors:  # a capture's numbers do not outlive it
                            latest[operand] = known
                    x = known[1]
                tensors.append(x)
            return run(tuple(tensors))

        return rearranged

    def plan(self, machine: Machine, *arguments: Any, **keywords: Any) -> Launch:
        """The launch of a call, in which layouts may stand for tensors. Backends build their kernels from this."""
        binding, layouts = self._bound(arguments, keywords)
        if binding.in_place:
            return launch_of(binding, layouts, machine)._replace(skip=0)
        return launch_of(binding, layouts + self._results(binding, layouts), machine)

    def source(self, *arguments: Any, target: str = "ir", **keywords: Any) -> str:
        """The code that a call with these arguments runs on a target: "ir", "c", "cuda", "hip" or "wgsl"."""
        if target == "ir":
            return str(self.plan(load("kernel.interpreter").MACHINE, *arguments, **keywords).program)
        try:
            targets = __import__("singe_native.compiler.targets", fromlist=["source"])
        except ImportError:
            raise RuntimeError(f"{self.name}: source for {target} needs the singe-native package") from None
        return targets.source(target, lambda machine: self.plan(machine, *arguments, **keywords).program)  # type: ignore[no-any-return]

    def _bound(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Binding, Layouts]:
        values, operands = self._sorted(arguments, keywords)
        layouts = tuple([x.layout if isinstance(x, Tensor) else x for x in operands])
        defaults = {name: choices[0] for name, choices in self.options.tune.items() if name not in values}
        return self._binding({**values, **defaults}, len(layouts)), layouts

    def _sorted(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[dict[str, Any], Tensors]:
        """The parameters' values with an `Operand` for each tensor and run-time number, and then those as tensors."""
        try:
            given = self.signature.bind_partial(*arguments, **keywords).arguments
        except TypeError as error:
            raise TypeError(f"{self.name}: {error}") from None
        operands: list[Any] = []
        numbers = {}

        def noted(value: Any) -> Any:
            if isinstance(value, (Tensor, Layout)):
                operands.append(value)
                return Operand(len(operands) - 1, False)
            return tuple(map(noted, value)) if type(value) in (tuple, list) else value

        values = {}
        for name, parameter in self.signature.parameters.items():
            value = given.get(name, () if parameter.kind is parameter.VAR_POSITIONAL else parameter.default)
            if name in self.outputs or (
                name not in given and (name in self.options.derive or name in self.options.tune)
            ):
                continue
            if value is parameter.empty:
                raise TypeError(f"{self.name}: the argument {name!r} is missing")
            number = None if isinstance(value, (Tensor, Layout, bool)) else scalar_of(value)
            if isinstance(number, complex):
                raise TypeError(f"{self.name}: kernels have no complex numbers, so pass the parts of {name}")
            if number is None and hasattr(value, "__array__") and not isinstance(value, Tensor):
                raise TypeError(f"{self.name}: {name} must be a singe tensor, not a {type(value).__name__}")
            if number is None or self._roles[name] == "Const":
                values[name] = noted(value if number is None else number)
            else:
                values[name], numbers[len(operands)] = Operand(len(operands), True), name
                operands.append(number)
        count = len(operands)
        values.update({name: noted(given[name]) for name in self.outputs if given.get(name) is not None})
        written = [name for name in self.outputs if name in values]
        if written and (written != self.outputs or len(operands) - count < len(written)):
            raise TypeError(f"{self.name}: give tensors for all of {', '.join(self.outputs)}, or for none")

        tensors = [x for place, x in enumerate(operands) if place not in numbers]
        if not tensors:
            raise TypeError(f"{self.name}: a call needs a tensor, to tell the device")
        for place, name in numbers.items():
            value = operands[place]
            is_real = isinstance(value, float) or self._roles[name] == "float"
            dtype = real_beside(tensors) if is_real else _integer_dtype(value)
            operands[place] = constant(self.name, value, _DTYPES.get(self._roles[name], dtype), tensors[0].device)
        return values, tuple(operands)

    def _binding(self, values: dict[str, Any], count: int) -> Binding:
        try:
            key = distinct(tuple(values.items()))
            known = self._bindings.get(key)
        except TypeError as error:
            raise TypeError(f"{self.name}: compile-time arguments must be hashable: {error}") from None
        if known and (known.assumed is None or known.assumed.hold()):
            return known
        in_place = self.outputs[0] in values
        if in_place:
            written: list[Operand] = []
            substituted(tuple(values[name] for name in self.outputs), written.append)
            count -= len(written)
        else:
            values = {**values, **{name: Operand(place, False) for place, name in enumerate(self.outputs, count)}}
        sizes = [getattr(self.options, name) for name in ("threads", "grid", "block", "result")]
        assumed = assumed_by(self.function, *values.values(), *sizes, *self.options.derive.values())
        return remember(self._bindings, key, Binding(self, values, count, in_place, assumed))

    def runner(self, values: dict[str, Any], layouts: Layouts) -> Runner:
        binding = self._binding(values, len(layouts))
        op, attrs, count = self.op, (binding,), binding.inputs
        if not binding.in_place:
            return lambda operands: apply(op, operands, attrs)
        check_devices(op, layouts)
        for target in layouts[count:]:
            check_write(op, target, target)
        request = (layouts[count:] + layouts, (attrs, len(layouts)))

        kept: tuple[int, Any] = (-1, None)  # the plan, which holds until the features may have changed

        def write(operands: Tensors) -> None:
            nonlocal kept
            (age, plan), targets = kept, operands[count:]
            if age != changes[0] or interceptors:
                age, plan = changes[0], planned(plan_overwrite, op, *request)
                kept = kept if interceptors else (age, plan)
            plan(targets + operands[:count], targets)

        def write_untracked(operands: Tensors) -> None:
            if any(x.requires_grad for x in operands) and load("autograd.switch").is_grad_enabled():
                raise RuntimeError(
                    f"{self.name}: a launch that writes to given tensors has no gradient; "
                    "leave out its outputs to get new ones, or launch it under no_grad"
                )
            operands = tuple(map(plain, operands))
            overwrite(op, operands[count:] + operands[:count], attrs, operands[count:])

        return write_untracked if ruling_mode(layouts) else write

    def _results(self, binding: Binding, layouts: Layouts) -> Layouts:
        """By default each is like the first tensor."""
        scalars = [value.number for value in binding.values.values() if isinstance(value, Operand) and value.is_scalar]
        first = next(layout for place, layout in enumerate(layouts) if place not in scalars)
        forms = [first] * len(self.outputs)
        if self.options.result is not None:
            found = setting(self.options.result, completed(binding, layouts), layouts)
            forms = found if self.outputs[1:] else [found]
        if not isinstance(forms, (list, tuple)) or len(forms) != len(self.outputs):
            raise TypeError(f"{self.name}: result must describe each of {', '.join(self.outputs)}")
        return tuple([self._result(form, first) for form in forms])

    def _result(self, form: Any, first: Layout) -> Layout:
        if isinstance(form, Layout):
            return first.result(form.shape, form.dtype)
        shape, dtype = form if isinstance(form, tuple) and form and isinstance(form[-1], DType) else (form, first.dtype)
        shape = tuple(shape) if isinstance(shape, (tuple, list)) else (shape,)
        if not all(hasattr(extent, "__index__") and extent >= 0 for extent in shape):
            raise ValueError(f"{self.name}: {shape} is not a shape for its result")
        return first.result(tuple([int(n) if hasattr(n, "dtype") else n for n in shape]), dtype)

    def _infer(self, layouts: Layouts, binding: Binding) -> Any:
        results = layouts[: len(layouts) - binding.inputs] if binding.in_place else self._results(binding, layouts)
        return results if results[1:] else results[0]

    def _gradient(self, call: Call, needed: tuple[bool, ...]) -> Any:
        """The author's rule names the arguments and results that it needs, and only those are saved."""
        rule, binding = self.options.gradient, call.attrs[0]
        assert rule
        values = completed(binding, call.inputs)
        names = list(inspect.signature(rule).parameters)[1:]
        if not set(names) <= set(values):
            raise TypeError(f"{self.name}: after the first, a gradient's parameters must be among {', '.join(values)}")
        wanted: list[Operand] = []
        substituted(tuple(values[name] for name in names), wanted.append)
        tensors: list[Operand] = []
        substituted(tuple(values.values()), tensors.append)
        places = [x.number for x in tensors if not x.is_scalar and x.number < binding.inputs]

        def backward(grad: Any, *saved: Tensor) -> list[Tensor | None]:
            found = dict(zip(wanted, saved))
            grads = rule(grad, *[substituted(values[name], found.__getitem__) for name in names])
            grads = grads if isinstance(grads, (tuple, list)) else (grads,)
            if len(grads) != len(places):
                raise TypeError(f"{self.name}: its gradient gave {len(grads)} answers for {len(places)} tensors")
            return [dict(zip(places, grads)).get(place) for place in range(binding.inputs)]

        words = [f"x{n}" if n < binding.inputs else f"y{n - binding.inputs}" for n, _ in wanted]
        return joint(" ".join(words), backward)(call, needed)


def _pattern(value: Any) -> Any:
    """All that a launch depends on in an argument that is no tensor, unless the parameter is a Const."""
    if isinstance(value, float):
        return float
    return _integer_dtype(value) if isinstance(value, int) and type(value) is not bool else distinct(value)


def _integer_dtype(value: int) -> DType:
    return int32 if -(2**31) <= value < 2**31 else int64


def launch_for(call: Call, machine: Machine) -> Launch:
    """How a backend serves a call of the family "kernel"."""
    binding: Binding = call.attrs[0]
    return launch_of(binding, call.inputs[len(call.inputs) - binding.inputs :] + call.outputs, machine)
