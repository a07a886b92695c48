"""Fixtures that run a test on each backend, and Hypothesis's settings."""

import os

import pytest
import torch
from hypothesis import HealthCheck, settings

import singe as sg

torch.set_num_threads(1)

# `make test-full` asks for the thorough profile. Both are seeded, so a failure repeats.
_COMMON = {"derandomize": True, "deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=25, **_COMMON)
settings.register_profile("thorough", max_examples=100, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def configured(**switches):
    """`sg.configure`, skipping the test where this machine cannot give what it asks for."""
    try:
        return sg.configure(**switches)
    except RuntimeError as error:
        pytest.skip(str(error))


@pytest.fixture(params=["portable", "native"])
def backend(request):
    """Runs a test in pure Python, and again with the plugin."""
    with configured(native=request.param == "native"):
        yield request.param
