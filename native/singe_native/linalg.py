"""Factorizations and solvers. Complex solutions and determinants are decomposed into a factorization and its uses."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe.core.compat import product
from singe.core.dispatch import Call, apply_all
from singe.core.dtypes import complex_of, float32, real_of
from singe.core.layout import Layout
from singe.linalg.common import require, require_finite
from singe.linalg.elimination import factored
from singe.linalg.triangular import require_regular
from singe.ops.grids import tril
from singe.ops.views import diagonal

from ._kernels import lib
from .rewrites import copying, row_major
from .steps import Step, Target, nest
from .tuning import MATRIX_ROW_WORK, SMALLEST_FLOCK, WORK_PER_TASK

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors

_WITHOUT_VECTORS = {"eigvalsh": "eigh", "svdvals": "svd"}


class _BadMatrix(Exception):
    pass


class _Factoring(Step):
    def fail(self, status: int) -> None:
        if status == lib.SG_BAD_MATRIX:
            raise _BadMatrix
        super().fail(status)


def _explain(call: Call, inputs: Tensors, outputs: Tensors) -> None:
    """Raise what the decomposition would have, if anything."""
    name = call.op.name
    if name == "cholesky":
        require(name, diagonal(outputs[0]).real > 0, "is not positive definite")
    elif name in ("solve", "inv"):
        if call.attrs[0]:
            require_regular(call.attrs[0], factored(inputs[0].mT if any(call.attrs[1:]) else inputs[0])[0])
    elif name == "solve_triangular":
        if call.attrs[2]:
            require_regular(call.attrs[2], inputs[0])
    elif name == "schur":
        require(call.attrs[0], ~outputs[0][..., 0].isnan(), "did not converge")
    else:
        require_finite(name, tril(inputs[0]) if name in ("eigh", "eigvalsh") else inputs[0])
        require(name, ~outputs[name == "svd"].isnan(), "did not converge")


def _count(call: Call) -> int:
    name, first, last = call.op.name, call.outputs[0], call.outputs[-1]
    if name == "svd":
        return max(first.shape[-1], last.shape[-2])
    if name == "qr":
        return first.shape[-1]
    return last.shape[-1] if name in ("eigh", "inv", "solve", "solve_triangular") else 0


def _strides(x: Layout, batch: tuple[int, ...]) -> list[int]:
    """Broadcast to the batch, and in real elements."""
    parts = 2 if x.dtype.is_complex else 1
    strides = [stride * parts if extent > 1 else 0 for extent, stride in zip(x.shape, x.strides)]
    return [0] * (len(batch) + 2 - x.ndim) + strides


def _address(target: Target, call: Call, batch: tuple[int, ...]) -> Any:
    name, a = call.op.name, call.inputs[0]
    prefix = "complex_" if a.dtype.is_complex and name != "schur" else ""
    general = target.find(real_of(a.dtype), prefix + _WITHOUT_VECTORS.get(name, name))
    if not general or not a.size:
        return None
    if name == "solve" and product(batch) > product(a.shape[:-2]):
        return None  # a matrix with many right-hand sides should be factored only once
    small = all(x.contiguous and x.shape[:-2] == batch and max(x.shape[-2:]) <= lib.SG_SMALL_SIDE for x in call.inputs)
    in_lanes = small and product(batch) >= SMALLEST_FLOCK and not (name == "solve" and call.attrs[1])
    return (in_lanes and target.find(a.dtype, "small_" + name)) or general


def _row_order(target: Target, call: Call) -> Kernel | None:
    (pivots,), (rows,) = call.inputs, call.attrs
    address = target.find(float32, "row_order")
    fields = {"batch": {"size": product(pivots.shape[:-1])}, "rows": rows, "columns": pivots.shape[-1]}
    return target.step(address, "sg_matrices", 0, **fields).kernel(2) if address and pivots.size else None


def rewrite(target: Target, call: Call) -> Plan | None:
    dtype = call.inputs[0].dtype
    if call.op.name == "schur" and not dtype.is_complex:
        return lambda inputs: apply_all(call.op, (inputs[0].astype(complex_of(dtype)),), call.attrs)
    return copying(call, row_major) if call.op.name == "row_order" else None


def kernel(target: Target, call: Call) -> Kernel | None:
    name, a, b = call.op.name, call.inputs[0], call.inputs[-1]
    if name == "row_order":
        return _row_order(target, call)
    batch = (call.outputs[0] if len(call.inputs) > 1 else a).shape[:-2]
    address = _address(target, call, batch)
    if not address:
        return None
    left, right = _strides(a, batch), _strides(b, batch)
    (rows, columns), count = a.shape[-2:], _count(call)
    work = min(rows, columns) * (max(rows, columns) * (min(rows, columns) + count) // 8 + MATRIX_ROW_WORK)
    fields: dict[str, Any] = {
        "batch": nest(batch, [left[:-2], right[:-2]]),
        "rows": rows,
        "columns": columns,
        "count": count,
        "strides": left[-2:][:: -1 if name == "solve" and call.attrs[1] else 1] + right[-2:],
        "matrices_per_task": -(-4 * WORK_PER_TASK // work),
    }
    if name == "solve_triangular":
        fields["upper"], fields["unit"], _ = call.attrs
    work *= product(batch)
    step = _Factoring(address, "sg_matrices", fields, target.threads_for(work), work)
    run = step.kernel(len(call.inputs + call.outputs))

    def checked(inputs: Tensors, outputs: Tensors) -> None:
        try:
            return run(inputs, outputs)
        except _BadMatrix:
            pass
        _explain(call, inputs, outputs)

    return checked
