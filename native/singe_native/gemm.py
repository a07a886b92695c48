"""Planning the one product kernel, which serves matmul, linear and convolution."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from singe.core.compat import product
from singe.core.dispatch import allocate
from singe.core.dtypes import DType
from singe.core.strides import coalesce, dense_strides, positions
from singe.core.tensor import Tensor

from . import tuning
from ._kernels import ffi
from .finishes import UNFINISHED, Finish
from .steps import Target, nest
from .weights import kept_if_reused

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Tensors

Arrange = Callable[[Tensor], Tensor]
Multiply = Callable[[Tensor, Tensor, tuple[Tensor, ...], Tensor], None]  # a, b, the operands of the finish, c


class Axes(NamedTuple):
    """Some loops, and how each array in turn moves along them."""

    shape: Sequence[int]
    strides: Sequence[Sequence[int]]

    @property
    def size(self) -> int:
        return product(self.shape)


class Product(NamedTuple):
    """c = a b and its finish, for each position of a batch. The rows and terms of `a` may each span several axes."""

    dtype: DType
    batch: Axes  # through a, b, the bias and c
    rows: Axes  # through a
    terms: Axes  # through a
    columns: int
    b_row: int
    b_column: int
    c_row: int
    finish: Finish = UNFINISHED
    narrow: bool = False  # the elements of `a` and `b` are words of several terms each


def pieces(total: int, size: int) -> int:
    return -(-total // size)


def even_piece(total: int, most: int, multiple: int = 1) -> int:
    """The size that cuts `total` into the fewest equal pieces of about `most` or less."""
    return pieces(pieces(total, pieces(total, most)), multiple) * multiple


def tile_shape(target: Target, dtype: DType) -> list[int]:
    """The register tile's rows and columns, and the lanes of a vector."""
    return list(ffi.cast("int *", target.find(dtype, "tile_shape"))[0:3])


