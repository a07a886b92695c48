"""The choices that make a random program, and the tensors that it has to choose from."""

import math
import random

import numpy as np

import singe as sg
from singe.core.backend import CPU
from singe.core.dtypes import BOOL, COMPLEX, DTYPES, FLOAT, INEXACT, INTEGER
from singe.core.tensor import wrap

ANY = BOOL | INTEGER | INEXACT
EXTENTS = (
    1,
    2,
    3,
    4,
    5,
    7,
    8,
    9,
    15,
    16,
    17,
    24,
    31,
    32,
    33,
    47,
    63,
    64,
    65,
    67,
    97,
    127,
    129,
    257,
    1025,
    4099,
    45_001,
)
VOLUMES = (60, 60, 500, 500, 500, 4000, 4000, 50_000)  # the last is worth the pool
TAME = 30  # a larger float is not used again, so that one tolerance serves


def as_array(x):
    """The values, widened so that NumPy has the dtype. The tensor's own memory is not shared."""
    x = x.detach()
    return x.astype(sg.float64).numpy() if x.dtype.kind == FLOAT else x.clone().numpy()


def duplicates(tensors):
    """Copies that have the same layouts, surroundings and aliases, in blocks of the exact size."""
    copies = {}
    for storage in {x.storage for x in tensors}:
        copies[storage] = CPU.backend().allocator(len(storage.buffer))()
        memoryview(copies[storage].buffer)[: len(storage.buffer)] = bytes(storage.buffer)
    return [wrap(copies[x.storage], x.layout, x.offset) for x in tensors]


class Choices:
    """Reads an input two bytes at a time."""

    def __init__(self, data):
        self.pairs, self.beyond = zip(data[::2], data[1::2]), random.Random(data[:8])

    def below(self, count):
        low, high = next(self.pairs, None) or self.beyond.randbytes(2)
        return (low + 256 * high) % count if count else 0

    def pick(self, *options):
        return options[self.below(len(options))]

    def one_in(self, count):
        return self.below(count) == count - 1


class Values(Choices):
    """`exact` has the storages whose bits no optimization may change. Only those may meet a discontinuous op."""

    def __init__(self, data):
        super().__init__(data)
        self.volume = self.pick(*VOLUMES)
        self.inputs, self.pristine, self.usable, self.exact = [], [], [], set()
        self.needs_exact = False

    def extent(self, most):
        return 0 if self.one_in(60) else self.pick(*[n for n in EXTENTS if n <= max(most, 1)][-12:])

    def shape(self, rank):
        extents = []
        for _ in range(rank):
            room = self.volume // math.prod(n or 1 for n in extents)
            extents.insert(self.below(len(extents) + 1), self.extent(room if self.one_in(2) else math.isqrt(room)))
        return tuple(extents)

    def dtype(self, kinds):
        dtypes = [dtype for dtype in DTYPES if dtype.kind & kinds]
        return sg.float32 if kinds & FLOAT and self.one_in(2) else self.pick(*dtypes)

    def axis(self, x):
        return self.below(x.ndim) - self.pick(0, x.ndim)

    def fresh(self, shape, dtype, domain=(-2.0, 2.0)):
        """A new input: a view in any order, perhaps reversed, strided or broadcast, that ends where its block does."""
        plain = self.one_in(2)
        order = sorted(range(len(shape)), key=lambda axis: 0 if plain else self.below(3))
        steps = [1 if plain else self.pick(1, 1, 1, 1, -1, 2, -2, 0) for _ in shape]
        stored = [shape[axis] and (shape[axis] - 1) * abs(steps[axis]) + 1 for axis in order]
        skipped = self.pick(0, 0, 1, 3)
        count, numbers = math.prod(stored) + skipped, np.random.default_rng(self.below(65536))
        if dtype.kind & INEXACT:
            values = numbers.uniform(*domain, count)
            values = values + 1j * numbers.uniform(*domain, count) if dtype.kind == COMPLEX else values
        else:
            least = 0 if dtype.kind == BOOL or dtype.name[0] == "u" else -9
            values = numbers.integers(*(domain if type(domain[0]) is int else (least, 9)), count, endpoint=True)
        block = sg.asarray(values % 2 if dtype.kind == BOOL else values).astype(dtype)
        x = block[skipped:].reshape(stored).permute([order.index(axis) for axis in range(len(shape))])
        x = x[tuple(slice(None, None, step or 1) for step in steps)]
        x = x if x.shape == tuple(shape) else x.expand(shape)
        self.inputs.append(x)
        self.pristine += duplicates([x])
        self.keep(x, True)
        return x

    def keep(self, x, is_exact):
        if is_exact:
            self.exact.add(x.storage)
        if not x.layout.mode and x.size <= 4 * self.volume and np.all(abs(as_array(x).astype(complex)) <= TAME):
            self.usable.append(x)

    def _earlier(self, suits):
        fitting = [x for x in self.usable if suits(x) and (x.storage in self.exact or not self.needs_exact)]
        return self.pick(*fitting[-3:]) if fitting and not self.one_in(5) else None

    def some(self, kinds=ANY, ranks=(0, 1, 1, 2, 2, 2, 3, 3, 4, 5)):
        """Most often a recent result."""
        x = self._earlier(lambda x: x.dtype.kind & kinds and x.ndim in ranks)
        return self.fresh(self.shape(self.pick(*ranks)), self.dtype(kinds)) if x is None else x

    def of(self, shape, dtype, domain=None):
        def suits(x):
            if x.shape != tuple(shape) or x.dtype is not dtype:
                return False
            return not domain or all(np.all((domain[0] <= part) & (part <= domain[1])) for part in _parts(x))

        x = self._earlier(suits)
        return self.fresh(tuple(shape), dtype, domain or (-1.0, 1.0)) if x is None else x

    def beside(self, x, domain=None):
        """An operand that broadcasts to `x`."""
        shape = [1 if self.one_in(5) else extent for extent in x.shape[self.pick(0, 0, self.below(x.ndim + 1)) :]]
        return self.of(shape, self.dtype(ANY) if self.one_in(8) else x.dtype, domain)

    def indices(self, shape, extent):
        """Now and then, one is out of range."""
        return self.of(shape, self.pick(sg.int64, sg.int64, sg.int32), (0, max(extent - 1, 0) + self.one_in(30)))


def _parts(x):
    values = as_array(x)
    return (values.real, values.imag) if x.dtype.kind == COMPLEX else (values,)
