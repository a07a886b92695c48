"""Samples: seeded calls drawn from the cases, over dtypes, layouts, sizes and special values."""

from ..core.compat import load
from ..core.dtypes import DTYPES, FLOAT, complex64, float32, float64, int64
from .case import SUMMED
from .chance import Chance
from .coverage import op_table, planned_calls
from .differences import is_real_float, pullback, tensors_in, weights_like
from .inputs import LAYOUTS, Input, laid_out, ordinary, special_values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ..core.dtypes import DType
    from ..core.strides import Shape
    from ..core.tensor import Tensor
    from .case import Case

_FAMILIES = ("elementwise_cases", "array_cases", "network_cases", "numeric_cases", "fused_cases")
_SPECIAL_SHARE = 0.1  # of the elements, where a result depends on many: more would leave nothing but NaN

_ops_by_case: "dict[str, set[str]]" = {}


class Sample:
    """One call, `sample.function(*sample.inputs())`. Its `name` says what it is, and seeds its values.

    `variant` is a layout, or "empty", "0-d", "unlike" (operands of shapes that broadcast), "special", "large"
    or "backward" (the function's gradients).
    """

    def __init__(self, case: "Case", dtype: "DType", variant: str, n: int, seed: int) -> None:
        self.case = case
        self.dtype = dtype
        self.variant = variant
        self.n = n
        self.name = f"{case.name}({dtype}, {variant}, n={n}, seed={seed})"
        self.function = self._backward if variant == "backward" else case.function
        self.accuracy = SUMMED if variant == "backward" else case.accuracy

    def __repr__(self) -> str:
        return self.name

    def inputs(self) -> "list[Tensor]":
        """Fresh host tensors, the same every time."""
        chance = Chance(self.name)
        given = self.case.inputs(self.n) if self.case.inputs else self._elementwise_shapes()
        return [self._input(x if isinstance(x, Input) else Input(x), index, chance) for index, x in enumerate(given)]

    def _elementwise_shapes(self) -> "list[Shape]":
        n, arity = self.n, self.case.arity
        if self.variant == "unlike":
            return [(2, 1, n), (3, 1), ()][:arity]
        if self.variant == "special":  # room for every pair
            return [(len(special_values(self.dtype, True)) ** min(arity, 2),)] * arity
        return [() if self.variant == "0-d" else (n,) if self.variant in ("dense", "large") else (3, n)] * arity

    def _input(self, spec: Input, index: int, chance: Chance) -> "Tensor":
        dtype, domain = spec.dtype or self.dtype, spec.domain or self.case.domain
        special = special_values(dtype, not self.case.inputs) if self.variant == "special" and not spec.dtype else []

        def value_at(position: int) -> "Any":
            if special and not self.case.inputs:
                return special[position // len(special) ** (index % 2) % len(special)]
            return (
                chance.pick(special) if special and chance.unit() < _SPECIAL_SHARE else ordinary(dtype, domain, chance)
            )

        # The first input has the layout that the sample is named for, and the others may or may not.
        style = self.variant if self.variant in LAYOUTS and (index == 0 or chance.unit() < 0.5) else "dense"
        return laid_out(spec.shape, dtype, style, value_at)

    def _backward(self, *inputs: "Tensor") -> "Any":
        chance = Chance(self.name)
        weights = [weights_like(y, chance) for y in tensors_in(self.case.function(*inputs)) if is_real_float(y)]
        return pullback(self.case.function, len(inputs), False)(*(list(inputs) + weights))


def cases() -> "list[Case]":
    return [case for family in _FAMILIES for case in load("testing." + family).CASES]


def samples(
    op: "str | None" = None,
    *,
    dtypes: "Sequence[DType]" = DTYPES,
    per_case: "int | None" = None,
    large: bool = True,
    seed: int = 0,
) -> "list[Sample]":
    """The samples of every case, or of those that plan the op of the given name.

    `per_case` takes a seeded choice of that many from each case, and then its large one, unless `large` is off.
    """
    if op is not None and op not in op_table():
        raise ValueError(f"samples: there is no op named {op!r}")
    chosen = []
    for case in cases():
        chance = Chance(f"{case.name} {seed}")
        own = [dtype for dtype in dtypes if dtype.kind & case.kinds]
        if not own or (op is not None and op != case.name and op not in ops_of(case)):
            continue
        variants = _variants(case, own, chance)
        variants = variants if per_case is None else chance.some(variants, per_case)
        if large and case.large:
            variants.append((_usual(own), "large", case.large))
        chosen += [Sample(case, dtype, variant, n, seed) for dtype, variant, n in variants]
    return chosen


def _usual(dtypes: "list[DType]") -> "DType":
    return float32 if float32 in dtypes else dtypes[-1]


def _variants(case: "Case", dtypes: "list[DType]", chance: Chance) -> "list[tuple[DType, str, int]]":
    """Every size in the usual dtype, and in each dtype every layout and edge at a size of its own."""
    variants = [(_usual(dtypes), "dense", n) for n in case.sizes]
    for dtype in dtypes:
        names = [style for style in LAYOUTS if not (case.writes and style == "broadcast")]
        names += [edge for edge in case.edges if not (case.writes and edge == "unlike")]
        names += ["backward"] if case.order and dtype.kind == FLOAT else []
        if case.inputs and "special" in case.edges:  # scattered at random, so one sample might miss them
            variants += [(dtype, "special", n) for n in chance.some(case.sizes, 3)]
        variants += [(dtype, name, 0 if name == "empty" else chance.pick(case.sizes)) for name in names]
    return variants


def ops_of(case: "Case") -> "set[str]":
    """The names of the ops that a case plans in the reference, forward and backward."""
    if case.name not in _ops_by_case:
        names = set()
        for dtype in (int64, float32, float64, complex64):
            if dtype.kind & case.kinds and not case.raises:
                variant = "backward" if case.order and dtype.kind == FLOAT else "dense"
                sample = Sample(case, dtype, variant, case.sizes[:3][-1], 0)
                names |= {op.name for op, _, _ in planned_calls(sample.function, sample.inputs())}
        _ops_by_case[case.name] = names
    return _ops_by_case[case.name]
