"""Quantized tensors against a NumPy model of the formats, and their ops against the same ops on floats."""

import copy
import json
import pickle
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import singe as sg
from singe import nn
from singe.nn import functional as F
from singe.quantization import blockwise, from_parts, is_quantized, to_parts

from .oracles import LAYOUTS, array, check, normal, shapes, tensor

pytestmark = pytest.mark.usefixtures("backend")

SCHEMES = [
    {},
    {"bits": 4, "symmetric": False},
    {"bits": 8, "axis": 0, "symmetric": False},
    {"bits": 2, "axis": -1},
    {"bits": 4, "block_size": 4},
    {"bits": 2, "block_size": 3, "axis": 0, "symmetric": False},
]
each_scheme = pytest.mark.parametrize("scheme", SCHEMES, ids=str)

VIEWS = [
    lambda x: x.T,
    lambda x: x[1:4, 3:9],
    lambda x: x[::-1, ::-3],
    lambda x: x[:, 5],
    lambda x: x[2, 7],
    lambda x: x[3:3],
    lambda x: x.T[1:, None, 1::2],
    lambda x: x.reshape(2, 3, 2, 5),
]


@pytest.fixture(params=[7, 25, 1 << 18])
def blocks(request, monkeypatch):
    monkeypatch.setattr(blockwise, "BLOCK_ELEMENTS", request.param)


def rounded(values, bits, symmetric):
    """One group's values after a round trip."""
    low, high = min(values.min(), 0), max(values.max(), 0)
    top = 2 ** (bits - 1) - 1 if symmetric else 2**bits - 1
    scale = (max(high, -low) if symmetric else high - low) / top
    zero = 0 if symmetric else np.rint(-low / scale)
    return (np.clip(np.rint(values / scale) + zero, -top if symmetric else 0, top) - zero) * scale


def modelled(x, bits=8, symmetric=True, axis=None, block_size=None):
    if block_size:
        cuts = range(block_size, x.shape[axis], block_size)
        pieces = [np.apply_along_axis(rounded, axis, piece, bits, symmetric) for piece in np.split(x, cuts, axis)]
    else:
        pieces = [
            rounded(piece, bits, symmetric) for piece in ([x] if axis is None else np.split(x, x.shape[axis], axis))
        ]
    return pieces[0] if axis is None else np.concatenate(pieces, axis)


def both(values, scheme):
    """A quantized tensor, and its values for NumPy."""
    q = sg.quantize(tensor(values), **scheme)
    return q, array(sg.dequantize(q))


@given(shapes(1, 3, 1, 7), st.sampled_from([8, 4, 2]), st.booleans(), st.sampled_from(LAYOUTS), st.data())
def test_round_trip_matches_the_model(shape, bits, symmetric, layout, data):
    x = normal(*shape, dtype=data.draw(st.sampled_from(["float32", "float64"])))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    for grouping in ({}, {"axis": axis}, {"axis": axis, "block_size": data.draw(st.integers(1, 8))}):
        q = sg.quantize(tensor(x, layout), bits, symmetric=symmetric, **grouping)
        check(sg.dequantize(q), modelled(x, bits, symmetric, **grouping))


def test_given_scales_match_pytorch():
    x, scales, points = torch.tensor(normal(3, 20) * 9), torch.tensor([0.5, 0.03, 0.1]), torch.tensor([3, 128, 250])
    expected = torch.fake_quantize_per_channel_affine(x, scales, points.int(), 0, 0, 255)
    check(sg.quantize(tensor(x), symmetric=False, axis=0, scale=tensor(scales), zero_point=tensor(points)), expected)
    check(sg.quantize(tensor(x), 4, scale=0.5), torch.fake_quantize_per_tensor_affine(x, 0.5, 0, -8, 7))
    grid = np.abs(normal(2, 20)) + 0.5
    steps = grid.repeat(2, 0)[:3]
    check(sg.quantize(tensor(x), axis=0, block_size=2, scale=tensor(grid)), np.rint(x.numpy() / steps) * steps)


