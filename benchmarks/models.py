"""Whole models. Each function takes a library, and returns a function and its inputs."""

import importlib
import itertools
import sys
from pathlib import Path

import numpy as np

from . import architectures
from .libraries import ENGINES, normal

ROOT = Path(__file__).parent.parent
BATCH = 64


def example(name):
    folder = str(ROOT / "examples")
    if folder not in sys.path:
        sys.path.append(folder)
    return importlib.import_module(name)


def download(model, *files):
    from huggingface_hub import hf_hub_download

    return [Path(hf_hub_download(model, file)) for file in files][-1]


def minilm_inputs(lib, batch, length):
    """Token ids, their mask and their types."""
    tokens = lib.tensor(np.random.default_rng(0).integers(1000, 30000, (batch, length)))
    return [tokens, lib.xp.ones_like(tokens), lib.xp.zeros_like(tokens)]


def minilm_file(name="model"):
    return download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx")


def minilm(lib, batch, length):
    inputs = minilm_inputs(lib, batch, length)
    if lib.name in ENGINES:
        return minilm_file(), inputs
    folder = download("sentence-transformers/all-MiniLM-L6-v2", "config.json", "model.safetensors").parent
    if lib.module == "singe":
        return example("bert").load_bert(folder), inputs

    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.BertModel.from_pretrained(folder, add_pooling_layer=False).eval()
    return lambda *inputs: model(*inputs).last_hidden_state, inputs


def resnet18(lib):
    path, image = download("timm/resnet18.a1_in1k", "config.json", "model.safetensors"), lib.normal(1, 3, 224, 224)
    if lib.module == "singe":
        return example("classify_image").load_model(path.parent)[0], [image]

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


def _classifier(lib, model, gain):
    seed_weights(lib, model, gain)
    return model.eval().requires_grad_(False), [lib.normal(1, 3, 224, 224)]


def resnet50(lib):
    return _classifier(lib, architectures.resnet50(lib.nn), gain=1.0)


def mobilenet_v2(lib):
    return _classifier(lib, architectures.mobilenet_v2(lib.nn), gain=1.3)  # with less, the image fades away


def vit_small(lib):
    return _classifier(lib, architectures.vit_small(lib), gain=0.5)


def tiny_mlp(lib):
    """4,522 parameters, and one row of input."""
    sizes = itertools.pairwise((32, 64, 32, 10))
    layers = [(normal(outputs, inputs) / np.float32(inputs**0.5), normal(outputs)) for inputs, outputs in sizes]
    if lib.name == "numpy":
        (w1, b1), (w2, b2), (w3, b3) = [(weight.T.copy(), bias) for weight, bias in layers]
        return lambda x: np.maximum(np.maximum(x @ w1 + b1, 0) @ w2 + b2, 0) @ w3 + b3, [lib.normal(1, 32)]
    first, second, third = [list(map(lib.tensor, layer)) for layer in layers]
    linear, relu = lib.F.linear, lib.F.relu
    return lambda x: linear(relu(linear(relu(linear(x, *first)), *second)), *third), [lib.normal(1, 32)]


def ten_op_chain(lib):
    def chain(x, y):
        return lib.xp.abs(lib.xp.tanh((x * y + 1) * 0.5 - x) * y + x) * 2 - y

    return chain, [lib.normal(1 << 24, seed=seed) for seed in range(2)]


def seed_weights(lib, model, gain):
    """Give a model the same parameters in every library."""
    weights = {}
    for seed, (key, x) in enumerate(sorted(model.named_parameters())):
        fan_in = np.prod(x.shape[1:], dtype=np.float32)
        weights[key] = lib.tensor(normal(*x.shape, seed=seed) * gain / np.sqrt(fan_in))
    lib.placed(model).load_state_dict(weights, strict=False)


def adam_step(lib, architecture):
    """One step of training from the same weights in every library. It returns the loss."""
    model, shape = architecture(lib.nn)
    seed_weights(lib, model, gain=0.5)
    optimizer = lib.optim.Adam(model.parameters(), lr=1e-4)

    def step(images, labels):
        optimizer.zero_grad()
        loss = lib.F.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss

    # Labels change from step to step: on a batch learnt by heart, gradients would shrink to slow subnormals.
    images = [lib.normal(BATCH, *shape, seed=seed) for seed in range(4)]
    labels = [lib.tensor(row) for row in np.random.default_rng(0).integers(0, 10, (101, BATCH))]
    return step, zip(itertools.cycle(images), itertools.cycle(labels))
