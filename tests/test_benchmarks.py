"""The benchmarks run, and refuse to time a wrong result. No figure is judged here."""

import re
import sys

import numpy as np
import pytest

from benchmarks import compare
from benchmarks.cases import BY_NAME, CASES

from .conftest import configured
from .processes import succeed

COMPARE = (sys.executable, "-m", "benchmarks.compare", "--rounds", "1")


def test_cases_have_distinct_names():
    assert len(BY_NAME) == len(CASES)


@pytest.mark.parametrize("ours", [[1.0, 2.01], [1.0, np.nan], [[1.0, 2.0]]])
def test_a_wrong_result_is_not_timed(ours):
    with pytest.raises(compare.CaseFailed, match="numpy"):
        compare.check("numpy", np.array(ours), np.array([1.0, 2.0]))


def test_a_comparison_prints_each_figure_and_the_ratio():
    printed = succeed(*COMPARE, "^add 16$|^import$", "--peers", "numpy").stdout
    assert re.findall(r"(?m)^(\S.*?)(?: +[\d.]+ [um]?s){2} +[\d.]+x numpy$", printed) == ["add 16", "import"]


@pytest.mark.slow
def test_every_case_agrees_with_its_peers():
    with configured(native=True):
        rows = succeed(*COMPARE).stdout.splitlines()[-len(CASES) :]
    assert [row[:32].strip() for row in rows] == list(BY_NAME)
