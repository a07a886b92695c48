"""Autograd against finite differences."""

from ..autograd.switch import enable_grad
from ..autograd.walk import gradients
from ..core.arguments import integer
from ..core.dtypes import FLOAT, float64
from ..core.tensor import Tensor
from ..ops.creation import asarray
from ..ops.values import host_values
from .chance import Chance
from .closeness import unraveled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Function = Callable[..., Any]

_STEP = 1e-6  # balances a central difference's own error against rounding, in float64
_SINGLE_ELEMENTS = 3  # of each input, moved alone; then all its elements move at once


def tensors_in(result: "Any") -> "list[Tensor]":
    """The tensors that a function returned: one, or nested sequences of them."""
    if isinstance(result, Tensor):
        return [result]
    return [x for item in result for x in tensors_in(item)] if isinstance(result, (list, tuple)) else []


def is_real_float(x: "Any") -> bool:
    return isinstance(x, Tensor) and x.dtype.kind == FLOAT


def weights_like(x: Tensor, chance: Chance) -> Tensor:
    """Random factors of either sign, none near zero."""
    values = [chance.between(0.5, 1.5) * chance.pick((-1, 1)) for _ in range(x.size)]
    return asarray(values, dtype=x.dtype, device=x.device).reshape(x.shape)


def pullback(function: "Function", count: int, create_graph: bool) -> "Function":
    """From the `count` arguments of `function` and a weight for each float result, to its gradients."""

    def pulled(*given: "Any") -> "Sequence[Tensor]":
        arguments = [
            x.detach().requires_grad_() if is_real_float(x) and not x.requires_grad else x for x in given[:count]
        ]
        with enable_grad():
            results = filter(is_real_float, tensors_in(function(*arguments)))
            pairs = [(y, weight) for y, weight in zip(results, given[count:]) if y.requires_grad]
            variables = [x for x in arguments if is_real_float(x)]
            if not pairs:
                return [x.detach().clone().zero_() for x in variables]
            ys, weights = [y for y, _ in pairs], [weight for _, weight in pairs]
            return gradients(ys, variables, weights, create_graph=create_graph)

    return pulled


def check_gradients(
    function: "Function", inputs: "Sequence[Any] | Tensor", order: int = 2, *, rtol: float = 1e-5, atol: float = 1e-6
) -> None:
    """Raise AssertionError unless the derivatives of `function(*inputs)` up to `order` match finite differences.

    Every float tensor among the inputs is varied, and must be float64. The results are weighted at random and
    summed, and each input moves along a few of its elements and along one random direction, so a check costs
    the same number of calls at any size.
    """
    if integer("check_gradients", "order", order) < 1:
        raise ValueError(f"check_gradients: order must be at least 1, not {order}")
    given = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    arguments = [x.detach() if isinstance(x, Tensor) else x for x in given]
    dtypes = [x.dtype for x in arguments if is_real_float(x)]
    if not dtypes or any(dtype is not float64 for dtype in dtypes):
        raise TypeError(f"check_gradients: finite differences need float64 inputs, but the float inputs are {dtypes}")
    chance = Chance("gradients")
    for level in range(1, order + 1):
        weights = [weights_like(y, chance) for y in tensors_in(function(*arguments)) if is_real_float(y)]
        if not weights:
            raise TypeError("check_gradients: the function returns no real floating-point tensor")
        derivative = pullback(function, len(arguments), level < order)
        positions = [position for position, x in enumerate(arguments) if is_real_float(x)]
        for position, gradient in zip(positions, derivative(*(arguments + weights))):
            for where, direction in _directions(arguments[position], chance):
                analytic = _dot([gradient], [direction])
                numeric = _slope(function, arguments, position, direction, weights)
                if not abs(analytic - numeric) <= atol + rtol * abs(numeric):
                    what = f"input {position}" if position < len(given) else "the gradient of a result"
                    raise AssertionError(
                        f"check_gradients: the derivative of order {level} by {what}, {where}, "
                        f"is {analytic}, but finite differences give {numeric}"
                    )
        function, arguments = derivative, arguments + weights


def _directions(x: Tensor, chance: Chance) -> "list[tuple[str, Tensor]]":
    directions = []
    for position in chance.some(range(x.size), _SINGLE_ELEMENTS):
        unit = asarray([float(each == position) for each in range(x.size)], dtype=float64, device=x.device)
        directions.append((f"at {unraveled(position, x.shape)}", unit.reshape(x.shape)))
    return directions + [("in a random direction", weights_like(x, chance))]


def _slope(function: "Function", arguments: "list[Any]", at: int, direction: Tensor, weights: "list[Tensor]") -> float:
    def results(step: float) -> "list[Tensor]":
        moved = arguments[:at] + [arguments[at] + direction * step] + arguments[at + 1 :]
        return [y.detach() for y in tensors_in(function(*moved)) if is_real_float(y)]

    rises = [(after - before).masked_fill(after == before, 0) for after, before in zip(results(_STEP), results(-_STEP))]
    return _dot(rises, weights) / (2 * _STEP)


def _dot(xs: "Sequence[Tensor]", ys: "Sequence[Tensor]") -> float:
    return float(sum([a * b for x, y in zip(xs, ys) for a, b in zip(host_values(x), host_values(y)) if b]))
