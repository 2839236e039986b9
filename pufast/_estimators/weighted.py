"""The weighted baseline of Wawrzeńczyk and Mielniczuk (2022)."""

import math
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from pufast._data.arguments import check_number
from pufast._design.block import SQUARES
from pufast._design.design import Design
from pufast._estimators.base import PUClassifier
from pufast._estimators.frequency import ElkanNoto
from pufast._estimators.likelihood import (
    linear_result,
    warn_of_extremes,
    warn_of_status,
)
from pufast._objective import Objective
from pufast._penalties import elastic_net
from pufast._plan import Plan, estimate_frequency
from pufast._result.result import Result
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Minimum, Solution, Status
from pufast._solvers.stopping import has_run_off
from pufast._theta import LOG_C, make_theta, with_log_c
from pufast._warnings import warn


class WeightedLogisticRegression(PUClassifier):
    """Logistic regression in which each labeled row stands for 1/c positives.

    A labeled row counts as a positive of weight 1/c and a negative of weight
    1 - 1/c, and an unlabeled row as a negative. The loss, softplus(z) - z s / c, is
    convex, and unbiased for the loss on the true classes if c is right.

    Parameters
    ----------
    label_frequency : float, estimator or None, default=None
        c, the share of positives that are labeled. None means `ElkanNoto()`.
    C : float, default=1.0
        Inverse strength of the ridge, as in scikit-learn's `LogisticRegression`.
    {fit_intercept}
    tol : float, default=1e-5
        The Newton decrement at which a fit stops; see `PULogisticRegression`.
    max_iter : int, default=200
        The most Newton steps to take.
    warm_start : bool, default=False
        Start from the previous fit, if it converged.
    {n_threads}
    {verbose}

    Attributes
    ----------
    {coef_and_intercept}
    {frequency_and_priors}
    risk_ : float
        The mean negative log-likelihood of the labels, as in the other classifiers.
        It is not the loss that this one minimises.
    n_iter_ : int
        The number of steps that the solver took.
    converged_ : bool
        Whether the fit converged. It is also False if there is no minimum.
    {classes_and_columns}

    Warns
    -----
    ConvergenceWarning
        If the objective is unbounded below. Without a penalty, that happens when the
        rows on one side of some plane are labeled much more often than c allows;
        with one, only when the rows as a whole are.
    UserWarning
        If only the penalty bounds it. That is usual with `ElkanNoto`, whose c is low.

    References
    ----------
    Wawrzeńczyk, A. and Mielniczuk, J. (2022). Revisiting strategies for fitting
    logistic regression for positive and unlabeled data. AMCS 32(2).

    Examples
    --------
    >>> from pufast import WeightedLogisticRegression
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, y = make_pu_classification(50_000, label_frequency=0.3, random_state=0)
    >>> model = WeightedLogisticRegression(label_frequency=0.3).fit(X, s)
    >>> bool(abs(model.predict_proba(X)[:, 1].mean() - y.mean()) < 0.02)
    True
    """

    def __init__(
        self,
        label_frequency: Any = None,
        *,
        C: float = 1.0,
        fit_intercept: bool = True,
        tol: float = 1e-5,
        max_iter: int = 200,
        warm_start: bool = False,
        n_threads: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.label_frequency = label_frequency
        self.C = C
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_threads = n_threads
        self.verbose = verbose

    def _check_parameters(self) -> None:
        check_number("C", self.C, 0)

    def _run(self, plan: Plan) -> Result:
        design = plan.design
        c = plan.c or estimate_frequency(ElkanNoto(n_threads=self.n_threads), plan.data)
        objective = _weighted_objective(design, self.C, c)
        resume = getattr(self, "converged_", False)
        start = plan.warm_start(1.0) if resume else None
        with plan.request.progress("Newton") as limits:
            if show := limits.monitor:  # the solver's own c is 1
                limits = limits._replace(monitor=lambda value, _: show(value, c))
            minimum = find_minimum(objective, 1.0, limits, start)
        warn_of_extremes(plan, design)
        status = _diagnose(plan, objective, minimum, c)
        risk = Objective(design).value(with_log_c(minimum.theta, math.log(c)))
        solution = Solution(minimum.theta, risk, minimum.n_iter, status)
        return linear_result(plan, plan.sampling(c), solution)


def _weighted_objective(design: Design, C: float, c: float) -> Objective:
    """Logistic regression of s, less the mean of (1/c - 1) s z."""
    _, labeled_mean = Objective(design).gradient(make_theta(design.n_features), SQUARES)
    labeled_mean[LOG_C] = 0
    return Objective(design, elastic_net(design, C), (1 / c - 1) * labeled_mean)


def _diagnose(plan: Plan, objective: Objective, result: Minimum, c: float) -> Status:
    design, name = objective.design, plan.request.model
    unpenalised = objective.penalty.is_zero
    if design.fit_intercept and c <= design.share * (1 + 1e-9):
        cause = (
            f"c={c:.4g} does not exceed the share of labeled rows, "
            f"{design.share:.4g}, so the intercept runs off. Supply a higher "
            "label_frequency"
        )
    elif unpenalised and result.value < -1e-9:
        # softplus(z) > max(z, 0), so a loss below 0 falls for ever along its ray.
        cause = (
            f"some rows are labeled more often than c={c:.4g} allows, so the "
            "coefficients run off. Set a finite C, supply a higher label_frequency"
        )
    else:
        ran_off = unpenalised and has_run_off(objective, result.theta)
        status = Status.RAN_OFF if ran_off else result.status
        warn_of_status(plan, status)
        if result.value - objective.penalty.value(result.theta) < -1e-9:
            warn(
                f"The loss of {name} is unbounded at c={c:.4g}: "
                "some rows are labeled more often than that allows. Only the "
                "penalty holds the coefficients, so the probabilities are "
                "overconfident. Supply a higher label_frequency, or use "
                "PULogisticRegression."
            )
        return status
    warn(
        f"The objective of {name} is unbounded: {cause}, or use PULogisticRegression.",
        ConvergenceWarning,
    )
    return Status.RAN_OFF
