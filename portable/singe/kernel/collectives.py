"""What a whole block does together, written in the language itself."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from ..core.dtypes import DType, float32, widened
from . import language as k
from .arrays import Array, unravel
from .values import cast, compute, context


@k.plain
def _combined(name: str, a: Any, b: Any) -> Any:
    return compute(name, a, b)


def _across_subgroups(value: Any, name: str) -> Any:
    count = k.block_size() // k.subgroup_size()
    if count > 1:
        parts = k.shared(count, value.dtype)
        if k.lane_id() == 0:
            parts[k.subgroup_id()] = value
        k.barrier()
        value = parts[0]
        for other in range(1, count):
            value = _combined(name, value, parts[other])
        k.barrier()  # in a loop, the next round writes to the same parts
    return value


def block_sum(value: Any) -> Any:
    """The sum over the block, for each of its threads."""
    return _across_subgroups(k.subgroup_sum(value), "add")


def block_max(value: Any) -> Any:
    """The greatest in the block, or NaN if any is."""
    return _across_subgroups(k.subgroup_max(value), "maximum")


def block_min(value: Any) -> Any:
    """The least in the block, or NaN if any is."""
    return _across_subgroups(k.subgroup_min(value), "minimum")


class Accumulator(NamedTuple):
    """A matrix of sums that is spread over the threads of a block."""

    shape: tuple[int, int]
    mine: Array  # the elements whose row-major position is this thread's number, modulo the block's size


@k.plain
def _special(name: str, *parts: Any) -> Any:
    tiles = [
        replace(part.mine, shape=part.shape, strides=(0, 0)) if type(part) is Accumulator else part for part in parts
    ]
    return context().special(name, tiles)


@k.plain
def _places(sums: Accumulator) -> list[tuple[Any, ...]]:
    """For each of a thread's sums: whether it lies in the matrix, and its row and column."""
    rows, columns = sums.shape
    firsts = range(0, rows * columns, k.block_size())
    inside = [first + k.block_size() <= rows * columns or first + k.thread_id() < rows * columns for first in firsts]
    return [(valid, *unravel(first + k.thread_id(), sums.shape)) for valid, first in zip(inside, firsts)]


@k.plain
def _check_tile(name: str, tile: Any, shape: tuple[int, int]) -> None:
    if not isinstance(tile, Array) or tile.memory.space != "shared":
        raise TypeError(f"{name}: tiles must be in shared memory")
    if tile.shape != shape:
        raise ValueError(f"{name}: expected a tile of shape {shape}, not {tile.shape}")


@k.plain
def accumulator(shape: tuple[int, int], dtype: DType = float32) -> Accumulator:
    """A matrix of zeros, for `multiply_tiles` to add to."""
    rows, columns = shape
    sums = Accumulator(shape, k.local(k.ceil_div(rows * columns, k.block_size()), widened(dtype)))
    with _special("clear_tile", sums):
        for slot in range(sums.mine.size):
            sums.mine[slot] = 0
    return sums


def multiply_tiles(sums: Accumulator, a: Array, b: Array) -> None:
    """sums += a @ b, for matrices in shared memory. The block meets before and after."""
    depth = a.shape[-1]
    _check_tile("multiply_tiles", a, (sums.shape[0], depth))
    _check_tile("multiply_tiles", b, (depth, sums.shape[1]))
    k.barrier()
    with _special("multiply_tiles", sums, a, b):
        places = _places(sums)
        totals = tuple([sums.mine[slot] for slot in range(len(places))])
        dtype = sums.mine.dtype
        for step in range(depth):
            totals = tuple(
                [
                    total + cast(a[row, step], dtype) * cast(b[step, column], dtype) if inside else total
                    for total, (inside, row, column) in zip(totals, places)
                ]
            )
        for slot, total in enumerate(totals):
            sums.mine[slot] = total
    k.barrier()


def store_tile(target: Array, sums: Accumulator) -> None:
    """Copy the sums to a matrix in shared memory. The block meets before and after."""
    _check_tile("store_tile", target, sums.shape)
    k.barrier()
    with _special("store_tile", target, sums):
        for slot, (inside, row, column) in enumerate(_places(sums)):
            if inside:
                target[row, column] = sums.mine[slot]
    k.barrier()
