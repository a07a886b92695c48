"""What users see of the public names: in an editor, from a type checker, in the reference, and when one is absent."""

import subprocess
import sys
from functools import reduce

import jedi
import pytest

import singe as sg
from singe.core.hints import HINTS
from tools import api, reference, stubs

from .conftest import ROOT

IMPORTS = "import singe as sg\nfrom singe import nn\nfrom singe.nn import functional as F\nx = sg.ones(2, 3)\n"


def test_the_stubs_are_fresh():
    stale = [path for path, text in stubs.stubs().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run `make generated`"


def test_the_reference_is_fresh():
    is_fresh = reference.PAGE.read_text(encoding="utf-8") == reference.page()
    assert is_fresh, "run `make generated`"


def test_every_public_name_has_a_docstring():
    named = [
        (f"{section}.{name}", value) for section in reference.SECTIONS for name, value in reference.entries(section)
    ]
    assert len(named) > 800
    assert [
        name for name, value in named if not reference.is_constant(value) and not reference.description(value)
    ] == []


def editing(line):
    return jedi.Script(IMPORTS + line, environment=jedi.InterpreterEnvironment())


@pytest.mark.parametrize("package", list(api.lazy_packages()), ids=lambda package: package.__name__)
def test_an_editor_and_the_prompt_complete_every_lazy_name(package):
    offered = {each.name for each in editing(f"import {package.__name__} as package\npackage.").complete()}
    assert offered >= set(package.__all__) <= set(dir(package))


def test_an_editor_completes_the_methods_of_a_result():
    assert {each.name for each in editing("F.relu(sg.exp(x) + 1).sum(0).").complete()} >= set(api.members(sg.Tensor))


@pytest.mark.parametrize(
    ("call", "parameters"),
    [
        ("sg.exp(", "x"),
        ("sg.topk(", "x k axis"),
        ("x.sum(", "axis keepdims dtype dim keepdim"),
        ("sg.linalg.solve(", "x1 x2"),
        ("sg.onnx.load(", "source"),
        ("nn.Linear(", "in_features out_features bias"),
        ("nn.MaxPool2d(", "kernel_size stride padding"),
        ("F.conv2d(", "input weight bias stride"),
    ],
)
def test_an_editor_shows_signatures_and_docstrings(call, parameters):
    (signature,) = editing(call).get_signatures()
    assert " ".join(each.name for each in signature.params).startswith(parameters)
    assert signature.docstring(raw=True)


@pytest.mark.slow
def test_a_users_program_passes_strict_mypy_and_its_mistakes_do_not(tmp_path):
    check_types(sys.executable, tmp_path)


def check_types(python, folder):
    """Check tests/typed_program.py against the singe that `python` has. Unused ignores are errors too."""
    command = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python, ROOT / "tests/typed_program.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("path", HINTS)
def test_an_absent_name_says_what_to_use(path):
    owner = sg.ones(1) if path == ".Tensor" else reduce(getattr, path.split(".")[1:], sg)
    for names, advice in HINTS[path].items():
        for name in names.split():
            with pytest.raises(AttributeError) as caught:
                getattr(owner, name)
            assert str(caught.value).endswith(f"has no attribute {name!r}; use {advice}")


def test_no_hint_hides_a_method():
    methods = {name for node in api.tensor_body() for name in api.tensor_methods(node) or [getattr(node, "name", "")]}
    assert not methods & set(" ".join(HINTS[".Tensor"]).split())
