"""C="auto": the evidence where a p x p matrix can be had, and held-out rows beyond."""

from typing import Any

import numpy as np

from pufast._design.design import Design
from pufast._design.memory import select_columns
from pufast._inference.evidence import fit_by_evidence
from pufast._inference.uncertainty import Estimate
from pufast._selection.wide import fit_wide
from pufast._solvers.second_order import MAX_MATRIX_FEATURES, is_matrix_free
from pufast._theta import COEF, SCALARS, make_theta
from pufast._types import Floats, Interval
from pufast._validation.problem import Problem

_NO_INTERVALS = f"X has more than {MAX_MATRIX_FEATURES:,} features"


def fit_auto(
    problem: Problem,
    design: Design,
    c: float | Interval | None,
    start: Floats | None,
    **options: Any,
) -> Estimate:
    """Only the columns that vary count, so empty ones cannot change the method."""
    if not is_matrix_free(design.n_features):
        return _fit_narrow(design, c, start=start, **options)

    used = np.flatnonzero(design.inverse_scale)
    if is_matrix_free(len(used)):
        # No warm start: an earlier fit may have seen the rows that are held out.
        found = fit_wide(problem, design, c, **options)
    else:
        found = _fit_columns(design, used if len(used) else np.arange(1), c, **options)
    uncertainty = found.uncertainty.without_coefficients(_NO_INTERVALS)
    return found._replace(uncertainty=uncertainty)


def _fit_narrow(design: Design, c: float | Interval | None, **options: Any) -> Estimate:
    return fit_by_evidence(design, c, **options)


def _fit_columns(
    design: Design, columns: np.ndarray, c: float | Interval | None, **options: Any
) -> Estimate:
    """The other columns' coefficients are 0."""
    found = _fit_narrow(select_columns(design, columns), c, **options)
    theta, excess = make_theta(design.n_features), np.ones(design.n_features)
    theta[columns], theta[SCALARS] = (
        found.solution.theta[COEF],
        found.solution.theta[SCALARS],
    )
    excess[columns] = found.excess
    return found._replace(solution=found.solution._replace(theta=theta), excess=excess)
