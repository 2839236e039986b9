"""Any classifier's scores for rows that it was not fitted to."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import InputTags, get_tags

from pufast._selection.cross_fitting import Fold, cross_fit, make_folds, pool_scores
from pufast._selection.folds import check_cv
from pufast._selection.routing import route
from pufast._selection.scales import choose_anchors, match_scale
from pufast._selection.score_table import ScoreTable, tabulate
from pufast._threads import fork_safe
from pufast._types import Data, Floats, Indices
from pufast._validation.parameters import check_jobs
from pufast._validation.problem import Problem
from pufast._validation.rows import take_pairs, take_rows
from pufast._warnings import warn

_METHODS = "decision_function", "predict_proba"  # the first does not saturate
_USUAL_WEIGHT = 0.1, 10.0  # a mean beyond these suggests survey weights, or counts


def check_cross_fitting(estimator: Any, cv: Any, n_jobs: Any) -> None:
    """What can be checked without the data."""
    scores = any(hasattr(estimator, method) for method in _METHODS)
    if isinstance(estimator, type) or not (hasattr(estimator, "fit") and scores):
        raise ValueError(
            "estimator must be a classifier with decision_function or predict_proba, "
            f"such as HistGradientBoostingClassifier(); got {estimator!r}."
        )
    check_cv(cv)
    check_jobs(n_jobs)


def input_tags(estimator: Any) -> InputTags:
    """What an estimator says that it takes."""
    if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__"):
        return InputTags()
    return get_tags(estimator).input_tags


@fork_safe()
def fit_fold(estimator: Any, fold: Fold) -> Any:
    """A clone fitted to tell the labeled training rows, 1, from the others, 0."""
    seen = fold.problem.take_as(fold.train, features_of(estimator, fold, fold.train))
    model = clone(estimator)
    keywords = route(estimator, "fit", seen.keywords)
    model.fit(seen.X, seen.labeled.astype(np.intp), **keywords)
    return model


def features_of(estimator: Any, fold: Fold, rows: Indices) -> Data:
    """A copy of some rows, as the estimator takes them once fitted to this fold."""
    if input_tags(estimator).pairwise:
        return take_pairs(fold.problem.X, rows, fold.train)
    return take_rows(fold.problem.X, rows)


@fork_safe()
def scores_of(model: Any, X: Data) -> Floats:
    """One number a row, higher where a label is more likely."""
    method = next(name for name in _METHODS if hasattr(model, name))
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
    problem: Problem,
    cv: Any,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[Any, ScoreTable]:
    """A clone fitted to all rows, and the folds' held-out scores on its scale."""
    estimator = _seeded(estimator, rng)
    folds = make_folds(problem, cv, rng)
    _warn_of_scale(problem.weight)
    # New rows of a kernel will come with a column for every row, of any weight.
    rows = np.flatnonzero((problem.counts > 0) | input_tags(estimator).pairwise)
    whole = Fold(problem, rows, rows[:0])
    model = fit_fold(estimator, whole)

    anchors = [choose_anchors(fold.train, problem.labeled) for fold in folds]
    rows, target = np.unique(np.concatenate(anchors)), np.zeros(len(problem.labeled))
    target[rows] = scores_of(model, features_of(estimator, whole, rows))
    scores = cross_fit(partial(_held_out_scores, estimator, target), folds, n_jobs)
    pooled = pool_scores(folds, scores)
    return model, tabulate(pooled.X[:, 0], pooled.labeled, pooled.counts)


def _held_out_scores(estimator: Any, target: Floats, fold: Fold) -> Floats:
    model = fit_fold(estimator, fold)
    anchors = choose_anchors(fold.train, fold.problem.labeled)
    scores, own = (
        scores_of(model, features_of(estimator, fold, rows))
        for rows in (fold.test, anchors)
    )
    return match_scale(scores, own, target[anchors], fold.problem.counts[anchors])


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
