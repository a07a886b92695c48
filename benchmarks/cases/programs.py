"""Whole programs: models, training, starting up, and sharing the machine."""

import operator
from functools import partial

from .. import measures, models
from .arithmetic import linear
from .kinds import ALL, ARRAYS, NETWORKS, TORCH, Measured, Timed


def portable_linear(lib):
    if lib.name == "singe":
        return lib.F.linear
    return lambda x, weight: [[sum(map(operator.mul, row, column)) for column in weight] for row in x]


def first_add(lib):
    return measures.seconds_in_new_process(f"import {lib.module} as xp; xp.ones(16) + xp.ones(16)")


TRAINED = (models.mlp, models.convnet, models.transformer)

FAMILIES = {
    "models": [
        *[
            Timed(f"minilm {batch}x{length}", partial(models.minilm, batch=batch, length=length), NETWORKS)
            for batch, length in [(1, 16), (1, 128), (32, 64)]
        ],
        Timed("resnet18", models.resnet18, NETWORKS),
        Timed("resnet50", models.resnet50, NETWORKS),
        *[
            Timed(f"train {model.__name__}", partial(models.adam_step, architecture=model), TORCH, trains=True)
            for model in TRAINED
        ],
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
