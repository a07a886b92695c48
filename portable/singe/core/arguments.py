"""Checks that turn what users pass into the one form that ops take. `name` is the op to blame."""

from .compat import AxisError
from .dtypes import DEFAULTS, DType, dtype_named
from .tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Union

    from .dtypes import Scalar
    from .strides import Shape

    Ints = Union[int, Sequence[int]]


def tensor_of(name: str, x: "Any") -> Tensor:
    if not isinstance(x, Tensor):
        raise TypeError(f"{name}: expected a tensor, not {type(x).__name__}")
    return x


def dtype_of(name: str, dtype: "Any", default: "DType | None" = None) -> DType:
    chosen = default if dtype is None else DEFAULTS.get(dtype, dtype) if isinstance(dtype, type) else dtype
    if isinstance(chosen, DType):
        return chosen
    if getattr(getattr(dtype, "type", dtype), "__module__", None) == "numpy":  # one of its dtypes or scalar types
        return dtype_named(getattr(dtype, "name", None) or dtype.__name__)
    raise TypeError(f"{name}: expected a dtype such as singe.float32, not {dtype!r}")


def check_kind(name: str, dtype: DType, kinds: int) -> None:
    if not dtype.kind & kinds:
        raise TypeError(f"{name}: {dtype} tensors are not supported")


def scalar_of(value: "Any") -> "Scalar | None":
    """The built-in number that `value` is, or stands for as NumPy's scalars do; otherwise None.

    While a function is captured, a number may be symbolic. Then `__class__` is still int or float, but not `type`.
    """
    if value.__class__ in DEFAULTS:
        return value  # type: ignore[return-value]
    if getattr(value, "ndim", None) == 0 and type(value.item()) in DEFAULTS:
        return value.item()  # type: ignore[no-any-return]
    for kind in (int, float, complex):
        if isinstance(value, kind):
            return kind(value)  # type: ignore[arg-type]
    return None


def integer(name: str, what: str, value: "Any") -> int:
    if type(value) is int:
        return value
    number = scalar_of(value)
    if not isinstance(number, int) or isinstance(number, bool):
        raise TypeError(f"{name}: {what} must be an integer, not {value!r}")
    return number


def real_number(name: str, what: str, value: "Any") -> float:
    number = scalar_of(value)
    if number is None or isinstance(number, complex):
        raise TypeError(f"{name}: {what} must be a real number, not {value!r}")
    return float(number)


def flag(name: str, what: str, value: "Any") -> bool:
    if value not in (False, True):
        raise TypeError(f"{name}: {what} must be True or False, not {value!r}")
    return bool(value)


def integers(name: str, what: str, values: "Any") -> "Shape":
    """One integer or a sequence of them, as a tuple."""
    if type(values) is tuple:
        for value in values:
            if type(value) is not int:
                break
        else:
            return values
    elif type(values) is int:
        return (values,)
    if not isinstance(values, (tuple, list, range)) and getattr(values, "ndim", 0) != 1:
        values = (values,)
    return tuple([integer(name, what, value) for value in values])


def spread(arguments: "tuple[Any, ...]") -> "Any":
    """Lets a method take `f(2, 3)` as well as `f((2, 3))`."""
    return arguments[0] if len(arguments) == 1 else arguments


def shape_of(name: str, shape: "Ints") -> "Shape":
    extents = integers(name, "a size", shape)
    if [extent for extent in extents if extent < 0]:
        raise ValueError(f"{name}: sizes cannot be negative, as in {extents}")
    return extents


def axis_in(name: str, axis: "Any", rank: int) -> int:
    """A possibly negative axis, counted from the front."""
    number = integer(name, "an axis", axis)
    if not -rank <= number < rank:
        raise AxisError(f"{name}: axis {number} is out of range for {rank} dimensions")
    return number % rank


def axis_of(name: str, x: Tensor, axis: "Any") -> int:
    return axis_in(name, axis, len(tensor_of(name, x).layout.shape))


def axes_in(name: str, axes: "Ints | None", rank: int) -> "Shape":
    """Distinct axes in the order given, counted from the front. None means all."""
    if axes is None:
        return tuple(range(rank))
    if type(axes) is int:
        return (axis_in(name, axes, rank),)
    chosen = tuple([axis_in(name, axis, rank) for axis in integers(name, "an axis", axes)])
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"{name}: axes {axes} name the same axis twice")
    return chosen


def axes_of(name: str, x: Tensor, axes: "Ints | None") -> "Shape":
    return axes_in(name, axes, len(tensor_of(name, x).layout.shape))


def one_of(name: str, what: str, value: "Any", choices: "Sequence[Any]") -> "Any":
    if value not in choices:
        raise ValueError(f"{name}: {what} must be one of {tuple(choices)}, not {value!r}")
    return value
