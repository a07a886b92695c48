"""Recurrent layers, attention, transformers and positions."""

import copy
import pickle

import numpy as np
import pytest
import torch

import singe as sg
from singe import nn
from singe.core import dispatch
from tests.conftest import configured
from tests.oracles import array, check, tensor
from tests.twins import agree, compare, doubles, ported, twins

pytestmark = [pytest.mark.usefixtures("backend"), pytest.mark.filterwarnings("ignore::UserWarning")]

X, MEMORY = doubles(3, 2, 4), doubles(5, 2, 4)
SINGLE = X[:, 0]
CAUSAL = torch.ones(3, 3, dtype=torch.bool).triu(1)
PADDING = torch.tensor([[False, False, True], [False, False, False]])


@pytest.mark.parametrize(
    ("name", "options", "inputs"),
    [
        ("RNN", {}, [X]),
        ("RNN", {"num_layers": 2, "nonlinearity": "relu", "bias": False}, [SINGLE, doubles(2, 3)]),
        ("GRU", {"bidirectional": True, "batch_first": True}, [X, doubles(2, 3, 3)]),
        ("GRU", {"num_layers": 2, "dropout": 1.0}, [X[:1]]),
        ("LSTM", {"batch_first": True}, [SINGLE]),
        (
            "LSTM",
            {"num_layers": 2, "bidirectional": True, "proj_size": 2},
            [X[:2], (doubles(4, 2, 2), doubles(4, 2, 3))],
        ),
        ("RNNCell", {"nonlinearity": "relu"}, [X[0]]),
        ("GRUCell", {"bias": False}, [X[0, 0], doubles(3)]),
        ("LSTMCell", {}, [X[0], (doubles(2, 3), doubles(2, 3, seed=2))]),
    ],
)
def test_recurrence_matches_pytorch(name, options, inputs):
    compare(lambda library: getattr(library, name)(4, 3, **options), *inputs)


@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
@pytest.mark.parametrize(("batch", "size"), [(1, 3), (1, 70), (7, 37)])
def test_recurrence_without_gradients_is_one_op(name, batch, size):
    options = {"nonlinearity": "relu"} if name == "RNN" else {"bias": batch > 1}
    ours, theirs = twins(lambda library: getattr(library, name)(4, size, bidirectional=True, **options))
    x, fast = doubles(3, batch, 4), sg.compile(ours)
    with sg.no_grad():
        agree(ours(tensor(x)), theirs(x))
        agree(fast(tensor(x)), theirs(x))
        assert [node.op.name for node in fast.graph(tensor(x)).nodes].count("recurrence") == 2


@pytest.mark.parametrize("batch", [1, 7, 100])
def test_threads_change_no_bits_of_a_recurrence(batch):
    results = []
    for threads in 1, 3:
        with configured(native=True, threads=threads), sg.no_grad():
            sg.manual_seed(0)
            results.append(array(nn.LSTM(4, 200)(sg.randn(3, batch, 4))[0]))
    np.testing.assert_array_equal(*results)


def test_gradients_reach_the_input_and_the_first_state():
    ours, theirs = twins(lambda library: library.GRU(4, 3, bidirectional=True))
    grads = []
    for layer, inputs in ((ours, ported([X, doubles(2, 2, 3)])), (theirs, [X.clone(), doubles(2, 2, 3)])):
        layer(*[x.requires_grad_() for x in inputs])[0][1].sum().backward()
        grads.append([x.grad for x in inputs])
    agree(*grads)


def test_an_empty_batch_keeps_its_shape():
    x = sg.ones(3, 0, 4)
    assert nn.GRU(4, 2, 2, bidirectional=True)(x)[0].shape == encoder(nn)(x).shape == x.shape


def test_backward_through_time_allocates_linearly(monkeypatch):
    def allocated(steps):
        sizes, allocating = [], dispatch._allocating

        def counting(call, kernel):
            plan = allocating(call, kernel)
            return lambda inputs: (sizes.append(sum(x.size for x in call.outputs)), plan(inputs))[1]

        with monkeypatch.context() as patch:
            patch.setattr(dispatch, "_allocating", counting)
            patch.setattr(type(sg.ones(()).device.backend()), "shortcut", lambda *_: None)
            patch.setattr(dispatch, "_plans", {})
            nn.LSTM(2, 2)(sg.ones(steps, 1, 2, requires_grad=True))[0].sum().backward()
        return sum(sizes)

    assert allocated(80) < 4.2 * allocated(20)


@pytest.mark.parametrize(
    ("options", "inputs", "call"),
    [
        ({}, [X, X, X], {}),
        ({"batch_first": True}, [X, X, X], {"need_weights": False}),
        ({"bias": False}, [SINGLE] * 3, {"key_padding_mask": PADDING[0], "average_attn_weights": False}),
        ({"batch_first": True}, [SINGLE, MEMORY[:, 0], MEMORY[:, 1]], {"attn_mask": doubles(2, 3, 5)}),
        ({}, [X, X, X], {"attn_mask": CAUSAL, "is_causal": True, "key_padding_mask": PADDING, "need_weights": False}),
        ({"kdim": 3, "vdim": 2}, [X, doubles(5, 2, 3), doubles(5, 2, 2)], {"attn_mask": doubles(4, 3, 5)}),
        ({"add_bias_kv": True, "add_zero_attn": True}, [X, X, X], {"attn_mask": CAUSAL, "key_padding_mask": PADDING}),
    ],
)
def test_attention_matches_pytorch(options, inputs, call):
    compare(lambda library: library.MultiheadAttention(4, 2, **options), *inputs, **call)


