"""Warnings about a fit, and what to do about them."""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pufast._design.design import Design
from pufast._design.spread import find_outliers
from pufast._estimators.knowledge import Knowledge
from pufast._inference.sampling.base import Sampling
from pufast._inference.sampling.case_control import CaseControl
from pufast._inference.uncertainty import ScoreTest, Uncertainty
from pufast._smooth.sample import Sample
from pufast._solvers.result import Solution, Status
from pufast._theta import LOG_C, MAX_LOG_C, is_on_bound
from pufast._types import Floats
from pufast._validation.problem import Problem
from pufast._warnings import UncertainFrequencyWarning, warn

_EXTREME = 30.0  # a column's standard deviation over that of its bulk
# A given c is contradicted beyond chance and beyond a slight misfit of the curve.
_CONTRADICTING_ERRORS, _CONTRADICTING_STEP = 4.0, 0.1
_HEAVY, _DISTINCT = 2.0, 0.9  # a mean weight, and a share of the rows
_LEAST_PRIOR = 1e-8  # an estimate below this has run into its bound
_ADVICE = {
    Status.MAX_ITER: "did not converge within its limit of iterations. Raise {limit} "
    "or tol{or_C}.",
    Status.STALLED: "did not converge: no step lowers the risk, yet the tolerance is "
    "not met. Raise tol{or_solver}.",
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
    excess: Floats | None = None,
) -> None:
    """Warn of whatever is wrong with a fit of the PU likelihood."""
    warn_of_extremes(design, problem.names, excess)
    warn_of_status(estimator, solution.status)
    _warn_of_bound(knowledge, sampling, solution)


def warn_of_status(estimator: Any, status: Status) -> None:
    if status != Status.CONVERGED:
        inner = hasattr(estimator, "max_inner_iter")
        linear = not hasattr(estimator, "interactions")
        advice = _ADVICE[status].format(
            limit="max_iter" + ", max_inner_iter" * inner,
            or_C=", or lower C" * linear,
            or_solver=", lower C, or try another solver" * linear,
        )
        warn(f"{type(estimator).__name__} {advice}", ConvergenceWarning)


def warn_of_extremes(
    design: Design, names: np.ndarray | None, excess: Floats | None = None
) -> None:
    """Warn of a column on which a few rows can decide the fit."""
    excess = find_outliers(design) if excess is None else excess
    if (ratio := excess.max()) > _EXTREME:
        column = int(np.argmax(excess))
        warn(
            f"Column {column if names is None else repr(names[column])} of X has "
            f"extreme values: its standard deviation is {ratio:,.0f} times its typical "
            "spread. A few rows can then decide the fit, or hide the column's effect. "
            "Remove any codes for missing values, and cap the column or take its log."
        )


def warn_of_weights(sample: Sample, mean_weight: float) -> None:
    """Counts of rows come with equal rows that differ in their label. Without those,
    a flexible model takes each row's label for a certainty."""
    if mean_weight <= _HEAVY:
        return
    distinct = len({row.tobytes() for row in np.ascontiguousarray(sample.X)})
    if distinct > _DISTINCT * len(sample.X):
        warn(
            f"Each row counts as {mean_weight:,.3g} identical ones on average, so the "
            "model will follow single rows. If sample_weight holds survey weights, or "
            "says how much each row matters, set robust=True."
        )


def _warn_of_bound(
    knowledge: Knowledge, sampling: Sampling, solution: Solution
) -> None:
    """Warn if c, or the prior of a case-control fit, was estimated on its bound."""
    converged = solution.status == Status.CONVERGED
    if isinstance(sampling, CaseControl):
        if (
            knowledge.known in ("nothing", "c")
            and not _LEAST_PRIOR < sampling.prior < 1
        ):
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
            "this. If some positives are hidden, supply label_frequency, or use "
            'C="auto".',
            ConvergenceWarning,
        )


def warn_if_contradicted(
    knowledge: Knowledge, test: ScoreTest, solution: Solution
) -> None:
    """c = 1 asks for plain logistic regression, so it is not questioned."""
    least = max(_CONTRADICTING_ERRORS * test.error, _CONTRADICTING_STEP)
    given = not knowledge.is_estimator and not is_on_bound(solution.theta)
    step = min(test.step, MAX_LOG_C - solution.theta[LOG_C])
    if given and solution.status == Status.CONVERGED and abs(step) > least:
        name = "label_frequency" if knowledge.class_prior is None else "class_prior"
        higher = (step > 0) == (name == "label_frequency")
        warn(
            f"The data contradict {name}={getattr(knowledge, name)}: they favour a "
            f"{'higher' if higher else 'lower'} value, by "
            f"{abs(step) / test.error:.0f} standard errors. Check it, and compare "
            "a fit without it. If it is right, P(y=1|x) is not logistic in these "
            "features, or labels are not given at random."
        )


def warn_if_vague(
    knowledge: Knowledge,
    sampling: Sampling,
    uncertainty: Uncertainty,
    solution: Solution,
) -> None:
    """A range that was given, or an estimate on its bound, has said this already."""
    estimated = knowledge.known == "nothing" and solution.status == Status.CONVERGED
    if not estimated or uncertainty.kind == "undefined" or is_on_bound(solution.theta):
        return
    if ends := sampling.vague_interval(uncertainty):
        warn(
            f"The data say little about the {sampling.estimand}: its 95% interval is "
            f"{ends[0]:.2g} to {ends[1]:.2g}. The ranking of rows is little affected, "
            "but the probabilities and the number of hidden positives are as "
            f"uncertain. Supply {sampling.arguments} if you can.",
            UncertainFrequencyWarning,
        )
