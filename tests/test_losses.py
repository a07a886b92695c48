"""Losses against PyTorch."""

import inspect
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as T

import singe as sg
from singe.nn import functional as F
from tests.images import agree, doubles, layouts
from tests.oracles import array, check, tensor

pytestmark = pytest.mark.usefixtures("backend")

reductions = st.sampled_from(["none", "mean", "sum"])


def compare(name, arrays, *constants, layout="dense", order=1, before=lambda x: x, **options):
    """`arrays` are differentiated, and arrays among the other arguments are not."""

    def calling(module, convert):
        def ported(value):
            return convert(value) if isinstance(value, np.ndarray) else value

        keywords = {key: ported(value) for key, value in options.items()}
        return lambda x, *xs: getattr(module, name)(before(x), *xs, *map(ported, constants), **keywords)

    agree(calling(F, tensor), calling(T, torch.tensor), arrays, layout, order, tolerance=1e-9)


def chances(*shape, seed=0):
    return 1 / (1 + np.exp(-doubles(*shape, seed=seed)))


X, Y, Z, P, Q = *[doubles(4, 3, seed=seed) for seed in range(3)], chances(4, 3, seed=3), chances(4, 3, seed=4)
SIGNS = np.sign(Z)
CASES = [
    ("mse_loss", [X, Y], [], {}),
    ("mse_loss", [X, Y], [], {"weight": P}),
    ("l1_loss", [X, Y], [], {}),
    ("huber_loss", [X, Y], [], {"delta": 0.7}),
    ("huber_loss", [X, Y], [], {"weight": P}),
    ("smooth_l1_loss", [X, Y], [], {"beta": 0.7}),
    ("smooth_l1_loss", [X, Y], [], {"beta": 0}),
    ("binary_cross_entropy", [P, Q], [], {"weight": P[0]}),
    ("binary_cross_entropy_with_logits", [X * 5, Q], [], {"weight": P, "pos_weight": Q[0] * 3}),
    ("binary_cross_entropy_with_logits", [X * 900], [Q.round()], {}),
    ("kl_div", [X, Q], [], {}),
    ("kl_div", [X], [Q.round()], {}),
    ("kl_div", [X, Y], [], {"log_target": True}),
    ("poisson_nll_loss", [X], [(Q * 5).round()], {"full": True}),
    ("poisson_nll_loss", [P, Q], [], {"log_input": False}),
    ("soft_margin_loss", [X], [SIGNS], {}),
    ("hinge_embedding_loss", [X], [SIGNS], {"margin": 0.5}),
    ("margin_ranking_loss", [X, Y], [SIGNS], {"margin": 0.5}),
    ("cosine_embedding_loss", [X, Y], [np.array([1, -1, -1, 1])], {"margin": -0.2}),
    ("cosine_embedding_loss", [X[0], Y[0]], [np.array(1)], {}),
    ("triplet_margin_loss", [X, Y, Z], [], {}),
    ("triplet_margin_loss", [X, Y, Z], [], {"swap": True, "p": 3, "margin": 0.5}),
    ("cross_entropy", [X, Q], [], {"weight": P[0], "label_smoothing": 0.2}),
    ("cross_entropy", [doubles(2, 3, 2), chances(2, 3, 2)], [], {}),
    ("cross_entropy", [X[0], Q[0]], [], {}),
    ("cross_entropy", [X[0]], [np.array(2)], {}),
    ("nll_loss", [X[0]], [np.array(2)], {"weight": P[0]}),
]
every_loss = pytest.mark.parametrize(("name", "arrays", "constants", "options"), CASES, ids=[case[0] for case in CASES])


@every_loss
@pytest.mark.filterwarnings("ignore:reduction")
def test_values_and_gradients(name, arrays, constants, options):
    for reduction, layout in (("none", "transposed"), ("mean", "flipped"), ("sum", "strided")):
        compare(name, arrays, *constants, layout=layout, order=2, reduction=reduction, **options)