@pytest.mark.parametrize("need_weights", [False, True])
def test_is_causal_needs_no_mask(need_weights):
    ours, theirs = twins(lambda library: library.MultiheadAttention(4, 2))
    actual = ours(*ported([X, X, X]), need_weights=need_weights, is_causal=True)
    agree(actual, theirs(X, X, X, need_weights=need_weights, attn_mask=CAUSAL))


@pytest.mark.parametrize("need_weights", [False, True])
def test_a_query_that_sees_no_key_gets_zeros(need_weights):
    layer, x = nn.MultiheadAttention(4, 2).double(), tensor(X)
    y, _ = layer(x, x, x, sg.asarray([[True] * 3, [False] * 3]), need_weights)
    y.sum().backward()
    assert not array(y[:, 0]).any()
    assert array(y[:, 1]).all()
    assert np.isfinite(array(layer.in_proj_weight.grad)).all()


def encoder(library, **options):
    layer = library.TransformerEncoderLayer(4, 2, 6, 0.0, **options)
    return library.TransformerEncoder(layer, 2, library.LayerNorm(4), enable_nested_tensor=False)


def decoder(library, **options):
    return library.TransformerDecoder(library.TransformerDecoderLayer(4, 2, 6, 0.0, **options), 2)


def test_encoder_matches_pytorch():
    compare(lambda library: encoder(library, activation="gelu", batch_first=True), X.transpose(0, 1), CAUSAL, PADDING)


def test_decoder_matches_pytorch():
    masks = {"tgt_mask": CAUSAL, "memory_mask": doubles(3, 5), "tgt_is_causal": True}
    compare(lambda library: decoder(library, norm_first=True, bias=False), SINGLE, MEMORY[:, 0], **masks)


def test_transformer_matches_pytorch():
    mask = torch.nn.Transformer.generate_square_subsequent_mask(2, dtype=torch.float64)
    check(nn.Transformer.generate_square_subsequent_mask(2, dtype=sg.float64), mask)
    masks = {"tgt_mask": mask, "src_key_padding_mask": PADDING, "memory_key_padding_mask": PADDING}
    compare(lambda library: library.Transformer(4, 2, 1, 1, 6, 0.0), X, MEMORY[:2], **masks)


def test_stacked_layers_start_equal_and_are_independent():
    layer, calls = nn.TransformerEncoderLayer(4, 2, 6, activation=nn.PReLU()), []
    layer.linear1.register_forward_hook(lambda module, *_: calls.append(module))
    stack = nn.TransformerEncoder(layer, 2)
    first, second = stack.layers
    assert first.linear1.weight.tolist() == second.linear1.weight.tolist() == layer.linear1.weight.tolist()
    assert len({id(x.storage) for x in stack.parameters()}) == 2 * len(list(layer.parameters()))
    stack(sg.ones(2, 4))
    assert calls == [first.linear1, second.linear1]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
def test_transformers_can_be_copied(duplicate):
    model, x = nn.Transformer(4, 2, 1, 1, 6).double().eval(), tensor(X)
    check(duplicate(model)(x, x), array(model(x, x)))


def in_steps(run, x):
    """Feed positions through a cache in uneven runs, enough of them for it to grow twice."""
    cache, outputs = nn.KeyValueCache(), []
    for part in x.split([2, 1, 1, 3, 1]):
        outputs.append(run(part, cache))
        assert cache.length == sum(map(len, outputs))
    return sg.concat(outputs)


@pytest.mark.parametrize("recording", [sg.no_grad, sg.enable_grad])
def test_decoding_with_a_cache_gives_what_one_call_does(recording):
    x, causal = doubles(8, 2, 4), torch.ones(8, 8, dtype=torch.bool).triu(1)
    with recording():
        ours, theirs = twins(encoder)
        agree(in_steps(lambda part, cache: ours(part, is_causal=True, cache=cache), tensor(x)), theirs(x, causal))
        (ours, theirs), memory = twins(decoder), tensor(MEMORY)
        actual = in_steps(lambda part, cache: ours(part, memory, tgt_is_causal=True, cache=cache), tensor(x))
    agree(actual, expected := theirs(x, MEMORY, causal))
    if recording is sg.enable_grad:
        (actual**3).sum().backward()
        (expected**3).sum().backward()
        agree(*[[x.grad for x in model.parameters()] for model in (ours, theirs)])


