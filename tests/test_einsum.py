"""einsum, tensordot and vecdot against NumPy, and their gradients against PyTorch."""

import itertools
import math
import string

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import singe as sg
from singe.core import dispatch
from singe.core.cache import CAPACITY
from singe.ops.einsum_order import contraction_order

from .oracles import DTYPES, check, normal, pairs, shapes, tensor

pytestmark = pytest.mark.usefixtures("backend")


def exact(dtype):
    """Elements whose products and sums round nowhere, so that every order gives the same answer."""
    if dtype.startswith("complex"):
        return st.sampled_from([0, 1, -1, 1j, 1 - 1j])
    return None if dtype[0] in "biu" else st.integers(-1, 1)


@st.composite
def problems(draw, dtypes=DTYPES):
    dtype = draw(st.sampled_from(dtypes))
    sizes = {letter: draw(st.sampled_from([2, 3, 2, 3, 1, 0])) for letter in "ijkAB"}
    batch = draw(shapes(max_dims=2, min_side=1, max_side=2))
    terms, operands = [], []
    for _ in range(draw(st.integers(1, 4))):
        letters = draw(st.text("ijkAB", max_size=3))
        own = {letter: draw(st.sampled_from([size, size, size, 1])) for letter, size in sizes.items()}
        shape = [own[letter] for letter in letters]
        if draw(st.booleans()):
            at = draw(st.integers(0, len(letters)))
            letters = letters[:at] + "..." + letters[at:]
            shape[at:at] = [draw(st.sampled_from([n, 1])) for n in batch[draw(st.integers(0, 2)) :]]
        terms.append(letters)
        operands.append(draw(pairs(dtype, tuple(shape), exact(dtype))))
    equation = ", ".join(terms)
    if draw(st.booleans()):
        output = draw(st.permutations([letter for letter in sizes if letter in equation and draw(st.booleans())]))
        output.insert(draw(st.integers(0, len(output))), "...")
        equation += " -> " + "".join(output)
    return equation, *zip(*operands)


@pytest.mark.parametrize("dtypes", [DTYPES, ["float32"], ["int8"], ["bool"]], ids=["any", "float", "int", "bool"])
@given(data=st.data())
def test_einsum_matches_numpy(dtypes, data):
    equation, tensors, arrays = data.draw(problems(dtypes))
    check(sg.einsum(equation, *tensors), np.einsum(equation, *arrays))


@pytest.mark.parametrize(
    ("equation", "dimensions"),
    [
        ("ii", [(3, 3)]),
        ("iji->ji", [(3, 2, 3)]),
        ("iii,ij", [(2, 2, 2), (2, 3)]),
        ("bij,bjk->kbi", [(2, 3, 4), (1, 4, 2)]),
        ("...ij,j...->i...", [(2, 1, 3, 4), (4, 5)]),
        ("i,j,k->kji", [(2,), (3,), (4,)]),
        ("ab,bc,cd,da,", [(2, 3), (3, 4), (4, 5), (5, 2), ()]),
        ("ab,bc,cd,de,ef,fg,gh,hi,bx,by,z->axz", [(2, 2)] * 10 + [(3,)]),
    ],
)
def test_einsum_values_and_gradients_match_pytorch(equation, dimensions):
    arrays = [normal(*shape, dtype="float64", seed=seed) for seed, shape in enumerate(dimensions)]
    ours, theirs = [tensor(x).requires_grad_() for x in arrays], [torch.tensor(x, requires_grad=True) for x in arrays]
    y, expected = sg.einsum(equation, ours), torch.einsum(equation, theirs)
    check(y, expected, atol=1e-12)
    sg.sum(y * y).backward()
    (expected * expected).sum().backward()
    for x, reference in zip(ours, theirs):
        check(x.grad, reference.grad, rtol=1e-11)


def test_einsum_promotes_before_it_sums():
    check(sg.einsum("i,j->", sg.full((3,), 100, dtype=sg.int8), sg.ones(2)), np.float32(600))


def test_half_floats_are_rounded_once():
    large, small = sg.full((4,), 60000.0, dtype=sg.float16), sg.full((1,), 0.125, dtype=sg.float16)
    check(sg.einsum("i,j->", large, small), np.float16(30000))


def test_a_long_chain_makes_no_large_intermediate():
    letters = string.ascii_letters[:41]
    terms = [letters[k : k + 2] for k in np.random.default_rng(0).permutation(40)]
    shear = sg.asarray([[1, 1], [0, 1]])
    assert sg.einsum(",".join(terms) + "->aO", [shear] * 40).tolist() == [[1, 40], [0, 1]]


def cost(order, operands, output, sizes):
    live, total = dict(enumerate(operands)), 0
    for number, (first, second) in enumerate(order, len(operands)):
        touched = live.pop(first) | live.pop(second)
        total += math.prod(size for bit, size in enumerate(sizes) if touched >> bit & 1)
        live[number] = touched & np.bitwise_or.reduce([output, *live.values()])
    assert len(live) == 1
    return total


