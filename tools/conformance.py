"""The whole conformance suite on a device, shared among processes.

python -m tools.conformance cuda [--per-case N] [--workers N]
"""

import argparse
import multiprocessing
import os
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

from singe.testing import Sample, check_backend, samples


@cache
def groups(per_case: int | None) -> list[list[Sample]]:
    """Those of one case and dtype share their compiled kernels. The largest come first, so that none is left over."""
    alike = defaultdict(list)
    for sample in samples(per_case=per_case):
        alike[sample.case, sample.dtype].append(sample)
    return sorted(alike.values(), key=len, reverse=True)


def faults_of(device: str, per_case: int | None, number: int) -> list[str]:
    faults = []
    for sample in groups(per_case)[number]:
        try:
            check_backend(device, [sample])
        except AssertionError as error:
            faults += str(error).splitlines()[1:]
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("--per-case", type=int, help="a seeded choice of so many samples from each case")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    given, start, failed = parser.parse_args(), time.monotonic(), 0
    count, total = len(groups(given.per_case)), sum(map(len, groups(given.per_case)))
    with ProcessPoolExecutor(
        given.workers, multiprocessing.get_context("spawn")
    ) as pool:  # devices do not survive fork
        for number, faults in enumerate(pool.map(partial(faults_of, given.device, given.per_case), range(count)), 1):
            failed += len(faults)
            for fault in faults:
                print(fault.strip(), flush=True)
            if number % (count // 10) == 0:
                print(f"{number} of {count} groups, after {time.monotonic() - start:.0f} s", flush=True)
    print(f"{given.device}: {failed} of {total} samples fail, after {time.monotonic() - start:.0f} s")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
