"""CUDA's own forms of matrix tiles and asynchronous copies. preludes/tiles.cuh has the instructions."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from singe.core.dtypes import HALVES, bfloat16, float32
from singe.kernel import ir

if TYPE_CHECKING:
    from .cuda import Cuda
    from .renderer import Renderer

_ROWS, _COLUMNS, _DEPTH = 16, 8, 16  # of one instruction


class _Sums(NamedTuple):
    """How a matrix is dealt out: so many warps down and across, each with `m` by `n` pieces."""

    down: int
    across: int
    m: int
    n: int

    @property
    def type(self) -> str:
        return f"Sums<{', '.join(map(str, self))}>"

    @property
    def slots(self) -> int:
        return 4 * self.m * self.n


def _dealt(shape: tuple[int, ...], warps: int) -> _Sums:
    """To as many warps as can be, and then so that they read least."""
    rows, columns = shape[0] // _ROWS, shape[1] // _COLUMNS
    ways = [
        _Sums(down, across, rows // down, columns // across)
        for down, across in product(range(1, warps + 1), repeat=2)
        if down * across <= warps and not rows % down and not columns % across
    ]
    return min(ways, key=lambda way: (way.slots, way.m * _ROWS + way.n * _COLUMNS))


def _suits(sums: ir.Tile, a: ir.Tile, b: ir.Tile) -> bool:
    """A dense tile of such a shape, or the transpose of one, also starts on 16 bytes, as `ldmatrix` needs."""
    whole = not (sums.shape[0] % _ROWS or sums.shape[1] % _COLUMNS or a.shape[1] % _DEPTH)
    dense = all(tile.strides in ((tile.shape[1], 1), (1, tile.shape[0])) for tile in (a, b))
    return whole and dense and sums.memory.dtype is float32 and a.memory.dtype is b.memory.dtype in HALVES


def _products(program: ir.Program, name: str) -> list[tuple[ir.Tile, ...]]:
    return [s.tiles for s in ir.walk(program.body) if isinstance(s, ir.Special) and s.name == name]


class TensorCores:
    """Takes over each matrix of sums whose every product is of half floats, in whole pieces."""

    def __init__(self, dialect: Cuda) -> None:
        self.dialect = dialect
        program = dialect.program
        products = _products(program, "multiply_tiles")
        unfit = {tiles[0].memory for tiles in products if program.threads % 32 or not _suits(*tiles)}
        products = [tiles for tiles in products if tiles[0].memory not in unfit]
        self._sums = {sums.memory: _dealt(sums.shape, program.threads // 32) for sums, _, _ in products}
        for sums, *factors in _products(program, "multiply_strips"):  # which are only ever made to suit
            warps = program.threads // 32
            self._sums[sums.memory] = _Sums(warps, 1, sums.shape[0] // _ROWS // warps, sums.shape[1] // _COLUMNS)
            products.append((sums, *[tile for tile in factors if tile.memory.space == "shared"]))
        # Each row gets its own pattern, or each 128 bytes if rows are shorter.
        rows = {tile.memory: max(tile.strides) for tiles in products for tile in tiles[1:]}
        self._swizzles = {memory: max(6, (row & -row).bit_length() - 1) for memory, row in rows.items()}

    def size(self, memory: ir.Memory) -> int:
        return self._sums[memory].slots if memory in self._sums else memory.size

    def placed(self, memory: ir.Memory, offset: str) -> str:
        return f"swizzled<{self._swizzles[memory]}>({offset})" if memory in self._swizzles else offset

    def emit(self, renderer: Renderer, statement: ir.Special) -> bool:
        if statement.name == "wait_copies":
            renderer.emit("wait_copies();", *self.dialect.barrier())
            return True
        if statement.name == "copy_async":
            return self._copy(renderer, statement.body)
        memory = statement.tiles[statement.name == "store_tile"].memory
        sums, first = self._sums.get(memory), statement.tiles[0]
        if sums is None:
            return False
        each_slot = ["#pragma unroll", f"for (int slot = 0; slot < {sums.slots}; slot++)"]
        if statement.name == "clear_tile":
            renderer.emit(*each_slot, f"    {memory.name}[slot] = 0;")
        elif statement.name == "store_tile":
            offset = self._offset(renderer, first, f"{sums.type}::row(slot)", f"{sums.type}::column(slot)")
            value = f"{memory.name}[slot]"
            (store,) = self.dialect.store(first.memory, offset, value)
            renderer.emit(*each_slot, f"    if ({sums.type}::takes_part()) {store}")
        else:
            _, a, b = statement.tiles
            flags = ", ".join(str(int(x)) for x in (b.memory.dtype is bfloat16, a.strides[0] == 1, b.strides[0] == 1))
            renderer.emit(
                f"{sums.type}::add_product<{a.shape[1]}, {flags}>({memory.name},",
                f"    {self._finder(renderer, a) if a.memory.space == 'shared' else a.memory.name},",
                f"    {self._finder(renderer, b)});",
            )
        return True

    def _finder(self, renderer: Renderer, tile: ir.Tile) -> str:
        return f"[=](int row, int column) {{ return &{self._element(renderer, tile)}; }}"

    def _element(self, renderer: Renderer, tile: ir.Tile) -> str:
        """At a row and a column. Tiles of whole patterns are all alike, so a loop over them finds it only once."""
        memory, (down, across) = tile.memory, tile.strides
        if tile.shape[0] * tile.shape[1] % (8 << self._swizzles[memory]):
            return self.dialect.element(memory, self._offset(renderer, tile, "row", "column"))
        within = self.placed(memory, f"row * {down} + column * {across}")
        return f"{memory.name}[{renderer.text(tile.offset)} + {within}]"

    def _offset(self, renderer: Renderer, tile: ir.Tile, row: str, column: str) -> str:
        return f"({renderer.text(tile.offset)} + {row} * {tile.strides[0]} + {column} * {tile.strides[1]})"

    def _copy(self, renderer: Renderer, body: ir.Block) -> bool:
        """The hardware copies 4, 8 or 16 aligned bytes as they are. All else goes through registers."""
        accesses = [statement for statement in body if not isinstance(statement, ir.Compute)]
        load, store = accesses[0], accesses[-1]
        if not (len(accesses) == 2 and isinstance(load, ir.Load) and isinstance(store, ir.Store)):
            return False
        source, target, dialect = load.place, store.place, self.dialect
        count, dtype = len(store.values), target.memory.dtype
        alike = store.values == load.results and source.memory.dtype is dtype
        spaces = (source.memory.space, target.memory.space) == ("global", "shared")
        if not (alike and spaces) or count * dtype.itemsize not in (4, 8, 16):
            return False
        renderer.block([statement for statement in body if statement not in accesses])
        ends = [(place.memory, renderer.text(place.offset)) for place in (target, source)]
        tests = [renderer.within(place) for place in (source, target) if place.bounds]
        with renderer.braces(f"if ({' && '.join(tests + [dialect.aligned(*end, count) for end in ends])})"):
            renderer.emit(
                f"copy_async<{count * dtype.itemsize}>(&{dialect.element(*ends[0])}, &{dialect.element(*ends[1])});"
            )
        with renderer.braces("else"):
            renderer.block(accesses)
        return True
