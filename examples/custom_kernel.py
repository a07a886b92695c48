"""Four kernels in singe's kernel language, each checked against the library's own op.

python examples/custom_kernel.py [--device cpu|cuda|wgpu|hip] [--source c|cuda|hip|wgsl|ir]
"""

import argparse
import math

import singe as sg
from singe import kernel as k
from singe.nn import functional as F


def normal_density(x):
    """A plain function, which is written out wherever a kernel calls it."""
    return k.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)


@sg.kernel
def gelu_backward(grad, x, out: k.Output):
    i = k.position()
    value = x.flat[i]
    out.flat[i] = grad.flat[i] * (k.normal_cdf(value) + value * normal_density(value))


@sg.kernel(gradient=lambda grad, x: gelu_backward(grad, x))
def gelu(x, out: k.Output):
    """By default there is a thread for each element of the result, which is like the first tensor."""
    i = k.position()
    value = x.flat[i]
    out.flat[i] = value * k.normal_cdf(value)


def threads_per_row(x):
    """On a GPU, about 32 elements to a thread. The CPU's default is one vector of threads."""
    return None if x.device == "cpu" else min(32 * k.ceil_div(x.shape[1], 1024), 512) or 32


@sg.kernel(
    grid=lambda x: x.shape[0],
    block=threads_per_row,
    derive={"room": lambda x: 32 * k.ceil_div(x.shape[1], 32)},
    gradient=lambda grad, out: out * (grad - (grad * out).sum(1, keepdims=True)),
)
def softmax(x, out: k.Output, room: k.Const):
    """A block for each row. Each thread keeps its share of the row, which is so read from memory only once."""
    row, length, step = k.block_id(), x.shape[1], k.block_size()
    slots = k.ceil_div(room, step)  # a compile-time number, so that a GPU can unroll the loops and use registers
    mine = k.local(slots, sg.float64 if x.dtype is sg.float64 else sg.float32)
    peak = -math.inf
    for slot in range(slots):
        j = slot * step + k.thread_id()
        mine[slot] = value = x[row, j] if j < length else -math.inf
        peak = max(peak, value)
    peak = k.block_max(peak)
    total = 0.0
    for slot in range(slots):
        mine[slot] = power = k.exp(mine[slot] - peak)
        total += power
    scale = 1 / k.block_sum(total)
    for slot in range(slots):
        j = slot * step + k.thread_id()
        if j < length:
            out[row, j] = mine[slot] * scale


@sg.kernel(grid=lambda x: min(k.ceil_div(x.size, 4096), 1024), result=lambda bins: (bins, sg.int32))
def histogram(x, low, high, bins: k.Const, counts: k.Output):
    """Each block counts in shared memory, so that few additions have to reach the result."""
    ours = k.shared(bins, sg.int32)
    for slot in range(k.thread_id(), bins, k.block_size()):
        ours[slot] = 0
    k.barrier()
    for i in range(k.position(), x.size, k.grid_size() * k.block_size()):
        value = x.flat[i]
        if low <= value <= high:
            k.atomic_add(ours, min(int((value - low) * bins / (high - low)), bins - 1), 1)
    k.barrier()
    for slot in range(k.thread_id(), bins, k.block_size()):
        k.atomic_add(counts, slot, ours[slot])


def product_shape(a, b):
    if a.shape[1] != b.shape[0]:
        raise ValueError(f"matmul: cannot multiply {a.shape} by {b.shape}")
    return a.shape[0], b.shape[1]


@sg.kernel(
    result=product_shape, threads=lambda out: out.shape[::-1], block=lambda tile: (tile, tile), tune={"tile": (16, 8)}
)
def matmul(a, b, out: k.Output, tile: k.Const):
    """A block for each tile of the result. It stages tiles of the factors in shared memory."""
    x, y, column, row = k.thread_id(0), k.thread_id(1), k.position(0), k.position(1)
    (rows, depth), columns = a.shape, b.shape[1]
    left, right = k.shared((tile, tile), a.dtype), k.shared((tile, tile), b.dtype)
    total = 0
    for first in range(0, depth, tile):
        left[y, x] = a[row, first + x] if row < rows and first + x < depth else 0
        right[y, x] = b[first + y, column] if first + y < depth and column < columns else 0
        k.barrier()
        for step in k.unroll(tile):
            total += left[y, step] * right[step, x]
        k.barrier()
    if row < rows and column < columns:
        out[row, column] = total


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--source", metavar="TARGET", help="print the code that GELU becomes, and stop")
    options = parser.parse_args()

    sg.manual_seed(0)
    x, w = sg.randn(24, 40), sg.randn(40, 20)
    if options.source:
        print(gelu.source(x, target=options.source))
        return
    there = x.to_device(options.device)
    inside = x[abs(x) <= 4]
    results = {
        "gelu": (gelu(there), F.gelu(x)),
        "softmax": (softmax(there), sg.softmax(x, 1)),
        "histogram": (histogram(there, -4.0, 4.0, 8), sg.bincount((inside + 4).astype(sg.int64), minlength=8)),
        "matmul": (matmul(there, w.to_device(options.device)), x @ w),
    }
    for name, (ours, expected) in results.items():
        print(f"{name:<10} differs from singe's own by {abs(ours.to_device('cpu') - expected).max().item():.2g}")


if __name__ == "__main__":
    main()
