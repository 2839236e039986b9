"""The method of Lee and Liu (2003)."""

import math
from typing import Any

import numpy as np

from pufast import _rules as rules
from pufast._data.arguments import check_Cs, check_random_state
from pufast._data.features import linear_predictor
from pufast._data.labels import check_weights, match_labels
from pufast._estimators.base import Classifier
from pufast._estimators.likelihood import (
    linear_result,
    warn_of_extremes,
    warn_of_status,
)
from pufast._objective import Objective
from pufast._penalties import elastic_net
from pufast._plan import Plan
from pufast._result.result import UNKNOWN, Result
from pufast._selection.confusion import Rates, count_outcomes
from pufast._selection.folds import Fold, check_cv, cross_fit, make_folds
from pufast._solvers.minimize import find_minimum, penalty_path
from pufast._solvers.proximal import Columns
from pufast._solvers.result import Limits, Status
from pufast._solvers.stopping import conclude
from pufast._types import Floats, Input


class LeeLiuClassifier(Classifier):
    """Class-weighted logistic regression that chooses its own ridge penalty.

    Unlabeled rows are taken for negatives, and each class is weighted by the other's
    count. A threshold of 0.5 then separates the true classes without knowledge of
    the label frequency, even if a few negatives are labeled. The penalty is the one
    with the highest recall² / P(predicted positive) on held-out rows, and the model
    is then fitted again to all rows.

    `predict_proba` is the output of that weighted regression. It ranks rows, but is
    not a calibrated P(y=1|x).

    Parameters
    ----------
    Cs : int, float or array-like of floats, default=17
        The values of C to choose from. An integer asks for that many, log-spaced
        from 1e-4 to 1e4. A float, or a list of one, is used without validation. C
        means what it does in ``LogisticRegression(class_weight="balanced")``.
    {cv_to_choose_C}
        Held-out predictions are pooled, then scored.
    random_state : int, Generator, RandomState or None, default=None
        Shuffles the rows when `cv` is a number. None is a fixed shuffle, so the
        same data gives the same fit.
    {fit_intercept}
    tol : float, default=1e-5
        Stop each fit when the Newton decrement is below this. Above 1,000 features,
        the folds' fits along a grid that `Cs` gives by its size stop at its square
        root, which changes few held-out predictions.
    max_iter : int, default=200
        The most Newton steps in each fit.
    {n_threads}
    {verbose}

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        Each feature's effect on the log-odds of the weighted regression.
    intercept_ : ndarray of shape (1,)
        The log-odds where every feature is 0.
    C_ : float
        The chosen C; of several that tie, the smallest.
    Cs_ : ndarray of shape (n_Cs,)
        The candidates, in increasing order.
    scores_ : ndarray of shape (n_Cs,)
        The criterion of each on the held-out rows; NaN for a single C.
    weighted_errors_ : ndarray of shape (n_Cs,)
        Likewise the weighted error, which plays no part in the choice.
    n_iter_ : int
        Newton steps in the final fit.
    converged_ : bool
        Whether the final fit converged, and all those that chose its C.
    {classes_and_columns}

    References
    ----------
    Lee, W. S. and Liu, B. (2003). Learning with positive and unlabeled examples using
    weighted logistic regression. ICML.

    Examples
    --------
    >>> from pufast import LeeLiuClassifier
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, y = make_pu_classification(5000, label_frequency=0.3, random_state=0)
    >>> print(f"{(LeeLiuClassifier().fit(X, s).predict(X) == y).mean():.1f}")
    0.8
    """

    _traits = rules.LEE_LIU

    def __init__(
        self,
        Cs: Any = 17,
        *,
        cv: Any = 5,
        random_state: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-5,
        max_iter: int = 200,
        n_threads: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.Cs = Cs
        self.cv = cv
        self.random_state = random_state
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.n_threads = n_threads
        self.verbose = verbose

    def score(self, X: Input, y: Input, sample_weight: Input = None) -> float:
        """Lee and Liu's criterion, recall² / P(predicted positive); higher is better.

        Accuracy against the labels would favour a model that takes every unlabeled
        row for a negative.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix
            Rows with the fitted columns, of which some are labeled.
        y : array-like of shape (n_samples,)
            The observed labels, coded as in `fit`.
        {sample_weight}

        Returns
        -------
        score : float
            The criterion, as in `pufast.metrics.lee_liu_score`.
        """
        positive = self.decision_function(X) > 0
        labeled = match_labels(y, len(positive), self.classes_)
        weight = check_weights(sample_weight, len(positive))
        table = count_outcomes(labeled, positive, weight)
        if not table[1].any():
            raise ValueError(
                "y has no labeled row with a weight above zero, so recall cannot be "
                "estimated. Score on rows of both kinds, as stratified folds give."
            )
        return Rates(table).criterion

    def _check_parameters(self) -> None:
        check_Cs(self.Cs)
        check_cv(self.cv)
        check_random_state(self.random_state)

    def _run(self, plan: Plan) -> Result:
        grid, design = check_Cs(self.Cs), plan.design  # which is class-balanced
        Cs = np.logspace(-4, 4, grid) if isinstance(grid, int) else grid
        scores, errors = np.full((2, len(Cs)), np.nan)
        C, path_status = float(Cs[0]), Status.CONVERGED
        if len(Cs) > 1:
            rough = isinstance(grid, int) and plan.traits & rules.WIDE
            tol = max(self.tol, math.sqrt(self.tol)) if rough else self.tol
            rates, path_status = self._validate(plan, Cs, tol)
            scores[:] = [rate.criterion for rate in rates]
            errors[:] = [rate.weighted_error for rate in rates]
            C = float(Cs[np.argmax(scores >= scores.max() * (1 - 1e-12))])

        objective = Objective(design, elastic_net(design, C))
        with plan.request.progress("Newton") as limits:
            solution = conclude(objective, find_minimum(objective, 1.0, limits))
        solution = solution._replace(status=solution.status or path_status)
        warn_of_extremes(plan, design)
        warn_of_status(plan, solution.status)
        details = {"Cs_": Cs, "scores_": scores, "weighted_errors_": errors}
        return linear_result(plan, UNKNOWN, solution, C_=C, **details)

    def _validate(
        self, plan: Plan, Cs: Floats, tol: float
    ) -> tuple[list[Rates], Status]:
        """Each C's rates on the held-out rows, and the worst status of any fit."""
        rng, threads = check_random_state(self.random_state), plan.request.threads
        folds, limits = make_folds(plan.data, self.cv, rng), Limits(tol, self.max_iter)

        def follow_path(fold: Fold) -> tuple[list[Floats], Status]:
            rows, tables, status = fold.held_out(), [], Status.CONVERGED
            design = fold.training().balanced().design(self.fit_intercept, threads)
            for found in penalty_path(Columns(design), Cs, 0.0, 1.0, limits):
                z = linear_predictor(rows.X, *design.to_model(found.theta), threads)
                tables.append(count_outcomes(rows.labeled, z > 0, rows.weight))
                status = max(status, found.status)
                shown.report(found.value, 1.0)
            return tables, status

        with plan.request.progress("Path", len(folds) * len(Cs)) as shown:
            tables, statuses = zip(*cross_fit(follow_path, folds), strict=True)
        return [Rates(table) for table in np.sum(tables, axis=0)], max(statuses)
