"""Keep BLAS to one thread between passes of the kernels.

Small matrices gain nothing from threads, whose spinning takes the cores from ours.
"""

import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds


def one_blas_thread() -> AbstractContextManager[object]:
    """The limit is the whole process's, so only the main thread sets and lifts it."""
    if threading.current_thread() is not threading.main_thread():
        return nullcontext()
    return _controller().select(user_api="blas").limit(limits=1)
