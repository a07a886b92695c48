"""What the dialects for GPUs do by themselves: emulated numbers, wide accesses, tensor cores and coarsening."""

import numpy as np
import pytest

import custom_kernel
import singe as sg
from singe import kernel as k
from singe.core.dtypes import HALVES, INTEGERS

from .gpus import compiler, gpu, gpu_named  # noqa: F401 (a fixture)
from .kernel_targets import BINARY_NAMES, UNARY_NAMES

pytest.importorskip("singe_native")
# ruff: noqa: F811

REALS = (sg.bool, *INTEGERS, *HALVES, sg.float32)
OPERATORS = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "floor_divide": lambda a, b: a // b,
    "remainder": lambda a, b: a % b,
    "less": lambda a, b: a < b,
    "less_equal": lambda a, b: a <= b,
    "greater": lambda a, b: a > b,
    "greater_equal": lambda a, b: a >= b,
    "not_equal": lambda a, b: a != b,
    "negative": lambda a: -a,
    "bitwise_left_shift": lambda a, b: a << b,
    "bitwise_right_shift": lambda a, b: a >> b,
    "bitwise_xor": lambda a, b: a ^ b,
    "bitwise_invert": lambda a: ~a,
}
OF_ONE = (*UNARY_NAMES, "normal_cdf", "negative", "bitwise_invert")


@k.plain
def applied(name, a, b):
    return (OPERATORS.get(name) or getattr(k, name))(*([a] if name in OF_ONE else [a, b]))


@sg.kernel(threads=lambda a: a.size, result=lambda a, names: (len(names), a.size))
def each_op(a, b, names, out: k.Output):
    i = k.position()
    for row, name in k.unroll(enumerate(names)):
        out[row, i] = k.cast(applied(name, a[i], b[i]), out.dtype)


def quick_for(dtypes, *chosen):
    return [dtype if dtype in chosen else pytest.param(dtype, marks=pytest.mark.slow) for dtype in dtypes]


def pairs(values, dtype):
    x = sg.asarray(values, dtype=dtype)
    return sg.repeat(x, x.size), sg.tile(x, (x.size,))


def integers_of(dtype):
    info, chance = np.iinfo(dtype.name), np.random.default_rng(0)
    edges = [
        sign * (2**bit + step) for bit in (0, 3, 5, 6, 7, 15, 24, 31, 32, 63) for step in (-1, 0, 1) for sign in (1, -1)
    ]
    drawn = chance.integers(info.min, info.max, 24, dtype.name) >> chance.integers(0, info.bits, 24, dtype.name)
    return sorted({value for value in [*edges, info.max, *drawn.tolist()] if info.min <= value <= info.max})


def floats():
    chance = np.random.default_rng(0)
    edges = [0, 0.5, 1, 2, 2.5, 3, 88.5, 65519, 65520, 3e-8, 6e-5, 2.0**31, 2.0**63, 1e19, 1e30, 1e-30, np.inf, np.nan]
    return [*edges, *[-float(x) for x in edges], *(chance.normal(size=60) * 10 ** chance.uniform(-2, 2, 60)).tolist()]


@pytest.mark.parametrize("dtype", quick_for(INTEGERS, sg.int8, sg.int64), ids=str)
def test_integers_of_every_width_are_exact(gpu, dtype):
    names = (*OPERATORS, "abs", "sign", "maximum", "minimum", "fmod", "pow")
    a, b = pairs(integers_of(dtype), dtype)
    for name, row in zip(names, each_op(a.to(gpu), b.to(gpu), names).cpu()):
        expected = getattr(sg, name)(*([a] if name in OF_ONE else [a, b]))
        np.testing.assert_array_equal(row.numpy(), expected.astype(dtype).numpy(), name)


def reference(name):
    return (lambda x: sg.erfc(x * -(0.5**0.5)) / 2) if name == "normal_cdf" else getattr(sg, name)


def test_float_functions_are_within_four_epsilon(gpu):
    names = tuple(name for name in (*UNARY_NAMES, "normal_cdf", *BINARY_NAMES, *OPERATORS) if "bitwise" not in name)
    a, b = pairs(floats(), sg.float32)
    wrong = {}
    for name, row in zip(names, each_op(a.to(gpu), b.to(gpu), names).numpy()):
        operands = [x if name == "nextafter" else x.double() for x in ([a] if name in OF_ONE else [a, b])]
        expected = reference(name)(*operands).float().numpy()
        floor = {"logaddexp": 2**-23, "normal_cdf": 2e-7}.get(name, 2**-126)  # WebGPU may flush the least numbers
        for at in np.flatnonzero(~np.isclose(row, expected, 4 * 2**-23, floor, equal_nan=True))[:1].tolist():
            wrong[name] = f"of {a[at].item()}, {b[at].item()} is {row[at]}, not {expected[at]}"
    assert not wrong, str(wrong)


@sg.kernel
def casts(x, out: k.Output):
    for each in k.unroll(out):
        each[k.position()] = k.cast(x[k.position()], each.dtype)


