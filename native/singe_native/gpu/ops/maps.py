"""The ops that are one launch: elementwise ones, reductions and counting."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from singe.core.dispatch import Call
from singe.core.dtypes import real_of
from singe.core.layout import Layout, layout_of
from singe.kernel import formulas
from singe.kernel.definition import Const, Kernel, Options, Output
from singe.kernel.language import position
from singe.kernel.values import cast
from singe.ops.casting import CAST
from singe.ops.reduction import reduced_axes

from .target import only

if TYPE_CHECKING:
    from singe.kernel.launches import Launch, Machine


def _count(step: Const, out: Output) -> None:
    target: Any = out
    target.flat[position()] = cast(position() * step, target.dtype)


_COUNT = Kernel(_count, Options(checked=False))


def count(out: Layout, step: int, machine: Machine) -> Launch:
    """0, step, 2 * step, ..."""
    return _COUNT.plan(machine, step, out)


def launch_of(call: Call, machine: Machine) -> Launch | None:
    """Its buffers are the call's inputs and outputs."""
    if call.op.elementwise:
        return _elementwise(call, machine)
    if call.op.name in ("sum", "prod", "max", "min"):
        terms = Call(CAST, call.inputs, (call.inputs[0].dtype, None), call.outputs)
        return formulas.lower_reduction(terms, call.op.name, reduced_axes(call), machine)
    return count(call.outputs[0], 1, machine) if call.op.name == "iota" else None


def _elementwise(call: Call, machine: Machine) -> Launch | None:
    if call.op.name == "cast" and all(x.dtype.is_complex for x in call.inputs + call.outputs):
        x, out = map(_as_pairs, call.inputs + call.outputs)
        call = Call(call.op, (x,), (out.dtype, None), (out,))
    return formulas.lower(call, machine)


def _as_pairs(x: Layout) -> Layout:
    return layout_of((*x.shape, 2), (*[2 * stride for stride in x.strides], 1), real_of(x.dtype), x.device)


def kernel(target: Any, call: Call) -> Any:
    launch = launch_of(call, target.machine)
    return launch and only(target.launcher.prepare(launch))
