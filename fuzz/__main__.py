"""A campaign: seeds a corpus, and restarts the worker whenever a crash or a hang ends it."""

import argparse
import hashlib
import importlib
import subprocess
import sys
import time
from pathlib import Path

from . import TARGETS

SECONDS_AN_INPUT = 20
RESIDENT_MEGABYTES = 2048


def seed(target: str, inputs: Path) -> None:
    for data in importlib.import_module(f"fuzz.{target}").seeds():
        (inputs / hashlib.sha1(data).hexdigest()).write_bytes(data)


def work(target: str, inputs: Path, findings: Path, seconds: int) -> int:
    if hasattr(importlib.import_module(f"fuzz.{target}"), "RANDOM_BYTES"):
        return subprocess.run([sys.executable, "-m", "fuzz.blind", target, findings, str(seconds)]).returncode
    flags = {
        "max_total_time": seconds,
        "timeout": SECONDS_AN_INPUT,
        "rss_limit_mb": RESIDENT_MEGABYTES,
        "artifact_prefix": f"{findings}/",
        "print_final_stats": 1,
    }
    command = [sys.executable, "-m", "fuzz.worker", target, findings, inputs]
    return subprocess.run(command + [f"-{name}={value}" for name, value in flags.items()]).returncode


def campaign(target: str, corpus: Path, seconds: int) -> list[Path]:
    """The findings of this campaign and of earlier ones that have not been deleted."""
    inputs, findings = corpus / "inputs", corpus / "findings"
    for folder in (inputs, findings):
        folder.mkdir(parents=True, exist_ok=True)
    seed(target, inputs)
    deadline = time.monotonic() + seconds
    while (left := round(deadline - time.monotonic())) > 0:
        known = set(findings.iterdir())
        status = work(target, inputs, findings, left)
        if not status:
            break
        fatal = [path for path in findings.glob("*-*") if not path.suffix]  # libFuzzer's, named KIND-SHA1
        blocking = [path for path in (inputs / each.name.rpartition("-")[2] for each in fatal) if path.exists()]
        for path in blocking:  # it would end every restart
            path.unlink()
        if not blocking and known == set(findings.iterdir()):
            sys.exit(f"fuzz: the worker for {target} ended with status {status}, and left no new finding")
    return sorted(path for path in findings.iterdir() if path.suffix != ".txt")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description="Fuzz singe. Exits with 1 on a finding.")
    parser.add_argument("targets", nargs="+", choices=[*TARGETS, "all"], metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=900, help="for each target (default: 900)")
    parser.add_argument("--corpus", type=Path, default=Path("build/fuzz"), help="gets a folder for each target")
    options = parser.parse_args()
    targets = TARGETS if "all" in options.targets else options.targets
    found = {target: campaign(target, options.corpus / target, options.seconds) for target in targets}
    for target, paths in found.items():
        print(f"{target}: {len(paths)} findings", *paths, sep="\n  ")
    sys.exit(any(found.values()))


if __name__ == "__main__":
    main()
