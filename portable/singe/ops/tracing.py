"""Finding what an elementwise composite computes, by running its decomposition on tensors that only take notes."""

from ..core.backend import CPU
from ..core.dispatch import Mode, apply, casts
from ..core.layout import layout_of
from ..core.storage import Storage
from ..core.tensor import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dispatch import Attrs, Layouts, Op, Plan, Tensors
    from ..core.dtypes import DType
    from ..core.layout import Layout
    from ..core.tensor import Tensor


class Inexpressible(Exception):
    """The op needs something that the tracer's target lacks."""


class Tracing(Mode):
    """Its tensors have no axes and no data. Each one's `context` is whatever a subclass calls its value."""

    priority = 100

    def tensor(self, dtype: "DType", value: "Any") -> "Tensor":
        x = wrap(Storage(b""), layout_of((), (), dtype, CPU, self))
        x.context = value
        return x

    def run(self, op: "Op", tensors: "Tensors", attrs: "Attrs") -> "Any":
        """Note an op whose inputs have been promoted, and return its results."""
        raise NotImplementedError

    def plan(self, op: "Op", inputs: "Layouts", attrs: "Attrs") -> "Plan":
        cast = casts(op, inputs)
        if cast:
            return lambda tensors: apply(op, cast(tensors), attrs)
        return lambda tensors: self.run(op, tensors, attrs)

    def plan_write(self, target: "Layout", op: "Op", inputs: "Layouts", attrs: "Attrs") -> "Any":
        raise Inexpressible

    def plain(self, x: "Tensor") -> "Tensor":
        raise Inexpressible
