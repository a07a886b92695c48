"""The stream of random words. A thread makes one block of it, by the core's own formula."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dtypes import uint64
from singe.kernel.formulas import Flat, evaluate, flattened
from singe.random.bits import PHILOX

from .numbers import taking_numbers

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel

    from .target import Target


@k.define(checked=False, threads=lambda out: out.shape[0])
def _random_bits(key: Any, counter: Any, philox: Flat, out: k.Output) -> None:
    out[k.position(), 0] = k.vector(*evaluate(philox, [k.cast(k.position(), uint64), counter[()], key[()]]))


def kernel(target: Target, call: Call) -> Kernel:
    philox = flattened(PHILOX, (), (uint64,) * 3)
    return taking_numbers(target, call, _random_bits.plan(target.machine, *call.inputs, philox, *call.outputs))
