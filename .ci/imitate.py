#!/usr/bin/env python3
"""clang, with the habits of another compiler: imitate.py apple|msvc ARGUMENTS..."""

import os
import sys
from itertools import pairwise


def apple(arguments: list[str]) -> list[str]:
    """It has no OpenMP of its own, and can build for two processors at once."""
    pairs = [*pairwise(["", *arguments])]
    if any(b == "-fopenmp" and a != "-Xpreprocessor" for a, b in pairs):
        sys.exit("clang: error: unsupported option '-fopenmp'")
    if "-lomp" in arguments and not any(
        a.startswith("-L") and os.path.exists(f"{a[2:]}/libomp.so") for a in arguments
    ):
        sys.exit("ld: library 'omp' not found")
    is_universal = os.environ.get("_PYTHON_HOST_PLATFORM", "").endswith("universal2")
    if is_universal and any("-mavx" in b and a != "-Xarch_x86_64" for a, b in pairs):
        sys.exit("clang: error: unsupported option '-mavx2' for target 'arm64'")
    return [argument for argument in arguments if argument != "-Xarch_x86_64"]


def msvc(arguments: list[str]) -> list[str]:
    """It has none of GNU's extensions."""
    plain = ["-fgnuc-version=0", "-fno-strict-aliasing", "-w"]
    if any(a.endswith(".cpp") for a in arguments):  # GNU's headers need these macros
        plain += ["-D__GCC_ATOMIC_TEST_AND_SET_TRUEVAL=1"]
        plain += ["-D__extern_always_inline=inline"]
    return plain + arguments


if __name__ == "__main__":
    habits = {"apple": apple, "msvc": msvc}[sys.argv[1]]
    os.execvp("clang", ["clang", *habits(sys.argv[2:])])
