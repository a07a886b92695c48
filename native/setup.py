"""Builds the extension: the runtime once, and the kernels once for each instruction set and element type."""

import os
import platform
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cffi import FFI
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

MODULE = "singe_native._kernels"
SOURCES = Path("csrc")
ELEMENTS = ["float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]

INSTRUCTION_SETS = {"plain": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma"]
    INSTRUCTION_SETS["avx512"] = [
        *["-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mfma"],
        "-mprefer-vector-width=512",
    ]

# None of these changes a result: errno and floating-point traps go unobserved, and fusing is always explicit.
FLAGS = ["-std=gnu11", "-O3", "-g0", "-Wall", "-Wextra", "-pthread", "-fvisibility=hidden", "-fwrapv"]
FLAGS += ["-fno-strict-aliasing", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]


class BuildKernels(build_ext):
    def build_extension(self, extension):
        units = [(isa, element) for isa in INSTRUCTION_SETS for element in ELEMENTS]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            extension.extra_objects = list(pool.map(lambda unit: self.compile_unit(*unit), units))
        extension.sources = [*extension.sources, self.write_bindings()]
        super().build_extension(extension)

    def compile_unit(self, isa, element):
        (compiled,) = self.compiler.compile(
            [str(SOURCES / "kernels" / "unit.c")],
            output_dir=os.path.join(self.build_temp, f"{isa}-{element}"),
            macros=[(f"SG_{isa.upper()}", 1), (f"SG_{element.upper()}", 1), ("SG_TABLE", f"sg_{isa}_{element}")],
            extra_postargs=FLAGS + INSTRUCTION_SETS[isa],
        )
        return compiled

    def write_bindings(self):
        ffi = FFI()
        headers = sorted(SOURCES.glob("api*.h"))
        ffi.cdef(re.sub(r"(?m)^#.*", "", "".join(header.read_text() for header in headers)))
        ffi.set_source(MODULE, "".join(f'#include "{header.name}"\n' for header in headers))
        path = os.path.join(self.build_temp, "bindings.c")
        ffi.emit_c_code(path)
        return path


setup(
    cmdclass={"build_ext": BuildKernels},
    ext_modules=[
        Extension(
            MODULE,
            sources=sorted(str(path) for path in SOURCES.glob("runtime/*.c")),
            depends=sorted(str(path) for path in SOURCES.rglob("*.[ch]")),
            include_dirs=[str(SOURCES)],
            libraries=["m"],
            extra_compile_args=FLAGS,
            extra_link_args=["-pthread"],
        )
    ],
)
