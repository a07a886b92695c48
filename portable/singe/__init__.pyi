# Written by `python -m tools.stubs`. Do not edit.
import builtins
from collections.abc import Sequence
from typing import Any, overload

from . import autograd as autograd
from . import fft as fft
from . import formats as formats
from . import graph as graph
from . import kernel as kernel
from . import linalg as linalg
from . import nn as nn
from . import onnx as onnx
from . import optim as optim
from . import profiling as profiling
from . import quantization as quantization
from . import random as random
from . import signal as signal
from . import testing as testing
from .autograd import enable_grad as enable_grad
from .autograd import is_grad_enabled as is_grad_enabled
from .autograd import no_grad as no_grad
from .autograd import set_grad_enabled as set_grad_enabled
from .autograd.transforms import grad as grad
from .autograd.transforms import value_and_grad as value_and_grad
from .core.arguments import Ints
from .core.backend import Backend as Backend
from .core.backend import Device as Device
from .core.backend import register_backend as register_backend
from .core.dtypes import DType as DType
from .core.dtypes import Scalar
from .core.dtypes import bfloat16 as bfloat16
from .core.dtypes import bool_ as _bool_
from .core.dtypes import complex64 as complex64
from .core.dtypes import complex128 as complex128
from .core.dtypes import float16 as float16
from .core.dtypes import float32 as float32
from .core.dtypes import float64 as float64
from .core.dtypes import int8 as int8
from .core.dtypes import int16 as int16
from .core.dtypes import int32 as int32
from .core.dtypes import int64 as int64
from .core.dtypes import uint8 as uint8
from .core.dtypes import uint16 as uint16
from .core.dtypes import uint32 as uint32
from .core.dtypes import uint64 as uint64
from .core.tensor import Tensor as Tensor
from .exchange import from_dlpack as from_dlpack
from .exchange import from_numpy as from_numpy
from .exchange import frombuffer as frombuffer
from .formats import load as load
from .formats import save as save
from .graph import compile as compile
from .linalg.products import cross as cross
from .linalg.products import outer as outer
from .linalg.products import trace as trace
from .nn.functional.softmaxes import log_softmax as log_softmax
from .nn.functional.softmaxes import softmax as softmax
from .ops.assembly import concat as concat
from .ops.assembly import repeat as repeat
from .ops.assembly import stack as stack
from .ops.assembly import tile as tile
from .ops.casting import astype as astype
from .ops.contraction import tensordot as tensordot
from .ops.contraction import vecdot as vecdot
from .ops.creation import Where
from .ops.creation import arange as arange
from .ops.creation import asarray as asarray
from .ops.creation import empty as empty
from .ops.creation import empty_like as empty_like
from .ops.creation import full as full
from .ops.creation import full_like as full_like
from .ops.creation import ones as ones
from .ops.creation import ones_like as ones_like
from .ops.creation import tensor as tensor
from .ops.creation import zeros as zeros
from .ops.creation import zeros_like as zeros_like
from .ops.einsum import einsum as einsum
from .ops.elementwise import clip as clip
from .ops.elementwise import conj as conj
from .ops.elementwise import logical_not as logical_not
from .ops.elementwise import masked_fill as masked_fill
from .ops.elementwise import positive as positive
from .ops.elementwise import reciprocal as reciprocal
from .ops.elementwise import round as round
from .ops.elementwise import square as square
from .ops.formulas import allclose as allclose
from .ops.formulas import angle as angle
from .ops.formulas import array_equal as array_equal
from .ops.formulas import deg2rad as deg2rad
from .ops.formulas import isclose as isclose
from .ops.formulas import lerp as lerp
from .ops.formulas import nan_to_num as nan_to_num
from .ops.formulas import polar as polar
from .ops.formulas import rad2deg as rad2deg
from .ops.gathering import gather_nd as gather_nd
from .ops.gathering import take as take
from .ops.gathering import take_along_axis as take_along_axis
from .ops.grids import diag as diag
from .ops.grids import eye as eye
from .ops.grids import linspace as linspace
from .ops.grids import meshgrid as meshgrid
from .ops.grids import one_hot as one_hot
from .ops.grids import tril as tril
from .ops.grids import triu as triu
from .ops.inspection import Info as _Info
from .ops.inspection import can_cast as can_cast
from .ops.inspection import e as e
from .ops.inspection import finfo as finfo
from .ops.inspection import iinfo as iinfo
from .ops.inspection import inf as inf
from .ops.inspection import isdtype as isdtype
from .ops.inspection import nan as nan
from .ops.inspection import newaxis as newaxis
from .ops.inspection import pi as pi
from .ops.inspection import result_type as result_type
from .ops.maps import Operand
from .ops.padding import pad as pad
from .ops.printing import set_printoptions as set_printoptions
from .ops.products import matmul as matmul
from .ops.records import Found
from .ops.scan import cumulative_max as cumulative_max
from .ops.scan import cumulative_min as cumulative_min
from .ops.scan import cumulative_prod as cumulative_prod
from .ops.scan import cumulative_sum as cumulative_sum
from .ops.scattering import masked_scatter as masked_scatter
from .ops.scattering import scatter_nd as scatter_nd
from .ops.searching import argwhere as argwhere
from .ops.searching import bincount as bincount
from .ops.searching import masked_select as masked_select
from .ops.searching import nonzero as nonzero
from .ops.searching import searchsorted as searchsorted
from .ops.sets import isin as isin
from .ops.sets import unique_all as unique_all
from .ops.sets import unique_counts as unique_counts
from .ops.sets import unique_inverse as unique_inverse
from .ops.sets import unique_values as unique_values
from .ops.statistics import cov as cov
from .ops.views import bitcast as bitcast
from .ops.views import broadcast_arrays as broadcast_arrays
from .ops.views import broadcast_shapes as broadcast_shapes
from .ops.views import broadcast_to as broadcast_to
from .ops.views import diagonal as diagonal
from .ops.views import expand_dims as expand_dims
from .ops.views import flatten as flatten
from .ops.views import imag as imag
from .ops.views import matrix_transpose as matrix_transpose
from .ops.views import moveaxis as moveaxis
from .ops.views import permute_dims as permute_dims
from .ops.views import real as real
from .ops.views import reshape as reshape
from .ops.views import swapaxes as swapaxes
from .ops.views import unfold as unfold
from .ops.views import unstack as unstack
from .profiling import profile as profile
from .quantization import dequantize as dequantize
from .quantization import quantize as quantize
from .random import Generator as Generator
from .random import bernoulli as bernoulli
from .random import get_rng_state as get_rng_state
from .random import initial_seed as initial_seed
from .random import manual_seed as manual_seed
from .random import multinomial as multinomial
from .random import normal as normal
from .random import rand as rand
from .random import randint as randint
from .random import randint_like as randint_like
from .random import randn as randn
from .random import randperm as randperm
from .random import seed as seed
from .random import set_rng_state as set_rng_state
from .settings import configure as configure
from .settings import features as features
from .signal import istft as istft
from .signal import stft as stft

