"""The digits example learns, and saves its plot."""

import re

import pytest
from matplotlib.image import imread

import train_digits
from tests.conftest import configured


@pytest.mark.parametrize(
    ("model", "native", "least"), [("convnet", True, 97), pytest.param("mlp", False, 95, marks=pytest.mark.slow)]
)
def test_reaches_its_accuracy(model, native, least, tmp_path, capsys):
    with configured(native=native):
        train_digits.main(["--model", model, "--plot", str(tmp_path / "loss.png")])
    assert float(re.search(r"360 held-out images: ([\d.]+)%", capsys.readouterr().out)[1]) >= least
    assert imread(tmp_path / "loss.png").std() > 0


def test_bad_arguments_stop_it_before_training(tmp_path, capsys):
    for argv in (["--epochs", "0"], ["--plot", str(tmp_path / "absent" / "loss.png")]):
        with pytest.raises(SystemExit):
            train_digits.main(argv)
        assert f"error: {argv[0]}" in capsys.readouterr().err