class Planner:
    def __init__(self, target: Target, p: Product, work: int = 0) -> None:
        self.target, self.p = target, p
        self.tile_rows, self.panel, self.lanes = tile_shape(target, p.dtype)
        self.rows, self.depth = p.rows.size, p.terms.size
        # Nothing prefetches the first panel, which weighs more when there are few others.
        deepest = tuning.DEPTH_BLOCK_BYTES[target.isa]
        if self.depth > 2 * p.columns:
            deepest = min(deepest, tuning.NARROW_DEPTH_BLOCK_BYTES)
        self.depth_block = even_piece(self.depth, deepest // p.dtype.itemsize)
        padded_columns = pieces(p.columns, self.lanes) * self.lanes
        self.packed_size = self.depth * padded_columns
        # With few rows, the time goes on reading `b`.
        self.work = (
            work or p.batch.size * (self.rows + 8) * (self.depth + 8) * padded_columns // tuning.MULTIPLY_ADDS_PER_WORK
        )
        shape, (strides,) = coalesce(p.terms.shape, p.terms.strides)
        self.fields: dict[str, Any] = {
            "batch": nest(p.batch.shape, p.batch.strides),
            "rows": nest(p.rows.shape, p.rows.strides),
            "segments": list(positions(shape[:-1], strides[:-1], 0)),
            "run": shape[-1],
            "step": strides[-1],
            "depth": self.depth,
            "depth_block": self.depth_block,
            **{name: getattr(p, name) for name in ("columns", "b_row", "b_column", "c_row", "narrow")},
            "finish": p.finish.fields,
            **self.tasks(),
        }

    def tasks(self, rows_first: bool = False, most_rows: int = tuning.MAX_BLOCK_ROWS) -> dict[str, int]:
        """Tall blocks of rows, cut further across columns and then rows (or the reverse) until there are enough."""
        p, threads = self.p, self.target.threads_for(self.work)
        wanted = pieces(tuning.TASKS_PER_THREAD * threads if threads > 1 else 1, p.batch.size)
        fitting = min(most_rows, tuning.ROW_BLOCK_BYTES // (self.depth_block * p.dtype.itemsize))
        if rows_first:
            fitting = min(fitting, max(tuning.LEAST_BLOCK_ROWS, pieces(self.rows, wanted)))
        row_block, panels = even_piece(self.rows, fitting, self.tile_rows), pieces(p.columns, self.panel)
        groups = min(panels, pieces(wanted, pieces(self.rows, row_block)))
        if groups * pieces(self.rows, row_block) < min(wanted, 2 * threads):
            row_block = even_piece(
                self.rows, pieces(self.rows, pieces(min(wanted, 2 * threads), groups)), self.tile_rows
            )
        return {"row_block": row_block, "panels_per_task": max(1, panels // groups)}

    def chosen_tasks(self) -> dict[str, int]:
        cuts = self.tasks(), self.tasks(rows_first=True), self.tasks(most_rows=tuning.LEAST_BLOCK_ROWS)
        candidates = [cut for place, cut in enumerate(cuts) if cut not in cuts[:place]]
        return dict(self.target.choose("product task", candidates)) if candidates[1:] else cuts[0]

    def form(self, *method: Hashable) -> str:
        """Tells a packed form from a weight's others. It is a string, because that remembers its hash."""
        return repr((*method, self.target.isa, self.p.dtype, self.depth, self.p.columns, self.p.b_row, self.p.b_column))

    def unpacked_tasks(self) -> dict[str, int]:
        """Each block of rows packs its own panels. So a few rows stay together, if the panels go round evenly."""
        panels, threads = pieces(self.p.columns, self.panel), self.target.threads_for(self.work)
        is_even = self.p.batch.size * pieces(panels, self.fields["panels_per_task"]) % threads == 0
        return {"row_block": self.rows} if is_even and self.rows <= tuning.ROWS_TO_PAY_FOR_PACKING else {}

    def step(self, name: str, count: int, **choices: Any) -> Kernel:
        return self.target.step(
            self.target.find(self.p.dtype, name), "sg_product", self.work, **self.fields | choices
        ).kernel(count)

    def packer(self, matrices: Axes, depth_block: int) -> Callable[[Tensor], Tensor]:
        pack = self.step("pack_right", 2, batch=nest(matrices.shape, matrices.strides), depth_block=depth_block)

        def packed(b: Tensor) -> Tensor:
            panels = allocate(b.layout.result((matrices.size, self.packed_size), self.p.dtype))
            pack((b,), (panels,))
            return panels

        return packed

    def is_dot(self) -> bool:
        contiguous = self.fields["run"] == self.depth and self.fields["step"] == self.p.b_row == 1
        contiguous &= self.depth >= tuning.SHORTEST_DOT
        return self.rows == 1 and contiguous and not self.p.narrow and (self.p.b_column != 1 or self.p.columns == 1)

    def is_tiny(self) -> bool:
        p, fields = self.p, self.fields
        is_simple = fields["batch"]["rank"] == fields["rows"]["rank"] == 1 and fields["run"] == self.depth
        fits = (p.b_column == 1 or p.columns == 1) and p.columns <= self.lanes and not p.narrow
        return is_simple and fits and p.finish is UNFINISHED and self.rows * self.depth <= tuning.TINY_PRODUCT

    def packing(self) -> dict[str, bool]:
        p, fields = self.p, self.fields
        tiles = pieces(min(self.rows, fields["row_block"]), self.tile_rows)
        scattered_b = (p.b_column != 1 and p.columns > 1) or p.narrow
        scattered_a = abs(fields["step"]) > self.lanes and fields["rows"]["strides"][-1] == 1
        return {
            "packs_a": scattered_a and fields["panels_per_task"] >= tuning.TILES_TO_PAY_FOR_PACKING,
            "packs_b": scattered_b or (abs(p.b_row) > self.panel and tiles >= tuning.TILES_TO_PAY_FOR_PACKING),
        }


def plan_product(target: Target, p: Product, arrange: Arrange | None = None, identity: Hashable = None) -> Multiply:
    """`arrange` turns the given `b` into the matrices that `p` describes, and `identity` says how it does so.

    A right operand that is met twice with no write in between is a weight, and is then kept packed.
    """
    plain = cache(lambda: _plan_plain(target, p, arrange, identity))
    if not target.couples or p.batch.size > 1:
        return plain()
    from .coupled import plan_coupled  # which builds on this module

    return plan_coupled(target, p, arrange, identity, plain)


def _plan_plain(target: Target, p: Product, arrange: Arrange | None, identity: Hashable) -> Multiply:
    planner = Planner(target, p)
    planner.fields |= planner.chosen_tasks()
    dots, packing = planner.is_dot() and not arrange, planner.packing()

    @cache  # most steps for a weight never run
    def unpacked() -> Kernel:
        if p.batch.size > 1 and planner.is_tiny() and not dots:
            return planner.step("tiny_products", p.finish.operands, row_block=tuning.TINY_PRODUCTS_PER_TASK)
        tasks = planner.unpacked_tasks() if packing["packs_b"] else {}
        return planner.step("dot_product" if dots else "product", p.finish.operands, **packing, **tasks)

    def multiply(a: Tensor, b: Tensor, others: Tensors, c: Tensor) -> None:
        unpacked()((a, arrange(b) if arrange else b, *others), (c,))

    size, batched = planner.depth * p.columns, any(p.batch.strides[1])
    is_one_panel = p.b_column == 1 and p.b_row == p.columns == planner.panel and not p.narrow  # packed as it is
    gains_little = batched or size < tuning.KEEP_PACKED_FROM or is_one_panel
    if dots or planner.packed_size > 2 * size or (gains_little and not arrange):
        return multiply
    matrices = p.batch if batched else Axes((), [()] * 4)
    steps = [step * planner.packed_size * batched for step in dense_strides(p.batch.shape)]
    packed_batch = nest(p.batch.shape, [p.batch.strides[0], steps, *p.batch.strides[2:]])
    packer = cache(lambda: planner.packer(matrices, planner.depth_block))
    run_packed = planner.step(
        "product", p.finish.operands, batch=packed_batch, packs_a=packing["packs_a"], b_is_packed=True
    )
    form = planner.form("panels", matrices.size, identity)
    packed_weight = kept_if_reused(lambda b: packer()(arrange(b) if arrange else b), form)

    def multiply_by_weight(a: Tensor, b: Tensor, others: Tensors, c: Tensor) -> None:
        panels = packed_weight(b)
        return multiply(a, b, others, c) if panels is None else run_packed((a, panels, *others), (c,))

    return multiply_by_weight


def plan_channelwise(target: Target, p: Product) -> Multiply:
    """Here `a` has a contiguous axis of channels too, and each column of `c` is a sum over its own channel."""
    run = Planner(target, p, work=p.batch.size * p.rows.size * p.terms.size * p.columns).step(
        "channelwise_product", p.finish.operands
    )
    return lambda a, b, others, c: run((a, b, *others), (c,))


def plan_packing(target: Target, dtype: DType, count: int, depth: int, columns: int) -> Callable[[Tensor], Tensor]:
    """Packs `count` dense matrices into panels of their whole depth."""
    batch = Axes((count,), [(0,), (depth * columns,)])
    planner = Planner(target, Product(dtype, batch, Axes((), [()]), Axes((depth,), [(1,)]), columns, columns, 1, 0))
    return planner.packer(batch, depth)
