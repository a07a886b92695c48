"""Well-known networks with seeded random weights, as each of PyTorch's exporters writes them to ONNX.

`python -m benchmarks.exports` writes the full-size files, 3 GB in all, which benchmarks otherwise make on first use.
"""

import contextlib
import io
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .libraries import normal

FOLDER = Path(__file__).parent.parent / "build" / "onnx"
EXPORTERS = ("torchscript", "dynamo")
_TINY_VOCABULARY = 99


@dataclass(frozen=True)
class Network:
    """`build(**settings)` gives a PyTorch module, which is of the published size if there are no settings."""

    build: Callable
    tiny: dict  # settings
    inputs: dict  # for each name, the axes: a number, or the name of a size
    sizes: dict  # for each such name, the size at full scale and in the tiny network
    outputs: tuple = ("logits",)
    dynamic: tuple = ("batch",)
    gain: float = 1.0  # of the random weights

    def feeds(self, tiny=False, **sizes):
        """Random inputs by name. The batch is 1 unless given, and masks hide the end of every row but the first."""
        sizes = {"batch": 1} | {name: pair[tiny] for name, pair in self.sizes.items()} | sizes
        return {name: _values(name, [sizes.get(axis, axis) for axis in axes]) for name, axes in self.inputs.items()}


def _values(name, shape):
    if name == "input_ids":
        return np.random.default_rng(0).integers(1, _TINY_VOCABULARY, shape)
    if name == "attention_mask":
        mask = np.ones(shape, np.int64)
        mask[1:, -2:] = 0
        return mask
    return normal(*shape)


def _transformers(name, **fixed):
    def build(**settings):
        import transformers

        model_class = getattr(transformers, name)
        return model_class(model_class.config_class(**fixed | settings))

    return build


def _detr(backbone=(), **settings):
    from transformers import ResNetConfig

    backbone = ResNetConfig(out_features=["stage4"], **dict(backbone))
    return _transformers("DetrForObjectDetection", backbone_config=backbone, num_labels=91)(**settings)


def _whisper_encoder(**settings):
    from transformers.models.whisper.modeling_whisper import WhisperConfig, WhisperEncoder

    return WhisperEncoder(WhisperConfig(**settings))


def _lstm(vocabulary=10_000, width=256):
    from torch import nn

    class Tagger(nn.Module):
        def __init__(self):
            super().__init__()
            self.embedding = nn.Embedding(vocabulary, width)
            self.lstm = nn.LSTM(width, width, num_layers=2, batch_first=True, bidirectional=True)
            self.head = nn.Linear(2 * width, 16)

        def forward(self, input_ids):
            return {"logits": self.head(self.lstm(self.embedding(input_ids))[0])}

    return Tagger()


_IMAGE = {"pixel_values": ("batch", 3, "height", "width")}
_IMAGE_SIZES = {"height": (224, 32), "width": (224, 32)}
_TEXT = {"input_ids": ("batch", "length"), "attention_mask": ("batch", "length")}
_TEXT_SIZES = {"length": (128, 7)}
_TINY_RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16, 16, 32], "depths": [1, 2, 1, 1]}
_TINY_ENCODER = {"d_model": 16, "encoder_layers": 2, "encoder_attention_heads": 2, "encoder_ffn_dim": 32}
_TINY_DECODER = {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 32}
_TINY_STACK = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}

NETWORKS = {
    "resnet": Network(
        _transformers("ResNetForImageClassification", num_labels=1000),
        _TINY_RESNET,
        _IMAGE,
        _IMAGE_SIZES,
        dynamic=("batch", "height", "width"),
    ),
    "mobilenet": Network(
        _transformers("MobileNetV2ForImageClassification", num_labels=1000),
        {"depth_multiplier": 0.1, "finegrained_output": False},
        _IMAGE,
        _IMAGE_SIZES,
        gain=1.3,  # with less, the image fades away
    ),
    "vit": Network(
        _transformers("ViTForImageClassification", num_labels=1000),
        _TINY_STACK | {"intermediate_size": 32, "image_size": 32, "patch_size": 8},
        _IMAGE,
        _IMAGE_SIZES,
    ),
    "detr": Network(
        _detr,
        _TINY_ENCODER | _TINY_DECODER | {"backbone": _TINY_RESNET, "num_queries": 5},
        _IMAGE,
        {"height": (480, 64), "width": (640, 96)},
        outputs=("logits", "pred_boxes"),
        dynamic=("batch", "height", "width"),
    ),
    "distilbert": Network(
        _transformers("DistilBertModel"),
        _TINY_STACK | {"hidden_dim": 32, "vocab_size": _TINY_VOCABULARY},
        _TEXT,
        _TEXT_SIZES,
        outputs=("last_hidden_state",),
        dynamic=("batch", "length"),
    ),
    "gpt2": Network(
        _transformers("GPT2LMHeadModel", use_cache=False),
        _TINY_STACK | {"vocab_size": _TINY_VOCABULARY, "bos_token_id": 0, "eos_token_id": 0},
        _TEXT,
        _TEXT_SIZES,
        dynamic=("batch", "length"),
    ),
    "whisper": Network(
        _whisper_encoder,
        _TINY_ENCODER | {"max_source_positions": 10},
        {"input_features": ("batch", 80, "frames")},
        {"frames": (3000, 20)},
        outputs=("last_hidden_state",),
    ),
    "lstm": Network(
        _lstm,
        {"vocabulary": _TINY_VOCABULARY, "width": 8},
        {"input_ids": ("batch", "length")},
        _TEXT_SIZES,
        dynamic=("batch", "length"),
    ),
}


def _seeded(network, tiny):
    """As if trained: an exporter would drop or merge the zeros and ones that biases and norms start from."""
    import torch

    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = network.build(**network.tiny if tiny else {}).eval().requires_grad_(False)
        for x in model.state_dict().values():
            if x.is_floating_point() and x.ndim > 1:
                x.normal_(std=network.gain * x[0].numel() ** -0.5)
            elif x.is_floating_point():
                x += 0.1 * torch.randn_like(x)

    class Positional(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, *inputs):
            results = self.model(**dict(zip(network.inputs, inputs, strict=True)))
            return tuple(results[name] for name in network.outputs)

    return Positional().eval()


def export(network, exporter, path, tiny=False):
    """Write a network with the exporter's default settings. The dynamo exporter puts the weights in a second file."""
    import torch

    examples = tuple(map(torch.from_numpy, network.feeds(tiny, batch=2).values()))  # a size of 1 would be fixed
    axes = {
        name: {position: axis for position, axis in enumerate(shape) if axis in network.dynamic}
        for name, shape in network.inputs.items()
    }
    dynamo = exporter == "dynamo"
    options = {"dynamic_shapes": (tuple(axes.values()),)} if dynamo else {"dynamic_axes": axes}
    names = {"input_names": list(network.inputs), "output_names": list(network.outputs)}
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        torch.onnx.export(_seeded(network, tiny), examples, path, dynamo=dynamo, **names, **options)
    return path


def full_size_file(name, exporter):
    """Made once. Delete the folder to export again."""
    path = FOLDER / f"{name}-{exporter}" / "model.onnx"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as unfinished:
            export(NETWORKS[name], exporter, Path(unfinished, path.name))
            Path(unfinished).rename(path.parent)
    return path


if __name__ == "__main__":
    for name in NETWORKS:
        for exporter in EXPORTERS:
            print(full_size_file(name, exporter), flush=True)
