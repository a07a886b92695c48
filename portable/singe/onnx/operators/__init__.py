"""ONNX's operators, as functions of tensors: a node's inputs are their arguments, and its attributes their keywords.

Where an attribute became an input in a later opset, one parameter of that name therefore serves both.
"""

import sys

from ...core.compat import ROOT, load
from ...core.layout import MAX_RANK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Optional, TypeVar

    from ...core.tensor import Tensor

    Function = TypeVar("Function", bound=Callable[..., Any])
    Maybe = Optional[Tensor]
    Ints = Optional[Sequence[int]]
    Value = Any  # a tensor, a list for a sequence, None for an empty optional, or a tuple of several outputs

OPSETS = (7, 29)
MICROSOFT = "com.microsoft."
WINDOW = "auto_pad dilations kernel_shape pads strides"  # the attributes of convolutions and pools

# They are loaded in this order until an operator turns up, so the common ones come first.
FAMILIES = (  # noqa: SIM905
    """elementwise shapes indexing reductions products creation norms quantized images attention resizing control
    recurrent losses packing signals selection microsoft microsoft_attention microsoft_quantized"""
).split()

OPERATORS: "dict[str, Operator]" = {}

# The public names load their modules on first use, so a model pays only for the ops that it runs.
sg: "Any" = sys.modules[ROOT]
F: "Any" = load("nn.functional")

_VARIADIC = 4  # a flag of a code object


class Operator:
    """A function, and what a plan must know about it. `operator` sets these facts; inputs go by their positions."""

    steered: "Sequence[int]" = ()  # inputs that come as a Python number or a flat list of them
    typed: "Sequence[int]" = ()  # the same, but as a Host, for the sake of its dtype
    literal: "Sequence[int]" = ()  # inputs that come as a Python number if they are a constant with no axes
    frozen: "Sequence[int]" = ()  # inputs that are not to be trained
    eager = False  # it reads data, and so cannot be compiled
    measures = False  # it needs no data, and gives a Host
    wants = ""  # further keywords: the node's "opset", its number of "outputs", the model's "device"
    keywords = ""  # the attributes that it takes without naming them
    only: "dict[str, Any]" = {}  # attributes that are supported with one value alone, and are not passed
    choices: "dict[str, Any]" = {}  # attributes of which only some values are supported

    def __init__(self, run: "Callable[..., Any]", facts: "dict[str, Any]") -> None:
        self.run = run
        for name, fact in facts.items():
            setattr(self, name, fact)

    def faults(self, inputs: "list[str]", attrs: "dict[str, Any]") -> "list[str]":
        """What a node has that the function does not take. MicroPython cannot tell all of it until the call."""
        faults = [f"{name}={attrs[name]}" for name, value in self.only.items() if attrs.get(name, value) != value]
        faults += [
            f"{name}={attrs.get(name)}" for name, ours in self.choices.items() if str(attrs.get(name)) not in ours
        ]
        code: "Any" = getattr(self.run, "__code__", None)
        if hasattr(code, "co_flags"):
            names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] + tuple(self.keywords.split())
            faults += [f"attribute {name}" for name in attrs if name not in names and name not in self.only]
            if any(inputs[code.co_argcount :]) and not code.co_flags & _VARIADIC:
                faults.append(f"more than {code.co_argcount} inputs")
        return faults


def operator(names: str, **facts: "Any") -> "Callable[[Function], Function]":
    """Registers a function under each of the space-separated names."""

    def register(function: "Function") -> "Function":
        for name in names.split():
            OPERATORS[name] = Operator(function, facts)
        return function

    return register


def operators(table: "dict[str, Any]", **facts: "Any") -> None:
    for names, function in table.items():
        operator(names, **facts)(function)


def find(kind: str) -> "Any":
    """The operator of this name, which starts with its domain unless that is the default one, or None."""
    for family in FAMILIES:
        if kind in OPERATORS:
            break
        load("onnx.operators." + family)
    return OPERATORS.get(kind)


def one(value: "Any") -> "Any":
    """A steering value that is one number, which exporters give with or without an axis."""
    if isinstance(value, list) and len(value) != 1:
        raise ValueError(f"expected one number, not {len(value)}")
    return value[0] if isinstance(value, list) else value


def several(values: "Any") -> "Any":
    return values if values is None or isinstance(values, list) else [values]


def sizes(values: "Any") -> "Any":
    """A steering value with a number for each axis. The product of very many would take long to refuse."""
    values = several(values)
    if len(values) > MAX_RANK:
        raise ValueError(f"a tensor has at most {MAX_RANK} axes, not {len(values)}")
    return values


def chosen(what: str, key: "Any", choices: "dict[Any, Any]") -> "Any":
    if key not in choices:
        raise ValueError(f"{what} must be one of {sorted(choices)}, not {key!r}")
    return choices[key]


def plus(x: "Tensor", term: "Maybe") -> "Tensor":
    return x if term is None else x + term


def wide(x: "Tensor") -> "Tensor":
    """Half floats as float32, for a computation of several steps."""
    return x.astype(sg.float32) if x.dtype.itemsize == 2 and x.dtype.is_floating_point else x


def like(y: "Tensor", x: "Tensor") -> "Tensor":
    return y.astype(x.dtype, copy=False)


def along(x: "Tensor", axis: int, rank: int) -> "Tensor":
    """A vector, shaped to broadcast along one axis of a tensor of the given rank."""
    return x.reshape((-1,) + (1,) * (rank - 1 - axis % rank))
