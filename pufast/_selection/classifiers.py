"""Any classifier's scores for rows that it was not fitted to."""

from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import InputTags, get_tags

from pufast._selection.cross_fitting import Fold, cross_fit, make_folds, pool_scores
from pufast._selection.folds import check_cv
from pufast._selection.score_table import ScoreTable, tabulate
from pufast._types import Data, Floats
from pufast._validation.parameters import check_jobs
from pufast._validation.problem import Problem
from pufast._validation.rows import take_rows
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


def seeded(estimator: Any, rng: np.random.Generator) -> Any:
    """A clone in which every `random_state` left at None has a seed."""
    model = clone(estimator)
    seeds = {
        name: int(rng.integers(2**31 - 1))
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    }
    return model.set_params(**seeds)


def fit_labels(estimator: Any, problem: Problem) -> Any:
    """A clone fitted to tell labeled rows, 1, from unlabeled ones, 0."""
    weights = {}
    if problem.weight is not None:
        weights[_weight_argument(estimator)] = problem.weight
    model = clone(estimator)
    model.fit(problem.X, problem.labeled.astype(np.intp), **weights)
    return model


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


def held_out_scores(
    estimator: Any,
    problem: Problem,
    cv: Any,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> ScoreTable:
    """A row held out several times counts once, with its mean score."""
    folds = make_folds(problem, cv, rng)
    _warn_of_scale(problem.weight)
    pooled = pool_scores(folds, cross_fit(partial(_score, estimator), folds, n_jobs))
    return tabulate(pooled.X[:, 0], pooled.labeled, pooled.counts)


def _score(estimator: Any, fold: Fold) -> Floats:
    seen, unseen = fold.training(), fold.held_out().X
    if input_tags(estimator).pairwise:  # the columns are rows too
        seen = replace(seen, X=take_rows(seen.X.T, fold.train).T)
        unseen = take_rows(unseen.T, fold.train).T
    return scores_of(fit_labels(estimator, seen), unseen)


def _weight_argument(estimator: Any) -> str:
    """The keyword that brings weights to the classifier, through any Pipelines."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if not any(
        parameter.name == "sample_weight" or parameter.kind == parameter.VAR_KEYWORD
        for parameter in signature(estimator.fit).parameters.values()
    ):
        raise ValueError(
            f"{type(estimator).__name__}.fit takes no sample_weight. Choose another "
            "estimator, or fit without weights."
        )
    return "sample_weight"


def _warn_of_scale(weight: Floats | None) -> None:
    mean = 1.0 if weight is None else weight.mean(where=weight > 0)
    if not _USUAL_WEIGHT[0] <= mean <= _USUAL_WEIGHT[1]:
        warn(
            f"The mean sample_weight is {mean:.3g}. A weight counts as that many rows, "
            "all in one fold, so the held-out evidence is misjudged. Scale survey "
            "weights to a mean of 1, and repeat the rows of a table of counts."
        )
