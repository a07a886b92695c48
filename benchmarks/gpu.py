"""Models, ops and the kernel language on an NVIDIA card, beside a plain copy, Triton and PyTorch. See docs/gpu.md.

python -m benchmarks.gpu
"""

import math
import os
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
import triton
import triton.language as tl

import singe as sg
from singe.core.dispatch import OPS, apply
from singe.ops.fused import FUSED

from . import gpu_layers, gpu_models

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
import custom_kernel

ROUNDS, LAUNCHES, TURNS = 9, 20, 101
GELU_SIZES = [(64 << 20, "float32"), (50_000_003, "float32"), (64 << 20, "bfloat16")]
SOFTMAX_SHAPES = [(8192, 8192), (65536, 1024), (16384, 3001), (262144, 256), (2048, 32768)]


@triton.jit
def triton_gelu(x, out, size, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + places, places < size).to(tl.float32)
    tl.store(out + places, 0.5 * values * (1 + tl.erf(values * 0.7071067811865476)), places < size)


@triton.jit
def triton_softmax(x, out, length, ROOM: tl.constexpr):
    start, columns = tl.program_id(0) * length, tl.arange(0, ROOM)
    values = tl.load(x + start + columns, columns < length, -float("inf"))
    powers = tl.exp(values - tl.max(values))
    tl.store(out + start + columns, powers / tl.sum(powers), columns < length)


def repeat(call, count=LAUNCHES):
    for _ in range(count):
        call()


def torch_seconds(run):
    before, after = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    before.record()
    run()
    after.record()
    after.synchronize()
    return before.elapsed_time(after) / 1000


def on_device(seconds, call):
    """Microseconds of the device's time for a call, between events around launches that follow each other."""
    seconds(call)
    return 1e6 * statistics.median(seconds(partial(repeat, call)) for _ in range(ROUNDS)) / LAUNCHES


def on_host(wait, call, count=500):
    """Microseconds for a call whose kernel takes next to no time, with the wait for the last one."""
    start = time.perf_counter()
    repeat(call, count)
    wait()
    return 1e6 * (time.perf_counter() - start) / count


def both(shape, dtype="float32"):
    """The same random numbers in each library."""
    x = torch.randn(shape, device="cuda").to(getattr(torch, dtype))
    return x, sg.from_numpy(x.float().cpu().numpy()).to("cuda", getattr(sg, dtype))


def check(ours, *theirs):
    for each in theirs:
        torch.testing.assert_close(torch.from_numpy(ours.float().numpy()).to(each), each)


def first_compiles():
    x = sg.ones(512, 512).to("cuda")
    calls = {"gelu": (x,), "softmax": (x,), "histogram": (x, 0.0, 2.0, 64), "matmul": (x, x, None, 16)}
    for name, arguments in calls.items():
        start = time.perf_counter()
        getattr(custom_kernel, name)(*arguments)
        x.device.synchronize()
        print(f"first call of {name}: {time.perf_counter() - start:.2f} s")


def gelu(size, dtype):
    theirs, ours = both(size, dtype)
    out = torch.empty_like(theirs)
    peer = on_device(torch_seconds, lambda: triton_gelu[(triton.cdiv(size, 1024),)](theirs, out, size, 1024))
    check(custom_kernel.gelu(ours), out, torch.nn.functional.gelu(theirs))
    copy = on_device(torch_seconds, lambda: out.copy_(theirs))
    mine = on_device(ours.device.runtime.seconds, lambda: custom_kernel.gelu(ours))
    print(f"gelu {size} {dtype}: {mine:.0f} us, a copy {copy:.0f} ({copy / mine:.0%}), Triton {peer:.0f}")


