"""What cases are made of."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..libraries import normal

ALL = ("numpy", "torch", "onnxruntime")
ARRAYS = ("numpy", "torch")
NETWORKS = ("torch", "onnxruntime")
TORCH = ("torch",)


@dataclass
class Timed:
    """A call whose result is checked and then timed. `build(library)` returns a function and its inputs.

    Inputs that change from call to call come as an iterator.
    """

    name: str
    build: Callable
    peers: tuple = ARRAYS
    flops: int = 0
    elements: float = math.inf  # of the largest input
    tolerance: float = 2e-4  # of the largest value: long float32 sums differ by this much with their order
    trains: bool = False
    switches: dict = field(default_factory=dict)  # for `singe.configure`
    precision: str | None = None  # for the libraries that compile
    unit = "seconds"

    def prepare(self, lib):
        function, inputs = self.build(lib)
        function = lib.compile(function, inputs, self.precision)
        return (lambda: function(*next(inputs))) if isinstance(inputs, Iterator) else lib.bind(function, inputs)


@dataclass
class Measured:
    """A figure that `measure(library)` takes for itself. Less is better."""

    name: str
    measure: Callable
    peers: tuple
    unit: str
    answer: Callable = lambda lib: None  # an array to check first
    tolerance = Timed.tolerance


@dataclass(frozen=True)
class Input:
    """A random tensor. A bare shape stands for one with the defaults."""

    shape: tuple
    dtype: str = "float32"
    values: Callable = normal  # from a shape and a seed to a NumPy array
    view: Callable = lambda x: x

    def make(self, lib, seed):
        return self.view(lib.cast(lib.tensor(self.values(*self.shape, seed=seed)), self.dtype))


def derived(shape, function):
    """Normal values, passed through a NumPy function."""
    return Input(shape, values=lambda *shape, seed: np.ascontiguousarray(function(normal(*shape, seed=seed))))


def integers(shape, high, dtype="int64", low=0):
    return Input(shape, dtype, lambda *shape, seed: np.random.default_rng(seed).integers(low, high, shape))


def booleans(shape):
    return integers(shape, 2, "bool")


def transposed(shape):
    return Input(shape[::-1], view=lambda x: x.T)


def every_other(shape):
    return Input((*shape[:-1], 2 * shape[-1]), view=lambda x: x[..., ::2])


def channels_last(shape):
    return Input((shape[0], *shape[2:], shape[1]), view=lambda x: x.permute(0, 3, 1, 2))


def label(shape):
    return "x".join(map(str, shape))


def op(name, function, *inputs, weights=(), **options):
    """A case for `function(library)`, which gives the op, on random inputs and then on weights that never change."""
    operands = [each if isinstance(each, Input) else Input(each) for each in (*inputs, *weights)]

    def build(lib):
        tensors = [each.make(lib, seed) for seed, each in enumerate(operands)]
        call, constants = function(lib), tensors[len(inputs) :]
        return (lambda *given: call(*given, *constants)) if constants else call, tensors[: len(inputs)]

    return Timed(name, build, elements=max(math.prod(each.shape) for each in operands), **options)


def with_gradient(case):
    """A case's op, followed by the backward pass to its first input."""

    def build(lib):
        function, inputs = case.build(lib)
        g = lib.xp.sin(function(*inputs))
        inputs[0] = inputs[0].detach().requires_grad_()

        def both_ways(x, *others):
            x.grad = None
            function(x, *others).backward(g)
            return x.grad

        return both_ways, inputs

    return replace(case, name=f"{case.name}, gradient", build=build, peers=TORCH, flops=0, trains=True)


def same(function):
    """An op that every library spells alike."""
    return lambda lib: function


def spelt(default, **others):
    """An op that the libraries named spell in their own way. Each function takes `xp` and then the inputs."""

    def choose(lib):
        function, xp = others.get("torch" if lib.name == "onnxruntime" else lib.name, default), lib.xp
        return lambda *inputs: function(xp, *inputs)

    return choose


def functional(name, *args, **keywords):
    """A function of `nn.functional`, with the arguments that follow its tensors."""

    def choose(lib):
        function = getattr(lib.F, name)
        return lambda *inputs: function(*inputs, *args, **keywords)

    return choose


SMALL, MEDIUM, MILLION, LARGE = (4096,), (1 << 16,), (1 << 20,), (1 << 24,)
TILE, SQUARE, ODD = (64, 64), (1024, 1024), (333, 777)
