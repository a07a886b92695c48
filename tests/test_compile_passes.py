"""Each pass does what it is for, and leaves the values as they were."""

import math

import numpy as np
import pytest
import torch

import singe as sg
from singe import nn
from singe.nn import functional as F
from tests.conftest import configured
from tests.oracles import array, check, normal, tensor

pytestmark = pytest.mark.usefixtures("backend")


def data(*shape, seed=0):
    return tensor(normal(*shape, seed=seed))


def ops(function, *inputs, tolerance=2e-5, **options):
    """The compiled graph's ops, once its results have been checked."""
    with sg.no_grad():
        fast = sg.compile(function, **options)
        expected = array(function(*inputs))
        check(fast(*inputs), expected, rtol=0, atol=tolerance * np.abs(expected).max())
        nodes = fast.graph(*inputs).nodes
    return " ".join(node.attrs[0].name + "+" if node.op.name == "finished" else node.op.name for node in nodes)


W, B = data(8, 8, seed=1), data(8, seed=2)


def test_a_graph_prints_as_a_listing():
    fast = sg.compile(lambda x: (F.linear(x, W, B).relu().T[1:] * 2 + 1).sum(0))
    assert str(fast.graph(data(3, 8))).splitlines() == [
        "graph(in0: float32[3, 8])",
        "  v0: float32[3, 8] = linear(in0, const0[8, 8], const1[8])",
        "  v1: float32[7, 3] by [1, 7] = {relu multiply add}(v0[7, 3] by [1, 8] from 1, 2, 1)",
        "  v2: float32[3] = sum(v1, (0,), False)",
        "  return v2",
    ]


def test_constants_fold_and_dead_and_common_code_go():
    def f(x):
        x.sort()
        return x.cumsum(0) @ (W.exp() + sg.arange(8)).T.contiguous() + x.cumsum(0)

    assert ops(f, data(3, 8)) == "cumulative_sum linear+"


def test_views_and_idle_copies_leave_no_node():
    assert ops(lambda x: x.clone().T[1:].unsqueeze(0).mT.contiguous().sum(1).clone(), data(3, 8)) == "sum"


def test_a_chain_is_one_pass_across_views_and_writes():
    def f(x, y):
        z = (x * 2 + y).reshape(4, 2, 3).transpose(0, 1).tanh()
        z += 1
        return z.clamp_(0.5, 1.5).astype(sg.float64)

    assert ops(f, data(4, 6), data(6)) == "fused"


def test_a_value_that_would_be_computed_many_times_is_not_fused():
    assert ops(lambda x, y: x * y.exp(), data(4, 6), data(6)) == "exp multiply"


@pytest.mark.parametrize("rank", [1, 2])
def test_batch_norm_padding_activation_and_residual_join_a_convolution(rank):
    conv, norm = getattr(nn, f"Conv{rank}d")(4, 4, 3), getattr(nn, f"BatchNorm{rank}d")(4).eval()
    norm.load_state_dict({key: x + data(4).abs() if x.ndim else x for key, x in norm.state_dict().items()})
    x = data(*(2, 4, 5, 6)[: 2 + rank])
    assert ops(lambda x: (norm(conv(F.pad(x, (1, 1) * rank))) + x).relu(), x) == "conv+"


def test_an_image_is_laid_out_once_by_whatever_makes_it():
    a, b = nn.Conv2d(8, 4, 1), nn.Conv2d(8, 4, 3, padding=1)
    assert ops(lambda x: a(x * 2) + b(x * 2), data(1, 8, 5, 5)) == "fused conv conv+"


def test_parts_are_made_inside_their_concatenation():
    assert ops(lambda x: sg.concat([x.exp(), x, -x], 1), data(3, 4)) == "blank fused cast fused"


def test_products_of_one_input_are_merged():
    layers = [nn.Linear(8, n) for n in (8, 8, 16)]

    def f(x):
        q, k, v = [layer(x).unflatten(-1, (2, -1)).transpose(1, 2) for layer in layers]
        return F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)

    assert ops(f, data(2, 5, 8)) == "linear attention"


def centered(x):
    return x - x.mean(-1, keepdims=True)


