"""Gather and scatter."""

from ..core.elements import locate
from ..core.strides import dense_strides, stretched
from ..ops.gathering import Selection
from .loops import Runs
from .scalars import scalar_op

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from ..core.dispatch import Call, Kernel, Tensors
    from ..core.strides import Shape


class _Walk:
    """A selection in row-major runs, beside the array that its elements go to or come from."""

    def __init__(self, selection: Selection, partner_strides: "Shape") -> None:
        self.selection = selection
        self.runs = Runs(selection.shape, [partner_strides, selection.strides] + selection.index_strides, in_order=True)
        self.partner_step, self.step = self.runs.steps[:2]

    def places(self, partner_start: int, start: int, indices: "Tensors") -> "Iterator[tuple[int, int, Any]]":
        """For each run: its start in the partner, its length, and its places in the array.

        The places are a list, or just the first of them where the indices stay the same along the run.
        """
        selection = self.selection
        located = [locate(index) for index in indices]
        for firsts, count in self.runs.walk([partner_start, start] + [first for _, first in located]):
            first, varying = firsts[1], []
            for which, (source, _) in enumerate(located):
                step = self.runs.steps[2 + which]
                chosen = _checked(selection, which, source.read(firsts[2 + which], count if step else 1, step))
                if step:
                    varying.append((chosen, selection.steps[which]))
                else:
                    first += chosen[0] * selection.steps[which]
            if not varying:
                yield firsts[0], count, first
                continue
            places = self.spelled_out(first, count)
            for chosen, stride in varying:
                places = [place + index * stride for place, index in zip(places, chosen)]
            yield firsts[0], count, places

    def spelled_out(self, first: int, count: int) -> "Any":
        return range(first, first + count * self.step, self.step) if self.step else [first] * count


def _checked(selection: Selection, which: int, indices: "list[int]") -> "list[int]":
    extent = selection.extents[which]
    if min(indices) >= 0 and max(indices) < extent:
        return indices
    for index in indices:
        if not (-extent if selection.wraps else 0) <= index < extent:
            raise selection.out_of_range(which, index)
    return [index % extent for index in indices]


def plan_gather(call: "Call") -> "Kernel":
    selection = Selection(call.inputs[0], call.inputs[1:], call.attrs[0])
    walk = _Walk(selection, dense_strides(selection.shape))

    def kernel(inputs: "Tensors", outputs: "Tensors") -> None:
        (source, start), (target, target_start) = locate(inputs[0], raw=True), locate(outputs[0], raw=True)
        for first, count, places in walk.places(target_start, start, inputs[1:]):
            values = source.read(places, count, walk.step) if isinstance(places, int) else source.pick(places)
            target.write(first, 1, values)

    return kernel


def plan_scatter(call: "Call") -> "Kernel":
    (result,), values, (pattern, combine) = call.outputs, call.inputs[1], call.attrs
    selection = Selection(result, call.inputs[2:], pattern)
    walk = _Walk(selection, stretched(values.shape, values.strides, len(selection.shape)))
    merge = None if combine == "set" else scalar_op(combine, result.dtype)[1]

    def kernel(inputs: "Tensors", outputs: "Tensors") -> None:
        if outputs[0] is not inputs[0]:
            outputs[0].copy_(inputs[0])
        (source, start), (target, target_start) = locate(inputs[1], not merge), locate(outputs[0], not merge)
        for _ in walk.places(start, target_start, inputs[2:]):
            pass  # a bad index must be found before anything is written
        for first, count, places in walk.places(start, target_start, inputs[2:]):
            given = source.read(first, count, walk.partner_step)
            if isinstance(places, int):
                if walk.step:
                    merged = list(map(merge, target.read(places, count, walk.step), given)) if merge else given
                    target.write(places, walk.step, merged)
                    continue
                places = [places] * count
            if merge:
                totals = dict(zip(places, target.pick(places)))
                for place, value in zip(places, given):
                    totals[place] = merge(totals[place], value)
                given = [totals[place] for place in places]
            target.put(places, given)

    return kernel
