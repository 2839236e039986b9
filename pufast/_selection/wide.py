"""C="auto" on wide data: one direction, calibrated on rows that did not choose it.

A ridge strong enough for wide data flattens the probabilities, which a joint fit takes
for c = 1. So the ridge only finds a direction, on each of a few folds. Its scale, the
intercept and c come from the PU model with the held-out score as its one feature.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from pufast._design.density import column_density
from pufast._design.design import Design
from pufast._inference.evidence import fit_by_evidence
from pufast._inference.totals import Totals
from pufast._inference.uncertainty import Estimate
from pufast._objective import Objective
from pufast._penalties import ridge
from pufast._selection.cross_fitting import Fold, cross_fit, pool_scores
from pufast._selection.repeats import merged_folds
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Minimum, Monitor, Solution, Status
from pufast._solvers.second_order import MAX_MATRIX_FEATURES
from pufast._theta import COEF, LOG_C, make_theta
from pufast._types import Floats, Interval
from pufast._validation.capacity import check_row_copy
from pufast._validation.problem import Problem

_FOLDS = 5
_UNLABELED_PER_LABELED = 10  # more add little to a class-balanced fit
_TAUS = (1.0, 4.0)  # the spread of the log-odds, for weak and for strong features
# Held-out rows are not independent, as each helps to score the others, and a noisy
# score bends the curve. Intervals cover if the evidence counts for half.
_TEMPERING = 0.5
_TOL = 0.05  # the scale and the intercept are fitted again, so a rough fit will do

# A fit in the caller's units, as (coefficients..., intercept), and its held-out scores.
_Candidate = tuple[Minimum, Floats, Floats]


def fit_wide(
    problem: Problem,
    design: Design,
    c: float | Interval | None,
    *,
    tol: float,
    max_iter: int,
    monitor: Monitor | None = None,
) -> Estimate:
    """The mean of the folds' models, with the uncertainty of its calibration."""
    if not design.fit_intercept:
        raise ValueError(
            f'Above {MAX_MATRIX_FEATURES:,} features, C="auto" calibrates the '
            "probabilities through the intercept. Set fit_intercept=True, or a "
            "numeric C."
        )
    folds, independent = merged_folds(problem, design, _FOLDS)
    folds = [*_thinned(folds, independent)]
    shares = np.sqrt(column_density(problem.X, problem.counts)) * (
        design.inverse_scale > 0
    )
    task = partial(_candidates, design, shares, independent, max_iter, monitor)
    by_fold = cross_fit(task, folds)
    by_ridge = [*zip(*by_fold, strict=True)]
    lines = [pool_scores(folds, (z for *_, z in f)).design(True, 1) for f in by_ridge]
    best = int(np.argmin([_misfit(line, c) for line in lines]))
    line = lines[best]
    found = fit_by_evidence(line, c, tol=tol, max_iter=max_iter, tempering=_TEMPERING)

    # A falling line is chance, as with very few labels. It must not reverse the order.
    fitted = found.solution
    fitted.theta[COEF] = abs(fitted.theta[COEF])
    slope, intercept = line.to_model(fitted.theta)
    model = slope * np.mean([model for _, model, _ in by_ridge[best]], axis=0)
    theta = design.from_model(model[:-1], model[-1] + intercept, fitted.theta[LOG_C])
    theta, shift = Totals(design).match_count(theta, 0.0)
    results = [result for fits in by_fold for result, *_ in fits]
    n_iter = max(fitted.n_iter, *(result.n_iter for result in results))
    status = min(max(fitted.status, *(r.status for r in results)), Status.STALLED)
    solution = Solution(theta, Objective(design).value(theta), n_iter, status)
    return found._replace(solution=solution, unlabeled_shift=shift, excess=None)


def _thinned(folds: list[Fold], independent: Floats) -> Iterator[Fold]:
    """Folds that share out the unlabeled rows where those are plentiful."""
    labeled = folds[0].problem.labeled
    unlabeled = [fold.test[~labeled[fold.test]] for fold in folds]
    each = independent[np.concatenate(unlabeled)].sum() / len(folds)
    for k, fold in enumerate(folds):
        known = fold.train[labeled[fold.train]]
        needed = math.ceil(_UNLABELED_PER_LABELED * independent[known].sum() / each)
        others = [rows for rows in unlabeled[k + 1 :] + unlabeled[:k] if len(rows)]
        yield fold._replace(train=np.sort(np.concatenate([known, *others[:needed]])))


def _candidates(
    whole: Design,
    even: Floats,
    independent: Floats,
    max_iter: int,
    monitor: Monitor | None,
    fold: Fold,
) -> list[_Candidate]:
    """Class-balanced fits under four ridges, each a normal prior on the slopes.

    Its variances add up to tau^2, so neither units nor the number of columns matter.
    The `even` shares go as the root of a column's density, which suits many small
    effects. For a few large ones, a share also grows with the column's own z-score.
    """
    check_row_copy(fold.problem.X, len(fold.train) + len(fold.test))
    seen, predict = fold.training(), fold.predictor(whole.source.threads)
    design = seen.balanced().design(True, whole.source.threads)
    # Not the weights: a heavy row is no less able to be fitted by chance.
    rows = independent[fold.train]
    count = 4 * rows[seen.labeled].sum() * rows[~seen.labeled].sum() / rows.sum()
    used = (whole.inverse_scale > 0) & (design.inverse_scale > 0)
    units = np.divide(
        design.inverse_scale, whole.inverse_scale, np.ones(len(used)), where=used
    )
    zero, found = make_theta(whole.n_features), []
    z_squared = 4 * count * Objective(design).gradient(zero)[1][COEF] ** 2
    for shares in (even, even * (1 + z_squared)):
        precision = units**2 * shares.sum() / np.where(used, count * shares, 1.0)
        start = zero
        for tau in _TAUS:
            objective = Objective(design, ridge(design, precision / tau**2))
            result = find_minimum(
                objective, 1, tol=_TOL, max_iter=max_iter, start=start
            )
            start, model = result.theta, design.to_model(result.theta)
            found.append((result, np.append(*model), predict(*model)))
            if monitor is not None:
                monitor(result.value, 1.0)
    return found


def _misfit(line: Design, c: float | Interval | None) -> float:
    """The risk of the best rising curve through one ridge's held-out scores."""
    c = None if isinstance(c, tuple) else c
    objective = Objective(line, ridge(line, 0.1 / line.weight), free_c=c is None)
    found = find_minimum(objective, c, tol=0.3 / math.sqrt(line.weight), max_iter=50)
    return found.value if found.theta[0] > 0 else math.inf
