"""Large products through cuBLASLt, where it is installed.

Its matrices are column-major, so it is asked for the transposed product, of the right factor by the left.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import singe
from singe.core.dispatch import allocate
from singe.core.dtypes import HALVES, bfloat16, complex64, complex128, float16, float32, float64, uint8

from .. import tuning
from ..vendors import ffi
from .contractions import Finish
from .factors import Reader
from .groups import RUN_BYTES, View, are_aligned
from .libraries import Library, address, library
from .schedules import Product, Schedule, finisher

if TYPE_CHECKING:
    from singe.core.tensor import Tensor

    from ..runtime import Launch
    from .target import Target

_PREFIX = "cublasLt"
_FUNCTIONS = {
    "Create": "size_t *",
    "MatmulDescCreate": "size_t *, int, int",
    "MatrixLayoutCreate": "size_t *, int, uint64_t, uint64_t, int64_t",
    "MatmulPreferenceCreate": "size_t *",
    **{
        f"{kind}SetAttribute": "size_t, int, void *, size_t"
        for kind in ("MatmulDesc", "MatrixLayout", "MatmulPreference")
    },
    **{f"{kind}Destroy": "size_t" for kind in ("MatmulDesc", "MatrixLayout", "MatmulPreference")},
    "MatmulAlgoGetHeuristic": f"{'size_t, ' * 7} int, void *, int *",
    "Matmul": f"size_t, size_t, void *, {'size_t, ' * 4} void *, {'size_t, ' * 4} void *, size_t, size_t, size_t",
}

# From cublasLt.h and library_types.h.
_TYPES = {float32: 0, float64: 1, float16: 2, complex64: 4, complex128: 5, bfloat16: 14}
_COMPUTE_32F, _COMPUTE_64F, _COMPUTE_TF32 = 68, 70, 77
_TRANSPOSE_A, _TRANSPOSE_B, _EPILOGUE, _BIAS_POINTER = 3, 4, 7, 8
_NO_EPILOGUE, _BIAS = 1, 4
_BATCH_COUNT, _BATCH_STRIDE = 5, 6
_MAX_WORKSPACE, _REDUCTIONS, _ALIGNMENTS = 1, 3, (5, 6, 7, 8)
_REDUCED_IN_FULL_PRECISION = 2
_HEURISTIC_WORDS = 12  # of eight bytes: the algorithm, and then the size of its workspace


def joined(target: Target, product: Product, own: list[Schedule]) -> list[Schedule]:
    """Our schedules, with the library's best algorithms before or after them."""
    count, rows, columns, depth = product.sizes
    factors = product.a, product.b
    fits = all(type(reader) is Reader and _is_matrix(views[0]) for reader, *views in factors)
    fits = fits and _is_matrix(product.out) and product.dtype in _TYPES and min(product.sizes) > 0
    if not fits or max(product.sizes) >= 2**31 or count > tuning.LIBRARY_STACK or target.runtime.name != "cuda":
        return own
    is_quick = product.dtype in HALVES or _is_tf32(product)
    takes_a_pass = bool(product.finish.formula) and not _addend(product)
    is_large = count * rows * columns * depth >= tuning.LIBRARY_PRODUCT[is_quick][takes_a_pass] and own[0][0] == "tiled"
    theirs = [("cublas", rank) for rank in range(tuning.LIBRARY_ALGORITHMS)]
    return theirs + own if is_large else own + theirs


def _is_tf32(product: Product) -> bool:
    return product.dtype in (float32, complex64) and singe.features().tf32


def _is_matrix(x: View) -> bool:
    layout, ranks = x
    if ranks != (1, 1, 1):
        return False
    return bool(layout.strides[2] == 1 and layout.shape[2] <= _pitch(x) < 2**31 and layout.strides[0] >= 0)


def _pitch(x: View) -> int:
    return int(x[0].strides[1] if x[0].shape[1] > 1 else x[0].shape[2])


@cache
def _handle(lt: Library) -> int:
    return lt.make("Create")


