"""Scaled dot-product attention against PyTorch."""

import math
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as T

import singe as sg
from singe.nn import functional as F
from singe.nn.functional import attention, softmaxes
from tests.images import agree, doubles, layouts
from tests.oracles import array, check, normal, tensor

pytestmark = pytest.mark.usefixtures("backend")

attend = F.scaled_dot_product_attention
sizes = st.integers(1, 4)


def oracle(q, k, v, mask=None, *, is_causal=False, softcap=None, **options):
    """PyTorch has no soft cap and no mask beside causality, so both go into its bias."""
    bias = torch.zeros(q.shape[-2], k.shape[-2], dtype=q.dtype)
    if is_causal:
        bias = bias.masked_fill(torch.ones_like(bias).triu(1).bool(), -math.inf)
    if mask is not None:
        bias = torch.where(mask, bias, -math.inf) if mask.dtype is torch.bool else bias + mask
    if softcap:
        scores = q @ k.mT / q.shape[-1] ** 0.5
        bias = bias + softcap * torch.tanh(scores / softcap) - scores
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return T.scaled_dot_product_attention(q, k, v, bias, **options)


def compare(arrays, layout="dense", order=1, mask=None, **options):
    masks = ((), ()) if mask is None else ((tensor(mask),), (torch.tensor(mask),))
    agree(
        lambda *xs: attend(*xs, *masks[0], **options),
        lambda *xs: oracle(*xs, *masks[1], **options),
        arrays,
        layout,
        order,
    )


def heads(batch, queries, keys, width=3):
    return [doubles(*batch, queries, width), doubles(*batch, keys, width, seed=1), doubles(*batch, keys, 2, seed=2)]


@given(
    st.sampled_from([(), (2,), (1, 2)]),
    sizes,
    sizes,
    st.sampled_from(["none", "boolean", "bias", "bias by key"]),
    st.booleans(),
    st.sampled_from([{}, {"scale": 0.3}, {"softcap": 0.7}]),
    layouts,
)
def test_masks_bias_causality_and_soft_cap(batch, queries, keys, kind, is_causal, options, layout):
    biases = {"bias": [doubles(*batch, queries, keys)], "bias by key": [doubles(1, keys)]}.get(kind, [])
    mask = doubles(queries, keys) > 0 if kind == "boolean" else None
    compare(heads(batch, queries, keys) + biases, layout, mask=mask, is_causal=is_causal, **options)


def test_queries_taken_in_several_blocks_to_second_order(monkeypatch):
    monkeypatch.setattr(attention, "_SCORES_AT_ONCE", 16)
    compare([*heads((2,), 5, 4), doubles(5, 4)], order=2, is_causal=True, softcap=2.0)


@pytest.mark.parametrize("shared", [1, 2, 4])
@pytest.mark.parametrize("bias", [(3, 2), (4, 3, 2), (2, 1, 1, 2)])
def test_grouped_queries(shared, bias):
    compare([doubles(2, 4, 3, 3), *heads((2, shared), 3, 2)[1:], doubles(*bias)], enable_gqa=True)


def test_keys_and_values_broadcast_over_the_batch():
    compare([doubles(2, 2, 3, 3), *heads((1, 2), 3, 2)[1:]])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("keys", [1, 5, 37])
def test_a_query_whose_keys_are_all_masked_gets_zeros(dtype, keys):
    allowed = np.array([[True] * keys, [False] * keys])
    for mask in allowed, np.where(allowed, 0, -np.inf).astype(dtype):
        q, k, v = [tensor(x.astype(dtype)).requires_grad_() for x in heads((), 2, keys)]
        y = attend(q, k, v, tensor(mask))
        y.sum().backward()
        assert (y[1].tolist(), q.grad[1].tolist()) == ([0, 0], [0, 0, 0])
        assert all(np.isfinite(array(x)).all() for x in (y, q.grad, k.grad, v.grad))


def test_empty_sequences():
    assert attend(sg.ones(2, 3), sg.ones(0, 3), sg.ones(0, 1)).tolist() == [[0], [0]]
    assert attend(sg.ones(0, 3), sg.ones(2, 3), sg.ones(2, 1)).shape == (0, 1)


def test_half_scores_do_not_overflow():
    arrays = [normal(3, 8, dtype="float16", seed=seed) * scale for seed, scale in enumerate((300, 300, 1))]
    check(attend(*map(tensor, arrays)), oracle(*[torch.tensor(x).double() for x in arrays]), dtype="float16")


