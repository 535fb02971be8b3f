"""Map the sibling folders into one package and build the kernels once per instruction set."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

SIBLINGS = ["cli", "hw_models", "kernels"]
# NEUROSNN_CHECKED=1 builds with bounds checks, AddressSanitizer and UBSan.
CHECKED = os.environ.get("NEUROSNN_CHECKED") == "1"
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if CHECKED else []
# Only short loops gain from unrolling. One over a few rows would just get more branches to mispredict.
OPTIMIZE = ["-O1"] if CHECKED else ["-O3", "-funroll-loops", "--param=max-unrolled-insns=40"]
# Contraction into FMA would make float results depend on the instruction set.
FLAGS = [*OPTIMIZE, "-g0", "-ffp-contract=off", "-fno-math-errno", *SANITIZE]

# kernels/processor.h asks the processor for the same features.
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2"]
AVX512 = [*AVX2, *(f"-mavx512{part}" for part in ("f", "bw", "dq", "vl", "vnni", "vbmi2"))]


def builds_for_x86_alone() -> bool:
    """On macOS, ARCHFLAGS overrides the architectures that Python itself was built for."""
    architectures = [word for word in os.environ.get("ARCHFLAGS", "").split() if word != "-arch"]
    return all(name.endswith(("x86_64", "amd64")) for name in architectures or [sysconfig.get_platform()])


class BuildKernels(build_ext):
    """Microsoft's compiler has no vector types, so on Windows clang-cl takes its place. Its linker stays."""

    def build_extensions(self) -> None:
        if self.compiler.compiler_type == "msvc":
            self.compiler.initialize()
            self.compiler.cc = "clang-cl.exe"
            for extension in self.extensions:
                extension.extra_compile_args = [f"/clang:{flag}" for flag in extension.extra_compile_args]
        super().build_extensions()


# The portable build uses SSE2 on x86 and NEON on Arm, which every 64-bit processor of those kinds has.
instruction_sets = {"portable": []} | ({"avx2": AVX2, "avx512": AVX512} if builds_for_x86_alone() else {})

extensions = [
    Extension(
        f"neurosnn.kernels.{name}",
        [f"kernels/{name}.pyx"],
        include_dirs=["kernels"],
        depends=[str(header) for header in Path("kernels").glob("*.h")],
        extra_compile_args=FLAGS + flags,
        extra_link_args=SANITIZE,
    )
    for name, flags in (instruction_sets | {"signals": []}).items()
]

setup(
    packages=sorted({*find_packages(include=["neurosnn", "neurosnn.*"]), *(f"neurosnn.{name}" for name in SIBLINGS)}),
    package_dir={"neurosnn": "neurosnn"} | {f"neurosnn.{name}": name for name in SIBLINGS},
    package_data={"": ["py.typed", "*.pyi", "*.toml", "*.json", "templates/*", "templates/*/*", "templates/*/*/*"]},
    include_package_data=False,
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    cmdclass={"build_ext": BuildKernels},
    options={
        "build": {"build_base": "build/checked" if CHECKED else "build"},
        "build_ext": {"parallel": os.cpu_count()},
    },
)
