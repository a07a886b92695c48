"""One run of libFuzzer: `python -m fuzz.worker TARGET FINDINGS INPUTS [FLAG...]`.

An exception does not end it. The first input to raise each kind from each line is kept, with its traceback.
"""

import importlib
import random
import resource
import sys
import traceback
from pathlib import Path

import atheris

MAX_INPUT_BYTES = 1 << 14


def record(error: Exception, data: bytes, findings: Path) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if any(part.startswith("singe") for part in Path(frame.filename).parts[-4:])]
    place = (ours or frames)[-1]
    path = findings / f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}.bin"
    if not path.exists():
        path.write_bytes(data)
        path.with_suffix(".txt").write_text("".join(traceback.format_exception(error)), errors="backslashreplace")
        print(f"finding: {path}", file=sys.stderr)


def main(name: str, findings: str, *arguments: str) -> None:
    target = importlib.import_module(f"fuzz.{name}")
    if hasattr(target, "ADDRESS_SPACE"):
        resource.setrlimit(resource.RLIMIT_AS, (target.ADDRESS_SPACE, target.ADDRESS_SPACE))

    def check(data: bytes) -> None:
        try:
            target.check(data)
        except Exception as error:
            record(error, data, Path(findings))

    def mutate(data: bytes, limit: int, seed: int) -> bytes:
        chance = random.Random(seed)
        if not hasattr(target, "mutate") or chance.random() < 0.25:
            return atheris.Mutate(data, min(limit, len(data) + 64))
        return target.mutate(data, chance, lambda part: atheris.Mutate(part, len(part) + 32))[:limit]

    atheris.Setup([sys.argv[0], f"-max_len={MAX_INPUT_BYTES}", *arguments], check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    # Most of singe is imported on first use, so the hook stays for the whole run.
    with atheris.instrument_imports(include=["singe", "singe_native"]):
        main(*sys.argv[1:])
