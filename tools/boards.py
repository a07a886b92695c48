"""Package singe for MicroPython.

python -m tools.boards manifest       # rewrite package.json, which `mip` reads
python -m tools.boards mpy [FOLDER]   # precompile the modules into FOLDER/singe
"""

import argparse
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
    *["tuning.__init__", "tuning.checking", "tuning.folder", "tuning.tuner"],
    *["exchange.addresses", "exchange.capsules", "exchange.dlpack", "exchange.pickling"],
    *["formats.archives", "formats.pytorch", "formats.unpickling"],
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
        subprocess.run(command, input=_without_typing((PORTABLE / path).read_bytes()), check=True)


def _without_typing(source):
    """MicroPython's compiler drops a block under a private constant, and with it the names that it would intern."""
    source = source.replace(b"TYPE_CHECKING = False", b"_TYPING = const(0)")
    return source.replace(b"if TYPE_CHECKING:", b"if _TYPING:")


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