def test_dropout_falls_on_the_weights():
    sg.manual_seed(0)
    weights = attend(sg.zeros(50, 2), sg.zeros(4, 2), tensor(np.eye(4, dtype="float32")), dropout_p=0.5)
    assert set(array(weights).ravel()) == {0, 0.5}


def test_backward_sees_the_same_dropout_in_every_block(monkeypatch):
    monkeypatch.setattr(attention, "_SCORES_AT_ONCE", 12)
    (q, k, _), identity = heads((), 5, 6), np.eye(6)
    sg.manual_seed(0)
    kept = torch.tensor(array(attend(tensor(q), tensor(k), tensor(identity), dropout_p=0.5)) > 0)
    sg.manual_seed(0)
    agree(
        lambda q, k, v: attend(q, k, v, dropout_p=0.5),
        lambda q, k, v: (oracle(q, k, torch.tensor(identity)) * kept * 2) @ v,
        [q, k, doubles(6, 2)],
        order=1,
    )


@pytest.mark.parametrize("dropout_p", [0, 0.5])
def test_the_weights_are_never_all_in_memory(monkeypatch, dropout_p):
    monkeypatch.setattr(attention, "_SCORES_AT_ONCE", 512)
    owner, name = (softmaxes, "_run") if dropout_p else (attention, "_weights")
    alive, original, held = [], getattr(owner, name), []

    def watched(*arguments):
        weights = original(*arguments)
        alive.append((weights.storage, weights.size))
        # A storage that only this list refers to would have been freed.
        held.append(sum(alive[i][1] for i in range(len(alive)) if sys.getrefcount(alive[i][0]) > 2))
        return weights

    monkeypatch.setattr(owner, name, watched)
    x = sg.ones(64, 1, dtype=sg.float64, requires_grad=True)
    with sg.configure(native=False):  # a fused kernel has no weights to watch
        attend(x, x, x, dropout_p=dropout_p).sum().backward()
    assert len(held) == 16
    assert 512 <= min(held) <= max(held) <= 2 * 512


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: attend(x, x.mT, x), ValueError, "do not fit together"),
        (lambda x: attend(x, x, x, sg.zeros(3, 3)), ValueError, "a mask of shape"),
        (lambda x: attend(x, x, x, sg.zeros(2, 2).long()), TypeError, "mask"),
        (lambda x: attend(x, x[:2], x[:2], enable_gqa=True), ValueError, "cannot be grouped"),
        (lambda x: attend(x, x, x, softcap=0), ValueError, "softcap must be positive"),
        (lambda x: attend(x, x, x, dropout_p=2), ValueError, "between 0 and 1"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call(sg.ones(3, 2, 4))


@pytest.mark.parametrize("queries", [1, 3, 20])
@pytest.mark.parametrize("hiding", ["causal", "tail", "additive tail", "holes", "by query", "causal and holes"])
@pytest.mark.parametrize("junk", [np.nan, np.inf])
def test_nothing_hidden_reaches_the_result(backend, queries, hiding, junk):
    keys = 300 if "tail" in hiding else 24
    q, k, v = normal(1, 4, queries, 5), normal(1, 2, keys, 5, seed=1), normal(1, 2, keys, 6, seed=2)
    mask = np.arange(keys) < 11 if "tail" in hiding else np.arange(keys) % 3 != 2
    if hiding == "by query":
        mask = (np.arange(keys) + np.arange(queries)[:, None]) % 3 != 2
    visible = np.broadcast_to(mask | (hiding == "causal"), (queries, keys))
    if "causal" in hiding:
        visible = np.tril(visible)
    k[:, :, ~visible.any(0)] = v[:, :, ~visible.any(0)] = junk
    v[0, 0, 2, 1], v[0, 1, 14, 3] = junk, -junk  # which only some queries see

    expected = np.empty((1, 4, queries, 6))
    for head, query in np.ndindex(4, queries):
        weights = np.exp(k[0, head // 2, visible[query]] @ q[0, head, query] / 5**0.5)
        expected[0, head, query] = (weights[:, None] * v[0, head // 2, visible[query]]).sum(0) / weights.sum()
    given = np.where(mask, 0, -np.inf).astype("float32") if "additive" in hiding else mask
    options = {"is_causal": "causal" in hiding, "enable_gqa": True}
    actual = F.scaled_dot_product_attention(
        *map(tensor, (q, k, v)), None if hiding == "causal" else tensor(given), **options
    )
    np.testing.assert_allclose(actual.numpy(), expected, atol=1e-5)
