"""The tensor methods that PyTorch's users type by habit, where no function has the same signature."""

from ..core.arguments import axis_of, check_kind, integers, one_of, spread, tensor_of
from ..core.compat import load, named
from ..core.dispatch import OPS, apply
from ..core.dtypes import BOOL, FLOAT, INEXACT, float32, float64
from ..core.mutation import write
from ..core.tensor import Tensor
from . import elementwise, statistics, views
from .casting import check_fits
from .creation import full, tensor
from .fusable import formula, run
from .inspection import result_type
from .maps import beside, checked_operand, map_op, pair

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.arguments import Ints
    from ..core.dispatch import Tensors
    from ..core.dtypes import DType, Scalar
    from .arithmetic import Unary
    from .creation import Where
    from .maps import Operand

    Method = Callable[..., Tensor]


def _scaled(other: "Operand", alpha: "Scalar", x: Tensor) -> "Operand":
    return other if alpha == 1 else checked_operand("multiply", other, x.device) * alpha


ADD_SCALED = formula("add_scaled", lambda x, other, alpha: x + other * alpha)
ADD_PRODUCT = formula("addcmul", lambda x, first, second, alpha: x + first * second * alpha)
ADD_QUOTIENT = formula("addcdiv", lambda x, first, second, alpha: x + first / second * alpha)


def _in_one_pass(x: Tensor, others: "tuple[Any, ...]", alpha: "Scalar") -> "Tensors | None":
    """The operands of one of those formulas, if no dtype is promoted."""
    dtype = x.layout.dtype
    if dtype not in (float32, float64) or type(alpha) not in (int, float):
        return None
    for other in others:
        if not isinstance(other, Tensor) or other.layout.dtype is not dtype:
            return None
    return (x,) + others + (beside(ADD_SCALED, alpha, x),)


def add(x: Tensor, other: "Operand", *, alpha: "Scalar" = 1) -> Tensor:
    """x + alpha * other."""
    operands = alpha != 1 and _in_one_pass(x, (other,), alpha)
    return apply(ADD_SCALED, operands) if operands else elementwise.add(x, _scaled(other, alpha, x))


def sub(x: Tensor, other: "Operand", *, alpha: "Scalar" = 1) -> Tensor:
    """x - alpha * other."""
    return elementwise.subtract(x, _scaled(other, alpha, x))


_TRUNCATED_QUOTIENT = map_op("div", FLOAT, decompose=lambda inputs: elementwise.trunc(elementwise.divide(*inputs)))


def div(x: Tensor, other: "Operand", *, rounding_mode: "str | None" = None) -> Tensor:
    """x / other, rounded down if `rounding_mode` is "floor" and towards zero if it is "trunc"."""
    if one_of("div", "rounding_mode", rounding_mode, (None, "floor", "trunc")) is None:
        return elementwise.divide(x, other)
    if rounding_mode == "floor":
        return elementwise.floor_divide(x, other)
    if result_type(x, checked_operand("div", other)).kind & INEXACT:
        return apply(_TRUNCATED_QUOTIENT, pair(_TRUNCATED_QUOTIENT, x, other))
    return elementwise.floor_divide(x - elementwise.fmod(x, other), other)


def add_(x: Tensor, other: "Operand", *, alpha: "Scalar" = 1) -> Tensor:
    """x += alpha * other."""
    operands = alpha != 1 and _in_one_pass(x, (other,), alpha)
    return run(ADD_SCALED, operands, (), True) if operands else x.__iadd__(_scaled(other, alpha, x))


def sub_(x: Tensor, other: "Operand", *, alpha: "Scalar" = 1) -> Tensor:
    """x -= alpha * other."""
    return x.__isub__(_scaled(other, alpha, x))


def addcmul_(x: Tensor, first: Tensor, second: Tensor, *, value: "Scalar" = 1) -> Tensor:
    """x += value * first * second."""
    operands = _in_one_pass(x, (first, second), value)
    return run(ADD_PRODUCT, operands, (), True) if operands else add_(x, first * second, alpha=value)


def addcdiv_(x: Tensor, first: Tensor, second: Tensor, *, value: "Scalar" = 1) -> Tensor:
    """x += value * first / second."""
    operands = _in_one_pass(x, (first, second), value)
    return run(ADD_QUOTIENT, operands, (), True) if operands else add_(x, first / second, alpha=value)


def _in_place(name: str) -> "Unary":
    def method(x: Tensor) -> Tensor:
        write(x, OPS[name], (x,))
        return x

    return named(method, name + "_", f"`{name}`, in place.")


abs_: "Unary" = _in_place("abs")
neg_: "Unary" = _in_place("negative")
exp_: "Unary" = _in_place("exp")
log_: "Unary" = _in_place("log")
sqrt_: "Unary" = _in_place("sqrt")
relu_: "Unary" = _in_place("relu")
tanh_: "Unary" = _in_place("tanh")
sigmoid_: "Unary" = _in_place("sigmoid")
floor_: "Unary" = _in_place("floor")
ceil_: "Unary" = _in_place("ceil")
round_: "Unary" = _in_place("round")


def _overwriting(name: str) -> "Method":
    """The in-place form of a method that takes several passes."""

    def method(x: Tensor, *args: "Any", **kwargs: "Any") -> Tensor:
        # Autograd may save the input, which is about to change.
        result = getattr(x.clone() if _recorded(x, args, kwargs) else x, name)(*args, **kwargs)
        check_fits(name + "_", result, x)
        return x.copy_(result)

    return named(method, name + "_", f"`{name}`, in place.")


