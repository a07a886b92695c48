"""Builds the extension: the runtime once, and the kernels once for each instruction set and element type.

SINGE_BUILD_SIMD limits the instruction sets that are built besides plain C, as in "avx2" or "off".
SINGE_BUILD_FLAGS come after all other flags, when compiling and when linking.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cffi import FFI
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

MODULE = "singe_native._kernels"
SOURCES = Path("csrc")
FLOATS = ["float32", "float64"]
ELEMENTS = [*FLOATS, "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]

# None of these changes a result: errno and floating-point traps go unobserved, and fusing is always explicit.
FLAGS = ["-std=gnu11", "-O3", "-g0", "-Wall", "-Wextra", "-pthread", "-fvisibility=hidden", "-fwrapv"]
FLAGS += ["-fno-strict-aliasing", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]
# For all but the vector units of floats: the parts of -O3 that the kernels gain from, which build faster.
LIGHTER_GCC_FLAGS = ["-O2", "-ftree-vectorize", "-fvect-cost-model=dynamic", "-funswitch-loops", "-fpeel-loops"]
LIGHTER_GCC_FLAGS += ["--param=max-completely-peel-times=8"]
LAST_FLAGS = shlex.split(os.environ.get("SINGE_BUILD_FLAGS", ""))


def target_machine():
    """The architecture to build for, which `_PYTHON_HOST_PLATFORM` sets in a cross build."""
    machine = sysconfig.get_platform().rpartition("-")[2]
    if machine == "universal2":  # the flags of one architecture's instruction sets do not suit the other
        machine = os.environ.setdefault("ARCHFLAGS", "-arch " + platform.machine()).split()[-1]
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def instruction_sets():
    """The flags of each instruction set to build."""
    avx2 = ["-mavx2", "-mfma", "-mf16c"]
    avx512 = [*avx2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"]
    possible = {"x86_64": {"avx512": avx512, "avx2": avx2}, "aarch64": {"neon": []}}.get(target_machine(), {})
    wanted = set(os.environ.get("SINGE_BUILD_SIMD", "").replace(",", " ").split() or possible)
    if not wanted <= {*possible, "off"}:
        sys.exit(f"SINGE_BUILD_SIMD may name {[*possible, 'off']} on {target_machine()}, not {sorted(wanted)}")
    return {name: flags for name, flags in possible.items() if name in wanted} | {"plain": []}


INSTRUCTION_SETS = instruction_sets()


class BuildKernels(build_ext):
    def finalize_options(self):
        if sys.platform == "win32":  # MSVC has no vector extensions
            self.compiler = self.compiler or "mingw32"
        super().finalize_options()

    def build_extension(self, extension):
        self.is_clang = self.compiler_is_clang()
        units = [(isa, element) for element in ELEMENTS for isa in INSTRUCTION_SETS]  # the slowest first
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            jobs = [pool.submit(self.compile_unit, *unit) for unit in units]
            extension.extra_objects = [self.compile_bindings(), *(job.result() for job in jobs)]
        super().build_extension(extension)
        for header in SOURCES.rglob("*.h"):  # users' kernels are compiled against these
            copy = Path(self.build_lib, "singe_native", header)
            self.mkpath(str(copy.parent))
            self.copy_file(str(header), str(copy))

    def compiler_is_clang(self):
        """Its name does not tell: `cc` may be either, and on macOS `gcc` is clang."""
        command = [self.compiler.compiler_so[0], "--version"]
        if not shutil.which(command[0]):
            sys.exit(f"the plugin needs gcc or clang, and {command[0]!r} was not found. singe also runs without it")
        return "clang" in subprocess.run(command, capture_output=True, text=True).stdout

    def compile(self, source, folder, flags, macros=()):
        (compiled,) = self.compiler.compile(
            [str(source)],
            output_dir=os.path.join(self.build_temp, folder),
            macros=list(macros),
            include_dirs=[str(SOURCES)],
            extra_postargs=FLAGS + flags + LAST_FLAGS,
        )
        return compiled

    def compile_unit(self, isa, element):
        flags = list(INSTRUCTION_SETS[isa])
        if isa == "plain" or element not in FLOATS:
            flags += ["-O2"] if self.is_clang else LIGHTER_GCC_FLAGS
        if self.is_clang:  # kernels join conditions with & on purpose, to keep loops free of branches
            flags += ["-Wno-unknown-warning-option", "-Wno-bitwise-instead-of-logical"]
        elif sys.platform == "win32":  # there gcc cannot align its stack for wide vectors
            flags += ["-Wa,-muse-unaligned-vector-move"]
        macros = [(f"SG_{isa.upper()}", 1), (f"SG_{element.upper()}", 1), ("SG_TABLE", f"sg_{isa}_{element}")]
        return self.compile(SOURCES / "kernels" / "unit.c", f"{isa}-{element}", flags, macros)

    def compile_bindings(self):
        ffi = FFI()
        headers = sorted(SOURCES.glob("api*.h"))
        ffi.cdef(re.sub(r"(?m)^#.*", "", "".join(header.read_text() for header in headers)))
        ffi.set_source(MODULE, "".join(f'#include "{header.name}"\n' for header in headers))
        path = Path(self.build_temp, "bindings.c")
        path.parent.mkdir(parents=True, exist_ok=True)
        ffi.emit_c_code(str(path))
        return self.compile(path, "bindings", ["-O2"])


setup(
    cmdclass={"build_ext": BuildKernels},
    ext_modules=[
        Extension(
            MODULE,
            sources=sorted(str(path) for path in SOURCES.glob("runtime/*.c")),
            depends=sorted(str(path) for path in SOURCES.rglob("*.[ch]")),
            define_macros=[(f"SG_HAS_{isa.upper()}", 1) for isa in INSTRUCTION_SETS],
            include_dirs=[str(SOURCES)],
            libraries=["m"],
            extra_compile_args=FLAGS + LAST_FLAGS,
            extra_link_args=["-pthread", *LAST_FLAGS],
        )
    ],
)
