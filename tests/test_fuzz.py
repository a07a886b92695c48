"""The fuzzing targets, without a fuzzer: each accepts its own seeds, and survives a few of its own mutations."""

import importlib
import random

import pytest

from fuzz import TARGETS


def scrambler(chance):
    def scramble(data):
        at = chance.randrange(len(data) + 1)
        return data[:at] + chance.randbytes(chance.randrange(2)) + data[at + chance.randrange(2) :]

    return scramble


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.slow] * (name == "onnx")) for name in TARGETS])
def test_seeds_and_their_neighbours_pass(name):
    target, chance = importlib.import_module(f"fuzz.{name}"), random.Random(0)
    seeds = list(target.seeds())
    assert seeds
    for data in seeds:
        target.check(data)
    for data in chance.choices(seeds, k=200 if hasattr(target, "mutate") else 0):
        target.check(target.mutate(data, chance, scrambler(chance)))