def test_codes_are_packed_low_bits_first():
    x = sg.asarray([1.0, -1.0, 0.0, -2.0, 1.0])
    assert to_parts(sg.quantize(x, 4, scale=1))[0]["codes"].tolist() == [0xF1, 0xE0, 0x01]
    assert to_parts(sg.quantize(x, 2, scale=1))[0]["codes"].tolist() == [0b10001101, 0b01]
    assert repr(sg.quantize(x, 4, scale=1)).endswith("quantized=int4)")


@each_scheme
@pytest.mark.parametrize(
    ("dtype", "size"),
    [("float32", 0), ("float32", 1e-38), ("float32", 1e-45), ("float32", 3.4028234e38), ("float16", 65504)],
)
def test_extreme_blocks_come_back_finite(scheme, dtype, size):
    for signs in ([1] * 8, [1, -1, 0.3, -0.9] * 2):
        x = (np.array([signs, signs]) * size).astype(dtype)
        back = both(x, scheme)[1].astype("float64")
        step = 2 * size / (2 ** scheme.get("bits", 8) - 2)
        assert np.abs(back - x).max() <= 1.01 * step + 1e-45


@each_scheme
@pytest.mark.parametrize("view", VIEWS)
def test_views_keep_each_scale_also_when_saved(scheme, view):
    q, values = both(normal(6, 10) * 10.0 ** np.arange(10, dtype="float32"), scheme)
    assert is_quantized(view(q))
    check(view(q), view(values), rtol=0)
    tensors, description = to_parts(view(q))
    check(from_parts(tensors, json.loads(json.dumps(description))), view(values), rtol=0)


@each_scheme
def test_other_ops_see_floats(scheme):
    q, values = both(normal(6, 10), scheme)
    check(q + q[0], values + values[0])
    check(sg.concat([q, q]).max(1), np.tile(values.max(1), 2))
    check(q.T.reshape(-1), values.T.ravel())
    check(sg.bitcast(q, sg.int32), values.view("int32"))
    check(sg.ones(6, 10).mul_(q), values)
    check(q[sg.asarray([5, -6]), sg.asarray([[1], [2]])], values[[5, -6], [[1], [2]]])
    check(q[q > 0], values[values > 0])
    check(pickle.loads(pickle.dumps(q[0].expand(3, 10))), np.tile(values[0], (3, 1)))
    check(sg.ones(2, 0) @ sg.quantize(sg.ones(0, 3), **scheme), np.zeros((2, 3), "float32"))


@each_scheme
@pytest.mark.usefixtures("blocks")
def test_products_with_floats(scheme):
    q, w = both(normal(6, 10), scheme)
    x, bias = normal(2, 3, 10), normal(6)
    check(F.linear(tensor(x), q, tensor(bias)), x @ w.T + bias, atol=1e-5)
    check(F.linear(tensor(x[0, 0]), q), w @ x[0, 0], atol=1e-5)
    check(tensor(bias.astype("float64")) @ q, bias.astype("float64") @ w, atol=1e-12)
    check(q @ tensor(x).mT, w @ x.mT, atol=1e-5)
    stack, floats = both(normal(3, 10, 4), scheme)
    for left in (x[0], x[:, :, None], x[:, None]):
        check(tensor(left) @ stack, left @ floats, atol=1e-5)


@pytest.mark.parametrize("left", SCHEMES, ids=str)
def test_products_of_two(left, monkeypatch):
    monkeypatch.setattr(blockwise, "BLOCK_ELEMENTS", 25)
    a, first = both(normal(3, 12), left)
    for right in SCHEMES:
        b, second = both(normal(5, 12), right)
        for cut in (np.s_[:], np.s_[2:], np.s_[1:3], np.s_[::-2]):
            check(F.linear(a[:, cut], b[:, cut]), first[:, cut] @ second[:, cut].T, atol=1e-5)
        check(b[:3].T @ a, second[:3].T @ first, atol=1e-5)


