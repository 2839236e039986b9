"""The one loop over folds, and the pooling of what it finds on held-out rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from pufast._selection.folds import make_splits
from pufast._types import Floats, Indices
from pufast._validation.problem import Problem

T = TypeVar("T")


class Fold(NamedTuple):
    problem: Problem
    train: Indices
    test: Indices

    def training(self) -> Problem:
        """A copy of the training rows."""
        return self.problem.take(self.train)

    def training_in_place(self) -> Problem:
        """All of X, with no weight on the other rows."""
        counts = self.problem.counts
        times = np.bincount(self.train, minlength=len(counts))
        return replace(self.problem, weight=times * counts)

    def held_out(self) -> Problem:
        return self.problem.take(self.test)


def make_folds(problem: Problem, cv: Any, random_state: Any) -> list[Fold]:
    """The folds that `cv` asks for, less any that hold out nothing."""
    splits = make_splits(cv, problem.X, problem.labeled, problem.weight, random_state)
    return [Fold(problem, train, test) for train, test in splits if len(test)]


def cross_fit(
    task: Callable[[Fold], T], folds: Iterable[Fold], n_jobs: int | None = 1
) -> list[T]:
    """task(fold) for each. One job holds one fold's copies at a time."""
    if n_jobs == 1:
        return [task(fold) for fold in folds]
    return list(Parallel(n_jobs=n_jobs)(delayed(task)(fold) for fold in folds))


def pool_scores(folds: Sequence[Fold], scores: Iterable[Floats]) -> Problem:
    """The held-out rows, each once, with its mean score as its one feature."""
    problem, held_out = folds[0].problem, np.concatenate([f.test for f in folds])
    times = np.bincount(held_out)
    rows = np.flatnonzero(times)
    mean = np.bincount(held_out, np.concatenate([*scores]))[rows] / times[rows]
    labeled, weight = problem.labeled[rows], problem.counts[rows]
    return Problem(mean[:, np.newaxis], labeled, weight, problem.classes)
