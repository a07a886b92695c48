"""The table of ops, and which of them a call reaches."""

from ..core.compat import load
from ..core.dispatch import OPS
from ..settings import configure
from .case import sg

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.dispatch import Attrs, Layouts, Op

_PACKAGES = ("nn.functional", "nn", "nn.utils", "linalg", "fft", "signal", "random", "optim", "quantization")


def op_table() -> "dict[str, Op]":
    """Every op by name. A family defines its ops when it loads, so this loads them all."""
    for package in [sg] + [load(path) for path in _PACKAGES]:
        for name in package.__all__:
            if name not in ("from_dlpack", "from_numpy"):  # they define no ops, and need a full Python
                getattr(package, name)
    load("ops.fused")
    load("ops.methods")
    return dict(OPS)


def planned_calls(function: "Callable[..., Any]", inputs: "Sequence[Any]") -> "list[tuple[Op, Layouts, Attrs]]":
    """Run a function on the reference, and return each op that it plans, with its input layouts and attributes."""
    calls: "list[tuple[Op, Layouts, Attrs]]" = []

    def observed(op: "Op", infer: "Callable[..., Any]") -> "Callable[..., Any]":
        def observe(layouts: "Layouts", *attrs: "Any") -> "Any":
            calls.append((op, layouts, attrs))
            return infer(layouts, *attrs)

        return observe

    originals = [(op, op.infer) for op in op_table().values()]
    try:
        for op, infer in originals:
            op.infer = observed(op, infer)
        with configure(native=False):  # which also forgets the plans made so far
            function(*inputs)
    finally:
        for op, infer in originals:
            op.infer = infer
    return calls
