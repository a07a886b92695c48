"""The manual: its code runs and gives what it shows, and what it names exists.

A page's Python blocks are one program. A comment `# -> value` is the `repr` of its line, and a `text` block straight
after a Python block is what that prints.
"""

import re
import shlex
import shutil
import sys
from functools import cache

import numpy as np
import pytest
import tomllib
import torch
from markdown_it import MarkdownIt

import singe as sg

from . import onnx_models
from .conftest import ROOT, configured, missing, program
from .gpus import NAMES, gpu_named
from .processes import succeed

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

NEXT_BLOCK = "<next block>"
PRELUDE = f"""\
import singe
model = singe.nn.Linear(8, 3)

def shows(value, text):
    assert "".join(repr(value).split()) == "".join(text.split()), value

def next_block():
    print({NEXT_BLOCK!r}, end="")
"""
# MicroPython's installer is tested with the other runtimes.
MIP = f"import os\ndef install(url): assert os.path.isfile(os.path.join({str(ROOT)!r}, url.split('/')[-1]))"

OTHER_PROGRAMS = {"asv", "cd", "git", "micromamba", "micropython", "pytest"}


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page, language):
    return [token for token in tokens(page) if token.type == "fence" and token.info == language]


def inline(page, *kinds):
    return [child for token in tokens(page) for child in token.children or () if child.type in kinds]


def commands(page):
    """Each command of the shell blocks as words, without comments or the variables that are set for it."""
    lines = "".join(block.content for block in blocks(page, "sh")).replace("\\\n", "").replace("&&", "\n").splitlines()
    return [words for line in lines if (words := shlex.split(re.sub(r"^(\w+=\S+ )*", "", line), comments=True))]


def for_pages(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: page.stem)


@pytest.fixture
def folder(tmp_path):
    """The files that the examples take for granted."""
    weight = np.ones((8, 3), np.float32)
    ports = [onnx_models.port(name, weight, ["batch", size]) for name, size in (("x", 8), ("y", 3))]
    graph = onnx_models.graph([onnx_models.node("MatMul", "x weight")], ports[:1], ports[1:], weight=weight)
    (tmp_path / "model.onnx").write_bytes(onnx_models.model(graph).SerializeToString())
    torch.save(torch.nn.Linear(8, 3).state_dict(), tmp_path / "pytorch_model.bin")
    np.save(tmp_path / "features.npy", np.ones((4, 8), np.float32))
    (tmp_path / "mip.py").write_text(MIP)
    return tmp_path


def run_blocks(page, folder, device, **variables):
    source = "".join(block.content + "next_block()\n" for block in blocks(page, "python"))
    source = re.sub(r"(?m)^( *)(\S.*?) +# -> (.*)", lambda line: f"{line[1]}shows(({line[2]}), {line[3]!r})", source)
    source = re.sub(r'"(cuda|hip|wgpu)"|(?<=^device = )"cpu"', repr(device), source, flags=re.MULTILINE)
    (folder / "page.py").write_text(PRELUDE + source, encoding="utf-8")
    variables |= {"PYTHONPATH": str(ROOT), "SINGE_CACHE": str(folder / "cache")}
    done = succeed(sys.executable, "-W", "error", "page.py", cwd=folder, **variables)
    for block, printed in zip(blocks(page, "python"), done.stdout.split(NEXT_BLOCK)[:-1], strict=True):
        for shown in blocks(page, "text"):
            assert shown.map[0] != block.map[1] + 1 or printed == shown.content


@for_pages(page for page in PAGES if blocks(page, "python") or blocks(page, "sh"))
def test_the_examples_run(page, folder):
    code = "".join(block.content for block in blocks(page, "python"))
    for library in re.findall(r'configure\(blas="(\w+)"', code):
        with configured(blas=library):
            assert sg.features().blas
    for first, *arguments in commands(page):
        if first == "singe":
            succeed(sys.executable, "-m", "singe", *arguments, cwd=folder)
    wants_gpu = re.search(r'(?m)^[^#\n]*"(cuda|hip|wgpu)"', code)
    run_blocks(page, folder, gpu_named("wgpu").name if wants_gpu else "cpu")


