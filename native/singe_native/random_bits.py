"""The stream of random words."""

from __future__ import annotations

from typing import TYPE_CHECKING

from singe.core.dispatch import Call
from singe.core.dtypes import float32

from .steps import Target
from .tuning import VECTOR_FUNCTION_WORK

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan


def rewrite(target: Target, call: Call) -> Plan | None:
    return None


def kernel(target: Target, call: Call) -> Kernel | None:
    address, work = target.find(float32, "random_bits"), call.outputs[0].size * VECTOR_FUNCTION_WORK
    return None if address is None else target.step(address, "sg_random", work, blocks=call.attrs[0]).kernel(3)
