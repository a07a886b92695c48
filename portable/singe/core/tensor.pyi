# Written by `python -m tools.stubs`. Do not edit.
import builtins
from collections.abc import Iterator, Sequence
from typing import Any

from ..nn.init import Source
from ..ops.creation import Where
from ..ops.maps import Operand
from ..ops.records import Found
from .arguments import Ints
from .backend import Device
from .dtypes import DType, Scalar
from .layout import Layout
from .storage import Storage
from .strides import Shape

class Tensor:
    """A strided array of numbers. Make one with `asarray`, `zeros`, `load` and the like."""

    storage: Storage
    layout: Layout
    offset: builtins.int
    base: Tensor | None
    context: Any
    def __init__(self, *data: object) -> None: ...
    @property
    def shape(self) -> Shape:
        """The size of each axis, as a tuple."""
    @property
    def dtype(self) -> DType:
        """The type of the elements."""
    @property
    def device(self) -> Device:
        """Where the elements are kept and computed on."""
    @property
    def ndim(self) -> builtins.int:
        """The number of axes."""
    @property
    def size(self) -> builtins.int:
        """The number of elements, as in NumPy. For the size of an axis, see `shape`."""
    @property
    def T(self) -> Tensor:
        """The transposed view of a matrix. For more than two axes, see `mT`."""
    @property
    def mT(self) -> Tensor:
        """The view with the last two axes swapped."""
    @property
    def real(self) -> Tensor:
        """The real parts, as a view."""
    @property
    def imag(self) -> Tensor:
        """The imaginary parts of a complex tensor, as a view."""
    @property
    def requires_grad(self) -> builtins.bool:
        """Whether ops on it are recorded for `backward`."""
    @requires_grad.setter
    def requires_grad(self, wanted: builtins.bool) -> None: ...
    @property
    def grad(self) -> Tensor | None:
        """The gradient that `backward` has added up, or None."""
    @grad.setter
    def grad(self, grad: Tensor | None) -> None: ...
    @property
    def is_leaf(self) -> builtins.bool:
        """Whether no recorded op made it."""
    @property
    def data(self) -> Tensor:
        """The same memory, with no history."""
    @data.setter
    def data(self, data: Tensor) -> None: ...
    @property
    def nbytes(self) -> builtins.int:
        """The size of the elements in bytes."""
    def dim(self) -> builtins.int:
        """The number of axes."""
    def numel(self) -> builtins.int:
        """The number of elements."""
    def element_size(self) -> builtins.int:
        """The size of one element in bytes."""
    def is_floating_point(self) -> builtins.bool:
        """Whether the dtype is a real floating-point one."""
    def is_contiguous(self) -> builtins.bool:
        """Whether the elements lie in row-major order, with no gaps."""
    def __hash__(self) -> builtins.int: ...
    def __array_namespace__(self, *, api_version: str | None = None) -> Any: ...
    def __repr__(self) -> str: ...
    def __format__(self, spec: str) -> str: ...
    def __len__(self) -> builtins.int: ...
    def __iter__(self) -> Iterator[Tensor]: ...
    def __contains__(self, value: Any) -> builtins.bool: ...
    def __bool__(self) -> builtins.bool: ...
    def __int__(self) -> builtins.int: ...
    def __index__(self) -> builtins.int: ...
    def __float__(self) -> builtins.float: ...
    def __complex__(self) -> complex: ...
    def item(self) -> Any:
        """The only element, as a Python number."""
    def tolist(self) -> Any:
        """The elements as nested lists, or the number itself if there are no axes."""
    def __getitem__(self, key: Any) -> Tensor: ...
    def __setitem__(self, key: Any, value: Any) -> None: ...
    def __neg__(self) -> Tensor: ...
    def neg(self) -> Tensor:
        """-x."""
    def __pos__(self) -> Tensor: ...
    def __abs__(self) -> Tensor: ...
    def abs(self) -> Tensor:
        """The magnitude."""
    def __invert__(self) -> Tensor: ...
    def __eq__(self, other: Any) -> Tensor:  # type: ignore[override]
        ...
    def eq(self, other: Any) -> Tensor:
        """`equal`, element by element."""
    def __ne__(self, other: Any) -> Tensor:  # type: ignore[override]
        ...
    def ne(self, other: Any) -> Tensor:
        """`not_equal`, element by element."""
    def __lt__(self, other: Any) -> Tensor: ...
    def __le__(self, other: Any) -> Tensor: ...
    def __gt__(self, other: Any) -> Tensor: ...
    def __ge__(self, other: Any) -> Tensor: ...
    def lt(self, other: Any) -> Tensor:
        """`less`, element by element."""
    def le(self, other: Any) -> Tensor:
        """`less_equal`, element by element."""
    def gt(self, other: Any) -> Tensor:
        """`greater`, element by element."""
    def ge(self, other: Any) -> Tensor:
        """`greater_equal`, element by element."""
    def __add__(self, other: Any) -> Tensor: ...
    def __radd__(self, other: Any) -> Tensor: ...
    def __iadd__(self, other: Any) -> Tensor: ...
    def __sub__(self, other: Any) -> Tensor: ...
    def __rsub__(self, other: Any) -> Tensor: ...
    def __isub__(self, other: Any) -> Tensor: ...
    def __mul__(self, other: Any) -> Tensor: ...
    def __rmul__(self, other: Any) -> Tensor: ...
    def __imul__(self, other: Any) -> Tensor: ...
    def __truediv__(self, other: Any) -> Tensor: ...
    def __rtruediv__(self, other: Any) -> Tensor: ...
    def __itruediv__(self, other: Any) -> Tensor: ...
    def __floordiv__(self, other: Any) -> Tensor: ...
    def __rfloordiv__(self, other: Any) -> Tensor: ...
    def __ifloordiv__(self, other: Any) -> Tensor: ...
    def __mod__(self, other: Any) -> Tensor: ...
    def __rmod__(self, other: Any) -> Tensor: ...
    def __imod__(self, other: Any) -> Tensor: ...
    def __pow__(self, other: Any) -> Tensor: ...
    def __rpow__(self, other: Any) -> Tensor: ...
    def __ipow__(self, other: Any) -> Tensor: ...
    def __and__(self, other: Any) -> Tensor: ...
    def __rand__(self, other: Any) -> Tensor: ...
    def __iand__(self, other: Any) -> Tensor: ...
    def __or__(self, other: Any) -> Tensor: ...
    def __ror__(self, other: Any) -> Tensor: ...
    def __ior__(self, other: Any) -> Tensor: ...
    def __xor__(self, other: Any) -> Tensor: ...
    def __rxor__(self, other: Any) -> Tensor: ...
    def __ixor__(self, other: Any) -> Tensor: ...
    def __lshift__(self, other: Any) -> Tensor: ...
    def __rlshift__(self, other: Any) -> Tensor: ...
    def __ilshift__(self, other: Any) -> Tensor: ...
    def __rshift__(self, other: Any) -> Tensor: ...
    def __rrshift__(self, other: Any) -> Tensor: ...
    def __irshift__(self, other: Any) -> Tensor: ...
    def __matmul__(self, other: Any) -> Tensor: ...
    def __rmatmul__(self, other: Any) -> Tensor: ...
    def __imatmul__(self, other: Any) -> Tensor: ...
    def astype(self, dtype: DType, *, copy: builtins.bool = True, device: Device | str | None = None) -> Tensor:
        """`x` in another dtype. Floats become integers by rounding towards zero, and integers wrap around."""
    def clone(self) -> Tensor:
        """A copy, with its axes nested in memory as those of `x` are."""
    def copy(self) -> Tensor:
        """A copy, with its axes nested in memory as those of `x` are."""
    def contiguous(self) -> Tensor:
        """`x` if it is row-major without gaps, and otherwise a copy that is."""
    def to(
        self,
        *targets: Any,
        dtype: DType | None = None,
        device: Device | str | None = None,
        copy: builtins.bool = False,
        non_blocking: builtins.bool = False,
    ) -> Tensor:
        """`x` with the given dtype and device, or with those of another tensor. `non_blocking` has no effect."""
    def to_device(self, device: Device | str, *, stream: None = None) -> Tensor:
        """`x` on another device, or `x` itself if it is already there."""
    def type_as(self, other: Tensor) -> Tensor:
        """`x` with the dtype and device of `other`."""
    def new_full(self, shape: Ints, fill_value: Scalar, *, dtype: DType | None = None, device: Where = None) -> Tensor:
        """`full`, by default with the dtype and device of `x`."""
    def new_ones(self, *shape: Any, dtype: DType | None = None, device: Where = None) -> Tensor:
        """`ones`, by default with the dtype and device of `x`."""
    def new_tensor(self, data: Any, *, dtype: DType | None = None, device: Where = None) -> Tensor:
        """`tensor`, by default with the dtype and device of `x`."""
    def new_zeros(self, *shape: Any, dtype: DType | None = None, device: Where = None) -> Tensor:
        """`zeros`, by default with the dtype and device of `x`."""
    def new_empty(self, *shape: Any, dtype: DType | None = None, device: Where = None) -> Tensor:
        """`zeros`, by default with the dtype and device of `x`."""
    def copy_(self, source: Any) -> Tensor:
        """Overwrite `x` with a tensor or a number, broadcast to its shape and cast to its dtype."""
    def fill_(self, source: Any) -> Tensor:
        """Overwrite `x` with a tensor or a number, broadcast to its shape and cast to its dtype."""
    def zero_(self) -> Tensor:
        """Fill with zeros, in place."""
    def uniform_(self, a: builtins.float = 0.0, b: builtins.float = 1.0, generator: Source = None) -> Tensor:
        """Uniform in [a, b)."""
    def normal_(self, mean: builtins.float = 0.0, std: builtins.float = 1.0, generator: Source = None) -> Tensor:
        """Fill with normal random numbers."""
    def add_(self, other: Operand, *, alpha: Scalar = 1) -> Tensor:
        """x += alpha * other."""
    def sub_(self, other: Operand, *, alpha: Scalar = 1) -> Tensor:
        """x -= alpha * other."""
    def mul_(self, other: Any) -> Tensor:
        """`multiply`, in place."""
    def div_(self, other: Any) -> Tensor:
        """`divide`, in place."""
    def pow_(self, other: Any) -> Tensor:
        """`pow`, in place."""
    def addcmul_(self, first: Tensor, second: Tensor, *, value: Scalar = 1) -> Tensor:
        """x += value * first * second."""
    def addcdiv_(self, first: Tensor, second: Tensor, *, value: Scalar = 1) -> Tensor:
        """x += value * first / second."""
    def lerp_(self, end: Operand, weight: Operand) -> Tensor:
        """`lerp`, in place."""
    def abs_(self) -> Tensor:
        """`abs`, in place."""
    def neg_(self) -> Tensor:
        """`negative`, in place."""
    def exp_(self) -> Tensor:
        """`exp`, in place."""
    def log_(self) -> Tensor:
        """`log`, in place."""
    def sqrt_(self) -> Tensor:
        """`sqrt`, in place."""
    def relu_(self) -> Tensor:
        """`relu`, in place."""
    def tanh_(self) -> Tensor:
        """`tanh`, in place."""
    def sigmoid_(self) -> Tensor:
        """`sigmoid`, in place."""
    def floor_(self) -> Tensor:
        """`floor`, in place."""
    def ceil_(self) -> Tensor:
        """`ceil`, in place."""
    def round_(self) -> Tensor:
        """`round`, in place."""
    def clip_(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        """`clamp`, in place."""
    def clamp_(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        """`clamp`, in place."""
    def tril_(self, k: builtins.int = 0, *, diagonal: builtins.int | None = None) -> Tensor:
        """`tril`, in place."""
    def triu_(self, k: builtins.int = 0, *, diagonal: builtins.int | None = None) -> Tensor:
        """`triu`, in place."""
    def masked_fill_(self, mask: Tensor, value: Operand) -> Tensor:
        """`masked_fill`, in place."""
    def masked_scatter_(self, *args: Any, **kwargs: Any) -> Tensor:
        """`masked_scatter`, in place."""
    def scatter_(
        self, axis: builtins.int = ..., index: Tensor = ..., src: Operand = ..., *, dim: builtins.int = ...
    ) -> Tensor:
        """`scatter`, in place."""
    def scatter_add_(
        self, axis: builtins.int = ..., index: Tensor = ..., src: Operand = ..., *, dim: builtins.int = ...
    ) -> Tensor:
        """`scatter_add`, in place."""
    def scatter_reduce_(self, *args: Any, **kwargs: Any) -> Tensor:
        """`scatter_reduce`, in place."""
    def index_fill_(
        self, axis: builtins.int = ..., index: Tensor = ..., source: Operand = ..., *, dim: builtins.int = ...
    ) -> Tensor:
        """`index_copy` or `index_fill`, in place."""
    def index_copy_(
        self, axis: builtins.int = ..., index: Tensor = ..., source: Operand = ..., *, dim: builtins.int = ...
    ) -> Tensor:
        """`index_copy` or `index_fill`, in place."""
    def index_add_(
        self,
        axis: builtins.int = ...,
        index: Tensor = ...,
        source: Tensor = ...,
        *,
        alpha: Scalar = 1,
        dim: builtins.int = ...,
    ) -> Tensor:
        """`index_add`, in place."""
    def reshape(self, *sizes: Any, shape: Ints = ()) -> Tensor:
        """`reshape`, with the shape as a tuple or spelled out."""
    def view(self, *shape: Any) -> Tensor:
        """`reshape`, or `bitcast` if given a dtype."""
    def permute(self, *axes: Any, axis: Ints = (), dim: Ints = ...) -> Tensor:
        """`permute_dims`, with the axes as a tuple, spelled out, or by keyword."""
    def expand(self, *shape: Any) -> Tensor:
        """`broadcast_to`, where -1 keeps an axis as it is."""
    def transpose(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """`swapaxes`, with PyTorch's names."""
    def swapaxes(self, axis1: builtins.int, axis2: builtins.int) -> Tensor:
        """Exchange two axes."""
    def view_as(self, other: Tensor) -> Tensor:
        """`reshape`, to the shape of `other`."""
    def reshape_as(self, other: Tensor) -> Tensor:
        """`reshape`, to the shape of `other`."""
    def expand_as(self, other: Tensor) -> Tensor:
        """`expand`, to the shape of `other`."""
    def t(self) -> Tensor:
        """The same as `T`."""
    def diagonal(self, offset: builtins.int = 0, dim1: builtins.int = -2, dim2: builtins.int = -1) -> Tensor:
        """A diagonal of the matrices that two axes span, as a new last axis."""
    def stride(self, axis: builtins.int | None = None, *, dim: builtins.int | None = ...) -> Any:
        """The distance between neighbours along an axis, or along each, in elements."""
    def unsqueeze(self, axis: Ints = 0, *, dim: Ints = ...) -> Tensor:
        """Add an axis of size 1 at each of the given positions of the result."""
    def squeeze(self, axis: Ints | None = None, *, dim: Ints | None = ...) -> Tensor:
        """Remove the given axes, which must have size 1, or else all that have."""
    def unflatten(self, axis: builtins.int = ..., sizes: Ints = ..., *, dim: builtins.int = ...) -> Tensor:
        """Split one axis into several, of which one may be -1."""
    def flatten(self, start_dim: builtins.int = 0, end_dim: builtins.int = -1) -> Tensor:
        """Merge the axes from `start_dim` to `end_dim`, both included."""
    def ravel(self, start_dim: builtins.int = 0, end_dim: builtins.int = -1) -> Tensor:
        """Merge the axes from `start_dim` to `end_dim`, both included."""
    def movedim(self, source: Ints, destination: Ints) -> Tensor:
        """Move axes to new positions. The others keep their order."""
    def flip(self, *axes: Any, axis: Ints | None = None, dims: Ints | None = ...) -> Tensor:
        """`flip`, with the axes as a tuple, spelled out, or by keyword."""
    def narrow(
        self,
        axis: builtins.int = ...,
        start: builtins.int = ...,
        length: builtins.int = ...,
        *,
        dim: builtins.int = ...,
    ) -> Tensor:
        """`length` elements along one axis, from `start` on."""
    def unfold(
        self, axis: builtins.int = ..., size: builtins.int = ..., step: builtins.int = 1, *, dim: builtins.int = ...
    ) -> Tensor:
        """Windows of `size` elements, `step` apart. `axis` counts the windows, and a new last axis runs along each."""
    def split(
        self, sizes: builtins.int | Sequence[builtins.int], axis: builtins.int = 0, *, dim: builtins.int = ...
    ) -> tuple[Tensor, ...]:
        """Consecutive pieces along an axis: of the sizes listed, or of one size, with the last perhaps shorter."""
    def chunk(self, chunks: builtins.int, axis: builtins.int = 0, *, dim: builtins.int = ...) -> tuple[Tensor, ...]:
        """At most `chunks` pieces of equal size, except for the last."""
    def unbind(self, axis: builtins.int = 0, *, dim: builtins.int = ...) -> tuple[Tensor, ...]:
        """The slices along an axis, each without that axis."""
    def _matrix_transpose(self) -> Tensor: ...
    def _real(self) -> Tensor: ...
    def _imag(self) -> Tensor: ...
    def repeat(self, *repetitions: Any) -> Tensor:
        """`tile`, with the counts as a tuple or spelled out."""
    def tile(self, *repetitions: Any) -> Tensor:
        """`tile`, with the counts as a tuple or spelled out."""
    def repeat_interleave(
        self,
        repeats: builtins.int | Sequence[builtins.int] | Tensor,
        axis: builtins.int | None = None,
        *,
        dim: builtins.int | None = ...,
    ) -> Tensor:
        """Each slice along an axis, or each element, several times in a row. There is one count, or one for each."""
    def roll(
        self, shift: Ints = ..., axis: Ints | None = None, *, shifts: Ints = ..., dims: Ints | None = ...
    ) -> Tensor:
        """Shift the elements along axes, or in row-major order. Those that leave at one end return at the other."""
    def tril(self, k: builtins.int = 0, *, diagonal: builtins.int | None = None) -> Tensor:
        """Each matrix with zeros above diagonal `k`. `diagonal` is another name for `k`."""
    def triu(self, k: builtins.int = 0, *, diagonal: builtins.int | None = None) -> Tensor:
        """Each matrix with zeros below diagonal `k`. `diagonal` is another name for `k`."""
    def add(self, other: Operand, *, alpha: Scalar = 1) -> Tensor:
        """x + alpha * other."""
    def sub(self, other: Operand, *, alpha: Scalar = 1) -> Tensor:
        """x - alpha * other."""
    def mul(self, x2: Operand) -> Tensor:
        """x1 * x2."""
    def div(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """x / other, rounded down if `rounding_mode` is "floor" and towards zero if it is "trunc"."""
    def pow(self, x2: Operand) -> Tensor:
        """x1 ** x2. An integer to a negative power is rounded towards zero."""
    def remainder(self, x2: Operand) -> Tensor:
        """x1 % x2, with the sign of x2. An integer modulo zero is 0."""
    def maximum(self, x2: Operand) -> Tensor:
        """The greater operand, or NaN if either is."""
    def minimum(self, x2: Operand) -> Tensor:
        """The lesser operand, or NaN if either is."""
    def clip(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        """`x` held between `min` and `max`. Where they cross, `max` wins."""
    def clamp(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        """`x` held between `min` and `max`. Where they cross, `max` wins."""
    def clamp_min(self, min: Operand) -> Tensor:
        """`clip`, with a lower limit alone."""
    def clamp_max(self, max: Operand) -> Tensor:
        """`clip`, with an upper limit alone."""
    def lerp(self, end: Operand, weight: Operand) -> Tensor:
        """start + weight * (end - start), which is exact at both ends."""
    def exp(self) -> Tensor:
        """e ** x."""
    def expm1(self) -> Tensor:
        """exp(x) - 1, accurate near 0."""
    def erf(self) -> Tensor:
        """The error function."""
    def log(self) -> Tensor:
        """The natural logarithm."""
    def log1p(self) -> Tensor:
        """log(1 + x), accurate near 0."""
    def log2(self) -> Tensor:
        """The logarithm to base 2."""
    def log10(self) -> Tensor:
        """The logarithm to base 10."""
    def sqrt(self) -> Tensor:
        """The square root."""
    def rsqrt(self) -> Tensor:
        """1 / sqrt(x)."""
    def square(self) -> Tensor:
        """x * x."""
    def reciprocal(self) -> Tensor:
        """1 / x."""
    def sin(self) -> Tensor:
        """The sine."""
    def cos(self) -> Tensor:
        """The cosine."""
    def tan(self) -> Tensor:
        """The tangent."""
    def conj(self) -> Tensor:
        """The complex conjugate."""
    def tanh(self) -> Tensor:
        """The hyperbolic tangent."""
    def sigmoid(self) -> Tensor:
        """1 / (1 + exp(-x))."""
    def relu(self) -> Tensor:
        """max(x, 0)."""
    def sign(self) -> Tensor:
        """-1, 0 or 1; NaN for NaN; x / |x| for a complex number."""
    def round(self, decimals: builtins.int = 0) -> Tensor:
        """Round to the nearest integer, or to so many decimal places, with ties to even."""
    def floor(self) -> Tensor:
        """Round down."""
    def ceil(self) -> Tensor:
        """Round up."""
    def trunc(self) -> Tensor:
        """Round towards zero."""
    def isnan(self) -> Tensor:
        """Whether each element is NaN."""
    def isinf(self) -> Tensor:
        """Whether each element is infinite."""
    def isfinite(self) -> Tensor:
        """Whether each element is neither infinite nor NaN."""
    def logical_and(self, x2: Operand) -> Tensor:
        """`bitwise_and` of the operands' truth values."""
    def logical_or(self, x2: Operand) -> Tensor:
        """`bitwise_or` of the operands' truth values."""
    def logical_not(self) -> Tensor:
        """Whether each element is zero."""
    def isclose(
        self, x2: Operand, rtol: builtins.float = 1e-05, atol: builtins.float = 1e-08, equal_nan: builtins.bool = False
    ) -> Tensor:
        """Whether |x1 - x2| <= atol + rtol * |x2|. An infinity is close only to itself."""
    def allclose(
        self, x2: Operand, rtol: builtins.float = 1e-05, atol: builtins.float = 1e-08, equal_nan: builtins.bool = False
    ) -> builtins.bool:
        """Whether `isclose` holds everywhere."""
    def equal(self, x2: Tensor) -> builtins.bool:
        """Whether the shapes and all the elements are equal."""
    def masked_fill(self, mask: Tensor, value: Operand) -> Tensor:
        """`x` with `value` wherever the boolean `mask` holds."""
    def where(self, condition: Tensor, other: Operand) -> Tensor:
        """`x` where `condition` holds, and `other` elsewhere."""
    def nan_to_num(
        self, nan: builtins.float = 0.0, posinf: builtins.float | None = None, neginf: builtins.float | None = None
    ) -> Tensor:
        """`x` with numbers in place of NaNs and infinities: by default 0 and the ends of the dtype's range."""
    def softmax(
        self, dim: builtins.int = -1, *, axis: builtins.int | None = None, dtype: DType | None = None
    ) -> Tensor:
        """exp(x), scaled to sum to 1 along an axis. `axis` is another name for `dim`."""
    def log_softmax(
        self, dim: builtins.int = -1, *, axis: builtins.int | None = None, dtype: DType | None = None
    ) -> Tensor:
        """log(softmax(x)), without underflow on the way. `axis` is another name for `dim`."""
    def matmul(self, x2: Tensor) -> Tensor:
        """The matrix product. Leading axes broadcast, and a vector counts as a row on the left or a column on the right."""
    def mm(self, x2: Tensor) -> Tensor:
        """The matrix product. Leading axes broadcast, and a vector counts as a row on the left or a column on the right."""
    def bmm(self, x2: Tensor) -> Tensor:
        """The matrix product. Leading axes broadcast, and a vector counts as a row on the left or a column on the right."""
    def dot(self, other: Tensor) -> Tensor:
        """`matmul`, for the operands on which NumPy's `dot` agrees with it."""
    def sum(
        self,
        axis: Ints | None = None,
        keepdims: builtins.bool = False,
        *,
        dtype: DType | None = None,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """The sum over the given axes, or over all. Integers and booleans are summed in 64 bits."""
    def prod(
        self,
        axis: Ints | None = None,
        keepdims: builtins.bool = False,
        *,
        dtype: DType | None = None,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """The product over the given axes, or over all."""
    def any(
        self,
        axis: Ints | None = None,
        keepdims: builtins.bool = False,
        *,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """Whether any element is nonzero."""
    def all(
        self,
        axis: Ints | None = None,
        keepdims: builtins.bool = False,
        *,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """Whether every element is nonzero."""
    def max(
        self,
        axis: Ints | None = None,
        keepdims: builtins.bool = False,
        *,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """The greatest element, or NaN if there is one."""
    def amax(
        self,
        axis: Ints | None = None,
        keepdims: builtins.bool = False,
        *,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """The greatest element, or NaN if there is one."""
    def min(
        self,
        axis: Ints | None = None,
        keepdims: builtins.bool = False,
        *,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """The least element, or NaN if there is one."""
    def amin(
        self,
        axis: Ints | None = None,
        keepdims: builtins.bool = False,
        *,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """The least element, or NaN if there is one."""
    def argmax(
        self,
        axis: builtins.int | None = None,
        keepdims: builtins.bool = False,
        *,
        dim: builtins.int | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """The position of the first greatest element, or of the first NaN."""
    def argmin(
        self,
        axis: builtins.int | None = None,
        keepdims: builtins.bool = False,
        *,
        dim: builtins.int | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """The position of the first least element, or of the first NaN."""
    def norm(
        self,
        p: builtins.float | str = 2,
        axis: Ints | None = None,
        keepdims: builtins.bool = False,
        *,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """`linalg.vector_norm`, with PyTorch's order of arguments."""
    def mean(
        self,
        axis: Ints | None = None,
        keepdims: builtins.bool = False,
        *,
        dtype: DType | None = None,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """The arithmetic mean. Integers give float32, unless `dtype` says otherwise."""
    def var(
        self,
        axis: Ints | None = None,
        unbiased: builtins.bool = False,
        keepdims: builtins.bool = False,
        *,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
        **options: builtins.float,
    ) -> Tensor:
        """As the function of this name. `unbiased=True` is a correction of 1."""
    def std(
        self,
        axis: Ints | None = None,
        unbiased: builtins.bool = False,
        keepdims: builtins.bool = False,
        *,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
        **options: builtins.float,
    ) -> Tensor:
        """As the function of this name. `unbiased=True` is a correction of 1."""
    def logsumexp(
        self,
        axis: Ints | None = None,
        keepdims: builtins.bool = False,
        *,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """log(sum(exp(x))), without overflow on the way."""
    def median(
        self,
        axis: Ints | None = None,
        *,
        keepdims: builtins.bool = False,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """The middle element, or the mean of the middle two. NaN if there is one."""
    def quantile(
        self,
        q: builtins.float | Sequence[builtins.float] | Tensor,
        axis: Ints | None = None,
        *,
        keepdims: builtins.bool = False,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """The value below which the fraction `q` of the elements lies, interpolated. The axes of `q` come first."""
    def kthvalue(
        self,
        k: builtins.int,
        axis: builtins.int = -1,
        keepdims: builtins.bool = False,
        *,
        dim: builtins.int = ...,
        keepdim: builtins.bool = ...,
    ) -> Found:
        """The `k`-th least element of each line, counting from 1, and its position."""
    def cumsum(self, axis: builtins.int | None = None, *, dim: builtins.int | None = ..., **options: Any) -> Tensor:
        """`cumulative_sum`. Without an axis it runs over the flattened tensor, as in NumPy."""
    def cumprod(self, axis: builtins.int | None = None, *, dim: builtins.int | None = ..., **options: Any) -> Tensor:
        """`cumulative_prod`. Without an axis it runs over the flattened tensor, as in NumPy."""
    def cummax(self, axis: builtins.int = ..., *, dim: builtins.int = ...) -> Found:
        """The running maximum, and where it was last met."""
    def cummin(self, axis: builtins.int = ..., *, dim: builtins.int = ...) -> Found:
        """The running minimum, and where it was last met."""
    def sort(
        self,
        axis: builtins.int = -1,
        *,
        descending: builtins.bool = False,
        stable: builtins.bool = True,
        dim: builtins.int = ...,
    ) -> Tensor:
        """Each line in order."""
    def argsort(
        self,
        axis: builtins.int = -1,
        *,
        descending: builtins.bool = False,
        stable: builtins.bool = True,
        dim: builtins.int = ...,
    ) -> Tensor:
        """The positions that put each line in order."""
    def topk(
        self,
        k: builtins.int,
        axis: builtins.int = -1,
        largest: builtins.bool = True,
        sorted: builtins.bool = True,
        *,
        dim: builtins.int = ...,
    ) -> Found:
        """The `k` greatest (or least) elements of each line in order, and their positions."""
    def nonzero(self) -> tuple[Tensor, ...]:
        """The coordinates of the nonzero elements in row-major order, as one tensor for each axis."""
    def count_nonzero(
        self,
        axis: Ints | None = None,
        *,
        keepdims: builtins.bool = False,
        dim: Ints | None = ...,
        keepdim: builtins.bool = ...,
    ) -> Tensor:
        """The number of nonzero elements over the given axes, or over all."""
    def masked_select(self, mask: Tensor) -> Tensor:
        """The elements where the boolean `mask` holds, in row-major order. The two broadcast."""
    def gather(self, axis: builtins.int = ..., index: Tensor = ..., *, dim: builtins.int = ...) -> Tensor:
        """PyTorch's `gather`: like `take_along_axis`, but the result has the shape of `index`."""
    def index_select(self, axis: builtins.int = ..., index: Tensor = ..., *, dim: builtins.int = ...) -> Tensor:
        """PyTorch's spelling of `take`."""
    def scatter(
        self,
        axis: builtins.int = ...,
        index: Tensor = ...,
        src: Operand = ...,
        *,
        reduce: str = "set",
        dim: builtins.int = ...,
    ) -> Tensor:
        """The inverse of `gather`: `x` with `src` written where `index` says. Of several values, the last one stays."""
    def scatter_add(
        self, axis: builtins.int = ..., index: Tensor = ..., src: Operand = ..., *, dim: builtins.int = ...
    ) -> Tensor:
        """`scatter` that adds."""
    def scatter_reduce(
        self,
        axis: builtins.int = ...,
        index: Tensor = ...,
        src: Operand = ...,
        reduce: str = ...,
        *,
        include_self: builtins.bool = True,
        dim: builtins.int = ...,
    ) -> Tensor:
        """`scatter` that takes the "sum", "prod", "mean", "amax" or "amin" of what meets in each place."""
    def index_add(
        self,
        axis: builtins.int = ...,
        index: Tensor = ...,
        source: Tensor = ...,
        *,
        alpha: Scalar = 1,
        dim: builtins.int = ...,
    ) -> Tensor:
        """`index_copy` that adds `alpha * source`."""
    def index_copy(
        self, axis: builtins.int = ..., index: Tensor = ..., source: Operand = ..., *, dim: builtins.int = ...
    ) -> Tensor:
        """The inverse of `index_select`: `x` with its slices at `index` replaced by those of `source`."""
    def index_fill(
        self, axis: builtins.int = ..., index: Tensor = ..., value: Operand = ..., *, dim: builtins.int = ...
    ) -> Tensor:
        """`x` with `value` all over its slices at `index`."""
    def masked_scatter(self, mask: Tensor, source: Tensor) -> Tensor:
        """`x` with the elements of `source`, in row-major order, wherever `mask` holds."""
    def requires_grad_(self, requires_grad: builtins.bool = True) -> Tensor:
        """Start or stop recording the ops on this tensor, and return it."""
    def detach(self) -> Tensor:
        """The same memory, with no history."""
    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
    ) -> None:
        """Add the gradient of this tensor to the `grad` of every leaf that it depends on."""
    def retain_grad(self) -> None:
        """Have `backward` fill in the `grad` of a tensor that is not a leaf."""
    def _requires_grad(self) -> builtins.bool: ...
    def _is_leaf(self) -> builtins.bool: ...
    def _get_grad(self) -> Tensor | None: ...
    def _set_grad(self, grad: Tensor | None) -> None: ...
    def _set_data(self, data: Tensor) -> None: ...
    def numpy(self) -> Any:
        """A NumPy array over the same memory. A tensor that is quantized, or on another device, is copied."""
    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> Any: ...
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[builtins.int, builtins.int] | None = None,
        dl_device: tuple[builtins.int, builtins.int] | None = None,
        copy: builtins.bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[builtins.int, builtins.int]: ...
    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]: ...
    def __copy__(self) -> Tensor: ...
    def __deepcopy__(self, memo: dict[builtins.int, Any]) -> Tensor: ...
    def cpu(self) -> Tensor:
        """`to("cpu")`."""
    def cuda(self) -> Tensor:
        """`to("cuda")`."""
    def bfloat16(self) -> Tensor:
        """`to(bfloat16)`."""
    def int(self) -> Tensor:
        """`to(int32)`."""
    def double(self) -> Tensor:
        """`to(float64)`."""
    def half(self) -> Tensor:
        """`to(float16)`."""
    def long(self) -> Tensor:
        """`to(int64)`."""
    def float(self) -> Tensor:
        """`to(float32)`."""
    def bool(self) -> Tensor:
        """`to(bool)`."""

def wrap(storage: Storage, layout: Layout, offset: builtins.int = 0) -> Tensor:
    """A tensor over `storage`. The caller answers for the layout staying inside it."""

def view_of(x: Tensor, layout: Layout, shift: builtins.int = 0) -> Tensor: ...
def plain(x: Tensor) -> Tensor:
    """The values of `x`, outside any mode."""
