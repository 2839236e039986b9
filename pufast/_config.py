"""What this installation runs on, and what it lacks."""

import os
from typing import Any, Literal

from pufast._data.arguments import check_choice
from pufast._kernels import runtime
from pufast._version import __version__
from pufast._warnings import warn


def warn_if_slow() -> None:
    """pip hides what a build prints, so a shortfall is told at import."""
    if runtime.WANTS_OPENMP and not runtime.OPENMP:
        warn(
            "pufast was built without OpenMP, so it uses one thread. Install OpenMP "
            "(on macOS: brew install libomp), and reinstall pufast with pip's "
            "--force-reinstall and --no-cache-dir. If one thread will do, reinstall "
            "with PUFAST_NO_OPENMP=1 set."
        )
    if runtime.vector_width() == 1 and not os.environ.get("PUFAST_INSTRUCTION_SET"):
        warn(
            "pufast has no vector kernels for this processor and compiler, so it runs "
            "several times slower. Build it with gcc or clang, or accept this by "
            "setting PUFAST_INSTRUCTION_SET=baseline."
        )


def show_config(mode: Literal["stdout", "dicts"] = "stdout") -> dict[str, Any] | None:
    """Show the instruction set and the number of threads in use.

    Parameters
    ----------
    mode : {"stdout", "dicts"}, default="stdout"
        Print the configuration, or return it as a dictionary.

    Returns
    -------
    config : dict or None
        With "dicts": the `version`, `instruction_set`, `available_instruction_sets`,
        `vector_width` and number of `threads`, and whether the build has `openmp`.
    """
    config = {
        "version": __version__,
        "instruction_set": runtime.instruction_set(),
        "available_instruction_sets": list(runtime.AVAILABLE),
        "vector_width": runtime.vector_width(),
        "openmp": runtime.OPENMP,
        "threads": runtime.thread_count(),
    }
    if check_choice("mode", mode, ("stdout", "dicts")) == "dicts":
        return config
    available = ", ".join(runtime.AVAILABLE)
    print(f"pufast {__version__}")
    print(f"instruction set: {config['instruction_set']} (available: {available})")
    print(f"vector width: {config['vector_width']}")
    print(f"threads: {config['threads']} (OpenMP {'on' if runtime.OPENMP else 'off'})")
    return None
