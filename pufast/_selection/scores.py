"""Any classifier's scores for rows that it was not fitted to, and their calibration.

Two fits of one classifier may rank rows alike and still score them far apart: a search
may choose another penalty, and a gradient descent stop elsewhere. So each fold's scores
are put on the scale of the fit to all rows.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaincinv, ndtri
from sklearn.base import clone
from sklearn.utils import InputTags, get_tags

from pufast._data.arguments import check_jobs
from pufast._data.data import Data
from pufast._data.features import take_pairs, take_rows
from pufast._loss import row_loss
from pufast._selection.folds import Fold, check_cv, cross_fit, make_folds, pool_scores
from pufast._selection.routing import route
from pufast._threads import fork_safe
from pufast._types import Flags, Floats, Indices, Input
from pufast._warnings import warn

_ROUNDING = 1e-12  # equal rows can be scored this far apart, relatively
_METHODS = "decision_function", "predict_proba"  # the first does not saturate
_USUAL_WEIGHT = 0.1, 10.0  # a mean beyond these suggests survey weights, or counts
_MOST_ANCHORS = 2500  # of each kind of row; both fits score the same ones, so few do
# `top_bin` tries every cut, so each bound must fail far more rarely than the best.
_TAIL = 1e-4
_KNOTS = 41  # enough that the prior, and not their number, limits the bends
# Standard deviations of the priors. A unit of rank is one of a normal variable.
_LEVEL_SD = 10.0  # of the log-odds at the middle knot
_SLOPE_SD = 1.5  # of the mean log-slope
_BEND_SD = 0.5  # of the change in log-slope over a unit of rank


class ScoreTable(NamedTuple):
    """One entry for each distinct score, lowest first."""

    scores: Floats
    labeled: Floats
    unlabeled: Floats


def tabulate(scores: Floats, labeled: Flags, weight: Floats) -> ScoreTable:
    """Tabulate the weight by score. Ties merge, so the rows' order cannot matter."""
    order = np.argsort(scores, kind="stable")
    scores, labeled, weight = scores[order], labeled[order], weight[order]
    rises = np.diff(scores) > _ROUNDING * np.abs(scores[1:])
    starts = np.flatnonzero(np.append(True, rises))
    return ScoreTable(
        scores[starts],
        np.add.reduceat(weight * labeled, starts),
        np.add.reduceat(weight * ~labeled, starts),
    )


def top_bin(table: ScoreTable) -> float:
    """The labeled share above the cut with the highest Clopper-Pearson lower bound.

    A small bin is pure but noisy, and a large one takes in negatives. The bound is
    exact because normal approximations trust a bin of one or two labeled rows.
    """
    cuts = table.labeled[::-1] > 0  # unlabeled rows can only lower the bound
    labeled = np.cumsum(table.labeled[::-1])[cuts]
    unlabeled = np.cumsum(table.unlabeled[::-1])[cuts]
    bounds = betaincinv(labeled, unlabeled + 1, _TAIL)
    best = np.argmax(np.nan_to_num(bounds))
    return float(labeled[best] / (labeled[best] + unlabeled[best]))


def check_cross_fitting(estimator: Any, cv: Any, n_jobs: Any) -> None:
    """Check these arguments, as far as is possible without the data."""
    scores = any(hasattr(estimator, method) for method in _METHODS)
    if isinstance(estimator, type) or not (hasattr(estimator, "fit") and scores):
        raise ValueError(
            "estimator must be a classifier with decision_function or predict_proba, "
            f"such as HistGradientBoostingClassifier(); got {estimator!r}."
        )
    check_cv(cv)
    check_jobs(n_jobs)


def input_tags(estimator: Any) -> InputTags:
    """An estimator's input tags, or the defaults if it has none."""
    if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__"):
        return InputTags()
    return get_tags(estimator).input_tags


@fork_safe()
def fit_fold(estimator: Any, fold: Fold) -> Any:
    """A clone fitted to tell the labeled training rows, 1, from the others, 0."""
    seen = fold.data.take_as(fold.train, features_of(estimator, fold, fold.train))
    model = clone(estimator)
    keywords = route(estimator, "fit", seen.keywords)
    model.fit(seen.X, seen.labeled.astype(np.intp), **keywords)
    return model


def features_of(estimator: Any, fold: Fold, rows: Indices) -> Input:
    """A copy of some rows, as the estimator takes them once fitted to this fold."""
    if input_tags(estimator).pairwise:
        return take_pairs(fold.data.X, rows, fold.train)
    return take_rows(fold.data.X, rows)


@fork_safe()
def scores_of(model: Any, X: Input, methods: Sequence[str] = _METHODS) -> Floats:
    """One number a row, from the first of these methods that the model has."""
    method = next(name for name in methods if hasattr(model, name))
    scores = np.asarray(getattr(model, method)(X), dtype=np.float64)
    scores = scores[:, -1] if scores.ndim == 2 else scores
    if not np.isfinite(scores).all():
        raise ValueError(
            f"{type(model).__name__}.{method} gave NaN or infinity. Check that it can "
            "fit these rows, or choose another estimator."
        )
    return scores


