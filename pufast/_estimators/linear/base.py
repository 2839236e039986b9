"""What the linear classifiers share."""

import math
from functools import partial

import numpy as np

from pufast._design.design import Design
from pufast._estimators.base import BinaryClassifier
from pufast._objective import Objective
from pufast._reports.prediction import linear_predictor
from pufast._solvers.minimize import null_model
from pufast._solvers.result import Solution, Status
from pufast._types import Data, Floats
from pufast._validation.features import check_features, check_mapped, needs_conversion
from pufast._validation.lazy import is_dask, refuse_dask
from pufast._validation.parameters import (
    check_flag,
    check_solver,
)
from pufast._validation.problem import Problem, check_mapped_problem, check_problem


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
        self._check_fitted()
        return self._predict(X, self.coef_[0], self.intercept_[0])

    def _predict(self, X: Data, coef: Floats, intercept: float) -> Data:
        if self._takes_dask and is_dask(X):
            from pufast._dask.problem import check_columns, map_rows

            check_columns(X, self, reset=False)
            task = partial(linear_predictor, coef=coef.copy(), intercept=intercept)
            return map_rows(X, task)
        check = check_mapped if needs_conversion(X) else check_features
        X = check(X, self, reset=False)
        return linear_predictor(X, coef, intercept, self._threads(X))

    def _check_solver_parameters(self) -> int:
        """Check the usual parameters, and return the number of threads."""
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("warm_start", getattr(self, "warm_start", False))
        return check_solver(self)

    def _check_problem(self, X: Data, y: Data, sample_weight: Data) -> Problem:
        """Dask input and any memory map stay where they are, if sums are enough."""
        if self._takes_dask and is_dask(X):
            from pufast._dask.problem import check_columns, check_partitions

            if setting := self._needs_rows(check_columns(X, self, reset=True)):
                refuse_dask("X", X, f"{type(self).__name__} with {setting}")
            names = getattr(self, "feature_names_in_", None)
            return check_partitions(X, y, sample_weight, names=names)
        if (
            self._takes_dask
            and needs_conversion(X)
            and not self._needs_rows(X.shape[1])
        ):
            return check_mapped_problem(self, X, y, sample_weight)
        compact = getattr(self, "label_features", None) is None  # they go by position
        return check_problem(self, X, y, sample_weight, compact=compact)

    def _needs_rows(self, n_features: int) -> str | None:
        """A setting that sums over rows cannot serve, if there is one."""
        if hasattr(getattr(self, "label_frequency", None), "fit"):
            return "an estimator as label_frequency"
        return None

    def _warm_start(
        self, problem: Problem, design: Design, c: float | None
    ) -> Floats | None:
        """The last fit as a start, if that is asked for and it suits these rows."""
        last = vars(self)
        if (
            not last["warm_start"]
            or np.size(last.get("coef_", ())) != last["n_features_in_"]
        ):
            return None
        c = min(last["label_frequency_"], 0.99) if c is None else c
        pooled = (
            self.intercept_[0] + (last.get("_shift") or 0.0)
        ) * design.fit_intercept
        coef = problem.kept.narrow(self.coef_[0])
        start = design.from_model(coef, pooled, math.log(c))
        # Coefficients that ran off on other data would trap this fit too.
        risk = Objective(design)
        return start if risk.value(start) <= risk.value(null_model(design, c)) else None

    def _store_model(
        self, problem: Problem, design: Design, solution: Solution, shift: float = 0.0
    ) -> None:
        """`shift` is the fitted intercept less the population's."""
        coef, intercept = design.to_model(solution.theta)
        coef[design.labelling_columns] = 0
        self.coef_ = problem.kept.widen(coef)[np.newaxis]
        self.intercept_ = np.array([intercept - shift])
        self.n_iter_ = solution.n_iter
        self.converged_ = solution.status == Status.CONVERGED
        self.classes_ = problem.classes
