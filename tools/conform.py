"""Runs the conformance suite on the plugin, with each of its instruction sets, on one thread and on several.

`tools.platforms` starts this under an emulator or a sanitizer, so it needs nothing but singe and cffi.
"""

import argparse
import platform

import singe as sg
import singe_native
from singe.testing import check_backend, samples
from singe_native import tuning

# Smaller blocks otherwise have slack, which would hide an overrun.
tuning.SMALL_BLOCK_BYTES = tuning.RECYCLED_BLOCK_BYTES = -1
# Samples are small, and should reach the pool all the same.
tuning.WORK_PER_THREAD = 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simd", nargs="+", required=True, help="the instruction sets that the plugin must offer")
    parser.add_argument("--per-case", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    offered = singe_native.instruction_sets()
    if offered != options.simd:
        raise SystemExit(f"the plugin offers {offered}, not {options.simd}")
    settings = [{"native": True, "simd": simd, "threads": threads} for simd in offered for threads in (1, 3)]
    chosen = samples(per_case=options.per_case, large=False, seed=options.seed)
    # Narrow products are the one thing that differs between CPUs of one instruction set, so they are always sampled.
    narrow = samples(dtypes=[sg.int8, sg.uint8, sg.bfloat16], per_case=6, large=False, seed=options.seed)
    chosen += [sample for sample in narrow if sample.case.name.startswith("matmul")]
    check_backend("cpu", chosen, settings)
    print(f"{len(chosen)} samples on {platform.machine()} with simd in {offered}")


if __name__ == "__main__":
    main()
