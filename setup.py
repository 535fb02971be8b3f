"""Map the sibling folders into one package and build the kernels once per instruction set."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

SIBLINGS = ["cli", "hw_models", "kernels"]
# NEUROSNN_CHECKED=1 builds with bounds checks, AddressSanitizer and UBSan.
CHECKED = os.environ.get("NEUROSNN_CHECKED") == "1"
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if CHECKED else []
# Contraction into FMA would make float results depend on the instruction set.
FLAGS = ["-O1" if CHECKED else "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", *SANITIZE]

instruction_sets = {"portable": []}
if sysconfig.get_platform().endswith("x86_64"):
    instruction_sets["avx2"] = ["-mavx2", "-mfma", "-mbmi", "-mbmi2"]
    instruction_sets["avx512"] = [
        "-mavx512f",
        "-mavx512bw",
        "-mavx512dq",
        "-mavx512vl",
        "-mavx512vnni",
        "-mavx512vbmi2",
        *instruction_sets["avx2"],
    ]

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
    options={
        "build": {"build_base": "build/checked" if CHECKED else "build"},
        "build_ext": {"parallel": os.cpu_count()},
    },
)