class _Matmul:
    """The descriptors of one product."""

    def __init__(self, lt: Library, product: Product, biased: bool, addend: View) -> None:
        self.lt = lt
        scalar = product.sums
        compute = (
            _COMPUTE_TF32 if _is_tf32(product) else _COMPUTE_64F if scalar in (float64, complex128) else _COMPUTE_32F
        )
        epilogue = _BIAS if biased else _NO_EPILOGUE
        flags = {_TRANSPOSE_A: product.b[0].deep, _TRANSPOSE_B: not product.a[0].deep, _EPILOGUE: epilogue}
        self.operation = self._new("MatmulDesc", (compute, _TYPES[scalar]), flags, {})
        self.matrices = [self._matrix(x) for x in (product.b[1], product.a[1], addend, product.out)]
        number = "double" if compute == _COMPUTE_64F else "float"
        self.zero, self.one = ffi.new(f"{number}[2]"), ffi.new(f"{number}[2]", [1])

    def _new(self, kind: str, arguments: Sequence[int], narrow: dict[int, int], wide: dict[int, int]) -> int:
        handle = self.lt.make(f"{kind}Create", *arguments)
        self.lt.destroy_with(self, f"{kind}Destroy", handle)
        for size, attributes in ((4, narrow), (8, wide)):
            for attribute, value in attributes.items():
                self.lt.call(f"{kind}SetAttribute", handle, attribute, ffi.new(f"int{8 * size}_t *", int(value)), size)
        return handle

    def _matrix(self, x: View) -> int:
        (count, lines, length), stride = x[0].shape, x[0].strides[0]
        arguments = _TYPES[x[0].dtype], length, lines, _pitch(x)
        return self._new("MatrixLayout", arguments, {_BATCH_COUNT: count}, {_BATCH_STRIDE: stride * (count > 1)})

    def algorithm(self, rank: int) -> Any:
        """That far down the library's own list, or None if the list is empty."""
        wishes = {_REDUCTIONS: _REDUCED_IN_FULL_PRECISION, **dict.fromkeys(_ALIGNMENTS, RUN_BYTES)}
        preference = self._new("MatmulPreference", (), wishes, {_MAX_WORKSPACE: tuning.LIBRARY_WORKSPACE_BYTES})
        results, count = ffi.new("uint64_t[]", _HEURISTIC_WORDS * (rank + 1)), ffi.new("int *")
        question = _handle(self.lt), self.operation, *self.matrices, preference, rank + 1
        self.lt.attempt("MatmulAlgoGetHeuristic", *question, results, count)
        return ffi.new("uint64_t[]", list(results)[_HEURISTIC_WORDS * (count[0] - 1) :]) if count[0] else None


def _addend(product: Product) -> View | None:
    """The matrix that the finish adds after any bias, if it does nothing else."""
    formula, extras = product.finish.formula, product.extras[product.finish.biased :]
    if not formula or len(extras) != 1 or len(formula.steps) != 1:
        return None
    (name, operands, _), (x,) = formula.steps[0], extras
    is_alike = _is_matrix(x) and x[0].dtype is product.out[0].dtype
    return x if name == "add" and sorted(operands) == [0, 1] and is_alike else None


def scheduled(target: Target, product: Product, schedule: Schedule, fallback: Callable[[], Launch]) -> Launch:
    """The library adds a bias and a residual. Its ReLU loses NaNs and its GELU is approximate, so the rest is ours."""
    lt = library(target.runtime, _PREFIX, _FUNCTIONS)
    if lt is None:
        return fallback()
    biased = product.finish.biased and product.extras[0][0].strides[-1] == 1 and product.sizes[0] == 1
    addend = _addend(product) if biased == product.finish.biased else None
    matmul = _Matmul(lt, product, biased, addend or product.out)
    algorithm = matmul.algorithm(schedule[1])
    if algorithm is None:
        return fallback()
    rest = Finish() if addend else replace(product.finish, biased=product.finish.biased and not biased)
    remainder = replace(product, finish=rest, extras=product.extras[biased:])
    finish = finisher(target, remainder, product.out) if rest != Finish() else None
    unaligned, bias, handle = cache(fallback), ffi.new("size_t *"), _handle(lt)

    def multiply(tensors: Sequence[Tensor]) -> None:
        a, b, *extras, out, workspace = map(address, tensors)
        right, left, added, result = matmul.matrices
        if biased:
            bias[0] = extras[0]
            lt.call("MatmulDescSetAttribute", matmul.operation, _BIAS_POINTER, bias, 8)
        terms = (matmul.one, extras[-1], added) if addend else (matmul.zero, out, added)
        rooms = out, result, algorithm, workspace, room.size, lt.stream
        lt.call("Matmul", handle, matmul.operation, matmul.one, b, right, a, left, *terms, *rooms)

    start, room = target.launcher.foreign(multiply), product.out[0].result((max(algorithm[8], 1),), uint8)

    def run(tensors: Sequence[Tensor]) -> None:
        if not are_aligned(tensors):
            return unaligned()(tensors)
        start((*tensors, allocate(room)))
        if finish:
            finish((tensors[-1], *tensors[2 + biased :]))

    return run
