"""Einstein summation. Each operand is reduced on its own, and then they are contracted in pairs."""

from ..core.arguments import tensor_of
from ..core.cache import remember
from ..core.dtypes import widened
from .contraction import contract
from .einsum_equation import parse
from .einsum_order import contraction_order
from .maps import common
from .views import diagonal, moveaxis, permute_dims

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..core.strides import Shape
    from ..core.tensor import Tensor
    from .contraction import AxisPairs
    from .einsum_equation import Term

_recipes: "dict[tuple[str, tuple[Shape, ...]], _Recipe]" = {}


def _axes(term: "Term", indices: "Term") -> "Shape":
    return tuple([term.index(index) for index in indices])


def _among(index: str, terms: "Sequence[Term]") -> bool:
    return any(index in term for term in terms)


class _Preparation:
    """What one operand needs first: diagonals for its repeated indices, and a sum over those that it alone has."""

    def __init__(self, shape: "Shape", term: "Term", elsewhere: "Sequence[Term]") -> None:
        self.shape = tuple([size for size in shape if size != 1])
        self.diagonals = []
        term = list(term)
        for index in sorted(set(term)):
            while term.count(index) > 1:
                first = term.index(index)
                second = term.index(index, first + 1)
                self.diagonals.append((first, second))
                term = term[:first] + term[first + 1 : second] + term[second + 1 :] + [index]
        self.term = [index for index in term if _among(index, elsewhere)]
        self.summed = _axes(term, [index for index in term if index not in self.term])

    def __call__(self, x: "Tensor") -> "Tensor":
        x = x.reshape(self.shape)
        for axes in self.diagonals:
            x = diagonal(moveaxis(x, axes, (-2, -1)))
        return x.sum(self.summed, dtype=x.dtype) if self.summed else x


class _Recipe:
    """All that follows from an equation and the shapes of its operands."""

    def __init__(self, equation: str, shapes: "Sequence[Shape]") -> None:
        terms, output, sizes = parse(equation, shapes)
        self.shape = tuple([sizes[index] for index in output])
        # An axis of size 1 broadcasts, which is the same as not being there.
        terms = [[index for index, size in zip(term, shape) if size != 1] for term, shape in zip(terms, shapes)]
        output = [index for index in output if sizes[index] != 1]
        self.preparations = [
            _Preparation(shape, terms[number], terms[:number] + terms[number + 1 :] + [output])
            for number, shape in enumerate(shapes)
        ]
        terms = [preparation.term for preparation in self.preparations]

        indices = sorted(sizes)
        masks = [sum([1 << bit for bit in _axes(indices, term)]) for term in terms + [output]]
        self.steps: "list[tuple[int, int, AxisPairs, AxisPairs]]" = []
        for first, second in contraction_order(masks[:-1], masks[-1], [sizes[index] for index in indices]):
            a, b = terms[first], terms[second]
            terms[first] = terms[second] = []
            shared = [index for index in a if index in b and _among(index, terms + [output])]
            summed = [index for index in a if index in b and index not in shared]
            self.steps.append(
                (first, second, (_axes(a, summed), _axes(b, summed)), (_axes(a, shared), _axes(b, shared)))
            )
            terms.append(shared + [index for index in a + b if (index in a) != (index in b)])
        self.order = _axes(terms[-1], output)
        self.roundings = len(self.steps) + len([each for each in self.preparations if each.summed])

    def __call__(self, operands: "Sequence[Tensor]") -> "Tensor":
        dtype = common([x.dtype for x in operands])[0]
        working = widened(dtype) if self.roundings > 1 else dtype
        live = {number: self.preparations[number](x.astype(working, copy=False)) for number, x in enumerate(operands)}
        for number, (first, second, summed, shared) in enumerate(self.steps, len(operands)):
            live[number] = contract(live.pop(first), live.pop(second), summed, shared)
        return permute_dims(live.popitem()[1], self.order).reshape(self.shape).astype(dtype, copy=False)


def einsum(equation: str, *operands: "Tensor | Sequence[Tensor]") -> "Tensor":
    """Multiply the operands, whose axes the equation names, and sum over the indices that the output lacks.

    `einsum("bij,bjk->bik", a, b)` is a batch of matrix products. The operands may also come as one list.
    """
    if not isinstance(equation, str):
        raise TypeError(f"einsum: the equation must be a string, not {type(equation).__name__}")
    listed = operands[0] if len(operands) == 1 and isinstance(operands[0], (list, tuple)) else operands
    tensors = [tensor_of("einsum", x) for x in listed]
    key = (equation, tuple([x.shape for x in tensors]))
    return (_recipes.get(key) or remember(_recipes, key, _Recipe(*key)))(tensors)