def fit_with_held_out_scores(
    estimator: Any,
    data: Data,
    cv: Any,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[Any, Floats, ScoreTable]:
    """A clone fitted to all rows, its scores, and held-out scores on their scale."""
    estimator = _seeded(estimator, rng)
    folds = make_folds(data, cv, rng)
    _warn_of_scale(data.weight)
    # New rows of a kernel will come with a column for every row, of any weight.
    rows = np.flatnonzero((data.counts > 0) | input_tags(estimator).pairwise)
    whole = Fold(data, rows, rows[:0])
    model = fit_fold(estimator, whole)

    target = np.zeros(len(data.labeled))
    target[rows] = scores_of(model, features_of(estimator, whole, rows))
    scores = cross_fit(partial(_held_out_scores, estimator, target), folds, n_jobs)
    pooled = pool_scores(folds, scores)
    return model, target, tabulate(pooled.X[:, 0], pooled.labeled, pooled.counts)


def _held_out_scores(estimator: Any, target: Floats, fold: Fold) -> Floats:
    model = fit_fold(estimator, fold)
    anchors = choose_anchors(fold.train, fold.data.labeled)
    scores, own = (
        scores_of(model, features_of(estimator, fold, rows))
        for rows in (fold.test, anchors)
    )
    return match_scale(scores, own, target[anchors], fold.data.counts[anchors])


def _seeded(estimator: Any, rng: np.random.Generator) -> Any:
    """A clone in which every `random_state` left at None has a seed."""
    model = clone(estimator)
    seeds = {
        name: int(rng.integers(2**31 - 1))
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    }
    return model.set_params(**seeds)


def _warn_of_scale(weight: Floats | None) -> None:
    mean = 1.0 if weight is None else weight.mean(where=weight > 0)
    if not _USUAL_WEIGHT[0] <= mean <= _USUAL_WEIGHT[1]:
        warn(
            f"The mean sample_weight is {mean:.3g}. A weight counts as that many rows, "
            "all in one fold, so the held-out evidence is misjudged. Scale survey "
            "weights to a mean of 1, and repeat the rows of a table of counts."
        )


def choose_anchors(rows: Indices, labeled: Flags) -> Indices:
    """Some of these rows, from all over, on which to compare two fits."""
    kinds = rows[labeled[rows]], rows[~labeled[rows]]
    return np.concatenate([kind[:: len(kind) // _MOST_ANCHORS + 1] for kind in kinds])


def match_scale(scores: Floats, own: Floats, other: Floats, weight: Floats) -> Floats:
    """Map `scores` to the other fit's scale: by rank among anchors, linearly beyond.

    `own` and `other` are the two fits' scores for the anchors. Both must have been
    fitted to those rows, as a flexible classifier scores its own rows unlike new ones.
    """
    source, ranks = _quantiles(own, weight)
    target = np.interp(ranks, *_quantiles(other, weight)[::-1])
    slope = np.ptp(target) / np.ptp(source) if len(source) > 1 else 0.0
    beyond = scores - np.clip(scores, source[0], source[-1])
    return np.interp(scores, source, target) + slope * beyond


def _quantiles(scores: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The distinct scores, and the weight up to the middle of each."""
    distinct, total, _ = tabulate(scores, np.ones(len(scores), bool), weight)
    return distinct, np.cumsum(total) - total / 2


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
        """The log-odds at the knots, and their Jacobian in theta."""
        rises = self.spans * np.exp(theta[1:])
        jacobian = np.column_stack([np.ones(len(theta)), rises])
        return theta[0] + rises.sum(axis=1), jacobian

    def gradient(self, theta: Floats) -> tuple[float, Floats]:
        at_knots, jacobian = self.log_odds(theta)
        value, slopes, _ = self._loss(at_knots)
        of_prior = self.precision @ theta
        return value + float(theta @ of_prior) / 2, slopes @ jacobian + of_prior

    def hessian(self, theta: Floats) -> Floats:
        at_knots, jacobian = self.log_odds(theta)
        _, slopes, bend = self._loss(at_knots)
        own = self._gather(bend * (1 - self.part) ** 2, bend * self.part**2)
        shared = np.bincount(self.left, bend * self.part * (1 - self.part))[:-1]
        band = np.diag(own) + np.diag(shared, 1) + np.diag(shared, -1)
        of_exp = np.append(0.0, slopes @ jacobian[:, 1:])
        return jacobian.T @ band @ jacobian + np.diag(of_exp) + self.precision

    def _loss(self, at_knots: Floats) -> tuple[float, Floats, Floats]:
        """The loss, its slope at each knot, and its curvature at each score."""
        z = at_knots[self.left] * (1 - self.part) + at_knots[self.right] * self.part
        loss = row_loss(np.tile(z, 2), self.labeled, self.log_c, self.weight)
        slope, bend = (term.reshape(2, -1).sum(axis=0) for term in (loss.dz, loss.dz2))
        slopes = self._gather(slope * (1 - self.part), slope * self.part)
        return float(loss.value.sum()), slopes, bend

    def _gather(self, to_left: Floats, to_right: Floats) -> Floats:
        sums = np.bincount(self.left, to_left) + np.bincount(self.right, to_right)
        return np.asarray(sums, dtype=np.float64)
