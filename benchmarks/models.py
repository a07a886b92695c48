"""Whole models. Each function takes a library, and returns a function and its inputs."""

import importlib
import itertools
import sys
from pathlib import Path

import numpy as np

from .libraries import normal

ROOT = Path(__file__).parent.parent
BATCH = 64


def _example(name):
    folder = str(ROOT / "examples")
    if folder not in sys.path:
        sys.path.append(folder)
    return importlib.import_module(name)


def _download(model, *files):
    from huggingface_hub import hf_hub_download

    return [Path(hf_hub_download(model, file)) for file in files][-1]


def minilm(lib, batch, length):
    tokens = lib.tensor(np.random.default_rng(0).integers(1000, 30000, (batch, length)))
    inputs = [tokens, lib.xp.ones_like(tokens), lib.xp.zeros_like(tokens)]
    if lib.name == "onnxruntime":
        return _download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), inputs
    folder = _download("sentence-transformers/all-MiniLM-L6-v2", "config.json", "model.safetensors").parent
    if lib.name == "singe":
        return _example("bert").load_bert(folder), inputs

    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.BertModel.from_pretrained(folder, add_pooling_layer=False).eval()
    return lambda *inputs: model(*inputs).last_hidden_state, inputs


def resnet18(lib):
    path, image = _download("timm/resnet18.a1_in1k", "config.json", "model.safetensors"), lib.normal(1, 3, 224, 224)
    if lib.name == "singe":
        return _example("classify_image").load_model(path.parent)[0], [image]

    from safetensors.torch import load_file

    weights, F = load_file(path), lib.F

    def normalized_conv(x, conv, norm, stride=1):
        kernel = weights[f"{conv}.weight"]
        statistics = [weights[f"{norm}.{key}"] for key in ("running_mean", "running_var", "weight", "bias")]
        return F.batch_norm(F.conv2d(x, kernel, None, stride, int(kernel.shape[-1]) // 2), *statistics)

    def forward(x):
        x = F.max_pool2d(normalized_conv(x, "conv1", "bn1", 2).relu_(), 3, 2, 1)
        for stage, index in itertools.product((1, 2, 3, 4), (0, 1)):
            block, stride = f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1
            y = normalized_conv(x, f"{block}.conv1", f"{block}.bn1", stride).relu_()
            if stride == 2:
                x = normalized_conv(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
            x = normalized_conv(y, f"{block}.conv2", f"{block}.bn2").add_(x).relu_()
        return F.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])

    return forward, [image]


def resnet50(lib):
    """With random weights, and the same modules in every library."""
    nn = lib.nn

    def normalized_conv(channels_in, channels_out, kernel, stride=1):
        return nn.Conv2d(channels_in, channels_out, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(
            channels_out
        )

    class Bottleneck(nn.Module):
        def __init__(self, channels_in, width, stride):
            super().__init__()
            self.body = nn.Sequential(
                *normalized_conv(channels_in, width, 1),
                nn.ReLU(inplace=True),
                *normalized_conv(width, width, 3, stride),
                nn.ReLU(inplace=True),
                *normalized_conv(width, 4 * width, 1),
            )
            self.skip = nn.Sequential(*normalized_conv(channels_in, 4 * width, 1, stride) * (channels_in != 4 * width))

        def forward(self, x):
            return self.body(x).add_(self.skip(x)).relu_()

    layers, channels = [*normalized_conv(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate((3, 4, 6, 3)):
        for index in range(depth):
            layers.append(Bottleneck(channels, 64 << stage, 2 if stage and not index else 1))
            channels = 256 << stage
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))
    _seed_weights(lib, model, gain=1.0)
    return model.eval().requires_grad_(False), [lib.normal(1, 3, 224, 224)]


def _seed_weights(lib, model, gain):
    """Give a model the same parameters in every library."""
    weights = {}
    for seed, (key, x) in enumerate(sorted(model.named_parameters())):
        fan_in = np.prod(x.shape[1:], dtype=np.float32)
        weights[key] = lib.tensor(normal(*x.shape, seed=seed) * gain / np.sqrt(fan_in))
    model.load_state_dict(weights, strict=False)


def mlp(nn):
    return nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10)), (784,)


def convnet(nn):
    def stage(channels_in, channels_out):
        return nn.Conv2d(channels_in, channels_out, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)

    return nn.Sequential(*stage(1, 16), *stage(16, 32), nn.Flatten(), nn.Linear(32 * 7 * 7, 10)), (1, 28, 28)


def transformer(nn):
    layers = [nn.TransformerEncoderLayer(128, 4, 512, dropout=0.0, batch_first=True) for _ in range(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(32 * 128, 10)), (32, 128)


def adam_step(lib, architecture):
    """One step of training from the same weights in every library. It returns the loss."""
    model, shape = architecture(lib.nn)
    _seed_weights(lib, model, gain=0.5)
    optimizer = lib.optim.Adam(model.parameters(), lr=1e-4)

    # Labels change from step to step: on a batch learnt by heart, gradients would shrink to slow subnormals.
    images = itertools.cycle([lib.normal(BATCH, *shape, seed=seed) for seed in range(4)])
    labels = itertools.cycle([lib.tensor(row) for row in np.random.default_rng(0).integers(0, 10, (101, BATCH))])

    def step():
        optimizer.zero_grad()
        loss = lib.F.cross_entropy(model(next(images)), next(labels))
        loss.backward()
        optimizer.step()
        return loss

    return step, []
