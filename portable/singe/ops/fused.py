"""Ops that stand for several: what `compile` makes of a chain of elementwise ops, alone or after a product.

A *formula* is a pair of tuples, `(steps, results)`. Values are numbered through the inputs and then the steps.
A step is `(op, attrs, operands, dtype)`: an elementwise op with one result, on values that need no promotion.
"""

from ..core.dispatch import Op, apply
from ..core.strides import broadcast
from .maps import following

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Attrs, Layouts, Tensors
    from ..core.dtypes import DType
    from ..core.layout import Layout
    from ..core.tensor import Tensor

    Step = tuple[Op, Attrs, tuple[int, ...], DType]
    Formula = tuple[tuple[Step, ...], tuple[int, ...]]

UNCHANGED: "Formula" = ((), (0,))


def evaluate(formula: "Formula", inputs: "Tensors") -> "Tensors":
    steps, results = formula
    values = list(inputs)
    for op, attrs, operands, _ in steps:
        values.append(apply(op, tuple([values[operand] for operand in operands]), attrs))
    return tuple([values[result] for result in results])


def _infer_fused(layouts: "Layouts", formula: "Formula") -> "Layout | Layouts":
    steps, results = formula
    shape = broadcast("fused", *[layout.shape for layout in layouts])
    outputs = tuple([following(layouts, shape, steps[result - len(layouts)][3]) for result in results])
    return outputs if outputs[1:] else outputs[0]


def _unfused(inputs: "Tensors", formula: "Formula") -> "Tensor | Tensors":
    results = evaluate(formula, inputs)
    return results if results[1:] else results[0]


def _unfinished(
    inputs: "Tensors", op: Op, attrs: "Attrs", count: int, epilogue: "Formula", rounding: "DType | None", *hints: object
) -> "Tensor":
    factors = [x.astype(rounding).astype(x.dtype) if rounding else x for x in inputs[:2]]
    product = apply(op, tuple(factors) + inputs[2:count], attrs)
    return apply(FUSED, (product,) + inputs[count:], (epilogue,)) if epilogue[0] else product


# Every result is a step, and has the shape of all the inputs broadcast together.
FUSED = Op("fused", _infer_fused, decompose=_unfused, elementwise=True)

# `op`, a matmul, linear or convolution of the first `count` inputs, and then `epilogue` of its result and the other
# inputs, which keeps the result's shape and dtype. With `rounding`, the two factors are first rounded to that dtype.
# A backend may append attributes of its own.
FINISHED = Op(
    "finished", lambda layouts, op, attrs, count, *rest: op.infer(layouts[:count], *attrs), decompose=_unfinished
)
