"""The stream of random words, and the order of random keys."""

from __future__ import annotations

from typing import TYPE_CHECKING

from singe.core.dispatch import Call
from singe.core.dtypes import float32, uint64

from .rewrites import copying, row_major
from .steps import Target
from .tuning import SORT_WORK, VECTOR_FUNCTION_WORK

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan


def rewrite(target: Target, call: Call) -> Plan | None:
    return copying(call, row_major)


def kernel(target: Target, call: Call) -> Kernel | None:
    address = target.find(float32 if call.op.name == "random_order" else uint64, call.op.name)
    size = call.outputs[0].size
    if address is None:
        return None
    if call.op.name == "random_order":
        return target.step(address, "sg_rows", size * SORT_WORK, length=size).kernel(2) if size < 2**32 else None
    return target.step(address, "sg_random", size * VECTOR_FUNCTION_WORK, blocks=call.attrs[0]).kernel(3)
