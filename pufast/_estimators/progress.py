"""The progress bar of `verbose`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pufast._solvers.result import Monitor


@contextmanager
def progress(
    verbose: int, name: str, total: int | None = None
) -> Iterator[Monitor | None]:
    """A monitor that advances a bar, or None when not verbose."""
    if not verbose:
        yield None
        return
    from tqdm.auto import tqdm

    class Bar(tqdm):
        """Left alone, tqdm fixes multiprocessing's start method and keeps a thread."""

        monitor_interval = 0

    Bar.set_lock(threading.RLock())
    with Bar(desc=name, total=total, unit=" steps") as bar:

        def advance(risk: float, c: float) -> None:
            bar.set_postfix(risk=f"{risk:.6f}", c=f"{c:.4f}", refresh=False)
            bar.update()

        yield advance
