"""A smooth, rising map from any score to the log-odds of the true class."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtri

from pufast._loss import row_loss
from pufast._selection.classifiers import ScoreTable
from pufast._types import Floats

_KNOTS = 41  # enough that the prior, and not their number, limits the bends
# Standard deviations of the priors. A unit of rank is one of a normal variable.
_LEVEL_SD = 10.0  # of the log-odds at the middle knot
_SLOPE_SD = 1.5  # of the mean log-slope
_BEND_SD = 0.5  # of the change in log-slope over a unit of rank


class Calibration(NamedTuple):
    """Log-odds at rising scores: linear between them, and constant beyond."""

    scores: Floats
    log_odds: Floats
    converged: bool


def calibrate(table: ScoreTable, c: float) -> Calibration:
    """The most probable curve z under P(s=1 | score) = c sigmoid(z(score)).

    The prior expects z to be linear in the normal quantile of the score's rank, so
    the scores' scale is immaterial. Few labels give nearly that line, and many let
    it bend. Unlike isotonic regression, it keeps the ranking and stays finite.
    """
    total = table.labeled + table.unlabeled
    rank = _normal_ranks(total)
    knots = np.unique(np.searchsorted(rank, np.linspace(rank[0], rank[-1], _KNOTS)))
    posterior = _Posterior(table, knots, rank[knots], c)
    prior = min(table.labeled.sum() / total.sum() / c, 0.99)
    start = np.zeros(len(knots))
    start[0] = math.log(prior / (1 - prior))
    found = minimize(
        posterior.gradient,
        start,
        jac=True,
        hess=posterior.hessian,
        method="trust-exact",
        options={"gtol": 1e-10, "max_trust_radius": 5.0, "maxiter": 500},
    )
    # SciPy also stops, and calls it a failure, once rounding hides any progress.
    converged = bool(np.abs(found.jac).max() < 1e-5)
    return Calibration(table.scores[knots], posterior.log_odds(found.x)[0], converged)


def _normal_ranks(weight: Floats) -> Floats:
    share = (np.cumsum(weight) - weight / 2) / weight.sum()
    return np.maximum.accumulate(ndtri(np.clip(share, 1e-9, 1 - 1e-9)))


class _Posterior:
    """The negative log-posterior, per labeled row, of the level and the log-slopes."""

    def __init__(
        self, table: ScoreTable, knots: np.ndarray, rank: Floats, c: float
    ) -> None:
        size = len(knots)
        scale = table.labeled.sum() + 1
        self.weight = np.append(table.labeled, table.unlabeled) / scale
        self.labeled = np.repeat([True, False], len(table.scores))
        self.log_c = math.log(c)

        place = np.interp(table.scores, table.scores[knots], np.arange(size))
        self.left = place.astype(np.intp)
        self.right = np.minimum(self.left + 1, size - 1)
        self.part = place - self.left

        # How far each knot lies from the middle one, segment by segment.
        passed = np.tri(size, size - 1, -1)
        self.spans = (passed - passed[np.argmin(np.abs(rank))]) * np.diff(rank)

        self.precision = np.zeros((size, size))
        self.precision[0, 0] = _LEVEL_SD**-2
        if size > 1:
            mean = np.diff(rank) / (rank[-1] - rank[0])
            apart = (rank[2:] - rank[:-2]) / 2
            bends = np.diff(np.eye(size - 1), axis=0) / np.sqrt(apart)[:, np.newaxis]
            terms = np.vstack([mean / _SLOPE_SD, bends / _BEND_SD])
            self.precision[1:, 1:] = terms.T @ terms
        self.precision /= scale

    def log_odds(self, theta: Floats) -> tuple[Floats, Floats]:
        """At the knots, and their Jacobian."""
        rises = self.spans * np.exp(theta[1:])
        jacobian = np.column_stack([np.ones(len(theta)), rises])
        return theta[0] + rises.sum(axis=1), jacobian

    def gradient(self, theta: Floats) -> tuple[float, Floats]:
        at_knots, jacobian = self.log_odds(theta)
        value, slopes, _ = self._loss(at_knots)
        pull = self.precision @ theta
        return value + float(theta @ pull) / 2, slopes @ jacobian + pull

    def hessian(self, theta: Floats) -> Floats:
        at_knots, jacobian = self.log_odds(theta)
        _, slopes, bend = self._loss(at_knots)
        own = self._gather(bend * (1 - self.part) ** 2, bend * self.part**2)
        shared = np.bincount(self.left, bend * self.part * (1 - self.part))[:-1]
        band = np.diag(own) + np.diag(shared, 1) + np.diag(shared, -1)
        of_exp = np.append(0.0, slopes @ jacobian[:, 1:])
        return jacobian.T @ band @ jacobian + np.diag(of_exp) + self.precision

    def _loss(self, at_knots: Floats) -> tuple[float, Floats, Floats]:
        """Its value, its slope at each knot, and its curvature at each score."""
        z = at_knots[self.left] * (1 - self.part) + at_knots[self.right] * self.part
        loss = row_loss(np.tile(z, 2), self.labeled, self.log_c, self.weight)
        slope, bend = (term.reshape(2, -1).sum(axis=0) for term in (loss.dz, loss.dz2))
        slopes = self._gather(slope * (1 - self.part), slope * self.part)
        return float(loss.value.sum()), slopes, bend

    def _gather(self, to_left: Floats, to_right: Floats) -> Floats:
        sums = np.bincount(self.left, to_left) + np.bincount(self.right, to_right)
        return np.asarray(sums, dtype=np.float64)
