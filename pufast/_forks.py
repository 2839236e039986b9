"""OpenMP hangs in a forked child if the parent has used it, so a child does not.

Import this before anything that loads OpenMP.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from threadpoolctl import threadpool_limits

_FORKED_WITHOUT_EXEC = 0x40  # among Linux's flags for a process


def _inherits_openmp() -> bool:
    """Whether this process is a child that had OpenMP before it had pufast."""
    try:
        status = Path("/proc/self/stat").read_bytes()
        libraries = Path("/proc/self/maps").read_bytes()
    except OSError:
        return False
    flags = int(status.rpartition(b")")[2].split()[6])
    return bool(flags & _FORKED_WITHOUT_EXEC) and b"/libgomp" in libraries


_HOME = None if _inherits_openmp() else os.getpid()


def is_forked() -> bool:
    return os.getpid() != _HOME


@contextmanager
def fork_safe() -> Iterator[None]:
    """In a child, keep other libraries' OpenMP to one thread. Also a decorator."""
    with threadpool_limits(1, "openmp") if is_forked() else nullcontext():
        yield
