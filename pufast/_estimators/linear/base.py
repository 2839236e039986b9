"""What the linear classifiers share."""

import math
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pufast._design.design import Design
from pufast._estimators.base import BinaryClassifier, PUClassifier
from pufast._estimators.diagnostics import diagnose, warn_of_extremes, warn_of_prior
from pufast._estimators.known_frequency import is_case_control
from pufast._inference.sampling.case_control import population_prior
from pufast._objective import Objective
from pufast._solvers.minimize import null_model
from pufast._solvers.result import Result, Status
from pufast._types import Data, Floats, Matrix
from pufast._validation.capacity import check_predictions
from pufast._validation.features import (
    check_features,
    check_finite,
    check_mapped,
    needs_conversion,
)
from pufast._validation.lazy import is_dask
from pufast._validation.parameters import (
    check_count,
    check_flag,
    check_number,
    check_threads,
)
from pufast._validation.problem import Problem

_BLOCK_ENTRIES = 1 << 20


def linear_predictor(X: Matrix, coef: Floats, intercept: float) -> Floats:
    """X coef + intercept in float64, without a float64 copy of a dense X."""
    check_predictions(X)
    if not isinstance(X, np.ndarray):
        check_finite(X)
        return X @ coef + intercept
    z = np.empty(len(X))
    step = max(_BLOCK_ENTRIES // X.shape[1], 1)
    for start in range(0, len(X), step):
        rows = X[start : start + step]
        check_finite(rows)
        z[start : start + step] = rows @ coef + intercept
    return z


class LinearClassifier(BinaryClassifier):
    """A classifier whose log-odds are linear in the features."""

    fit_intercept: bool
    tol: float
    max_iter: int
    n_threads: int | None
    verbose: int
    _takes_dask = False

    def decision_function(self, X: Data) -> Floats:
        """The log-odds that each row is positive: shape (n_samples,)."""
        check_is_fitted(self)
        coef, intercept = self.coef_[0].copy(), self.intercept_[0]
        if self._takes_dask and is_dask(X):
            from pufast._dask.problem import check_columns, map_rows

            check_columns(X, self, reset=False)
            task = partial(linear_predictor, coef=coef, intercept=intercept)
            return map_rows(X, task)
        check = check_mapped if needs_conversion(X) else check_features
        return linear_predictor(check(X, self, reset=False), coef, intercept)

    def _check_solver_parameters(self) -> int:
        """Check the usual parameters, and return the number of threads."""
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("warm_start", getattr(self, "warm_start", False))
        check_number("tol", self.tol, 0, closed="[)")
        check_count("max_iter", self.max_iter)
        if not isinstance(self.verbose, bool):
            check_count("verbose", self.verbose, 0)
        return check_threads(self.n_threads)

    def _set_model(
        self, problem: Problem, design: Design, result: Result, status: Status
    ) -> None:
        coef, intercept = design.to_model(result.theta)
        self.coef_ = coef[np.newaxis]
        self.intercept_ = np.array([intercept])
        self.n_iter_ = result.n_iter
        self.converged_ = status == Status.CONVERGED
        self.classes_ = problem.classes


class LinearPUClassifier(LinearClassifier, PUClassifier):
    """The logistic model with a label frequency."""

    label_frequency: Any
    warm_start: bool

    def _needs_rows(self, n_features: int) -> str | None:
        """A setting that sums over partitions cannot serve, if there is one."""
        if hasattr(self.label_frequency, "fit"):
            return "an estimator as label_frequency"
        return None

    def _warm_start(self, design: Design, c: float | None) -> Floats | None:
        """The last fit as a start, if that is asked for and it suits these rows."""
        if not self.warm_start or np.size(vars(self).get("coef_", ())) != len(
            design.center
        ):
            return None
        log_c = math.log(min(self.label_frequency_, 0.99) if c is None else c)
        pooled = self.intercept_[0] + (self._shift or 0.0)
        intercept = pooled if design.fit_intercept else 0.0
        start = design.from_model(self.coef_[0], intercept, log_c)
        # Coefficients that ran off on other data would trap this fit too.
        risk, null = Objective(design), null_model(design, math.exp(log_c))
        return start if risk.value(start) <= risk.value(null) else None

    def _set_minimum(
        self, problem: Problem, objective: Objective, result: Result, c: float | None
    ) -> None:
        """Keep a minimum of the risk, and warn if it is not to be trusted.

        The result and c are those of the pooled rows, whatever the sampling.
        """
        warn_of_extremes(objective.design, problem.names)
        status = diagnose(self, objective, result)
        self.risk_ = result.value - objective.penalty(result.theta)
        share = objective.design.share
        self._set_frequency(c or math.exp(result.theta[-1]), share)
        self._set_model(problem, objective.design, result, status)
        if is_case_control(self):
            prior = getattr(self, "class_prior", None)
            if prior is None:
                prior = population_prior(self.label_frequency_, share)
                warn_of_prior(prior)
            self.intercept_ -= self._set_population(float(prior), share)
