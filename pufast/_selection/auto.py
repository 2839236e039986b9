"""C="auto": the evidence where a p x p matrix can be had, and held-out rows beyond."""

from dataclasses import replace
from typing import Any

import numpy as np

from pufast._design.design import Design
from pufast._design.spread import measure_spread
from pufast._inference.evidence import Estimate, fit_by_evidence
from pufast._selection.wide import fit_wide
from pufast._solvers.second_order import MAX_MATRIX_FEATURES, is_matrix_free
from pufast._theta import LOG_C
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
        spread = measure_spread(design)
        found = fit_by_evidence(design, spread, c, start=start, **options)
        return found._replace(excess=spread.excess)

    used = np.flatnonzero(design.inverse_scale)
    if is_matrix_free(len(used)):
        # No warm start: an earlier fit may have seen the rows that are held out.
        spread = measure_spread(design)
        found = fit_wide(problem, design, spread, c, **options)
        found = found._replace(excess=spread.excess)
    else:
        found = _fit_columns(
            problem, design, used if len(used) else np.arange(1), c, options
        )
    return found._replace(
        uncertainty=found.uncertainty.without_coefficients(_NO_INTERVALS)
    )


def _fit_columns(
    problem: Problem,
    design: Design,
    columns: np.ndarray,
    c: float | Interval | None,
    options: dict[str, Any],
) -> Estimate:
    problem = replace(problem, X=problem.X[:, columns])
    narrow = problem.design(design.fit_intercept, design.source.threads)
    found = fit_auto(problem, narrow, c, None, **options)
    coef, excess = np.zeros(design.n_features), np.ones(design.n_features)
    coef[columns], intercept = narrow.to_model(found.solution.theta)
    excess[columns] = found.excess
    theta = design.from_model(coef, intercept, found.solution.theta[LOG_C])
    return found._replace(solution=found.solution._replace(theta=theta), excess=excess)