@every_loss
def test_half_floats_are_rounded_once(name, arrays, constants, options):
    def result(dtype):
        def ported(value):
            floating = isinstance(value, np.ndarray) and value.dtype.kind == "f"
            return tensor(value.astype("float16").astype(dtype)) if floating else value

        arguments = [ported(x) if x.dtype.kind == "f" else tensor(x) for x in arrays + constants]
        return getattr(F, name)(*arguments, **{key: ported(value) for key, value in options.items()})

    check(result("float16"), array(result("float64")), rtol=1e-3, dtype="float16")


@pytest.mark.filterwarnings("ignore:size_average")
@pytest.mark.parametrize("options", [{"reduce": False}, {"size_average": False}, {"size_average": True}])
def test_the_old_switches(options):
    compare("mse_loss", [X, Y], reduction="none", **options)


def test_kl_div_by_sample_and_of_impossible_outcomes():
    compare("kl_div", [X, Q], reduction="batchmean")
    assert F.kl_div(sg.asarray([-math.inf, 0.0]), sg.asarray([0.0, 1.0])).item() == 0


def test_binary_cross_entropy_of_certainties():
    compare("binary_cross_entropy", [np.array([0.0, 0, 1, 1])], np.array([0.0, 1, 0, 1]), order=0, reduction="none")
    x = sg.asarray([0.0, 0.0, 1.0, 1.0]).requires_grad_()
    F.binary_cross_entropy(x, sg.asarray([0.0, 1.0, 0.0, 1.0]), reduction="sum").backward()
    assert x.grad.tolist() == pytest.approx([0, -1e12, 1e12, 0])


@given(
    st.sampled_from([("nll_loss", None), ("cross_entropy", 0.0), ("cross_entropy", 0.0), ("cross_entropy", 0.3)]),
    st.sampled_from([(), (2,), (2, 2)]),
    st.sampled_from([-100, 1]),
    st.booleans(),
    reductions,
    layouts,
)
def test_labels(case, extents, ignore_index, weighted, reduction, layout):
    labels = np.random.default_rng(0).integers(0, 3, (4, *extents))
    labels[0], labels[1] = ignore_index, 2
    options = {"weight": P[0] if weighted else None, "ignore_index": ignore_index, "reduction": reduction}
    options |= {} if case[1] is None else {"label_smoothing": case[1]}
    compare(case[0], [doubles(4, 3, *extents) * 3], labels, layout=layout, order=2, **options)


@pytest.mark.parametrize("classes", [1, 10, 37])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_cross_entropy_of_large_logits(classes, dtype):
    values, labels = (doubles(5, classes) * 200).astype(dtype), np.arange(5) % classes
    x, twin = tensor(values).requires_grad_(), torch.tensor(values).double().requires_grad_()
    loss, expected = F.cross_entropy(x, tensor(labels.astype("uint8"))), T.cross_entropy(twin, torch.tensor(labels))
    loss.backward()
    expected.backward()
    check(loss, expected, dtype=dtype)
    check(x.grad, twin.grad, atol=1e-6, dtype=dtype)


@pytest.mark.parametrize("options", [{}, {"weight": sg.ones(2)}])
def test_ignored_samples_count_for_nothing(options):
    x = sg.asarray([[-math.inf, 0.0], [0.0, 0.0]]).requires_grad_()
    assert F.cross_entropy(x, sg.asarray([-100, 1]), **options).item() == pytest.approx(math.log(2))
    loss = F.cross_entropy(x, sg.asarray([-100, -100]), **options)
    loss.backward()
    assert math.isnan(loss.item())
    assert x.grad.tolist() == [[0, 0], [0, 0]]
    assert math.isnan(F.cross_entropy(x[:0], sg.zeros(0).long(), **options).item())
    assert F.cross_entropy(x[:0], sg.zeros(0).long(), reduction="sum", **options).item() == 0


@pytest.mark.parametrize("label", [3, -1, 2**40])
@pytest.mark.parametrize(
    ("name", "options"),
    [("nll_loss", {}), ("cross_entropy", {}), ("cross_entropy", {"weight": sg.ones(3), "label_smoothing": 0.1})],
)
def test_a_label_out_of_range(name, options, label):
    with pytest.raises(IndexError, match=f"{name}: .*{label} is out of range"):
        getattr(F, name)(sg.zeros(2, 3), sg.asarray([0, label]), **options)


