"""einsum's equations, against NumPy. An input is an equation, a NUL, and bytes that choose the operands' shapes."""

import itertools

import numpy as np

import singe as sg

ADDRESS_SPACE = 2 << 30
MAX_VOLUME = 4096  # of all the indices together, which is what the work can grow to


def seeds():
    equations = ["ij,jk->ik", "ii", "iji->ji", "...ij,j...->i...", "i, j, k -> kji", "ab,bc,cd,da,", "bij,bjk", "->"]
    for equation in [*equations, "ab,bc,cd,de,ef,fa,a,b,c,Z->aZ"]:
        yield equation.encode() + b"\0"
        yield equation.encode() + b"\0" + bytes(range(1, 40, 3))


def shapes_for(equation, choices):
    """Shapes that mostly fit the equation, and sometimes broadcast or disagree."""
    choose = itertools.chain(choices, itertools.repeat(0)).__next__
    sizes, volume = {}, 1
    for term in equation.partition("->")[0].split(","):
        shape = []
        for index in "".join(term.split()).replace("...", "<=>"[choose() % 4 :])[:66]:
            if index not in sizes:
                sizes[index] = (2, 3, 1, 2, 4, 1, 3, 0)[choose() % 8] if volume * 4 <= MAX_VOLUME else 1
                volume *= sizes[index] or 1
            size = {6: 1, 7: sizes[index] // 2}.get(choose() % 16, sizes[index])
            shape.append(size if np.prod([each or 1 for each in shape]) * size <= MAX_VOLUME else 1)
        yield shape[:64]


def check(data):
    text, _, choices = data[:400].partition(b"\0")
    equation = text.decode(errors="replace")
    arrays = [(np.arange(np.prod(shape, dtype=int)) % 5 - 1).reshape(shape) for shape in shapes_for(equation, choices)]
    try:
        ours = sg.einsum(equation, *map(sg.asarray, arrays))
    except ValueError as error:
        assert str(error).startswith("einsum: "), error
        ours = None
    try:
        theirs = np.einsum(equation, *arrays)
    except ValueError:
        return  # singe also takes letters outside ASCII, and more operands
    assert ours is not None, "NumPy accepts it"
    np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)
