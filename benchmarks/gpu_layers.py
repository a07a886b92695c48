"""Layers of networks on an NVIDIA card, beside PyTorch. Both replay CUDA graphs, with tf32 off. See docs/gpu.md.

python -m benchmarks.gpu_layers [word in the names of the cases]
"""

import sys
from functools import partial

import torch

import singe as sg
from singe.nn import functional

ROUNDS, CALLS = 5, 10
SIDES = (sg, functional), (torch, torch.nn.functional)


def linear(rows, depth, columns):
    return lambda _, F, *xs: F.linear(*xs), (rows, depth), (columns, depth), (columns,)


def conv(batch, channels, side, filters, taps, stride=1, groups=1):
    def run(_, F, x, weight):
        return F.conv2d(x.permute(0, 3, 1, 2), weight, None, stride, taps // 2, 1, groups)

    return run, (batch, side, side, channels), (filters, channels // groups, taps, taps)


def attention(shape, causal=False):
    return lambda _, F, *xs: F.scaled_dot_product_attention(*xs, is_causal=causal), shape, shape, shape


def softmax(*shape):
    return lambda _, F, x: F.softmax(x, -1), shape


def layer_norm(rows, length):
    return lambda _, F, x, *affine: F.layer_norm(x, (length,), *affine), (rows, length), (length,), (length,)


# Name: a function of a library, its functional module and the inputs; and the inputs' shapes.
CASES = {
    "copy 8192x8192": (lambda _, F, x: x.clone(), (8192, 8192)),
    "softmax 8192x8192": softmax(8192, 8192),
    "softmax 65536x1024": softmax(65536, 1024),
    "softmax 524288x128": softmax(524288, 128),
    "softmax 2048x32768": softmax(2048, 32768),
    "softmax 22362x3001": softmax(22362, 3001),
    "softmax 1335x50257": softmax(1335, 50257),
    "softmax 523x128256": softmax(523, 128256),
    "layer norm 16384x4096": layer_norm(16384, 4096),
    "layer norm 87381x768": layer_norm(87381, 768),
    "layer norm 16x384": layer_norm(16, 384),
    "matmul 4096": (lambda _, F, a, b: a @ b, (4096, 4096), (4096, 4096)),
    "einsum": (lambda library, F, a, b: library.einsum("bik,bjk->bij", a, b), (64, 512, 256), (64, 512, 256)),
    "linear 1x4096x4096": linear(1, 4096, 4096),
    "linear 16x384x1536": linear(16, 384, 1536),
    "linear 128x1536x384": linear(128, 1536, 384),
    "linear 2048x384x1536": linear(2048, 384, 1536),
    "conv 1x64x56x56 by 3x3": conv(1, 64, 56, 64, 3),
    "conv 1x512x7x7 by 3x3": conv(1, 512, 7, 512, 3),
    "conv 32x128x28x28 by 3x3": conv(32, 128, 28, 128, 3),
    "conv 32x144x56x56 depthwise": conv(32, 144, 56, 144, 3, groups=144),
    "attention 1x12x16x32": attention((1, 12, 16, 32)),
    "attention 1x12x128x32": attention((1, 12, 128, 32)),
    "attention 32x12x64x32": attention((32, 12, 64, 32)),
    "attention 8x12x1024x64 causal": attention((8, 12, 1024, 64), True),
    "rfft 8192x4096": (lambda library, F, x: library.fft.rfft(x), (8192, 4096)),
    "rfft 16777216": (lambda library, F, x: library.fft.rfft(x), (1 << 24,)),
    "rfftn 2048x2048": (lambda library, F, x: library.fft.rfftn(x), (2048, 2048)),
    "rfftn 2048x2048, row-major": (lambda library, F, x: library.fft.rfftn(x).contiguous(), (2048, 2048)),
    "rfftn 64x256x256 by two axes": (lambda library, F, x: library.fft.rfftn(x, None, (1, 2)), (64, 256, 256)),
    "rfftn and irfftn 256x256x256": (lambda library, F, x: library.fft.irfftn(library.fft.rfftn(x)), (256, 256, 256)),
    "fftn and ifftn 2048x2048": (lambda library, F, x: library.fft.ifftn(library.fft.fftn(x)), (2048, 2048)),
}


def repeated(call):
    for _ in range(CALLS):
        call()


def our_microseconds(device, call):
    call(), call()
    replay = device.runtime.record(partial(repeated, call))
    return 1e6 * min(device.runtime.seconds(replay) for _ in range(ROUNDS)) / CALLS


def their_microseconds(call):
    call()
    graph, times = torch.cuda.CUDAGraph(), []
    with torch.cuda.graph(graph):
        repeated(call)
    for _ in range(ROUNDS):
        before, after = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
        before.record(), graph.replay(), after.record(), after.synchronize()
        times.append(before.elapsed_time(after))
    return 1e3 * min(times) / CALLS


def measure(name, dtype):
    function, *shapes = CASES[name]
    theirs = [torch.randn(shape, device="cuda", dtype=getattr(torch, dtype)) for shape in shapes]
    ours = [sg.from_dlpack(x) for x in theirs]
    mine, peer = partial(function, *SIDES[0], *ours), partial(function, *SIDES[1], *theirs)
    expected = peer()
    error = ((torch.from_dlpack(mine()) - expected).abs().max() / expected.abs().max()).item()
    assert error < (0.03 if dtype == "bfloat16" else 1e-4), (name, error)
    return our_microseconds(ours[0].device, mine), their_microseconds(peer)


def main():
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    for name in CASES:
        for dtype in ("float32", "bfloat16")[: 1 if "fft" in name else 2]:
            if all(word in name for word in sys.argv[1:]):
                mine, peer = measure(name, dtype)
                print(f"{name:<32}{dtype:<9}{mine:8.1f} us, PyTorch {peer:8.1f}")


if __name__ == "__main__":
    main()
