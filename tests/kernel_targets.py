"""The places where a kernel can run. A test that takes `target` runs on each of them."""

import pytest

import singe as sg
from singe.kernel.language import ARITIES

from .conftest import configured
from .gpus import gpu_named
from .oracles import array, tensor

UNARY_NAMES, BINARY_NAMES = ([name for name in ARITIES if ARITIES[name] == count] for count in (1, 2))


class Target:
    def __init__(self, name, device="cpu", lacks=(), **switches):
        self.name, self.device, self.lacks, self.switches = name, device, lacks, switches

    def enter(self):
        """A `with` block in which the target is in force. It skips the test if the target is not to be had."""
        return configured(**self.switches)

    def need(self, *dtypes):
        for dtype in dtypes:
            if str(dtype) in self.lacks:
                pytest.skip(f"{self.name} has no {dtype}")

    def tensor(self, values, layout="dense"):
        self.need(values.dtype)
        return tensor(values, layout).to_device(self.device)

    def zeros(self, shape, dtype=sg.float32):
        self.need(dtype)
        return sg.zeros(shape, dtype=dtype, device=self.device)

    def array(self, x):
        return array(x.to_device("cpu"))

    def run(self, kernel, *arguments, **keywords):
        """The kernel's results as arrays, from arguments among which arrays stand for tensors."""
        results = kernel(*[self.tensor(x) if hasattr(x, "flags") else x for x in arguments], **keywords)
        return [self.array(x) for x in results] if isinstance(results, tuple) else self.array(results)


class Gpu(Target):
    def __init__(self, name, lacks=()):
        super().__init__(name, name, lacks)

    def enter(self):
        gpu_named(self.name)
        return super().enter()


TARGETS = [
    Target("interpreter", native=False),
    Target("cpu", native=True),
    pytest.param(Target("cpu-avx2", native=True, simd="avx2"), marks=pytest.mark.slow),
    pytest.param(Target("cpu-plain", native=True, simd="off"), marks=pytest.mark.slow),
    Gpu("wgpu", lacks=("float64",)),
    Gpu("cuda"),
    Gpu("hip"),
]


@pytest.fixture(params=TARGETS, ids=lambda target: target.name)
def target(request):
    with request.param.enter():
        yield request.param
