"""The tensor: storage, a layout and an offset. Its methods are functions of the op families.

Type checkers and editors read tensor.pyi instead, which `make generated` writes from this file.
"""

import sys

from . import dtypes
from .compat import MICROPYTHON, ROOT, load
from .lazy import Methods, with_pytorch_keywords

TYPE_CHECKING = False
if TYPE_CHECKING:
    import builtins
    from typing import Any

    from .backend import Device
    from .dtypes import DType
    from .layout import Layout
    from .storage import Storage
    from .strides import Shape

exchange = Methods("exchange")
leaves = Methods("autograd.leaves")
init = Methods("nn.init")
softmaxes = Methods("nn.functional.softmaxes")
arithmetic = Methods("ops.arithmetic")
assembly = Methods("ops.assembly", with_pytorch_keywords)
casting = Methods("ops.casting")
elementwise = Methods("ops.elementwise")
gathering = Methods("ops.gathering", with_pytorch_keywords)
formulas = Methods("ops.formulas")
grids = Methods("ops.grids")
indexing = Methods("ops.indexing")
methods = Methods("ops.methods", with_pytorch_keywords)
ranks = Methods("ops.ranks", with_pytorch_keywords)
scattering = Methods("ops.scattering", with_pytorch_keywords)
operators = Methods("ops.operators")
printing = Methods("ops.printing")
products = Methods("ops.products")
reduction = Methods("ops.reduction", with_pytorch_keywords)
reshaping = Methods("ops.reshaping", with_pytorch_keywords)
scan = Methods("ops.scan", with_pytorch_keywords)
searching = Methods("ops.searching", with_pytorch_keywords)
sorting = Methods("ops.sorting", with_pytorch_keywords)
statistics = Methods("ops.statistics", with_pytorch_keywords)
values = Methods("ops.values")
views = Methods("ops.views", with_pytorch_keywords)

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

_new = object.__new__


