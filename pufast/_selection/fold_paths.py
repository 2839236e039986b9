"""Penalty paths on every fold, advanced together so that all can stop together."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from pufast._design.columns import Columns
from pufast._design.design import Design
from pufast._estimators.linear.base import linear_predictor
from pufast._inference.evidence import fit_by_evidence
from pufast._inference.uncertainty import Uncertainty
from pufast._selection.folds import Rows, Split, mean_held_out
from pufast._solvers.paths import penalty_grid, penalty_path
from pufast._solvers.result import Monitor, Result
from pufast._types import Floats
from pufast._validation.problem import Problem

# Held-out losses differ clearly if they do so by a share, and by a total in nats.
_CLEAR_SHARE, _CLEAR_TOTAL = 0.02, 10.0
_PILOT_SIZE, _PILOT_TOL = 15, 1e-3


class Fit(NamedTuple):
    """One model of a path, and the rows that it has not seen."""

    design: Design
    result: Result
    held_out: Rows | None


class FoldPaths:
    """Rows are left out by weight, so that the folds share one X."""

    def __init__(
        self, problem: Problem, design: Design, splits: list[Split], jobs: int
    ) -> None:
        self._problem, self._jobs = problem, min(jobs, len(splits) + 1)
        self._whole = Columns(design)
        self._weight = np.ones(len(problem.labeled))
        if problem.weight is not None:
            self._weight = problem.weight
        threads = max(design.source.threads // self._jobs, 1)
        self._folds = []
        for train, test in splits:
            weight = np.bincount(train, minlength=len(self._weight)) * self._weight
            part = replace(problem, weight=weight).design(design.fit_intercept, threads)
            self._folds.append((self._whole.reweighted(part), test))

    def walk(
        self,
        Cs: Floats,
        l1_ratio: float,
        c: float,
        *,
        tol: float,
        max_iter: int,
        whole: bool,
    ) -> Iterator[list[Fit]]:
        """At each C, the fit of each fold and then, if `whole`, that of all rows."""
        parts = [*self._folds, *[(self._whole, None)] * whole]
        paths = [
            penalty_path(columns, Cs, l1_ratio, c, tol=tol, max_iter=max_iter)
            for columns, _ in parts
        ]
        with ThreadPoolExecutor(self._jobs) as pool:  # starts no thread until used
            apply: Callable[..., Iterator[Result]] = pool.map if self._jobs > 1 else map
            for _ in Cs:
                results = zip(parts, apply(next, paths), strict=True)
                yield [Fit(part.design, found, rows) for (part, rows), found in results]

    def held_out(self, fits: list[Fit], c: float) -> tuple[Floats, float]:
        """The log-odds of the folds' held-out rows, and the labels' mean loss there."""
        z = np.concatenate(
            [
                linear_predictor(
                    self._problem.X[fit.held_out],
                    *fit.design.to_model(fit.result.theta),
                )
                for fit in fits
            ]
        )
        rows = self._held_out_rows()
        with np.errstate(divide="ignore"):
            log_odds = np.log(c) - np.logaddexp(-z, np.log1p(-c))
        likelihood = log_expit(np.where(self._problem.labeled[rows], 1, -1) * log_odds)
        return z, -float(np.average(likelihood, weights=self._weight[rows]))

    def clearly_above(self, loss: float, other: float) -> bool:
        least = _CLEAR_TOTAL / self._whole.design.weight
        return loss - other > max(_CLEAR_SHARE * other, least)

    def estimate_frequency(
        self, l1_ratio: float, eps: float, max_iter: int, monitor: Monitor | None
    ) -> tuple[float, Uncertainty]:
        """c, from an unpenalised curve through the best held-out scores of a path.

        A penalty shrinks the log-odds, which a joint fit would answer by raising c.
        The order of the scores suffers neither from that nor from a provisional c.
        """
        design = self._whole.design
        c = (1 + design.share) / 2
        Cs = penalty_grid(design, c, l1_ratio, _PILOT_SIZE, eps)
        best, lowest = np.empty(0), np.inf
        for fits in self.walk(
            Cs, l1_ratio, c, tol=_PILOT_TOL, max_iter=max_iter, whole=False
        ):
            z, loss = self.held_out(fits, c)
            if monitor is not None:
                monitor(loss, c)
            if loss < lowest:
                best, lowest = z, loss
            elif self.clearly_above(loss, lowest):
                break
        line = self._score_design(best)
        _, result, spread = fit_by_evidence(line, None, tol=1e-6, max_iter=200)
        return float(np.exp(result.theta[-1])), spread

    def _held_out_rows(self) -> Rows:
        return np.concatenate([rows for _, rows in self._folds])

    def _score_design(self, z: Floats) -> Design:
        problem = self._problem
        rows, mean = mean_held_out(self._held_out_rows(), z)
        line = Problem(
            mean[:, np.newaxis],
            problem.labeled[rows],
            self._weight[rows],
            problem.classes,
        )
        design = self._whole.design
        return line.design(design.fit_intercept, design.source.threads)
