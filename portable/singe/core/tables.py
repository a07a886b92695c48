"""Constant tensors that ops work out from sizes alone, such as an FFT's twiddles. They share one budget of bytes."""

from .interception import intercepted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Hashable

    from .dispatch import Tensors

_BUDGET = 32 << 20
_OVERHEAD = 1024  # of a tensor

_tables: "dict[Hashable, Tensors]" = {}
_spent = 0


def kept_tables(key: "Hashable", make: "Callable[[], Tensors]") -> "Tensors":
    """What `make` returns. Ask on each call: a plan that held on to it would escape the budget."""
    global _spent
    found = _tables.get(key)
    if found is None:
        with intercepted(None):  # a table outlives any capture
            found = make()
        cost = sum([x.layout.nbytes + _OVERHEAD for x in found])
        if cost <= _BUDGET:
            if _spent + cost > _BUDGET:
                _tables.clear()
                _spent = 0
            _spent += cost
            _tables[key] = found
    return found
