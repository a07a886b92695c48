"""Choosing compile-time parameters by timing them, with the tuner that `compile` has."""

from __future__ import annotations

import ast
import hashlib
import time
from itertools import product
from typing import TYPE_CHECKING, Any

from ..core.backend import CPU
from ..core.interception import current
from ..core.tensor import Tensor, plain
from ..settings import features
from ..tuning import Tuner, Unfit
from .launches import operands_in
from .sources import definition_of

if TYPE_CHECKING:
    from ..core.dispatch import Tensors
    from .definition import Kernel


def _described(value: Any) -> Any:
    """The same in every process, which the `repr` of a function is not."""
    return [_described(each) for each in value] if type(value) is tuple else getattr(value, "__qualname__", repr(value))


def choose(kernel: Kernel, values: dict[str, Any], operands: Tensors, names: list[str]) -> tuple[dict[str, Any], bool]:
    """Values for the parameters `names`, and whether they are final: a capture has no data to time them on."""
    device = operands[0].device
    candidates = [dict(zip(names, row)) for row in product(*[kernel.options.tune[name] for name in names])]
    if kernel.options.interpret or (device is CPU and not features().native):
        return candidates[0], False
    tuner = Tuner(None if device is CPU else getattr(device.own_backend(), "description", device.name))
    numbers = list(range(len(candidates)))
    text = ast.dump(definition_of(kernel.function)) + repr(
        [_described((*each.items(),)) for each in (values, *candidates)]
    )
    layouts = [(x.dtype.name, *[list(map(int, each)) for each in (x.shape, x.layout.strides)]) for x in operands]
    key = ("kernel", kernel.name, hashlib.sha256(text.encode()).hexdigest(), layouts)
    known = tuner.known(key, numbers)
    if known is not None or current():
        return candidates[known or 0], known is not None

    written = {x.number for name in kernel.outputs for _, x in operands_in(name, values.get(name))}

    def run(number: int) -> float:
        tensors = tuple([plain(x).clone() if place in written else plain(x) for place, x in enumerate(operands)])
        launch = kernel.runner({**values, **candidates[number]}, tuple([x.layout for x in tensors]))
        _wait_for(tensors[-1])
        start = time.perf_counter()
        results = launch(tensors)
        _wait_for(tensors[-1] if results is None else results if isinstance(results, Tensor) else results[0])
        return time.perf_counter() - start

    compiled: set[int] = set()

    def measure(number: int) -> float:
        if number not in compiled:
            try:
                run(number)
            except (MemoryError, ValueError) as error:  # too large a block, or too much shared memory
                raise Unfit(str(error)) from error
            compiled.add(number)
        return run(number)

    return candidates[tuner.best(key, numbers, measure)], True


def _wait_for(x: Tensor) -> None:
    if x.device is not CPU and x.size:
        x[(0,) * x.ndim].item()
