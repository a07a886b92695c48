"""Checks of the arguments that layers are built and called with. `layer` is the one to blame."""

from ..core.arguments import integer, integers, real_number, tensor_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.arguments import Ints
    from ..core.strides import Shape
    from ..core.tensor import Tensor


def count(layer: object, what: str, value: int, least: "int | None" = 1) -> int:
    number = integer(type(layer).__name__, what, value)
    if least is not None and number < least:
        raise ValueError(f"{type(layer).__name__}: {what} must be at least {least}, not {number}")
    return number


def per_axis(layer: object, what: str, value: "Ints", rank: int, least: "int | None" = 1) -> "Shape":
    """One integer for each of `rank` axes, from that many or from one."""
    values = integers(type(layer).__name__, what, value)
    if len(values) not in (1, rank):
        raise ValueError(f"{type(layer).__name__}: {what} must be one integer or {rank}, not {value}")
    return tuple([count(layer, what, number, least) for number in values]) * (rank // len(values))


def probability(layer: object, what: str, value: float) -> float:
    number = real_number(type(layer).__name__, what, value)
    if not 0 <= number <= 1:
        raise ValueError(f"{type(layer).__name__}: {what} must be a probability, not {value}")
    return number


def check_divides(layer: object, what: str, whole: int, by: str, parts: int) -> None:
    if whole % parts:
        raise ValueError(f"{type(layer).__name__}: {what} {whole} is not divisible by {by} {parts}")


def rank_in(layer: object, x: "Tensor", ranks: "Shape") -> int:
    rank = tensor_of(type(layer).__name__, x).ndim
    if rank not in ranks:
        expected = " or ".join(map(str, ranks))
        raise ValueError(f"{type(layer).__name__}: expected an input of {expected} axes, not shape {x.shape}")
    return rank


def check_shape(layer: object, what: str, x: "Tensor", shape: "Shape") -> None:
    if tensor_of(type(layer).__name__, x).shape != shape:
        raise ValueError(f"{type(layer).__name__}: expected {what} of shape {shape}, not {x.shape}")
