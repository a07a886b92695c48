"""Differentiation as a transformation of functions."""

from ..core.compat import named
from ..core.tensor import Tensor
from ..ops.creation import asarray, zeros_like
from .switch import enable_grad, is_grad_enabled
from .tape import attach, detached, edge_of
from .trees import map_leaves, tensors_in
from .walk import gradients, in_order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from .graph import Node


def value_and_grad(
    fn: "Callable[..., Any]", argnums: "int | Sequence[int]" = 0, has_aux: bool = False
) -> "Callable[..., tuple[Any, Any]]":
    """A function that returns the single number that `fn` computes, and its gradient.

    `argnums` gives the position of the argument to differentiate by, or several for a tuple of gradients.
    An argument is a tensor or nested lists, tuples and dicts of them, and its gradient has the same form.
    With `has_aux`, `fn` returns a pair, and only the first of the two is differentiated.
    """
    positions = _positions("value_and_grad", fn, argnums)

    def differentiated(*args: "Any", **kwargs: "Any") -> "tuple[Any, Any]":
        result, grads = _differentiate("value_and_grad", fn, positions, has_aux, list(args), kwargs)
        return result, grads[0] if isinstance(argnums, int) else grads

    return named(differentiated, "value_and_grad", "The value and the gradient of a function.")


def grad(fn: "Callable[..., Any]", argnums: "int | Sequence[int]" = 0, has_aux: bool = False) -> "Callable[..., Any]":
    """Like `value_and_grad`, for the gradient alone. With `has_aux` it is paired with `fn`'s second result."""
    positions = _positions("grad", fn, argnums)

    def differentiated(*args: "Any", **kwargs: "Any") -> "Any":
        result, grads = _differentiate("grad", fn, positions, has_aux, list(args), kwargs)
        answer = grads[0] if isinstance(argnums, int) else grads
        return (answer, result[1]) if has_aux else answer

    return named(differentiated, "grad", "The gradient of a function.")


def _positions(name: str, fn: "Any", argnums: "Any") -> "list[int]":
    if not callable(fn):
        raise TypeError(f"{name}: expected a function, not {type(fn).__name__}")
    positions = list(argnums) if isinstance(argnums, (list, tuple)) else [argnums]
    if not positions or any(type(position) is not int for position in positions):
        raise TypeError(f"{name}: argnums must be an integer or a sequence of them, not {argnums!r}")
    return positions


def _differentiate(
    name: str,
    fn: "Callable[..., Any]",
    positions: "list[int]",
    has_aux: bool,
    args: "list[Any]",
    kwargs: "dict[str, Any]",
) -> "tuple[Any, tuple[Any, ...]]":
    if not all(-len(args) <= position < len(args) for position in positions):
        raise IndexError(f"{name}: argnums {positions} is out of range for {len(args)} positional arguments")
    positions = [position % len(args) for position in positions]
    if len(set(positions)) != len(positions):
        raise ValueError(f"{name}: argnums {positions} names an argument twice")

    variables = tuple([map_leaves(lambda x: _variable(name, x), args[position]) for position in positions])
    for position, tree in zip(positions, variables):
        # Aliases, so that the variables keep their history whatever `fn` does with its arguments.
        args[position] = map_leaves(lambda x: attach(detached(x), x.context), tree)
    with enable_grad():
        result = fn(*args, **kwargs)
    value, inputs = _scalar(name, result, has_aux), tensors_in(variables)

    nested = is_grad_enabled() and _has_other_leaves(tensors_in(result), {x.context.node for x in inputs})
    found = gradients(value, inputs, create_graph=nested) if edge_of(value) else map(zeros_like, inputs)
    by_variable = dict(zip(map(id, inputs), found))
    if not nested:
        result = map_leaves(lambda x: detached(x) if isinstance(x, Tensor) else x, result)
    return result, map_leaves(lambda x: by_variable[id(x)], variables)


def _variable(name: str, x: "Any") -> Tensor:
    """A tensor with the values of `x` and a node of its own, so that other uses of `x` count as constants."""
    x = asarray(x) if isinstance(x, float) else x
    if not isinstance(x, Tensor) or not x.dtype.is_floating_point:
        kind = x.dtype if isinstance(x, Tensor) else type(x).__name__
        raise TypeError(f"{name}: can differentiate only with respect to real floating-point tensors, not {kind}")
    return x.clone() if is_grad_enabled() and edge_of(x) else detached(x).requires_grad_()


def _scalar(name: str, result: "Any", has_aux: bool) -> Tensor:
    if has_aux and not (isinstance(result, (tuple, list)) and len(result) == 2):
        raise TypeError(f"{name}: with has_aux the function must return a pair, not {type(result).__name__}")
    value = result[0] if has_aux else result
    if not isinstance(value, Tensor) or not value.dtype.is_floating_point:
        kind = value.dtype if isinstance(value, Tensor) else type(value).__name__
        raise TypeError(f"{name}: the function must return a real floating-point tensor, not {kind}")
    if value.size != 1:
        raise ValueError(f"{name}: the function must return a single number, not shape {value.shape}")
    return value


def _has_other_leaves(results: "list[Tensor]", ours: "set[Node]") -> bool:
    """Whether someone else may yet differentiate these results."""
    nodes = in_order([edge.node for edge in map(edge_of, results) if edge])
    return any(not node.edges and node not in ours for node in nodes)
