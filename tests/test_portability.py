"""The core's promises to its hosts: it needs almost nothing, loads lazily, and is built in layers."""

import ast
import graphlib
import shutil
from pathlib import Path

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from tools.boards import FULL_PYTHON_ONLY

from . import workout
from .conftest import ROOT, program
from .processes import bare_python, run

PACKAGE = ROOT / "portable" / "singe"
SOURCES = {path.relative_to(PACKAGE).with_suffix("").parts: path for path in sorted(PACKAGE.rglob("*.py"))}

ALLOWED = {"array", "cmath", "math", "struct", "sys"}
# These may import the rest of the standard library.
EDGES = ("exchange.", "kernel.", "formats.", "optim.checkpoints", "settings", "tuning.", "cli.", "profiling.trace")
EDGES += ("onnx.backend", "onnx.sources")
LAYERS = {"core": 0, "ops": 1, "autograd": 2, "reference": 2}  # the other packages are all above these

WORKOUT = (
    Path(workout.__file__).read_text()
    + """
import singe as sg
assert not sg.features().native
assert sg.grad(sg.grad(lambda x: x * x * x))(2.0).item() == 12
print(workout(sg, sg.autograd.checkpoint))
"""
)

BLOCK_IMPORTS = f"""
import builtins, sys

def only_the_allowed(name, globals=None, locals=None, fromlist=(), level=0, original=builtins.__import__):
    from_singe = sys._getframe(1).f_globals["__name__"].split(".")[0] == "singe"
    if from_singe and not level and name.split(".")[0] not in {ALLOWED | {"singe"}}:
        raise ImportError(name)
    return original(name, globals, locals, fromlist, level)

import {", ".join(ALLOWED)}
builtins.__import__ = only_the_allowed
"""


def check_workout(printed):
    assert ast.literal_eval(printed) == pytest.approx(workout.workout(torch, checkpoint), abs=2e-5)


def test_the_core_trains_with_all_other_imports_blocked():
    done = bare_python(BLOCK_IMPORTS + WORKOUT)
    assert not done.stderr
    check_workout(done.stdout)


def test_the_core_trains_on_micropython(micropython):
    check_workout(micropython(WORKOUT))


def test_a_copy_of_the_folder_works_under_another_name(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "host" / "tensors")
    done = bare_python(
        WORKOUT.replace("import singe", "import host.tensors") + "import sys; assert 'singe' not in sys.modules",
        tmp_path,
    )
    assert not done.stderr
    check_workout(done.stdout)


def test_micropython_compiles_and_imports_every_module_that_it_may_load(micropython, tmp_path):
    modules = {".".join(parts): path for parts, path in SOURCES.items() if ".".join(parts) not in FULL_PYTHON_ONLY}
    compiler = program("mpy-cross")
    complaints = {name: run(compiler, "-o", tmp_path / "out.mpy", path).stderr for name, path in modules.items()}
    assert {name: text for name, text in complaints.items() if text} == {}
    imports = "".join(f"import singe.{name}\n" for name in modules if not name.endswith("__init__"))
    assert micropython(imports + "print('loaded')") == "loaded\n"


def test_on_micropython_a_lazy_package_gives_its_own_modules(micropython):
    """`nn.parameter` begins with `from . import deferred`, which is no export."""
    script = "import singe as sg; print(sg.nn.Parameter(sg.ones(1)).requires_grad, hasattr(sg.nn, 'nothing'))"
    assert micropython(script) == "True False\n"


def test_importing_singe_loads_next_to_nothing():
    loaded = bare_python("import sys; before = set(sys.modules); import singe; print(*set(sys.modules) - before)")
    ours = {"singe", "singe.core", "singe.core.compat", "singe.core.lazy"}
    assert set(loaded.stdout.split()) - {"struct", "_struct"} == ours


def statements(node):
    """The nodes of a syntax tree, without those that only a type checker sees."""
    unseen = node.body if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING" else []
    yield node
    for child in ast.iter_child_nodes(node):
        if child not in unseen:
            yield from statements(child)


def imports_of(parts):
    """The top-level names that a module's import statements reach: within singe, and outside it."""
    inside, outside = set(), set()
    for node in statements(ast.parse(SOURCES[parts].read_bytes())):
        if isinstance(node, ast.Import):
            outside |= {alias.name.split(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.level:
            path = [*parts[: -node.level], *(node.module.split(".") if node.module else [])]
            inside |= set(path[:1]) or {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            outside.add(node.module.split(".")[0])
    return inside - {parts[0], "__version__"}, outside


def test_imports_point_down_the_layers():
    uses = {}
    for parts in SOURCES:
        for package in imports_of(parts)[0]:
            uses.setdefault(parts[0], set()).add(package)
            if parts[0] in LAYERS:
                assert LAYERS.get(package, len(LAYERS)) < LAYERS[parts[0]], f"{'.'.join(parts)} imports {package}"
    assert next(graphlib.TopologicalSorter(uses).static_order()) == "core"  # and a cycle would raise


def test_only_the_edges_import_more_than_the_allowed_modules():
    extra = {".".join(parts): imports_of(parts)[1] - ALLOWED for parts in SOURCES}
    assert {name: modules for name, modules in extra.items() if modules and not name.startswith(EDGES)} == {}
