"""Print a Markdown table of the pure-Python core's CPU time and heap on each runtime that `make runtimes` installs."""

import argparse

from tools.runtimes import HOST, RUNTIMES

from .portable_cases import CASES


def figures(runtime, scale):
    return [value for value in runtime.run("benchmarks.portable_cases", scale) if value is not None]


def print_row(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def main():
    known = {"host": HOST} | RUNTIMES
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=known, default=list(known))
    parser.add_argument("--scale", type=float, default=1.0, help="measure for this many times the usual length")
    args = parser.parse_args()
    runtimes = [known[key] for key in args.only]
    if absent := [runtime.name for runtime in runtimes if not runtime.evidence.exists()]:
        parser.error(f"run `make runtimes` to install {'; '.join(absent)}")

    print_row(["Runtime", *[name for name, _ in CASES], "Heap"])
    print("|---|" + "--:|" * (len(CASES) + 1))
    for runtime in runtimes:
        times = [f"{float(f'{seconds * 1000:.2g}'):g} ms" for seconds in figures(runtime, args.scale)]
        print_row([runtime.name, *times, f"{figures(runtime, None)[0] / 1e6:.2f} MB"])


if __name__ == "__main__":
    main()
