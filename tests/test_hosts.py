"""Hosts that give singe little: no installation, no writing, no `exec`, no files, no threads, or no more heap."""

import ast
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
import safetensors.torch
import torch

from tools import boards

from .conftest import ROOT, program
from .graph_checks import MODEL, check_graphs
from .guests import graphs
from .processes import bare_python, run, succeed
from .servers import serving
from .test_portability import PACKAGE, WORKOUT, check_workout

WEIGHTS = {"weight": torch.tensor([[1.0, 2.0], [3.0, 4.0]]), "bias": torch.tensor([0.5, -0.5])}

# Python's own import system needs `exec`, and its `namedtuple` needs `eval`, so those two keep private copies.
LOCKDOWN = """
import builtins, collections, importlib, sys

for trusted in (importlib._bootstrap, importlib._bootstrap_external, collections):
    vars(trusted).update(exec=exec, eval=eval, compile=compile)
del builtins.exec, builtins.eval, builtins.compile, builtins.open
for name in ("subprocess", "_posixsubprocess", "multiprocessing", "concurrent", "ctypes", "mmap", "socket"):
    sys.modules[name] = None

def refuse(event, arguments):
    if event.startswith(("os.fork", "os.exec", "os.system", "os.posix_spawn", "_thread.")):
        raise PermissionError(event)
    if event == "open" and not str(arguments[0]).endswith((".py", ".pyc")):
        raise PermissionError(arguments[0])

sys.addaudithook(refuse)
"""

PREDICT = f"""
import singe as sg
layer = sg.nn.Linear(2, 2)
layer.load_state_dict(sg.load({safetensors.torch.save(WEIGHTS)!r}))
print(layer(sg.ones(2)).tolist())
"""


def check_both(done):
    """That WORKOUT and then PREDICT have run."""
    trained, predicted = done.stdout.splitlines()
    check_workout(trained)
    assert predicted == "[3.5, 6.5]"


def copy_of_singe(folder):
    return shutil.copytree(PACKAGE, folder / "singe", ignore=shutil.ignore_patterns("__pycache__"))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    copy_of_singe(folder / "portable")
    for name in ("pyproject.toml", "README.md", "LICENSE-APACHE", "LICENSE-MIT"):
        shutil.copy(ROOT / name, folder)
    succeed(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=folder)
    return next(folder.glob("dist/*.whl"))


@pytest.mark.xfail(strict=True, reason="with compile, ONNX, the kernel language and the command it is about 700 KB")
def test_the_pure_wheel_is_under_400_kb(wheel):
    assert wheel.stat().st_size < 400_000


def test_it_runs_from_the_wheel_without_unpacking(wheel, tmp_path):
    code = WORKOUT + "assert '.whl' in sg.__file__" + PREDICT
    check_both(succeed(sys.executable, "-S", "-c", code, cwd=tmp_path, PYTHONPATH=str(wheel)))


def test_it_runs_from_a_zip_under_another_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "addon.zip", "w") as archive:
        archive.writestr("addon/__init__.py", "")
        for path in PACKAGE.rglob("*.py"):
            archive.write(path, "addon/tensors" / path.relative_to(PACKAGE))
    code = (WORKOUT + PREDICT).replace("import singe", "import addon.tensors")
    check_both(succeed(sys.executable, "-S", "-c", code, PYTHONPATH=str(tmp_path / "addon.zip")))


def test_it_runs_on_a_read_only_file_system(tmp_path):
    """The folder is mounted read-only in a namespace of the test's own, and is also the home and temporary folder."""
    unshare = [program("unshare"), "--map-root-user", "--mount"]
    if run(*unshare, "true").returncode:
        pytest.skip("this system allows no mount namespaces")
    copy_of_singe(tmp_path)
    safetensors.torch.save_file(WEIGHTS, tmp_path / "weights")
    code = (
        WORKOUT
        + """
weights = sg.load("weights")
weights["bias"] += 1
print(weights["bias"].tolist())
try:
    sg.save(weights, "weights")
except OSError as error:
    print(error)
"""
    )
    mount = 'mount --bind "$HOME" "$HOME" && mount -o remount,bind,ro "$HOME" && cd "$HOME" && exec "$@"'
    command = [*unshare, "sh", "-c", mount, "sh", sys.executable, "-S", "-c", code]
    printed = succeed(*command, HOME=str(tmp_path), TMPDIR=str(tmp_path)).stdout.splitlines()
    check_workout(printed[0])
    assert printed[1:] == ["[1.5, 0.5]", "[Errno 30] Read-only file system: 'weights'"]


