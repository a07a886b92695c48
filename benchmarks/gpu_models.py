"""Compiled models on an NVIDIA card, beside PyTorch in float32 with tf32 off. See docs/gpu.md.

python -m benchmarks.gpu_models
"""

import os
import statistics
import tempfile
import time
from functools import partial
from unittest import mock

import numpy as np
import torch
import transformers

import singe as sg

from . import architectures, models
from .libraries import PyTorch, Singe

TURNS, CALLS = 15, 20
MINILM_SHAPES = [(1, 16), (1, 128), (32, 64)]
MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}


class OnCard:
    """Mixed into a library, so that the CPU's cases make their tensors and models on the card."""

    def tensor(self, array):
        return super().tensor(array).to("cuda")

    def placed(self, model):
        return model.to("cuda")


class SingeOnCard(OnCard, Singe):
    def wait(self, result):
        result.device.synchronize()


class PyTorchOnCard(OnCard, PyTorch):
    def wait(self, result):
        torch.cuda.synchronize()


def latency(lib, call):
    """Seconds from the call until its result is ready."""
    start = time.perf_counter()
    lib.wait(call())
    return time.perf_counter() - start


def compare(title, contenders):
    """Each is a name, a library and a call, and singe is the first. They take turns, since the host's speed drifts."""
    for _ in range(4):  # torch.compile records its graph on the third call
        ours, *others = [np.array(call().detach().cpu().tolist()) for _, _, call in contenders]
        for theirs in others:
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3 * abs(theirs).max())
    turns = [[[latency(lib, call) for _ in range(CALLS)] for _, lib, call in contenders] for _ in range(TURNS)]
    mine, *peers = [1e6 * statistics.median(np.ravel(times)) for times in zip(*turns)]
    beside = [f"{name} {time:.0f} ({time / mine:.2f}x)" for (name, _, _), time in zip(contenders[1:], peers)]
    print(f"{title}: {mine:.0f} us, {', '.join(beside)}")


def minilm_pair(ours, theirs):
    config = transformers.BertConfig(**MINILM)
    peer = transformers.BertModel(config, add_pooling_layer=False).cuda().eval()
    model = models.example("bert").Bert(config.to_dict()).to("cuda").eval()
    models.seed_weights(ours, model, gain=1.0)
    models.seed_weights(theirs, peer, gain=1.0)
    return model, lambda *inputs: peer(*inputs).last_hidden_state


def minilm(ours, theirs):
    model, eager = minilm_pair(ours, theirs)
    fast, graphed = sg.compile(model), torch.compile(eager, mode="reduce-overhead", dynamic=False)
    entries = [("singe", ours, fast), ("torch.compile", theirs, graphed), ("eager", theirs, eager)]
    for shape in MINILM_SHAPES:
        contenders = [(name, lib, partial(run, *models.minilm_inputs(lib, *shape))) for name, lib, run in entries]
        if shape == MINILM_SHAPES[0]:
            mine, peer = [latency(lib, call) for _, lib, call in contenders[:2]]
            print(f"first compile of MiniLM: {mine:.1f} s, torch.compile {peer:.1f} ({peer / mine:.1f}x)")
        compare("MiniLM {}x{}".format(*shape), contenders)


def resnet50(ours, theirs):
    (model, image), (peer, their_image) = models.resnet50(ours), models.resnet50(theirs)
    calls = partial(sg.compile(model), *image), partial(peer, *their_image)
    compare("ResNet-50, one image", [("singe", ours, calls[0]), ("eager", theirs, calls[1])])


def training(ours, theirs):
    def stepping(lib, wrap):
        step, batches = models.adam_step(lib, architectures.transformer)
        step = wrap(step)
        return lambda: step(*next(batches))

    calls = stepping(ours, sg.compile), stepping(theirs, lambda step: step)
    compare("a small transformer's training step", [("singe", ours, calls[0]), ("eager", theirs, calls[1])])


def main():
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ):
        for name in ("SINGE_CACHE", "CUDA_CACHE_PATH", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
            os.environ[name] = os.path.join(folder, name)
        libraries = SingeOnCard(), PyTorchOnCard()
        with sg.no_grad(), torch.inference_mode():
            minilm(*libraries)
            resnet50(*libraries)
        training(*libraries)


if __name__ == "__main__":
    main()
