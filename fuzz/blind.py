"""A worker that needs no fuzzer: `python -m fuzz.blind TARGET FINDINGS SECONDS` checks random bytes.

It is for targets that run under AddressSanitizer, whose own symbols keep coverage from libFuzzer.
"""

import faulthandler
import hashlib
import importlib
import os
import sys
import time
from pathlib import Path

from .worker import record

SECONDS_AN_INPUT = 120


def main(name: str, findings: str, seconds: str) -> None:
    target, deadline, count = importlib.import_module(f"fuzz.{name}"), time.monotonic() + int(seconds), 0
    while time.monotonic() < deadline:
        data = os.urandom(target.RANDOM_BYTES)
        pending = Path(findings, f"crash-{hashlib.sha1(data).hexdigest()}")  # which stays if the process dies
        pending.write_bytes(data)
        faulthandler.dump_traceback_later(SECONDS_AN_INPUT, exit=True)
        try:
            target.check(data)
        except Exception as error:
            record(error, data, Path(findings))
        pending.unlink()
        count += 1
    print(f"{name}: {count} inputs", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