def all_orders(live, number):
    if len(live) == 1:
        yield []
    for pair in itertools.combinations(live, 2):
        for rest in all_orders([each for each in live if each not in pair] + [number], number + 1):
            yield [pair, *rest]


@given(st.lists(st.integers(0, 63), min_size=2, max_size=5), st.lists(st.integers(2, 9), min_size=6, max_size=6))
def test_few_operands_get_the_cheapest_order(operands, sizes):
    output = sum(1 << bit for bit in range(6) if sum(mask >> bit & 1 for mask in operands) == 1)
    least = min(cost(order, operands, output, sizes) for order in all_orders(range(len(operands)), len(operands)))
    assert cost(contraction_order(operands, output, sizes), operands, output, sizes) == least


def test_the_cache_of_recipes_is_bounded():
    x = sg.zeros(())
    for spaces in range(CAPACITY + 1):
        sg.einsum(" " * spaces, x)
    assert 0 < len(dispatch._plans) <= CAPACITY


@pytest.mark.parametrize(
    ("equation", "dimensions", "cause"),
    [
        ("ij,jk", [(2, 2)], "number of terms is 2, but the number of operands is 1"),
        ("i", [], "number of operands is 0"),
        ("ij->i->j", [(2, 2)], "more than one '->'"),
        ("ij-i", [(2, 2)], "'-' in term 'ij-i' is not a letter"),
        ("i1", [(2, 2)], "'1' in term 'i1' is not a letter"),
        ("i..", [(2, 2)], "not part of an ellipsis"),
        ("...i...", [(2, 2)], "more than one ellipsis"),
        ("i", [(2, 2)], r"names 1 axes, but its operand has shape \(2, 2\)"),
        ("ijk...", [(2, 2)], "names 3 axes"),
        ("ii", [(1, 3)], "'i' repeats over axes of different sizes"),
        ("ij,jk", [(2, 3), (4, 5)], r"'j' has size 3, but size 4 in shape \(4, 5\)"),
        ("...,...", [(2,), (3,)], "has size 2, but size 3"),
        ("ij->k", [(2, 2)], "output index 'k' is in no operand"),
        ("ij->ii", [(2, 2)], "output index 'i' is repeated"),
        ("...i->i", [(2, 2)], "output has no ellipsis"),
    ],
)
def test_a_malformed_equation_is_explained(equation, dimensions, cause):
    with pytest.raises(ValueError, match="einsum: .*" + cause):
        sg.einsum(equation, *map(sg.zeros, dimensions))


def test_einsum_takes_a_string_and_tensors():
    with pytest.raises(TypeError, match="einsum: the equation must be a string"):
        sg.einsum(sg.ones(2), [0])
    with pytest.raises(TypeError, match="einsum: expected a tensor"):
        sg.einsum("i,", sg.ones(2), "2")


@given(st.data(), st.sampled_from(DTYPES), shapes(max_dims=2, max_side=3))
def test_tensordot_matches_numpy(data, dtype, inner):
    outer = shapes(max_dims=2, max_side=3)
    x, a = data.draw(pairs(dtype, data.draw(outer) + inner, exact(dtype)))
    y, b = data.draw(pairs(dtype, inner + data.draw(outer), exact(dtype)))
    check(sg.tensordot(x, y, axes=len(inner)), np.tensordot(a, b, len(inner)))
    axes = list(range(len(inner))), list(range(-len(inner), 0))
    check(sg.tensordot(y, x, axes=axes), np.tensordot(b, a, axes))


@given(st.data(), st.sampled_from(DTYPES), shapes(min_dims=1, max_dims=3))
def test_vecdot_matches_numpy(data, dtype, shape):
    axis = data.draw(st.integers(-len(shape), -1))
    (x, a), (y, b) = (data.draw(pairs(dtype, each, exact(dtype))) for each in (shape, shape[axis:]))
    check(sg.vecdot(x, y, axis=axis), np.vecdot(a, b, axis=axis))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: sg.tensordot(x, x, axes=1), r"tensordot: .* sizes \(3,\) and \(2,\) differ"),
        (lambda x: sg.tensordot(x, x, axes=3), "tensordot: cannot contract 3 axes"),
        (lambda x: sg.tensordot(x, x, axes=([0, 0], [0, 1])), "tensordot: .* same axis twice"),
        (lambda x: sg.tensordot(x, x, axes=[0]), "tensordot: axes must be a count or two lists"),
        (lambda x: sg.vecdot(x, x[:, :1]), "vecdot: .* differ along axis -1"),
        (lambda x: sg.vecdot(x, sg.ones(4, 3)), "vecdot: "),
    ],
)
def test_mismatched_contractions_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(sg.ones(2, 3))
