"""The order in which to contract the operands of an einsum, two at a time.

A set of indices is a bit mask. Each index must occur in two operands, or in one and the output.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    # Pairs of operands by number. The result of each pair takes the next unused number.
    Order = list[tuple[int, int]]

_MOST_FOR_SEARCH = 8  # the exhaustive search takes 3 ** operands steps


class _Volumes:
    """The number of elements that each set of indices spans."""

    def __init__(self, sizes: "Sequence[int]") -> None:
        self.known = {1 << index: size for index, size in enumerate(sizes)}
        self.known[0] = 1

    def __getitem__(self, indices: int) -> int:
        if indices not in self.known:
            volume, rest = 1, indices
            while rest:
                volume *= self.known[rest & -rest]
                rest &= rest - 1
            self.known[indices] = volume
        return self.known[indices]


def contraction_order(operands: "Sequence[int]", output: int, sizes: "Sequence[int]") -> "Order":
    """The order with the fewest multiplications for a few operands, and a greedy one for many."""
    return (_optimal if len(operands) <= _MOST_FOR_SEARCH else _greedy)(operands, output, _Volumes(sizes))


def _optimal(operands: "Sequence[int]", output: int, volumes: _Volumes) -> "Order":
    """Dynamic programming over groups of operands, which are bit masks too."""
    touched = [0]
    for indices in operands:
        touched += [earlier | indices for earlier in touched]
    everyone = len(touched) - 1
    surviving = [indices & (output | touched[everyone ^ group]) for group, indices in enumerate(touched)]

    best = [(0, 0)] * len(touched)  # each group's least cost, and one side of the split that has it
    for group in range(1, len(touched)):
        splits = []
        part = others = group & (group - 1)  # the first operand stays on the other side
        while part:
            rest = group ^ part
            splits.append((best[part][0] + best[rest][0] + volumes[surviving[part] | surviving[rest]], part))
            part = (part - 1) & others
        best[group] = min(splits, default=(0, 0))

    order: "Order" = []

    def number_of(group: int) -> int:
        part = best[group][1]
        if not part:
            return [1 << number for number in range(len(operands))].index(group)
        order.append((number_of(group ^ part), number_of(part)))
        return len(operands) + len(order) - 1

    number_of(everyone)
    return order


def _greedy(operands: "Sequence[int]", output: int, volumes: _Volumes) -> "Order":
    """Always contracts the pair that frees the most memory, and takes outer products last.

    Contracting one pair changes nothing for the others, so each is weighed once.
    """
    live = dict(enumerate(operands))
    choices: "dict[int, list[tuple[bool, int, int, int, int, int]]]" = {}  # with earlier operands, the best last
    order: "Order" = []
    while len(live) > 1:
        once = twice = thrice = 0
        for indices in live.values():
            once, twice, thrice = once | indices, twice | (once & indices), thrice | (twice & indices)
        for second, b in live.items():
            if second not in choices:
                choices[second] = []
                for first, a in live.items():
                    if first < second:
                        result = (a ^ b) | (a & b & (output | thrice))
                        growth = volumes[result] - volumes[a] - volumes[b]
                        choices[second].append((not a & b, growth, volumes[a | b], first, second, result))
                choices[second].sort(reverse=True)
            while choices[second] and choices[second][-1][3] not in live:
                choices[second].pop()
        first, second, result = min([pairs[-1] for pairs in choices.values() if pairs])[3:]
        del live[first], live[second], choices[first], choices[second]
        live[len(operands) + len(order)] = result
        order.append((first, second))
    return order
