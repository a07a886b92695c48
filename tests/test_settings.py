"""`features`, `configure`, the `SINGE_*` variables, and finding the plugin."""

import itertools
import shutil
import sys

import pytest

import singe as sg

from .conftest import configured
from .processes import bare_python, run

REPORT = """
import warnings; warnings.simplefilter("always")
import singe as sg
for _ in range(2):
    with sg.configure():
        total = (sg.ones(3) + 1).sum().item()
f = sg.features()
print(total, f.native, f.simd, f.threads, f.why.get("native"))
"""


def in_use():
    features = sg.features()
    return features.native, features.simd, features.threads


@pytest.fixture
def plugin():
    with configured(native=True, simd="off", threads=1):
        yield sys.modules["singe_native"]


def test_simd_and_threads_toggle_independently(plugin):
    for simd, threads in itertools.product(plugin.instruction_sets(), (1, 3)):
        with sg.configure(simd=simd), sg.configure(threads=threads) as features:
            assert in_use() == (True, simd, threads)
            assert ("simd" in features.why, "threads" in features.why) == (simd == "off", threads == 1)
            assert sg.ones(100_000).sum().item() == 100_000
    with sg.configure(simd=True if len(plugin.instruction_sets()) > 1 else None) as features:
        assert features.simd == plugin.instruction_sets()[0]


def test_tensors_outlive_a_change_of_backend(plugin):
    x = sg.arange(4) * 2
    with sg.configure(native=False) as features:
        assert (in_use(), features.why["native"]) == ((False, "off", 1), "turned off")
        y = x + 1
    assert in_use() == (True, "off", 1)
    assert (x + y).tolist() == [1, 5, 9, 13]


def test_configure_lasts_and_a_block_is_undone_even_by_an_error():
    before = in_use()
    with pytest.raises(KeyError), sg.configure():
        sg.configure(native=False)
        assert not sg.features().native
        raise KeyError
    assert in_use() == before


@pytest.mark.parametrize(
    "switch", [{"native": "yes"}, {"simd": "sse"}, {"simd": 2}, {"threads": 0}, {"threads": 1.5}, {"threads": True}]
)
def test_a_bad_switch_is_named_and_changes_nothing(switch):
    before = in_use()
    with pytest.raises(ValueError, match=f"configure: {next(iter(switch))} must be"):
        sg.configure(**switch)
    assert in_use() == before


def test_what_the_machine_lacks_is_an_error(plugin):
    absent = next(simd for simd in ("neon", "avx2") if simd not in plugin.instruction_sets())
    with pytest.raises(RuntimeError, match=absent):
        sg.configure(simd=absent, threads=2)
    with pytest.raises(RuntimeError, match="no-such-blas"):
        sg.configure(blas="no-such-blas")
    assert in_use() == (True, "off", 1)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SINGE_NATIVE": "0", "SINGE_THREADS": "2"}, "6.0 False off 1 turned off\n"),
        ({"SINGE_SIMD": "off", "SINGE_THREADS": "3"}, "6.0 True off 3 None\n"),
    ],
)
def test_variables_set_the_switches(plugin, variables, expected):
    done = run(sys.executable, "-c", REPORT, **variables)
    assert (done.stdout, done.stderr) == (expected, "")


@pytest.mark.parametrize(("name", "value"), [("NATIVE", "maybe"), ("SIMD", "sse"), ("THREADS", "-1")])
def test_a_bad_variable_is_named(name, value):
    assert f"ValueError: SINGE_{name} must be" in bare_python(REPORT, **{"SINGE_" + name: value}).stderr


def test_an_absent_plugin_is_silent():
    done = bare_python(REPORT)
    assert (done.stdout, done.stderr) == ("6.0 False off 1 singe-native is not installed in this CPython\n", "")


@pytest.mark.parametrize(("name", "value"), [("NATIVE", "1"), ("SIMD", "avx2"), ("THREADS", "2")])
def test_asking_for_an_absent_plugin_is_an_error(name, value):
    last_line = bare_python(REPORT, **{"SINGE_" + name: value}).stderr.splitlines()[-1]
    assert last_line.startswith("RuntimeError") and last_line.endswith("singe-native is not installed in this CPython")


def check_one_warning(done, cause):
    assert done.stdout.startswith("6.0 False off 1 singe-native is installed but cannot load"), done.stderr
    assert done.stderr.count("RuntimeWarning: ") == 1
    assert cause in done.stderr


@pytest.mark.parametrize(
    "source", ["def start(version): raise OSError('the cause')", "def start(version): raise ImportError('the cause')"]
)
def test_a_plugin_that_cannot_start_warns_once(tmp_path, source):
    (tmp_path / "singe_native.py").write_text(source)
    check_one_warning(bare_python(REPORT, tmp_path), "the cause")


def test_a_plugin_without_its_extension_warns_once(plugin, tmp_path):
    shutil.copytree(plugin.__path__[0], tmp_path / "singe_native", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    check_one_warning(bare_python(REPORT, tmp_path), "_kernels")


def test_a_plugin_of_another_version_warns_once(plugin):
    check_one_warning(run(sys.executable, "-c", "import singe; singe.__version__ = '0.0.7'" + REPORT), "0.0.7")
