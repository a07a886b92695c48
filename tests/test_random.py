"""Philox against its published vectors, generators, and each distribution against SciPy."""

import copy
import itertools
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import singe as sg
from singe import random
from singe.core.dispatch import apply_all
from singe.random.bits import PHILOX, draw

from .oracles import array, tensor

pytestmark = pytest.mark.usefixtures("backend")

UNLIKELY = 1e-3  # the streams are seeded, so a test of fit passes or fails for good
FLOATS = [sg.float16, sg.bfloat16, sg.float32, sg.float64]


@pytest.fixture(autouse=True)
def seeded():
    sg.manual_seed(0)


def seeded_with(seed):
    return random.Generator().manual_seed(seed)


def philox(low, high, key):
    inputs = tuple(sg.asarray([n], dtype=sg.uint64) for n in (low, high, key))
    return [word.item() for word in apply_all(PHILOX, inputs, ())]


def assert_frequencies(samples, probabilities):
    probabilities = np.asarray(probabilities, dtype="float64") / np.sum(probabilities)
    counts = np.bincount(np.ravel(samples), minlength=len(probabilities))
    possible = probabilities > 0
    assert not counts[~possible].any()
    assert stats.chisquare(counts[possible], probabilities[possible] * counts.sum()).pvalue > UNLIKELY


@pytest.mark.parametrize(
    ("low", "high", "key", "expected"),
    [  # Random123's kat_vectors
        (0, 0, 0, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        (2**64 - 1, 2**64 - 1, 2**64 - 1, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (0x85A308D3243F6A88, 0x0370734413198A2E, 0x299F31D0A4093822, [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]),
    ],
)
def test_known_answers(low, high, key, expected):
    assert philox(low, high, key) == expected


def test_a_draw_is_consecutive_blocks_at_its_position():
    generator = seeded_with(2**63 + 5)
    for position in range(2):
        expected = [word for block in range(19) for word in philox(block, position, 2**63 + 5)]
        assert draw("test", (3, 25), sg.zeros(1).device, generator).reshape(-1).tolist() == expected[:75]


def test_the_stream_is_that_of_pure_python():
    def sample():
        sg.manual_seed(7)
        exact = [sg.rand(67), sg.rand(5, dtype=sg.float64), sg.randint(-9, 2**40, (33,)), sg.randperm(20)]
        return [x.tolist() for x in exact], array(sg.randn(67))

    exact, rounded = sample()
    with sg.configure(native=False):
        expected = sample()
    assert exact == expected[0]
    np.testing.assert_allclose(rounded, expected[1], atol=2e-6)


def test_state_and_copies_repeat_the_stream():
    generator = seeded_with(-3)
    sg.rand(5, generator=generator)
    twins = [generator.clone_state(), copy.deepcopy(generator), pickle.loads(pickle.dumps(generator))]
    twins.append(random.Generator().set_state(generator.get_state()))
    expected = sg.rand(5, generator=generator).tolist()
    assert [sg.rand(5, generator=twin).tolist() for twin in twins] == [expected] * 4
    assert sg.rand(5, generator=generator).tolist() != expected
    assert generator.initial_seed() == 2**64 - 3
    assert random.get_rng_state().tolist() == [0] * 16


def test_a_reserved_draw_is_the_one_that_was_skipped():
    first, second = sg.randn(7).tolist(), sg.rand(3).tolist()
    later = sg.manual_seed(0).reserve()
    assert sg.rand(3).tolist() == second
    assert sg.randn(7, generator=later).tolist() == first
    with pytest.raises(RuntimeError, match="reserved"):
        sg.rand(1, generator=later)


def test_threads_never_share_a_draw():
    generator = seeded_with(1)
    with ThreadPoolExecutor(4) as pool:
        batches = pool.map(lambda _: [generator.advance(1)[1] for _ in range(5000)], range(4))
        assert sorted(itertools.chain(*batches)) == list(range(20000))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_unseeded_processes_differ_even_after_a_fork():
    script = """
import os, singe as sg
sg.rand(1)
child = os.fork()
os.write(1, b"%d " % sg.randint(2**62, ()).item())
os.wait() if child else os._exit(0)
"""
    printed = b"".join(subprocess.check_output([sys.executable, "-c", script]) for _ in range(2))
    assert len(set(printed.split())) == 4


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_continuous_distributions(dtype):
    unit, spread = array(sg.rand(4001, dtype=dtype)), array(random.uniform(-2, 6, (4001,), dtype=dtype))
    assert 0 <= unit.min() < unit.max() < 1
    assert -2 <= spread.min() < spread.max() < 6
    assert stats.kstest(unit, "uniform").pvalue > UNLIKELY
    assert stats.kstest(spread, stats.uniform(-2, 8).cdf).pvalue > UNLIKELY
    normals = array(random.normal(1, 3, (4001,), dtype=dtype)).astype("float64")
    assert stats.kstest(normals, stats.norm(1, 3).cdf).pvalue > UNLIKELY
    assert stats.pearsonr(normals[:-1:2], normals[1::2]).pvalue > UNLIKELY


def test_complex_normals_have_unit_variance():
    z = array(sg.randn(2000, dtype=sg.complex64))
    assert stats.kstest(np.abs(z) ** 2, "expon").pvalue > UNLIKELY


def test_uniform_stays_below_high_where_rounding_would_reach_it():
    assert set(random.uniform(1, 1 + 2**-23, (100,)).tolist()) == {1}
    assert sg.isfinite(random.uniform(-3e38, 3e38, (100,))).all()


def test_normal_broadcasts_tensors():
    mean, std = np.array([[0.0], [100.0]]), np.array([1.0, 0.0, 2.0])
    x = random.normal(tensor(mean), tensor(std), generator=seeded_with(1))
    noise = array(sg.randn(2, 3, dtype=sg.float64, generator=seeded_with(1)))
    np.testing.assert_allclose(array(x), noise * std + mean)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (3, 5)])
