"""Each feature of the kernel language against NumPy or plain Python, on every target."""

import math

import numpy as np
import pytest

import singe as sg
from singe import kernel as k

from .kernel_targets import target as target
from .oracles import normal

equal = np.testing.assert_array_equal


def close(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def collatz(n):
    steps = 0
    while n != 1:
        if steps >= 20:
            return -1
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def skipping(n):
    total = 0
    for j in range(n, 0, -2):
        if j % 3 == 0:
            continue
        if total > 40:
            break
        for _ in range(j % 4):
            total += j
    return total


def fibonacci(n):
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a


def first_factor(n, limit=6):
    for factor in k.unroll(range(2, limit)):
        if n % factor == 0 and not n < factor < 0:
            return factor
    for outer in range(2, 5):
        for inner in range(n):
            if outer * inner == n + 1:
                return 100 * outer + inner
    return 0


def classified(n):
    if n in (1, 5) or n > 30:
        kind = 1
    elif 10 <= n < 20:
        kind = max(n, 15, 12)
    else:
        kind, rest = divmod(n, 4)
        kind -= rest
    twice = lambda value: 2 * value  # noqa: E731
    return twice(kind) + sum([n >> bit & 1 for bit in range(3)]) + any(n == each for each in (2, 3))


def power_by_halves(n, exponent=5):
    return 1 if exponent == 0 else power_by_halves(n * n, exponent // 2) * (n if exponent % 2 else 1)


def test_control_flow_means_what_it_does_in_python(target):
    helpers = (collatz, skipping, fibonacci, first_factor, classified, power_by_halves)

    @sg.kernel(result=lambda x, helpers: (len(helpers), x.size), threads=lambda x: x.size)
    def each(x, helpers, out: k.Output):
        for row, helper in enumerate(helpers):
            out[row, k.position()] = helper(x[k.position()])

    x = np.arange(1, 38, dtype="int32")
    equal(target.run(each, x, helpers), [[helper(int(n)) for n in x] for helper in helpers])


def test_a_variable_takes_the_dtype_of_what_it_meets(target):
    @sg.kernel(result=lambda x: x.shape[:1])
    def row_sums(x, out: k.Output):
        total = 0
        for j in range(len(x[0])):
            total += x[k.position(), j]
        out[k.position()] = total // 2 if x.dtype is sg.uint8 else total

    x = np.arange(60, dtype="uint8").reshape(3, 20) * 4
    equal(target.run(row_sums, x), x.sum(1, dtype="uint8") // 2)
    x = 1 + normal(3, 20, dtype="float64") * 1e-10
    close(target.run(row_sums, x), x.sum(1), 1e-14)


def test_python_floats_are_as_precise_as_the_tensors(target):
    @sg.kernel
    def scaled(x, shift, out: k.Output):
        i = k.position()
        out[i] = (0.1 if x[i] > 0 else 0.3) * x[i] + shift

    x = normal(20, dtype="float64")
    close(target.run(scaled, x, 0.7), np.where(x > 0, 0.1, 0.3) * x + 0.7, 1e-15)


@sg.kernel(threads=lambda out: out.shape[::-1], block=(4, 3, 2))
def strided_sum(a, b, out: k.Output):
    place = k.position(2), k.position(1), k.position(0)
    flat = (place[0] * b.shape[1] + place[1]) * b.shape[2] + place[2]
    out[place] = a[place[0]][place[1], -1] + b.flat[flat]


def test_tensors_are_read_and_written_through_their_strides(target):
    a, b = normal(5, 3, 7), normal(7, seed=1)
    whole = target.zeros((3, 5, 14))
    strided_sum(sg.flip(target.tensor(a).permute(1, 0, 2), 2), target.tensor(b).expand(3, 5, 7), whole[:, :, ::2])
    equal(target.array(whole)[:, :, ::2], a.transpose(1, 0, 2)[:, :, :1] + b)
    assert not target.array(whole)[:, :, 1::2].any()


def test_positions_in_a_grid(target):
    @sg.kernel(grid=(2, 3), block=(16, 2), result=lambda: (3, 2, 2, 16, 4))
    def where_am_i(x, out: k.Output):
        sizes = k.grid_size() * 1000 + k.grid_size(1) * 100 + k.block_size() + k.block_size(2)
        mine = out[k.block_id(1), k.block_id(0), k.thread_id(1), k.thread_id(0)]
        mine[0] = k.vector(k.block_id(), k.thread_id(), k.position(1), sizes)

    y, x, row, column = np.indices((3, 2, 2, 16))
    expected = np.stack([2 * y + x, 16 * row + column, 2 * y + row, 0 * x + 6333], -1)
    equal(target.run(where_am_i, np.zeros(1, "int32")), expected)


@pytest.mark.parametrize("options", [{"index": sg.int64}, {"static": True}], ids=["int64", "static"])
def test_options_keep_the_result(target, options):
    a, b = normal(2, 3, 5), normal(2, 3, 5, seed=1)
    equal(target.run(strided_sum.using(**options), a, b), a[:, :, -1:] + b)


def test_an_unchecked_kernel_may_apply_the_strides_itself(target):
    @sg.kernel(checked=False, result=lambda x: x.shape[:1])
    def diagonal(x, out: k.Output):
        out[k.position()] = x.unstrided[k.position() * sum(x.strides)]

    x = normal(20, 20)
    equal(target.array(diagonal(sg.flip(target.tensor(x), 0))), np.diag(x[::-1]))


def test_any_number_of_tensors_numbers_and_compile_time_values(target):
    @sg.kernel
    def mixed(*terms, weights, finish, shift=0.5, seed: sg.uint32 = 2**32 - 1, low: k.Output, high: k.Output):
        i = k.position()
        values = [weight * x[i] for weight, x in zip(weights, terms)]
        low[i], high[i] = finish(min(values)) + shift, max(values) + (seed + 3)

    a, b, c = normal(3, 21)
    low, high = target.run(mixed, a, b, c, weights=(1, -2.0, 3), finish=lambda x: x * x, shift=4)
    close(low, np.min([a, -2 * b, 3 * c], 0) ** 2 + 4)
    close(high, np.max([a, -2 * b, 3 * c], 0) + 2)


def test_vectors(target):
    @sg.kernel(threads=lambda x: x.shape[0])
    def running(x, out: k.Output):
        total = 0.0
        for j in range(0, x.shape[1], 4):
            four = x.load((k.position(), j), 4)
            total += k.where(four > 0, k.exp(four), -four) * k.vector(1, 2, 3, 4)
            out[k.position(), j] = total + sum(four)

    x = normal(19, 3, 4)
    expected = np.cumsum(np.where(x > 0, np.exp(x), -x) * [1, 2, 3, 4], 1) + x.sum(2, keepdims=True)
    close(target.run(running, x.reshape(19, 12)), expected.reshape(19, 12))


def test_local_arrays_belong_to_each_thread(target):
    @sg.kernel(threads=lambda x: x.shape[0], derive={"width": lambda x: x.shape[1]}, block=24)
    def sort_rows(x, width: k.Const, out: k.Output):
        row = k.local(width, x.dtype)
        for j in range(width):
            value, place = x[k.position(), j], j
            while place > 0 and row[place - 1] > value:
                row[place] = row[place - 1]
                place -= 1
            row[place] = value
        for j in k.unroll(width):
            out[k.position(), j] = row[j]

    x = normal(27, 5)
    equal(target.run(sort_rows, x), np.sort(x))


def test_shared_memory_and_barriers_in_loops_and_branches(target):
    @sg.kernel(block=40)
    def scan(x, rounds, out: k.Output):
        me, sums = k.thread_id(), k.shared(k.block_size(), x.dtype)
        sums[me], span = x[k.position()], 1
        while span < k.block_size():
            k.barrier()
            earlier = sums[me - span] if me >= span else 0
            k.barrier()
            sums[me] += earlier
            span *= 2
        value = sums[me]
        if k.block_id() == 1:
            for _ in range(rounds):
                k.barrier()
                value += sums[k.block_size() - 1 - me]
        out[k.position()] = value

    x = np.arange(80, dtype="int32").reshape(2, 40) % 7
    expected = x.cumsum(1)
    expected[1] += 2 * expected[1, ::-1]
    equal(target.run(scan, x.ravel(), 2), expected.ravel())


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_subgroups_and_blocks_reduce(target, dtype):
    @sg.kernel(block=64, threads=lambda x: x.size, result=lambda x: (9, x.size))
    def reductions(x, out: k.Output):
        value = x[k.position()]
        ours = k.subgroup_sum(value), k.subgroup_max(value), k.subgroup_min(value)
        ours += k.subgroup_shuffle(value, k.lane_id() + 1), k.subgroup_max(value == 3), k.subgroup_size()
        for row, each in enumerate((*ours, k.block_sum(value), k.block_max(value), k.block_min(value))):
            out[row, k.position()] = each

    x = np.round(normal(128) * 9).astype(dtype)
    if dtype == "float32" and target.name != "wgpu":  # WGSL promises nothing of NaN
        x[70] = np.nan
    found = target.run(reductions, x)
    size = int(found[5, 0])
    for rows, groups in ((found[:3], x.reshape(-1, size)), (found[6:], x.reshape(2, 64))):
        equal(rows, [np.repeat(each(groups, 1), groups.shape[1]) for each in (np.sum, np.max, np.min)])
    equal(found[3], np.roll(x.reshape(-1, size), -1, 1).ravel())
    equal(found[4], np.repeat((x.reshape(-1, size) == 3).any(1), size))


@pytest.mark.parametrize("dtype", ["int32", "uint32", "float32"])
def test_atomics(target, dtype):
    @sg.kernel(threads=lambda x: x.size)
    def tally(x, totals: k.Output, olds: k.Output):
        i = k.position()
        olds[0, i], olds[1, i] = k.atomic_add(totals, 0, 1), k.atomic_exchange(totals, 1, x[i])
        k.atomic_max(totals, 2, x[i])
        k.atomic_min(totals, 3, x[i])
        if not x.dtype.is_floating_point:
            k.atomic_and(totals, 4, x[i] | 5)
            k.atomic_or(totals, 5, x[i])
            k.atomic_xor(totals, 6, x[i])
            olds[2, i] = k.atomic_compare_exchange(totals, 7, 20, x[i] + 100)

    x = np.arange(3, 40).astype(dtype)
    totals, olds = target.tensor(np.array([0, 0, 9, 9, 255, 64, 0, 20], dtype)), target.tensor(np.zeros((3, 37), dtype))
    tally(target.tensor(x), totals, olds)
    totals, olds = target.array(totals), target.array(olds)
    equal(totals[[0, 2, 3]], [37, 39, 3])
    equal(np.sort(olds[0]), np.arange(37))
    equal(np.sort([*olds[1], totals[1]]), [0, *x])
    if dtype != "float32":
        equal(totals[4:7], [5, 127, np.bitwise_xor.reduce(x)])
        equal(x[olds[2] == 20] + 100, totals[7:])


@pytest.mark.parametrize("dtype", [sg.float16, sg.float32], ids=str)
def test_tiles_and_asynchronous_copies(target, dtype):
    @sg.kernel(grid=1, block=64, result=lambda a, b: ((a.shape[0], b.shape[1]), sg.float32))
    def product(a, b, out: k.Output):
        left, right, staged = k.shared((16, 16), a.dtype), k.shared((16, 16), a.dtype), k.shared((16, 16))
        row, column, sums = k.thread_id() // 4, k.thread_id() % 4 * 4, k.accumulator((16, 16))
        for first in range(0, a.shape[1], 16):
            k.copy_async(left, (row, column), a, (row, first + column), 4)
            k.copy_async(right, (row, column), b, (first + row, column), 4)
            k.wait_copies()
            k.multiply_tiles(sums, left, right)
        k.store_tile(staged, sums)
        out[row, column] = staged.load((row, column), 4)

    a, b = np.round(normal(16, 32) * 8) / 4, np.round(normal(32, 16, seed=1) * 8) / 4
    equal(target.array(product(target.tensor(a).astype(dtype), target.tensor(b).astype(dtype))), a @ b)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_floats_compute_in_float32(target, dtype):
    import torch

    @sg.kernel
    def thirds(x, once: k.Output, twice: k.Output):
        i = k.position()
        once[i], twice[i] = x[i] / 3 - x[0], k.cast(x[i] / 3, x.dtype) - x[0]

    x = torch.from_numpy(normal(21)).to(getattr(torch, dtype))
    once, twice = thirds(target.tensor(x.float().numpy()).astype(getattr(sg, dtype)))
    equal(target.array(once.astype(sg.float32)), (x.float() / 3 - x[0].float()).to(x.dtype).float())
    equal(target.array(twice.astype(sg.float32)), (x / 3 - x[0]).float())


def test_casts_and_math(target):
    @sg.kernel(result=lambda x: [((4, x.size), sg.int32), ((x.size,), sg.bool)], threads=lambda x: x.size)
    def converted(x, numbers: k.Output, signs: k.Output):
        i = k.position()
        row = int(x[i]), math.floor(x[i]), sg.int8(x[i] * 100), k.bitcast(math.fabs(x[i]), sg.int32)
        for place, each in enumerate(row):
            numbers[place, i] = each
        signs[i] = x[i] < 0

    x = normal(21) * 3
    numbers, signs = target.run(converted, x)
    equal(numbers, [np.trunc(x), np.floor(x), (x * 100).astype("int64").astype("int8"), np.abs(x).view("int32")])
    equal(signs, x < 0)


@sg.kernel(result=lambda picks: picks.shape)
def pick(x, picks, shift, out: k.Output):
    i = k.position()
    if picks[i] == 99:
        raise IndexError("99 is reserved")
    assert picks[i] != 98, "and so is 98"
    out[i + shift] = x[picks[i]]


@pytest.mark.parametrize(
    ("bad", "shift", "error", "message"),
    [
        (5, 0, IndexError, "into x is out of bounds"),
        (-1, 0, IndexError, "into x is out of bounds"),
        (2**32, 0, IndexError, "into x is out of bounds"),
        (0, 1, IndexError, "into out is out of bounds"),
        (0, -1, IndexError, "into out is out of bounds"),
        (99, 0, IndexError, "99 is reserved"),
        (98, 0, AssertionError, "and so is 98"),
    ],
)
def test_faults_are_raised_and_the_next_launch_works(target, bad, shift, error, message):
    x, picks = normal(5), np.arange(32) % 5
    with pytest.raises(error, match=message):
        target.run(pick, x, np.where(np.arange(32) == 18, bad, picks), shift)
    equal(target.run(pick, x, picks, 0), x[picks])


def test_an_access_out_of_bounds_touches_nothing(target):
    whole = target.zeros(64)
    with pytest.raises(IndexError):
        pick(target.tensor(np.ones(5, "float32")), target.tensor(np.zeros(32, "int64")), 3, whole[:32])
        target.array(whole)
    assert not target.array(whole)[32:].any()


def test_empty_tensors(target):
    assert target.run(pick, normal(5), np.zeros(0, "int64"), 0).shape == (0,)
