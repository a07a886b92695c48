"""Finding runs of nodes that treat the same rows independently, so that a thread can take a block of rows through
them all. Its intermediate results then stay in its cache, and it need not wait for the other threads.

Only ops whose rounding does not depend on the number of rows take part.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import gcd
from typing import NamedTuple

from singe.core.arguments import axes_in
from singe.core.dispatch import apply
from singe.core.storage import Storage
from singe.core.strides import memory_order, replaced
from singe.core.tensor import Tensor, wrap
from singe.graph.ir import Node, same
from singe.graph.rewriting import Rewriter
from singe.ops.casting import CAST

from .. import tuning

Axes = list["int | None"]  # for each input, the axis that carries the rows, or None if every row needs all of it

_REDUCTIONS = ("sum", "mean", "max", "min", "any", "all")


def _broadcast(inputs: Sequence[Tensor], out: Tensor, axis: int) -> Axes:
    own = [axis - out.ndim + x.ndim for x in inputs]
    return [each if each >= 0 and x.shape[each] > 1 else None for each, x in zip(own, inputs)]


def _input_axes(name: str, attrs: tuple, inputs: Sequence[Tensor], out: Tensor, axis: int) -> Axes | None:  # type: ignore[type-arg]
    first, weights = inputs[0], [None] * (len(inputs) - 1)
    if name == "finished":
        product = _input_axes(attrs[0].name, attrs[1], inputs[: attrs[2]], out, axis)
        return product and product + _broadcast(inputs[attrs[2] :], out, axis)
    if name == "linear":
        return [axis, *weights] if axis < out.ndim - 1 and out.shape[-1] > 1 else None
    if name in ("layer_norm", "rms_norm"):
        return [axis, *weights] if axis < out.ndim - len(attrs[0]) else None
    if name in ("softmax", "log_softmax"):
        return [axis] if axis < attrs[0] % out.ndim == out.ndim - 1 else None
    if name in _REDUCTIONS:
        reduced = sorted(axes_in(name, attrs[0], first.ndim))
        is_trailing = reduced == list(range(first.ndim - len(reduced), first.ndim))
        return [axis] if reduced and axis < reduced[0] and is_trailing and first.layout.contiguous else None
    if name in ("attention", "matmul") and axis < out.ndim - 2:
        return _broadcast(inputs, out, axis)
    if name == "attention" and axis == out.ndim - 2 and not attrs[1]:
        return [first.ndim - 2, None, None, *_broadcast(inputs[3:], out, axis)]
    if name == "matmul" and axis == out.ndim - 2 and out.shape[-1] > 1:
        return [first.ndim - 2, None]
    return None


class Member(NamedTuple):
    node: Node
    axis: int
    input_axes: Axes


def _member(node: Node) -> Member | None:
    out = node.outputs[0]
    axes = [axis for axis in memory_order(out.layout.strides) if out.shape[axis] > 1]
    if node.writes or node.outputs[1:] or not node.inputs or not axes or not all(x.size for x in node.inputs):
        return None
    if node.op.elementwise:
        return Member(node, axes[0], _broadcast(node.inputs, out, axes[0]))
    found = _input_axes(node.op.name, node.attrs, node.inputs, out, axes[0])
    return Member(node, axes[0], found) if found else None


def cut(x: Tensor, axis: int | None, rows: int, of: int) -> Tensor:
    """The first few rows of `x`, out of so many."""
    if axis is None:
        return x
    return wrap(
        x.storage, x.layout.restrided(replaced(x.shape, axis, x.shape[axis] // of * rows), x.layout.strides), x.offset
    )


def row_bytes(x: Tensor, axis: int | None, of: int) -> int:
    return 0 if axis is None else x.shape[axis] // of * x.layout.strides[axis] * x.dtype.itemsize


class Run:
    """Consecutive nodes, all of whose results divide into `rows` equal parts that depend only on their own part."""

    def __init__(self) -> None:
        self.members: list[Member] = []
        self.made: dict[Storage, Tensor] = {}
        self.rows = 0

    def extend(self, member: Member) -> bool:
        node, out = member.node, member.node.outputs[0]
        rows = gcd(self.rows, out.shape[member.axis])
        inner = [(x, axis) for x, axis in zip(node.inputs, member.input_axes) if x.storage in self.made]
        if rows < 2 or (self.members and not inner):
            return False
        for x, axis in inner:
            part, first = self.made[x.storage].nbytes // rows, cut(x, axis, 1, rows)
            if (
                row_bytes(x, axis, rows) != part
                or x.offset + first.layout.low < 0
                or x.offset + first.layout.high > part
            ):
                return False
        self.members.append(member)
        self.made[out.storage], self.rows = out, rows
        return True

    def block_nodes(self, rows: int) -> Iterator[tuple[Node, Member]]:
        for member in self.members:
            node = member.node
            inputs = tuple([cut(x, axis, rows, self.rows) for x, axis in zip(node.inputs, member.input_axes)])
            out = cut(node.outputs[0], member.axis, rows, self.rows)
            yield Node(node.op, inputs, (out.dtype, out.shape) if node.op is CAST else node.attrs, (out,)), member

    def block_sizes(self, threads: int) -> list[int]:
        """The rows in a block: the likeliest choice first, where 0 says to run each node whole."""
        widest = max(x.nbytes for x in self.made.values()) // self.rows
        shared = {
            (x.storage, x.offset): x.nbytes
            for member in self.members
            for x, axis in zip(member.node.inputs, member.input_axes)
            if axis is None
        }
        weights, passed = sum(shared.values()), sum(x.nbytes for x in self.made.values())

        def evened(most: int) -> int:
            """A block of one row would make a product round otherwise."""
            blocks = -(-self.rows // max(1, most) // threads) * threads
            return next(
                (rows for rows in range(max(2, -(-self.rows // blocks)), self.rows) if self.rows % rows != 1), 0
            )

        def pays(rows: int) -> bool:
            """Each block reads all the weights again, unless they stay in the cache."""
            blocks = -(-self.rows // rows) if rows else 0
            if blocks < threads or passed < tuning.LEAST_BYTES_IN_BLOCKS:
                return False
            lines = min(x.size // x.shape[-1] for x in self.made.values()) // blocks
            return weights <= tuning.BLOCK_BYTES or weights * blocks < passed or lines >= tuning.ROWS_TO_HIDE_WEIGHTS

        sizes = [evened(tuning.BLOCK_BYTES * factor // 4 // widest) for factor in (4, 16, 1)]
        return list(dict.fromkeys([*filter(pays, sizes[:2]), 0, *sizes]))


def runs(nodes: Sequence[Node]) -> Iterator[Node | Run]:
    run = Run()
    for node in [*nodes, None]:
        member = node and _member(node)
        if member and run.extend(member):
            continue
        yield from [run] if run.members[1:] else [each.node for each in run.members]
        run = Run()
        if node and not (member and run.extend(member)):
            yield node


def _reduce_by_rows(graph: Rewriter, node: Node) -> Tensor | None:
    """A reduction to one number starts with its rows, so that it can share a run with what it reduces."""
    (x,), (out,), source = node.inputs, node.outputs, graph.sole_source(node.inputs[0])
    if source is None or not source.op.elementwise or not same(x, source.outputs[0]) or not x.layout.contiguous:
        return None
    extents = [extent for extent in x.shape if extent > 1]
    rows = extents[0] if extents[1:] else x.size // gcd(x.size, tuning.LONG_ROW * 16)
    is_long = x.nbytes > 2 * tuning.BLOCK_BYTES and x.size // rows >= 16
    if out.size > 1 or not is_long or x.dtype is not out.dtype or x.dtype.itemsize == 2:
        return None
    partial = apply(node.op, (x.reshape(rows, -1),), ((1,), False))
    return apply(node.op, (partial,), (None, False)).reshape(out.shape)


RULES = [(" ".join(_REDUCTIONS), _reduce_by_rows)]