def softmax(rows, length):
    theirs, ours = both((rows, length))
    out, room = torch.empty_like(theirs), triton.next_power_of_2(length)
    launch = partial(triton_softmax[(rows,)], theirs, out, length, room)
    choices = [warps for warps in (1, 2, 4, 8, 16, 32) if 4 <= room // (32 * warps) <= 64]
    peer = min(on_device(torch_seconds, partial(launch, num_warps=warps)) for warps in choices)
    check(custom_kernel.softmax(ours), out, theirs.softmax(1))
    eager = on_device(torch_seconds, lambda: theirs.softmax(1))
    mine = on_device(ours.device.runtime.seconds, lambda: custom_kernel.softmax(ours))
    print(f"softmax {rows}x{length}: {mine:.0f} us, Triton at its best {peer:.0f}, PyTorch {eager:.0f}")


def chain(x, y):
    """What `sg.compile` makes of tanh(x * y + x) * y."""
    steps = [("multiply", (0, 1)), ("add", (2, 0)), ("tanh", (3,)), ("multiply", (4, 1))]
    return apply(FUSED, (x, y), ((tuple([(OPS[name], (), operands, x.dtype) for name, operands in steps]), (5,)),))


# A name, a shape, how many times its bytes must move, and the op of `x` and `y`: in both libraries, or in each.
SQUARE = (8192, 8192)
ARRAY_OPS = [
    ("fused chain", SQUARE, 3, chain, lambda x, y: (x * y + x).tanh() * y),
    ("x * 2", SQUARE, 2, lambda x, y: x * 2),
    ("x + row", SQUARE, 2, lambda x, y: x + y[0]),
    ("transposed copy", SQUARE, 2, lambda x, y: x.T.contiguous()),
    ("sum", SQUARE, 1, lambda x, y: x.sum()),
    ("sum of rows", SQUARE, 1, lambda x, y: x.sum(1)),
    ("sum of columns", SQUARE, 1, lambda x, y: x.sum(0)),
    ("sum of short rows", (1 << 18, 256), 1, lambda x, y: x.sum(1)),
    ("sum for each channel", (64, 256, 64, 64), 1, lambda x, y: x.sum((0, 2, 3))),
    ("argmax of rows", SQUARE, 1, lambda x, y: x.argmax(1)),
    ("cumsum of rows", SQUARE, 2, lambda x, y: x.cumsum(1)),
    ("sort", (1 << 24,), 2, lambda x, y: x.argsort(stable=True)),
    ("top 50 of rows", (64, 50_000), 1, lambda x, y: x.topk(50)[0]),
]


def array_ops(dtype):
    whole, other = both(1 << 26, dtype), both(1 << 26, dtype)
    out = torch.empty_like(whole[0])
    per_element = on_device(torch_seconds, lambda: out.copy_(whole[0])) / (2 * out.numel())
    for name, shape, passes, *ops in ARRAY_OPS:
        size = math.prod(shape)
        theirs, ours = [(x[:size].reshape(shape), y[:size].reshape(shape)) for x, y in zip(whole, other)]
        exact = ops[-1](*[x.double() for x in theirs])
        error = torch.from_numpy(ops[0](*ours).double().numpy()).to("cuda") - exact
        scale = (exact if exact.ndim else theirs[0]).double().norm()  # a lone sum may be near zero by chance
        assert error.norm() <= 4 * torch.finfo(out.dtype).eps * scale, name
        mine = on_device(ours[0].device.runtime.seconds, partial(ops[0], *ours))
        peer, floor = on_device(torch_seconds, partial(ops[-1], *theirs)), per_element * passes * size
        print(f"{name}, {dtype}: {mine:.0f} us ({floor / mine:.0%} of a copy's bandwidth), PyTorch {peer:.0f}")


def embeddings():
    (table, our_table), tokens = both((30_522, 768)), torch.randint(30_522, (16_384,), device="cuda")
    our_tokens = sg.from_numpy(tokens.cpu().numpy()).to("cuda")
    for name, op in [
        ("rows of a table", lambda table, tokens: table[tokens]),
        ("index_add of rows", lambda table, tokens: table.index_add(0, tokens, table[: len(tokens)])),
    ]:
        check(op(our_table, our_tokens), op(table, tokens))
        mine = on_device(our_table.device.runtime.seconds, partial(op, our_table, our_tokens))
        print(f"{name}: {mine:.0f} us, PyTorch {on_device(torch_seconds, partial(op, table, tokens)):.0f}")


# Of a library, a 4 x 4 tensor and four indices.
SMALL_OPS = {
    "x + x": lambda _, x, i: x + x,
    "x * 2": lambda _, x, i: x * 2,
    "x * a new number": lambda _, x, i: x * time.perf_counter(),
    "a new number - x": lambda _, x, i: time.perf_counter() - x,
    "i + a new number": lambda _, x, i: i + time.perf_counter_ns(),
    "x > 0": lambda _, x, i: x > 0,
    "x.mul_(1)": lambda _, x, i: x.mul_(1),
    "x.exp()": lambda _, x, i: x.exp(),
    "x.half()": lambda _, x, i: x.half(),
    "x.clamp(0, 1)": lambda _, x, i: x.clamp(0, 1),
    "zeros_like(x)": lambda library, x, i: library.zeros_like(x),
    "x.sum()": lambda _, x, i: x.sum(),
    "x.argmax(1)": lambda _, x, i: x.argmax(1),
    "x.cumsum(1)": lambda _, x, i: x.cumsum(1),
    "x.softmax(1)": lambda _, x, i: x.softmax(1),
    "x @ x": lambda _, x, i: x @ x,
    "x[i]": lambda _, x, i: x[i],
    "concat([x, x])": lambda library, x, i: library.concat([x, x]),
}


def launches():
    theirs, ours = both((4, 4))
    their_out, our_out = theirs.clone(), ours.clone()
    ours_wait, theirs_wait = ours.device.synchronize, torch.cuda.synchronize
    sides = [(library, x, library.arange(4, device="cuda")) for library, x in ((sg, ours), (torch, theirs))]
    pairs = {name: [partial(op, *side) for side in sides] for name, op in SMALL_OPS.items()}
    pairs["a kernel, beside Triton"] = (
        lambda: custom_kernel.gelu(ours, our_out),
        lambda: triton_gelu[(1,)](theirs, their_out, 16, 1024),
    )
    for name, (mine, peer) in pairs.items():
        turns = [
            (on_host(ours_wait, mine), on_host(theirs_wait, peer)) for _ in range(TURNS)
        ]  # the host's speed drifts
        print("launch of {}: {:.1f} us, the peer {:.1f}".format(name, *map(statistics.median, zip(*turns))))


def main():
    gpu_models.main()  # first, while nothing has been compiled
    gpu_layers.main()
    with tempfile.TemporaryDirectory() as os.environ["SINGE_CACHE"]:
        print(
            sg.asarray(0, device="cuda").device.description, "PyTorch", torch.__version__, "Triton", triton.__version__
        )
        first_compiles()
        launches()
        for dtype in ("float32", "bfloat16"):
            array_ops(dtype)
        embeddings()
        for case in GELU_SIZES:
            gelu(*case)
        for shape in SOFTMAX_SHAPES:
            softmax(*shape)


if __name__ == "__main__":
    main()
