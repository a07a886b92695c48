"""Running code in a new interpreter."""

import os
import subprocess
import sys
import textwrap

from .conftest import ROOT


def run(*command, cwd=ROOT, **variables):
    """Run a command without the `SINGE_*` variables of this process, and with those given."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("SINGE_", "PYTHONPATH"))}
    return subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True, text=True)


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def script(source, seconds=120, **variables):
    """What some code prints. It must end in time, with no failure and no complaint."""
    watchdog = f"import faulthandler; faulthandler.dump_traceback_later({seconds}, exit=True)\n"
    done = succeed(sys.executable, "-c", watchdog + textwrap.dedent(source), **variables)
    assert not done.stderr, done.stderr
    return done.stdout


def bare_python(code, *folders, **variables):
    """Run code with the standard library, singe and these folders alone: no installed package, so no plugin."""
    path = os.pathsep.join(map(str, [ROOT / "portable", *folders]))
    return run(sys.executable, "-S", "-c", code, PYTHONPATH=path, **variables)