@given(st.lists(st.tuples(st.integers(1, 7), st.integers(0, 3)), min_size=1, max_size=3), reductions, st.data())
def test_ctc(lengths, reduction, data):
    blank, padded, layout = data.draw(st.tuples(st.sampled_from([0, 2]), st.booleans(), layouts))
    durations, counts = zip(*lengths, strict=True)
    rows = [data.draw(st.lists(st.sampled_from([1, 2 - blank]), min_size=count, max_size=count)) for count in counts]
    targets = [row + [blank] * (3 - len(row)) for row in rows] if padded else [label for row in rows for label in row]
    sizes = map(np.array, (durations, counts)) if padded else (durations, counts)
    arguments = np.array(targets, dtype="int64"), *sizes, blank, reduction, True
    compare("ctc_loss", [doubles(7, len(rows), 3)], *arguments, layout=layout, before=lambda x: x.log_softmax(2))


def test_ctc_of_one_sample_and_its_exact_derivatives():
    x = doubles(4, 3)
    compare("ctc_loss", [x], np.array([1, 1]), (4,), (2,), 0, "none", before=lambda x: x.log_softmax(1))

    def loss(x):
        return F.ctc_loss(x, sg.asarray([1, 2]), 4, 2)

    step = tensor(doubles(4, 3, seed=1))
    for function in loss, lambda x: (sg.grad(loss)(x) * step).sum():
        difference = (function(tensor(x) + 1e-6 * step) - function(tensor(x) - 1e-6 * step)).item() / 2e-6
        assert (sg.grad(function)(tensor(x)) * step).sum().item() == pytest.approx(difference, rel=1e-6)


def test_ctc_with_impossible_symbols_and_targets():
    x = sg.asarray([[[-math.inf, 0.0]] * 2] * 2).requires_grad_()
    losses = F.ctc_loss(x, sg.asarray([[1, 0], [1, 1]]), [2, 2], [1, 2], reduction="none")
    losses.sum().backward()
    assert losses.tolist() == [0, math.inf]
    assert x.grad.tolist() == [[[0, -1], [0, 0]]] * 2


def test_signatures_are_those_of_pytorch():
    def parameters(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    names = {case[0] for case in CASES} | {
        "ctc_loss",
        "embedding",
        "pad",
        "rrelu",
        "celu",
        "hardtanh",
        "gumbel_softmax",
    }
    for name in names | {name for name in F.__all__ if name.endswith("_norm") or "dropout" in name}:
        assert parameters(getattr(F, name)) == parameters(getattr(T, name)), name


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: F.mse_loss(x, x, reduction="average"), ValueError, "mse_loss: reduction must be one of"),
        (lambda x: F.mse_loss(x[:, :1], x[:, 0]), ValueError, "does not fit a target"),
        (lambda x: F.huber_loss(x, x, delta=0), ValueError, "delta must be positive"),
        (lambda x: F.binary_cross_entropy(x * 2, x), ValueError, "input has values outside"),
        (lambda x: F.binary_cross_entropy(x, -x), ValueError, "target has values outside"),
        (lambda x: F.binary_cross_entropy_with_logits(x, x[0]), ValueError, "but the target"),
        (lambda x: F.cross_entropy(x, x[:, 0]), TypeError, "must be integers"),
        (lambda x: F.cross_entropy(x, x[0].long()), ValueError, "needs labels"),
        (lambda x: F.cross_entropy(x, x, label_smoothing=2), ValueError, "label_smoothing"),
        (lambda x: F.nll_loss(x, x[:, 0].long(), x[:, 0]), ValueError, "does not fit the classes"),
        (lambda x: F.ctc_loss(x, sg.asarray([3]), 2, 1), IndexError, "ctc_loss: index 3 is out of range"),
        (lambda x: F.ctc_loss(x, sg.asarray([0]), 2, 1), ValueError, "contain the blank"),
        (lambda x: F.ctc_loss(x, sg.asarray([1]), 3, 1), ValueError, "input_lengths"),
        (lambda x: F.ctc_loss(x, sg.asarray([1]), 2, 2), ValueError, "target_lengths"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call(sg.ones(2, 3))
