"""Warnings about a fit, and what to do about them."""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pufast._design.design import Design
from pufast._design.extremes import extreme_column
from pufast._estimators.knowledge import Knowledge
from pufast._inference.sampling.base import Sampling
from pufast._inference.sampling.case_control import CaseControl
from pufast._inference.uncertainty import Uncertainty
from pufast._solvers.result import Solution, Status
from pufast._solvers.second_order import is_matrix_free
from pufast._theta import is_on_bound
from pufast._validation.problem import Problem
from pufast._warnings import UncertainFrequencyWarning, warn

_ADVICE = {
    Status.MAX_ITER: "did not converge within its limit of iterations. Raise {limit} "
    "or tol, or lower C.",
    Status.STALLED: "did not converge: no step lowers the risk, yet the tolerance is "
    "not met. Raise tol, lower C, or try another solver.",
    Status.RAN_OFF: "found no finite minimum: the coefficients run off to infinity, "
    "as they do when some rows can be separated from the rest. The probabilities are "
    "overconfident. Set a finite C, such as C=1.",
}


def diagnose(
    estimator: Any,
    problem: Problem,
    design: Design,
    knowledge: Knowledge,
    sampling: Sampling,
    solution: Solution,
) -> None:
    """Warn of whatever is wrong with a fit of the PU likelihood."""
    warn_of_extremes(design, problem.names)
    warn_of_status(estimator, solution.status)
    _warn_of_bound(knowledge, sampling, solution)


def warn_of_status(estimator: Any, status: Status) -> None:
    if status != Status.CONVERGED:
        inner = hasattr(estimator, "max_inner_iter")
        advice = _ADVICE[status].format(limit="max_iter" + ", max_inner_iter" * inner)
        warn(f"{type(estimator).__name__} {advice}", ConvergenceWarning)


def warn_of_extremes(design: Design, names: np.ndarray | None) -> None:
    """Warn of a column on which a few rows can decide the fit."""
    if not is_matrix_free(design.n_features) and (found := extreme_column(design)):
        column, ratio = found
        warn(
            f"Column {column if names is None else repr(names[column])} of X has "
            f"extreme values: its standard deviation is {ratio:,.0f} times its typical "
            "spread. A few rows can then decide the fit, or hide the column's effect. "
            "Remove any codes for missing values, and cap the column or take its log."
        )


def _warn_of_bound(
    knowledge: Knowledge, sampling: Sampling, solution: Solution
) -> None:
    """Warn if c, or the prior of a case-control fit, was estimated on its bound."""
    converged = solution.status == Status.CONVERGED
    if isinstance(sampling, CaseControl):
        if knowledge.known != "prior" and not 1e-8 < sampling.prior < 1:
            warn(
                "The estimate of the class prior is on its bound, "
                f"{sampling.prior:.0f}, so the probabilities mean little, though they "
                "still rank rows. Weak features or a strong penalty do this. Supply "
                'class_prior, or use C="auto".',
                ConvergenceWarning,
            )
    elif knowledge.known == "nothing" and converged and is_on_bound(solution.theta):
        warn(
            "The estimate of the label frequency c is on its bound, 1: the model takes "
            "every unlabeled row for a negative. Weak features or a strong penalty do "
            "this. If some positives are hidden, supply label_frequency, or raise C.",
            ConvergenceWarning,
        )


def warn_if_vague(sampling: Sampling, uncertainty: Uncertainty, status: Status) -> None:
    if uncertainty.kind not in ("posterior", "profile") or status != Status.CONVERGED:
        return
    if ends := sampling.vague_interval(uncertainty):
        warn(
            f"The data say little about the {sampling.estimand}: its 95% interval is "
            f"{ends[0]:.2g} to {ends[1]:.2g}. The ranking of rows is little affected, "
            "but the probabilities and the number of hidden positives are as "
            f"uncertain. Supply {sampling.arguments} if you can.",
            UncertainFrequencyWarning,
        )