@for_pages([ROOT / "README.md", ROOT / "docs" / "guide.md"])
def test_the_first_examples_run_without_the_plugin(page, folder):
    run_blocks(page, folder, "cpu", SINGE_NATIVE="0")


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_guide_runs_on_a_gpu(name, folder):
    run_blocks(ROOT / "docs" / "guide.md", folder, gpu_named(name).name)


@pytest.mark.runtimes
@for_pages(page for page in PAGES if blocks(page, "js"))
def test_the_javascript_runs_under_node(page, tmp_path):
    pyodide = ROOT / ".runtimes" / "npm" / "node_modules" / "pyodide" / "pyodide.mjs"
    pyodide.exists() or missing("run `make runtimes`")
    shutil.make_archive(tmp_path / "singe", "zip", ROOT / "portable", "singe")
    browser = f"""import {{ loadPyodide }} from "{pyodide.as_uri()}"; import {{ readFileSync }} from "node:fs";
        const fetch = async (name) => ({{ bytes: async () => readFileSync(name) }});\n"""
    (tmp_path / "page.mjs").write_text(browser + "".join(block.content for block in blocks(page, "js")))
    assert succeed(program("node"), "page.mjs", cwd=tmp_path).stdout == "tensor(3.)\n"


@cache
def make_targets():
    text = "".join(path.read_text() for path in [ROOT / "Makefile", *ROOT.glob("*.mk"), *ROOT.glob("tools/*.mk")])
    return set(re.findall(r"(?m)^([a-z-]+):(?!=)", text))


def check_command(first, *arguments):
    options = {word.partition("=")[0] for word in arguments if word.startswith("--")}
    if first == "make":
        assert {word for word in arguments if "=" not in word} <= make_targets()
    elif first == "python" and arguments[:2] != ("-m", "singe"):
        script = ROOT / (arguments[1].replace(".", "/") if arguments[0] == "-m" else arguments[0])
        script = script / "__main__.py" if script.is_dir() else script.with_suffix(".py")
        assert script.is_file()
        sources = "".join(path.read_text(encoding="utf-8") for path in script.parent.glob("*.py"))
        assert {option for option in options if f'"{option}"' not in sources} == set()
    elif first.endswith("pip"):
        extras = tomllib.loads((ROOT / "native" / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert set(re.findall(r"native\[(.*?)\]", " ".join(arguments))) <= set(extras)
    else:
        assert first in {"python", "singe", *OTHER_PROGRAMS}


@for_pages(PAGES)
def test_commands_name_real_targets_modules_and_options(page):
    spans = [span.content for span in inline(page, "code_inline")]
    for words in commands(page) + [shlex.split(text) for text in spans if re.match("make |python -m |pip ", text)]:
        check_command(*words)
    assert {token.info for token in tokens(page) if token.type == "fence"} <= {"python", "sh", "js", "text", ""}


def anchors(page):
    pairs = zip(tokens(page), tokens(page)[1:], strict=False)
    titles = [title.content for opening, title in pairs if opening.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """The file and the anchor of each link within the repository."""
    targets = [link.attrs.get("href") or link.attrs["src"] for link in inline(page, "link_open", "image")]
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


@for_pages(PAGES)
def test_links_lead_somewhere(page):
    broken = [
        (path, anchor) for path, anchor in links(page) if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert {path for path, _ in links(PAGES[0])} >= set(PAGES[1:])


@for_pages(PAGES)
def test_the_source_files_that_a_page_names_exist(page):
    named = [
        span.content for span in inline(page, "code_inline") if re.fullmatch(r"[a-z_/]+\.(py|c|h|wgsl)", span.content)
    ]
    assert [name for name in named if not any(path.endswith("/" + name) for path in source_files())] == []


@cache
def source_files():
    folders = ["benchmarks", "examples", "fuzz", "native", "portable", "tests", "tools"]
    return [path.as_posix() for folder in folders for path in (ROOT / folder).rglob("*.*") if "build" not in path.parts]
