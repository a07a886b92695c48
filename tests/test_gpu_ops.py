"""singe's own ops on GPUs: the conformance suite, sizes at which other kernels take over, numbers and training."""

import numpy as np
import pytest
import torch

import singe as sg
from singe import nn
from singe.core.dispatch import OPS, Call, apply_all
from singe.ops import elementwise  # noqa: F401 (its ops)
from singe.ops.fused import FUSED
from singe.testing import assert_close, check_backend, samples

from .gpus import gpu  # noqa: F401
from .oracles import array

# ruff: noqa: F811

rng = np.random.default_rng


def put(values, device):
    return sg.asarray(np.ascontiguousarray(values)).to(device)


def got(x):
    return array(x.to("cpu"))


SHARES = 8


def test_a_few_samples_conform(gpu):
    check_backend(gpu, samples(dtypes=gpu.runtime.dtypes, per_case=1, large=False)[::7])


@pytest.mark.slow
@pytest.mark.parametrize("share", range(SHARES))
def test_a_sample_of_every_case_conforms(gpu, share):
    check_backend(gpu, samples(dtypes=gpu.runtime.dtypes, per_case=1, large=False, seed=1)[share::SHARES])


@pytest.fixture
def crowded(gpu, monkeypatch):
    """A device that few threads occupy, so that small tensors take the kernels of large ones."""
    monkeypatch.setattr(gpu.backend().target, "threads", 512)
    return gpu


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_maps_in_vectors_and_tiles(crowded, dtype):
    a, b = [rng(seed).normal(0, 50, (3, 70, 131)).astype(dtype) for seed in (0, 1)]
    x, y, turned = put(a, crowded), put(b, crowded), put(b.swapaxes(1, 2), crowded).mT
    np.testing.assert_array_equal(got(x * y), a * b)
    np.testing.assert_array_equal(got(x[..., 1:] - y[0, :, :1]), a[..., 1:] - b[0, :, :1])
    np.testing.assert_array_equal(got(x < turned), a < b)
    np.testing.assert_array_equal(got(turned.contiguous()), b)
    x[..., :-2] += 3
    a[..., :-2] += 3
    np.testing.assert_array_equal(got(x), a)


SQUARED_GAP = (OPS["subtract"], (), (0, 1), sg.float32), (OPS["multiply"], (), (2, 2), sg.float32)


def test_a_fused_group_has_composites_and_several_results(gpu):
    a, b = rng(0).normal(size=(5, 3, 20)).astype("float32"), rng(1).normal(size=(3, 1)).astype("float32")
    nn.functional.silu(sg.ones(1))  # loads the op
    steps = (*SQUARED_GAP, (OPS["silu"], (), (2,), sg.float32), (OPS["cast"], (sg.float16, None), (4,), sg.float16))
    gap, activated = apply_all(FUSED, (put(a, gpu).permute(2, 1, 0), put(b, gpu)), ((steps, (3, 5)),))
    np.testing.assert_array_equal(got(gap), (a.T - b) ** 2)
    np.testing.assert_allclose(got(activated), torch.nn.functional.silu(torch.tensor(a.T - b)), rtol=5e-4)


