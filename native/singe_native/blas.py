"""The `blas` feature: float32 and float64 products by a system's CBLAS, which is loaded at run time."""

from __future__ import annotations

import ctypes
import os
import sysconfig
from ctypes.util import find_library
from functools import cache
from typing import TYPE_CHECKING, Any

from singe.core.dtypes import DType, float32, float64
from singe.core.strides import coalesce, dense_strides

from . import products
from ._kernels import ffi, lib
from .cpu import NativeCPU
from .finishes import UNFINISHED
from .steps import Step, nest

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel

# What each name stands for, in order of preference. On Debian a bare "blas" may be any implementation.
_KNOWN = {
    "accelerate": ["/System/Library/Frameworks/Accelerate.framework/Accelerate"],
    "openblas": ["openblas", "libopenblas"],
    "netlib": [f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/blas/libblas.so.3", "cblas"],
}
_GEMMS = {float32: "cblas_sgemm", float64: "cblas_dgemm"}
_LARGEST = 2**31 - 1


@cache
def load(wanted: str | bool) -> tuple[str, dict[DType, Any]]:
    """A library's name and products, by name or path, or for True the best there is. Raises OSError if none loads."""
    failures = []
    for name in [wanted] if isinstance(wanted, str) else _KNOWN:
        for place in _KNOWN.get(name.lower(), [name]):
            try:
                library = ctypes.CDLL(place if os.path.dirname(place) else find_library(place) or place)
                addresses = {dtype: ctypes.cast(library[gemm], ctypes.c_void_p).value for dtype, gemm in _GEMMS.items()}
            except (OSError, AttributeError) as error:
                failures.append(str(error))
            else:
                return name, {dtype: ffi.cast("void *", address) for dtype, address in addresses.items()}
    raise OSError("; ".join(failures))


def _describe(rows: int, columns: int, row_stride: int, column_stride: int) -> tuple[bool, int] | None:
    """Whether a matrix lies transposed, and its leading dimension. None if CBLAS cannot take it."""
    ways = (False, rows, row_stride, columns, column_stride), (True, columns, column_stride, rows, row_stride)
    for transposed, lines, stride, length, step in ways:
        leading = stride if lines > 1 else length
        if (step == 1 or length == 1) and length <= leading <= _LARGEST and lines <= _LARGEST:
            return transposed, leading
    return None


def _plan(gemm: Any, call: Call) -> Kernel | None:
    p = products.describe(call.op, call.inputs[0], call.inputs[1], call.outputs[0], UNFINISHED)
    depth, columns = p.terms.size, p.columns

    # CBLAS takes one loop of rows, so any others join the batch.
    (*outer, rows), ((*a_steps, a_row),) = coalesce(p.rows.shape, p.rows.strides)
    a, b, _, c = p.batch.strides
    strides = [(*a, *a_steps), (*b, *[0] * len(outer)), (*c, *dense_strides((*outer, rows * columns))[:-1])]
    left, right = _describe(rows, depth, a_row, p.terms.strides[0][0]), _describe(depth, columns, p.b_row, p.b_column)
    if not left or not right:
        return None
    fields = {
        "gemm": gemm,
        "element_bytes": p.dtype.itemsize,
        "has_bias": len(call.inputs) > 2,
        "batch": nest((*p.batch.shape, *outer), strides),
        "rows": rows,
        "columns": columns,
        "depth": depth,
        "a_is_transposed": left[0],
        "a_leading": left[1],
        "b_is_transposed": right[0],
        "b_leading": right[1],
    }
    run = Step(ffi.addressof(lib, "sg_run_blas"), "sg_blas", fields, 1).kernel(4)
    return lambda inputs, outputs: run((inputs[0], inputs[1], inputs[-1]), outputs)


class BlasCPU(NativeCPU):
    """Operands whose strides or sizes CBLAS cannot express go to singe's own kernels."""

    def __init__(self, isa: str, threads: int, library: str) -> None:
        super().__init__(isa, threads)
        self._gemms = load(library)[1]

    def kernel(self, call: Call) -> Kernel | None:
        is_product = call.op.name in ("matmul", "linear") and all(x.size for x in call.inputs)
        gemm = self._gemms.get(call.outputs[0].dtype) if is_product else None
        return (gemm and _plan(gemm, call)) or super().kernel(call)
