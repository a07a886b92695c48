"""A reduction of what an elementwise op would give, as one op. Only compiled graphs have it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from singe.core.dispatch import Call, Op, apply
from singe.core.dtypes import DType
from singe.core.layout import Layout
from singe.ops.reduction import reduced_axes

from ...rewrites import private
from .reductions import reduced
from .target import Target

if TYPE_CHECKING:
    from singe.core.dispatch import Attrs, Kernel, Layouts, Tensors
    from singe.core.tensor import Tensor


class Chain(NamedTuple):
    """`op` makes terms of `dtype` from inputs that all have one shape, and `reduction` takes them."""

    op: Op
    attrs: Attrs
    dtype: DType
    reduction: Op
    reduction_attrs: Attrs

    def __str__(self) -> str:
        names = [step[0].name for step in self.attrs[0][0]] if self.op.name == "fused" else [self.op.name]
        return f"{self.reduction.name} of {{{' '.join(names)}}}"


def _infer(layouts: Layouts, chain: Chain) -> Layout:
    result: Layout = chain.reduction.infer((layouts[0].result(dtype=chain.dtype),), *chain.reduction_attrs)
    return result


def _apart(inputs: Tensors, chain: Chain) -> Tensor:
    return apply(chain.reduction, (apply(chain.op, inputs, chain.attrs),), chain.reduction_attrs)


FUSED_REDUCTION = private(Op("fused_reduction", _infer, decompose=_apart))


def kernel(target: Target, call: Call) -> Kernel | None:
    (chain,) = call.attrs
    axes = reduced_axes(Call(chain.reduction, call.inputs, chain.reduction_attrs, call.outputs))
    return reduced(target, Call(chain.op, call.inputs, chain.attrs, call.outputs), chain.reduction.name, axes)
