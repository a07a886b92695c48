"""A third party's backend, written against docs/extending.md. Its memory is opaque, as a GPU's is."""

import numpy as np

import singe as sg
from singe.core.backend import CPU
from singe.core.layout import layout_of
from singe.core.storage import Storage
from singe.core.tensor import wrap
from singe.reference import Reference


class Remote(Storage):
    """Storage with no host buffer: any code that reaches for one fails."""

    def __init__(self, memory):
        super().__init__(None)
        self.pointer = memory


def ndarray(x):
    strides = [stride * x.dtype.itemsize for stride in x.layout.strides]
    return np.ndarray(x.shape, x.dtype.name, x.storage.pointer, x.offset, strides)


class Toy(sg.Backend):
    """Two primitives and one fused composite in NumPy. The other primitives borrow the reference's kernels."""

    def allocator(self, nbytes):
        return lambda: Remote(bytearray(b"\xa5" * nbytes))

    def upload(self, storage):
        return Remote(bytearray(storage.buffer))

    def download(self, storage):
        return Storage(bytearray(storage.pointer))

    def kernel(self, call):
        if call.op.name in ("add", "max", "softmax") and call.outputs[0].dtype is sg.float32:
            compute = getattr(self, call.op.name)

            def own(inputs, outputs):
                with np.errstate(all="ignore"):
                    compute(*map(ndarray, inputs + outputs), *call.attrs)

            return own
        borrowed = Reference().kernel(call)
        return borrowed and (lambda inputs, outputs: borrowed(self.exposed(inputs), self.exposed(outputs)))

    def exposed(self, tensors):
        storages = {id(x.storage): Storage(x.storage.pointer) for x in tensors}
        return tuple(
            wrap(storages[id(x.storage)], layout_of(x.shape, x.layout.strides, x.dtype, CPU), x.offset) for x in tensors
        )

    def add(self, a, b, out):
        np.add(a, b, out=out)

    def max(self, x, out, axes, keepdims):
        out[...] = x.max(axes, keepdims=keepdims)

    def softmax(self, x, out, axis):
        powers = np.exp(x - x.max(axis, keepdims=True))
        out[...] = powers / powers.sum(axis, keepdims=True)
