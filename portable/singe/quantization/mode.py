"""What ops do with quantized tensors: views stay quantized, a few ops read blocks, and the rest see floats."""

from ..core.compat import SMALL_HEAP, load
from ..core.dispatch import Mode, View, apply, check_devices, plan_view
from ..core.layout import layout_of
from ..core.mutation import write
from ..core.tensor import wrap
from .packed import packed_of, values_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.backend import Device
    from ..core.dispatch import Attrs, Kernel, Layouts, Op, Plan, Tensors
    from ..core.dtypes import DType
    from ..core.layout import Layout
    from ..core.strides import Shape
    from ..core.tensor import Tensor
    from .packed import Packed

# The ops that `blockwise` has a function for, and the inputs that it can read without expanding them.
_BLOCKWISE = {"matmul": (0, 1), "linear": (0, 1), "conv": (1,), "conv_backward_input": (1,), "gather": (0,)}


class _Quantized(Mode):
    priority = 5  # below autograd's, so that gradients flow past a quantized weight

    def plan(self, op: "Op", inputs: "Layouts", attrs: "Attrs") -> "Plan":
        if isinstance(op, View) and op.infer(inputs, *attrs)[0].mode is self:
            view = plan_view(op, inputs, attrs)
            return lambda tensors: marked(view(tensors))
        if op.name == "to_device":
            return lambda tensors: _moved(tensors[0], *attrs)
        check_devices(op, inputs)
        if any(inputs[position].mode is self for position in _BLOCKWISE.get(op.name, ())):
            result = _result_of(op, inputs, attrs)
            if result.size and inputs[0].size and not result.dtype.is_complex:
                compute = getattr(load("quantization.blockwise"), op.name)
                general: "Plan" = lambda tensors: compute(result, tensors, *attrs)  # noqa: E731
                if SMALL_HEAP:  # where code takes more room than it saves time
                    return general
                quickest: "Plan" = load("quantization.matrices").plan_by_rows(op, result, inputs, attrs, general)
                return quickest
        return lambda tensors: apply(op, tuple(map(values_of, tensors)), attrs)

    def plan_write(self, target: "Layout", op: "Op", inputs: "Layouts", attrs: "Attrs") -> "Kernel":
        if target.mode is self:
            raise ValueError(f"{op.name}: cannot write to a quantized tensor; dequantize it first")

        def kernel(tensors: "Tensors", outputs: "Tensors") -> None:
            write(outputs[0], op, tuple(map(values_of, tensors)), attrs)

        return kernel

    def plain(self, x: "Tensor") -> "Tensor":
        return values_of(x)

    def describe(self, x: "Tensor") -> str:
        packed = packed_of(x)
        return f"quantized={'int' if packed.zero_points is None else 'uint'}{packed.bits}"


QUANTIZED = _Quantized()


def _result_of(op: "Op", inputs: "Layouts", attrs: "Attrs") -> "Layout":
    """Checks the call as a whole, so that an error names the user's shapes and not a block's."""
    dtypes = [x.dtype for x in inputs]
    promoted = op.promote(dtypes) if op.promote else dtypes
    bare = tuple([layout_of(x.shape, x.strides, dtype, x.device) for x, dtype in zip(inputs, promoted)])
    result: "Layout" = op.infer(bare, *attrs)
    return result


def marked(x: "Tensor") -> "Tensor":
    x.context = None  # a tensor in a mode must have one, but the scales are in the storage, which every alias shares
    return x


def _moved(x: "Tensor", device: "Device") -> "Tensor":
    layout = layout_of(x.shape, x.layout.strides, x.dtype, device, QUANTIZED)
    return marked(wrap(packed_of(x).to_device(device), layout, x.offset))


def quantized(packed: "Packed", shape: "Shape", strides: "Shape", dtype: "DType", first: int = 0) -> "Tensor":
    """The tensor that strides over `packed` from position `first`."""
    layout = layout_of(shape, strides, dtype, packed.data.device, QUANTIZED)
    return marked(wrap(packed, layout, first * dtype.itemsize))