@pytest.mark.parametrize("dtype", quick_for(REALS, sg.int8, sg.uint64, sg.float16, sg.float32), ids=str)
def test_every_cast_gives_the_bits_of_the_cpu(gpu, dtype):
    x = sg.asarray(integers_of(dtype), dtype=dtype) if dtype in INTEGERS else sg.asarray(floats()).astype(dtype)
    for targets in (REALS[:6], REALS[6:]):
        results = tuple(sg.zeros(x.size, dtype=target, device=gpu) for target in targets)
        casts(x.to(gpu), results)
        assert [repr(y.tolist()) for y in results] == [repr(x.astype(target).tolist()) for target in targets]


@sg.kernel(threads=lambda x, width: x.size // width)
def copy_by(x, width: k.Const, out: k.Output):
    out[k.position() * width] = x.load(k.position() * width, width)


@pytest.mark.parametrize(("dtype", "width"), [(sg.bool, 1), (sg.int8, 19), (sg.bfloat16, 8), (sg.float32, 4)], ids=str)
def test_stores_leave_their_neighbours_alone_at_any_alignment(gpu, dtype, width):
    size = 1001 * width
    x = (sg.arange(size + 3) % 101).astype(dtype)
    for source, target in ((0, 0), (1, 3), (3, 16)):
        whole = sg.ones(size + 20, dtype=dtype, device=gpu)
        copy_by(x.to(gpu)[source : source + size], width, whole[target : target + size])
        assert whole.tolist() == [1] * target + x[source : source + size].tolist() + [1] * (20 - target)


@sg.kernel(threads=lambda x: x.size, result=lambda x: (3, x.dtype))
def gather_statistics(x, out: k.Output):
    value = x[k.position()]
    k.atomic_add(out, 0, value)
    k.atomic_max(out, 1, value)
    k.atomic_min(out, 2, value)


@sg.kernel(threads=lambda x: x.size, result=lambda x: (1, x.dtype))
def total(x, out: k.Output):
    k.atomic_add(out, 0, x[k.position()])


@pytest.mark.parametrize("dtype", [sg.int32, sg.uint32, sg.int64, sg.uint64, sg.float32], ids=str)
def test_atomics_on_every_word(gpu, dtype):
    x = sg.asarray(integers_of(dtype if dtype in INTEGERS else sg.int8) * 20, dtype=dtype)
    expected = [x.sum(dtype=dtype).item(), x.max().item(), x.min().item()]
    assert gather_statistics(x.to(gpu)).tolist() == expected
    assert total(x.to(gpu)).tolist() == expected[:1]


@sg.kernel(block=64, threads=64, result=lambda x: (3, 64))
def across_the_block(x, out: k.Output):
    i = k.position()
    out[0, i] = k.block_sum(x[i])
    out[1, i] = k.block_min(x[i])
    out[2, i] = k.subgroup_shuffle(x[i], k.lane_id() + k.subgroup_size())


def test_webgpu_needs_none_of_its_optional_features(monkeypatch):
    from singe_native.gpu import GPU, webgpu

    gpu_named("wgpu")
    runtime = webgpu.WebGpuRuntime(features=())
    runtime.name = "plain wgpu"
    device = GPU(runtime)
    monkeypatch.setattr("singe.core.backend.DEVICES", [*sg.core.backend.DEVICES, device])
    values = [(i - 9) * 2**35 for i in range(64)]
    x = sg.asarray(values, device=device)
    assert across_the_block(x).tolist() == [[sum(values)] * 64, [min(values)] * 64, values]
    assert total(x).item() == sum(values)
    with pytest.raises(TypeError, match="only 64-bit atomic operation is atomic_add"):
        gather_statistics(x)


@sg.kernel(
    result=lambda a, b: ((a.shape[0], b.shape[1]), sg.float32),
    grid=lambda out, tile: (out.shape[1] // tile[1], out.shape[0] // tile[0]),
    block=128,
)
def tiled_product(a, b, tile, out: k.Output):
    rows, columns, depth = tile
    top, side = k.block_id(1) * rows, k.block_id(0) * columns
    left, right = k.shared((2, rows, depth), a.dtype), k.shared((2, depth, columns), b.dtype)
    sums = k.accumulator((rows, columns))
    steps = a.shape[1] // depth
    for step in range(steps + 1):
        k.wait_copies()
        if step < steps:
            for i in range(8 * k.thread_id(), rows * depth, 8 * k.block_size()):
                row, column = k.unravel(i, (rows, depth))
                k.copy_async(left, (step % 2, row, column), a, (top + row, step * depth + column), 8)
            for i in range(8 * k.thread_id(), depth * columns, 8 * k.block_size()):
                row, column = k.unravel(i, (depth, columns))
                k.copy_async(right, (step % 2, row, column), b, (step * depth + row, side + column), 8)
        if step > 0:
            k.multiply_tiles(sums, left[1 - step % 2], right[1 - step % 2])
    result = k.shared((rows, columns))
    k.store_tile(result, sums)
    for i in range(k.thread_id(), rows * columns, k.block_size()):
        out[top + i // columns, side + i % columns] = result.flat[i]


@pytest.mark.parametrize("tile", [(32, 32, 32), (16, 8, 16), (48, 24, 16), (8, 8, 8)], ids=str)
@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_tiles_multiply_with_or_without_tensor_cores(gpu, dtype, tile):
    sg.manual_seed(0)
    a, b = sg.randn(2 * tile[0], 96).astype(dtype), sg.randn(96, 2 * tile[1] + 1).astype(dtype)
    ours = tiled_product(a.to(gpu), b.to(gpu)[:, 1:], tile)  # only some rows of the second are aligned
    np.testing.assert_allclose(ours.numpy(), a.double().numpy() @ b.double().numpy()[:, 1:], atol=1e-4)


def test_a_large_launch_is_coarsened_and_still_stops_at_its_end(gpu):
    size = 4 * gpu.runtime.limits.threads + 257
    x, whole = sg.randn(size), sg.zeros(size + 2000, device=gpu)
    custom_kernel.gelu(x.to(gpu), whole[:size])
    sg.testing.assert_close(whole.cpu(), sg.concat([sg.nn.functional.gelu(x), sg.zeros(2000)]))
    with pytest.raises(IndexError, match="index into x"):
        custom_kernel.gelu(whole[1:size], x.to(gpu))


def test_a_grid_may_be_longer_than_an_axis_of_a_dispatch(gpu):
    assert total.using(block=1)(sg.ones(70_001, dtype=sg.int32, device=gpu)).item() == 70_001


RAW = {
    "cuda": "const int i = $block * $block_size + $thread; if (i < $x_size) $out[i] = 2 * $x[$x_size - 1 - i];",
    "wgsl": "let i = $block * $block_size + $thread; if i < $x_size { $out[i] = 2 * $x[$x_size - 1 - i]; }",
}


def test_raw_source_counts_from_a_tensors_first_element(gpu):
    replaced = custom_kernel.gelu.using(source={**RAW, "hip": RAW["cuda"]})
    assert replaced(sg.arange(9, dtype=sg.int32, device=gpu)[5:]).tolist() == [16, 14, 12, 10]


def test_reductions_and_writes_in_place(gpu):
    x = sg.randn(70, 5, 300)
    for function in (lambda x: x.sum(), lambda x: x.sum((0, -1)), lambda x: x.max(0), lambda x: (x[:, ::2] > 0).sum(1)):
        sg.testing.assert_close(function(x.to(gpu)).cpu(), function(x), rtol=1e-5, atol=1e-4)
    there = x.to(gpu)
    there += there.flip(0) * 2
    assert there.tolist() == (x + x.flip(0) * 2).tolist()


def test_positions_may_pass_32_bits():
    gpu = gpu_named("cuda")
    x = sg.ones(2**32 + 5, dtype=sg.uint8, device=gpu)
    x[-2] = 7
    assert (x + x)[-3:].tolist() == [2, 14, 2]


def examples():
    x, halves = sg.ones(64, 64), sg.ones(64, 64, dtype=sg.float16)
    yield from [(custom_kernel.gelu, x), (custom_kernel.softmax, x), (custom_kernel.matmul, x, x)]
    yield from [(custom_kernel.histogram, x, 0.0, 1.0, 8), (tiled_product, halves, halves, (32, 32, 32))]


def the_rest_of_the_language():
    for dtype in (sg.int8, sg.uint64, sg.bfloat16, sg.float64):
        x = sg.ones(64, dtype=dtype)
        names = (*OPERATORS, "pow") if dtype in INTEGERS else (*UNARY_NAMES, *BINARY_NAMES)
        yield from [(each_op, x, x, names), (copy_by, x, 7), (across_the_block, x)]
    yield from [(gather_statistics, sg.ones(64, dtype=dtype)) for dtype in (sg.int32, sg.int64, sg.float32, sg.float64)]


@pytest.mark.parametrize(
    ("target", "architecture", "calls"),
    [
        ("cuda", "sm_90", examples),
        pytest.param("cuda", "sm_90", the_rest_of_the_language, marks=pytest.mark.slow),
        pytest.param("hip", "gfx90a", examples, marks=pytest.mark.runtimes),
        pytest.param("hip", "gfx1100", the_rest_of_the_language, marks=pytest.mark.runtimes),
    ],
)
def test_kernels_compile_with_no_card(target, architecture, calls):
    for kernel, *arguments in calls():
        code = compiler(target, architecture).compile(kernel.source(*arguments, target=target))
        assert code.startswith(b"\x7fELF")
        assert kernel.name.encode() in code


def test_tiles_of_half_floats_reach_the_tensor_cores():
    for dtype, expected in ((sg.bfloat16, True), (sg.float32, False)):
        x = sg.ones(64, 64, dtype=dtype)
        body = tiled_product.source(x, x, (32, 32, 32), target="cuda").split("__global__")[1]
        assert ("add_product<" in body) == ("copy_async<16>" in body) == expected


def test_a_compilers_complaint_is_passed_on():
    with pytest.raises(RuntimeError, match=r"(?s)does not compile:.*nonsense"):
        compiler("cuda", "sm_90").compile("nonsense")
