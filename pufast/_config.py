"""What this installation runs on."""

from typing import Any, Literal

from pufast._data.arguments import check_choice
from pufast._kernels import runtime
from pufast._version import __version__


def show_config(mode: Literal["stdout", "dicts"] = "stdout") -> dict[str, Any] | None:
    """Show the instruction set and the number of threads in use.

    Parameters
    ----------
    mode : {"stdout", "dicts"}, default="stdout"
        Print the configuration, or return it as a dictionary.
    """
    config = {
        "version": __version__,
        "instruction_set": runtime.instruction_set(),
        "available_instruction_sets": list(runtime.AVAILABLE),
        "openmp": runtime.OPENMP,
        "threads": runtime.thread_count(),
    }
    if check_choice("mode", mode, ("stdout", "dicts")) == "dicts":
        return config
    available = ", ".join(runtime.AVAILABLE)
    print(f"pufast {__version__}")
    print(f"instruction set: {config['instruction_set']} (available: {available})")
    print(f"threads: {config['threads']} (OpenMP {'on' if runtime.OPENMP else 'off'})")
    return None