def test_rotary_attention_counts_positions_from_the_cache():
    layer, x = nn.MultiheadAttention(4, 1, rotary=nn.RotaryEncoding(4)).double(), tensor(doubles(8, 2, 4))

    def attend(x, cache=None):
        return layer(x, x, x, need_weights=False, is_causal=True, cache=cache)[0]

    expected = array(attend(x))
    check(in_steps(attend, x), expected, atol=1e-12)
    layer.rotary = None
    assert not np.allclose(array(attend(x)), expected)


def test_a_fixed_cache_notices_another_memory():
    layer, cache = nn.MultiheadAttention(4, 2).double(), nn.KeyValueCache(fixed=True)
    x, memory = ported([X, MEMORY])
    for change in (lambda: memory, lambda: memory.mul_(2), lambda: memory[:2]):
        current = change()
        check(layer(x, current, current, cache=cache)[0], array(layer(x, current, current)[0]))


def test_a_refused_call_leaves_the_cache_alone():
    layer, cache, x = nn.MultiheadAttention(4, 2), nn.KeyValueCache(), sg.ones(1, 2, 4)
    layer(x, x, x, cache=cache)
    with pytest.raises(ValueError, match=r"key_padding_mask of shape \(2, 2\), not \(2, 1\)"):
        layer(x, x, x, sg.zeros(2, 1), cache=cache)
    with pytest.raises(ValueError, match="KeyValueCache: cannot append"):
        layer(*[x[:, :1]] * 3, cache=cache)
    assert cache.length == 1


def test_decoding_resumes_after_a_bad_memory_and_after_truncation():
    model, cache, (x, memory) = decoder(nn).double(), nn.KeyValueCache(), ported([X, MEMORY])
    model(x[:1], memory, cache=cache)
    with pytest.raises(ValueError, match="a key of shape"):
        model(x[1:], memory[:, :1], cache=cache)
    assert cache.length == 1
    model(-x, memory, cache=cache)
    cache.truncate(1)
    expected = array(model(x, memory, tgt_is_causal=True))[1:]
    check(model(x[1:], memory, tgt_is_causal=True, cache=cache), expected, atol=1e-12)


def angles(offset, length, dim):
    return np.arange(offset, offset + length)[:, None] / 10000.0 ** (np.arange(0, dim, 2) / dim)


@pytest.mark.parametrize("dim", [6, 5])
def test_sinusoidal_positions(dim):
    layer = nn.SinusoidalEncoding(dim)
    for offset in (0, 1_000_003):
        table = np.stack([np.sin(angles(offset, 3, dim)), np.cos(angles(offset, 3, dim))], -1).reshape(3, -1)[:, :dim]
        check(layer(sg.ones(2, 3, dim), offset), np.stack([table + 1] * 2), atol=2e-7, dtype="float32")


@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_positions_multiply_pairs_as_complex_numbers(interleaved):
    x = doubles(2, 3, 6).numpy()
    first, second = (np.s_[..., ::2], np.s_[..., 1::2]) if interleaved else (np.s_[..., :3], np.s_[..., 3:])
    turned, expected = (x[first] + 1j * x[second]) * np.exp(1j * angles(7, 3, 6)), np.empty_like(x)
    expected[first], expected[second] = turned.real, turned.imag
    check(nn.RotaryEncoding(6, interleaved=interleaved)(tensor(x), 7), expected, atol=1e-13)


def attend(query, key, value=None, **options):
    return nn.MultiheadAttention(4, 2)(sg.ones(query), sg.ones(key), sg.ones(value or key), **options)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.GRU(2, 3)(sg.ones(4, 1, 3)), ValueError, r"GRU: expected an input of shape \(4, 1, 2\)"),
        (lambda: nn.GRU(2, 3)(sg.ones(4, 2, 2), sg.ones(1, 1, 3)), ValueError, r"hidden state of shape \(1, 2, 3\)"),
        (lambda: nn.GRU(2, 3)(sg.ones(0, 2, 2)), ValueError, "has no steps"),
        (lambda: nn.GRU(2, 3, proj_size=1), ValueError, "needs an LSTM"),
        (lambda: nn.LSTM(2, 3)(sg.ones(4, 2), sg.ones(2, 1, 3)), TypeError, "must be a pair"),
        (lambda: nn.RNN(2, 3, nonlinearity="gelu"), ValueError, "nonlinearity must be one of"),
        (lambda: nn.MultiheadAttention(4, 3), ValueError, "embed_dim 4 is not divisible by num_heads 3"),
        (lambda: attend((3, 2, 4), (5, 1, 4)), ValueError, r"a key of shape \(5, 2, 4\)"),
        (lambda: attend((3, 2, 4), (5, 2, 4), (4, 2, 4)), ValueError, r"a value of shape \(5, 2, 4\)"),
        (lambda: attend((3, 4), (5, 4), attn_mask=sg.ones(1, 5)), ValueError, r"attn_mask of shape \(3, 5\)"),
        (lambda: attend((1, 4), (1, 4), attn_mask=sg.asarray([[1]])), TypeError, "mask: int64"),
        (lambda: nn.RotaryEncoding(3), ValueError, "dim 3 is not divisible"),
        (lambda: nn.SinusoidalEncoding(4)(sg.ones(2, 1)), ValueError, r"\(..., length, 4\), not \(2, 1\)"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
