"""The tensor: storage, a layout and an offset. Its methods are functions of the op families."""

import sys

from . import dtypes
from .compat import MICROPYTHON, ROOT
from .lazy import Methods, with_pytorch_keywords

TYPE_CHECKING = False
if TYPE_CHECKING:
    import builtins
    from collections.abc import Callable
    from typing import Any

    from .. import exchange
    from ..autograd import leaves
    from ..nn.functional import softmaxes
    from ..ops import (
        assembly,
        casting,
        elementwise,
        gathering,
        indexing,
        printing,
        products,
        reduction,
        scan,
        searching,
        sorting,
        statistics,
        values,
        views,
    )
    from .backend import Device
    from .dtypes import DType
    from .layout import Layout
    from .storage import Storage
    from .strides import Shape

    class _Operators:
        def __getattr__(self, name: str) -> "Callable[[Tensor, Any], Tensor]": ...

    operators = _Operators()
else:
    exchange = Methods("exchange")
    leaves = Methods("autograd.leaves")
    softmaxes = Methods("nn.functional.softmaxes")
    assembly = Methods("ops.assembly", with_pytorch_keywords)
    casting = Methods("ops.casting")
    elementwise = Methods("ops.elementwise")
    gathering = Methods("ops.gathering", with_pytorch_keywords)
    indexing = Methods("ops.indexing")
    operators = Methods("ops.operators")
    printing = Methods("ops.printing")
    products = Methods("ops.products")
    reduction = Methods("ops.reduction", with_pytorch_keywords)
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
    offset: int  # of the first element, in bytes
    base: "Tensor | None"  # the tensor that this one is a view of
    context: "Any"  # belongs to the layout's mode, and is unset without one

    __array_priority__ = 1000  # so that NumPy leaves `ndarray + tensor` to us

    def __init__(self) -> None:
        raise TypeError("Tensor: make tensors with singe.asarray")

    @property
    def shape(self) -> "Shape":
        return self.layout.shape

    @property
    def dtype(self) -> "DType":
        return self.layout.dtype

    @property
    def device(self) -> "Device":
        return self.layout.device

    @property
    def ndim(self) -> int:
        return len(self.layout.shape)

    @property
    def size(self) -> int:
        return self.layout.size

    @property
    def T(self) -> "Tensor":
        if self.ndim > 2:
            raise ValueError(f"T: shape {self.shape} has more than two axes; use mT or permute")
        return self.mT if self.ndim == 2 else self

    @property
    def mT(self) -> "Tensor":
        return self._matrix_transpose()

    @property
    def real(self) -> "Tensor":
        return self._real()

    @property
    def imag(self) -> "Tensor":
        return self._imag()

    @property
    def requires_grad(self) -> "builtins.bool":
        return self.layout.mode is not None and self._requires_grad()

    @requires_grad.setter
    def requires_grad(self, wanted: "builtins.bool") -> None:
        self.requires_grad_(wanted)

    @property
    def grad(self) -> "Tensor | None":
        return self._get_grad()

    @grad.setter
    def grad(self, grad: "Tensor | None") -> None:
        self._set_grad(grad)

    @property
    def is_leaf(self) -> "builtins.bool":
        return self._is_leaf()

    @property
    def data(self) -> "Tensor":
        return self.detach()

    def dim(self) -> int:
        return self.ndim

    def numel(self) -> int:
        return self.size

    def is_contiguous(self) -> "builtins.bool":
        return self.layout.contiguous

    def __hash__(self) -> int:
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
    __eq__ = eq = operators.eq  # type: ignore[assignment]
    __ne__ = ne = operators.ne  # type: ignore[assignment]
    __lt__ = operators.lt
    __le__ = operators.le
    __gt__ = operators.gt
    __ge__ = operators.ge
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
    add_, sub_, mul_, div_ = operators.iadd, operators.isub, operators.imul, operators.itruediv

    astype = casting.astype
    clone = casting.clone
    contiguous = casting.contiguous
    copy_ = casting.copy_
    fill_ = casting.copy_
    zero_ = casting.zero_
    to = casting.to
    to_device = casting.to_device

    reshape = view = views.reshape_method
    permute = views.permute_method
    expand = views.expand_method
    transpose = swapaxes = views.swapaxes
    unsqueeze = views.expand_dims
    squeeze = views.squeeze
    flatten = views.flatten
    flip = views.flip
    narrow = views.narrow
    unfold = views.unfold
    split = views.split
    chunk = views.chunk
    unbind = views.unstack
    _matrix_transpose = views.matrix_transpose
    _real = views.real
    _imag = views.imag

    add = elementwise.add
    sub = elementwise.subtract
    mul = elementwise.multiply
    div = elementwise.divide
    pow = elementwise.pow
    clip = clamp = elementwise.clip
    exp = elementwise.exp
    log = elementwise.log
    sqrt = elementwise.sqrt
    rsqrt = elementwise.rsqrt
    square = elementwise.square
    sin = elementwise.sin
    cos = elementwise.cos
    tanh = elementwise.tanh
    sigmoid = elementwise.sigmoid
    relu = elementwise.relu
    round = elementwise.round
    masked_fill = elementwise.masked_fill
    softmax = softmaxes.softmax
    log_softmax = softmaxes.log_softmax
    matmul = products.matmul

    sum = reduction.sum
    prod = reduction.prod
    max = amax = reduction.max
    min = amin = reduction.min
    argmax = reduction.argmax
    argmin = reduction.argmin
    any = reduction.any
    all = reduction.all
    mean = statistics.mean
    var = statistics.var
    std = statistics.std
    cumsum = scan.cumulative_sum
    cumprod = scan.cumulative_prod
    sort = sorting.sort
    argsort = sorting.argsort
    topk = sorting.topk
    nonzero = searching.nonzero
    gather = gathering.gather
    repeat_interleave = assembly.repeat

    requires_grad_ = leaves.requires_grad_
    detach = leaves.detach
    backward = leaves.backward
    retain_grad = leaves.retain_grad
    _requires_grad = leaves.requires_grad
    _is_leaf = leaves.is_leaf
    _get_grad = leaves.get_grad
    _set_grad = leaves.set_grad

    numpy = exchange.to_numpy
    __array__ = exchange.as_ndarray
    __dlpack__ = exchange.to_dlpack
    __dlpack_device__ = exchange.dlpack_device
    __reduce_ex__ = exchange.reduce_for_pickle
    __copy__ = exchange.shallow_copy
    __deepcopy__ = exchange.deep_copy

    def double(self) -> "Tensor":
        return self.to(dtypes.float64)

    def half(self) -> "Tensor":
        return self.to(dtypes.float16)

    def long(self) -> "Tensor":
        return self.to(dtypes.int64)

    def float(self) -> "Tensor":
        return self.to(dtypes.float32)

    def bool(self) -> "Tensor":
        return self.to(dtypes.bool_)


def wrap(storage: "Storage", layout: "Layout", offset: int = 0) -> Tensor:
    """A tensor over `storage`. The caller answers for the layout staying inside it."""
    x = _new(Tensor)
    x.storage = storage
    x.layout = layout
    x.offset = offset
    x.base = None
    return x


def view_of(x: Tensor, layout: "Layout", shift: int = 0) -> Tensor:
    view = wrap(x.storage, layout, x.offset + shift)
    view.base = x if x.base is None else x.base
    return view


def plain(x: Tensor) -> Tensor:
    """The values of `x`, outside any mode."""
    while x.layout.mode:
        x = x.layout.mode.plain(x)
    return x