def test_it_trains_and_loads_bytes_without_exec_open_threads_or_processes():
    done = bare_python(LOCKDOWN + WORKOUT + PREDICT)
    assert not done.stderr
    check_both(done)


def test_it_compiles_and_runs_onnx_when_locked_down_under_another_name(tmp_path):
    copy_of_singe(tmp_path / "host").rename(tmp_path / "host" / "tensors")
    code = Path(graphs.__file__).read_text().replace("import singe", "import host.tensors")
    done = bare_python(f"{LOCKDOWN}{code}print(list(main(False, {MODEL.SerializeToString()!r})))", tmp_path)
    assert not done.stderr
    check_graphs(ast.literal_eval(done.stdout))


@pytest.mark.parametrize("call", ["sg.load('weights')", "sg.save({}, 'weights')"])
def test_a_path_without_open_is_an_error_that_names_the_runtime(call, tmp_path):
    done = bare_python(f"import os; os.chdir({str(tmp_path)!r})\n{LOCKDOWN}import singe as sg\n{call}")
    assert "OSError" in (error := done.stderr.splitlines()[-1]) and "`open`" in error and "CPython" in error


EXHAUSTION = """
import singe as sg

x = sg.arange(64.0).reshape(8, 8)
w = sg.ones((8, 8)).requires_grad_()

def step():
    y = sg.tanh(x @ w / 64)
    return [y, sg.autograd.gradients(y.sum(), [w])[0], sg.sort(-x), x.T.reshape(64)]

def state():
    return [y.tolist() for y in [x, w] + step()]

before, failures = state(), 0
for size in (1 << 30, 1 << 40):
    try:
        sg.ones(size)
    except MemoryError:
        failures += 1
for ballast in range(0, 12000, 1000):  # so that the heap runs out at a different place each time
    hoard = [bytearray(ballast)]
    try:
        while True:
            hoard = [hoard, step(), bytearray(9000)]
    except MemoryError:
        hoard = None
    failures += 1
    assert state() == before and sg.is_grad_enabled()
print(failures)
"""


def test_running_out_of_heap_is_a_memory_error_that_harms_nothing():
    command = [program("micropython"), "-X", "heapsize=900K", "-c", EXHAUSTION]
    assert succeed(*command, MICROPYPATH=str(boards.PORTABLE)).stdout == "14\n"


def test_the_manifest_is_current():
    assert (ROOT / "package.json").read_text() == boards.manifest(), "run `python -m tools.boards manifest`"


def check_on_micropython(folder):
    command = [program("micropython"), "-X", "heapsize=16M", "-c", WORKOUT + PREDICT]
    check_both(succeed(*command, MICROPYPATH=str(folder)))


def test_mip_installs_it(tmp_path):
    copy_of_singe(tmp_path / "site" / "portable")
    shutil.copy(ROOT / "package.json", tmp_path / "site")
    with serving(tmp_path / "site") as address:
        install = f"import mip; mip.install('{address}/package.json', target='{tmp_path}/lib')"
        assert succeed(program("micropython"), "-c", install).stdout.endswith("Done\n")
    check_on_micropython(tmp_path / "lib")


def test_it_runs_from_precompiled_modules(tmp_path):
    boards.precompile(tmp_path, program("mpy-cross"))
    check_on_micropython(tmp_path)


def test_a_zip_without_the_optional_folders_works_and_is_under_400_kb(tmp_path):
    package = copy_of_singe(tmp_path / "source")
    for name in ("onnx", "kernel", "graph", "cli", "tuning", "profiling", "testing", "fft", "signal"):
        shutil.rmtree(package / name)
    for stub in list(package.rglob("*.pyi")):
        stub.unlink()
    archive = shutil.make_archive(tmp_path / "singe", "zip", package.parent)
    assert os.path.getsize(archive) < 400_000
    check_both(succeed(sys.executable, "-S", "-c", WORKOUT + PREDICT, cwd=tmp_path, PYTHONPATH=archive))