class Tensor:
    """A strided array of numbers. Make one with `asarray`, `zeros`, `load` and the like."""

    __slots__ = ("__weakref__", "base", "context", "layout", "offset", "storage")

    storage: "Storage"
    layout: "Layout"
    offset: "builtins.int"  # of the first element, in bytes
    base: "Tensor | None"  # the tensor that this one is a view of
    context: "Any"  # belongs to the layout's mode, and is unset without one

    __array_priority__ = 1000  # so that NumPy leaves `ndarray + tensor` to us

    def __init__(self, *data: object) -> None:
        raise TypeError("Tensor: make tensors with singe.asarray")

    @property
    def shape(self) -> "Shape":
        """The size of each axis, as a tuple."""
        return self.layout.shape

    @property
    def dtype(self) -> "DType":
        """The type of the elements."""
        return self.layout.dtype

    @property
    def device(self) -> "Device":
        """Where the elements are kept and computed on."""
        return self.layout.device

    @property
    def ndim(self) -> "builtins.int":
        """The number of axes."""
        return len(self.layout.shape)

    @property
    def size(self) -> "builtins.int":
        """The number of elements, as in NumPy. For the size of an axis, see `shape`."""
        return self.layout.size

    @property
    def T(self) -> "Tensor":
        """The transposed view of a matrix. For more than two axes, see `mT`."""
        if self.ndim > 2:
            raise ValueError(f"T: shape {self.shape} has more than two axes; use mT or permute")
        return self.mT if self.ndim == 2 else self

    @property
    def mT(self) -> "Tensor":
        """The view with the last two axes swapped."""
        return self._matrix_transpose()

    @property
    def real(self) -> "Tensor":
        """The real parts, as a view."""
        return self._real()

    @property
    def imag(self) -> "Tensor":
        """The imaginary parts of a complex tensor, as a view."""
        return self._imag()

    @property
    def requires_grad(self) -> "builtins.bool":
        """Whether ops on it are recorded for `backward`."""
        return self.layout.mode is not None and self._requires_grad()

    @requires_grad.setter
    def requires_grad(self, wanted: "builtins.bool") -> None:
        self.requires_grad_(wanted)

    @property
    def grad(self) -> "Tensor | None":
        """The gradient that `backward` has added up, or None."""
        return self._get_grad()

    @grad.setter
    def grad(self, grad: "Tensor | None") -> None:
        self._set_grad(grad)

    @property
    def is_leaf(self) -> "builtins.bool":
        """Whether no recorded op made it."""
        return self._is_leaf()

    @property
    def data(self) -> "Tensor":
        """The same memory, with no history."""
        return self.detach()

    @data.setter
    def data(self, data: "Tensor") -> None:
        self._set_data(data)

    @property
    def nbytes(self) -> "builtins.int":
        """The size of the elements in bytes."""
        return self.layout.nbytes

    def dim(self) -> "builtins.int":
        """The number of axes."""
        return self.ndim

    def numel(self) -> "builtins.int":
        """The number of elements."""
        return self.size

    def element_size(self) -> "builtins.int":
        """The size of one element in bytes."""
        return self.dtype.itemsize

    def is_floating_point(self) -> "builtins.bool":
        """Whether the dtype is a real floating-point one."""
        return self.dtype.is_floating_point

    def is_contiguous(self) -> "builtins.bool":
        """Whether the elements lie in row-major order, with no gaps."""
        return self.layout.contiguous

    def __hash__(self) -> "builtins.int":
        return id(self)

    def __array_namespace__(self, *, api_version: "str | None" = None) -> "Any":
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"__array_namespace__: version {api_version!r} is not one of {API_VERSIONS}")
        return sys.modules[ROOT]

    __repr__ = printing.describe
    __format__ = printing.formatted
    __len__ = values.length
    __iter__ = values.rows
    __contains__ = values.contains
    __bool__ = values.as_bool
    __int__ = values.as_int
    __index__ = values.as_index
    if not MICROPYTHON:  # where `0.5 * x` would convert `x` instead of calling `__rmul__`
        __float__ = values.as_float
        __complex__ = values.as_complex
    item = values.item
    tolist = values.tolist

    __getitem__ = indexing.getitem
    __setitem__ = indexing.setitem

    __neg__ = neg = elementwise.negative
    __pos__ = elementwise.positive
    __abs__ = abs = elementwise.abs
    __invert__ = elementwise.bitwise_invert
    __eq__ = eq = operators.eq
    __ne__ = ne = operators.ne
    __lt__, __le__, __gt__, __ge__ = lt, le, gt, ge = operators.lt, operators.le, operators.gt, operators.ge
    __add__, __radd__, __iadd__ = operators.add, operators.radd, operators.iadd
    __sub__, __rsub__, __isub__ = operators.sub, operators.rsub, operators.isub
    __mul__, __rmul__, __imul__ = operators.mul, operators.rmul, operators.imul
    __truediv__, __rtruediv__, __itruediv__ = operators.truediv, operators.rtruediv, operators.itruediv
    __floordiv__, __rfloordiv__, __ifloordiv__ = operators.floordiv, operators.rfloordiv, operators.ifloordiv
    __mod__, __rmod__, __imod__ = operators.mod, operators.rmod, operators.imod
    __pow__, __rpow__, __ipow__ = operators.power, operators.rpower, operators.ipower
    __and__, __rand__, __iand__ = operators.and_, operators.rand, operators.iand
    __or__, __ror__, __ior__ = operators.or_, operators.ror, operators.ior
    __xor__, __rxor__, __ixor__ = operators.xor, operators.rxor, operators.ixor
    __lshift__, __rlshift__, __ilshift__ = operators.lshift, operators.rlshift, operators.ilshift
    __rshift__, __rrshift__, __irshift__ = operators.rshift, operators.rrshift, operators.irshift
    __matmul__, __rmatmul__, __imatmul__ = operators.matmul, operators.rmatmul, operators.imatmul

    astype = casting.astype
    clone = copy = casting.clone
    contiguous = casting.contiguous
    to, to_device, type_as = casting.to, casting.to_device, methods.type_as
    new_full, new_ones, new_tensor = methods.new_full, methods.new_ones, methods.new_tensor
    new_zeros = new_empty = methods.new_zeros

    copy_ = fill_ = casting.copy_
    zero_, uniform_, normal_ = casting.zero_, init.uniform_, init.normal_
    add_, sub_, mul_, div_, pow_ = methods.add_, methods.sub_, operators.imul, operators.itruediv, operators.ipower
    addcmul_, addcdiv_, lerp_ = methods.addcmul_, methods.addcdiv_, formulas.lerp_
    abs_, neg_, exp_, log_, sqrt_ = methods.abs_, methods.neg_, methods.exp_, methods.log_, methods.sqrt_
    relu_, tanh_, sigmoid_ = methods.relu_, methods.tanh_, methods.sigmoid_
    floor_, ceil_, round_ = methods.floor_, methods.ceil_, methods.round_
    clip_ = clamp_ = methods.clamp_
    tril_, triu_ = methods.tril_, methods.triu_
    masked_fill_, masked_scatter_ = methods.masked_fill_, methods.masked_scatter_
    scatter_, scatter_add_, scatter_reduce_ = scattering.scatter_, scattering.scatter_add_, methods.scatter_reduce_
    index_fill_ = index_copy_ = scattering.index_copy_
    index_add_ = scattering.index_add_

    reshape, view = reshaping.reshape_method, reshaping.view_method
    permute = views.permute_method
    expand = views.expand_method
    transpose, swapaxes = reshaping.transpose_method, reshaping.swapaxes
    view_as = reshape_as = methods.view_as
    expand_as, t, diagonal, stride = methods.expand_as, methods.t, methods.diagonal, methods.stride
    unsqueeze, squeeze, unflatten = reshaping.expand_dims, views.squeeze, methods.unflatten
    flatten = ravel = reshaping.flatten
    movedim, flip, narrow, unfold = reshaping.moveaxis, views.flip_method, reshaping.narrow, reshaping.unfold
    split, chunk, unbind = views.split, views.chunk, views.unstack
    _matrix_transpose, _real, _imag = reshaping.matrix_transpose, views.real, views.imag
    repeat = tile = assembly.tile_method
    repeat_interleave, roll, tril, triu = assembly.repeat, assembly.roll, grids.tril, grids.triu

    add, sub, mul, div, pow = methods.add, methods.sub, arithmetic.multiply, methods.div, elementwise.pow
    remainder, maximum, minimum = elementwise.remainder, elementwise.maximum, elementwise.minimum
    clip = clamp = elementwise.clip
    clamp_min, clamp_max, lerp = methods.clamp_min, methods.clamp_max, formulas.lerp
    exp, expm1, erf = elementwise.exp, elementwise.expm1, elementwise.erf
    log, log1p, log2, log10 = elementwise.log, elementwise.log1p, elementwise.log2, elementwise.log10
    sqrt, rsqrt, square, reciprocal = elementwise.sqrt, elementwise.rsqrt, elementwise.square, elementwise.reciprocal
    sin, cos, tan, conj = elementwise.sin, elementwise.cos, elementwise.tan, elementwise.conj
    tanh, sigmoid, relu, sign = elementwise.tanh, elementwise.sigmoid, arithmetic.relu, elementwise.sign
    round, floor, ceil, trunc = elementwise.round, elementwise.floor, elementwise.ceil, elementwise.trunc
    isnan, isinf, isfinite = elementwise.isnan, elementwise.isinf, elementwise.isfinite
    logical_and, logical_or, logical_not = elementwise.logical_and, elementwise.logical_or, elementwise.logical_not
    isclose, allclose, equal = formulas.isclose, formulas.allclose, formulas.array_equal
    masked_fill, where, nan_to_num = elementwise.masked_fill, methods.where, formulas.nan_to_num
    softmax = softmaxes.softmax
    log_softmax = softmaxes.log_softmax
    matmul = mm = bmm = products.matmul
    dot = methods.dot

    sum, prod, any, all = reduction.sum, reduction.prod, reduction.any, reduction.all
    max = amax = reduction.max
    min = amin = reduction.min
    argmax, argmin, norm = reduction.argmax, reduction.argmin, methods.norm
    mean, var, std, logsumexp = statistics.mean, methods.var, methods.std, statistics.logsumexp
    median, quantile, kthvalue = ranks.median, ranks.quantile, ranks.kthvalue
    cumsum, cumprod, cummax, cummin = scan.cumsum, scan.cumprod, scan.cummax, scan.cummin
    sort, argsort, topk = sorting.sort, sorting.argsort, sorting.topk
    nonzero, count_nonzero, masked_select = searching.nonzero, searching.count_nonzero, searching.masked_select
    gather, index_select = gathering.gather, gathering.index_select
    scatter, scatter_add, scatter_reduce = scattering.scatter, scattering.scatter_add, scattering.scatter_reduce
    index_add, index_copy, index_fill = scattering.index_add, scattering.index_copy, scattering.index_fill
    masked_scatter = scattering.masked_scatter

    requires_grad_ = leaves.requires_grad_
    detach = leaves.detach
    backward = leaves.backward
    retain_grad = leaves.retain_grad
    _requires_grad = leaves.requires_grad
    _is_leaf = leaves.is_leaf
    _get_grad = leaves.get_grad
    _set_grad = leaves.set_grad
    _set_data = leaves.set_data

    numpy = exchange.to_numpy
    __array__ = exchange.as_ndarray
    __dlpack__ = exchange.to_dlpack
    __dlpack_device__ = exchange.dlpack_device
    __reduce_ex__ = exchange.reduce_for_pickle
    __copy__ = exchange.shallow_copy
    __deepcopy__ = exchange.deep_copy

    def cpu(self) -> "Tensor":
        """`to("cpu")`."""
        return self.to_device("cpu")

    def cuda(self) -> "Tensor":
        """`to("cuda")`."""
        return self.to_device("cuda")

    def bfloat16(self) -> "Tensor":
        """`to(bfloat16)`."""
        return self.to(dtypes.bfloat16)

    def int(self) -> "Tensor":
        """`to(int32)`."""
        return self.to(dtypes.int32)

    def double(self) -> "Tensor":
        """`to(float64)`."""
        return self.to(dtypes.float64)

    def half(self) -> "Tensor":
        """`to(float16)`."""
        return self.to(dtypes.float16)

    def long(self) -> "Tensor":
        """`to(int64)`."""
        return self.to(dtypes.int64)

    def float(self) -> "Tensor":
        """`to(float32)`."""
        return self.to(dtypes.float32)

    def bool(self) -> "Tensor":
        """`to(bool)`."""
        return self.to(dtypes.bool_)


if not MICROPYTHON:
    load("core.hints").explain_absences(Tensor)


def wrap(storage: "Storage", layout: "Layout", offset: int = 0) -> Tensor:
    """A tensor over `storage`. The caller answers for the layout staying inside it."""
    x = _new(Tensor)
    x.storage = storage
    x.layout = layout
    x.offset = offset
    x.base = None
    return x


def view_of(x: Tensor, layout: "Layout", shift: int = 0) -> Tensor:
    view = _new(Tensor)
    view.storage = x.storage
    view.layout = layout
    view.offset = x.offset + shift
    view.base = x if x.base is None else x.base
    return view


def plain(x: Tensor) -> Tensor:
    """The values of `x`, outside any mode."""
    while x.layout.mode:
        x = x.layout.mode.plain(x)
    return x