@pytest.mark.parametrize(
    ("expected", "function"),
    [
        ("layer_norm", lambda x: centered(x) / ((centered(x) ** 2).mean(-1, keepdims=True) + 1e-5).sqrt() * B + B),
        ("layer_norm", lambda x: B * (centered(x) * (x.var(-1, keepdims=True) + 0.1).rsqrt())),
        ("rms_norm", lambda x: B * (x * (1 / (x.square().mean(-1, keepdims=True) + 1e-6).sqrt()))),
        ("gelu", lambda x: x * (sg.erf(x / math.sqrt(2)) + 1) * 0.5),
        ("gelu_tanh", lambda x: 0.5 * x * (1 + sg.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))),
        ("linear+", lambda x: (lambda y: 0.5 * y * (1 + sg.erf(y * 0.5**0.5)))(B + x @ W)),
        ("fused", lambda x: x * (sg.erf(x / 1.5) + 1) * 0.5),
        ("multiply mean fused divide", lambda x: x / ((x * x).mean(0, keepdims=True) + 1e-6).sqrt()),
    ],
)
def test_norms_and_gelu_are_recognized_and_near_misses_are_not(expected, function):
    assert ops(function, data(2, 8, 8)) == expected


def guarded(weights):
    return sg.where(weights.isnan(), 0, weights)


@pytest.mark.parametrize(
    "weights",
    [
        lambda q, k, mask: (q @ k.mT / 2).softmax(-1),
        lambda q, k, mask: (q @ k.mT * 0.3 + (1 - mask.float()) * -3.4e38).softmax(3),
        lambda q, k, mask: guarded(((q * 0.6) @ (k.mT * 0.6) + sg.where(mask, 0, -math.inf)).softmax(-1)),
        lambda q, k, mask: (q @ k.mT).masked_fill(~mask, -math.inf).softmax(-1),
        lambda q, k, mask: (q.reshape(6, 5, 4) @ k.reshape(6, 5, 4).mT).softmax(-1).reshape(2, 3, 5, 5),
    ],
)
def test_attention_is_recognized(weights):
    q, k, v = [data(2, 5, 3, 4, seed=seed).transpose(1, 2) for seed in range(3)]
    mask = sg.arange(5) <= sg.asarray([2, 4]).reshape(2, 1, 1, 1)
    found = ops(lambda q, k, v, mask: weights(q, k, mask) @ v, q, k, v, mask)
    assert "attention" in found and "softmax" not in found and "matmul" not in found


def test_the_search_for_masks_is_not_deep():
    def f(q):
        scores = q @ q.mT
        for _ in range(1100):
            scores = scores + q
        return (scores * 1).softmax(-1) @ q

    assert "softmax" in ops(f, sg.zeros(2, 2))


def test_products_that_are_results_do_not_keep_the_others_from_merging():
    weights = [data(4, 4, seed=seed) for seed in range(3)]
    fast = sg.compile(lambda x: (x @ weights[0], (x @ weights[1]).sum() + (x @ weights[2]).max()))
    assert str(fast.graph(data(3, 4))).count("linear") == 2


def test_bf16_rounds_only_the_factors_and_only_on_request():
    x, w = normal(20, 64), normal(48, 64, seed=1)
    weight = tensor(w)
    rounded = [torch.from_numpy(each).bfloat16().double() for each in (x, w)]
    answer = sg.compile(lambda x: F.linear(x, weight).relu(), precision="bf16")(tensor(x))
    check(answer, (rounded[0] @ rounded[1].T).relu().float(), atol=1e-5)
    check(sg.compile(lambda x: F.linear(x, weight).relu())(tensor(x)), np.maximum(x @ w.T, 0), atol=2e-5)


def native_only(backend):
    if backend == "portable":
        pytest.skip("this is the plugin's")


def program(fast):
    ((replay,),) = [variants.replays for variants in fast._variants.values()]
    (executable,) = replay.executables.values()
    return executable.program


