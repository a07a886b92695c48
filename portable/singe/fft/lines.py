"""The transforms along one axis of a real or complex tensor, as ops that a backend may run in one pass.

Their attributes are the axis, the length of the signal, whether the transform is the inverse, and a divisor for
the result. The input already has the extent that the length calls for. `FFTN` is several of them in turn.
"""

from ..core.dispatch import OPS, Op, apply
from ..core.dtypes import complex_of, real_of
from .planes import backward, backward_half, each, forward, forward_half, joined, planes_of, resized

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Layouts, Tensors
    from ..core.dtypes import DType
    from ..core.layout import Layout
    from ..core.tensor import Tensor
    from .planes import Planes

    Steps = tuple[tuple[str, tuple[int, int, bool, float]], ...]  # the names of ops, with their attributes


def _result(x: "Layout", axis: int, extent: int, dtype: "DType") -> "Layout":
    return x.result(x.shape[:axis] + (extent,) + x.shape[axis + 1 :], dtype)


def _infer_fft(layouts: "Layouts", axis: int, length: int, *rest: object) -> "Layout":
    return _result(layouts[0], axis, length, complex_of(layouts[0].dtype))


def _infer_rfft(layouts: "Layouts", axis: int, length: int, *rest: object) -> "Layout":
    return _infer_fft(layouts, axis, length // 2 + 1)


def _infer_irfft(layouts: "Layouts", axis: int, length: int, *rest: object) -> "Layout":
    return _result(layouts[0], axis, length, real_of(layouts[0].dtype))


def _restored(plane: "Tensor", axis: int, divisor: float) -> "Tensor":
    return (plane if divisor == 1 else plane / divisor).swapaxes(axis, -1)


def _conjugate(z: "Planes") -> "Planes":
    return z[0], -z[1]


def _fft(inputs: "Tensors", axis: int, length: int, inverse: bool, divisor: float) -> "Tensor":
    z = (backward if inverse else forward)(planes_of(inputs[0].swapaxes(axis, -1)))
    return joined(each(lambda plane: _restored(plane, axis, divisor), z))


def _rfft(inputs: "Tensors", axis: int, length: int, inverse: bool, divisor: float) -> "Tensor":
    z = forward_half(planes_of(inputs[0].swapaxes(axis, -1)))
    return joined(each(lambda plane: _restored(plane, axis, divisor), _conjugate(z) if inverse else z))


def _irfft(inputs: "Tensors", axis: int, length: int, inverse: bool, divisor: float) -> "Tensor":
    z = planes_of(inputs[0].swapaxes(axis, -1))
    return _restored(backward_half(z if inverse else _conjugate(z), length), axis, divisor).contiguous()


def fitted_for(x: "Tensor", name: str, axis: int, length: int) -> "Tensor":
    """Cut or padded to the extent that the op calls for."""
    extent = length // 2 + 1 if name == "irfft" else length
    return x if extent == x.shape[axis] else resized(x.swapaxes(axis, -1), extent).swapaxes(axis, -1)


def _infer_in_turn(layouts: "Layouts", steps: "Steps") -> "Layout":
    for name, attrs in steps:
        layouts = (OPS[name].infer(layouts, *attrs),)
    return layouts[0]


def in_turn(inputs: "Tensors", steps: "Steps") -> "Tensor":
    (x,) = inputs
    for name, attrs in steps:
        x = apply(OPS[name], (fitted_for(x, name, attrs[0], attrs[1]),), attrs)
    return x


FFTN = Op("fftn", _infer_in_turn, decompose=in_turn)
FFT = Op("fft", _infer_fft, decompose=_fft)
RFFT = Op("rfft", _infer_rfft, decompose=_rfft)
IRFFT = Op("irfft", _infer_irfft, decompose=_irfft)
