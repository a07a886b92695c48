"""The kernels of examples/custom_kernel.py on every target, and as ops like any other."""

import numpy as np
import pytest
import scipy.special
import torch

import singe as sg
from custom_kernel import gelu, histogram, matmul, softmax
from singe import kernel as k

from .conftest import configured
from .kernel_targets import target as target
from .oracles import check, normal, tensor


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def test_gelu_and_softmax_with_their_gradients(target):
    values, weights = normal(3, 21) * 3, normal(3, 21, seed=1)
    for ours, theirs in ((gelu, torch.nn.functional.gelu), (softmax, lambda x: x.softmax(1))):
        x, twin = target.tensor(values).requires_grad_(), torch.tensor(values, requires_grad=True)
        y, expected = ours(x), theirs(twin)
        (y * target.tensor(weights)).sum().backward()
        expected.backward(torch.tensor(weights))
        close(target.array(y), expected.detach())
        close(target.array(x.grad), twin.grad)


def test_histogram(target):
    x = normal(300)
    np.testing.assert_array_equal(target.run(histogram, x, -2.0, 2.0, 8), np.histogram(x, 8, (-2, 2))[0])


def test_matmul(target):
    a, b = normal(9, 11), normal(11, 7)
    close(target.run(matmul, a, b, tile=8), a @ b)


def test_large_launches_give_the_same_bits_on_any_number_of_threads():
    x, w = normal(300, 1001), normal(1001, 50)
    results = []
    for threads in (1, 3):
        with configured(native=True, threads=threads):
            a, b = sg.asarray(x), sg.asarray(w)
            results.append([y.numpy() for y in (softmax(a), histogram(a, -4, 4, 4), matmul(a, b, tile=16))])
    for one, several in zip(*results):
        np.testing.assert_array_equal(one, several)
    close(results[0][0], scipy.special.softmax(x, 1))
    np.testing.assert_array_equal(results[0][1], np.histogram(x, 4, (-4, 4))[0])
    np.testing.assert_allclose(results[0][2], x @ w, atol=1e-3)


@sg.kernel
def accumulate(x, scale, total: k.Output):
    total[k.position()] += scale * x[k.position()]


def test_compile_captures_kernels_and_their_writes(backend):
    total = sg.zeros(6)

    def step(x):
        y = gelu(x * 2) + 1
        accumulate(y, 0.5, total)
        return total * 3

    fast, expected = sg.compile(step), 0
    for seed in range(3):
        x = normal(6, seed=seed)
        expected = expected + 0.5 * (torch.nn.functional.gelu(torch.tensor(x) * 2) + 1)
        check(fast(tensor(x)), expected * 3, atol=1e-5)
    check(total, expected, atol=1e-5)


def test_compile_keeps_gradients_and_dynamic_sizes(backend):
    fast = sg.compile(sg.grad(lambda x: (gelu(x) * x).sum()), dynamic=True)
    for length in (5, 9, 5):
        twin = torch.tensor(normal(length), requires_grad=True)
        (torch.nn.functional.gelu(twin) * twin).sum().backward()
        check(fast(tensor(normal(length))), twin.grad, atol=1e-5)


def test_compile_passes_numbers_on_without_capturing_again(backend):
    total = sg.zeros(3)
    fast = sg.compile(lambda x, scale: accumulate(x, scale, total))
    for scale in (0.5, 2.0, 4.0, 8.0):
        fast(sg.ones(3), scale)
    assert (total.tolist(), fast.captures) == ([14.5] * 3, 1)


def test_compile_runs_an_interpreted_kernel_too():
    slow = gelu.using(interpret=True)
    fast = sg.compile(lambda x: slow(x + 1) * 2)
    for seed in range(3):
        x = normal(4, seed=seed)
        check(fast(tensor(x)), torch.nn.functional.gelu(torch.tensor(x) + 1) * 2, atol=1e-6)


def test_a_compiled_function_raises_its_kernels_faults(backend):
    @sg.kernel
    def picked(picks, out: k.Output):
        out[k.position()] = picks[picks[k.position()]]

    fast = sg.compile(lambda picks: picked(picks + 1) * 2)
    for _ in range(3):
        assert fast(sg.asarray([0, -1])).tolist() == [0, 2]
    with pytest.raises(IndexError, match="into picks"):
        fast(sg.asarray([0, 1]))
