"""Whole programs: models, training, starting up, and sharing the machine."""

import operator
from dataclasses import replace
from functools import partial

from .. import architectures, measures, models
from ..libraries import ENGINES
from .arithmetic import linear
from .kinds import ALL, ARRAYS, TORCH, Measured, Timed


def portable_linear(lib):
    if lib.name == "singe":
        return lib.F.linear
    return lambda x, weight: [[sum(map(operator.mul, row, column)) for column in weight] for row in x]


def first_add(lib):
    return measures.seconds_in_new_process(f"import {lib.module} as xp; xp.ones(16) + xp.ones(16)")


def training(architecture):
    step = partial(models.adam_step, architecture=architecture)
    return Timed(f"train {architecture.__name__}", step, ("compiled", "torch"), trains=True)


def in_bf16(case):
    """Eager singe and ONNX Runtime stay in float32, to show what is gained and to check what is lost."""
    return replace(case, name=f"{case.name} bf16", peers=("compiled", *ENGINES), precision="bf16", tolerance=0.05)


TRAINED = (architectures.mlp, architectures.convnet, architectures.transformer)
INFERENCE = ("compiled", "torch", *ENGINES)
NETWORKS = [
    *[
        Timed(f"minilm {batch}x{length}", partial(models.minilm, batch=batch, length=length), INFERENCE)
        for batch, length in [(1, 16), (1, 128), (32, 64)]
    ],
    Timed("resnet18", models.resnet18, INFERENCE),
    Timed("resnet50", models.resnet50, INFERENCE),
    Timed("mobilenet v2", models.mobilenet_v2, INFERENCE),
    Timed("vit small", models.vit_small, INFERENCE),
]

FAMILIES = {
    "models": [*NETWORKS, Timed("tiny mlp", models.tiny_mlp, ("numpy", *INFERENCE)), *map(training, TRAINED)],
    "bf16": [in_bf16(case) for case in NETWORKS if case.name in ("minilm 1x128", "minilm 32x64", "resnet50")],
    "compiling": [
        Timed("ten-op chain 16M", models.ten_op_chain, ("numpy", *INFERENCE)),
        Measured("ten-op chain / one add", measures.chain_over_add, ("compiled", *ARRAYS), "ratio"),
        Measured("compile minilm for a new shape", measures.seconds_to_compile_for_a_new_shape, (), "seconds"),
    ],
    "memory": [
        Measured(f"memory {model.__name__}", partial(measures.bytes_to_train, architecture=model), TORCH, "bytes")
        for model in TRAINED
    ],
    "import": [
        Measured("import", lambda lib: measures.seconds_in_new_process(f"import {lib.module}"), ALL, "seconds"),
        Measured("import and add", first_add, ARRAYS, "seconds"),
    ],
    "contention": [Measured("two threads / one, cores busy", measures.slowdown_on_busy_cores, TORCH, "ratio")],
    "portable": [
        linear(16, 384, 384, "portable linear", portable_linear, peers=("python",), switches={"native": False})
    ],
}
