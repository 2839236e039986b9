"""Keep other libraries' threads from hanging a fit, or slowing it down.

GNU OpenMP hangs in a forked child whose parent has used it, so a child gets one thread.
Import this module before anything that loads OpenMP.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path

from threadpoolctl import ThreadpoolController, threadpool_limits

_FORKED_WITHOUT_EXEC = 0x40  # among Linux's flags for a process
_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds


def _inherits_openmp() -> bool:
    """Whether this process is a child that had OpenMP before it had pufast."""
    try:
        status = Path("/proc/self/stat").read_bytes()
        libraries = Path("/proc/self/maps").read_bytes()
    except OSError:
        return False
    flags = int(status.rpartition(b")")[2].split()[6])
    return bool(flags & _FORKED_WITHOUT_EXEC) and b"/libgomp" in libraries


# The process that may use OpenMP. Any other is a forked child.
HOME = None if _inherits_openmp() else os.getpid()


@contextmanager
def fork_safe() -> Iterator[None]:
    """In a child, keep other libraries' OpenMP to one thread. Also a decorator."""
    with threadpool_limits(1, "openmp") if os.getpid() != HOME else nullcontext():
        yield


def one_blas_thread() -> AbstractContextManager[object]:
    """Keep BLAS to one thread, since its spinning threads take the cores from ours.

    The limit is the whole process's, so only the main thread sets and lifts it.
    """
    if threading.current_thread() is not threading.main_thread():
        return nullcontext()
    return _controller().select(user_api="blas").limit(limits=1)
