"""PyTorch's checkpoints: a zip of one pickle, whose tensors are strided views of the other members."""

from typing import Any

from ..core import dtypes
from ..core.backend import CPU
from ..core.compat import load
from ..core.dtypes import DType
from ..core.layout import dense, layout_of
from ..core.tensor import Tensor, wrap
from ..exchange.raw import byte_swapped
from .archives import Archive
from .decoding import Malformed, Reader, brief, checked_layout, counts
from .unpickling import MAX_PICKLE_BYTES, unpickle

_STORAGE_TYPES = {
    "torch.BoolStorage": dtypes.bool_,
    "torch.ByteStorage": dtypes.uint8,
    "torch.CharStorage": dtypes.int8,
    "torch.ShortStorage": dtypes.int16,
    "torch.IntStorage": dtypes.int32,
    "torch.LongStorage": dtypes.int64,
    "torch.HalfStorage": dtypes.float16,
    "torch.BFloat16Storage": dtypes.bfloat16,
    "torch.FloatStorage": dtypes.float32,
    "torch.DoubleStorage": dtypes.float64,
    "torch.ComplexFloatStorage": dtypes.complex64,
    "torch.ComplexDoubleStorage": dtypes.complex128,
    "torch.storage.UntypedStorage": dtypes.uint8,
}
_DTYPES = {f"torch.{dtype}": dtype for dtype in dtypes.DTYPES}
_MAX_KEY_LENGTH = 255
# PyTorch never compresses, and a checkpoint that was zipped again has a pickle that shrank some ten times.
_MAX_PICKLE_EXPANSION, _FREE_PICKLE_BYTES = 50, 100_000


def read(archive: Archive, folder: str) -> Any:
    if f"{folder}/constants.pkl" in archive.members:
        raise Malformed("this is a TorchScript program; save its state_dict() instead")
    checkpoint = _Checkpoint(archive, folder)
    functions: dict[str, Any] = {
        "torch.Size": lambda extents: counts(extents, "a torch.Size"),
        "torch.device": _device_name,
        "torch._utils._rebuild_tensor_v2": checkpoint.typed_tensor,
        "torch._utils._rebuild_tensor_v3": checkpoint.tensor,
        "torch._utils._rebuild_parameter": lambda x, requires_grad, hooks: _tensor(x),
        "torch._utils._rebuild_parameter_with_state": lambda x, requires_grad, hooks, attributes: _tensor(x),
        "torch._utils._rebuild_device_tensor_from_cpu_tensor": lambda x, dtype, device, requires_grad: _tensor(x),
        "torch._tensor._rebuild_from_type_v2": checkpoint.tensor_with_attributes,
        "torch.Tensor": _tensor,
    }
    return unpickle(checkpoint.contents("data.pkl"), functions | _STORAGE_TYPES | _DTYPES, checkpoint.storage)


def _tensor(x: Any) -> Tensor:
    if not isinstance(x, Tensor):
        raise Malformed(f"the pickle has a {type(x).__name__} where a tensor should be")
    return x


def _device_name(kind: Any, index: Any = None) -> str:
    if not isinstance(kind, str) or len(kind) > 32 or not (index is None or (type(index) is int and 0 <= index < 256)):
        raise Malformed("a torch.device is not a name and a number")
    return kind if index is None else f"{kind}:{index}"


