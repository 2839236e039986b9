"""Compile the Cython modules, the kernels once for each instruction set.

PUFAST_NO_OPENMP=1 builds without threads. PUFAST_SANITIZE=1 is for `make sanitize`.
PUFAST_QUICK_BUILD=1 optimises only the kernels, for checks of the packaging.
"""

import os
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

GNU_X86 = {
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mavx2", "-mfma", "-mavx512f", "-mavx512dq"],
}
MSVC_X86 = {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
PLATFORM = os.environ.get("_PYTHON_HOST_PLATFORM") or sysconfig.get_platform()
# Where Homebrew, MacPorts and conda keep libomp, which Apple's clang does not bring.
BREW = os.environ.get("HOMEBREW_PREFIX"), "/opt/homebrew", "/usr/local"
LIBOMP = [(f"{at}/opt/libomp/include", f"{at}/opt/libomp/lib") for at in BREW if at]
LIBOMP += [("/opt/local/include/libomp", "/opt/local/lib/libomp")]
LIBOMP += [(f"{sys.base_prefix}/include", f"{sys.base_prefix}/lib")]
THREADED = ("runtime", "reduction", "per_row")
# No -ffast-math: it would make the whole process flush subnormal numbers.
GNU_FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv"]
SANITIZE = os.environ.get("PUFAST_SANITIZE") == "1"
QUICK = os.environ.get("PUFAST_QUICK_BUILD") == "1"
SANITIZER_FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
NO_OPENMP = os.environ.get("PUFAST_NO_OPENMP") == "1"
OPENMP_PROBE = "#include <omp.h>\nint probe(void) { return omp_get_max_threads(); }\n"
# Cython's code for memoryviews, which would otherwise be half of each module.
SHARED = "pufast._cyutility"
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": SANITIZE,
    "wraparound": False,
    "cdivision": True,
    "freethreading_compatible": True,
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
        needs_cpp = not (gnu and self.builds("int probe = __GNUC__;", [], []))
        for extension in self.extensions:
            name = extension.name.rpartition(".")[2]
            extension.extra_compile_args = GNU_FLAGS * gnu
            if name in GNU_X86 and needs_cpp:  # for operators.h
                (source,) = extension.sources
                extension.sources = [shutil.copy2(source, f"{source}pp")]
            if name in GNU_X86:
                extension.extra_compile_args += self.x86_flags(name, gnu)
            elif gnu and QUICK and name != "baseline":
                extension.extra_compile_args += ["-O0"]
            if name in THREADED:
                extension.extra_compile_args += compile_openmp
                extension.extra_link_args += link_openmp
            if SANITIZE:
                extension.extra_compile_args += [*SANITIZER_FLAGS, "-O1", "-g1"]
                extension.extra_link_args += SANITIZER_FLAGS
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def x86_flags(self, name: str, gnu: bool) -> list[str]:
        if not gnu:
            return [*MSVC_X86[name], "/fp:contract", "/Ob3"]
        if PLATFORM.endswith("universal2"):  # its Arm half never loads these kernels
            return [part for flag in GNU_X86[name] for part in ("-Xarch_x86_64", flag)]
        # On Windows, gcc spills vectors to a stack that it has not aligned for them.
        unaligned = ["-Wa,-muse-unaligned-vector-move"]
        is_needed = PLATFORM == "win-amd64" and self.builds("int probe;", unaligned, [])
        return GNU_X86[name] + unaligned * is_needed

    def openmp_flags(self, gnu: bool) -> tuple[list[str], list[str]]:
        """Compiler and linker flags that give OpenMP; empty if none do."""
        if NO_OPENMP:
            return ["-DPUFAST_NO_OPENMP=1"], []
        if not gnu:
            return ["/openmp"], []
        apple = ["-Xpreprocessor", "-fopenmp"]
        choices = [(["-fopenmp"], ["-fopenmp"]), (apple, ["-lomp"])] + [
            ([*apple, f"-I{include}"], [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lomp"])
            for include, lib in LIBOMP
            if Path(include, "omp.h").exists()
        ]
        found = (flags for flags in choices if self.builds(OPENMP_PROBE, *flags))
        return next(found, ([], []))

    def builds(self, code: str, compiling: list[str], linking: list[str]) -> bool:
        """It is linked as a module is, and so with any LDFLAGS."""
        with tempfile.TemporaryDirectory() as folder:
            (source := Path(folder, "probe.c")).write_text(code)
            try:
                objects = self.compiler.compile(
                    [str(source)], folder, extra_postargs=compiling
                )
                self.compiler.link_shared_object(
                    objects, "probe.so", folder, extra_postargs=linking
                )
            except (CompileError, LinkError):
                return False
        return True


def extensions() -> list[Extension]:
    x86 = PLATFORM.endswith(("x86_64", "amd64", "universal2"))
    return [
        Extension(
            ".".join(source.with_suffix("").parts),
            [source.as_posix()],
            include_dirs=["pufast/_kernels", numpy.get_include()],
            depends=[header.as_posix() for header in source.parent.glob("*.h")],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        )
        for source in sorted(Path("pufast").rglob("*.pyx"))
        if x86 or source.stem not in GNU_X86
    ]


setup(
    cmdclass={"build_ext": BuildExtensions},
    ext_modules=[Extension(SHARED, ["pufast/_cyutility.c"]), *extensions()],
)
