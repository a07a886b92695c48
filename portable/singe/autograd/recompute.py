"""Activation checkpointing.

The function is recorded as usual, so every leaf that it touches gets its gradient, but its nodes keep a
ticket in place of each saved tensor. The first ticket to be presented runs the function again.
"""

from ..core.dtypes import bool_, dtype_named
from ..core.interception import current
from ..core.tensor import Tensor
from ..ops.views import bitcast
from .keeper import Keeper, guard
from .switch import enable_grad, is_grad_enabled
from .trees import map_leaves, tensors_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from .keeper import Kept


def checkpoint(function: "Callable[..., Any]", *args: "Any", use_reentrant: "Any" = None, **kwargs: "Any") -> "Any":
    """`function(*args, **kwargs)`, saving nothing for backward, which calls it again with the same random stream.

    `use_reentrant` is accepted for PyTorch's sake, and changes nothing.
    """
    outer = current()
    if not is_grad_enabled() or (outer and not outer.has_values):  # a compiled graph plans its own memory
        return function(*args, **kwargs)
    run = _FirstRun(function, (args, kwargs))
    with run:
        return run.call()


def _fingerprint(x: Tensor) -> "Any":
    """The sum of a tensor's bits. It shows changes that leave no other trace, as through `data` or NumPy."""
    if x.layout.mode or x.dtype.is_complex:
        return None
    if x.dtype is bool_:
        return x.sum().item()
    bits = dtype_named(f"int{8 * x.dtype.itemsize}")
    return bitcast(x, bits).sum(dtype=bits).item()


class _Run(Keeper):
    """One call of the function: the ops that it recorded, the tensors that they saved, and its random draws."""

    def __init__(self) -> None:
        self.trace: "list[Any]" = []
        self.tensors: "dict[int, Kept]" = {}
        self.draws: "dict[object, list[Any]]" = {}  # by generator

    def note(self, name: str, inputs: "Sequence[Tensor]") -> None:
        self.trace.append((name, [(x.shape, x.dtype, x.storage.version) for x in inputs]))


class _Rerun(_Run):
    def __init__(self, first: _Run) -> None:
        super().__init__()
        self.draws = {generator: list(reversed(places)) for generator, places in first.draws.items()}

    def keep(self, x: Tensor) -> "Kept":
        kept = self.tensors[len(self.tensors)] = guard(x)
        return kept

    def draw(self, generator: object, advance: "Callable[[], Any]") -> "Any":
        places = self.draws.get(generator)
        return places.pop() if places else advance()


class _FirstRun(_Run):
    def __init__(self, function: "Callable[..., Any]", arguments: "Any") -> None:
        super().__init__()
        self.function = function
        # Outsiders can change shared memory without a trace.
        self.arguments = map_leaves(lambda x: x.clone() if isinstance(x, Tensor) and x.storage.shared else x, arguments)
        self.versions = self.argument_versions()
        self.fingerprints: "list[Any]" = []  # by ticket

    def argument_versions(self) -> "list[int]":
        return [x.storage.version for x in tensors_in(self.arguments)]

    def call(self) -> "Any":
        return self.function(*self.arguments[0], **self.arguments[1])

    def keep(self, x: Tensor) -> "Callable[[], Kept]":
        ticket = len(self.fingerprints)
        self.fingerprints.append(_fingerprint(x))
        return lambda: self.redeem(ticket)

    def draw(self, generator: object, advance: "Callable[[], Any]") -> "Any":
        place = self.outer.draw(generator, advance) if self.outer else advance()
        self.draws.setdefault(generator, []).append(place)
        return place

    def redeem(self, ticket: int) -> "Kept":
        if ticket not in self.tensors:
            self.tensors = self.recompute()
        kept = self.tensors.pop(ticket)
        if _fingerprint(kept[0]) != self.fingerprints[ticket]:
            raise RuntimeError(
                "checkpoint: the function gave other values the second time: something it uses has changed"
            )
        return kept

    def recompute(self) -> "dict[int, Kept]":
        if self.argument_versions() != self.versions:
            raise RuntimeError("checkpoint: an argument has been changed in place, so its results cannot be recomputed")
        rerun = _Rerun(self)
        with enable_grad(), rerun:
            self.call()
        # This run is still under way if the function itself takes gradients, so its trace may be the shorter.
        for first, second in zip(self.trace, rerun.trace + [None]):
            if first != second:
                raise RuntimeError(
                    f"checkpoint: the function did not repeat its call of {first[0]}: it took another path, "
                    "or a tensor that it uses has been changed in place"
                )
        return rerun.tensors
