"""Name what a photograph shows, with a pretrained ResNet.

python examples/classify_image.py photo.jpg
"""

import argparse
import json
import time
from pathlib import Path

from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps

import singe as sg
from devices import add_device_option
from singe import nn
from singe.nn import functional as F

MODEL = "timm/resnet18.a1_in1k"
LABELS = "microsoft/resnet-50"  # timm's configs have no class names, and this one has ImageNet's
DEPTHS = {"resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3)}


class Block(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Identity()
        if stride > 1:
            self.downsample = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))

    def forward(self, x):
        y = F.relu(self.bn1(self.conv1(x)))
        return F.relu(self.bn2(self.conv2(y)) + self.downsample(x))


def stage(inputs, outputs, stride, depth):
    return nn.Sequential(Block(inputs, outputs, stride), *[Block(outputs, outputs, 1) for _ in range(depth - 1)])


class ResNet(nn.Module):
    """Images of shape (batch, 3, height, width) to logits. The attributes are named after timm's checkpoint keys."""

    def __init__(self, depths=DEPTHS["resnet18"], classes=1000):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = stage(64, 64, 1, depths[0])
        self.layer2 = stage(64, 128, 2, depths[1])
        self.layer3 = stage(128, 256, 2, depths[2])
        self.layer4 = stage(256, 512, 2, depths[3])
        self.fc = nn.Linear(512, classes)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(x))), 3, stride=2, padding=1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(F.adaptive_avg_pool2d(x, 1).flatten(1))


def fetch(source, name):
    """A file from a folder, or from a repository of the Hugging Face hub."""
    return Path(source, name) if Path(source).is_dir() else Path(hf_hub_download(source, name))


def read_config(source):
    return json.loads(fetch(source, "config.json").read_text(encoding="utf-8"))


def load_model(source=MODEL):
    """The model, and the settings by which its images are prepared."""
    config = read_config(source)
    if config.get("architecture") not in DEPTHS:
        raise ValueError(f"{source} is not one of timm's {' or '.join(DEPTHS)}")
    model = ResNet(DEPTHS[config["architecture"]], config["num_classes"])
    model.load_state_dict(sg.load(fetch(source, "model.safetensors")))
    return model.eval(), config["pretrained_cfg"]


def as_rgb(image):
    """What a viewer would show. `convert` alone clips 16-bit greys to white, and uncovers transparent pixels."""
    if image.mode.startswith("I;16"):
        image = image.convert("I").point(lambda level: level / 257)
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def read_image(path, settings, side=None):
    """The central square of an image, scaled and standardized, as a batch of one."""
    side = side or settings["input_size"][-1]
    with Image.open(path) as file:
        image = as_rgb(ImageOps.exif_transpose(file))
    kept = min(image.size) * settings["crop_pct"]
    left, top = (image.width - kept) / 2, (image.height - kept) / 2
    method = Image.Resampling[settings["interpolation"].upper()]
    square = image.resize((side, side), method, box=(left, top, left + kept, top + kept))
    pixels = sg.frombuffer(square.tobytes(), dtype=sg.uint8).reshape(1, side, side, 3)
    return ((pixels / 255 - sg.asarray(settings["mean"])) / sg.asarray(settings["std"])).permute(0, 3, 1, 2)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("image", type=Path)
    parser.add_argument("--model", default=MODEL, help="a name on the hub, or a folder (default: %(default)s)")
    parser.add_argument("--labels", help="a name or folder whose config.json has id2label, for another model")
    parser.add_argument("--size", type=int, help="the side of the square that the model sees, in pixels")
    parser.add_argument("--top", type=int, default=5, help="how many classes to print")
    add_device_option(parser)
    options = parser.parse_args(argv)
    for name, count in (("--size", options.size), ("--top", options.top)):
        if count is not None and count < 1:
            parser.error(f"{name} must be at least 1, not {count}")

    labels = options.labels or (LABELS if options.model == MODEL else None)
    try:
        names = read_config(labels).get("id2label", {}) if labels else {}
        model, settings = load_model(options.model)
        image = read_image(options.image, settings, options.size)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        parser.error(str(error))

    model.to(options.device)
    start = time.perf_counter()
    with sg.no_grad():
        logits = model(image.to(options.device))[0].cpu()
    elapsed = time.perf_counter() - start

    chances, classes = sg.topk(F.softmax(logits, -1), min(options.top, logits.size))
    for chance, index in zip(chances.tolist(), classes.tolist(), strict=True):
        print(f"{chance:6.1%}  {names.get(str(index), f'class {index}')}")
    backend = options.device if options.device != "cpu" else "native" if sg.features().native else "portable"
    print(f"{backend} backend, {elapsed * 1000:.0f} ms")


if __name__ == "__main__":
    main()
