"""Cases for the ops that only `compile` makes. They have no public function and no gradient."""

from ..core.compat import load
from ..core.dispatch import OPS, apply
from ..ops.fused import FINISHED, FUSED
from .case import ROUNDED, Case, sg

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dispatch import Op

load("ops.elementwise")
_LINEAR, _CONV = load("nn.functional.dense").LINEAR, load("nn.functional.convolution").CONV


def _formula(x: "Any", activation: str) -> "Any":
    """The activation of the sum of two inputs."""
    return ((OPS["add"], (), (0, 1), x.dtype), (OPS[activation], (), (2,), x.dtype)), (3,)


def _finished(name: str, op: "Op", attrs: "Any", activation: str, inputs: "Any", rounding: "Any" = None) -> Case:
    def function(*xs: "Any") -> "Any":
        return apply(FINISHED, xs, (op, attrs, len(xs) - 1, _formula(xs[0], activation), rounding))

    return Case(name, function, inputs, sizes=(1, 2, 7, 16, 18, 67), domain=(-1.0, 1.0), order=0)


CASES = [
    Case("fused", lambda x, y: apply(FUSED, (x, y), (_formula(x, "relu"),)), arity=2, accuracy=ROUNDED, order=0),
    _finished("finished matmul", OPS["matmul"], (), "tanh", lambda n: [(2, 3, 5), (5, n), (3, 1)]),
    _finished("finished linear", _LINEAR, (), "relu", lambda n: [(7, 5), (n, 5), (n,), (7, n)]),
    _finished("rounded linear", _LINEAR, (), "tanh", lambda n: [(3, n), (5, n), (5,)], sg.bfloat16),
    _finished(
        "finished conv2d",
        _CONV,
        ((1, 1), ((1, 1), (1, 1)), (1, 1), 1),
        "relu",
        lambda n: [(1, 2, 3, 4), (n, 2, 3, 3), (1, n, 3, 4)],
    ),
]
