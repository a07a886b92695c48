"""Package singe for MicroPython.

python -m tools.boards manifest       # rewrite package.json, which `mip` reads
python -m tools.boards mpy [FOLDER]   # precompile the modules into FOLDER/singe
"""

import argparse
import ast
import json
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent
PORTABLE = ROOT / "portable"

FULL_PYTHON_ONLY = {
    *["reference.kernels", *(f"kernel.{path.stem}" for path in (PORTABLE / "singe" / "kernel").glob("*.py"))],
    *(f"graph.{path.stem}" for path in (PORTABLE / "singe" / "graph").glob("[!_]*.py") if path.stem != "compiling"),
    *["__main__", "cli.__init__", "cli.arguments", "cli.converting", "cli.describing", "cli.feeds", "cli.files"],
    *["cli.output", "cli.running"],
    *["core.hints", "tuning.__init__", "tuning.checking", "tuning.folder", "tuning.tuner"],
    *["exchange.addresses", "exchange.capsules", "exchange.dlpack", "exchange.pickling"],
    *["core.exits", "core.forks"],
    *["formats.archives", "formats.borrowing", "formats.containers", "formats.pytorch", "formats.temporaries"],
    "formats.unpickling",
}


def modules():
    """The files that MicroPython may load, as paths below portable/."""
    paths = sorted(path.relative_to(PORTABLE) for path in (PORTABLE / "singe").rglob("*.py"))
    return [path for path in paths if ".".join(path.with_suffix("").parts[1:]) not in FULL_PYTHON_ONLY]


def manifest():
    """The text of package.json. Its sources are relative, so it serves from any address."""
    version = re.search(r'__version__ = "(.+)"', (PORTABLE / "singe" / "__init__.py").read_text())[1]
    rows = ",\n".join("    " + json.dumps([path.as_posix(), f"portable/{path.as_posix()}"]) for path in modules())
    return f'{{\n  "version": "{version}",\n  "urls": [\n{rows}\n  ]\n}}\n'


def precompile(folder, compiler="mpy-cross"):
    """Write each module's bytecode below `folder`/singe, and remove that of modules that have gone."""
    for stale in (folder / "singe").rglob("*.mpy"):
        stale.unlink()
    for path in modules():
        target = folder / path.with_suffix(".mpy")
        target.parent.mkdir(parents=True, exist_ok=True)
        # -O3 drops line numbers, and the source's name is kept short: both would stay in the heap.
        command = [compiler, "-O3", "-s", path.name, "-o", target, "-"]
        source = _without_typing((PORTABLE / path).read_text(encoding="utf-8"))
        subprocess.run(command, input=_with_methods_as_text(_with_exports_as_text(source)).encode(), check=True)


def _without_typing(source):
    """MicroPython's compiler drops a block under a private constant, and with it the names that it would intern."""
    source = source.replace("TYPE_CHECKING = False", "_TYPING = const(0)")
    return source.replace("if TYPE_CHECKING:", "if _TYPING:")


def _with_exports_as_text(source):
    """Turn a package's table of exports into one string, since each short one costs several times its length."""
    for node in ast.walk(ast.parse(source)) if "exports(" in source else ():
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "exports":
            rows = [f"{path}:{' '.join(words.split())};" for path, words in ast.literal_eval(node.args[1]).items()]
            return source.replace(ast.get_source_segment(source, node.args[1]), repr("".join(rows)))
    return source


def _with_methods_as_text(source):
    """Turn a class's `name = module.function`, where `module` is a `Methods`, into a word that the module promises.

    MicroPython interns every name in a module for good, and its pools of names double in size. Most of the
    tensor's methods are never called. Special methods stay as they are, since they must be in the class.
    """
    words = {module: [] for module in re.findall(r"(\w+) = Methods\(", source)}
    if not words:
        return source
    lines = source.splitlines()
    for statement in (each for node in ast.parse(source).body if isinstance(node, ast.ClassDef) for each in node.body):
        methods = methods_bound_by(statement)
        if methods and all(module in words and not name.startswith("__") for name, module, _ in methods):
            for name, module, function in methods:
                words[module].append(name if name == function else f"{name}={function}")
            lines[statement.lineno - 1 : statement.end_lineno] = [""] * (statement.end_lineno - statement.lineno + 1)
    return "\n".join(lines + [f"{module}.promise({' '.join(found)!r})" for module, found in words.items() if found])


def methods_bound_by(statement):
    """The name, the module and the function of each `name = module.function` in a statement."""
    if not isinstance(statement, ast.Assign):
        return []
    values, *targets = [getattr(node, "elts", [node]) for node in (statement.value, *statement.targets)]
    if not all(isinstance(value, ast.Attribute) for value in values):
        return []
    pairs = [pair for names in targets for pair in zip(names, values, strict=True)]
    return [(name.id, ast.unparse(value.value), value.attr) for name, value in pairs]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("product", choices=["manifest", "mpy"])
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "build" / "mpy")
    args = parser.parse_args()
    if args.product == "manifest":
        (ROOT / "package.json").write_text(manifest())
    else:
        precompile(args.folder, shutil.which("mpy-cross") or parser.error("mpy-cross is not on PATH"))


if __name__ == "__main__":
    main()
