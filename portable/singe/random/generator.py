"""Generators: a seed, and a count of the draws made with it."""

from ..autograd.keeper import repeatable
from ..core.arguments import integer, tensor_of
from ..core.backend import CPU, device_of
from ..core.dtypes import uint8
from ..core.host import entropy, new_lock, process_id
from ..core.tensor import Tensor
from ..ops.creation import asarray

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..ops.creation import Where

_STATE_BYTES = 16


class Generator:
    """A place in a random stream, which threads may share and which serves every device.

    Each call of a sampling function is one draw, whatever its size and dtype. The seed is Philox's key and
    the draw's position is the upper half of its counter, so no two draws meet.
    """

    def __init__(self, device: "Where" = None) -> None:
        self.device = device_of("Generator", device)
        self._lock = new_lock()
        self._seed = self._position = 0
        self._end: "int | None" = None  # where a reserved range stops
        # Until someone chooses a seed, the process that drew the present one. A forked child draws its own.
        self._process: "int | None" = -1

    def manual_seed(self, seed: int) -> "Generator":
        """Go to the start of the stream of `seed`."""
        number = integer("manual_seed", "the seed", seed)
        if not -(2**63) <= number < 2**64:
            raise ValueError(f"manual_seed: the seed must fit in 64 bits, but is {number}")
        return self._restart(number % 2**64, 0)

    def seed(self) -> int:
        """Take a seed from the runtime's entropy, and return it."""
        return self.manual_seed(entropy()).initial_seed()

    def initial_seed(self) -> int:
        """The seed of the stream."""
        return self.advance(0)[0]

    def get_state(self) -> Tensor:
        """The seed and the position, as 16 bytes."""
        seed, position = self.advance(0)
        return asarray(list((position << 64 | seed).to_bytes(_STATE_BYTES, "little")), dtype=uint8, device=CPU)

    def set_state(self, state: Tensor) -> "Generator":
        """Go back to where `get_state` was called."""
        if tensor_of("set_state", state).dtype is not uint8 or state.shape != (_STATE_BYTES,):
            raise ValueError(f"set_state: expected {_STATE_BYTES} uint8 values, not {state.dtype} of {state.shape}")
        position, seed = divmod(int.from_bytes(bytes(state.tolist()), "little"), 2**64)
        return self._restart(seed, position)

    def clone_state(self) -> "Generator":
        """Another generator, which will draw what this one will."""
        seed, position = self.advance(0)
        return _placed(self.device, seed, position, self._end)

    def reserve(self, draws: int = 1) -> "Generator":
        """Skip `draws` draws, and return a generator that can make just those later."""
        count = integer("reserve", "draws", draws)
        if count < 0:
            raise ValueError(f"reserve: draws cannot be negative, but is {count}")
        seed, position = self.advance(count)
        return _placed(self.device, seed, position, position + count)

    def advance(self, draws: int) -> "tuple[int, int]":
        """Move on, and return the seed and the position of the first draw passed."""
        # A checkpoint that recomputes its function must make the same draws again, and a compiled one new draws.
        place: "tuple[int, int]" = repeatable(self, lambda: self._advance(draws))
        return place

    def _advance(self, draws: int) -> "tuple[int, int]":
        with self._lock:
            if self._process is not None and self._process != process_id():
                self._seed, self._position, self._process = entropy(), 0, process_id()
            first = self._position
            if self._end is not None and first + draws > self._end:
                raise RuntimeError("Generator: all the draws that were reserved for this generator have been made")
            self._position = first + draws
            return self._seed, first % 2**64

    def _restart(self, seed: int, position: int) -> "Generator":
        repeatable(self, lambda: self._move_to(seed, position)._advance(0))
        return self

    def _move_to(self, seed: int, position: int, end: "int | None" = None) -> "Generator":
        with self._lock:
            self._seed, self._position, self._end, self._process = seed, position, end, None
        return self

    def __reduce__(self) -> "tuple[Any, ...]":
        return _placed, (self.device,) + self.advance(0) + (self._end,)


def _placed(device: "Where", seed: int, position: int, end: "int | None") -> Generator:
    return Generator(device)._move_to(int(seed), int(position), end)


default_generator = Generator()


def generator_of(name: str, generator: "Generator | None") -> Generator:
    """The generator that a function's `generator` argument means."""
    if generator is None:
        return default_generator
    if not isinstance(generator, Generator):
        raise TypeError(f"{name}: generator must be a singe.random.Generator, not {type(generator).__name__}")
    return generator


manual_seed = default_generator.manual_seed
seed = default_generator.seed
initial_seed = default_generator.initial_seed
get_rng_state = default_generator.get_state
set_rng_state = default_generator.set_state
