"""Steps: a C kernel with its parameters, ready to run on any tensors of the planned layouts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from singe.core.compat import product
from singe.core.dtypes import BOOL, DType
from singe.core.interception import current
from singe.core.strides import coalesce

from . import interrupts
from ._kernels import ffi, lib
from .memory import NoData, pin
from .tuning import WATCHED_WORK, WORK_PER_THREAD

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Tensors

# The kernels that Ctrl-C may stop half-way. The others pass over their operands a few times at most, and finish, so
# that no elementwise write or scatter is ever half done.
_STOPPABLE = {"sg_attention", "sg_compiled", "sg_depthwise", "sg_integer_product", "sg_matrices", "sg_pool"}
_STOPPABLE |= {"sg_product", "sg_quantized_linear", "sg_recurrence", "sg_winograd"}


class BadIndex(Exception):
    """A kernel met an index out of range. Its planner turns this into the error that users see."""


class NotFinite(Exception):
    """A kernel that is right only for finite values met another. Its planner falls back on one that always is."""


def unless_not_finite(quick: Callable[..., None], plan_exact: Callable[[], Callable[..., None]]) -> Callable[..., None]:
    """Runs `quick`, or if that raises NotFinite, what `plan_exact` then plans."""
    exact = cache(plan_exact)

    def run(*operands: Any) -> None:
        try:
            quick(*operands)
        except NotFinite:
            exact()(*operands)

    return run


class Target:
    """An instruction set and a thread count: all that plans depend on besides the call."""

    couples = False  # whether a product may couple its terms, which changes its rounding

    def __init__(self, isa: str, threads: int) -> None:
        self.isa = isa
        self.threads = threads

    def find(self, dtype: DType, name: str) -> Any:
        """The address of a kernel for this dtype, or None."""
        return find(self.isa, "uint8" if dtype.kind == BOOL else dtype.name, name)

    def threads_for(self, work: int) -> int:
        return max(1, min(self.threads, work // WORK_PER_THREAD))

    def choose(self, key: str, candidates: Sequence[Any], rounds: bool = False) -> Any:
        """One of some JSON values for the decision `key`: the first, unless tuning. `rounds` if results may differ."""
        return candidates[0]

    def step(self, kernel: Any, ctype: str, work: int, /, **fields: Any) -> Step:
        return Step(kernel, ctype, fields, self.threads_for(work), work)


@cache
def find(isa: str, element: str, name: str) -> Any:
    return lib.sg_find(isa.encode(), element.encode(), name.encode()) or None


def bits_like(dtype: DType) -> str:
    """The element type whose kernels can move this dtype."""
    return f"uint{8 * dtype.itemsize}"


def nest(shape: Sequence[int], strides: Sequence[Sequence[int]]) -> dict[str, Any]:
    """The fields of an `sg_nest`."""
    extents, merged = coalesce(shape, strides)
    flat = [stride for each in merged for stride in each]
    return {"rank": len(extents), "size": product(extents), "extents": list(extents), "strides": flat}


@cache
def _array_of(ctype: Any) -> Any:
    return ffi.typeof(ffi.getctype(ctype, "[]"))


@cache
def _compound_members(ctype: Any) -> list[tuple[str, str, Any]]:
    return [(name, field.type.kind, field.type) for name, field in ctype.fields if field.type.kind != "primitive"]


class Step:
    def __init__(self, kernel: Any, ctype: str, fields: dict[str, Any], threads: int, work: int = 0) -> None:
        self.work, self.may_stop = work, ctype in _STOPPABLE
        self._owned: list[Any] = []
        params = self._new(ffi.typeof(ctype), [fields])
        self.address = ffi.new("sg_step *", [ffi.cast("sg_kernel", kernel), params, threads])

    def _new(self, ctype: Any, items: list[Any]) -> Any:
        """An array that lives as long as the step."""
        if ctype.kind == "struct":
            items = [self._filled(ctype, item) for item in items]
        array = ffi.new(_array_of(ctype), items)
        self._owned.append(array)
        return array

    def _filled(self, ctype: Any, fields: dict[str, Any]) -> dict[str, Any]:
        """A struct's initializer for cffi, in which each list that stands for a pointer has become an array."""
        filled = dict(fields)
        for name, kind, member in _compound_members(ctype):
            value = fields.get(name)
            if kind == "function":
                filled[name] = ffi.cast(member, value or 0)
            elif kind == "struct" and value is not None:
                filled[name] = self._filled(member, value)
            elif kind == "pointer" and isinstance(value, list):
                filled[name] = self._new(member.item, value)
        return filled

    def fail(self, status: int) -> None:
        if status == lib.SG_INTERRUPTED:
            raise interrupts.cause()
        if status == lib.SG_NO_MEMORY:
            raise MemoryError("cannot allocate a kernel's working memory")
        raise BadIndex if status == lib.SG_BAD_INDEX else NotFinite

    def kernel(self, count: int) -> Kernel:
        """A function that runs the step on `count` tensors, given as two tuples to be joined."""
        step, fail = self.address, self.fail
        run: Any = {2: lib.sg_run2, 3: lib.sg_run3, 4: lib.sg_run4}.get(count, lib.sg_run)

        def note(inputs: Tensors, outputs: Tensors) -> None:
            tape: Any = current()
            tape.note(self, inputs, outputs)

        # The common counts are spelled out, since for a small op this call is most of the cost.
        def two(inputs: Tensors, outputs: Tensors) -> None:
            a, b = inputs + outputs
            try:
                p, q = a.storage.pointer or pin(a), b.storage.pointer or pin(b)
            except NoData:
                return note(inputs, outputs)
            if status := run(step, p, a.offset, q, b.offset):
                fail(status)

        def three(inputs: Tensors, outputs: Tensors) -> None:
            a, b, c = inputs + outputs
            try:
                p, q, r = a.storage.pointer or pin(a), b.storage.pointer or pin(b), c.storage.pointer or pin(c)
            except NoData:
                return note(inputs, outputs)
            if status := run(step, p, a.offset, q, b.offset, r, c.offset):
                fail(status)

        def four(inputs: Tensors, outputs: Tensors) -> None:
            a, b, c, d = inputs + outputs
            try:
                p, q = a.storage.pointer or pin(a), b.storage.pointer or pin(b)
                r, s = c.storage.pointer or pin(c), d.storage.pointer or pin(d)
            except NoData:
                return note(inputs, outputs)
            if status := run(step, p, a.offset, q, b.offset, r, c.offset, s, d.offset):
                fail(status)

        def any_number(inputs: Tensors, outputs: Tensors) -> None:
            tensors = inputs + outputs
            try:
                pointers = [x.storage.pointer or pin(x) for x in tensors]
            except NoData:
                return note(inputs, outputs)
            if status := run(step, count, pointers, [x.offset for x in tensors]):
                fail(status)

        if self.may_stop and self.work >= WATCHED_WORK:
            run = interrupts.run_watched
            return any_number
        kernel = {2: two, 3: three, 4: four}.get(count, any_number)
        kernel.step = self  # type: ignore[attr-defined]
        return kernel
