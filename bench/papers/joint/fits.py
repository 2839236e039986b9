"""Fit a method to a task, once."""

import json
import time
import warnings
import zlib
from pathlib import Path
from typing import NamedTuple

from bench.data.tasks import Task
from bench.papers.joint.methods import Method


class Fit(NamedTuple):
    """What is kept of a fitted classifier; `seconds` is CPU time."""

    coef: list[float]
    intercept: float
    c: float
    converged: bool
    seconds: float


class Fits:
    """One method's fits, in a file that grows by a line after each.

    Fits are filed under the method's parameters and the task's contents, so a change
    to either is never answered with an old fit.
    """

    def __init__(self, method: Method, folder: Path, refit: bool = False) -> None:
        self.method = method
        parameters = repr(sorted(method.make().get_params().items()))
        self._path = (
            folder / f"{method.key}-{zlib.crc32(parameters.encode()):08x}.jsonl"
        )
        self._known: dict[str, Fit] = {}
        folder.mkdir(parents=True, exist_ok=True)
        if refit:
            self._path.unlink(missing_ok=True)
        if self._path.exists():
            for line in self._path.read_text().splitlines():
                try:
                    key, *fields = json.loads(line)
                except json.JSONDecodeError:  # blank, or cut short by an interruption
                    continue
                self._known[key] = Fit(*fields)

    def find(self, task: Task) -> Fit | None:
        return self._known.get(_key(task))

    def fit(self, task: Task) -> Fit:
        key = _key(task)
        if key not in self._known:
            model = self.method.make()
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # counted instead
                start = time.process_time()
                model.fit(task.X, task.s)
                seconds = time.process_time() - start
            self._known[key] = Fit(
                model.coef_[0].tolist(),
                float(model.intercept_[0]),
                float(model.label_frequency_),
                bool(model.converged_),
                seconds,
            )
            with self._path.open("a") as file:
                file.write("\n" + json.dumps([key, *self._known[key]]))
        return self._known[key]


def _key(task: Task) -> str:
    contents = zlib.crc32(task.s.tobytes(), zlib.crc32(task.X.tobytes()))
    return f"{task.name}/{task.c}/{task.run}/{contents:08x}"
