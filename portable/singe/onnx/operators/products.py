"""Matrix products."""

from . import F, like, operator, operators, plus, sg, wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.tensor import Tensor
    from . import Maybe, Value

operators(
    {
        "MatMul": lambda a, b: sg.matmul(a, b),
        "Einsum": lambda *inputs, equation: sg.einsum(equation, *inputs),
        "Det": lambda x: like(sg.linalg.det(wide(x)), x),
    }
)


def scaled(x: "Tensor", factor: float) -> "Tensor":
    """Integers stay exact if the factor is whole."""
    return x if factor == 1 else x * (factor if x.dtype.is_floating_point or factor % 1 else int(factor))


@operator("Gemm")
def gemm(
    a: "Tensor",
    b: "Tensor",
    c: "Maybe" = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> "Value":
    x, weight = a.mT if transA else a, b if transB else b.mT
    c = None if c is None or not beta else scaled(c, beta)
    if alpha == 1 and (c is None or c.shape == weight.shape[:1]):
        return like(F.linear(x, weight, c), a)
    return like(plus(scaled(F.linear(x, weight), alpha), c), a)


@operator("GroupedMatMul", eager=True)
def grouped_matmul(
    x: "Tensor", weights: "Tensor", groups: "Tensor", bias: "Maybe" = None, *, transB: int = 0
) -> "Value":
    """The rows are sorted by their group, so that each weight is used once, where it lies."""
    weights, flat = weights if transB else weights.mT, groups.reshape(groups.size)
    if not flat.size:
        return sg.zeros(groups.shape + weights.shape[1:2], dtype=x.dtype, device=x.device)
    order = sg.argsort(flat)
    rows = sg.split(sg.take(x, order // groups.shape[1], 0), sg.bincount(flat).tolist())
    parts = [F.linear(each, weights[i], None if bias is None else bias[i]) for i, each in enumerate(rows)]
    return sg.take(sg.concat(parts), sg.argsort(order).reshape(groups.shape), 0)
