"""Forms derived from a weight, such as packed panels, which last until the weight is next written to.

`identity` tells a form from any other of the same storage. A string is quickest, because it remembers its hash.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable

from singe.core.interception import current, intercepted
from singe.core.tensor import Tensor


def _is_graph_constant(x: Tensor) -> bool:
    """While a graph's steps are noted, its constants are the only storage that keeps forms."""
    tape = current()
    return tape is not None and not tape.has_values and x.storage.derived is not None


def kept(derive: Callable[[Tensor], Tensor], identity: Hashable) -> Callable[[Tensor], Tensor]:
    """`derive`, whose result is a new tensor, run once for each weight."""

    def cached(x: Tensor) -> Tensor:
        key, forms = (identity, x.layout.dtype, x.offset), x.storage.derived or x.storage.forms()
        result: Tensor | None = forms.entries.get(key)
        if not isinstance(result, Tensor):
            with intercepted(None if _is_graph_constant(x) else current()):
                result = derive(x)
            forms.keep(key, result, result.layout.nbytes)
        return result

    return cached


def kept_if_reused(derive: Callable[[Tensor], Tensor], identity: Hashable) -> Callable[[Tensor], Tensor | None]:
    """Like `kept`, but None until a tensor proves to be a weight, by being met twice with no write in between."""
    derived = kept(derive, identity)

    def cached(x: Tensor) -> Tensor | None:
        key, forms = (identity, x.layout.dtype, x.offset), x.storage.derived or x.storage.forms()
        result = forms.entries.get(key)
        if result is None and not _is_graph_constant(x):
            forms.keep(key, False, 0)
            return None
        return result if isinstance(result, Tensor) else derived(x)

    return cached
