"""An elementwise op as a formula in real numbers, of which a complex input or result is two."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from singe import bitcast, where
from singe.core.dispatch import Op
from singe.core.dtypes import DType, bool_, complex_of, float16, float32, float64, int32, real_of
from singe.core.elements import flat_values
from singe.core.interception import intercepted
from singe.core.tensor import Tensor
from singe.kernel.formulas import Flat, Notes
from singe.ops.tracing import Inexpressible, Tracing

from ...complexes import FORMULAS

if TYPE_CHECKING:
    from singe.core.dispatch import Attrs, Tensors


class _Notes(Notes):
    """A complex tensor's `context` is its two parts."""

    def __init__(self, inputs: int, has_doubles: bool) -> None:
        super().__init__(inputs)
        self._has_doubles = has_doubles
        self._widens = True

    def joined(self, parts: Any) -> Tensor:
        return Tracing.tensor(self, complex_of(parts[0].dtype), tuple(parts))  # which `Notes` would refuse

    def parts(self, x: Tensor) -> Any:
        if not x.dtype.is_complex:
            return (x if x.layout.mode else self.tensor(x.dtype, self.number(x)),)
        if x.layout.mode is self:
            return x.context
        if x.layout.mode or x.ndim:
            raise Inexpressible
        (value,) = flat_values(x)
        return tuple([self.noted("constant", part, real_of(x.dtype)) for part in (value.real, value.imag)])

    def run(self, op: Op, tensors: Tensors, attrs: Attrs) -> Any:
        if op.name == "cast":
            return self._cast(tensors[0], attrs[0], op)
        if op.family != "map" or not (tensors[-1].dtype.is_complex or op.name == "make_complex"):
            return super().run(op, tensors, attrs)
        result = op.infer(tuple([x.layout for x in tensors]), *attrs).dtype
        # A formula may ask for more precision than its operands have. That is a wish, where a user's cast is an order.
        widens, self._widens = self._widens, self._has_doubles
        answer = FORMULAS[op.name](*[part for x in tensors for part in self.parts(x)])
        self._widens = widens
        return self.joined([x.astype(real_of(result), copy=False) for x in answer]) if result.is_complex else answer

    def _cast(self, x: Tensor, dtype: DType, op: Op) -> Any:
        parts = self.parts(x)
        if dtype.is_complex:
            real = real_of(dtype) if self._widens else float32
            parts = (*parts, self.noted("constant", 0.0, real))[:2]
            return self.joined([part.astype(real, copy=False) for part in parts])
        if x.dtype.is_complex and dtype is bool_:
            return (parts[0] != 0) | (parts[1] != 0)
        if dtype is float64 and not self._has_doubles:
            raise Inexpressible
        return super().run(
            op, (_rounded_to_odd(*parts),) if (x.dtype, dtype) == (float64, float16) else parts, (dtype,)
        )


def _rounded_to_odd(x: Tensor) -> Tensor:
    """The float32 from which a second rounding gives what one would have."""
    single = x.astype(float32)
    bits, back = bitcast(single, int32), single.astype(float64)
    return bitcast(where(back == x, bits, where(abs(back) > abs(x), bits - 1, bits) | 1), float32)


@lru_cache(maxsize=1024)
def formula_of(op: Op, attrs: Attrs, dtypes: tuple[DType, ...], has_doubles: bool) -> Flat | None:
    """None if the op must be run step by step."""
    notes, inputs, count = _Notes(sum([1 + dtype.is_complex for dtype in dtypes]), has_doubles), [], 0
    for dtype in dtypes:
        parts = [notes.tensor(real_of(dtype), count + part) for part in range(1 + dtype.is_complex)]
        inputs.append(notes.joined(parts) if dtype.is_complex else parts[0])
        count += len(parts)
    try:
        with intercepted(None):
            results = notes.run(op, tuple(inputs), attrs)
        results = [results] if isinstance(results, Tensor) else results
        numbers = tuple([notes.number(part) for x in results for part in notes.parts(x)])
    except Inexpressible:
        return None
    return Flat(tuple(notes.steps), numbers)
