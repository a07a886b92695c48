"""With the plugin on, no op falls back to the pure-Python kernels."""

import contextlib

import pytest

import singe as sg
from singe.core.dtypes import DTYPES
from singe.reference import Reference
from singe.testing import samples

from .conftest import configured


@pytest.fixture
def reached(monkeypatch):
    """The ops and dtypes for which the reference has planned a loop over elements."""
    seen, plan = set(), Reference.kernel

    def observed(backend, call):
        if call.op.family and all(x.size for x in call.inputs):
            seen.add((call.op.name, (call.inputs or call.outputs)[0].dtype))
        return plan(backend, call)

    monkeypatch.setattr(Reference, "kernel", observed)
    return seen


def test_the_reference_is_seen_when_it_runs(reached):
    with configured(native=False):
        sg.exp(sg.asarray([1.0]))
    assert ("exp", sg.float32) in reached


def test_no_other_op_reaches_the_reference(reached):
    with configured(native=True):
        for dtype in DTYPES:
            for sample in samples(dtypes=[dtype], per_case=2, large=False):
                with contextlib.suppress(sample.case.raises or ()):
                    sample.function(*sample.inputs())
    assert reached == set()
