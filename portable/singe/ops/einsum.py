"""Einstein summation. Each operand is reduced on its own, and then they are contracted in pairs."""

from ..core.arguments import tensor_of
from ..core.dispatch import planned
from ..core.dtypes import widened
from .contraction import Contraction, Rearrangement
from .einsum_equation import occurrences, parse
from .einsum_order import contraction_order
from .maps import common
from .products import MATMUL
from .views import diagonal, moveaxis

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ..core.dispatch import Layouts, Op
    from ..core.strides import Shape
    from ..core.tensor import Tensor
    from .einsum_equation import Term


def _axes(term: "Term", indices: "Term") -> "Shape":
    return tuple([term.index(index) for index in indices])


def _shape(term: "Term", sizes: "dict[str, int]") -> "Shape":
    return tuple([sizes[index] for index in term])


def _among(index: str, terms: "Sequence[Term]") -> bool:
    return any(index in term for term in terms)


class _Preparation:
    """What one operand needs first: diagonals for its repeated indices, and a sum over those that it alone has."""

    def __init__(self, shape: "Shape", term: "Term", users: "dict[str, int]") -> None:
        self.shape = tuple([size for size in shape if size != 1])
        self.diagonals = []
        term = list(term)
        for index in sorted(set(term)):
            while term.count(index) > 1:
                first = term.index(index)
                second = term.index(index, first + 1)
                self.diagonals.append((first, second))
                term = term[:first] + term[first + 1 : second] + term[second + 1 :] + [index]
        self.term = [index for index in term if users[index] > 1]
        self.summed = _axes(term, [index for index in term if index not in self.term])
        self.is_needed = self.shape != shape or bool(self.diagonals or self.summed)

    def __call__(self, x: "Tensor") -> "Tensor":
        x = x.reshape(self.shape)
        for axes in self.diagonals:
            x = diagonal(moveaxis(x, axes, (-2, -1)))
        return x.sum(self.summed, dtype=x.dtype) if self.summed else x


class _Recipe:
    """All that follows from an equation and the layouts of its operands."""

    def __init__(self, op: "Op", layouts: "Layouts", attrs: "tuple[str]") -> None:
        shapes = [x.shape for x in layouts]
        terms, output, sizes = parse(attrs[0], shapes)
        result = tuple([sizes[index] for index in output])
        # An axis of size 1 broadcasts, which is the same as not being there.
        terms = [[index for index, size in zip(term, shape) if size != 1] for term, shape in zip(terms, shapes)]
        output = [index for index in output if sizes[index] != 1]
        users = occurrences([set(term) for term in terms + [output]])
        preparations = [_Preparation(shape, term, users) for shape, term in zip(shapes, terms)]
        terms = [preparation.term for preparation in preparations]

        indices = sorted(sizes)
        bits = {index: bit for bit, index in enumerate(indices)}
        masks = [sum([1 << bits[index] for index in term]) for term in terms + [output]]
        self.steps: "list[tuple[int, int, Contraction]]" = []
        for first, second in contraction_order(masks[:-1], masks[-1], [sizes[index] for index in indices]):
            a, b = terms[first], terms[second]
            terms[first] = terms[second] = []
            shared = [index for index in a if index in b and _among(index, terms + [output])]
            summed = [index for index in a if index in b and index not in shared]
            pairs = [(_axes(a, chosen), _axes(b, chosen)) for chosen in (summed, shared)]
            self.steps.append((first, second, Contraction(_shape(a, sizes), _shape(b, sizes), *pairs)))
            terms.append(shared + [index for index in a + b if (index in a) != (index in b)])
        self.finish = Rearrangement(_shape(terms[-1], sizes), _axes(terms[-1], output), result)

        self.preparations = [(number, each) for number, each in enumerate(preparations) if each.is_needed]
        self.dtype = common([x.dtype for x in layouts])[0]
        roundings = len(self.steps) + len([each for each in preparations if each.summed])
        self.working = widened(self.dtype) if roundings > 1 else self.dtype
        self.casts = any(x.dtype is not self.working for x in layouts)

    def __call__(self, operands: "Sequence[Tensor]") -> "Tensor":
        live: "list[Any]" = [x.astype(self.working, copy=False) for x in operands] if self.casts else list(operands)
        for number, prepare in self.preparations:
            live[number] = prepare(live[number])
        for first, second, contract in self.steps:
            live.append(contract(live[first], live[second]))
            live[first] = live[second] = None
        result = self.finish(live[-1])
        return result.astype(self.dtype, copy=False) if self.casts else result


def einsum(equation: str, *operands: "Tensor | Sequence[Tensor]") -> "Tensor":
    """Multiply the operands, whose axes the equation names, and sum over the indices that the output lacks.

    `einsum("bij,bjk->bik", a, b)` is a batch of matrix products. The operands may also come as one list.
    """
    if not isinstance(equation, str):
        raise TypeError(f"einsum: the equation must be a string, not {type(equation).__name__}")
    listed = operands[0] if len(operands) == 1 and isinstance(operands[0], (list, tuple)) else operands
    tensors: "list[Tensor]" = list(listed)  # type: ignore[arg-type]
    recipe: _Recipe = planned(_Recipe, MATMUL, tuple([tensor_of("einsum", x).layout for x in tensors]), (equation,))
    return recipe(tensors)
