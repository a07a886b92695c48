# Written by `python -m tools.stubs`. Do not edit.
from ..core.dtypes import DType
from ..core.tensor import Tensor
from ..ops.creation import Where
from .continuous import normal as normal
from .continuous import rand as rand
from .continuous import randn as randn
from .continuous import uniform as uniform
from .discrete import bernoulli as bernoulli
from .discrete import categorical as categorical
from .discrete import multinomial as multinomial
from .discrete import randint as randint
from .discrete import randint_like as randint_like
from .discrete import randperm as randperm
from .generator import Generator as Generator
from .generator import default_generator as default_generator
from .generator import get_rng_state as get_rng_state
from .generator import initial_seed as initial_seed
from .generator import manual_seed as manual_seed
from .generator import seed as seed
from .generator import set_rng_state as set_rng_state

def rand_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: Where = None,
    requires_grad: bool = False,
) -> Tensor:
    """`rand` with the shape, dtype and device of `input`."""

def randn_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: Where = None,
    requires_grad: bool = False,
) -> Tensor:
    """`randn` with the shape, dtype and device of `input`."""
