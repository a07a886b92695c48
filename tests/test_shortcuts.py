"""The spelled-out loops give the same results as the general ones, whichever runtime would pick them."""

import itertools
import math

import numpy as np
import pytest

import singe as sg
from singe.reference import products, shortcuts
from singe.reference.scalars import scalar_op

VALUES = [1.5, -2.0, 0.0, -0.0, math.inf, -math.inf, math.nan]


@pytest.mark.parametrize(
    ("name", "steps"),
    [(name, [1]) for name in ("negative", "relu", "abs")]
    + [(name, [1, step]) for name in ("add", "subtract", "multiply", "divide") for step in (0, 1)],
)
def test_maps_agree_with_the_scalar_ops(monkeypatch, name, steps):
    monkeypatch.setattr(shortcuts, "MICROPYTHON", True)
    function, _ = scalar_op(name, sg.float32)
    loop = shortcuts.float_map(name, function, steps)
    for number in filter(None, VALUES):
        runs = [VALUES, [number] * len(VALUES)][: len(steps)]
        assert repr(loop(*runs)) == repr([float(value) for value in map(function, *runs)])


def test_extremes_pass_on_a_nan_from_anywhere():
    for values in itertools.product(VALUES, repeat=3):
        np.testing.assert_array_equal(shortcuts.greatest(values), np.max(values))
        np.testing.assert_array_equal(shortcuts.least(values), np.min(values))


@pytest.mark.parametrize("rows", [3, 4, 9])
def test_rows_taken_in_fours_keep_their_places(monkeypatch, rows):
    monkeypatch.setattr(products, "_add_dots", shortcuts.add_dots)
    a, b = np.split(np.random.default_rng(0).integers(-9, 9, (rows + 5, 7)), [rows])
    with sg.configure(native=False):
        np.testing.assert_array_equal((sg.tensor(a) @ sg.tensor(b).T).numpy(), a @ b.T)
