"""Calls as PyTorch's and NumPy's users spell them, where the standard spells them otherwise."""

import inspect
import pickle

import numpy as np
import pytest
import torch

import singe as sg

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
    with pytest.raises(TypeError, match="where: give both"):
        sg.where(x > 0, x)
    with pytest.raises(TypeError, match="max: an axis cannot be a tensor; to compare two tensors, use maximum"):
        sg.max(x, sg.asarray([0, 1]))
    with pytest.raises(ValueError, match=r"dot: shape \(2, 3, 2\) has more than two axes"):
        x.dot(sg.ones(2, 3, 2))


def test_adapted_functions_keep_their_signatures_and_pickle():
    assert list(inspect.signature(sg.sum).parameters) == ["x", "axis", "keepdims", "dtype"]
    assert pickle.loads(pickle.dumps(sg.cumsum)) is sg.cumsum
