"""PyTorch's initializers. Each fills a tensor in place, unseen by autograd, and returns it.

On a parameter that nothing has read yet they only reserve their random numbers, and compute when something does.
"""

import math

from ..core.arguments import check_kind, one_of, real_number, tensor_of
from ..core.compat import load, product
from ..core.dispatch import apply
from ..core.dtypes import FLOAT, float32, widened, widest_float
from ..ops.creation import arange, full, precise
from ..ops.elementwise import erfc, maximum, minimum, where
from ..ops.fusable import formula
from ..ops.maps import constant
from ..random.generator import generator_of
from .deferred import overwrite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Optional

    from ..core.strides import Shape
    from ..core.tensor import Tensor
    from ..random.generator import Generator

    Source = Optional[Generator]

_GAINS = {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}
_LINEAR = "linear conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d sigmoid"

_random = load("random")


def calculate_gain(nonlinearity: str, param: "float | None" = None) -> float:
    """The factor by which weights must grow to make up for an activation. `param` is a leaky ReLU's slope."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + real_number("calculate_gain", "the slope", 0.01 if param is None else param) ** 2))
    one_of("calculate_gain", "nonlinearity", nonlinearity, _LINEAR.split() + sorted(_GAINS) + ["leaky_relu"])
    return _GAINS.get(nonlinearity, 1.0)


def _shape(name: str, tensor: "Tensor", least: int, most: "int | None" = None) -> "Shape":
    shape = tensor_of(name, tensor).shape
    if not least <= len(shape) <= (most or len(shape)):
        wanted = f"at least {least}" if most is None else least if most == least else f"{least} to {most}"
        raise ValueError(f"{name}: expected a tensor of {wanted} axes, not shape {shape}")
    return shape


def fans(name: str, tensor: "Tensor") -> "tuple[int, int]":
    """How many inputs reach one output of a weight, and how many outputs one input reaches."""
    shape = _shape(name, tensor, 2)
    return product(shape[1:]), shape[0] * product(shape[2:])


def _sampled(
    name: str, tensor: "Tensor", generator: "Source", sample: "Callable[..., Any]", draws: int = 1
) -> "Tensor":
    """Fill with `sample(shape, generator=, dtype=, device=)`, whose values are settled now and computed later."""
    check_kind(name, tensor_of(name, tensor).dtype, FLOAT)
    shape, dtype, device = tensor.shape, tensor.dtype, tensor.device
    reserved = generator_of(name, generator).reserve(draws)
    if not tensor.size:
        return tensor
    return overwrite(tensor, lambda: sample(shape, generator=reserved.clone_state(), dtype=dtype, device=device))


def _deviation(name: str, std: float) -> float:
    if not real_number(name, "std", std) >= 0:
        raise ValueError(f"{name}: std cannot be negative or NaN, but is {std}")
    return real_number(name, "std", std)


def uniform_(tensor: "Tensor", a: float = 0.0, b: float = 1.0, generator: "Source" = None) -> "Tensor":
    """Uniform in [a, b)."""
    low, high = [real_number("uniform_", "a bound", bound) for bound in (a, b)]
    if not -math.inf < low <= high < math.inf:
        raise ValueError(f"uniform_: the bounds must be finite and in order, but are {a} and {b}")
    return _sampled("uniform_", tensor, generator, lambda shape, **how: _random.uniform(low, high, shape, **how))


def normal_(tensor: "Tensor", mean: float = 0.0, std: float = 1.0, generator: "Source" = None) -> "Tensor":
    """Fill with normal random numbers."""
    mean, std = real_number("normal_", "mean", mean), _deviation("normal_", std)
    return _sampled("normal_", tensor, generator, lambda shape, **how: _random.normal(mean, std, shape, **how))


def _normal_quantile(unit: "Tensor", low: "Tensor", high: "Tensor") -> "Tensor":
    """Part of the way between two probabilities. Hastings's formula is within 0.003, and Halley's refines it."""
    p = unit * (high - low) + low
    tail = maximum(minimum(p, 1 - p), 2.0**-26 if p.dtype is float32 else 1e-300)
    t = (tail.log() * -2).sqrt()
    z = (t * 0.27061 + 2.30753) / ((t * 0.04481 + 0.99229) * t + 1) - t
    for _ in range(1 if p.dtype is float32 else 2):
        step = (erfc(z * -math.sqrt(0.5)) / 2 - tail) * math.sqrt(2 * math.pi) * (z * z / 2).exp()
        z = z - step / (z * step / 2 + 1)
    return where(p < 0.5, z, -z)


_NORMAL_QUANTILE = formula("normal_quantile", _normal_quantile)


def trunc_normal_(
    tensor: "Tensor", mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0, generator: "Source" = None
) -> "Tensor":
    """Normal, on condition of lying in [a, b]."""
    mean, std, a, b = [real_number("trunc_normal_", "each setting", x) for x in (mean, std, a, b)]
    if not (std > 0 and a <= b):
        raise ValueError(f"trunc_normal_: std must be positive and a at most b, but they are {std}, {a} and {b}")
    scale = -std if a + b > 2 * mean else std  # mirrored into the lower tail, where probabilities are precise
    low, high = sorted([math.erfc((mean - bound) / scale / math.sqrt(2)) / 2 for bound in (a, b)])

    def sample(shape: "Shape", dtype: "Any", device: "Any", **how: "Any") -> "Tensor":
        precision = widened(dtype) if high - low > 0.1 else widest_float  # a thin slice needs more digits
        unit = _random.rand(shape, dtype=precision, device=device if precision is float32 else precise(device), **how)
        bounds = tuple([constant("trunc_normal_", p, precision, unit.device) for p in (low, high)])
        return (apply(_NORMAL_QUANTILE, (unit,) + bounds) * scale + mean).clip(a, b)

    return _sampled("trunc_normal_", tensor, generator, sample)


def constant_(tensor: "Tensor", val: float) -> "Tensor":
    """Fill with `val`."""
    value = full((), val, dtype=tensor_of("constant_", tensor).dtype)
    return overwrite(tensor, lambda: value)


def ones_(tensor: "Tensor") -> "Tensor":
    """Fill with ones."""
    return constant_(tensor, 1)


def zeros_(tensor: "Tensor") -> "Tensor":
    """Fill with zeros."""
    return constant_(tensor, 0)


def eye_(tensor: "Tensor") -> "Tensor":
    """Ones on the diagonal of a matrix, and zeros elsewhere."""
    rows, columns = _shape("eye_", tensor, 2, 2)
    dtype, device = tensor.dtype, tensor.device

    def identity() -> "Tensor":
        """Each row is a window on one line, which has a single one."""
        line = (arange(rows + columns, device=device) == rows).astype(dtype)
        return line.unfold(0, columns, 1)[1:].flip(0)

    return overwrite(tensor, identity) if tensor.size else tensor


def dirac_(tensor: "Tensor", groups: int = 1) -> "Tensor":
    """The weight of a convolution that passes on as many channels of each group as it can, unchanged."""
    shape = _shape("dirac_", tensor, 3, 5)
    if groups < 1 or shape[0] % groups:
        raise ValueError(f"dirac_: {shape[0]} output channels cannot be split into {groups} groups")

    def values() -> "Tensor":
        chosen = (arange(shape[0]) % (shape[0] // groups)).unsqueeze(1) == arange(shape[1])
        for extent in shape[2:]:
            chosen = chosen.unsqueeze(-1) & (arange(extent) == extent // 2)
        return chosen

    return overwrite(tensor, values)


def _xavier_std(name: str, tensor: "Tensor", gain: float) -> float:
    return gain * math.sqrt(2 / (sum(fans(name, tensor)) or 1))


def _kaiming_std(name: str, tensor: "Tensor", a: float, mode: str, nonlinearity: str) -> float:
    modes = ("fan_in", "fan_out")
    fan = fans(name, tensor)[modes.index(one_of(name, "mode", mode, modes))]
    return calculate_gain(nonlinearity, a) / math.sqrt(fan or 1)


def _uniform_with(tensor: "Tensor", std: float, generator: "Source") -> "Tensor":
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


def xavier_uniform_(tensor: "Tensor", gain: float = 1.0, generator: "Source" = None) -> "Tensor":
    """Uniform, with variance gain² over the mean of the two fans."""
    return _uniform_with(tensor, _xavier_std("xavier_uniform_", tensor, gain), generator)


def xavier_normal_(tensor: "Tensor", gain: float = 1.0, generator: "Source" = None) -> "Tensor":
    """Normal, with variance gain² over the mean of the two fans."""
    return normal_(tensor, 0.0, _xavier_std("xavier_normal_", tensor, gain), generator)


def kaiming_uniform_(
    tensor: "Tensor", a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu", generator: "Source" = None
) -> "Tensor":
    """Uniform, with variance gain² over one fan."""
    return _uniform_with(tensor, _kaiming_std("kaiming_uniform_", tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: "Tensor", a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu", generator: "Source" = None
) -> "Tensor":
    """Normal, with variance gain² over one fan."""
    return normal_(tensor, 0.0, _kaiming_std("kaiming_normal_", tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: "Tensor", gain: float = 1, generator: "Source" = None) -> "Tensor":
    """Orthonormal rows or columns, whichever are fewer, with the trailing axes flattened."""
    rows, columns = _shape("orthogonal_", tensor, 2)[0], product(tensor.shape[1:])
    gain = real_number("orthogonal_", "gain", gain)

    def sample(shape: "Shape", dtype: "Any", **how: "Any") -> "Any":
        q, r = load("linalg").qr(_random.randn(max(rows, columns), min(rows, columns), dtype=widened(dtype), **how))
        q = where(load("ops.views").diagonal(r) < 0, -q, q) * gain  # without the signs, q would not be uniform
        return (q if rows >= columns else q.mT).reshape(shape)

    return _sampled("orthogonal_", tensor, generator, sample)


def sparse_(tensor: "Tensor", sparsity: float, std: float = 0.01, generator: "Source" = None) -> "Tensor":
    """Normal, except that the fraction `sparsity` of each column is zero."""
    rows, std = _shape("sparse_", tensor, 2, 2)[0], _deviation("sparse_", std)
    if not 0 <= real_number("sparse_", "sparsity", sparsity) <= 1:
        raise ValueError(f"sparse_: sparsity must be a fraction, not {sparsity}")
    blanks = math.ceil(sparsity * rows)

    def sample(shape: "Shape", dtype: "Any", **how: "Any") -> "Tensor":
        shuffled = _random.rand(shape[1], shape[0], **how).argsort().T
        return where(shuffled < blanks, 0, _random.normal(0.0, std, shape, dtype=dtype, **how))

    return _sampled("sparse_", tensor, generator, sample, 2)
