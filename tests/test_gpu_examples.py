"""With --device, an example prints what it does on the CPU, where other tests check it against PyTorch."""

import re
import sys

import pytest

from .gpus import gpu  # noqa: F401 (a fixture)

pytest.importorskip("singe_native")
# ruff: noqa: F811

NUMBER = r"-?\d+(?:\.\d+)?"


@pytest.fixture
def printed(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        __import__(name).main()
        return capsys.readouterr().out

    return run


@pytest.fixture
def agree(gpu, printed):
    def check(*command, lines=None, tolerance=0.0):
        ours, expected = ["".join(printed(*command, "--device", on).splitlines()[:lines]) for on in (gpu, "cpu")]
        assert re.split(NUMBER, ours) == re.split(NUMBER, expected)
        numbers = [list(map(float, re.findall(NUMBER, text))) for text in (ours, expected)]
        assert numbers[0] == pytest.approx(numbers[1], abs=tolerance)

    return check


def test_logic(agree):
    agree("logic_rules")


def test_an_unknown_device_is_a_usage_error(printed, capsys):
    with pytest.raises(SystemExit):
        printed("logic_rules", "--device", "tpu")
    assert "argument --device: empty: there is no device 'tpu'" in capsys.readouterr().err


@pytest.mark.slow
def test_search(agree, tiny_llama):
    import transformers

    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.BertModel(transformers.BertConfig(**sizes, vocab_size=258, initializer_range=0.5))
    model.save_pretrained(tiny_llama)  # whose tokenizer serves
    agree("semantic_search", "--model", tiny_llama, tolerance=0.002)


@pytest.fixture
def tiny_llama(tmp_path):
    from .test_generate import save_tiny

    return save_tiny(tmp_path, num_key_value_heads=2)


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--bits", 8, "--temperature", 0.7, "--seed", 1)], ids=["greedy", "sampled"])
def test_generation(agree, tiny_llama, options):
    agree("generate", "Hello", "--model", tiny_llama, "--max-tokens", 6, *options)


@pytest.mark.slow
def test_images(agree, tmp_path):
    import json

    import classify_image
    import singe as sg

    from .test_classify_image import PHOTO

    sg.manual_seed(0)
    settings = {"input_size": [32], "crop_pct": 1.0, "interpolation": "bicubic", "mean": [0.5] * 3, "std": [0.1] * 3}
    config = {"architecture": "resnet18", "num_classes": 10, "pretrained_cfg": settings}
    (tmp_path / "config.json").write_text(json.dumps(config))
    sg.save(classify_image.ResNet(classes=10).state_dict(), tmp_path / "model.safetensors")
    agree("classify_image", PHOTO, "--model", tmp_path, lines=5, tolerance=0.11)


@pytest.mark.slow
def test_training(agree, tmp_path, monkeypatch):
    import train_digits

    parts = [part[:96] for part in train_digits.digits()]
    monkeypatch.setattr(train_digits, "digits", lambda: parts)
    agree("train_digits", "--epochs", 1, "--plot", tmp_path / "loss.png", tolerance=1.1)  # one image