@pytest.mark.parametrize("rows", [3001, 4096])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.layer_norm(F.linear(x.reshape(-1, 8), W, B).tanh().reshape(x.shape) + x, (64,)).softmax(-1),
        lambda x: (x * x + 1).sum(-1),
        lambda x: (x * x + 1).mean(),
        lambda x: x / x.abs().max(-1, keepdims=True) + sg.arange(len(x))[:, None],
    ],
)
def test_blocks_of_rows_give_the_same_bits_on_any_threads(backend, function, rows):
    native_only(backend)
    x, answers = sg.asarray(normal(rows, 64), copy=True), []
    for threads in (1, 2, 7):
        with configured(threads=threads):
            fast = sg.compile(function)
            answers.append(fast(x).numpy())
            assert any(stage.blocks for stage in program(fast).stages)
    assert answers[0].tobytes() == answers[1].tobytes() == answers[2].tobytes()
    np.testing.assert_allclose(answers[0], function(x).numpy(), rtol=1e-5, atol=1e-6)


def test_a_replay_is_one_call_into_a_reused_arena(backend, monkeypatch):
    native_only(backend)
    model = nn.Sequential(*[layer for _ in range(6) for layer in (nn.Conv2d(8, 8, 3, padding=1), nn.ReLU())])
    fast, x = sg.compile(model.requires_grad_(False)), data(1, 8, 32, 32)
    fast(x)
    replayed, calls = program(fast), []
    monkeypatch.setattr(replayed, "replay", lambda *args, run=replayed.replay: (calls.append(args), run(*args))[1])
    fast(x), fast(x)
    assert len(calls) == 2 and calls[0][2][0][0] is calls[1][2][0][0]
    assert replayed.arena_bytes < 4 * x.nbytes


def test_a_step_that_needs_its_fall_back_gets_it(backend):
    native_only(backend)
    conv, x = nn.Conv2d(32, 32, 3, padding=1), data(1, 32, 24, 24)
    x[0, 3, 5, 5] = math.inf
    with sg.no_grad():
        check(sg.compile(lambda x: conv(x).relu().sum(1))(x), array(conv(x).relu().sum(1)), rtol=1e-4)


def test_ops_without_steps_run_on_the_host_between_the_others():
    def f(x):
        return sg.linalg.eigvalsh((x @ x.T + 1).astype(sg.complex64)).exp().log() * 2

    assert "eigvalsh" in ops(f, data(3, 4))


def test_tuning_keeps_the_bits_and_remembers_its_winners(backend, tmp_path, monkeypatch):
    native_only(backend)
    monkeypatch.setenv("SINGE_CACHE", str(tmp_path))
    model = nn.Sequential(nn.Conv2d(16, 16, 3), nn.ReLU(), nn.Flatten(2), nn.Linear(324, 200), nn.LayerNorm(200))
    x = data(2, 16, 20, 20)
    with sg.no_grad():
        usual = sg.compile(model)(x)
        assert not list(tmp_path.rglob("*.json"))
        assert sg.compile(model, tune=0.2)(x).tolist() == usual.tolist()
        winners = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.json")}
        assert winners and sg.compile(model, tune=0)(x).tolist() == usual.tolist()
        assert winners == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.json")}
        for path in winners:
            path.write_text("{")
        check(sg.compile(model, tune=0.2, tune_rounding=True, check=True)(x), array(usual), atol=1e-4)


@pytest.mark.parametrize("second_scale", [0.5, 0.25])
def test_integer_products_of_one_input_are_merged(second_scale):
    weights = [(data(8, n, seed=n) * 30).astype(sg.int8) for n in (3, 5)]
    scales, zeros = [data(3).abs(), sg.asarray(0.1)], [sg.asarray(2, dtype=sg.int8), weights[1][0]]
    own = {scale: sg.asarray(scale) for scale in (0.5, second_scale)}

    def products(codes):
        first, second = [
            sg.quantization.integer_matmul(codes, w, None, zero, scales=(own[scale], columns))
            for w, zero, scale, columns in zip(weights, zeros, (0.5, second_scale), scales, strict=True)
        ]
        return first @ second.mT.sum(0, keepdims=True)[:, :3].mT

    assert ops(products, (data(4, 8) * 30).astype(sg.int8)).count("integer_matmul") == len(own)


def test_a_mask_of_zeros_is_dropped():
    def attend(x, mask):
        return sg.compile(lambda x: F.scaled_dot_product_attention(x, x, x, mask)).graph(x).nodes[-1].inputs

    assert [len(attend(data(2, 3, 4), mask)) for mask in (sg.zeros(3, 3), sg.zeros(3, 3, dtype=sg.bool))] == [3, 4]
