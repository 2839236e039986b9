"""Penalty paths on every fold, advanced together so that all can stop together."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pufast._data.features import linear_predictor
from pufast._design.design import Design
from pufast._inference.evidence import fit_by_evidence
from pufast._inference.uncertainty import Uncertainty
from pufast._loss import loss_values
from pufast._selection.folds import Fold, cross_fit, pool_scores
from pufast._solvers.minimize import penalty_grid, penalty_path
from pufast._solvers.proximal import Columns
from pufast._solvers.result import Limits, Minimum, Status
from pufast._theta import frequency
from pufast._types import Flags, Floats, Matrix

# Held-out losses differ clearly if they do so by a share, and by a total in nats.
_CLEAR_SHARE, _CLEAR_TOTAL = 0.02, 10.0
_PILOT_SIZE, _PILOT_TOL = 15, 1e-3  # a path for c needs only the order of its scores
_TIE = 1e-12  # scores this near differ by rounding

Model = tuple[Floats, float]  # coefficients and intercept, on the caller's columns
Scorer = Callable[[float, Model, Minimum, Fold], float]  # of a fit at some C


class ScoredPath(NamedTuple):
    """A path on all rows, with its held-out scores and mean losses."""

    coefs: Matrix
    intercepts: Floats
    scores: Floats
    losses: list[float]
    best: int
    result: Minimum  # at the best C
    status: Status  # the worst of any fit


class FoldPaths:
    """The folds' paths. Rows are left out by weight, so that the folds share one X."""

    def __init__(
        self, folds: list[Fold], design: Design, l1_ratio: float, jobs: int
    ) -> None:
        self._folds, self._design, self._whole = folds, design, Columns(design)
        self._l1_ratio, self._jobs = l1_ratio, min(jobs, len(folds) + 1)
        self._parts = cross_fit(self._training_columns, folds)
        self._weights = np.array([fold.weight for fold in folds])

    def estimate_frequency(
        self, eps: float, limits: Limits
    ) -> tuple[float, Uncertainty]:
        """c, from an unpenalised curve through the best held-out scores of a path.

        A penalty shrinks the log-odds, which a joint fit would answer by raising c.
        The order of the scores suffers neither from that nor from a provisional c.
        """
        design = self._design
        c = (1 + design.share) / 2
        Cs = penalty_grid(design, c, self._l1_ratio, _PILOT_SIZE, eps)
        best, lowest, rough = [], np.inf, limits._replace(tol=_PILOT_TOL)
        for _, models in self._walk(self._parts, Cs, c, rough):
            z, loss = self._held_out(models, c)
            limits.report(loss, c)
            if loss < lowest:
                best, lowest = z, loss
            elif self.clearly_above(loss, lowest):
                break
        pooled = pool_scores(self._folds, best)
        line = pooled.design(design.fit_intercept, design.source.threads)
        found = fit_by_evidence(line, None, Limits(1e-6, 200))
        return frequency(found.solution.theta), found.uncertainty

    def search(
        self,
        Cs: Floats,
        c: float,
        scorer: Scorer | None,
        limits: Limits,
        stop_early: bool,
    ) -> ScoredPath:
        """Find the best mean score, each fold counting by its held-out weight.

        Without a scorer, the score is the log-likelihood.
        """
        scores, losses, coefs, intercepts = [], [], [], []
        best, best_score, status = 0, -np.inf, Status.CONVERGED
        walk = self._walk([*self._parts, self._whole], Cs, c, limits)
        for k, (results, (*models, (coef, intercept))) in enumerate(walk):
            status = max(status, *(result.status for result in results))
            coefs.append(sparse.csr_array(coef[np.newaxis]))
            intercepts.append(intercept)
            if scorer is None:
                pairs = zip(models, self._folds, strict=True)
                scores.append([-_loss(*_predict(*pair), c) for pair in pairs])
            else:
                fits = models, results, self._folds
                scores.append([*map(partial(scorer, Cs[k]), *fits)])
            score = float(np.average(scores[k], weights=self._weights))
            losses.append(self._held_out(models, c)[1] if scorer else -score)
            limits.report(losses[k], c)
            tied = abs(score - best_score) <= _TIE * abs(score)
            better = losses[k] < losses[best] - _TIE if tied else score > best_score
            if not k or better:
                best, best_score, chosen = k, score, results[-1]
            overfitted = self.clearly_above(losses[k], min(losses))
            if stop_early and overfitted and score < best_score:
                break
        path = sparse.csr_array(sparse.vstack(coefs)), np.array(intercepts)
        return ScoredPath(*path, np.array(scores), losses, best, chosen, status)

    def clearly_above(self, loss: float, other: float) -> bool:
        held_out = min(self._weights.sum(), self._design.weight)
        return bool(loss - other > max(_CLEAR_SHARE * other, _CLEAR_TOTAL / held_out))

    def _training_columns(self, fold: Fold) -> Columns:
        threads = max(self._design.source.threads // self._jobs, 1)
        design = fold.training_in_place().design(self._design.fit_intercept, threads)
        return self._whole.reweighted(design)

    def _walk(
        self, parts: list[Columns], Cs: Floats, c: float, limits: Limits
    ) -> Iterator[tuple[list[Minimum], list[Model]]]:
        """At each C, the fit to each part."""
        quiet = limits._replace(monitor=None)
        paths = [penalty_path(part, Cs, self._l1_ratio, c, quiet) for part in parts]
        with ThreadPoolExecutor(self._jobs) as pool:  # starts no thread until used
            apply: Any = pool.map if self._jobs > 1 else map
            for _ in Cs:
                results = [*apply(next, paths)]
                pairs = zip(parts, results, strict=True)
                yield results, [part.design.to_model(r.theta) for part, r in pairs]

    def _held_out(self, models: list[Model], c: float) -> tuple[list[Floats], float]:
        """Each fold's held-out log-odds, and the mean loss over all of them."""
        z, labels, weights = zip(*map(_predict, models, self._folds), strict=True)
        labeled, weight = np.concatenate(labels), np.concatenate(weights)
        return [*z], _loss(np.concatenate(z), labeled, weight, c)


def _predict(model: Model, fold: Fold) -> tuple[Floats, Flags, Floats]:
    rows = fold.held_out()
    return linear_predictor(rows.X, *model), rows.labeled, rows.counts


def _loss(z: Floats, labeled: Flags, weight: Floats, c: float) -> float:
    return float(np.average(loss_values(z, labeled, math.log(c)), weights=weight))
