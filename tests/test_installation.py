"""The two distributions, installed outside the checkout in each way that users may."""

import shutil
import sys
import zipfile

import pytest

from .conftest import ROOT, program
from .processes import succeed

pytestmark = pytest.mark.slow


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


def built(repository, folder, kind):
    for project in (repository, repository / "native"):
        succeed(sys.executable, "-m", "build", kind, "--outdir", folder, project, cwd=folder)
    return sorted(folder.iterdir())


def wheels(repository, folder):
    pure, native = built(repository, folder, "--wheel")
    assert pure.name.endswith("py3-none-any.whl")
    with zipfile.ZipFile(pure) as wheel:
        assert "singe/py.typed" in wheel.namelist()
        assert b"Requires-Dist" not in wheel.read(next(name for name in wheel.namelist() if name.endswith("METADATA")))
    return pure, native


def source_distributions(repository, folder):
    return built(repository, folder, "--sdist")


def git_urls(repository, folder):
    return f"git+{repository.as_uri()}", f"git+{repository.as_uri()}#subdirectory=native"


@pytest.mark.parametrize("source", [wheels, source_distributions, git_urls])
def test_an_installed_singe_runs_the_example(source, repository, tmp_path):
    (tmp_path / "dist").mkdir()
    pure, native = source(repository, tmp_path / "dist")
    succeed(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    example = [python, shutil.copytree(repository / "examples", tmp_path / "examples") / "semantic_search.py"]

    # With --no-deps, no index is asked for either name. `pip check` shows that nothing more was wanted.
    succeed(*pip, "install", "--no-deps", pure, cwd=tmp_path)
    alone = succeed(python, "-c", "import singe; print(singe.ones(3).sum().item())", cwd=tmp_path)
    assert (alone.stdout, alone.stderr) == ("3.0\n", "")
    succeed(*pip, "install", "--no-deps", native, cwd=tmp_path)
    succeed(*pip, "install", "cffi", "huggingface_hub", "tokenizers", cwd=tmp_path)
    succeed(*pip, "check", cwd=tmp_path)

    done = succeed(*example, cwd=tmp_path)
    assert "Backend: native" in done.stderr
    assert "Knead the dough" in done.stdout.splitlines()[1]