bool = _bool_

def add(x1: Operand, x2: Operand) -> Tensor:
    """x1 + x2."""

def multiply(x1: Operand, x2: Operand) -> Tensor:
    """x1 * x2."""

def relu(x: Tensor) -> Tensor:
    """max(x, 0)."""

def subtract(x1: Operand, x2: Operand) -> Tensor:
    """x1 - x2."""

def cat(arrays: Sequence[Tensor], axis: int | None = 0, *, dim: int | None = None) -> Tensor:
    """Join tensors along an existing axis, or flattened if `axis` is None. `dim` is another name for `axis`."""

def roll(
    x: Tensor, shift: Ints = ..., axis: Ints | None = None, *, shifts: Ints = ..., dims: Ints | None = ...
) -> Tensor:
    """Shift the elements along axes, or in row-major order. Those that leave at one end return at the other."""

def abs(x: Tensor) -> Tensor:
    """The magnitude."""

def acos(x: Tensor) -> Tensor:
    """The inverse cosine."""

def acosh(x: Tensor) -> Tensor:
    """The inverse hyperbolic cosine."""

def asin(x: Tensor) -> Tensor:
    """The inverse sine."""

def asinh(x: Tensor) -> Tensor:
    """The inverse hyperbolic sine."""

def atan(x: Tensor) -> Tensor:
    """The inverse tangent."""

def atan2(x1: Operand, x2: Operand) -> Tensor:
    """The angle of the point (x2, x1)."""

def atanh(x: Tensor) -> Tensor:
    """The inverse hyperbolic tangent."""

def bitwise_and(x1: Operand, x2: Operand) -> Tensor:
    """x1 & x2."""

def bitwise_invert(x: Tensor) -> Tensor:
    """~x."""

def bitwise_left_shift(x1: Operand, x2: Operand) -> Tensor:
    """x1 << x2. Counts past the width shift all out."""

def bitwise_or(x1: Operand, x2: Operand) -> Tensor:
    """x1 | x2."""

