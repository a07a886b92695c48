"""Cases for layers: against PyTorch alone, forward and then forward with backward."""

from ..cases.kinds import Input
from .kinds import Extent, Made, case

SEQUENCES = (Extent(2, 7), Extent(4, 36), Extent(19, 4001))
IMAGES = (Extent(2, 5), Extent(4, 36), Extent(7, 71), Extent(9, 79))
PHOTOS = (2, 3, Extent(7, 389), Extent(9, 431))
VOLUMES = (2, Extent(4, 12), Extent(5, 31), Extent(5, 37), Extent(7, 39))
BY_RANK = {1: SEQUENCES, 2: IMAGES, 3: VOLUMES}
HALF_TOLERANCE = 0.05


def against_torch(name, function, *arguments, **options):
    return case(name, function, *arguments, numpy=None, **options)


def prepared(name, make, *arguments, **options):
    """A case for the function of no arguments that `make(xp, *arguments)` returns."""
    return against_torch(name, lambda xp, call: call(), Made(make, *arguments), **options)


def subject(label):
    return label.split()[0].rstrip(",")


def half(shape):
    return Input(shape, "bfloat16")


def double(shape):
    return Input(shape, "float64")


def first(result):
    return result[0] if isinstance(result, tuple) else result


def both_ways(xp, run, leaves):
    """A function that calls `run`, and returns the gradients of the leaves."""
    g = xp.cos(first(run()).detach())
    return lambda: xp.autograd.grad(first(run()), leaves, g)


def differentiable(name, function, *arguments, learned=1, **options):
    """Two cases for `function(xp, *arguments)`. The second has the gradients of the first `learned` arguments."""

    def make(xp, *given):
        return both_ways(xp, lambda: function(xp, *given), [x.requires_grad_() for x in given[:learned]])

    forward = against_torch(name, function, *arguments, **options)
    return [forward, prepared(f"{name}, gradient", make, *arguments, trains=True, **options)]


def functional(label, *arguments, learned=1, tolerance=2e-4, **keywords):
    """The same for the function of `nn.functional` that the label begins with."""
    name = subject(label)

    def function(xp, *given):
        return getattr(xp.nn.functional, name)(*given, **keywords)

    return differentiable("F." + label, function, *arguments, learned=learned, tolerance=tolerance)
