"""The pure-Python backend. Its kernels are the specification that every other backend is tested against."""

from ..core.backend import Backend
from ..core.compat import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Call, Kernel

# Each primitive family has a module with a function, `plan_<family>`, that returns its kernel.
_MODULES = {
    "map": "maps",
    "iota": "maps",
    "reduce": "folds",
    "scan": "folds",
    "sort": "folds",
    "gather": "selections",
    "scatter": "selections",
    "matmul": "products",
}


class Reference(Backend):
    def kernel(self, call: "Call") -> "Kernel | None":
        family = call.op.family
        if family is None:
            return None
        kernel: "Kernel" = getattr(load("reference." + _MODULES[family]), "plan_" + family)(call)
        return kernel
