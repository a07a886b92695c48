"""The pure-Python backend. Its kernels are the specification that every other backend is tested against."""

from ..core.backend import Backend
from ..core.compat import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Call, Kernel, Plan, Tensors
    from ..core.tensor import Tensor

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
    "kernel": "kernels",
}


def _complex_product(inputs: "Tensors") -> "Tensor":
    """Real products are the quick ones, and Pythons differ on what complex ones make of infinities."""
    (a, b), (c, d) = [(x.real, x.imag) for x in inputs]
    product: "Tensor" = load("ops.elementwise").make_complex(a @ c - b @ d, a @ d + b @ c)
    return product


class Reference(Backend):
    def rewrite(self, call: "Call") -> "Plan | None":
        return _complex_product if call.op.family == "matmul" and call.inputs[0].dtype.is_complex else None

    def kernel(self, call: "Call") -> "Kernel | None":
        family = call.op.family
        if family is None:
            return None
        kernel: "Kernel" = getattr(load("reference." + _MODULES[family]), "plan_" + family)(call)
        return kernel
