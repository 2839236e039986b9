"""Warnings about a fit, and what to do about them."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pufast._design.design import Design
from pufast._design.extremes import extreme_column
from pufast._estimators.known_frequency import is_case_control
from pufast._objective import Objective
from pufast._penalties import ElasticNet
from pufast._solvers.result import Result, Status
from pufast._solvers.runoff import has_run_off
from pufast._solvers.second_order import is_wide

_ADVICE = {
    Status.MAX_ITER: "did not converge within its limit of iterations. Raise {limit} "
    "or tol, or lower C.",
    Status.STALLED: "did not converge: no step lowers the risk, yet the tolerance is "
    "not met. Raise tol, lower C, or try another solver.",
    Status.RAN_OFF: "found no finite minimum: the coefficients run off to infinity, "
    "as they do when some rows can be separated from the rest. The probabilities are "
    "overconfident. Set a finite C, such as C=1.",
}


def warn_of_status(estimator: Any, status: Status, stacklevel: int = 3) -> None:
    if status != Status.CONVERGED:
        inner = hasattr(estimator, "max_inner_iter")
        limit = "max_iter, max_inner_iter" if inner else "max_iter"
        message = f"{type(estimator).__name__} {_ADVICE[status].format(limit=limit)}"
        warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel)


def diagnose(estimator: Any, objective: Objective, result: Result) -> Status:
    """Warn of what is wrong with a minimum of the risk, and return its true status."""
    status = result.status
    unpenalised = not (objective.ridge.any() or isinstance(objective, ElasticNet))
    if unpenalised and has_run_off(objective, result.theta):
        status = Status.RAN_OFF
    elif status == Status.RAN_OFF and not unpenalised:  # there is a minimum somewhere
        status = Status.STALLED
    warn_of_status(estimator, status, stacklevel=5)
    on_bound = objective.free_c and result.theta[-1] > -1e-8
    if status == Status.CONVERGED and on_bound and not is_case_control(estimator):
        warnings.warn(
            "The estimate of the label frequency c is on its bound, 1: the model takes "
            "every unlabeled row for a negative. Weak features or a strong penalty do "
            "this. If some positives are hidden, supply label_frequency, or raise C.",
            ConvergenceWarning,
            stacklevel=4,
        )
    return status


def warn_of_extremes(design: Design, names: np.ndarray | None) -> None:
    """Warn of a column on which a few rows can decide the fit."""
    if not is_wide(design.n_features) and (found := extreme_column(design)):
        column, ratio = found
        warnings.warn(
            f"Column {column if names is None else repr(names[column])} of X has "
            f"extreme values: its standard deviation is {ratio:,.0f} times its typical "
            "spread. A few rows can then decide the fit, or hide the column's effect. "
            "Remove any codes for missing values, and cap the column or take its log.",
            UserWarning,
            stacklevel=4,
        )


def warn_of_prior(prior: float) -> None:
    """Warn if the prior estimated from a case-control sample is on a bound."""
    if not 1e-8 < prior < 1:
        bound = int(prior >= 1)
        warnings.warn(
            f"The estimate of the class prior is on its bound, {bound}, so the "
            "probabilities mean little, though they still rank rows. Weak features or "
            'a strong penalty do this. Supply class_prior, or use C="auto".',
            ConvergenceWarning,
            stacklevel=4,
        )