@pytest.mark.parametrize("depth", [2, 67, 70_000])
def test_extreme_codes_neither_saturate_nor_overflow(depth):
    unsigned, signed = sg.quantize(sg.full((1, depth), 255.0), symmetric=False), sg.quantize(sg.full((depth, 1), 127.0))
    assert (unsigned @ signed).item() == np.float32(255 * 127 * depth)
    assert (unsigned @ unsigned.T).item() == np.float32(255 * 255 * depth)


@pytest.mark.usefixtures("blocks")
def test_a_product_of_two_sums_integers():
    """The steps cancel exactly, though the floats that they stand for do not."""
    steps = np.array([[127.0, -3, -101, -23] * 5], "float32")
    a, b = sg.quantize(tensor(steps * 0.1)), sg.quantize(sg.full((20, 3), 0.7), axis=1)
    assert (sg.dequantize(a).double() @ sg.dequantize(b).double())[0, 0].item() != 0
    assert (a @ b).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("scheme", SCHEMES[2:5], ids=str)
@pytest.mark.parametrize("groups", [1, 2, 6])
@pytest.mark.usefixtures("blocks")
def test_convolutions(scheme, groups):
    q, w = both(normal(6, 6 // groups, 3), scheme)
    x, bias = normal(2, 6, 5), normal(6)
    for name in ("conv1d", "conv_transpose1d"):
        expected = getattr(torch, name)(torch.tensor(x), torch.tensor(w), torch.tensor(bias), 2, 1, groups=groups)
        check(getattr(F, name)(tensor(x), q, tensor(bias), 2, 1, groups=groups), expected, atol=1e-5)


@each_scheme
def test_embedding(scheme):
    q, w = both(normal(6, 10), scheme)
    check(F.embedding(sg.asarray([[5, 0], [2, 2]]), q), w[[[5, 0], [2, 2]]], rtol=0)
    with pytest.raises(IndexError, match="embedding: index 6"):
        F.embedding(sg.asarray([6]), q)


def test_half_floats_round_once(monkeypatch):
    monkeypatch.setattr(blockwise, "BLOCK_ELEMENTS", 64)
    q = sg.quantize(sg.ones(600, 64, dtype=sg.bfloat16))
    assert set((sg.ones(600, dtype=sg.bfloat16) @ q).tolist()) == {600}


@pytest.mark.slow
def test_weights_are_never_expanded_whole(monkeypatch):
    monkeypatch.setattr(blockwise, "BLOCK_ELEMENTS", 512)
    weight = sg.quantize(sg.ones(512, 64), 4, block_size=32)
    row = sg.ones(1, 64)
    for use in (
        lambda: F.linear(row, weight),
        lambda: weight @ sg.quantize(row).T,
        lambda: F.conv1d(row[..., None], weight[..., None]),
        lambda: F.embedding(sg.asarray([3, 500]), weight),
    ):
        use()
        tracemalloc.start()
        use()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < weight.size * 4


@pytest.mark.usefixtures("blocks")
def test_gradients_flow_past_a_quantized_weight():
    q, w = both(normal(6, 10), SCHEMES[4])
    x = tensor(normal(2, 10)).requires_grad_()
    (F.linear(x, q).sum() + (x * q[0]).sum() + F.conv1d(x[..., None], q[..., None]).sum()).backward()
    check(x.grad, np.tile(2 * w.sum(0) + w[0], (2, 1)), atol=1e-5)
    with sg.no_grad():
        assert not F.linear(x, q).requires_grad


def test_a_module_takes_quantized_weights():
    layer, x = nn.Linear(8, 3, bias=False), normal(2, 8)
    q, w = both(normal(3, 8), SCHEMES[4])
    layer.load_state_dict({"weight": q}, assign=True)
    assert is_quantized(layer.weight)
    check(copy.deepcopy(layer)(tensor(x)), x @ w.T, atol=1e-5)


@each_scheme
def test_files_and_copies(scheme, tmp_path):
    q, values = both(normal(6, 10, dtype="float16"), scheme)
    sg.save({"w": q, "t": q.T, "row": q[1]}, tmp_path / "q.safetensors")
    loaded = sg.load(tmp_path / "q.safetensors")
    assert sorted(loaded) == ["row", "t", "w"]
    for twin in (loaded["w"], loaded["t"].T, pickle.loads(pickle.dumps(q)), copy.deepcopy(q)):
        assert is_quantized(twin)
        check(twin, values, rtol=0)
    check(loaded["row"], values[1], rtol=0)


def test_a_saved_slice_holds_nothing_else():
    tensors, _ = to_parts(sg.quantize(tensor(normal(40, 64)), 4, block_size=16)[3:5, 16:48])
    assert (tensors["codes"].size, tensors["scales"].size) == (32, 4)


def test_writing_is_an_error():
    q = sg.quantize(sg.ones(2, 2))
    for write in (lambda: q.add_(1), q[0].zero_, lambda: q.__setitem__(q > 0, 0), lambda: q.__setitem__([1], 0)):
        with pytest.raises(ValueError, match="cannot write to a quantized tensor"):
            write()
    with pytest.raises(TypeError, match="quantized"):
        q.requires_grad_()
    assert q.tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        ([1], {}, TypeError, "int64"),
        ([float("nan")], {}, ValueError, "NaN"),
        ([1.0], {"bits": 3}, ValueError, "bits"),
        ([1.0], {"axis": 1}, IndexError, "axis 1"),
        ([1.0], {"block_size": 0}, ValueError, "block_size"),
        ([1.0], {"scale": 0}, ValueError, "positive"),
        ([1.0], {"scale": [1.0, 2.0]}, ValueError, "shape"),
        ([1.0], {"scale": 1, "zero_point": 1}, ValueError, "zero_point"),
        ([1.0], {"scale": 1, "zero_point": 256, "symmetric": False}, ValueError, "0 to 255"),
    ],
)
def test_bad_arguments(x, options, error, message):
    with pytest.raises(error, match="quantize: .*" + message):
        sg.quantize(sg.asarray(x), **options)


