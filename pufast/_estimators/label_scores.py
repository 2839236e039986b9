"""A classifier's estimates of P(s=1|x), on its own rows or on held-out ones."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from pufast._estimators.linear.base import linear_predictor
from pufast._objective import Objective
from pufast._selection.cross_fitting import fit_rows
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Status
from pufast._types import Data, Floats
from pufast._validation.capacity import check_row_copy
from pufast._validation.problem import Problem
from pufast._validation.rows import take_rows


def check_classifier(estimator: Any) -> None:
    """What can be checked without the data."""
    if estimator is not None and not (
        hasattr(estimator, "fit") and hasattr(estimator, "predict_proba")
    ):
        raise ValueError(
            f"estimator must be a classifier with predict_proba; got {estimator!r}. "
            "CalibratedClassifierCV adds that method to one that lacks it."
        )


def label_scores(
    estimator: Any,
    X: Data,
    problem: Problem,
    train: np.ndarray | None,
    test: np.ndarray,
    threads: int,
) -> Floats:
    """Fit to the rows `train` (None for all), and give P(s=1|x) for those in `test`."""
    if estimator is None:
        return _logistic_scores(problem, train, test, threads)
    X = X if hasattr(X, "columns") else problem.X  # a Pipeline may need the names
    rows = np.arange(len(problem.labeled)) if train is None else train
    fitted = fit_rows(estimator, take_rows(X, rows), problem, rows)
    predict = getattr(fitted, "predict_label_proba", fitted.predict_proba)
    scores = np.asarray(predict(take_rows(X, test)), dtype=np.float64)[:, 1]
    if not np.isfinite(scores).all():
        raise ValueError(
            f"{type(fitted).__name__} predicted NaN or infinite probabilities. Check "
            "that it can fit these rows, or choose another estimator."
        )
    return scores


def _logistic_scores(
    problem: Problem, train: np.ndarray | None, test: np.ndarray, threads: int
) -> Floats:
    """Logistic regression with C = 1 on standardised columns."""
    if train is not None:  # leave rows out by weight, not by a copy
        weight = np.bincount(train, minlength=len(problem.labeled)).astype(np.float64)
        if problem.weight is not None:
            weight *= problem.weight
        problem = replace(problem, weight=weight)
    design = problem.design(True, threads)
    objective = Objective(design, 1 / design.weight)
    result = find_minimum(objective, 1.0, tol=1e-6, max_iter=200)
    if result.status != Status.CONVERGED:
        warnings.warn(
            "The logistic regression of the labels did not converge. Pass a more "
            "strongly penalised classifier as estimator.",
            ConvergenceWarning,
            stacklevel=5,
        )
    check_row_copy(problem.X, len(test))
    return expit(linear_predictor(problem.X[test], *design.to_model(result.theta)))