class _Checkpoint:
    """Stands in for PyTorch's rebuilding functions. A storage is a flat tensor, read once for all its views."""

    def __init__(self, archive: Archive, folder: str) -> None:
        self.archive = archive
        self.folder = folder
        order = self.contents("byteorder") if f"{folder}/byteorder" in archive.members else b"little"
        if order not in (b"little", b"big"):
            raise Malformed(f"the byte order is {order[:20]!r}, neither little nor big")
        self.big_endian = order == b"big"
        self.storages: dict[str, Tensor] = {}
        self.keys: dict[int, str] = {}  # by the id of the flat tensor
        self.forms: dict[tuple[str, DType, bool, bool], Tensor] = {}

    def contents(self, name: str) -> bytes:
        path = f"{self.folder}/{name}"
        limit = _MAX_PICKLE_EXPANSION * self.archive.members[path].compress_size + _FREE_PICKLE_BYTES
        return self.archive.read(path, lambda reader: reader.read(reader.size, "it", min(limit, MAX_PICKLE_BYTES)))

    def storage(self, reference: Any) -> Tensor:
        tag, dtype, key, _device, count = reference if isinstance(reference, tuple) else ()
        named = isinstance(key, str) and len(key) <= _MAX_KEY_LENGTH
        if not (isinstance(tag, str) and tag == "storage" and isinstance(dtype, DType) and named):
            raise Malformed("the pickle refers to something outside it that is not a storage")
        layout = checked_layout([count], dtype, f"storage {brief(key)}")

        def read_storage(reader: Reader) -> Tensor:
            if reader.size != layout.nbytes:
                raise Malformed(f"it has {reader.size} bytes, but {count} of {dtype} take {layout.nbytes}")
            flat = reader.tensor(layout, "the storage")
            return byte_swapped(flat) if self.big_endian else flat

        slot = key if count else f"{key} of {dtype}"  # PyTorch lets an empty storage have several dtypes
        if slot not in self.storages:
            self.storages[slot] = self.archive.read(f"{self.folder}/data/{key}", read_storage)
            self.keys[id(self.storages[slot])] = slot
        flat = self.storages[slot]
        if (flat.dtype, flat.size) != (dtype, count):
            raise Malformed(f"storage {brief(key)} is both {flat.size} of {flat.dtype} and {count} of {dtype}")
        return flat

    def tensor_with_attributes(self, rebuild: Any, kind: Any, arguments: Any, attributes: Any) -> Tensor:
        if not callable(rebuild) or rebuild not in (self.tensor, self.typed_tensor) or type(arguments) is not tuple:
            raise Malformed("a tensor with attributes is not a dense one")
        return _tensor(rebuild(*arguments))

    def typed_tensor(
        self, flat: Any, start: Any, shape: Any, strides: Any, _: Any, __: Any, marks: Any = None
    ) -> Tensor:
        return self.tensor(flat, start, shape, strides, _, __, getattr(flat, "dtype", None), marks)

    def tensor(
        self, flat: Any, start: Any, shape: Any, strides: Any, _: Any, __: Any, dtype: Any, marks: Any = None
    ) -> Tensor:
        """The arguments left out are `requires_grad` and the backward hooks."""
        if id(flat) not in self.keys or not isinstance(dtype, DType) or not isinstance(marks, (dict, type(None))):
            raise Malformed("a tensor is not described by a storage and a dtype")
        key = self.keys[id(flat)]
        what = f"a tensor in storage {brief(key)}"
        shape = checked_layout(shape, dtype, what).shape
        strides = counts(strides, f"the strides of {what}")
        (start,) = counts([start], f"the offset of {what}")
        if len(strides) != len(shape):
            raise Malformed(f"{what} has shape {shape} but strides {strides}")
        marks = marks or {}
        flat = self.form(key, dtype, marks.get("conj") is True, marks.get("neg") is True)
        if 0 in shape:
            return wrap(flat.storage, dense(shape, dtype, CPU))
        # An axis of one element may have any stride, even one that would overflow in a kernel.
        layout = layout_of(shape, tuple([min(stride, flat.size) for stride in strides]), dtype, CPU)
        if start * dtype.itemsize + layout.high > flat.layout.nbytes:
            raise Malformed(f"{what}, of shape {shape}, strides {strides} and offset {start}, overruns it")
        return wrap(flat.storage, layout, start * dtype.itemsize)

    def form(self, key: str, dtype: DType, conjugated: bool, negated: bool) -> Tensor:
        """A storage as a tensor reads it: PyTorch saves newer dtypes as bytes, and defers `conj` and `neg`."""
        form = (key, dtype, conjugated, negated)
        if form not in self.forms:
            flat = self.storages[key]
            if dtype is not flat.dtype:
                if flat.dtype is not dtypes.uint8 or dtype is dtypes.bool_:
                    raise Malformed(f"storage {brief(key)} of {flat.dtype} cannot hold {dtype}")
                flat = wrap(flat.storage, dense((flat.size // dtype.itemsize,), dtype, CPU))
                flat = byte_swapped(flat) if self.big_endian else flat
            flat = load("ops.elementwise").conj(flat) if conjugated else flat
            self.forms[form] = -flat if negated else flat
        return self.forms[form]
