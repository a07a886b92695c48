"""The runtimes that `make runtimes` installs, and how to run a module on each."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .boards import PORTABLE, ROOT

HOME = ROOT / ".runtimes"


@dataclass(frozen=True)
class Runtime:
    name: str
    evidence: Path  # exists once the runtime is installed
    command: tuple

    def run(self, module, *arguments):
        """The values that `main(*arguments)`, a generator in a module of this repository, yields on this runtime.

        Arguments travel by their repr, and values as JSON. The working folder is a new, empty one.
        """
        return [json.loads(line) for line in self.lines(module, *arguments)]

    def lines(self, module, *arguments):
        code = f"import json\nfrom {module} import main\nlines = map(json.dumps, main(*{arguments!r}))\n"
        if self.command[0] == "node":
            rest = [code, PORTABLE, ROOT / module.split(".")[0]]
        else:
            rest = ["-c", code + "for line in lines: print(line)"]
        path = os.pathsep.join(map(str, [PORTABLE, ROOT]))
        environment = {"PATH": os.environ["PATH"], "PYTHONPATH": path, "MICROPYPATH": path + ":.frozen"}
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run([*self.command, *rest], cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode or done.stderr:
            raise RuntimeError(f"{self.name} ended with status {done.returncode}:\n{done.stdout[-200:]}{done.stderr}")
        return done.stdout.splitlines()


def _program(name, path, *options):
    return Runtime(name, HOME / path, (HOME / path, *options))


def _wasm(name, path):
    module = HOME / "npm" / "node_modules" / path
    return Runtime(name, module, ("node", ROOT / "tools" / "wasm.mjs", module))


# -S hides site-packages, and with it any plugin.
HOST = _program(f"CPython {sys.version_info.major}.{sys.version_info.minor}", sys.executable, "-S")
RUNTIMES = {
    "cpython3.10": _program("CPython 3.10", "cpython3.10/bin/python", "-S"),
    "cpython3.14": _program("CPython 3.14", "cpython3.14/bin/python", "-S"),
    "cpython3.14t": _program("CPython 3.14, no GIL", "cpython3.14t/bin/python", "-S"),
    "pypy": _program("PyPy 3.9", "pypy/bin/python", "-S"),
    "pyodide": _wasm("Pyodide", "pyodide/pyodide.mjs"),
    "micropython": _program("MicroPython, 64-bit unix", "micropython/bin/micropython", "-X", "heapsize=64M"),
    "micropython-wasm": _wasm(
        "MicroPython, 32-bit wasm", "@micropython/micropython-webassembly-pyscript/micropython.mjs"
    ),
}
WITH_PLUGIN = {
    key: Runtime(f"{RUNTIMES[key].name}, plugin", HOME / f"{key}.plugin", (RUNTIMES[key].evidence, "-s"))
    for key in ("cpython3.14t", "pypy")
}
