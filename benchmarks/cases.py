"""Every benchmark. A case added to `CASES` appears both in the asv suite and in the comparison."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from . import measures, models

ALL = ("numpy", "torch", "onnxruntime")
ARRAYS = ("numpy", "torch")
NETWORKS = ("torch", "onnxruntime")


@dataclass
class Timed:
    """A call whose result is checked and then timed. `build(library)` returns a function and its inputs."""

    name: str
    build: Callable
    peers: tuple = ALL
    flops: int = 0
    trains: bool = False
    switches: dict = field(default_factory=dict)  # for `singe.configure`
    unit = "seconds"

    def prepare(self, lib):
        return lib.bind(*self.build(lib))


@dataclass
class Measured:
    """A figure that `measure(library)` takes for itself, in a process of its own."""

    name: str
    measure: Callable
    peers: tuple
    unit: str


def op(name, function, *shapes, weights=(), **options):
    """A case for `function(library)`, which gives the op, on random inputs and then on weights that never change."""

    def build(lib):
        tensors = [lib.normal(*shape, seed=seed) for seed, shape in enumerate([*shapes, *weights])]
        call, constants = function(lib), tensors[len(shapes) :]
        return (lambda *inputs: call(*inputs, *constants)) if constants else call, tensors[: len(shapes)]

    return Timed(name, build, **options)


def linear(m, k, n, name="linear", function=None, **options):
    def default(lib):
        return (lambda x, weight: x @ weight.T) if lib.name == "numpy" else lib.F.linear

    return op(f"{name} {m}x{k}x{n}", function or default, (m, k), weights=[(n, k)], flops=2 * m * k * n, **options)


def portable_linear(lib):
    if lib.name == "singe":
        return lib.F.linear
    return lambda x, weight: [[sum(map(operator.mul, row, column)) for column in weight] for row in x]


def conv(batch, channels_in, side, channels_out, kernel, stride=1):
    return op(
        f"conv {kernel}x{kernel}/{stride} {batch}x{channels_in}x{side}x{side} to {channels_out}",
        lambda lib: partial(lib.F.conv2d, stride=stride, padding=kernel // 2),
        (batch, channels_in, side, side),
        weights=[(channels_out, channels_in, kernel, kernel)],
        peers=NETWORKS,
        flops=2 * batch * channels_in * channels_out * (kernel * side // stride) ** 2,
    )


def layer_norm(lib):
    return lambda x, weight, bias: lib.F.layer_norm(x, weight.shape, weight, bias)


def sort(lib):
    return (lambda x: x.sort().values) if lib.name == "torch" else lib.xp.sort


def transposed_copy(lib):
    return (lambda x: x.T.copy()) if lib.name == "numpy" else lambda x: x.T.contiguous()


def first_add(lib):
    return measures.seconds_in_new_process(f"import {lib.module} as xp; xp.ones(16) + xp.ones(16)")


MILLION, SQUARE, IMAGE = (1 << 20,), (1024, 1024), (1, 64, 56, 56)
TRAINED = (models.mlp, models.convnet, models.transformer)

CASES = [
    op("add 16", lambda lib: operator.add, (16,), (16,)),
    op("add 1M", lambda lib: operator.add, MILLION, MILLION),
    op("add 16M", lambda lib: operator.add, (1 << 24,), (1 << 24,)),
    op("exp 1M", lambda lib: lib.xp.exp, MILLION),
    op("tanh 1M", lambda lib: lib.xp.tanh, MILLION),
    op("erf 1M", lambda lib: lib.xp.erf, MILLION, peers=NETWORKS),
    op("sum 1M", lambda lib: lib.xp.sum, MILLION),
    op("max 1M", lambda lib: lib.xp.max, MILLION),
    op("sum columns 1024x1024", lambda lib: lambda x: x.sum(0), SQUARE),
    op("argmax 1024x1024", lambda lib: lambda x: x.argmax(1), SQUARE),
    op("cumsum 1024x1024", lambda lib: lambda x: x.cumsum(axis=1), SQUARE),
    op("sort 1024x1024", sort, SQUARE, peers=ARRAYS),
    op("transposed copy 1024x1024", transposed_copy, SQUARE),
    op("fft real 1024x1024", lambda lib: lib.xp.fft.rfft, SQUARE, peers=ARRAYS),
    op("softmax 1024x1024", lambda lib: partial(lib.F.softmax, dim=-1), SQUARE, peers=NETWORKS),
    op("layer norm 1024x1024", layer_norm, SQUARE, weights=[(1024,), (1024,)], peers=NETWORKS),
    op("gelu 1024x1024", lambda lib: lib.F.gelu, SQUARE, peers=NETWORKS),
    op("attention 12x512x64", lambda lib: lib.F.scaled_dot_product_attention, *[(1, 12, 512, 64)] * 3, peers=NETWORKS),
    *[
        op(f"matmul {n}", lambda lib: operator.matmul, (n, n), (n, n), flops=2 * n**3)
        for n in (64, 256, 512, 1024, 2048)
    ],
    op("einsum bhqd,bhkd", lambda lib: partial(lib.xp.einsum, "bhqd,bhkd->bhqk"), *[(8, 8, 128, 64)] * 2),
    linear(1, 1024, 4096),
    linear(16, 384, 1536),
    linear(16, 1536, 384),
    linear(128, 384, 1536),
    linear(16, 384, 384, "portable linear", portable_linear, peers=("python",), switches={"native": False}),
    conv(1, 64, 56, 64, 3),
    conv(1, 256, 14, 256, 3),
    conv(1, 256, 56, 64, 1),
    conv(1, 3, 224, 64, 7, stride=2),
    op("max pool 64x56x56", lambda lib: lambda x: lib.F.max_pool2d(x, 3, 2, 1), IMAGE, peers=NETWORKS),
    op("average pool 64x56x56", lambda lib: lambda x: lib.F.avg_pool2d(x, 2), IMAGE, peers=NETWORKS),
    *[
        Timed(f"minilm {batch}x{length}", partial(models.minilm, batch=batch, length=length), NETWORKS)
        for batch, length in [(1, 16), (1, 128), (32, 64)]
    ],
    Timed("resnet18", models.resnet18, NETWORKS),
    *[
        Timed(f"train {model.__name__}", partial(models.adam_step, architecture=model), ("torch",), trains=True)
        for model in TRAINED
    ],
    *[
        Measured(f"memory {model.__name__}", partial(measures.bytes_to_train, architecture=model), ("torch",), "bytes")
        for model in TRAINED
    ],
    Measured("import", lambda lib: measures.seconds_in_new_process(f"import {lib.module}"), ALL, "seconds"),
    Measured("import and add", first_add, ARRAYS, "seconds"),
]

BY_NAME = {case.name: case for case in CASES}
