"""An elementwise chain becomes part of the reduction that follows it, so that its values never reach memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from singe.graph.ir import Node
from singe.graph.rewriting import view_through
from singe.ops.casting import CAST

from ..ops.fused_reductions import FUSED_REDUCTION, Chain

if TYPE_CHECKING:
    from singe.graph.rewriting import Rewriter, Rules


def _absorb_terms(graph: Rewriter, node: Node) -> list[Node] | None:
    (x,), source = node.inputs, graph.sole_source(node.inputs[0])
    if source is None or not source.op.elementwise or not source.inputs or x.layout.overlaps or not x.size:
        return None
    views = [view_through(x, source.outputs[0], each) for each in source.inputs]
    inputs = tuple([view for view in views if view is not None])
    if len(inputs) < len(views) or any(each.dtype.is_complex for each in (x, *inputs)):
        return None
    chain = Chain(source.op, (x.dtype, None) if source.op is CAST else source.attrs, x.dtype, node.op, node.attrs)
    return [Node(FUSED_REDUCTION, inputs, (chain,), node.outputs)]


RULES: Rules = [("sum mean prod max min", _absorb_terms)]
