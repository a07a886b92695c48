"""Sharing memory with NumPy, PyTorch and buffers; pickling and copying."""

import array
import copy
import ctypes
import gc
import io
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import singe as sg
from singe.core.cache import CAPACITY
from tests.oracles import DTYPES, LAYOUTS, check, pairs, tensor

pytestmark = pytest.mark.usefixtures("backend")


class Legacy:
    """A producer from before DLPack 1."""

    def __init__(self, x):
        self.x = x
        self.__dlpack_device__ = x.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.x.__dlpack__()


IMPORTS = [sg.asarray, sg.from_numpy, sg.from_dlpack, lambda values: sg.from_dlpack(Legacy(values))]
EXPORTS = [sg.Tensor.numpy, np.asarray, lambda x: np.from_dlpack(x, copy=False)]
VIEWS = [lambda a: a, lambda a: a.T, lambda a: a[::-1, ::-2], lambda a: a[1:, 2], lambda a: a[1, 2, ...]]


@given(pairs(), st.sampled_from([*EXPORTS, np.from_dlpack, lambda x: np.from_dlpack(Legacy(x))]))
def test_values_reach_numpy_and_come_back(pair, export):
    x, values = pair
    exported = export(x)
    np.testing.assert_array_equal(exported, values, strict=True)
    check(sg.asarray(exported), values, rtol=0)
    check(sg.from_dlpack(exported), values, rtol=0)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("convert", IMPORTS)
def test_numpy_memory_is_shared(convert, view):
    values = view(np.arange(12.0).reshape(3, 4))
    x, expected = convert(values), (values + 1) * 2
    x += 1
    values *= 2
    check(x, expected)
    assert x.storage.shared


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("export", EXPORTS)
def test_our_memory_is_shared(export, layout):
    x = tensor(np.arange(6.0).reshape(2, 3), layout)
    values = export(x)
    values += 1
    x *= 2
    assert x.tolist() == values.tolist() == [[2, 4, 6], [8, 10, 12]]


@pytest.mark.parametrize("name", [*DTYPES, "bfloat16"])
def test_pytorch_in_both_directions(name):
    original = torch.arange(12).reshape(3, 4).to(getattr(torch, name))[1:, ::2].T
    x = sg.asarray(original)
    assert (x.dtype.name, x.tolist()) == (name, original.tolist())
    for back in (torch.from_dlpack(x), torch.from_dlpack(x.__dlpack__())):
        assert (back.data_ptr(), back.stride(), back.dtype) == (original.data_ptr(), original.stride(), original.dtype)


def test_what_pytorch_cannot_represent_or_does_not_say():
    assert torch.from_dlpack(sg.arange(3)[::-1]).tolist() == [2, 1, 0]
    assert torch.from_dlpack(sg.ones(1, 2)[::-1]).tolist() == [[1, 1]]
    z = torch.tensor([1 + 2j]).conj()
    assert (sg.asarray(z).item(), sg.asarray(z.imag).item()) == (1 - 2j, -2)


def test_a_product_sees_outside_writes_to_its_weight():
    weight, x = sg.ones(40, 70), sg.ones(8, 40)
    for _ in range(3):
        assert (x @ weight)[0, 0].item() == 40
    values = weight.numpy()
    for scale in (2, 3):
        values[:] = scale
        assert (x @ weight)[0, 0].item() == 40 * scale


def test_two_windows_on_one_array_overlap_safely():
    values = np.arange(10_000)
    sg.asarray(values[1:]).copy_(sg.asarray(values[:-1]))
    np.testing.assert_array_equal(values[1:], np.arange(9_999))


@pytest.mark.parametrize("convert", IMPORTS)
def test_borrowed_memory_lives_as_long_as_its_views(convert):
    values = np.arange(4.0)
    alive = weakref.ref(values)
    view = convert(values)[2:]
    del values
    gc.collect(1)
    assert alive() is not None
    assert view.tolist() == [2, 3]
    del view
    assert alive() is None


def watched():
    """A tensor, and a weak reference to its memory."""
    memory = array.array("f", [1, 2])
    return sg.asarray(memory), weakref.ref(memory)


