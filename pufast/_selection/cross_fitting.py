"""The one loop over folds, and the pooling of what it finds on held-out rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from pufast._design.block import Block
from pufast._selection.folds import fold_name, make_splits
from pufast._theta import make_theta
from pufast._types import Floats, Indices
from pufast._validation.problem import Problem

T = TypeVar("T")


class Fold(NamedTuple):
    problem: Problem
    train: Indices
    test: Indices
    name: str = ""  # for errors, if the caller asked for the folds

    @property
    def weight(self) -> float:
        """Of the held-out rows."""
        return float(self.problem.counts[self.test].sum())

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

    def predictor(self, threads: int = 1) -> Callable[[Floats, float], Floats]:
        """The held-out rows' log-odds, given coefficients and an intercept.

        X must be known to be finite, as it is once the problem has had a design.
        """
        rows = self.held_out()
        block = Block(rows.X, rows.labeled, threads=threads)
        return lambda *model: block.predictors(make_theta(rows.X.shape[1], *model))

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            if not self.name:
                raise
            raise ValueError(f"In {self.name}: {error}") from error


def make_folds(problem: Problem, cv: Any, random_state: Any) -> list[Fold]:
    """The folds that `cv` asks for, less any that hold out nothing."""
    X = problem.kept.widen(problem.X) if hasattr(cv, "split") else problem.X
    splits = make_splits(
        cv, X, problem.labeled, problem.weight, random_state, problem.metadata
    )
    return [
        Fold(problem, train, test, fold_name(k, len(splits)))
        for k, (train, test) in enumerate(splits)
        if len(test)
    ]


def cross_fit(
    task: Callable[[Fold], T], folds: Iterable[Fold], n_jobs: int | None = 1
) -> list[T]:
    """task(fold) for each. One job holds one fold's copies at a time."""
    if n_jobs == 1:
        return [_run(task, fold) for fold in folds]
    return list(Parallel(n_jobs=n_jobs)(delayed(_run)(task, fold) for fold in folds))


def _run(task: Callable[[Fold], T], fold: Fold) -> T:
    with fold.named_in_errors():
        return task(fold)


def pool_scores(folds: Sequence[Fold], scores: Iterable[Floats]) -> Problem:
    """The held-out rows, with their scores, on one scale, as their one feature.

    A row held out several times shares its weight among its scores. Their mean would
    be less noisy than the score of any one fit.
    """
    problem, held_out = folds[0].problem, np.concatenate([f.test for f in folds])
    order = np.argsort(held_out, kind="stable")
    rows, pooled = held_out[order], np.concatenate([*scores])[order]
    weight = problem.counts[rows] / np.bincount(rows)[rows]
    return Problem(pooled[:, None], problem.labeled[rows], weight, problem.classes)
