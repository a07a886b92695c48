"""Small heaps and single precision: the example for boards, and the ways to make and read its weights."""

import io
import os
import subprocess

import numpy as np
import pytest

import singe as sg
from microcontroller import train
from singe import nn
from singe.quantization import is_quantized
from tools.boards import precompile

from .conftest import ROOT, program
from .processes import succeed

WITHOUT_DOUBLES = """
import singe.core.compat
singe.core.compat.DOUBLES = False
import singe as sg
from singe import nn

sg.manual_seed(0)
model = nn.Linear(4, 2)
optimizer = sg.optim.Adam(model.parameters(), lr=0.1)
x, losses = sg.randn((8, 4)), []
for _ in range(5):
    optimizer.zero_grad()
    loss = model(x).square().mean()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
assert losses[-1] < losses[0]
assert sg.arange(0.5, 2, 0.5).tolist() == sg.linspace(0.5, 1.5, 3).tolist() == [0.5, 1, 1.5]
assert sg.allclose(sg.fft.ifft(sg.fft.fft(x.flatten()[:7])).real, x.flatten()[:7], atol=1e-5)
assert sg.median(sg.arange(4)).item() == 1.5
assert sg.multinomial(sg.asarray([0.0, 1.0]), 1).item() == 1
assert sg.allclose(sg.signal.hann_window(4), sg.asarray([0, 0.5, 1, 0.5]), atol=1e-6)
assert nn.functional.interpolate(sg.ones((1, 1, 2, 2)), scale_factor=2, mode="bilinear").sum().item() == 16
assert sg.asarray([1.9999, 1e5]).half().tolist() == [2, sg.inf]
assert sg.asarray([sg.finfo(sg.float32).max]).bfloat16().item() == sg.inf
assert (sg.asarray([2**63], dtype=sg.uint64) > sg.asarray([-1])).item()
assert repr(sg.asarray([0.25])) == "tensor([0.2500])"
for make in (lambda: sg.zeros(2, dtype=sg.float64), x.double, lambda: sg.asarray([1j], dtype=sg.complex128)):
    try:
        make()
    except TypeError as error:
        print(error)
"""


@pytest.mark.slow
def test_the_example_gives_the_desktops_predictions_in_256_kilobytes(tmp_path):
    score, predictions = train.export(tmp_path)
    assert score > 0.95
    precompile(tmp_path, program("mpy-cross"))
    command = [program("micropython"), "-X", "heapsize=256K", ROOT / "examples/microcontroller/classify.py"]
    done = subprocess.run(command, cwd=tmp_path, env={"MICROPYPATH": "."}, capture_output=True, text=True)
    assert done.stdout.split() == [str(digit) for digit in predictions], done.stderr


def test_precompiling_keeps_every_method_and_export(tmp_path, micropython):
    """`make mpy` rewrites the tables that list them."""
    script = """
import singe as sg
from singe.core import lazy, tensor
print(sorted((module._path, word) for module, words in lazy._awaited.items() for word in words.split()))
print([sorted(package.__all__) for package in (sg, sg.nn, sg.nn.functional, sg.linalg)])
"""
    precompile(tmp_path, program("mpy-cross"))
    precompiled = succeed(program("micropython"), "-c", script, MICROPYPATH=str(tmp_path)).stdout
    assert precompiled == micropython(script)
    assert "('ops.reduction', 'amax=max')" in precompiled and "'conv2d'" in precompiled


def test_nothing_but_float64_needs_doubles(tmp_path):
    """A real single-precision build is used if one is named, and otherwise singe is only told that it has one."""
    real = os.environ.get("SINGLE_PRECISION_MICROPYTHON")
    source = WITHOUT_DOUBLES.replace("singe.core.compat.DOUBLES = False", "") if real else WITHOUT_DOUBLES
    command = [real or program("micropython"), "-X", "heapsize=64M", "-c", source]
    done = subprocess.run(command, env={"MICROPYPATH": str(ROOT / "portable")}, capture_output=True, text=True)
    refusal = "{} is not available on this MicroPython, whose floats are single-precision"
    assert done.stdout.splitlines() == list(map(refusal.format, ["float64", "float64", "complex128"])), done.stderr


def saved(tensors):
    file = io.BytesIO()
    sg.save(tensors, file)
    return file.getvalue()


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("bits", [8, 4])
def test_a_quantized_module_is_close_and_survives_a_file(bits):
    sg.manual_seed(0)
    model, image = train.convnet(), sg.randn((2, 1, 8, 8))
    floats = {key: x.clone() for key, x in model.state_dict().items()}
    assert nn.quantize(model, bits) is model
    for key, x in model.state_dict().items():
        assert is_quantized(x) == key.endswith("weight")
        assert (x - floats[key]).abs().max() <= floats[key].abs().max() / (2**bits - 2) * 1.001
    data = saved(model.state_dict())
    for twin, assign in (train.convnet(), True), (nn.quantize(train.convnet(), bits), False):
        twin.load_state_dict(sg.load(data), assign=assign)
        assert is_quantized(twin[0].weight)
        assert twin(image).tolist() == model(image).tolist()


def test_quantizing_keeps_ties_and_norms_and_is_all_or_nothing():
    model = nn.Sequential(nn.Embedding(4, 4), nn.LayerNorm((4, 4)), nn.Linear(4, 4), nn.Linear(4, 4))
    model[2].weight = model[0].weight
    model[3].weight.data[0, 0] = sg.nan
    with pytest.raises(ValueError, match="NaN"):
        nn.quantize(model)
    with pytest.raises(ValueError, match="bits must be one of"):
        nn.quantize(model, 3)
    assert not any(map(is_quantized, model.parameters()))
    nn.quantize(model[:3])
    assert [is_quantized(layer.weight) for layer in model] == [True, False, True, False]
    assert model[2].weight is model[0].weight


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("copy", [True, False])
def test_weights_can_be_read_one_at_a_time_and_in_place(copy):
    tensors = {"a": sg.arange(3.0), "a.b": sg.arange(5), "w": sg.quantize(sg.randn((2, 4)))}
    data = saved(tensors)
    for name, x in tensors.items():
        found = sg.formats.load_safetensors(data, [name], copy=copy)
        assert {key: value.tolist() for key, value in found.items()} == {name: x.tolist()}
    a = sg.formats.load_safetensors(data, copy=copy)["a"]
    assert np.shares_memory(np.frombuffer(a.storage.buffer, np.uint8), np.frombuffer(data, np.uint8)) != copy
    assert a.storage.writable == copy
    with pytest.raises(KeyError, match="no tensor 'z'"):
        sg.formats.load_safetensors(data, ["z"], copy=copy)
    with pytest.raises(TypeError, match="only bytes"):
        sg.formats.load_safetensors(bytearray(data), copy=False)
