"""Elementwise ops as formulas that a kernel can evaluate: a map, a composite of maps or a fused group.

The op is first flattened, by running its decomposition on tensors that only take notes.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.dispatch import Op
from ..core.dtypes import BOOL, HALVES, DType
from ..core.elements import flat_values
from ..core.interception import intercepted
from ..core.tensor import Tensor
from ..ops.tracing import Inexpressible, Tracing
from . import language as k
from .values import cast, compute

if TYPE_CHECKING:
    from ..core.dispatch import Attrs, Tensors


class Flat(NamedTuple):
    """Values are numbered through the inputs and then the steps. A step is `(name, operands, dtype)`."""

    steps: tuple[tuple[str, Any, DType], ...]
    results: tuple[int, ...]


class Notes(Tracing):
    def __init__(self, inputs: int) -> None:
        self.inputs = inputs
        self.steps: list[tuple[str, Any, DType]] = []

    def tensor(self, dtype: DType, value: Any) -> Tensor:
        if dtype.is_complex:
            raise Inexpressible
        return super().tensor(dtype, value)

    def noted(self, name: str, operands: Any, dtype: DType) -> Tensor:
        self.steps.append((name, operands, dtype))
        return self.tensor(dtype, self.inputs + len(self.steps) - 1)

    def number(self, x: Tensor) -> Any:
        if x.layout.mode is not self and (x.layout.mode or x.ndim):
            raise Inexpressible
        return (x if x.layout.mode else self.noted("constant", flat_values(x)[0], x.dtype)).context

    def run(self, op: Op, tensors: Tensors, attrs: Attrs) -> Any:
        if op.elementwise and op.decompose:
            return op.decompose(tensors, *attrs)
        if not op.elementwise and op.name != "bitcast":
            raise Inexpressible
        source = tensors[-1].dtype
        is_cast = op.name in ("cast", "bitcast")
        result = attrs[0] if is_cast else op.infer(tuple([x.layout for x in tensors]), *attrs).dtype
        if op.name in ("bitcast", "nextafter") and (source in HALVES or result in HALVES or source.kind == BOOL):
            raise Inexpressible
        return self.noted(op.name, tuple(map(self.number, tensors)), result)


@lru_cache(maxsize=1024)
def flattened(op: Op, attrs: Attrs, dtypes: tuple[DType, ...]) -> Flat | None:
    """None if the op needs what kernels lack: complex numbers, or the bits of a half float."""
    notes = Notes(len(dtypes))
    try:
        with intercepted(None):
            results = notes.run(op, tuple([notes.tensor(dtype, i) for i, dtype in enumerate(dtypes)]), attrs)
        numbers = tuple(map(notes.number, [results] if isinstance(results, Tensor) else results))
    except Inexpressible:
        return None
    return Flat(tuple(notes.steps), numbers)


@k.plain
def evaluate(formula: Flat, inputs: Any) -> list[Any]:
    """Inside a kernel: the results for these numbers."""
    values = list(inputs)
    for name, operands, dtype in formula.steps:
        given = [operands] if name == "constant" else [values[operand] for operand in operands]
        if name == "bitcast":
            values.append(k.bitcast(given[0], dtype))
        else:
            values.append(cast(given[0] if name in ("constant", "cast") else compute(name, *given), dtype))
    return [values[result] for result in formula.results]
