"""Calls as PyTorch's and NumPy's users spell them, where the standard spells them otherwise."""

import inspect
import io
import pickle

import numpy as np
import pytest
import torch

import singe as sg

from .gpus import gpu_named
from .oracles import array, normal, tensor

pytestmark = pytest.mark.usefixtures("backend")

# The same source runs on singe and on PyTorch, as `lib`. `i` holds indices, and `n` integers of both signs.
CALLS = """
x.ravel(); x.flip(dims=(1,)); x.flip(0, 1); lib.flip(x, dims=[0]); x.permute(dims=(1, 0)); x.transpose(dim0=0, dim1=1)
lib.roll(x, shifts=(1, -1), dims=(0, 1)); x.roll(shifts=1, dims=1); x.reshape(shape=(2, 6)); x.view(lib.int32)
x.sum(1, True); x.mean(-1, True); x.prod(0, True); x.amax(1, True); x.argmin(1, True); x.logsumexp(1, True)
(x > 0).any(1, True); lib.sum(x, dim=1, keepdim=True); lib.mean(x, dim=(0, 1)); lib.argmax(x, dim=1, keepdim=True)
lib.var(x, dim=1, correction=1); lib.cumsum(x, dim=1); lib.topk(x, k=2, dim=0).values; lib.chunk(x, 2, dim=1)[1]
lib.split(x, 3, dim=1)[1]; lib.gather(x, dim=1, index=i[None]); lib.index_select(x, dim=1, index=i); x.norm("fro")
lib.stack(lib.where(x > 0)); x.round(decimals=2); lib.round(x * 100, decimals=-1); x.div(0.3, rounding_mode="trunc")
n.div(-2, rounding_mode="trunc"); n.div(2, rounding_mode="trunc"); n.div(2, rounding_mode="floor"); n.div(2)
lib.linspace(0, 1, steps=5); lib.fft.fftn(x, dim=(0,)); lib.fft.irfftn(lib.fft.rfftn(x, dim=(1, 0)), dim=(1, 0))
lib.fft.ifftn(x, dim=1); lib.fft.fftshift(x, dim=1); lib.fft.ifftshift(x, dim=0)
lib.nn.utils.rnn.pad_sequence([x[:1], x, x[:0]]); lib.nn.utils.rnn.pad_sequence([i, n], True, -1.0, "left")
"""