def test_damaged_parts_are_refused():
    tensors, description = to_parts(sg.quantize(tensor(normal(4, 6)), 4, symmetric=False, block_size=3))
    changes = [{key: bad} for key in description for bad in (None, -1, True, "x", [[]], 2**70, [2**40] * 2)]
    changes += [{"version": 2}, {"bits": 8}, {"offset": 1}, {"strides": [0, 1]}, {"strides": [-6, 1]}]
    for change in changes:
        with pytest.raises(ValueError, match="from_parts"):
            from_parts(tensors, description | change)
    codes, scales, points = tensors["codes"], tensors["scales"], tensors["zero_points"]
    for change in ({"codes": codes[1:]}, {"scales": scales / 0}, {"zero_points": points + 16}, {"more": codes}):
        with pytest.raises(ValueError, match="from_parts"):
            from_parts(tensors | change, description)


def test_tensors_quantized_with_one_number_are_independent(tmp_path):
    first, second, third = [
        sg.quantize(sg.full((2,), x), scale=scale) for x, scale in [(1.0, 0.5), (2.0, 0.5), (3.0, 2.0)]
    ]
    with pytest.raises(ValueError, match="read-only"):
        to_parts(first)[0]["scales"].zero_()
    sg.save({"first": first, "second": second, "third": third}, tmp_path / "q.safetensors")
    loaded = {name: x.tolist() for name, x in sg.load(tmp_path / "q.safetensors").items()}
    assert loaded == {"first": [1, 1], "second": [2, 2], "third": [4, 4]}


@pytest.mark.parametrize("bits", [8, 4])
def test_a_head_tied_to_its_embedding(bits):
    model = nn.Sequential(nn.Embedding(50, 40), nn.Linear(40, 50, bias=False))
    model[1].weight = model[0].weight
    w = array(sg.dequantize(nn.quantize(model, bits)[0].weight))
    check(model(sg.asarray([[7, 49]])), w[[[7, 49]]] @ w.T, atol=1e-4)
    half = nn.quantize(nn.Linear(40, 5).to(sg.bfloat16), bits)
    x = sg.ones(2, 40, dtype=sg.bfloat16)
    check(half(x).float(), array(x.float() @ half.weight.float().T + half.bias), atol=2**-6)