@pytest.mark.parametrize(
    "export",
    [
        *EXPORTS,
        torch.from_dlpack,
        lambda x: torch.from_dlpack(x.__dlpack__()),
        lambda x: sg.from_dlpack(x.__dlpack__()),
        lambda x: x.__dlpack__(),
        lambda x: x.__dlpack__(max_version=(1, 0)),
    ],
)
def test_lent_memory_lives_as_long_as_the_loan(export):
    x, alive = watched()
    loan = export(x)
    del x
    gc.collect(1)
    assert alive() is not None
    del loan
    gc.collect(1)
    assert alive() is None


def test_ended_loans_go_without_the_collector():
    gc.disable()
    try:
        references = []
        for _ in range(100):
            x, alive = watched()
            references.append(alive)
            np.from_dlpack(x)
        assert sum(alive() is not None for alive in references) == 1
    finally:
        gc.enable()


def test_a_loan_may_end_while_an_exception_propagates():
    with pytest.raises(IndexError):
        np.from_dlpack(sg.ones(2))[5]
    with pytest.raises(ZeroDivisionError):
        print(sg.ones(2).__dlpack__(), 1 / 0)


def test_exit_with_loans_outstanding_and_nothing_imported_unasked():
    script = """
import copy, sys, singe as sg
capsule, ours = sg.ones(2).__dlpack__(), sg.from_dlpack(copy.copy(sg.asarray(b"ab")).__dlpack__())
assert not {"numpy", "torch"} & set(sys.modules)
import numpy as np
sys.late = np.from_dlpack(sg.from_dlpack(np.from_dlpack(sg.ones(2)))), capsule, ours
"""
    done = subprocess.run([sys.executable, "-X", "dev", "-c", script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_capsule_is_consumed_once():
    capsule = sg.ones(2).__dlpack__()
    assert sg.from_dlpack(capsule).tolist() == [1, 1]
    with pytest.raises(ValueError, match="consumed already"):
        sg.from_dlpack(capsule)
    with pytest.raises(TypeError, match="supports DLPack, not list"):
        sg.from_dlpack([1])


@pytest.mark.parametrize("convert", [*IMPORTS[:3], lambda values: sg.frombuffer(values, sg.uint8)])
def test_read_only_memory_stays_so(convert):
    x = convert(np.frombuffer(b"\1\2", np.uint8))
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    assert not any(export(x).flags.writeable for export in EXPORTS)
    torch.from_dlpack(x.__dlpack__()).zero_()  # a legacy capsule cannot say so, and gets a copy
    assert x.tolist() == [1, 2]
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__(copy=False)


def test_broadcasts_are_lent_read_only_and_borrowed_unexpanded():
    assert not sg.ones(1).expand(3).numpy().flags.writeable
    assert sg.asarray(np.broadcast_to(True, (10**6, 10**6)))[-1, -1].item() is True


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (np.frombuffer(bytes(range(17)), np.int32, offset=1)[::-1], "not aligned"),
        (np.array([(1.5, 2), (3, 4)], dtype=[("a", "f4"), ("b", "u1")])["a"], "not aligned"),
        (np.array([[1 + 2j, 3], [4, 5]], dtype=">c8").T, "byte order"),
        (np.array([0, 2, 1], np.uint8).view(bool), "not all 0 or 1"),
        (np.float32(1.5), "scalar"),
        (memoryview(b"abcd")[::-2], "not contiguous"),
    ],
)
def test_what_must_be_copied(values, reason):
    x = sg.asarray(values)
    assert x.tolist() == values.tolist()
    assert x.numpy().flags.aligned
    assert x.numpy().tobytes() == np.array(values.tolist(), x.dtype.name).tobytes()
    with pytest.raises(ValueError, match=f"asarray: .*{reason}"):
        sg.asarray(values, copy=False)


def test_copies_on_request():
    values, x = np.zeros(2), sg.zeros(2)
    for twin in (sg.asarray(values, copy=True), sg.from_dlpack(values, copy=True), sg.from_dlpack(x, copy=True)):
        twin += 1
    for twin in (np.array(x), np.from_dlpack(x, copy=True), np.asarray(x, dtype=np.int8)):
        twin += 1
    assert values.tolist() == x.tolist() == [0, 0]
    assert not x.storage.shared
    with pytest.raises(ValueError, match="must be cast"):
        np.asarray(x, dtype=np.int8, copy=False)