def bitwise_right_shift(x1: Operand, x2: Operand) -> Tensor:
    """x1 >> x2. Counts past the width shift all out."""

def bitwise_xor(x1: Operand, x2: Operand) -> Tensor:
    """x1 ^ x2."""

def ceil(x: Tensor) -> Tensor:
    """Round up."""

def clamp(x: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """`x` held between `min` and `max`. Where they cross, `max` wins."""

def copysign(x1: Operand, x2: Operand) -> Tensor:
    """The magnitude of x1 with the sign of x2."""

def cos(x: Tensor) -> Tensor:
    """The cosine."""

def cosh(x: Tensor) -> Tensor:
    """The hyperbolic cosine."""

def divide(x1: Operand, x2: Operand) -> Tensor:
    """x1 / x2. Integers give float32."""

def equal(x1: Operand, x2: Operand) -> Tensor:
    """x1 == x2."""

def erf(x: Tensor) -> Tensor:
    """The error function."""

def erfc(x: Tensor) -> Tensor:
    """1 - erf(x), accurate for large x."""

def exp(x: Tensor) -> Tensor:
    """e ** x."""

def expm1(x: Tensor) -> Tensor:
    """exp(x) - 1, accurate near 0."""

def floor(x: Tensor) -> Tensor:
    """Round down."""

def floor_divide(x1: Operand, x2: Operand) -> Tensor:
    """x1 // x2. An integer over zero is 0."""

def fmod(x1: Operand, x2: Operand) -> Tensor:
    """The remainder with the sign of x1, as in C."""

def greater(x1: Operand, x2: Operand) -> Tensor:
    """x1 > x2."""

def greater_equal(x1: Operand, x2: Operand) -> Tensor:
    """x1 >= x2."""

def hypot(x1: Operand, x2: Operand) -> Tensor:
    """sqrt(x1² + x2²), without overflow on the way."""

def isfinite(x: Tensor) -> Tensor:
    """Whether each element is neither infinite nor NaN."""

def isinf(x: Tensor) -> Tensor:
    """Whether each element is infinite."""

def isnan(x: Tensor) -> Tensor:
    """Whether each element is NaN."""

def less(x1: Operand, x2: Operand) -> Tensor:
    """x1 < x2."""

def less_equal(x1: Operand, x2: Operand) -> Tensor:
    """x1 <= x2."""

def log(x: Tensor) -> Tensor:
    """The natural logarithm."""

def log10(x: Tensor) -> Tensor:
    """The logarithm to base 10."""

def log1p(x: Tensor) -> Tensor:
    """log(1 + x), accurate near 0."""

def log2(x: Tensor) -> Tensor:
    """The logarithm to base 2."""

def logaddexp(x1: Operand, x2: Operand) -> Tensor:
    """log(exp(x1) + exp(x2)), without overflow on the way."""

def logical_and(x1: Operand, x2: Operand) -> Tensor:
    """`bitwise_and` of the operands' truth values."""

def logical_or(x1: Operand, x2: Operand) -> Tensor:
    """`bitwise_or` of the operands' truth values."""

def logical_xor(x1: Operand, x2: Operand) -> Tensor:
    """`bitwise_xor` of the operands' truth values."""

def maximum(x1: Operand, x2: Operand) -> Tensor:
    """The greater operand, or NaN if either is."""

def minimum(x1: Operand, x2: Operand) -> Tensor:
    """The lesser operand, or NaN if either is."""

def negative(x: Tensor) -> Tensor:
    """-x."""

def nextafter(x1: Operand, x2: Operand) -> Tensor:
    """The float next to x1 in the direction of x2."""

def not_equal(x1: Operand, x2: Operand) -> Tensor:
    """x1 != x2."""

def pow(x1: Operand, x2: Operand) -> Tensor:
    """x1 ** x2. An integer to a negative power is rounded towards zero."""

def remainder(x1: Operand, x2: Operand) -> Tensor:
    """x1 % x2, with the sign of x2. An integer modulo zero is 0."""

def rsqrt(x: Tensor) -> Tensor:
    """1 / sqrt(x)."""

def sigmoid(x: Tensor) -> Tensor:
    """1 / (1 + exp(-x))."""

def sign(x: Tensor) -> Tensor:
    """-1, 0 or 1; NaN for NaN; x / |x| for a complex number."""

def signbit(x: Tensor) -> Tensor:
    """Whether the sign bit is set, as it is in -0.0."""

def sin(x: Tensor) -> Tensor:
    """The sine."""

def sinh(x: Tensor) -> Tensor:
    """The hyperbolic sine."""

def sqrt(x: Tensor) -> Tensor:
    """The square root."""

def tan(x: Tensor) -> Tensor:
    """The tangent."""

def tanh(x: Tensor) -> Tensor:
    """The hyperbolic tangent."""

def trunc(x: Tensor) -> Tensor:
    """Round towards zero."""

def complex(x1: Operand, x2: Operand) -> Tensor:
    """x1 + x2 * 1j, part by part."""

def gather(x: Tensor, axis: int = ..., index: Tensor = ..., *, dim: int = ...) -> Tensor:
    """PyTorch's `gather`: like `take_along_axis`, but the result has the shape of `index`."""

def index_select(x: Tensor, axis: int = ..., index: Tensor = ..., *, dim: int = ...) -> Tensor:
    """PyTorch's spelling of `take`."""

__array_namespace_info__ = _Info

def kthvalue(
    x: Tensor, k: int, axis: int = -1, keepdims: builtins.bool = False, *, dim: int = ..., keepdim: builtins.bool = ...
) -> Found:
    """The `k`-th least element of each line, counting from 1, and its position."""

def median(
    x: Tensor,
    axis: Ints | None = None,
    *,
    keepdims: builtins.bool = False,
    dim: Ints | None = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """The middle element, or the mean of the middle two. NaN if there is one."""

def quantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: Ints | None = None,
    *,
    keepdims: builtins.bool = False,
    dim: Ints | None = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """The value below which the fraction `q` of the elements lies, interpolated. The axes of `q` come first."""

def all(
    x: Tensor,
    axis: Ints | None = None,
    keepdims: builtins.bool = False,
    *,
    dim: Ints | None = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """Whether every element is nonzero."""

def any(
    x: Tensor,
    axis: Ints | None = None,
    keepdims: builtins.bool = False,
    *,
    dim: Ints | None = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """Whether any element is nonzero."""

def argmax(
    x: Tensor,
    axis: int | None = None,
    keepdims: builtins.bool = False,
    *,
    dim: int | None = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """The position of the first greatest element, or of the first NaN."""

def argmin(
    x: Tensor,
    axis: int | None = None,
    keepdims: builtins.bool = False,
    *,
    dim: int | None = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """The position of the first least element, or of the first NaN."""

def max(
    x: Tensor,
    axis: Ints | None = None,
    keepdims: builtins.bool = False,
    *,
    dim: Ints | None = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """The greatest element, or NaN if there is one."""

def min(
    x: Tensor,
    axis: Ints | None = None,
    keepdims: builtins.bool = False,
    *,
    dim: Ints | None = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """The least element, or NaN if there is one."""

def prod(
    x: Tensor,
    axis: Ints | None = None,
    keepdims: builtins.bool = False,
    *,
    dtype: DType | None = None,
    dim: Ints | None = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """The product over the given axes, or over all."""

def sum(
    x: Tensor,
    axis: Ints | None = None,
    keepdims: builtins.bool = False,
    *,
    dtype: DType | None = None,
    dim: Ints | None = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """The sum over the given axes, or over all. Integers and booleans are summed in 64 bits."""

def cummax(x: Tensor, axis: int = ..., *, dim: int = ...) -> Found:
    """The running maximum, and where it was last met."""

def cummin(x: Tensor, axis: int = ..., *, dim: int = ...) -> Found:
    """The running minimum, and where it was last met."""

def cumprod(x: Tensor, axis: int | None = None, *, dim: int | None = ..., **options: Any) -> Tensor:
    """`cumulative_prod`. Without an axis it runs over the flattened tensor, as in NumPy."""

def cumsum(x: Tensor, axis: int | None = None, *, dim: int | None = ..., **options: Any) -> Tensor:
    """`cumulative_sum`. Without an axis it runs over the flattened tensor, as in NumPy."""

def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Operand | None = None,
    append: Operand | None = None,
    *,
    dim: int = ...,
) -> Tensor:
    """The differences between neighbours, taken `n` times. For booleans, whether they differ."""

def index_add(
    x: Tensor, axis: int = ..., index: Tensor = ..., source: Tensor = ..., *, alpha: Scalar = 1, dim: int = ...
) -> Tensor:
    """`index_copy` that adds `alpha * source`."""

def index_copy(x: Tensor, axis: int = ..., index: Tensor = ..., source: Operand = ..., *, dim: int = ...) -> Tensor:
    """The inverse of `index_select`: `x` with its slices at `index` replaced by those of `source`."""

def index_fill(x: Tensor, axis: int = ..., index: Tensor = ..., value: Operand = ..., *, dim: int = ...) -> Tensor:
    """`x` with `value` all over its slices at `index`."""

def index_reduce(
    x: Tensor,
    axis: int = ...,
    index: Tensor = ...,
    source: Tensor = ...,
    reduce: str = ...,
    *,
    include_self: builtins.bool = True,
    dim: int = ...,
) -> Tensor:
    """`index_copy` that merges as `scatter_reduce` does."""

def scatter(
    x: Tensor, axis: int = ..., index: Tensor = ..., src: Operand = ..., *, reduce: str = "set", dim: int = ...
) -> Tensor:
    """The inverse of `gather`: `x` with `src` written where `index` says. Of several values, the last one stays."""

def scatter_add(x: Tensor, axis: int = ..., index: Tensor = ..., src: Operand = ..., *, dim: int = ...) -> Tensor:
    """`scatter` that adds."""

def scatter_reduce(
    x: Tensor,
    axis: int = ...,
    index: Tensor = ...,
    src: Operand = ...,
    reduce: str = ...,
    *,
    include_self: builtins.bool = True,
    dim: int = ...,
) -> Tensor:
    """`scatter` that takes the "sum", "prod", "mean", "amax" or "amin" of what meets in each place."""

def count_nonzero(
    x: Tensor,
    axis: Ints | None = None,
    *,
    keepdims: builtins.bool = False,
    dim: Ints | None = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """The number of nonzero elements over the given axes, or over all."""

@overload
def where(condition: Tensor, /) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, x1: Operand, x2: Operand, /) -> Tensor: ...
def unique(x: Tensor) -> Tensor:
    """The distinct elements, sorted."""

def argsort(
    x: Tensor, axis: int = -1, *, descending: builtins.bool = False, stable: builtins.bool = True, dim: int = ...
) -> Tensor:
    """The positions that put each line in order."""

def sort(
    x: Tensor, axis: int = -1, *, descending: builtins.bool = False, stable: builtins.bool = True, dim: int = ...
) -> Tensor:
    """Each line in order."""

def topk(
    x: Tensor, k: int, axis: int = -1, largest: builtins.bool = True, sorted: builtins.bool = True, *, dim: int = ...
) -> Found:
    """The `k` greatest (or least) elements of each line in order, and their positions."""

def logsumexp(
    x: Tensor,
    axis: Ints | None = None,
    keepdims: builtins.bool = False,
    *,
    dim: Ints | None = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """log(sum(exp(x))), without overflow on the way."""

def mean(
    x: Tensor,
    axis: Ints | None = None,
    keepdims: builtins.bool = False,
    *,
    dtype: DType | None = None,
    dim: Ints | None = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """The arithmetic mean. Integers give float32, unless `dtype` says otherwise."""

def std(
    x: Tensor,
    axis: Ints | None = None,
    *,
    correction: float = 0.0,
    keepdims: builtins.bool = False,
    dim: Ints | None = ...,
    ddof: float = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """The square root of `var`."""

def var(
    x: Tensor,
    axis: Ints | None = None,
    *,
    correction: float = 0.0,
    keepdims: builtins.bool = False,
    dim: Ints | None = ...,
    ddof: float = ...,
    keepdim: builtins.bool = ...,
) -> Tensor:
    """The sum of squared deviations from the mean, over the count less `correction`."""

def chunk(x: Tensor, chunks: int, axis: int = 0, *, dim: int = ...) -> tuple[Tensor, ...]:
    """At most `chunks` pieces of equal size, except for the last."""

def flip(x: Tensor, axis: Ints | None = None, *, dims: Ints | None = ...) -> Tensor:
    """Reverse the given axes, or all of them."""

def narrow(x: Tensor, axis: int = ..., start: int = ..., length: int = ..., *, dim: int = ...) -> Tensor:
    """`length` elements along one axis, from `start` on."""

def split(x: Tensor, sizes: int | Sequence[int], axis: int = 0, *, dim: int = ...) -> tuple[Tensor, ...]:
    """Consecutive pieces along an axis: of the sizes listed, or of one size, with the last perhaps shorter."""

def squeeze(x: Tensor, axis: Ints | None = None, *, dim: Ints | None = ...) -> Tensor:
    """Remove the given axes, which must have size 1, or else all that have."""

def rand_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: Where = None,
    requires_grad: builtins.bool = False,
) -> Tensor:
    """`rand` with the shape, dtype and device of `input`."""

def randn_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: Where = None,
    requires_grad: builtins.bool = False,
) -> Tensor:
    """`randn` with the shape, dtype and device of `input`."""

__version__: str
__array_api_version__: str
