"""The benchmarks run, and refuse to time a wrong result. No figure is judged here."""

import re
import sys

import numpy as np
import pytest

from benchmarks import compare, report
from benchmarks.cases import BY_NAME, CASES, FAMILIES, OP_FAMILIES

from .conftest import configured
from .processes import succeed

COMPARE = (sys.executable, "-m", "benchmarks.compare", "--rounds", "1")


def test_cases_have_distinct_names():
    assert len(BY_NAME) == len(CASES)


@pytest.mark.parametrize("ours", [[1.0, 2.01], [1.0, np.nan], [[1.0, 2.0]]])
def test_a_wrong_result_is_not_timed(ours):
    with pytest.raises(compare.CaseFailed, match="numpy"):
        compare.check("numpy", np.array(ours), np.array([1.0, 2.0]), 2e-4)


def test_every_family_of_ops_has_a_small_case_and_a_large_one():
    for family, cases in OP_FAMILIES.items():
        sizes = [case.elements for case in cases]
        assert any(4096 <= size <= 8192 for size in sizes) and max(sizes) > 250_000, family


def test_families_weigh_alike_and_are_set_against_the_faster_peer(tmp_path):
    results = [
        report.Result("binary", BY_NAME["add 16"], {"singe": 100, "torch": 1}),  # too small to count
        report.Result("binary", BY_NAME["add 1M"], {"singe": 1, "numpy": 8, "torch": 32, "onnxruntime": 0.1}),
        report.Result("binary", BY_NAME["add 16M"], {"singe": 1, "numpy": 9, "torch": 8}),
        report.Result("unary", BY_NAME["exp 4K"], {"singe": 2e-6, "numpy": 1e-6, "torch": 4e-6}),
    ]
    assert re.search(r"\*\*all\*\* +\| 3 +\| 2.00x +\| 4.00x", report.summary(results))
    report.draw(results, tmp_path / "chart.svg")
    assert "unary  0.5x" in (tmp_path / "chart.svg").read_text()


def test_a_compiled_figure_is_set_against_every_peer():
    figures = {"singe": 8, "compiled": 2, "torch": 16, "onnxruntime": 4, "openvino": 3}
    verdict = report.Result("models", BY_NAME["resnet18"], figures).verdict()
    assert verdict == "1.50x openvino 2.00x onnxruntime 8.00x torch"


def test_onnx_files_have_a_mean_and_a_worst_case():
    pairs = zip(FAMILIES["onnx"], (8, 0.5))
    results = [report.Result("onnx", case, {"singe": 1, "onnxruntime": theirs}) for case, theirs in pairs]
    assert re.match(r"2 ONNX files: 2.00x .* 0.50x .*quantized", report.onnx_summary(results))


def test_a_comparison_prints_each_figure_and_the_ratio():
    printed = succeed(*COMPARE, "^add 16$|^import$", "--peers", "numpy").stdout
    assert re.findall(r"(?m)^(\S.*?)(?: +[\d.]+ [um]?s){2} +[\d.]+x numpy$", printed) == ["add 16", "import"]


@pytest.mark.slow
def test_every_case_agrees_with_its_peers():
    families = [name for name in FAMILIES if name != "onnx"]  # its 3 GB of files are tested at a tiny size
    with configured(native=True):
        rows = succeed(*COMPARE, "--family", *families).stdout.splitlines()
    names = [case.name for family in families for case in FAMILIES[family]]
    assert [name for row in rows if (name := row.split("  ")[0]) in BY_NAME] == names