def _recorded(x: Tensor, args: "tuple[Any, ...]", kwargs: "dict[str, Any]") -> bool:
    return any(isinstance(each, Tensor) and each.requires_grad for each in (x,) + args + tuple(kwargs.values()))


masked_scatter_: "Method" = _overwriting("masked_scatter")
scatter_reduce_: "Method" = _overwriting("scatter_reduce")


def clamp_(x: Tensor, min: "Operand | None" = None, max: "Operand | None" = None) -> Tensor:
    """`clamp`, in place."""
    operands = elementwise.clip_operands(x, min, max)
    for bound in operands[1:]:
        check_fits("clamp_", bound, x)
    write(x, elementwise.CLIP, operands)
    return x


def _triangular(name: str, upper: bool) -> "Method":
    def method(x: Tensor, k: int = 0, *, diagonal: "int | None" = None) -> Tensor:
        kept = load("ops.grids").triangle_mask(name + "_", x, k if diagonal is None else diagonal, upper)
        write(x, elementwise.WHERE, (kept, x, elementwise.fill_value(name + "_", 0, x)))
        return x

    return named(method, name + "_", f"`{name}`, in place.")


tril_: "Method" = _triangular("tril", upper=False)
triu_: "Method" = _triangular("triu", upper=True)


def masked_fill_(x: Tensor, mask: Tensor, value: "Operand") -> Tensor:
    """`masked_fill`, in place."""
    check_kind("masked_fill_", tensor_of("masked_fill_", mask).dtype, BOOL)
    write(x, elementwise.WHERE, (mask, elementwise.fill_value("masked_fill_", value, x), x))
    return x


def clamp_min(x: Tensor, min: "Operand") -> Tensor:
    """`clip`, with a lower limit alone."""
    return elementwise.clip(x, min)


def clamp_max(x: Tensor, max: "Operand") -> Tensor:
    """`clip`, with an upper limit alone."""
    return elementwise.clip(x, None, max)


def where(x: Tensor, condition: Tensor, other: "Operand") -> Tensor:
    """`x` where `condition` holds, and `other` elsewhere."""
    return elementwise.where(condition, x, other)


def norm(x: Tensor, p: "float | str" = 2, axis: "Ints | None" = None, keepdims: bool = False) -> Tensor:
    """`linalg.vector_norm`, with PyTorch's order of arguments."""
    result: Tensor = load("linalg").vector_norm(x, ord=2 if p == "fro" else p, axis=axis, keepdims=keepdims)
    return result


def _with_unbiased(function: "Method") -> "Method":
    def method(
        x: Tensor, axis: "Ints | None" = None, unbiased: bool = False, keepdims: bool = False, **options: float
    ) -> Tensor:
        return function(x, axis, keepdims=keepdims, correction=options.pop("correction", float(unbiased)), **options)

    return named(method, function.__name__, "As the function of this name. `unbiased=True` is a correction of 1.")


var: "Method" = _with_unbiased(statistics.var)
std: "Method" = _with_unbiased(statistics.std)


def dot(x: Tensor, other: Tensor) -> Tensor:
    """`matmul`, for the operands on which NumPy's `dot` agrees with it."""
    if tensor_of("dot", other).ndim > 2:
        raise ValueError(f"dot: shape {other.shape} has more than two axes; use matmul or tensordot")
    return x @ other


def t(x: Tensor) -> Tensor:
    """The same as `T`."""
    return x.T


def type_as(x: Tensor, other: Tensor) -> Tensor:
    """`x` with the dtype and device of `other`."""
    return x.to(other)


def expand_as(x: Tensor, other: Tensor) -> Tensor:
    """`expand`, to the shape of `other`."""
    return views.expand_method(x, *other.shape)


def view_as(x: Tensor, other: Tensor) -> Tensor:
    """`reshape`, to the shape of `other`."""
    return views.reshape(x, other.shape)


def unflatten(x: Tensor, axis: int, sizes: "Ints") -> Tensor:
    """Split one axis into several, of which one may be -1."""
    axis, sizes = axis_of("unflatten", x, axis), integers("unflatten", "a size", sizes)
    return x.reshape(x.shape[:axis] + sizes + x.shape[axis + 1 :])


def diagonal(x: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """A diagonal of the matrices that two axes span, as a new last axis."""
    return views.diagonal(views.moveaxis(x, (dim1, dim2), (-2, -1)), offset=offset)


def stride(x: Tensor, axis: "int | None" = None) -> "Any":
    """The distance between neighbours along an axis, or along each, in elements."""
    return x.layout.strides if axis is None else x.layout.strides[axis_of("stride", x, axis)]


def new_full(
    x: Tensor, shape: "Ints", fill_value: "Scalar", *, dtype: "DType | None" = None, device: "Where" = None
) -> Tensor:
    """`full`, by default with the dtype and device of `x`."""
    return full(shape, fill_value, dtype=dtype or x.dtype, device=device or x.device)


def new_zeros(x: Tensor, *shape: "Any", dtype: "DType | None" = None, device: "Where" = None) -> Tensor:
    """`zeros`, by default with the dtype and device of `x`."""
    return new_full(x, spread(shape), 0, dtype=dtype, device=device)


def new_ones(x: Tensor, *shape: "Any", dtype: "DType | None" = None, device: "Where" = None) -> Tensor:
    """`ones`, by default with the dtype and device of `x`."""
    return new_full(x, spread(shape), 1, dtype=dtype, device=device)


def new_tensor(x: Tensor, data: "Any", *, dtype: "DType | None" = None, device: "Where" = None) -> Tensor:
    """`tensor`, by default with the dtype and device of `x`."""
    return tensor(data, dtype or x.dtype, device or x.device)