@pytest.mark.parametrize(("name", "axes"), [("sum", (0, 2)), ("max", (2,))])
def test_a_fused_group_is_reduced_in_the_same_pass(gpu, name, axes):
    from singe_native.gpu.ops.reductions import reduced

    a, b = rng(0).normal(size=(40, 3, 300)).astype("float32"), rng(1).normal(size=(3, 1)).astype("float32")
    expected = getattr(np, name)((a - b).astype("float64") ** 2, axes)
    inputs, out = (put(a, gpu), put(b, gpu)), sg.empty(expected.shape, device=gpu)
    terms = Call(FUSED, tuple(x.layout for x in inputs), ((SQUARED_GAP, (3,)),), (out.layout,))
    reduced(gpu.backend().target, terms, name, axes)(inputs, (out,))
    np.testing.assert_allclose(got(out), expected, rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["exp", "log", "sqrt", "sin", "cos", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh"],
)
def test_complex_functions_at_their_edges(gpu, name):
    sizes = [0.0, 1e-10, 0.5, 1.0, 3.0, 89.0, 1e18, np.inf]
    parts = [*sizes, *[-size for size in sizes], np.nan]
    z = sg.asarray([complex(a, b) for a in parts for b in parts])
    with sg.configure(native=False):
        expected = got(getattr(sg, name)(z))
    found = got(getattr(sg, name)(z.to(gpu)))
    for ours, theirs in ((found.real, expected.real), (found.imag, expected.imag)):
        is_unsigned = np.isnan(array(z)) & np.isinf(theirs)  # C leaves open a sign that would come from a NaN
        np.testing.assert_allclose(*[np.where(is_unsigned, abs(x), x) for x in (ours, theirs)], rtol=2e-5, atol=1e-30)


@pytest.mark.parametrize(("count", "axis"), [(3, 0), (3, 2), (20, 1)])
def test_joining_few_pieces_and_many(gpu, count, axis):
    pieces = np.split(rng(0).normal(size=(21, 21, 21)).astype("float32"), [0, *range(2, count)], axis)
    np.testing.assert_array_equal(got(sg.concat([put(x, gpu) for x in pieces], axis)), np.concatenate(pieces, axis))


@pytest.mark.parametrize(("shape", "axis"), [((300_001,), 0), ((3, 40_000), 1), ((9000, 3), 0), ((700, 45), 0)])
def test_long_lines(gpu, shape, axis):
    a = rng(0).uniform(0, 1, shape).astype("float32")
    whole, x = (a * 1000).astype("int32"), put(a, gpu)
    np.testing.assert_allclose(got(x.sum(axis)), a.sum(axis, "float64"), rtol=4e-7)
    np.testing.assert_allclose(got(x.mean(axis)), a.mean(axis, "float64"), rtol=4e-7)
    np.testing.assert_allclose(got(x.cumsum(axis)), a.cumsum(axis, "float64"), rtol=1e-6)
    np.testing.assert_array_equal(got(put(whole, gpu).argmax(axis)), whole.argmax(axis))


def test_pairs_of_complex_numbers_are_not_taken_for_vectors(gpu):
    assert put(np.complex64([1 + 2j, 3 - 1j]), gpu).prod().item() == 5 + 5j


def test_narrow_elements_are_reduced_in_vectors(gpu):
    a = rng(0).integers(-99, 99, (3, 5, 24_000)).astype("int16")
    np.testing.assert_array_equal(got(put(a, gpu).sum((0, 2))), a.sum((0, 2)))
    np.testing.assert_array_equal(got(put(a, gpu)[..., 3:803].argmin(2)), a[..., 3:803].argmin(2))


@pytest.mark.parametrize(("dtype", "name"), [("int16", "sum"), ("float32", "max"), ("float32", "mean")])
def test_neighbouring_columns_are_reduced_in_vectors(crowded, dtype, name):
    a = rng(0).integers(-99, 99, (2, 700, 24)).astype(dtype)
    np.testing.assert_allclose(got(getattr(put(a, crowded), name)(1)), getattr(a, name)(1), rtol=1e-6)


ROWS = [("bfloat16", (9, 77), 1)]
RARE_ROWS = [("float32", (3, 50_003), 1), ("float16", (2, 300, 35), 1), ("float32", (1500, 33), 0)]


@pytest.mark.parametrize(
    ("dtype", "shape", "axis"), ROWS + [pytest.param(*x, marks=pytest.mark.slow) for x in RARE_ROWS]
)
def test_rows_that_are_unaligned_long_or_interleaved(gpu, dtype, shape, axis):
    def results(library, x, weight, labels):
        F, x = library.nn.functional, x.requires_grad_()
        ys = [F.softmax(x, axis), F.layer_norm(x, shape[-1:], weight, weight), F.cross_entropy(x, labels)]
        return [y.detach() for y in ys] + [library.autograd.grad((y * x.detach()).sum(), [x])[0] for y in ys]

    torch.manual_seed(0)
    x, weight = [torch.randn(each).to(getattr(torch, dtype)) for each in (shape, shape[-1])]
    labels = torch.randint(shape[1], shape[:1] + shape[2:])
    ours = [put(each.float().numpy(), gpu).astype(getattr(sg, dtype)) for each in (x, weight)]
    found = results(sg, *ours, put(labels.numpy(), gpu))
    for y, expected in zip(found, results(torch, x.double(), weight.double(), labels)):
        error = max(2e-6, 2 * torch.finfo(x.dtype).eps) * expected.abs().max().item()
        np.testing.assert_allclose(got(y.float()), expected, atol=error)


UNARY = ["exp", "log", "sin", "tan", "asin", "sinh", "tanh", "asinh", "atanh", "erf", "erfc", "rsqrt", "sigmoid"]
BINARY = ["atan2", "hypot", "pow"]


def floats_of_every_size():
    """Finite pairs, of which the later ones are subnormal or nearly so. Some have few bits, and so make ties."""
    bits = rng(0).integers(0, 0x7F800000, (2, 60_000), "int32")
    bits[:, ::3] &= -(2**21)
    bits[0, 20_000:] >>= rng(1).integers(3, 30, 40_000, "int32")
    bits[1, 40_000:] >>= rng(2).integers(3, 30, 20_000, "int32")
    return bits.view("float32") * rng(3).choice(np.float32([-1, 1]), bits.shape)


@pytest.mark.parametrize("name", ["add", "multiply", "divide", "remainder", "sqrt", "floor", "less", "equal", "sign"])
def test_arithmetic_is_exact_even_on_subnormal_numbers(gpu, name):
    a, b = floats_of_every_size()
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(*(a, b)[: getattr(np, name).nin])
    found = getattr(sg, name)(*(put(a, gpu), put(b, gpu))[: getattr(np, name).nin])
    np.testing.assert_array_equal(got(found), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", UNARY + BINARY)
def test_functions_keep_subnormal_numbers(gpu, name):
    a, b = [x[-3000:] for x in floats_of_every_size()]
    a[:200] = np.linspace(-104, 10.2, 200)
    operands = (a, b)[: 1 + (name in BINARY)]
    expected = getattr(torch, name)(*[torch.tensor(x).double() for x in operands]).float()
    np.testing.assert_allclose(got(getattr(sg, name)(*[put(x, gpu) for x in operands])), expected, 5e-7, 6e-45)


def test_bools_are_assigned_and_not_merged(gpu):
    x = sg.zeros(3, dtype=sg.bool, device=gpu)
    x[put([0, 0, 2], gpu)] = put([False, True, True], gpu)
    assert x.tolist() == [True, False, True]


@pytest.mark.parametrize("count", [3, 2500, 9001])
def test_sorting_merges_runs_stably(gpu, count):
    a = rng(0).integers(-50, 50, (2, 9001)).astype("float32")
    a[0, ::700] = np.nan
    order = np.argsort(a, kind="stable")
    np.testing.assert_array_equal(got(put(a, gpu).topk(count, largest=False)[1]), order[:, :count])


RARE_KEYS = [
    pytest.param(dtype, marks=pytest.mark.slow) for dtype in ("bfloat16", "float16", "int16", "uint8", "uint32")
]


@pytest.mark.parametrize("dtype", ["float32", *RARE_KEYS])
@pytest.mark.parametrize(("count", "largest"), [(20_001, False), (5000, True), (300, True)])
def test_long_lines_are_sorted_by_digits_or_from_their_best_groups(crowded, dtype, count, largest):
    a = rng(0).normal(0, 3000, (2, 20_001)).astype("float32")
    a[0, ::700], a[1, ::3], a[1, 1::3] = np.nan, 0.0, -0.0
    x = put(a, crowded).astype(getattr(sg, dtype))
    order = torch.tensor(got(x.cpu().double())).argsort(descending=largest, stable=True)
    np.testing.assert_array_equal(got(x.topk(count, largest=largest)[1]), order[:, :count])


def test_values_that_meet_give_the_same_sum_each_time(gpu):
    index, values = np.minimum(rng(0).geometric(0.3, 5000), 9), rng(1).normal(size=(5000, 3)).astype("float32")
    expected = np.zeros((10, 3))
    np.add.at(expected, index, values)
    start, arguments = sg.zeros(10, 3, device=gpu), (0, put(index, gpu), put(values, gpu))
    first, second = got(start.index_add(*arguments)), got(start.index_add(*arguments))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, expected, atol=1e-4)
    last = [np.flatnonzero(index == place)[-1] for place in range(1, 10)]
    np.testing.assert_array_equal(got(start.index_copy(*arguments))[1:], values[last])


def test_a_bad_index_is_named_and_touches_nothing(gpu):
    whole = sg.zeros(12, device=gpu)
    with pytest.raises(IndexError, match=f"index {2**40} is out of range for axis 0 of size 4"):
        whole[4:8][put([2**40], gpu)].tolist()
    whole[4:8].index_copy_(0, put([1, 4], gpu), sg.ones(2, device=gpu))
    with pytest.raises(IndexError, match="index_copy_: index 4 is out of range"):
        gpu.synchronize()
    whole[4:8].view(2, 2).scatter_add_(1, put([[1], [-1]], gpu), 1.0)
    with pytest.raises(IndexError, match="scatter_add_: index -1 is out of range for axis 1 of size 2"):
        whole.tolist()
    assert whole.tolist() == [0] * 12
    assert whole[4:8].view(2, 2).scatter_add_(1, put([[1], [0]], gpu), 1.0).tolist() == [[0, 1], [1, 0]]


def test_numbers_cost_no_transfer_and_no_compile(gpu, monkeypatch):
    x, weight = sg.ones(3, device=gpu), nn.Parameter(sg.ones(3, device=gpu))
    optimizer = sg.optim.Adam([weight], lr=0.1)

    def work(number):
        weight.grad = x * number
        optimizer.step()
        return (x.long() + int(number) * 2**33), x.half() - number, sg.rand(2, device=gpu)

    work(1.0)
    for name in ("write", "load"):
        monkeypatch.setattr(gpu.runtime, name, None)
    whole, half, _ = work(-7.25)
    assert whole.tolist() == [1 - 7 * 2**33] * 3
    assert half.tolist() == [8.25] * 3


def test_a_number_moved_to_the_device_is_the_users_to_change(gpu):
    x = sg.asarray(2.0).to(gpu)
    x += 1
    assert (x * x).item() == 9


def test_a_list_goes_to_the_device_of_its_partner(gpu):
    def results(x, row=(2.0, 2.0, 0.5)):
        mask = [True, False, True]
        ys = [x + row, row - x, x < row, x.clone().mul_(row), x.add(row, alpha=2), x.clip(row), x.lerp(0, row)]
        ys += [sg.isin(x, row), sg.isin(row, x), sg.searchsorted(x, row), sg.diff(x, append=row), sg.where(mask, x, 0)]
        return [y.tolist() for y in [*ys, x.masked_fill(x > 1, row)]]

    x = sg.asarray([1.0, 2.0, 3.0])
    assert results(x.to(gpu)) == results(x)


def test_mixing_devices_names_both(gpu):
    with pytest.raises(ValueError, match=f"{gpu} and cpu"):
        sg.ones(2, device=gpu) + sg.ones(2)


WEIGHTS = [[0.0, 1.0, 3.0, 0.0, 2.0]] * 6
ON_ANY_DEVICE = {
    "arange": lambda device: sg.arange(0.1, 3, 0.7, device=device),
    "linspace": lambda device: sg.linspace(-1, 1e3, 7, device=device),
    "quantile": lambda device: sg.quantile(sg.arange(9, device=device), [0.3, 0.5]),
    "isclose": lambda device: sg.isclose(sg.arange(3, device=device), 1),
    "narrowed": lambda device: sg.ones(2, dtype=sg.float64).to(device, sg.float32),
    "rand": lambda device: sg.rand(7, device=device),
    "randn": lambda device: sg.randn(7, device=device),
    "randint": lambda device: sg.randint(-5, 2**40, (7,), device=device),
    "randperm": lambda device: sg.randperm(20, device=device),
    "with replacement": lambda device: sg.multinomial(sg.asarray(WEIGHTS, device=device), 9, True),
    "without replacement": lambda device: sg.multinomial(sg.asarray(WEIGHTS, device=device), 3),
    "trunc_normal_": lambda device: nn.init.trunc_normal_(sg.empty(7, device=device)),
    "sparse_": lambda device: nn.init.sparse_(sg.empty(4, 3, device=device), 0.5),
}


@pytest.mark.parametrize("name", ON_ANY_DEVICE)
def test_creation_and_draws_are_those_of_the_cpu(gpu, name):
    results = []
    for device in (gpu, "cpu"):
        sg.manual_seed(3)
        results.append(ON_ANY_DEVICE[name](device))
    assert results[0].device is gpu
    assert_close(results[0].to("cpu"), results[1])


def test_a_model_trains_as_on_the_cpu(gpu):
    def trained(device):
        sg.manual_seed(0)
        layers = nn.Embedding(11, 8), nn.LayerNorm(8), nn.GELU(), nn.Dropout(0.2), nn.Linear(8, 3)
        model, tokens = nn.Sequential(*layers).to(device), sg.randint(11, (16,)).to(device)
        optimizer = sg.optim.AdamW(model.parameters(), lr=0.05)
        for _ in range(3):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(tokens), tokens % 3).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
        return [parameter.detach().to("cpu") for parameter in model.parameters()]

    assert_close(trained(gpu), trained("cpu"), rtol=1e-4, atol=1e-5)
