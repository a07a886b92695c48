"""Planning products that couple their terms, for the constant weights of compiled graphs.

csrc/kernels/coupled.h has the method.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache

from singe.core.dispatch import allocate
from singe.core.dtypes import float32
from singe.core.tensor import Tensor
from singe.graph.ir import Node, is_constant
from singe.ops.fused import FINISHED, UNCHANGED

from . import tuning
from ._kernels import ffi
from .gemm import Arrange, Axes, Multiply, Planner, Product, even_piece, pieces
from .steps import NotFinite, Target, find, unless_not_finite
from .weights import kept


@cache
def gains(isa: str) -> bool:
    probe = find(isa, "float32", "gains_by_coupling")
    return bool(probe and ffi.cast("int (*)(void)", probe)())


def marked(node: Node) -> Node:
    """Lets a large product with a constant weight couple its terms.

    That changes its rounding. So it is decided for a whole node, and not by how threads may cut that up.
    """
    attrs = node.attrs if node.op is FINISHED else (node.op, node.attrs, len(node.inputs), UNCHANGED, None)
    name = attrs[0].name
    if name not in ("linear", "conv") or attrs[4] or (name == "conv" and attrs[1][-1] > 1):
        return node
    weight, (result,) = node.inputs[1], node.outputs
    if node.writes or not is_constant(weight) or not weight.size or any(x.dtype is not float32 for x in node.operands):
        return node
    sizes = result.size // len(weight), weight.size // len(weight), len(weight)
    is_large = all(size >= least for size, least in zip(sizes, tuning.LEAST_COUPLED))
    is_thin = name == "conv" and weight.shape[1] < tuning.LEAST_COUPLED[1]  # its patches are slow to gather
    return Node(FINISHED, node.inputs, (*attrs[:5], "coupled"), node.outputs) if is_large and not is_thin else node


def _tasks(planner: Planner) -> dict[str, int]:
    """Each task balances its own rows and reads its own panels, so neither side of it should be short."""
    rows, columns, threads = planner.rows, planner.p.columns, planner.target.threads_for(planner.work)
    fewest, most = tuning.COUPLED_TASK_ROWS
    panels, blocks, groups = pieces(columns, planner.panel), pieces(rows, most), 1
    while blocks * groups % threads and blocks * groups < 2 * tuning.TASKS_PER_THREAD * threads:
        if rows // (blocks + 1) < fewest and groups < panels:
            groups += 1
        else:
            blocks += 1
    return {"row_block": pieces(rows, blocks), "panels_per_task": pieces(panels, groups)}


def plan_coupled(
    target: Target, p: Product, arrange: Arrange | None, identity: Hashable, plain: Callable[[], Multiply]
) -> Multiply:
    """`plain` serves weights that do not suit, and inputs that are not finite."""
    planner = Planner(target, p)
    depth, columns = planner.depth, planner.packed_size // planner.depth
    block = even_piece(depth, ffi.cast("int *", target.find(p.dtype, "coupled_depth"))[0], 3)
    fields = {"depth_block": block, "b_is_packed": True, "coupled": True}
    run = planner.step("product", p.finish.operands, **fields, **_tasks(planner))

    def couple(b: Tensor) -> Tensor:
        panels = planner.packer(Axes((), [()] * 4), depth)(arrange(b) if arrange else b)
        coupled = allocate(b.layout.result((pieces(depth, block) * (block + 2) * columns + depth,), p.dtype))
        try:
            planner.step("couple_right", 2, **fields)((panels,), (coupled,))
        except NotFinite:
            return allocate(b.layout.result((0,)))
        return coupled

    weight = kept(couple, planner.form("coupled", identity))

    def multiply(a: Tensor, b: Tensor, others: tuple[Tensor, ...], c: Tensor) -> None:
        coupled = weight(b)
        return run((a, coupled, *others), (c,)) if coupled.size else plain()(a, b, others, c)

    return unless_not_finite(multiply, plain)
