"""Max, average and adaptive pooling."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import singe as sg
from singe.nn import functional as F
from tests.images import batches, doubles, is_channels_last, laid_out, layouts, per_axis, same_as_pytorch
from tests.oracles import check, tensor

pytestmark = pytest.mark.usefixtures("backend")
every_rank = pytest.mark.parametrize("rank", [1, 2, 3])
TF = torch.nn.functional


@st.composite
def poolings(draw, rank, dilated):
    kernel, stride = draw(per_axis(rank, 1, 5 - rank)), draw(st.none() | per_axis(rank, 1, 3))
    dilation = draw(per_axis(rank, 1, 2 if dilated else 1))
    options = {"kernel_size": kernel, "stride": stride or kernel, "ceil_mode": draw(st.booleans())}
    options["padding"] = tuple(draw(st.integers(0, size // 2)) for size in kernel)
    size = (np.array(kernel) - 1) * dilation + 1 + draw(per_axis(rank, 0, 6 - rank))
    return size.tolist(), {**options, "dilation": dilation} if dilated else options


def check_maxima(name, values, layout, **options):
    x, values = laid_out(values, layout)
    expected = getattr(TF, name)(torch.tensor(values), return_indices=True, **options)
    for actual, wanted in zip(getattr(F, name)(x, return_indices=True, **options), expected, strict=True):
        check(actual, wanted)


@every_rank
@given(data=st.data(), batch=batches, layout=layouts)
def test_max_pool(rank, data, batch, layout):
    size, options = data.draw(poolings(rank, dilated=True))
    x = doubles(*batch, 2, *size).round()  # with many ties
    same_as_pytorch(f"max_pool{rank}d", [x], layout, **options)
    check_maxima(f"max_pool{rank}d", np.where(x < 0, -math.inf, x), layout, **options)


@every_rank
@given(data=st.data(), batch=batches, layout=layouts, padded=st.booleans(), divisor=st.sampled_from([None, None, 5]))
def test_avg_pool(rank, data, batch, layout, padded, divisor):
    size, options = data.draw(poolings(rank, dilated=False))
    if rank > 1:
        options["divisor_override"] = divisor
    same_as_pytorch(f"avg_pool{rank}d", [doubles(*batch, 2, *size)], layout, count_include_pad=padded, **options)


@every_rank
@given(data=st.data(), batch=batches, layout=layouts)
def test_adaptive_pools(rank, data, batch, layout):
    size, wanted = (data.draw(per_axis(rank, 1, 13 // rank)) for _ in range(2))
    x = doubles(*batch, 2, *size)
    same_as_pytorch(f"adaptive_avg_pool{rank}d", [x], layout, output_size=wanted)
    same_as_pytorch(f"adaptive_max_pool{rank}d", [x.round()], layout, output_size=wanted)
    check_maxima(f"adaptive_max_pool{rank}d", x.round(), layout, output_size=wanted)


@pytest.mark.parametrize("name", ["adaptive_avg_pool2d", "adaptive_max_pool2d"])
@pytest.mark.parametrize("size", [1, 3, (None, 2), (4, None)])
def test_adaptive_sizes(name, size):
    same_as_pytorch(name, [doubles(2, 3, 6, 9)], output_size=size)


def test_the_stride_defaults_to_the_kernel():
    same_as_pytorch("max_pool2d", [doubles(1, 2, 7, 7)], kernel_size=(2, 3))
    same_as_pytorch("avg_pool2d", [doubles(1, 2, 7, 7)], kernel_size=3, stride=[])


def test_ceil_mode_admits_a_kernel_larger_than_the_input():
    for name in ("max_pool1d", "avg_pool1d"):
        same_as_pytorch(name, [doubles(1, 2, 2)], kernel_size=3, stride=2, ceil_mode=True)


@every_rank
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_known_averages(rank, dtype):
    ones = (1,) * (rank - 1)
    x = tensor(np.arange(1, 6, dtype=dtype).reshape(1, 1, *ones, 5))
    y = getattr(F, f"avg_pool{rank}d")(x[..., :4], (*ones, 3), 2, (0,) * (rank - 1) + (1,), ceil_mode=True)
    check(y.flatten(), np.array([1, 3, 2], dtype))
    check(getattr(F, f"adaptive_avg_pool{rank}d")(x, (*ones, 3)).flatten(), np.array([1.5, 3, 4.5], dtype))


def test_half_float_sums_do_not_overflow():
    x = sg.full((1, 1, 5, 5), 60000.0, dtype=sg.float16)
    for y in (F.avg_pool2d(x, 5), F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool2d(x, 2)):
        assert set(y.flatten().tolist()) == {60000}


def test_an_infinity_stays_in_its_own_bins():
    x = np.array([[1, math.inf, 3, 4, 5, 6, math.inf]])
    check(F.adaptive_avg_pool1d(tensor(x), 4), TF.adaptive_avg_pool1d(torch.tensor(x), 4))


@pytest.mark.parametrize("channels", [1, 19])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nan_wins_and_takes_the_gradient(dtype, channels):
    x = tensor(np.tile(np.array([1, math.nan, 3, 2, math.nan, 9], dtype), (1, channels, 1))).requires_grad_()
    y, indices = F.max_pool1d(x, 2, return_indices=True)
    y.sum().backward()
    check(y.detach(), np.tile(np.array([math.nan, 3, math.nan], dtype), (1, channels, 1)))
    assert indices.tolist() == [[[1, 2, 4]] * channels]
    assert x.grad.tolist() == [[[0, 1, 1, 0, 1, 0]] * channels]


def test_padding_never_takes_the_gradient():
    x = sg.full((1, 1, 2), -math.inf).requires_grad_()
    F.max_pool1d(x, 2, padding=1).sum().backward()
    assert x.grad.tolist() == [[[1, 1]]]
    x = sg.ones(1, 1, 1).requires_grad_()
    y = F.max_pool1d(x, 2, padding=1, dilation=2)  # the window straddles the only element
    y.sum().backward()
    assert (y.item(), x.grad.item()) == (-math.inf, 0)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64"])
def test_integers(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    y, indices = F.max_pool1d(tensor(np.array([[low, high - 1, high, low]], dtype)), 2, padding=1, return_indices=True)
    check(y, np.array([[low, high, low]], dtype))
    assert indices.tolist() == [[0, 2, 3]]
    check(F.avg_pool1d(tensor(np.array([[126, 127]], dtype)), 2), np.array([[126.5]], "float32"))


@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d", "adaptive_max_pool2d", "adaptive_avg_pool2d"])
def test_layouts_and_empty_batches(name):
    assert is_channels_last(getattr(F, name)(sg.ones(2, 3, 4, 4), 2))
    x = sg.ones(0, 3, 5, 5).requires_grad_()
    y = getattr(F, name)(x, 2)
    y.sum().backward()
    assert (y.shape, x.grad.shape) == ((0, 3, 2, 2), x.shape)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: F.max_pool2d(x, 0), "max_pool2d: kernel_size must be at least 1, not 0"),
        (lambda x: F.max_pool2d(x, 2, 0), "stride must be at least 1"),
        (lambda x: F.max_pool2d(x, 2, dilation=0), "dilation must be at least 1"),
        (lambda x: F.max_pool2d(x, 2, padding=2), "more than half"),
        (lambda x: F.max_pool2d(x, 5), "max_pool2d: a kernel that spans"),
        (lambda x: F.max_pool1d(x, 2), "expected 3 axes"),
        (lambda x: F.avg_pool2d(x, 2, (1, 0)), "avg_pool2d: stride must be at least 1"),
        (lambda x: F.avg_pool2d(x, 2, divisor_override=0), "divisor_override cannot be zero"),
        (lambda x: F.avg_pool2d(x[..., :0], 2, padding=1), "avg_pool2d: neither"),
        (lambda x: F.adaptive_avg_pool2d(x, -1), "output_size must be at least 1"),
        (lambda x: F.adaptive_max_pool2d(x, (1, 2, 3)), "one integer or 2"),
        (lambda x: F.adaptive_max_pool2d(x[..., :0], 1), "cannot be zero"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(sg.ones(1, 2, 4, 4))
