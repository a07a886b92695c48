"""The ResNet example, against PyTorch on the same weights."""

import re
from importlib.resources import files

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import classify_image
import singe as sg
from tests.conftest import configured
from tests.oracles import array, check

TF = torch.nn.functional
PHOTO = str(files("sklearn.datasets.images") / "china.jpg")


def pytorch_logits(x):
    weights = load_file(classify_image.fetch(classify_image.MODEL, "model.safetensors"))

    def layer(x, conv, norm, stride=1):
        weight = weights[f"{conv}.weight"]
        statistics = [weights[f"{norm}.{key}"] for key in ("running_mean", "running_var", "weight", "bias")]
        return TF.batch_norm(TF.conv2d(x, weight, None, stride, weight.shape[-1] // 2), *statistics)

    x = TF.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for name in [f"layer{stage}.{block}." for stage in (1, 2, 3, 4) for block in (0, 1)]:
        stride = 2 if f"{name}downsample.0.weight" in weights else 1
        y = layer(layer(x, f"{name}conv1", f"{name}bn1", stride).relu(), f"{name}conv2", f"{name}bn2")
        x = (y + (layer(x, f"{name}downsample.0", f"{name}downsample.1", 2) if stride == 2 else x)).relu()
    return TF.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


@pytest.mark.parametrize(("native", "side"), [(True, 224), pytest.param(False, 32, marks=pytest.mark.slow)])
def test_logits_match_pytorch(native, side):
    with configured(native=native), sg.no_grad():
        model, settings = classify_image.load_model()
        image = classify_image.read_image(PHOTO, settings, side)
        check(model(image), pytorch_logits(torch.tensor(array(image))), rtol=0, atol=1e-3)


def test_the_command_names_the_photograph(capsys):
    with configured(native=True):
        classify_image.main([PHOTO, "--top", "4"])
    *classes, summary = capsys.readouterr().out.splitlines()
    assert len(classes) == 4
    assert "palace" in "".join(classes)
    assert re.fullmatch(r"native backend, \d+ ms", summary)


def test_an_image_is_cropped_to_its_centre_and_standardized(tmp_path):
    image = Image.new("RGB", (90, 30), "blue")
    image.paste((255, 0, 51), (25, 0, 65, 30))
    image.save(tmp_path / "image.png")
    settings = {
        "input_size": [3, 8, 8],
        "crop_pct": 0.9,
        "interpolation": "bilinear",
        "mean": [0.5] * 3,
        "std": [0.25] * 3,
    }
    expected = np.broadcast_to(np.float32([2, -2, -1.2]).reshape(3, 1, 1), (1, 3, 8, 8))
    check(classify_image.read_image(tmp_path / "image.png", settings), expected)


def test_a_folder_with_another_model_is_refused(tmp_path, capsys):
    (tmp_path / "config.json").write_text('{"architecture": "vit_base"}')
    with pytest.raises(SystemExit):
        classify_image.main([PHOTO, "--model", str(tmp_path)])
    assert "is not one of timm's resnet18 or resnet34" in capsys.readouterr().err


def test_deep_and_transparent_images_are_read_as_they_look(tmp_path):
    settings = {"crop_pct": 1, "interpolation": "bicubic", "mean": [0.0] * 3, "std": [1.0] * 3}
    for pixels, level in [(np.full((4, 4), 51 * 257, np.uint16), 0.2), (np.zeros((4, 4, 4), np.uint8), 1)]:
        Image.fromarray(pixels).save(tmp_path / "image.png")
        assert array(classify_image.read_image(tmp_path / "image.png", settings, 2)) == pytest.approx(level)


@pytest.mark.parametrize("option", ["--top", "--size"])
def test_counts_must_be_positive(option, capsys):
    with pytest.raises(SystemExit):
        classify_image.main([PHOTO, option, "0"])
    assert f"{option} must be at least 1, not 0" in capsys.readouterr().err
