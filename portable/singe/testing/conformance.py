"""The conformance suite: each sample on a backend, against the same sample on the reference."""

import math

from ..core.backend import CPU, device_of
from ..core.dtypes import HALVES, INEXACT, float32, float64, real_of, widest_float
from ..core.layout import dense, layout_of
from ..core.tensor import plain, wrap
from ..ops.creation import widest_on
from ..ops.values import host_values
from ..settings import configure
from .case import EXACT, ROUNDED
from .closeness import difference, identical, magnitude, within
from .differences import tensors_in
from .inputs import LIMITS
from .sampling import samples as all_samples

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Union

    from ..core.backend import Device
    from ..core.dtypes import DType
    from ..core.tensor import Tensor
    from .sampling import Sample

    Outcome = Union[Exception, tuple[list[Tensor], list[Tensor]]]  # the results, and the inputs' whole storages

# The error allowed, in units of a dtype's epsilon. Half floats compute in float32, and so need less.
_ROUNDINGS, _HALF_ROUNDINGS = 4, 1
_SUMMED_ROUNDINGS, _HALF_SUMMED_ROUNDINGS = 64, 4
_LISTED_FAULTS = 30


def check_backend(
    device: "Device | str" = "cpu",
    samples: "Sequence[Sample] | None" = None,
    settings: "Sequence[dict[str, Any]]" = ({},),
) -> None:
    """Raise an AssertionError that lists the samples on which a device disagrees with the reference.

    Each sample runs once under each of `settings`, which are arguments for `configure`. The inputs' storages are
    compared too, so that a stray write shows. A device without float64 is spared those that take or give it.
    """
    target = device_of("check_backend", device)
    chosen = all_samples() if samples is None else samples
    if not chosen or not settings:
        raise ValueError("check_backend: there is nothing to check")
    faults = []
    for sample in chosen:
        inputs = sample.inputs()
        with configure(native=False):
            expected = _outcome(sample, inputs, CPU)
        needed = inputs + ([] if isinstance(expected, Exception) else expected[0])
        for switches in settings if widest_on(target) is widest_float or not any(map(_is_double, needed)) else ():
            with configure(**switches):
                fault = _fault(sample, _outcome(sample, inputs, target), expected)
            if fault:
                faults.append(f"{sample.name}{switches or ''}: {fault}")
    if faults:
        heading = f"check_backend: {target} fails {len(faults)} of {len(chosen) * len(settings)} samples"
        raise AssertionError("\n  ".join([heading] + faults[:_LISTED_FAULTS]))


def _is_double(x: "Tensor") -> bool:
    return real_of(x.dtype) is float64


def _moved(x: "Tensor", device: "Device") -> "Tensor":
    """A copy of `x` with the same strides, offset and surroundings, made without a kernel."""
    storage = device.backend().upload(x.storage) if x.device is CPU else x.device.backend().download(x.storage)
    return wrap(storage, layout_of(x.shape, x.layout.strides, x.dtype, device), x.offset)


def _outcome(sample: "Sample", inputs: "list[Tensor]", device: "Device") -> "Outcome":
    copies = [_moved(x, device) for x in inputs]
    try:
        results = [plain(y) for y in tensors_in(sample.function(*copies))]
        device.synchronize()  # a device with a queue finds a bad index only now
    except Exception as error:
        return error
    for y in results:
        if y.device is not device:
            return AssertionError(f"a result is on {y.device}")
    wholes = [
        wrap(copy.storage, dense((len(x.storage.buffer) // x.dtype.itemsize,), x.dtype, device))
        for x, copy in zip(inputs, copies)
    ]
    if device is CPU:
        return results, wholes
    return [_moved(y, CPU) for y in results], [_moved(x, CPU) for x in wholes]


def _fault(sample: "Sample", actual: "Outcome", expected: "Outcome") -> str:
    if sample.case.raises or isinstance(expected, Exception):
        if type(expected) is not sample.case.raises:
            return f"the reference itself gave {expected!r}"
        same = type(actual) is type(expected) and str(actual) == str(expected)
        return "" if same else f"expected {expected!r}, not {actual if isinstance(actual, Exception) else 'results'}"
    if isinstance(actual, Exception):
        return f"raised {actual!r}"
    if len(actual[0]) != len(expected[0]):
        return f"there are {len(actual[0])} results, not {len(expected[0])}"
    accuracies = (sample.accuracy, sample.accuracy if sample.case.writes else EXACT)
    for what, xs, ys, accuracy in zip(("result", "the storage of input"), actual, expected, accuracies):
        for index, (x, y) in enumerate(zip(xs, ys)):
            if x.dtype is not y.dtype:
                return f"{what} {index}: the dtype is {x.dtype}, not {y.dtype}"
            fault = "" if _same_bytes(x, y) else difference(x, y, _criterion(accuracy, sample.dtype, y))
            if fault:
                return f"{what} {index}: {fault}"
    return ""


def _same_bytes(x: "Tensor", y: "Tensor") -> bool:
    a, b = [bytes(memoryview(z.storage.buffer)[z.offset + z.layout.low : z.offset + z.layout.high]) for z in (x, y)]
    return x.layout is y.layout and a == b


def _criterion(accuracy: str, given: "DType", expected: "Tensor") -> "Callable[[Any, Any], bool]":
    if accuracy == EXACT or not expected.dtype.kind & INEXACT:
        return identical
    dtype = given if given in HALVES and expected.dtype is float32 else real_of(expected.dtype)
    epsilon, least, _ = LIMITS[dtype]
    if accuracy == ROUNDED:
        error = epsilon * (_HALF_ROUNDINGS if dtype in HALVES else _ROUNDINGS)
        return within(error, error * least, True)
    error = epsilon * (_HALF_SUMMED_ROUNDINGS if dtype in HALVES else _SUMMED_ROUNDINGS)
    sizes = [magnitude(value) for value in host_values(expected)]
    return within(0, error * max([1.0] + [size for size in sizes if size < math.inf]), True)
