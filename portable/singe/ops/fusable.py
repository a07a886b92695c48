"""Named composites made of maps alone, which a backend may run in one pass. Half floats compute in float32."""

from ..core.dispatch import Op, apply
from ..core.dtypes import BOOL, FLOAT
from ..core.mutation import write
from ..core.rules import partials
from ..core.strides import broadcast
from .maps import common_inexact, following, map_op
from .statistics import wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.dispatch import Attrs, Layouts, Tensors
    from ..core.layout import Layout
    from ..core.rules import Gradient, Rule
    from ..core.tensor import Tensor


def _rounded_once(compute: "Callable[..., Tensor]") -> "Callable[..., Tensor]":
    def decompose(inputs: "Tensors", *attrs: "Any") -> "Tensor":
        widened = tuple([x if x.dtype.kind == BOOL else wide(x) for x in inputs])  # a mask stays one
        return compute(*(widened + attrs)).astype(inputs[0].dtype, copy=False)

    return decompose


def formula(name: str, compute: "Callable[..., Tensor]", gradient: "Gradient | None" = None) -> Op:
    """`compute(*inputs, *attrs)`, on inputs promoted to one floating-point dtype."""
    return map_op(name, FLOAT, gradient, promotion=common_inexact, decompose=_rounded_once(compute))


def with_slopes(name: str, value: "Callable[..., Tensor]", *pull_backs: "Callable[..., Tensor]") -> Op:
    """`value(*inputs, *attrs)`, and each input's `pull_back(g, *inputs, *attrs)`, as ops that take one pass each."""

    def rule(position: int) -> "Rule":
        backward = formula(name + "_backward" + (f"_{position}" if position else ""), pull_backs[position])
        return "x0: call", lambda g, inputs, call: apply(backward, (g,) + inputs, call.attrs)

    return formula(name, value, partials(*map(rule, range(len(pull_backs)))))


def adjustment(name: str, compute: "Callable[..., Tensor]", gradient: "Gradient | None" = None) -> Op:
    """Like `formula`, but the result keeps the dtype of the first input, whatever those of the others."""

    def infer(layouts: "Layouts", *attrs: "Any") -> "Layout":
        return following(layouts, broadcast(name, *[layout.shape for layout in layouts]), layouts[0].dtype)

    return Op(name, infer, decompose=_rounded_once(compute), gradient=gradient, elementwise=True)


def recurrence(name: str, advance: "Callable[..., Sequence[Tensor]]") -> Op:
    """An op for `mutation.update`. Its attributes are the number of inputs that it replaces, and then flags.

    `advance(state, others, *flags)` gets those inputs and the rest as two lists, and returns the new state.
    """

    def infer(layouts: "Layouts", count: int, *flags: "Any") -> "Layouts":
        shape = broadcast(name, *[layout.shape for layout in layouts])
        return tuple([following((layout,), shape, layout.dtype) for layout in layouts[:count]])

    def decompose(inputs: "Tensors", count: int, *flags: "Any") -> "Tensor | Tensors":
        widened = list(map(wide, inputs))
        state = advance(widened[:count], widened[count:], *flags)
        results = tuple([new.astype(old.dtype, copy=False) for new, old in zip(state, inputs)])
        return results if count > 1 else results[0]  # as any op with one result, so that it can be a step of a formula

    return Op(name, infer, decompose=decompose, elementwise=True)


def run(op: Op, inputs: "Tensors", attrs: "Attrs", inplace: bool) -> "Tensor":
    """Apply an elementwise op. With `inplace`, its result replaces the first input."""
    if not inplace:
        return apply(op, inputs, attrs)
    write(inputs[0], op, inputs, attrs)
    return inputs[0]
