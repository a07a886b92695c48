"""Random bits: Philox4x32-10, of Salmon, Moraes, Dror and Shaw's "Parallel random numbers: as easy as 1, 2, 3"."""

from ..core.compat import product
from ..core.dispatch import Op, apply, apply_all
from ..core.dtypes import uint32, uint64
from ..core.strides import broadcast
from ..ops.assembly import stack
from ..ops.creation import iota
from ..ops.maps import constant
from ..ops.reshaping import recalled
from .generator import generator_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.backend import Device
    from ..core.dispatch import Layouts, Tensors
    from ..core.strides import Shape
    from ..core.tensor import Tensor
    from .generator import Generator

LOW_WORD = 0xFFFFFFFF

_ROUNDS = 10
_WORDS = 4
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)


def _infer_philox(layouts: "Layouts") -> "Layouts":
    return (layouts[0].result(broadcast("philox", *[x.shape for x in layouts]), uint32),) * _WORDS


def _philox(inputs: "Tensors") -> "Tensors":
    """Words live in uint64, and only those about to be multiplied are cleared of what lies above them."""
    low, high, key = [x.astype(uint64, copy=False) for x in inputs]
    a, b, c, d = low & LOW_WORD, low >> 32, high & LOW_WORD, high >> 32
    keys = key, key >> 32
    for turn in range(_ROUNDS):
        if turn:
            keys = keys[0] + _KEY_STEPS[0], keys[1] + _KEY_STEPS[1]
        left, right = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
        a, b, c, d = ((right >> 32) ^ b ^ keys[0]) & LOW_WORD, right, ((left >> 32) ^ d ^ keys[1]) & LOW_WORD, left
    return tuple([word.astype(uint32) for word in (a, b, c, d)])


def _random_bits(inputs: "Tensors", blocks: int) -> "Tensor":
    key, counter = inputs
    return stack(apply_all(PHILOX, (iota(blocks, key.device), counter, key), ()), -1)


# Inputs: the lower and the upper 64 bits of the counter, and the key. Results: the four words of the block.
PHILOX = Op("philox", _infer_philox, decompose=_philox, elementwise=True)
# Inputs: the key and the upper half of the counter, as uint64 with no axes. The lower half counts the rows.
RANDOM_BITS = Op(
    "random_bits", lambda layouts, blocks: layouts[0].result((blocks, _WORDS), uint32), decompose=_random_bits
)
# Inputs: the lower words and the upper ones.
JOIN_WORDS = Op(
    "join_words",
    lambda layouts: layouts[0].result(dtype=uint64),
    decompose=lambda words: (words[1].astype(uint64) << 32) | words[0],
    elementwise=True,
)


def _first(x: "Tensor", *shape: int) -> "Tensor":
    return x.reshape(-1)[: product(shape)].reshape(shape)


def first_of(x: "Tensor", shape: "Shape") -> "Tensor":
    """As many of the elements as fill a shape."""
    return recalled(_first, x, *shape)


def draw(name: str, shape: "Shape", device: "Device", generator: "Generator | None") -> "Tensor":
    """One draw, as uint32 words in row-major order."""
    key, counter = [constant(name, n, uint64, device) for n in generator_of(name, generator).advance(1)]
    return first_of(apply(RANDOM_BITS, (key, counter), (-(-product(shape) // _WORDS),)), shape)


def draw_wide(name: str, shape: "Shape", device: "Device", generator: "Generator | None") -> "Tensor":
    """One draw, as uint64."""
    return apply(JOIN_WORDS, draw(name, shape + (2,), device, generator).unbind(-1))
