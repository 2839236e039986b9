"""Compile the Cython modules, the kernels once for each instruction set.

PUFAST_NO_OPENMP=1 builds without threads. PUFAST_SANITIZE=1 is for `make sanitize`.
PUFAST_QUICK_BUILD=1 optimises only the kernels, for checks of the packaging.
"""

import os
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

X86_FLAGS = {
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mavx2", "-mfma", "-mavx512f", "-mavx512dq"],
}
THREADED = ("runtime", "reduction", "per_row")
# No -ffast-math: it would make the whole process flush subnormal numbers.
GNU_FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv"]
SANITIZE = os.environ.get("PUFAST_SANITIZE") == "1"
QUICK = os.environ.get("PUFAST_QUICK_BUILD") == "1"
SANITIZER_FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
OPENMP_PROBE = "#include <omp.h>\nint main(void) { return !omp_get_max_threads(); }\n"
# Cython's code for memoryviews, which would otherwise be half of each module.
SHARED = "pufast._cyutility"
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": SANITIZE,
    "wraparound": False,
    "cdivision": True,
    "show_performance_hints": not SANITIZE,
}


class BuildExtensions(build_ext):
    """Run Cython only for a build, and choose flags once the compiler is known."""

    def run(self) -> None:
        translated = cythonize(
            self.extensions,
            build_dir="build/cython",
            compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=SHARED,
        )
        for extension, in_c in zip(self.extensions, translated, strict=True):
            extension.sources = in_c.sources
        super().run()

    def build_extensions(self) -> None:
        gnu = self.compiler.compiler_type != "msvc"
        compile_openmp, link_openmp = self.openmp_flags(gnu)
        for extension in self.extensions:
            name = extension.name.rpartition(".")[2]
            if gnu:
                extension.extra_compile_args = GNU_FLAGS + X86_FLAGS.get(name, [])
            if gnu and QUICK and name not in ("baseline", *X86_FLAGS):
                extension.extra_compile_args += ["-O0"]
            if name in THREADED:
                extension.extra_compile_args += compile_openmp
                extension.extra_link_args += link_openmp
            if SANITIZE:
                extension.extra_compile_args += [*SANITIZER_FLAGS, "-O1", "-g1"]
                extension.extra_link_args += SANITIZER_FLAGS
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def openmp_flags(self, gnu: bool) -> tuple[list[str], list[str]]:
        """Compiler and linker flags that give OpenMP; empty if none do."""
        if os.environ.get("PUFAST_NO_OPENMP") == "1":
            return [], []
        if not gnu:
            return ["/openmp"], []
        for compiling, linking in (
            (["-fopenmp"], ["-fopenmp"]),
            (["-Xpreprocessor", "-fopenmp"], ["-lomp"]),  # Apple's clang
        ):
            with tempfile.TemporaryDirectory() as folder:
                source = Path(folder, "probe.c")
                source.write_text(OPENMP_PROBE)
                try:
                    objects = self.compiler.compile(
                        [str(source)], folder, extra_postargs=compiling
                    )
                    self.compiler.link_executable(
                        objects, "probe", folder, extra_postargs=linking
                    )
                except (CompileError, LinkError):
                    continue
            return compiling, linking
        print("OpenMP was not found: pufast will use one thread.", file=sys.stderr)
        return [], []


def extensions() -> list[Extension]:
    x86 = sysconfig.get_platform().endswith("x86_64")
    return [
        Extension(
            ".".join(source.with_suffix("").parts),
            [source.as_posix()],
            include_dirs=["pufast/_kernels", numpy.get_include()],
            depends=[header.as_posix() for header in source.parent.glob("*.h")],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        )
        for source in sorted(Path("pufast").rglob("*.pyx"))
        if x86 or source.stem not in X86_FLAGS
    ]


setup(
    cmdclass={"build_ext": BuildExtensions},
    ext_modules=[Extension(SHARED, ["pufast/_cyutility.c"]), *extensions()],
)
