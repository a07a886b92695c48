"""The two distributions, installed outside the checkout in each way that users may."""

import re
import shutil
import sys

import pytest

from .conftest import ROOT, program
from .processes import run, succeed
from .test_interface import check_types

pytestmark = pytest.mark.slow

NO_COMPILER = {"CC": "no-such-compiler"}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository with the working tree's files, and nothing that was built from them."""
    folder, git = tmp_path_factory.mktemp("repository"), program("git")
    for name in succeed(git, "ls-files", "--cached", "--others", "--exclude-standard").stdout.splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--no-verify", "--message", "Snapshot"]):
        succeed(git, *identity, *command, cwd=folder)
    return folder


def built(project, folder, kind):
    """Build a wheel or a source distribution, and check that it has its types and its licences."""
    (folder / "dist").mkdir(exist_ok=True)
    earlier = set((folder / "dist").iterdir())
    succeed(sys.executable, "-m", "build", kind, "--outdir", folder / "dist", project, cwd=folder)
    (archive,) = set((folder / "dist").iterdir()) - earlier
    contents = folder / "unpacked" / archive.name
    shutil.unpack_archive(archive, contents, "zip" if kind == "--wheel" else "gztar")

    sources = project / ("singe_native" if project.name == "native" else "portable/singe")
    wanted = [path.relative_to(sources.parent) for path in [sources / "py.typed", *sources.rglob("*.pyi")]]
    assert [name for name in [*wanted, "LICENSE-MIT", "LICENSE-APACHE"] if not any(contents.rglob(str(name)))] == []
    metadata = next(contents.glob("*/METADATA" if kind == "--wheel" else "*/PKG-INFO")).read_text(encoding="utf-8")
    assert "License-Expression: MIT OR Apache-2.0" in metadata
    if project.name != "native":
        assert "Requires-Dist" not in metadata
        assert archive.name.endswith(("py3-none-any.whl", ".tar.gz"))
    return archive


def wheel(project, folder):
    return built(project, folder, "--wheel")


def source_distribution(project, folder):
    return built(project, folder, "--sdist")


def git_url(project, folder):
    if project.name == "native":
        return f"git+{project.parent.as_uri()}#subdirectory=native"
    return f"git+{project.as_uri()}"


each_source = pytest.mark.parametrize("source", [wheel, source_distribution, git_url])


class Environment:
    """A new virtual environment, with a copy of the examples beside it."""

    def __init__(self, repository, folder):
        self.folder, self.python = folder, folder / "venv" / "bin" / "python"
        self.pip = [sys.executable, "-m", "pip", "--python", self.python]
        succeed(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
        shutil.copytree(repository / "examples", folder / "examples")

    def install(self, requirement, **variables):
        """With --no-deps, no index is asked for either of our names."""
        succeed(*self.pip, "install", "--no-deps", "--no-cache-dir", requirement, cwd=self.folder, **variables)

    def demo(self, *needs):
        """Run the demo with no compiler. `pip check` shows that nothing more than `needs` was wanted."""
        succeed(*self.pip, "install", "huggingface_hub", "tokenizers", *needs, cwd=self.folder)
        succeed(*self.pip, "check", cwd=self.folder)
        return ranked(succeed(self.python, "examples/semantic_search.py", cwd=self.folder, **NO_COMPILER))


def ranked(done):
    """Check the demo's best answer, and return what it said of its backend."""
    assert "Knead the dough" in done.stdout.partition("How do I bake bread?")[2].splitlines()[1]
    return done.stderr


@each_source
def test_without_a_compiler_singe_installs_and_runs_the_demo(source, repository, tmp_path):
    environment = Environment(repository, tmp_path)
    environment.install(source(repository, tmp_path), **NO_COMPILER)

    alone = succeed(environment.python, "-c", "import singe; print(singe.ones(3).sum().item())", cwd=tmp_path)
    assert (alone.stdout, alone.stderr) == ("3.0\n", "")
    assert re.search(r"native +off", succeed(environment.python.with_name("singe"), "info", cwd=tmp_path).stdout)
    check_types(environment.python, tmp_path)
    assert "Backend: pure Python" in environment.demo()


def test_without_a_compiler_the_plugins_source_is_refused_by_name(repository, tmp_path):
    pip = Environment(repository, tmp_path).pip
    done = run(*pip, "install", "--no-deps", source_distribution(repository / "native", tmp_path), **NO_COMPILER)
    assert done.returncode
    assert f"the plugin needs gcc or clang, and {NO_COMPILER['CC']!r} was not found" in done.stderr


def test_without_a_compiler_make_demo_goes_on_in_pure_python(repository, tmp_path):
    clone = shutil.copytree(repository, tmp_path / "clone")
    done = succeed(program("make"), "demo", "ARGS=", f"PYTHON={sys.executable}", cwd=clone, MAKEFLAGS="", **NO_COMPILER)
    assert "No C compiler" in done.stdout
    assert "Backend: pure Python" in ranked(done)


@each_source
def test_with_a_compiler_the_plugin_installs_and_runs_the_demo(source, repository, tmp_path):
    environment = Environment(repository, tmp_path)
    environment.install(source(repository, tmp_path))
    environment.install(source(repository / "native", tmp_path), **(NO_COMPILER if source is wheel else {}))
    assert "Backend: native" in environment.demo("cffi")
