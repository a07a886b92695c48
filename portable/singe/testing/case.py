"""Cases: families of calls to a public function, from which samples are drawn."""

import sys

from ..core.compat import ROOT
from ..core.dtypes import FLOAT, int64
from .inputs import Input

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.strides import Shape

# Cases call the library as its users do.
sg: "Any" = sys.modules[ROOT]

# How close a backend must come to the reference on floats. Integers and booleans are always exact.
EXACT = "exact"  # to the bit, but for the payload of a NaN
ROUNDED = "rounded"  # within a few roundings of each element
SUMMED = "summed"  # within a few roundings of the greatest element, since terms may be taken in any order

EDGES = ("empty", "special")
SIZES = range(1, 68)  # past every tail of 64 lanes


class Case:
    """Calls of `function` on tensors of every dtype of `kinds`, whose shapes `inputs(n)` gives for each of `sizes`.

    `inputs` answers with shapes, or with `Input`s for those that differ in dtype or domain. Without it the
    function is elementwise, of `arity` operands. `edges` says whether n may be 0, and whether the inputs may
    hold NaN and the like. `large` is an n that is worth a thread pool. `order` is how often the function can
    be differentiated. `raises` is the exception that it must raise, if any.
    """

    def __init__(
        self,
        name: str,
        function: "Callable[..., Any]",
        inputs: "Callable[[int], Sequence[Shape | Input]] | None" = None,
        *,
        arity: int = 1,
        kinds: int = FLOAT,
        domain: "tuple[float, float]" = (-4.0, 4.0),
        accuracy: str = SUMMED,
        sizes: "Sequence[int]" = SIZES,
        edges: "Sequence[str]" = (),
        large: int = 0,
        order: int = 2,
        writes: bool = False,
        raises: "type[Exception] | None" = None,
    ) -> None:
        self.name = name
        self.function = function
        self.inputs = inputs
        self.arity = arity
        self.kinds = kinds
        self.domain = domain
        self.accuracy = accuracy
        self.sizes = sizes
        self.edges = edges if inputs else EDGES + ("0-d", "unlike")
        self.large = large
        self.order = 0 if writes or raises or not kinds & FLOAT else order
        self.writes = writes  # to its inputs, so that they cannot be broadcast views
        self.raises = raises


def indices(shape: "Shape", extent: int) -> Input:
    return Input(shape, int64, (0, extent - 1))


def positive(shape: "Shape") -> Input:
    return Input(shape, None, (0.1, 2.0))


def mask(shape: "Shape") -> Input:
    return Input(shape, sg.bool)


def with_seed(function: "Callable[..., Any]") -> "Callable[..., Any]":
    """`function`, drawing the same random numbers on every call and leaving the program's stream as it was."""

    def seeded(*inputs: "Any") -> "Any":
        state = sg.random.get_rng_state()
        sg.manual_seed(1)
        try:
            return function(*inputs)
        finally:
            sg.random.set_rng_state(state)

    return seeded