def test_shapes_and_dtypes(shape):
    like = sg.zeros(shape, dtype=sg.float16)
    for x in (sg.rand_like(like), sg.randn_like(like), random.randint_like(like, 4), sg.bernoulli(like)):
        assert (x.shape, x.dtype, x.is_contiguous()) == (shape, sg.float16, True)
    assert sg.randn(shape, requires_grad=True).is_leaf


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [(0, 7, "int64"), (-128, 128, "int8"), (-(2**63), 2**63, "int64"), (0, 2**64, "uint64"), (5, 3 * 2**62, "uint64")],
)
def test_randint_is_the_exact_scaling_of_128_bits(low, high, dtype):
    fractions = [sum(w << 32 * i for i, w in enumerate(philox(block, 0, 0))) for block in range(9)]
    expected = [low + (fraction * (high - low) >> 128) for fraction in fractions]
    assert sg.randint(low, high, (9,), dtype=getattr(sg, dtype)).tolist() == expected


def test_randint_has_no_modulo_bias():
    assert_frequencies([n >> 62 for n in sg.randint(3 * 2**62, (3000,), dtype=sg.uint64).tolist()], [1, 1, 1])
    assert set(sg.randint(-1, 2, (50,), dtype=sg.float32).tolist()) == {-1, 0, 1}


def test_randperm_is_uniform():
    assert sorted(sg.randperm(1000).tolist()) == list(range(1000))
    orders = list(itertools.permutations(range(3)))
    assert_frequencies([orders.index(tuple(sg.randperm(3).tolist())) for _ in range(150)], [1] * 6)


def test_bernoulli():
    flips = array(sg.bernoulli(sg.asarray([0, 0.2, 1]).expand(2000, 3))).astype(int)
    assert (flips[:, 0].max(), flips[:, 2].min()) == (0, 1)
    assert_frequencies(flips[:, 1], [0.8, 0.2])
    assert_frequencies(array(sg.bernoulli(sg.zeros(2000, dtype=sg.int8), 0.7)), [0.3, 0.7])


@pytest.mark.parametrize("weights", [[1, 3], [0, 2, 0, 1, 0], [1, 2, 3, 4, 0, 0, 1, 5], [1e308, 1e308, 0]])
def test_choices_with_replacement(weights):
    rows = np.array([weights, weights[::-1]], dtype="float64")
    logits = sg.log(tensor(rows)) + 1000
    for chosen in (sg.multinomial(tensor(rows), 1000, True), random.categorical(logits=logits, sample_shape=1000).T):
        for samples, row in zip(array(chosen), rows, strict=True):
            assert_frequencies(samples, row / row.max())


def test_choices_without_replacement():
    p = np.array([0.5, 0, 0.3, 0.2])
    pairs = array(sg.multinomial(tensor(p).expand(2000, 4), 2))
    assert_frequencies(pairs @ [4, 1], (np.outer(p / (1 - p), p) * (1 - np.eye(4))).ravel())
    assert sg.multinomial(tensor([1e-300, 0, 1e300]), 2).tolist() == [2, 0]
    assert random.categorical(sg.ones(1)).tolist() == 0


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sg.rand(-1), ValueError, "rand: sizes"),
        (lambda: sg.randn(2, dtype=sg.int32), TypeError, "randn: int32"),
        (lambda: sg.rand(2, generator=3), TypeError, "rand: generator"),
        (lambda: sg.manual_seed(1.5), TypeError, "manual_seed"),
        (lambda: sg.manual_seed(2**64), ValueError, "64 bits"),
        (lambda: random.set_rng_state(sg.zeros(16)), ValueError, "set_state"),
        (lambda: sg.randint(3, 3, (1,)), ValueError, "less than high"),
        (lambda: sg.randint(3, 5), TypeError, "size"),
        (lambda: sg.randint(257, (1,), dtype=sg.uint8), ValueError, "cannot hold"),
        (lambda: sg.randperm(3000, dtype=sg.float16), ValueError, "cannot hold"),
        (lambda: random.uniform(2, 1), ValueError, "in order"),
        (lambda: random.uniform(0, 1e6, dtype=sg.float16), ValueError, "finite"),
        (lambda: random.normal(0, -1), ValueError, "std"),
        (lambda: sg.bernoulli(sg.asarray([float("nan")])), ValueError, "probabilities"),
        (lambda: sg.multinomial(sg.asarray([1.0, -1.0]), 1), ValueError, "negative"),
        (lambda: sg.multinomial(sg.zeros(2), 1), ValueError, "all zeros"),
        (lambda: sg.multinomial(sg.asarray([1.0, 0.0]), 2), ValueError, "fewer than 2"),
        (lambda: random.categorical(), TypeError, "either"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
