"""Control flow, sequences and optionals. A subgraph arrives as a function that returns a list."""

from ..host import Host
from . import one, operator, operators, sg

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...core.backend import Device
    from ...core.tensor import Tensor
    from . import Ints, Maybe, Value

    Body = Callable[..., list[Any]]

operators(
    {
        "Optional": lambda x=None, *, type=None: x,
        "SequenceConstruct": lambda *items: list(items),
        "SequenceEmpty": lambda *, dtype=1: [],
        "ConcatFromSequence": lambda items, *, axis, new_axis=0: (sg.stack if new_axis else sg.concat)(items, axis),
    }
)
operators(
    {
        "OptionalHasElement": lambda x=None: Host([x is not None], (), sg.bool),
        "SequenceLength": lambda x: Host([len(x)], ()),
    },
    measures=True,
)


@operator("If", steered=(0,))
def branch(condition: "Any", *, then_branch: "Body", else_branch: "Body") -> "Value":
    return tuple((then_branch if one(condition) else else_branch)())


def _stacked(rows: "list[list[Tensor]]", body: "Any", first: int, device: "Device") -> "list[Any]":
    """Each of the body's outputs from `first` on, over all iterations. With none, its declared type has to serve."""
    if rows:
        return [sg.stack(column) for column in zip(*rows)]
    shapes = [[0] + [n if type(n) is int else 0 for n in port.shape or ()] for port in body.ports[first:]]
    return [sg.zeros(shape, dtype=port.dtype, device=device) for shape, port in zip(shapes, body.ports[first:])]


@operator("Loop", steered=(0,), eager=True, wants="device")
def loop(limit: "Any" = None, condition: "Maybe" = None, *carried: "Any", body: "Body", device: "Device") -> "Value":
    going = sg.asarray(True, device=device) if condition is None else condition
    rows: "list[list[Tensor]]" = []
    count, state = 0, list(carried)
    while (limit is None or count < one(limit)) and going.item():
        results = body(sg.asarray(count, device=device), going, *state)
        going, state, count = results[0], results[1 : 1 + len(state)], count + 1
        if results[1 + len(state) :]:
            rows.append(results[1 + len(state) :])
    return tuple(state + _stacked(rows, body, 1 + len(state), device))


@operator("Scan", eager=True, wants="opset device")
def scan(
    *inputs: "Any",
    body: "Body",
    num_scan_inputs: int,
    directions: "Ints" = None,
    scan_input_axes: "Ints" = None,
    scan_input_directions: "Ints" = None,
    scan_output_axes: "Ints" = None,
    scan_output_directions: "Ints" = None,
    opset: int,
    device: "Device",
) -> "Value":
    if opset < 9:
        return _scan_batches(inputs[0], inputs[1:], body, num_scan_inputs, directions, device)
    state, lines, rows = list(inputs[:-num_scan_inputs]), [], []
    for i, x in enumerate(inputs[-num_scan_inputs:]):
        x = sg.moveaxis(x, scan_input_axes[i], 0) if scan_input_axes else x
        lines.append(x.flip(0) if scan_input_directions and scan_input_directions[i] else x)
    if len({len(x) for x in lines}) > 1:
        raise ValueError(f"the scanned inputs have different lengths, {[len(x) for x in lines]}")
    for items in zip(*lines):
        results = body(*(state + list(items)))
        state = results[: len(state)]
        rows.append(results[len(state) :])
    for i, y in enumerate(_stacked(rows, body, len(state), device)):
        y = y.flip(0) if scan_output_directions and scan_output_directions[i] else y
        state.append(sg.moveaxis(y, 0, scan_output_axes[i]) if scan_output_axes else y)
    return tuple(state)


def _scan_batches(lengths: "Maybe", inputs: "Any", body: "Body", count: int, back: "Ints", device: "Device") -> "Value":
    """In opset 8 every value has a batch axis first, and each sample has a length of its own."""
    samples, kept, longest = [], len(inputs) - count, inputs[-1].shape[1]
    for i, n in enumerate([longest] * len(inputs[-1]) if lengths is None else lengths.tolist()):
        own = [x[i] for x in inputs[:kept]] + [x[i, :n] for x in inputs[kept:]]
        results = scan(*own, body=body, num_scan_inputs=count, scan_input_directions=back, opset=9, device=device)
        padded = [sg.pad(y, [(0, longest - n)] + [(0, 0)] * (y.ndim - 1)) for y in results[kept:]]
        samples.append(list(results[:kept]) + padded)
    return tuple(_stacked(samples, body, 0, device))


@operator("SequenceMap", eager=True)
def sequence_map(items: "list[Tensor]", *others: "Any", body: "Any") -> "Value":
    rows = [body(item, *[x[i] if isinstance(x, list) else x for x in others]) for i, item in enumerate(items)]
    return tuple([[row[i] for row in rows] for i in range(len(body.ports))])


@operator("OptionalGetElement")
def optional_element(x: "Any") -> "Value":
    if x is None:
        raise ValueError("the optional is empty")
    return x


def _place(items: "list[Tensor]", position: "Any", last: int) -> int:
    place: int = last if position is None else one(position)
    if not -len(items) <= place <= last or last < 0:
        raise IndexError(f"position {place} is out of range for a sequence of {len(items)}")
    return place + len(items) if place < 0 else place


@operator("SequenceAt", steered=(1,))
def sequence_at(items: "list[Tensor]", position: "Any") -> "Value":
    return items[_place(items, position, len(items) - 1)]


@operator("SequenceInsert", steered=(2,))
def sequence_insert(items: "list[Tensor]", x: "Tensor", position: "Any" = None) -> "Value":
    place = _place(items, position, len(items))
    return items[:place] + [x] + items[place:]


@operator("SequenceErase", steered=(1,))
def sequence_erase(items: "list[Tensor]", position: "Any" = None) -> "Value":
    place = _place(items, position, len(items) - 1)
    return items[:place] + items[place + 1 :]


@operator("SplitToSequence", steered=(1,))
def split_to_sequence(x: "Tensor", split: "Any" = None, *, axis: int = 0, keepdims: int = 1) -> "Value":
    if split is None and not keepdims:
        return list(sg.unstack(x, axis))
    return list(sg.split(x, 1 if split is None else split, axis))