@pytest.mark.parametrize("source", [call.strip() for line in CALLS.split("\n") for call in line.split(";") if call])
def test_calls_mean_what_they_do_in_pytorch(source):
    values = {"x": normal(3, 4).astype(np.float32), "i": np.array([2, 0]), "n": np.arange(-5, 6)}
    ours = eval(source, {"lib": sg} | {name: tensor(value) for name, value in values.items()})
    theirs = eval(source, {"lib": torch} | {name: torch.from_numpy(value) for name, value in values.items()})
    np.testing.assert_allclose(array(ours), theirs.numpy(), rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("decimals", [-400, -2, -1, 1, 3, 400])
def test_rounding_to_places_agrees_with_python(decimals):
    floats = [0.0, 0.25, -0.75, 15.0, 25.0, 1234.56789, 1e308, -np.inf]
    rounded = sg.round(sg.asarray(floats, dtype=sg.float64), decimals)
    assert rounded.tolist() == pytest.approx([round(value, decimals) for value in floats], rel=1e-15, abs=0)


@pytest.mark.parametrize("decimals", [-2, -1, 1])
def test_integers_round_exactly(decimals):
    integers = [*range(-260, 260), 2**62 + 1]
    assert sg.asarray(integers).round(decimals).tolist() == [round(value, decimals) for value in integers]


def test_ambiguous_calls_are_refused():
    x = sg.ones(2, 3)
    with pytest.raises(TypeError, match="sum: dim is another name for axis"):
        x.sum(dim=0, axis=1)
    with pytest.raises(TypeError, match=r"sum: keepdims must be True or False, not singe\.float64"):
        x.sum(0, sg.float64)
    with pytest.raises(TypeError, match="linspace: give the number of points once"):
        sg.linspace(0, 1, 3, steps=3)
    with pytest.raises(TypeError, match="load: map_location is another name for device"):
        sg.load(b"", "cpu", map_location="cpu")
    with pytest.raises(ValueError, match=r"pad_sequence: .* not \(2, 3\) and \(3, 2\)"):
        sg.nn.utils.rnn.pad_sequence([x, x.T])
    with pytest.raises(TypeError, match="where: give both"):
        sg.where(x > 0, x)
    with pytest.raises(TypeError, match="max: an axis cannot be a tensor; to compare two tensors, use maximum"):
        sg.max(x, sg.asarray([0, 1]))
    with pytest.raises(ValueError, match=r"dot: shape \(2, 3, 2\) has more than two axes"):
        x.dot(sg.ones(2, 3, 2))


def test_adapted_functions_keep_their_signatures_and_pickle():
    assert list(inspect.signature(sg.sum).parameters) == ["x", "axis", "keepdims", "dtype"]
    assert pickle.loads(pickle.dumps(sg.cumsum)) is sg.cumsum


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.uint8, np.dtype("float32"), np.dtype(np.longlong)])
def test_dtypes_may_be_numpys(dtype):
    x = sg.ones(2)
    made = [sg.asarray([1], dtype=dtype), sg.zeros_like(x, dtype=dtype), sg.arange(2, dtype=dtype), x.astype(dtype)]
    made += [x.sum(dtype=dtype), x.to(dtype), sg.eye(2, dtype=dtype), sg.randint(0, 2, (2,), dtype=dtype)]
    assert {array(each).dtype for each in made} == {np.dtype(dtype)}
    with pytest.raises(TypeError, match="no dtype named 'datetime64'"):
        sg.zeros(2, dtype=np.datetime64)


def test_loading_to_a_device():
    device, file, weight = gpu_named("wgpu"), io.BytesIO(), torch.arange(3.0)
    torch.save({"tied": [weight, (weight.detach(),)], "epoch": 3}, file)
    for where in "device", "map_location":
        loaded = sg.load(file.getvalue(), weights_only=True, **{where: "wgpu"})
        first, (second,) = loaded["tied"]
        assert (first.device, first.tolist(), loaded["epoch"]) == (device, weight.tolist(), 3)
        assert first is second


def test_print_options():
    values = np.array([1.23456789, 2.5, 3.25])
    try:
        sg.set_printoptions(precision=6, threshold=sg.inf)
        torch.set_printoptions(precision=6)
        assert repr(tensor(values)) == repr(torch.from_numpy(values)).replace("torch.", "")
        assert "..." not in repr(sg.arange(1001))
        sg.set_printoptions(threshold=7)
        assert repr(sg.arange(8)).replace(" ", "") == "tensor([0,1,2,...,5,6,7],shape=(8,))"
        with pytest.raises(ValueError, match="precision from 0 to 17"):
            sg.set_printoptions(precision=-1)
    finally:
        sg.set_printoptions(4, 1000)
        torch.set_printoptions(profile="default")


@pytest.mark.parametrize(("rows", "columns", "rank"), [(6, 3, 3), (6, 3, 2), (3, 3, 3), (2, 5, 2), (0, 2, 0)])
@pytest.mark.parametrize("sides", [(), (2,)])
def test_least_squares_agree_with_numpy(rows, columns, rank, sides):
    generator = np.random.default_rng(0)
    a = generator.normal(size=(rows, rank)) @ generator.normal(size=(rank, columns))
    b = generator.normal(size=(rows, *sides))
    found, batched = sg.linalg.lstsq(tensor(a), tensor(b)), sg.linalg.lstsq(tensor(np.stack([a, a])), tensor(b))
    for ours, theirs in zip(found, np.linalg.lstsq(a, b), strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(array(ours), theirs, atol=1e-10)
    assert sg.allclose(batched.solution[1], found.solution)
