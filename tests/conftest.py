"""Fixtures that run a test on each backend or on MicroPython, and Hypothesis's settings."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

import singe as sg

ROOT = Path(__file__).parent.parent

torch.set_num_threads(1)

# `make test-full` asks for the thorough profile. Both are seeded, so a failure repeats.
_COMMON = {"derandomize": True, "deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=25, **_COMMON)
settings.register_profile("thorough", max_examples=100, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def missing(reason):
    """Skip a test for want of something optional. CI provides all such things, so there it fails instead."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    """The path of a program on PATH."""
    return shutil.which(name) or missing(f"{name} is not on PATH")


def configured(**switches):
    """`sg.configure`, skipping the test where this machine cannot give what it asks for."""
    try:
        return sg.configure(**switches)
    except RuntimeError as error:
        # An instruction set is the CPU's to give, but the plugin is ours.
        (missing if "needs the native plugin" in str(error) else pytest.skip)(str(error))


@pytest.fixture(params=["portable", "native"])
def backend(request):
    """Runs a test in pure Python, and again with the plugin."""
    with configured(native=request.param == "native"):
        yield request.param


@pytest.fixture
def micropython(tmp_path):
    """A function that runs source text on MicroPython, with singe on its path, and returns what it printed."""
    command = [program("micropython"), "-X", "heapsize=64M", tmp_path / "script.py"]

    def run(source):
        command[-1].write_text(source)
        done = subprocess.run(command, env={"MICROPYPATH": str(ROOT / "portable")}, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