@pytest.mark.parametrize("name", DTYPES)
def test_numpy_scalars_and_typed_buffers(name):
    values = np.arange(6).reshape(2, 3).astype(name)
    check(sg.asarray(values[1, 1]), values[1, 1])
    check(sg.asarray(memoryview(values)), values)
    check(sg.asarray(memoryview(values.astype(values.dtype.newbyteorder(">")))), values)


def test_other_buffers_and_protocols():
    class Wrapper:
        def __array__(self):
            return np.arange(2)

    class Image:
        def __init__(self, shape):
            self.__array_interface__ = {"version": 3, "shape": shape, "typestr": "|u1", "data": b"abcd"}

    numbers = array.array("h", [1, 2])
    sg.asarray(numbers).mul_(3)
    assert list(numbers) == [3, 6]
    assert sg.asarray((ctypes.c_double * 2)(1, 2)).tolist() == [1, 2]
    assert sg.asarray(Wrapper()).tolist() == [0, 1]
    assert sg.asarray(Image((2, 2))).tolist() == [[97, 98], [99, 100]]
    with pytest.raises(ValueError, match="overruns"):
        sg.asarray(Image((2, 3)))


@pytest.mark.parametrize("offset", range(5))
def test_frombuffer(offset):
    data = bytes(range(20))
    check(sg.frombuffer(data, sg.int32, 3, offset), np.frombuffer(data, np.int32, 3, offset))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sg.frombuffer(bytes(5)), ValueError, "do not hold a whole number of float32"),
        (lambda: sg.frombuffer(bytes(4), count=2), ValueError, "do not hold 2 float32"),
        (lambda: sg.frombuffer(bytes(4), count=-2), ValueError, "do not hold -2"),
        (lambda: sg.frombuffer(bytes(4), offset=-4), ValueError, "offset -4 is outside"),
        (lambda: sg.frombuffer(memoryview(bytes(8))[::2]), ValueError, "not contiguous"),
        (lambda: sg.asarray("text"), TypeError, "asarray: cannot make a tensor from a str"),
        (lambda: sg.asarray(np.array([None])), TypeError, "no dtype for an array of object"),
        (lambda: sg.from_numpy([1]), TypeError, "expected a NumPy array"),
        (lambda: sg.ones(1, dtype=sg.bfloat16).numpy(), TypeError, "NumPy has no bfloat16"),
        (lambda: sg.ones(1, requires_grad=True).numpy(), RuntimeError, "detach"),
        (lambda: np.array(sg.ones(1, requires_grad=True)), RuntimeError, "detach"),
        (lambda: torch.from_dlpack(sg.ones(1, requires_grad=True)), BufferError, "detach"),
        (lambda: sg.ones(1).__dlpack__(dl_device=(2, 0)), BufferError, "only to the CPU"),
        (lambda: sg.from_dlpack(torch.zeros(1, dtype=torch.float8_e5m2)), BufferError, "no dtype for DLPack type"),
        (lambda: copy.deepcopy(sg.ones(1, requires_grad=True) * 2), RuntimeError, "history"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def out_of_band(value):
    buffers = []
    data = pickle.dumps(value, 5, buffer_callback=buffers.append)
    assert buffers
    return pickle.loads(data, buffers=buffers)


DUPLICATORS = [copy.copy, copy.deepcopy, out_of_band]
DUPLICATORS += [lambda x, protocol=protocol: pickle.loads(pickle.dumps(x, protocol)) for protocol in (0, 2, 4, 5)]


@given(pairs(), st.sampled_from(DUPLICATORS))
def test_duplicates_are_equal_and_independent(pair, duplicate):
    x, values = pair
    twin = duplicate(x)
    check(twin, values, rtol=0)
    twin.zero_()
    check(x, values, rtol=0)


class Tagged(sg.nn.Parameter):
    pass


@pytest.mark.parametrize("duplicate", DUPLICATORS)
def test_duplicates_keep_class_and_requires_grad(duplicate):
    for x in (sg.ones(2, requires_grad=True), sg.nn.Parameter(sg.ones(2)), Tagged(sg.ones(2), requires_grad=False)):
        twin = duplicate(x)
        assert (type(twin), twin.requires_grad, twin.tolist()) == (type(x), x.requires_grad, [1, 1])
        (twin.requires_grad_() * 3).sum().backward()
        assert (twin.grad.tolist(), x.grad) == ([3, 3], None)


@pytest.mark.parametrize("duplicate", DUPLICATORS)
def test_duplicates_hold_only_the_view(duplicate):
    view = sg.zeros(10_000)[5:7]
    assert len(duplicate(view).storage.buffer) < 100
    assert len(pickle.dumps(view)) < 500


def through_safetensors(x):
    file = io.BytesIO()
    sg.save({"w": x, "w.other": sg.ones(1)}, file, {"note": "kept"})
    loaded = sg.load(file.getvalue())
    assert (set(loaded), sg.formats.load_metadata(file.getvalue())) == ({"w", "w.other"}, {"note": "kept"})
    return loaded["w"]


@pytest.mark.parametrize("duplicate", [*DUPLICATORS, through_safetensors])
@pytest.mark.parametrize("settings", [{"bits": 8, "axis": 0}, {"bits": 2, "block_size": 4, "symmetric": False}])
def test_quantized_tensors_stay_quantized(duplicate, settings):
    whole = sg.quantize(sg.linspace(-3, 5, 32).reshape(4, 8), **settings)
    for x in (whole, whole.T, whole[1:, 2:7]):
        twin = duplicate(x)
        assert sg.quantization.is_quantized(twin)
        assert twin.tolist() == x.tolist() == x.numpy().tolist() == torch.from_dlpack(x).tolist()


def test_quantized_tensors_that_a_file_cannot_hold(tmp_path):
    x = sg.quantize(sg.ones(4))
    with pytest.raises(ValueError, match=r"needs the name 'w\.scales'"):
        sg.save({"w": x, "w.scales": sg.ones(1)}, tmp_path / "w")
    with pytest.raises(TypeError, match="is quantized"):
        sg.save(x, tmp_path / "w.npy")
    sg.save({"w": x}, tmp_path / "w")
    for old, new in [(b'"w.codes"', b'"w.other"'), (b'shape\\": [4]', b'shape\\": [9]')]:
        with pytest.raises(ValueError, match="quantized tensor 'w' is inconsistent"):
            sg.load((tmp_path / "w").read_bytes().replace(old, new))


def test_looking_at_a_saved_tensor_does_not_disturb_backward():
    x = sg.zeros(2, requires_grad=True)
    y = sg.exp(x)
    y.detach().numpy()[:] = 7
    y.sum().backward()
    assert x.grad.tolist() == [1, 1]


def test_buffers_and_files_on_micropython(micropython, tmp_path):
    np.save(tmp_path / "a.npy", np.arange(6, dtype=">i2").reshape(2, 3).T)
    source = f"""
import array, singe as sg
memory = bytearray(b"ab")
sg.asarray(memory).add_(1)
sg.save({{"a": sg.load("{tmp_path}/a.npy"), "h": sg.asarray(array.array("f", [1.5])).half()}}, "{tmp_path}/b")
print(bytes(memory), sg.asarray(b"c").storage.writable, sg.load("{tmp_path}/b")["h"].tolist())
"""
    assert micropython(source).strip() == "b'bc' False [1.5]"
    assert sg.load(tmp_path / "b")["a"].tolist() == [[0, 3], [1, 4], [2, 5]]


def test_a_permuted_tensor_is_pickled_as_it_lies():
    values = np.arange(24.0).reshape(2, 3, 4)
    x, buffers = tensor(values).permute(2, 0, 1), []
    data = pickle.dumps(x, 5, buffer_callback=buffers.append)
    x.add_(1)  # which shows in the buffer, unless that is a copy
    twin = pickle.loads(data, buffers=buffers)
    check(twin, values.transpose(2, 0, 1) + 1)
    assert twin.stride() == x.stride()


@pytest.mark.parametrize("export", EXPORTS)
def test_a_buffer_cannot_be_resized_under_an_exported_array(export):
    memory = bytearray(8)
    loan = export(sg.frombuffer(memory))
    gc.collect()
    with pytest.raises(BufferError):
        memory.extend(bytes(1 << 20))
    assert loan.tolist() == [0, 0]


def test_exports_of_one_layout_each_keep_their_own_memory():
    capsules = [sg.full((2, 3), float(number)).T.__dlpack__() for number in range(3)]
    for size in range(1, CAPACITY + 2):  # so that the description which they share leaves its cache
        sg.ones(1).expand(size).__dlpack__(max_version=(1, 0))
    gc.collect()
    assert [torch.from_dlpack(each).tolist() for each in capsules] == [[[number] * 2] * 3 for number in range(3)]
