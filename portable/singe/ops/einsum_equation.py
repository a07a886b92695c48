"""Reading an einsum's equation, and checking it against the shapes of the operands."""

from ..core.layout import MAX_RANK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from ..core.strides import Shape

    # An index for each axis: a letter, or "...[-1]" for the last axis under an ellipsis, and so on.
    Term = list[str]

MAX_OPERANDS = 256
MAX_CHARACTERS = 65_536

_ELLIPSIS = "..."


def parse(equation: str, shapes: "Sequence[Shape]") -> "tuple[list[Term], Term, dict[str, int]]":
    """The indices of each operand, those of the output, and the size of each index."""
    if len(equation) > MAX_CHARACTERS:
        raise ValueError(f"einsum: the equation has {len(equation)} characters, and the limit is {MAX_CHARACTERS}")
    if len(shapes) > MAX_OPERANDS:
        raise ValueError(f"einsum: there are {len(shapes)} operands, and the limit is {MAX_OPERANDS}")
    try:
        sides = "".join(equation.split()).split("->")
        if len(sides) > 2:
            raise ValueError("there is more than one '->'")
        texts = sides[0].split(",")
        if len(texts) != len(shapes):
            raise ValueError(f"the number of terms is {len(texts)}, but the number of operands is {len(shapes)}")
        terms = [_operand_term(text, shape) for text, shape in zip(texts, shapes)]
        sizes = _sizes(terms, shapes)
        return terms, _output_term(sides[1] if len(sides) == 2 else _implicit_output(terms), sizes), sizes
    except ValueError as error:
        problem = str(error)
    raise ValueError(f"einsum: in {equation!r}, {problem}")


def _letters(text: str) -> "list[str]":
    """The letters before a term's ellipsis and after it, or just its letters."""
    parts = text.split(_ELLIPSIS)
    if len(parts) > 2:
        raise ValueError(f"term {text!r} has more than one ellipsis")
    for character in "".join(parts):
        if not character.isalpha():
            what = "part of an ellipsis" if character == "." else "a letter"
            raise ValueError(f"{character!r} in term {text!r} is not {what}")
    return parts


def _expanded(parts: "list[str]", hidden: int) -> "Term":
    return list(parts[0]) + [f"...[{axis}]" for axis in range(-hidden, 0)] + list("".join(parts[1:]))


def _operand_term(text: str, shape: "Shape") -> "Term":
    parts = _letters(text)
    named = sum(map(len, parts))
    if named > len(shape) or (named < len(shape) and len(parts) == 1):
        raise ValueError(f"term {text!r} names {named} axes, but its operand has shape {shape}")
    return _expanded(parts, len(shape) - named)


def _sizes(terms: "list[Term]", shapes: "Sequence[Shape]") -> "dict[str, int]":
    sizes: "dict[str, int]" = {}
    for term, shape in zip(terms, shapes):
        for index, size in zip(term, shape):
            if size != shape[term.index(index)]:
                raise ValueError(f"index {index!r} repeats over axes of different sizes in shape {shape}")
            if sizes.get(index, 1) == 1:
                sizes[index] = size
            elif size not in (1, sizes[index]):
                raise ValueError(f"index {index!r} has size {sizes[index]}, but size {size} in shape {shape}")
    return sizes


def occurrences(terms: "Sequence[Iterable[str]]") -> "dict[str, int]":
    """How often each index occurs."""
    counts: "dict[str, int]" = {}
    for term in terms:
        for index in term:
            counts[index] = counts.get(index, 0) + 1
    return counts


def _implicit_output(terms: "list[Term]") -> str:
    lone = [index for index, count in occurrences(terms).items() if count == 1 and index.isalpha()]
    return _ELLIPSIS + "".join(sorted(lone))


def _output_term(text: str, sizes: "dict[str, int]") -> "Term":
    parts = _letters(text)
    hidden = len([index for index in sizes if not index.isalpha()])
    if hidden and len(parts) == 1:
        raise ValueError(f"the output has no ellipsis for the {hidden} axes that the operands' ellipses cover")
    term = _expanded(parts, hidden)
    if len(term) > MAX_RANK:
        raise ValueError(f"the output has {len(term)} axes, and the limit is {MAX_RANK}")
    for index in term:
        if index not in sizes:
            raise ValueError(f"output index {index!r} is in no operand")
        if term.count(index) > 1:
            raise ValueError(f"output index {index!r} is repeated")
    return term
