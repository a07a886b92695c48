"""Tiles of matrices in shared memory, and the two ways in which a block multiplies them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from singe import kernel as k
from singe.core.dtypes import HALVES, DType
from singe.kernel.values import context

from ..tuning import KNOWN_PIXELS
from .factors import Factor, is_stored

STEP = 4  # along the depth, of a thread's loads from a tile


@k.plain
def tiles_of(count: int, shape: tuple[int, ...], dtype: DType) -> Any:
    """Rows are padded so as to begin in different banks. For half floats, the target sees to that."""
    rows, length = shape
    return replace(k.shared((count, rows, length + STEP * (dtype not in HALVES)), dtype), shape=(count, rows, length))


@k.plain
def overlay(tiles: Any, *spent: Any) -> None:
    """The block meets, and then the tiles may take the room of others that it is done with."""
    with context().special("overlay", [tiles, *spent]):
        k.barrier()


def tile_bytes(rows: int, length: int, itemsize: int) -> int:
    return rows * (length + STEP * (itemsize > 2)) * itemsize


@k.plain
def _shares(tile: Any, factor: Factor) -> tuple[int, int, int]:
    """The width of the runs that fill a tile, how many a row has, and how many a thread copies."""
    width = min(factor[0].width, tile.shape[1])
    runs = tile.shape[1] // width
    return width, runs, k.ceil_div(tile.shape[0] * runs, k.block_size())


@k.plain
def _run(turn: Any, runs: int) -> tuple[Any, Any]:
    """The row and the run that this thread copies. Where it can be, that is plainly one run for all turns."""
    threads, number = k.block_size(), turn * k.block_size() + k.thread_id()
    if threads % runs:
        return number // runs, number % runs
    return turn * (threads // runs) + k.thread_id() // runs, k.thread_id() % runs


@k.plain
def pixels_of(tile: Any, factor: Factor, top: Any) -> list[Any]:
    """For `stage`, if the rows are an image's windows. Compilers would not take these divisions out of a loop."""
    (reader, *views), (_, runs, rounds) = factor, _shares(tile, factor)
    is_worthwhile = reader.has_gaps and reader.deep and rounds <= KNOWN_PIXELS
    return [reader.pixel(views, top + _run(turn, runs)[0]) for turn in range(rounds * is_worthwhile)]


def stage(tile: Any, factor: Factor, batch: Any, top: Any, left: Any, pixels: Any = ()) -> None:
    """Begin to fill a tile from a factor's element (top, left) on, with zeros beyond its edges."""
    (reader, *views), (width, runs, rounds) = factor, _shares(tile, factor)
    array = views[0][0]

    def copy(turn: Any, *known: Any) -> None:
        i, run = _run(turn, runs)
        j = run * width
        indices = (batch, top + i, left + j, *known)
        if tile.shape[0] * runs % k.block_size() == 0 or i < tile.shape[0]:
            if not is_stored(factor, indices):
                tile[i, j] = k.vector(*[k.cast(0, tile.dtype)] * width)
            elif reader.decodes or array.dtype is not tile.dtype:
                tile[i, j] = k.cast(reader.read(views, indices, width), tile.dtype)
            else:
                k.copy_async(tile, (i, j), array, reader.locate(views, indices)[1], width)

    if pixels:
        for turn, pixel in enumerate(pixels):
            copy(turn, pixel)
    else:
        for turn in range(rounds):
            copy(turn)


@dataclass(frozen=True)
class Registers:
    """Each thread sums a few rows by a few columns, over one of several slices of the depth."""

    shape: tuple[int, int]
    deep: tuple[bool, bool]  # whether each factor's tile has the depth as its last axis
    dtype: DType
    each: tuple[int, int]
    slices: int

    @property
    def threads(self) -> int:
        return self.slices * self.shape[0] * self.shape[1] // (self.each[0] * self.each[1])

    @k.plain
    def zeros(self) -> Any:
        sums = k.local(self.each[0] * self.each[1], self.dtype)
        for slot in range(sums.size):
            sums[slot] = k.cast(0, self.dtype)
        return sums

    def add_product(self, sums: Any, a: Any, b: Any) -> None:
        own, *lines = self._share()
        totals = tuple([sums[slot] for slot in range(sums.size)])
        for first in range(0, a.shape[self.deep[0]], STEP * self.slices):
            totals = self._advanced(totals, (a, b), lines, first + STEP * own)
        for slot, total in enumerate(totals):
            sums[slot] = total

    @k.plain
    def store(self, target: Any, sums: Any) -> None:
        """To a matrix for each slice. The block meets afterwards."""
        own, rows, columns = self._share()
        width = self._run(1)
        for at, row in enumerate(rows):
            for first in range(0, len(columns), width):
                run = [sums[at * len(columns) + first + step] for step in range(width)]
                target.store((own, row, columns[first]), run)
        k.barrier()

    def _run(self, side: int) -> int:
        return 1 if self.deep[side] else min(self.each[side], STEP)

    @k.plain
    def _share(self) -> tuple[Any, ...]:
        """This thread's slice, rows and columns. Neighbours take turns, so that they read different banks."""
        counts = [extent // each for extent, each in zip(self.shape, self.each)]
        own, *members = k.unravel(k.thread_id(), (self.slices, *counts))
        lines = [
            [(at // run * count + member) * run + at % run for at in range(each)]
            for each, count, member, run in zip(self.each, counts, members, map(self._run, (0, 1)))
        ]
        return own, *lines

    @k.plain
    def _advanced(self, totals: Any, tiles: Any, lines: Any, first: Any) -> tuple[Any, ...]:
        by_step = []
        for side, (tile, own) in enumerate(zip(tiles, lines)):
            if self.deep[side]:
                by_step.append(list(zip(*[tile.load((line, first), STEP) for line in own])))
            else:
                run = self._run(side)
                runs = [[tile.load((first + step, line), run) for line in own[::run]] for step in range(STEP)]
                by_step.append([tuple(x for values in each for x in values) for each in runs])
        for left, right in zip(*by_step):
            totals = [total + term for total, term in zip(totals, [x * y for x in left for y in right])]
        return tuple(totals)


@dataclass(frozen=True)
class TensorCores:
    shape: tuple[int, int]
    deep: tuple[bool, bool]
    dtype: DType  # of the factors
    threads: int
    slices: int = 1

    @k.plain
    def zeros(self) -> Any:
        return k.accumulator(self.shape)

    def add_product(self, sums: Any, a: Any, b: Any) -> None:
        k.multiply_tiles(sums, a if self.deep[0] else transposed(a), transposed(b) if self.deep[1] else b)

    def store(self, target: Any, sums: Any) -> None:
        k.store_tile(target[0], sums)


@k.plain
def transposed(tile: Any) -> Any:
    return replace(tile, shape=tile.shape[::-1], strides=tile.strides[::-1])
