"""Checks the plugin on other CPUs and under sanitizers. It runs on x86-64 Linux, from `make test-platforms`.

Each check makes its own build under build/platforms, and the checks run side by side. With `--sanitized`, it instead
runs Python with the arguments that follow, on the sanitizers' build.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parent.parent
NATIVE = ROOT / "native"
HOME = ROOT / "build" / "platforms"
ARM_PREFIX = HOME / "aarch64-python"  # which platforms.mk installs


class Failure(Exception):
    pass


def run(*command, cwd=ROOT, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SINGE_")}
    done = subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"{' '.join(map(str, command))}\nended with {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def build(name, flags, **variables):
    """A folder that holds a build of the plugin. The last one's C is used again if nothing about it has changed."""
    folder, sources = HOME / name, [NATIVE / "setup.py", *sorted(NATIVE.glob("csrc/**/*.[ch]"))]
    recipe = repr([sys.version, flags, variables, [path.read_bytes() for path in sources]])
    stamp, setup = folder / hashlib.sha256(recipe.encode()).hexdigest(), [sys.executable, "setup.py", "--quiet"]
    if stamp.exists():
        command = ["build_py", "--force", "--build-lib", folder / "lib"]
    else:
        shutil.rmtree(folder, ignore_errors=True)
        command = ["build", "--build-base", folder, "--build-lib", folder / "lib"]
    run(*setup, *command, cwd=NATIVE, SINGE_BUILD_FLAGS=f"-Werror {flags}", **variables)
    stamp.touch()
    return folder / "lib"


def path_with(plugin):
    return os.pathsep.join(map(str, [ROOT / "portable", plugin]))


def conform(python, plugin, simd, per_case, seed, **variables):
    arguments = ["--simd", *simd, "--per-case", str(per_case), "--seed", str(seed)]
    return run(*python, "-m", "tools.conform", *arguments, PYTHONPATH=path_with(plugin), **variables)


def host_instruction_sets():
    import singe_native

    return singe_native.instruction_sets()


def aarch64(full):
    """NEON and plain C, on a CPU with every extension and on one with none."""
    (headers,) = ARM_PREFIX.glob("include/python3.*")
    plugin = build(
        "aarch64",
        "" if full else "-O1",
        CC="aarch64-linux-gnu-gcc",
        CFLAGS=f"-I{headers}",
        _PYTHON_HOST_PLATFORM="linux-aarch64",
        SETUPTOOLS_EXT_SUFFIX=".so",
    )
    for seed, cpu in enumerate(["max", "cortex-a53"]):
        python = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", cpu, ARM_PREFIX / "bin" / "python3"]
        yield f"{cpu}: " + conform(python, plugin, ["neon", "off"], 3 if full else 2, seed)


def nehalem(full):
    """The installed build must notice that a CPU has no AVX, and then use none."""
    import singe_native

    python = ["qemu-x86_64", "-cpu", "Nehalem", sys.executable]
    yield conform(python, Path(singe_native.__file__).parent.parent, ["off"], 3 if full else 2, 2)


def sanitized(full):
    """A build for AddressSanitizer and UBSan, its instruction sets, and the variables that it needs.

    They cannot see into masked loads, so plain C matters as much as the rest.
    """
    *wide, plain = host_instruction_sets()
    simd = [*(wide if full else wide[:1]), plain]
    sanitizers = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
    plugin = build("address", f"-O0 -g1 {sanitizers}", CC="gcc", SINGE_BUILD_SIMD=",".join(simd))
    variables = {
        # The sanitizer must find the C++ runtime as it starts, or PyTorch's first exception ends the process.
        "LD_PRELOAD": " ".join(run("gcc", f"-print-file-name={name}.so") for name in ("libasan", "libstdc++")),
        "ASAN_OPTIONS": "detect_leaks=0:max_malloc_fill_size=1000000:malloc_context_size=8",
    }
    return plugin, simd, variables


def address(full):
    plugin, simd, variables = sanitized(full)
    yield conform([sys.executable], plugin, simd, 8 if full else 4, 3, PYTHONMALLOC="malloc", **variables)

    # Samples are small, since the reference is slow. These tests reach the paths that only large inputs take.
    areas = (
        ["kernels", "products", "composites", "fft", "linalg", "layers", "coupled", "corners"] if full else ["kernels"]
    )
    pytest = [sys.executable, "-m", "pytest", "--capture=sys", "-p", "no:cacheprovider", "-m", "not slow"]
    tests = [f"tests/test_native_{area}.py" for area in areas]
    tests.append("tests/test_random_programs.py")
    yield run(*pytest, *tests, PYTHONPATH=path_with(plugin), HYPOTHESIS_PROFILE="quick", **variables).splitlines()[-1]


def thread(full):
    """The pool and the allocator under ThreadSanitizer."""
    sources = [NATIVE / "csrc" / "runtime" / name for name in ("allocator.c", "interrupts.c", "os.c", "pool.c")]
    flags = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-fsanitize=thread", f"-I{NATIVE / 'csrc'}"]
    run("gcc", *flags, ROOT / "tests" / "native" / "pool_stress.c", *sources, "-o", HOME / "pool_stress")
    for _ in range(3 if full else 1):
        yield run(HOME / "pool_stress")


def clang(full):
    """The other compiler builds everything without a warning, and its build conforms."""
    plugin = build("clang", "-O1" if full else "-O0", CC="clang")
    yield conform([sys.executable], plugin, host_instruction_sets(), 4 if full else 2, 4)


def windows(full):
    """The runtime compiles against MinGW's headers. Nothing is run."""
    target = ["--target=x86_64-w64-mingw32", "-isystem", "/usr/x86_64-w64-mingw32/include"]
    sources = sorted(NATIVE.glob("csrc/runtime/*.c"))
    run("clang", *target, "-std=gnu11", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", *sources)
    yield f"{len(sources)} files compile"


CHECKS = {check.__name__: check for check in (aarch64, address, clang, nehalem, thread, windows)}  # the slowest first


def passes(name, full):
    start = time.monotonic()
    try:
        for outcome in CHECKS[name](full):
            print(f"{name}: {outcome} ({time.monotonic() - start:.0f} s)", flush=True)
    except (Failure, FileNotFoundError) as failure:
        print(f"{name} FAILED: {failure}", flush=True)
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"some of {', '.join(CHECKS)}; by default all")
    parser.add_argument("--full", action="store_true", help="more samples, instruction sets and optimization")
    parser.add_argument("--sanitized", nargs=argparse.REMAINDER, help="as in: --sanitized -m fuzz programs")
    options = parser.parse_args()
    if options.sanitized:
        plugin, _, variables = sanitized(options.full)
        environment = os.environ | variables | {"PYTHONPATH": path_with(plugin)}
        sys.exit(subprocess.run([sys.executable, *options.sanitized], env=environment).returncode)
    if unknown := set(options.checks) - set(CHECKS):
        parser.error(f"there are no checks named {sorted(unknown)}")
    HOME.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(lambda name: passes(name, options.full), options.checks or CHECKS))
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
