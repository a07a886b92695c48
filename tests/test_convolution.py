"""Convolution, transposed and deformable, and patches."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

import singe as sg
from singe.nn import functional as F
from singe.nn.functional import windows
from tests.images import agree, batches, doubles, is_channels_last, layouts, per_axis, same_as_pytorch
from tests.oracles import check, normal, tensor

pytestmark = [pytest.mark.usefixtures("backend"), pytest.mark.filterwarnings("ignore:Using padding='same'")]
TF = torch.nn.functional


@st.composite
def geometries(draw, rank):
    """A spatial size, a kernel that fits it, and the options that they fit under."""
    most = 3 if rank < 3 else 2
    kernel, stride, dilation = (draw(per_axis(rank, 1, most)) for _ in range(3))
    padding, spare = draw(per_axis(rank, 0, most - 1)), draw(per_axis(rank, 0, most))
    size = np.maximum((np.array(kernel) - 1) * dilation + 1 - 2 * np.array(padding), 1) + spare
    return tuple(size.tolist()), kernel, {"stride": stride, "padding": padding, "dilation": dilation}


@pytest.mark.parametrize("rank", [1, 2, 3])
@given(data=st.data(), batch=batches, channels=per_axis(3, 1, 3), biased=st.booleans(), layout=layouts)
def test_conv(rank, data, batch, channels, biased, layout):
    size, kernel, options = data.draw(geometries(rank))
    groups, inner, outer = channels
    arrays = [doubles(*batch, groups * inner, *size), doubles(groups * outer, inner, *kernel), doubles(groups * outer)]
    same_as_pytorch(f"conv{rank}d", arrays[: 2 + biased], layout, groups=groups, **options)


@pytest.mark.parametrize("rank", [1, 2, 3])
@given(data=st.data(), batch=batches, channels=per_axis(3, 1, 2), biased=st.booleans(), layout=layouts)
def test_conv_transpose(rank, data, batch, channels, biased, layout):
    _, kernel, options = data.draw(geometries(rank))
    size, (groups, inner, outer) = data.draw(per_axis(rank, 1, 5 - rank)), channels
    stride, padding, dilation = map(np.array, options.values())
    extra = [data.draw(st.integers(0, most - 1)) for most in np.maximum(stride, dilation).tolist()]
    assume(min((np.array(size) - 1) * stride + (np.array(kernel) - 1) * dilation + extra - 2 * padding) >= 0)
    arrays = [doubles(*batch, groups * inner, *size), doubles(groups * inner, outer, *kernel), doubles(groups * outer)]
    options.update(groups=groups, output_padding=extra)
    same_as_pytorch(f"conv_transpose{rank}d", arrays[: 2 + biased], layout, **options)


@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize(("kernel", "dilation"), [((3, 3), 1), ((2, 4), 1), ((2, 3), (3, 2))])
def test_named_padding(padding, kernel, dilation):
    same_as_pytorch("conv2d", [doubles(2, 2, 5, 6), doubles(3, 2, *kernel)], padding=padding, dilation=dilation)


@pytest.mark.parametrize("budget", [1, 100, 700])
def test_blocks_of_any_size_give_the_same_result(budget, monkeypatch):
    monkeypatch.setattr(windows, "BLOCK_ELEMENTS", budget)
    arrays = [doubles(3, 4, 4, 5), doubles(6, 2, 3, 2), doubles(6)]
    same_as_pytorch("conv2d", arrays, order=1, groups=2, padding=1, stride=(2, 1))
    same_as_pytorch("max_pool2d", arrays[:1], kernel_size=3, stride=1)
    arrays = [arrays[0], doubles(3, 12, 2, 4), *arrays[1:], doubles(3, 6, 2, 4)]
    y = F.deform_conv2d(*map(tensor, arrays[:4]), mask=tensor(arrays[4]))
    check(y, deformable_by_loops(*arrays, (1, 1), (0, 0), (1, 1)), atol=1e-12)


def test_patches_are_never_all_in_memory(monkeypatch):
    monkeypatch.setattr(windows, "BLOCK_ELEMENTS", 2048)
    x, weight = sg.ones(1, 1, 2000, dtype=sg.float64), sg.ones(1, 1, 200, dtype=sg.float64)
    F.conv1d(x[..., :300], weight)  # loads the modules
    tracemalloc.start()
    y = F.conv1d(x, weight)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    check(y, np.full((1, 1, 1801), 200.0))
    assert peak < 1801 * 200 * 8 / 4


@pytest.mark.parametrize(("channels", "filters", "kernel"), [(3, 17, 3), (16, 33, 1), (19, 70, 3)])
def test_float32_at_sizes_with_vector_tails(channels, filters, kernel):
    arrays = normal(2, channels, 7, 6), normal(filters, channels, kernel, kernel), normal(filters)
    y = F.conv2d(*map(tensor, arrays), padding=1)
    check(y, TF.conv2d(*[torch.tensor(a).double() for a in arrays], padding=1), atol=1e-4, dtype="float32")
    assert is_channels_last(y)


@pytest.mark.parametrize("dtype", [sg.float16, sg.bfloat16, sg.float32, sg.float64, sg.int32, sg.complex64])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_groups_keep_their_channels_apart(rank, dtype):
    x = sg.asarray([1, 10], dtype=dtype).reshape((1, 2) + (1,) * rank).expand((1, 2) + (2,) * rank)
    y = getattr(F, f"conv{rank}d")(x, sg.ones((32, 1) + (3,) * rank, dtype=dtype), padding=1, groups=2)
    assert y.dtype is dtype
    assert y.reshape(2, -1).tolist() == [[value * 2**rank] * (16 * 2**rank) for value in (1, 10)]


@pytest.mark.parametrize("dtype", [sg.float16, sg.float32, sg.int64])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_transposed_with_stride_and_dilation(rank, dtype):
    x, weight = (sg.asarray(row, dtype=dtype).reshape((1,) * (rank + 1) + (2,)) for row in ([1, 2], [1, 10]))
    y = getattr(F, f"conv_transpose{rank}d")(x, weight, stride=2, dilation=3)
    assert (y.dtype, y.flatten().tolist()) == (dtype, [1, 0, 2, 10, 0, 20])


@pytest.mark.parametrize("dtype", [sg.float16, sg.bfloat16])
def test_half_floats_accumulate_in_float32(dtype):
    ones = sg.ones(1, 1, 2560, dtype=dtype)
    assert F.conv1d(ones, ones).item() == 2560
    assert F.conv_transpose1d(ones[..., :320], ones[..., :320])[0, 0, 319].item() == 320


def test_an_empty_batch():
    x, weight = sg.zeros(0, 2, 4, 4).requires_grad_(), sg.ones(3, 2, 3, 3).requires_grad_()
    y = F.conv2d(x, weight)
    y.sum().backward()
    assert (y.shape, x.grad.shape) == ((0, 3, 2, 2), x.shape)
    check(weight.grad, np.zeros((3, 2, 3, 3), "float32"))
    assert F.deform_conv2d(x, sg.zeros(0, 18, 2, 2), weight).shape == y.shape
    assert F.conv_transpose2d(y, weight).shape == F.fold(F.unfold(x, 2), 4, 2).shape == x.shape


@given(geometry=geometries(2), batch=batches, layout=layouts)
def test_unfold_and_fold(geometry, batch, layout):
    size, kernel, options = geometry
    x = doubles(*batch, 2, *size)
    same_as_pytorch("unfold", [x], layout, kernel_size=kernel, **options)
    columns = doubles(*TF.unfold(torch.tensor(x), kernel, **options).shape)
    same_as_pytorch("fold", [columns], layout, output_size=size, kernel_size=kernel, **options)


@given(batch=st.sampled_from([(), (2,), (2, 1)]), factor=st.integers(1, 3), layout=layouts)
def test_pixel_shuffles(batch, factor, layout):
    same_as_pytorch("pixel_shuffle", [doubles(*batch, 2 * factor**2, 2, 3)], layout, upscale_factor=factor)
    same_as_pytorch("pixel_unshuffle", [doubles(*batch, 2, 2 * factor, 3 * factor)], layout, downscale_factor=factor)


@pytest.mark.parametrize("name", ["unfold", "pixel_shuffle", "pixel_unshuffle", "max_pool2d", "avg_pool2d"])
def test_a_size_of_one_still_copies(name):
    x = sg.ones(1, 1, 2, 2)
    getattr(F, name)(x, 1).zero_()
    assert x.sum().item() == 4


def deformable_by_loops(x, offset, weight, bias, mask, stride, padding, dilation):
    """The definition, tap by tap, on NumPy arrays or on PyTorch tensors."""
    (batch, channels, height, width), (filters, inner, rows, columns) = x.shape, weight.shape
    library = torch if isinstance(x, torch.Tensor) else np
    shares = mask.shape[1] // (rows * columns)
    pixels = []
    for n, i, j in np.ndindex(batch, *offset.shape[2:]):
        taps = []
        for share, row, column in np.ndindex(shares, rows, columns):
            tap = (share * rows + row) * columns + column
            image = x[n].reshape(shares, -1, height, width)[share]
            v = i * stride[0] - padding[0] + row * dilation[0] + offset[n, 2 * tap, i, j]
            u = j * stride[1] - padding[1] + column * dilation[1] + offset[n, 2 * tap + 1, i, j]
            value, top, left = image[:, 0, 0] * 0, math.floor(v.item()), math.floor(u.item())
            for a, b in itertools.product((top, top + 1), (left, left + 1)):
                if 0 <= a < height and 0 <= b < width:
                    value = value + image[:, a, b] * (1 - abs(v - a)) * (1 - abs(u - b))
            taps.append(value * mask[n, tap, i, j])
        patch = library.stack(taps).reshape(shares, rows * columns, -1).swapaxes(1, 2)
        groups = channels // inner
        products = weight.reshape(groups, filters // groups, -1) * patch.reshape(groups, 1, -1)
        pixels.append(products.sum(-1).reshape(-1) + bias)
    return library.moveaxis(library.stack(pixels).reshape(batch, *offset.shape[2:], filters), -1, 1)


@given(geometry=geometries(2), counts=per_axis(3, 1, 2), layout=layouts)
def test_deformable(geometry, counts, layout):
    (size, kernel, options), (batch, groups, shares) = geometry, counts
    x, weight = doubles(batch, 4, *size), doubles(2, 4 // groups, *kernel)
    taps, places = (
        shares * math.prod(kernel),
        TF.conv2d(*map(torch.tensor, (x, weight)), groups=groups, **options).shape[2:],
    )
    arrays = [x, 2 * doubles(batch, 2 * taps, *places), weight, doubles(2), doubles(batch, taps, *places)]
    y = F.deform_conv2d(*[tensor(a) for a in arrays[:4]], mask=tensor(arrays[4]), **options)
    check(y, deformable_by_loops(*arrays, **options), atol=1e-12)
    if batch * taps * math.prod(places) <= 12:
        agree(
            lambda *xs: F.deform_conv2d(*xs[:4], mask=xs[4], **options),
            lambda *xs: deformable_by_loops(*xs, **options),
            arrays,
            layout,
        )


def test_deformable_without_offsets_is_convolution():
    agree(
        lambda x, weight: F.deform_conv2d(x, sg.zeros(2, 24, 3, 5), weight, stride=(2, 1), padding=1),
        lambda x, weight: TF.conv2d(x, weight, stride=(2, 1), padding=1, groups=2),
        [doubles(2, 4, 5, 4), doubles(6, 2, 3, 2)],
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, w: F.conv2d(x, w, stride=0), "conv2d: stride must be at least 1, not 0"),
        (lambda x, w: F.conv2d(x, w, dilation=(1, 0)), "dilation must be at least 1"),
        (lambda x, w: F.conv2d(x, w, padding=-1), "padding must be at least 0"),
        (lambda x, w: F.conv2d(x, w, stride=(1, 1, 1)), "one integer or 2"),
        (lambda x, w: F.conv2d(x, w, padding="full"), "padding must be one of"),
        (lambda x, w: F.conv2d(x, w, padding="same", stride=2), "needs a stride of 1"),
        (lambda x, w: F.conv2d(x, w[..., :0]), r"kernel size \(3, 0\)"),
        (lambda x, w: F.conv2d(x, w, dilation=3), r"spans \(7, 7\) exceeds the padded spatial size \(5, 5\)"),
        (lambda x, w: F.conv2d(x, w, groups=0), "into 0 groups"),
        (lambda x, w: F.conv2d(x, w, groups=2), "takes 8 channels"),
        (lambda x, w: F.conv2d(x, w[0]), "weight must have 4 axes"),
        (lambda x, w: F.conv2d(x, w, sg.ones(1)), "does not fit 4 output channels"),
        (lambda x, w: F.conv1d(x, w), "conv1d: expected 3 axes"),
        (lambda x, w: F.conv_transpose2d(x, w, stride=0), "stride must be at least 1"),
        (lambda x, w: F.conv_transpose2d(x, w, output_padding=1), "output_padding"),
        (lambda x, w: F.conv_transpose2d(x, w, padding=4), "would give the spatial size"),
        (lambda x, w: F.conv_transpose2d(x, w[:2]), "takes 2 channels"),
        (lambda x, w: F.conv_transpose2d(x, w, sg.ones(1)), "bias of shape"),
        (lambda x, w: F.deform_conv2d(x, sg.zeros(1, 17, 3, 3), w), "a multiple of 18"),
        (lambda x, w: F.deform_conv2d(x, sg.zeros(1, 18, 3, 4), w), "offsets must have shape"),
        (lambda x, w: F.deform_conv2d(x, sg.zeros(1, 54, 3, 3), w), "among 3 groups"),
        (lambda x, w: F.deform_conv2d(x, sg.zeros(1, 18, 3, 3), w, mask=x), "a mask of shape"),
        (lambda x, w: F.unfold(x, 0), "unfold: kernel_size must be at least 1"),
        (lambda x, w: F.fold(x[0], 4, 2), "whole kernels"),
        (lambda x, w: F.fold(x[0], 4, 1), "5 columns"),
        (lambda x, w: F.pixel_shuffle(x, 3), "not a multiple of 3 squared"),
        (lambda x, w: F.pixel_unshuffle(x, 2), "multiples of 2"),
        (lambda x, w: F.pixel_shuffle(x, 0), "at least 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(sg.ones(1, 4, 5, 5), sg.ones(4, 4, 3, 3))


def test_bad_types():
    x = sg.ones(1, 1, 3)
    with pytest.raises(TypeError, match="stride must be an integer"):
        F.conv1d(x, x, stride=1.0)
    with pytest.raises(TypeError, match="conv1d: bool"):
        F.conv1d(x > 0, x > 0)
    with pytest.raises(TypeError, match="expected a tensor"):
        F.conv1d(x, [[[1.0]]])
